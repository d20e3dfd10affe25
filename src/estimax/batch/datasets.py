"""From the data arguments of a public call to a batch of datasets."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from estimax.batch import categories as labelling
from estimax.batch.arrays import as_array, as_numbers
from estimax.batch.dense import Field, split_observation_axis
from estimax.batch.devices import Placement
from estimax.batch.groups import number_groups
from estimax.batch.ragged import Partition, end_to_end, ragged_lengths
from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.categorical import Categorical
from estimax.models.base import Model
from estimax.models.lookup import check_keywords

if TYPE_CHECKING:
    import pandas as pd


class Datasets(NamedTuple):
    model: Model
    """Sized for these data."""
    fields: dict[str, Field]
    """The values and the data keywords: split into datasets, or long if there is a `partition`."""
    partition: Partition | None
    groups: "pd.Index | None"
    element_labels: list[Any] | None
    """What the elements of a vector parameter stand for: categories, or columns of X."""
    placement: Placement = Placement()


@dataclasses.dataclass(frozen=True)
class Layout:
    """The arguments that say how to read the data, and where to compute."""

    axis: Any = -1
    groups: Any = None
    categories: Any = None
    known_groups: "pd.Index | None" = None
    """The groups of an earlier call, with which these must line up."""
    placement: Placement = dataclasses.field(default_factory=Placement)


def read_datasets(model: Model, data: Any, keywords: dict[str, Any], layout: Layout) -> Datasets:
    keywords = {name: value for name, value in keywords.items() if value is not None}
    check_keywords(model, set(keywords))
    column_names = getattr(
        keywords.get("X", data if model.observation_rank else None), "columns", None
    )
    partition = groups = None
    if layout.groups is not None:
        codes, groups = number_groups(layout.groups, layout.known_groups)
        partition = Partition.of(codes, len(groups))
    elif (lengths := ragged_lengths(data)) is not None:
        partition, data = Partition(lengths), end_to_end(data, lengths, "data")
        keywords = {name: end_to_end(value, lengths, name) for name, value in keywords.items()}

    may_stay = partition is None and layout.placement.is_accelerated
    values, labels = _read_values(model, data, layout.categories, may_stay)
    fields = {"values": Field(values, model.observation_rank)}
    for name, value in keywords.items():
        fields[name] = Field(as_numbers(value, name, may_stay), model.known_ranks.get(name, 0))
    for name, field in fields.items():
        if field.array.ndim < field.rank:
            raise ValueError(f"{name} needs a vector for each observation, on its last axis.")
    row_lengths = {name: field.array.shape[-1] for name, field in fields.items() if field.rank}
    if labels is not None and row_lengths.setdefault("values", len(labels)) != len(labels):
        raise ValueError(
            f"Expected {len(labels)} categories, but the data have {values.shape[-1]}."
        )
    if partition is None:
        axis = _axis(layout.axis, np.ndim(data) if labels else 0, values)
        with jax.enable_x64():
            fields = split_observation_axis(fields, axis)
    else:
        _check_long(fields, int(partition.lengths.sum()), layout.axis)
    labels = list(column_names) if labels is None and column_names is not None else labels
    placement = layout.placement.near(values)
    return Datasets(model.sized(row_lengths), fields, partition, groups, labels, placement)


def _axis(axis: Any, given_rank: int, values: np.ndarray) -> Any:
    """`axis`, counted anew if one-hot rows have become labels."""
    return axis + 1 if given_rank > values.ndim and isinstance(axis, int) and axis < -1 else axis


def _read_values(
    model: Model, data: Any, categories: Any, may_stay: bool
) -> tuple[np.ndarray, list[Any] | None]:
    if model.is_sample_of(Categorical):
        declared = getattr(getattr(data, "dtype", None), "categories", None)
        is_declared = not labelling.is_listed(categories) and labelling.is_listed(declared)
        may_stay &= isinstance(categories, int)
        return labelling.encode_labels(
            as_array(data, "data", may_stay), declared if is_declared else categories
        )
    if model.is_sample_of(Bernoulli):
        may_stay &= categories is None
        return labelling.encode_flips(as_array(data, "data", may_stay), categories), None
    if categories is not None and not model.observation_rank:
        raise TypeError(f"{model.name} takes no `categories`.")
    labels = (
        None
        if categories is None
        else list(categories if labelling.is_listed(categories) else range(categories))
    )
    return as_numbers(data, "data", may_stay), labels


def _check_long(fields: dict[str, Field], rows: int, axis: Any) -> None:
    if axis not in (-1, 0):
        raise ValueError("axis cannot be used with groups or with datasets of different lengths.")
    for name, field in fields.items():
        if field.batch_shape != (rows,) and (name == "values" or field.array.ndim):
            raise ValueError(
                f"{'data' if name == 'values' else name} has shape {field.array.shape}, but needs "
                f"one row for each of the {rows} observations."
            )
