"""A batch of estimation problems: datasets with their model, prior and fixed values."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from estimax.batch.arrays import as_floats, copied
from estimax.batch.datasets import Datasets
from estimax.batch.dense import Field
from estimax.batch.devices import Placement
from estimax.batch.ragged import Partition
from estimax.batch.rows import Rows
from estimax.batch.tiling import Bucket, map_datasets
from estimax.inference.prior_parsing import prior_for
from estimax.inference.priors import DistributionTerm, Prior
from estimax.inference.problem import Problem
from estimax.models.base import Model
from estimax.models.labelling import Labels, ParameterAxes
from estimax.models.observations import Observations
from estimax.numerics.trees import assemble, replace

if TYPE_CHECKING:
    import pandas as pd


@dataclasses.dataclass(frozen=True)
class Job:
    problem: Problem
    """With `Rows` for leaves wherever the datasets differ."""
    shape: tuple[int, ...]
    buckets: list[Bucket] | None
    groups: "pd.Index | None"
    labels: Labels
    prior: Prior | None
    """As the call saw it, and in the order of the datasets, as is `fixed`."""
    fixed: dict[str, np.ndarray]
    known: dict[str, np.ndarray]
    """The values, such as `trials`, that are the same throughout each dataset.

    For a model with covariates: all of them, with their axis of observations.
    """
    partition: Partition | None
    placement: Placement

    @property
    def model(self) -> Model:
        return self.problem.model

    @property
    def element_labels(self) -> list[Any] | None:
        return self.labels.elements

    @property
    def free(self) -> list[str]:
        return [name for name in self.model.supports if name not in self.fixed]

    def map(self, function: Callable[..., Any], *arguments: Any, fits_each: int = 1) -> Any:
        """See `map_datasets`."""
        return map_datasets(
            function, arguments, self.shape, self.buckets, fits_each, self.placement
        )

    def shaped(self, tree: Any) -> Any:
        """A result of `map`, with the batch's own leading axes."""
        if isinstance(tree, np.ndarray):
            return tree.reshape(self.shape + tree.shape[1:])
        with jax.enable_x64():
            return jax.tree.map(lambda rows: rows.reshape(self.shape + rows.shape[1:]), tree)

    def by_parameter(self, values: dict[str, Any]) -> dict[str, Any]:
        """`shaped`, and in the model's order of parameters, which JAX does not keep."""
        order = [name for name in self.model.supports if name in values]
        return {name: self.shaped(values[name]) for name in dict.fromkeys([*order, *values])}


def make_job(datasets: Datasets, prior: Any, fixed: Any, start: Any, dtype: Any) -> Job:
    model, partition = datasets.model, datasets.partition
    precision = _precision_named(dtype)
    axes = datasets.labels.parameter_axes(model)
    held, starts = (
        _parameter_values(model, given, argument, axes)
        for given, argument in [(fixed, "fixed"), (start, "start")]
    )
    settings = {"fixed": held, "start": starts, "prior": None}
    if prior is not None:
        free = [name for name in model.supports if name not in held]
        prior = prior_for(model, axes.prior(prior, free), held)
        prior = prior.map_distributions(lambda term: jax.tree.map(copied, term.distribution))
        settings["prior"] = prior.map_distributions(lambda term: _prior_fields(model, term))

    arrays: dict[str, Any]
    if partition is None:
        shape = _batch_shape((), datasets.fields | settings)
        arrays = {name: field.rows_or_shared(shape) for name, field in datasets.fields.items()}
        arrays["values"] = datasets.fields["values"].rows(shape)
    else:
        shape = _batch_shape(partition.lengths.shape, settings)
        if shape != partition.lengths.shape:
            raise ValueError(
                "fixed, start and prior need one value, or one for each of the "
                f"{len(partition.lengths)} datasets."
            )
        arrays = {
            k: partition.rows(f.array) if f.array.ndim else f.array
            for k, f in datasets.fields.items()
        }
        arrays["length"] = Rows(partition.lengths.astype(np.int32))

    known = {name: arrays.pop(name) for name in model.known_ranks if name in arrays}
    data = assemble(Observations, **arrays, known=known)
    settings = jax.tree.map(lambda field: field.rows_or_shared(shape), settings, is_leaf=_is_field)
    return Job(
        assemble(Problem, model=model, data=data, dtype=precision, **settings),
        shape,
        partition and partition.buckets(),
        datasets.groups,
        datasets.labels.completed(axes, shape),
        prior,
        {name: field.array for name, field in held.items()},
        {name: _kept(datasets, datasets.fields[name]) for name in known},
        jax.tree.map(copied, partition) if model.has_covariates else None,
        datasets.placement,
    )


def _precision_named(dtype: Any) -> str:
    for name in ("float64", "float32"):
        with contextlib.suppress(TypeError):
            if dtype is not None and np.dtype(dtype) == name:
                return name
    raise ValueError(f"dtype must be 'float64' or 'float32', not {dtype!r}.")


def _kept(datasets: Datasets, field: Field) -> np.ndarray:
    """See `Job.known`."""
    is_constant = field.rank == 0 and (datasets.partition is None or not field.array.ndim)
    if datasets.model.has_covariates:
        if datasets.partition is not None and datasets.partition.codes is not None:
            # The fit has its own sorted copy, so a change to the caller's would go unseen.
            return copied(field.array)
        is_column = is_constant and field.array.ndim
        return np.asarray(field.array)[..., None] if is_column else field.array
    return np.array(field.array, float) if is_constant else np.array(np.nan)


def _is_field(node: Any) -> bool:
    return isinstance(node, Field)


def _batch_shape(shape: tuple[int, ...], arguments: dict[str, Any]) -> tuple[int, ...]:
    for name, argument in arguments.items():
        for field in jax.tree.leaves(argument, _is_field):
            try:
                shape = (
                    np.broadcast_shapes(shape, field.batch_shape) if field.batch_shape else shape
                )
            except ValueError:
                raise ValueError(
                    f"{name} is given for a batch of shape {field.batch_shape}, which does not "
                    f"broadcast against the datasets' shape {shape}."
                ) from None
    return shape


def _parameter_values(
    model: Model, given: Any, argument: str, axes: ParameterAxes
) -> dict[str, Field]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise TypeError(f"{argument} must be a dict from parameter names to values.")
    fields = {}
    for name, value in given.items():
        if name not in model.supports:
            raise ValueError(
                f"{argument}: {model.name} has no {name!r}. Choose from {list(model.supports)}."
            )
        label, support, shape = f"{argument}[{name!r}]", model.supports[name], model.shapes[name]
        array = axes.values(value, as_floats, name, label)
        if support.rank and array.shape[-1:] != shape:
            raise ValueError(f"{label} needs {shape[0]} values on its last axis.")
        support.check(array, label)
        fields[name] = Field(array, support.rank)
    return fields


def _prior_fields(model: Model, term: DistributionTerm) -> Any:
    """The term's distribution with a `Field` for each array, after checking that it is proper."""
    distribution, shape = term.distribution, model.shapes[term.names[0]]
    fields = {}
    for name, support in distribution.field_supports().items():
        label, array = (
            f"prior: {type(distribution).__name__}'s {name}",
            np.asarray(getattr(distribution, name), float),
        )
        dataclasses.replace(support, closed_below=False).check(array, label)
        # A scalar prior on a vector parameter may differ from element to element.
        is_elementwise = bool(shape) and not distribution.support.rank
        if (support.rank or is_elementwise) and array.shape[-1:] not in (
            [shape, (), (1,)] if is_elementwise else [shape]
        ):
            raise ValueError(f"{label} has {array.shape[-1]} values, but needs {shape[0]}.")
        fields[name] = Field(array, support.rank + is_elementwise)
    return replace(distribution, **fields)
