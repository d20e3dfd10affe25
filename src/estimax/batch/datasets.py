"""From the data arguments of a public call to a batch of datasets."""

import dataclasses
import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from estimax.batch import categories as labelling
from estimax.batch.arrays import as_array, as_labels, as_numbers
from estimax.batch.dense import Field, observation_axes, split_observation_axis
from estimax.batch.devices import Placement
from estimax.batch.groups import number_groups
from estimax.batch.listed import read_list
from estimax.batch.ragged import Partition, listed_lengths
from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.categorical import Categorical
from estimax.labels.axes import Axis, AxisLabels, labels_of
from estimax.labels.tables import Table, columns_by_field
from estimax.models.base import Model
from estimax.models.labelling import Labels
from estimax.models.lookup import check_keywords

if TYPE_CHECKING:
    import pandas as pd

MOST_COPIED_BYTES = 2**20
"""A larger array is read in place, as copying it would take as long as many a fit."""


class Datasets(NamedTuple):
    model: Model
    """Sized for these data."""
    fields: dict[str, Field]
    """The values and the data keywords: split into datasets, or long if there is a `partition`."""
    partition: Partition | None
    groups: "pd.Index | None"
    labels: Labels
    placement: Placement = Placement()


@dataclasses.dataclass(frozen=True)
class Layout:
    """The arguments that say how to read the data, and where to compute."""

    axis: Any = -1
    groups: Any = None
    categories: Any = None
    one_hot: bool | None = None
    placement: Placement = dataclasses.field(default_factory=Placement)
    known_groups: "pd.Index | None" = None
    """The groups of an earlier call, with which these must line up."""
    follows_batch: bool = False
    """Whether an earlier call had several datasets, so that even one column has a row for each."""


def read_datasets(model: Model, data: Any, keywords: dict[str, Any], layout: Layout) -> Datasets:
    keywords = {name: value for name, value in keywords.items() if value is not None}
    one_hot = keywords.pop("one_hot", layout.one_hot) if model.is_sample_of(Categorical) else None
    check_keywords(model, set(keywords))
    ranks = {name: model.known_ranks.get(name, 0) for name in keywords}
    ranks["values"] = 1 if one_hot else model.observation_rank
    columns = columns_by_field({"values": data} | keywords, ranks)
    categories = _categories(model, data, layout.categories, columns.get("values"))
    layout = dataclasses.replace(layout, categories=categories)
    if ranks["values"] and labelling.is_listed(categories):
        columns["values"] = list(categories)

    partition, groups, dataset_labels = None, None, (*labels_of(data), None)[:1]
    if layout.groups is None and (lengths := listed_lengths(data)) is not None:
        data, keywords, partition = read_list(data, keywords, lengths, ranks, columns, layout.axis)
    may_stay = partition is None and layout.groups is None and layout.placement.is_accelerated
    table = _read_table(model, data, ranks["values"], columns, layout, may_stay)
    if layout.groups is not None:
        first = table.axes[0] if table.axes else Axis("the data's rows")
        codes, groups = number_groups(layout.groups, first, layout.known_groups)
        partition, dataset_labels = Partition.of(codes, len(groups)), (groups,)

    values, names = _encoded(model, table.values, categories, one_hot)
    fields = {"values": Field(_copy_if_small(values), model.observation_rank)}
    for name, value in keywords.items():
        read = functools.partial(as_numbers, may_stay=may_stay)
        array = table.keyword(name, value, read, ranks[name], columns.get(name))
        fields[name] = Field(_copy_if_small(array), ranks[name])
    columns |= {"values": names} if names else {}
    sized = model.sized(_row_lengths(fields, names))
    if partition is None:
        axis = _axis(layout.axis, one_hot)
        dataset_labels, rows = _split_labels(table, axis, fields["values"])
        with jax.enable_x64():
            fields = split_observation_axis(fields, axis)
    else:
        _check_long(fields, int(partition.lengths.sum()), layout.axis)
        rows = table.axes[0].known_labels
    labels = Labels(dataset_labels, columns, rows)
    model = sized.frozen(_shapes_in_a_dataset(fields, partition))
    return Datasets(model, fields, partition, groups, labels, layout.placement.near(values))


def _categories(model: Model, data: Any, given: Any, columns: list[Any] | None) -> Any:
    """Their labels, if the call, a frame's columns or a categorical dtype has them."""
    if given is not None and not (
        model.observation_rank or model.is_sample_of(Categorical, Bernoulli)
    ):
        raise TypeError(f"{model.name} takes no `categories`.")
    if labelling.is_listed(given) or model.is_sample_of(Bernoulli):
        return given
    if columns and given in (None, len(columns)):
        return columns
    is_one_column = hasattr(data, "iloc") and data.shape[1:] == (1,)
    dtype = data.dtypes.iloc[0] if is_one_column else getattr(data, "dtype", None)
    declared = getattr(dtype, "categories", None)
    return declared if model.is_sample_of(Categorical) and labelling.is_listed(declared) else given


def _read_table(
    model: Model,
    data: Any,
    rank: int,
    columns: dict[str, list[Any]],
    layout: Layout,
    may_stay: bool,
) -> Table:
    read = as_numbers
    if model.is_sample_of(Categorical, Bernoulli) and not rank:
        is_flips = model.is_sample_of(Bernoulli)
        may_stay &= layout.categories is None if is_flips else isinstance(layout.categories, int)
        read = as_labels if labelling.is_listed(layout.categories) else as_array
    names_an_axis = layout.axis not in (-1, ()) or (layout.follows_batch and layout.axis == -1)
    keeps_one_column = names_an_axis and layout.groups is None
    read = functools.partial(read, may_stay=may_stay)
    return Table.of(data, read, rank, columns.get("values"), keeps_one_column)


def _encoded(
    model: Model, values: np.ndarray, categories: Any, one_hot: bool | None
) -> tuple[np.ndarray, list[Any] | None]:
    """The values as numbers, and the labels of the categories."""
    if model.is_sample_of(Categorical):
        return labelling.encode_labels(values, categories, one_hot)
    if model.is_sample_of(Bernoulli):
        return labelling.encode_flips(values, categories), None
    if categories is None:
        return values, None
    return values, list(categories if labelling.is_listed(categories) else range(categories))


def _copy_if_small(array: np.ndarray) -> np.ndarray:
    return array.copy() if isinstance(array, np.ndarray) and not is_large(array) else array


def is_large(array: np.ndarray) -> bool:
    return array.nbytes > MOST_COPIED_BYTES


def _row_lengths(fields: dict[str, Field], categories: list[Any] | None) -> dict[str, int]:
    for name, field in fields.items():
        if field.array.ndim < field.rank:
            raise ValueError(f"{name} needs a vector for each observation, on its last axis.")
    lengths = {name: field.array.shape[-1] for name, field in fields.items() if field.rank}
    if categories is not None and lengths.setdefault("values", len(categories)) != len(categories):
        raise ValueError(
            f"Expected {len(categories)} categories, but the data have {lengths['values']}."
        )
    return lengths


def _axis(axis: Any, one_hot: bool | None) -> Any:
    """`axis`, counted anew if one-hot rows have become labels."""
    return axis + 1 if one_hot and isinstance(axis, int) and axis < -1 else axis


def _split_labels(table: Table, axis: Any, values: Field) -> tuple[AxisLabels, "pd.Index | None"]:
    """The labels of the datasets, and those of the observations."""
    labels = {i: own.known_labels for i, own in enumerate(table.axes, -len(table.axes))}
    taken = [labels.pop(i) for i in observation_axes(axis, values)] if labels else []
    return tuple(labels.values()), taken[0] if len(taken) == 1 else None


def _shapes_in_a_dataset(
    fields: dict[str, Field], partition: Partition | None
) -> dict[str, tuple[int, ...]]:
    if partition is None:
        return {name: x.array.shape[len(x.batch_shape) :] for name, x in fields.items()}
    # Any length stands for them all, and the same one in every call lets kernels be reused.
    return {name: x.array.shape and (64, *x.array.shape[1:]) for name, x in fields.items()}


def _check_long(fields: dict[str, Field], rows: int, axis: Any) -> None:
    if axis not in (-1, 0):
        raise ValueError("axis cannot be used with groups or with datasets of different lengths.")
    for name, field in fields.items():
        if field.batch_shape != (rows,) and (name == "values" or field.array.ndim):
            raise ValueError(
                f"{'data' if name == 'values' else name} has shape {field.array.shape}, but needs "
                f"one row for each of the {rows} observations."
            )
