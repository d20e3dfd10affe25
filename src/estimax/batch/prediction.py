"""A fit's distribution at the covariates of its own data, or at new ones."""

from typing import Any

import jax
import numpy as np

from estimax.batch.arrays import as_floats
from estimax.batch.datasets import is_large
from estimax.batch.job import Job
from estimax.distributions.base import Distribution
from estimax.labels.alignment import aligned
from estimax.labels.axes import Axis, labels_of
from estimax.labels.distributions import MemberLabels
from estimax.numerics.precision import call_in_float64


def fitted_distribution(job: Job, params: dict[str, np.ndarray]) -> Distribution:
    params = jax.device_get(params)
    known = {name: np.asarray(value, float) for name, value in job.known.items()}
    if job.partition is None:
        distribution = call_in_float64(job.model.distribution, params, known)
        return distribution.labelled(job.labels.of_members(job.model))
    # Each row of long data is taken as a dataset of one observation.
    owners = job.partition.owners()
    params = {name: value[owners] for name, value in params.items()}
    known = {name: value[:, None] if value.ndim else value for name, value in known.items()}
    rows = call_in_float64(job.model.distribution, params, known)
    rows = jax.tree.map(lambda field: field[:, 0] if field.ndim > 1 else field, rows)
    return rows.labelled(MemberLabels((job.labels.rows,), job.labels.columns.get("values")))


def reads_in_place(job: Job) -> bool:
    """Whether `fitted_distribution` reads arrays of the caller's."""
    return job.model.has_covariates and any(map(is_large, job.known.values()))


def predicted_distribution(
    job: Job, params: dict[str, np.ndarray], given: dict[str, Any]
) -> Distribution:
    axes = new_axes(job, given)
    known = new_known(job, given, axes)
    distribution = call_in_float64(job.model.distribution, params, known)
    batch = tuple(axis.known_labels for axis in axes)
    return distribution.labelled(job.labels.of_members(job.model)._replace(batch=batch))


def new_axes(job: Job, given: dict[str, Any]) -> list[Axis]:
    """The axes of a prediction: the datasets, then any rows of covariates.

    The rows are in the order of the first covariate that has an index.
    """
    axes = job.labels.dataset_axes()
    if not job.model.has_covariates:
        return axes
    indexes = (
        labels[0]
        for name, rank in job.model.known_ranks.items()
        if len(labels := labels_of(given.get(name))) > rank
        and (rank or len(labels) == 1 or given[name].shape[1] == 1)
    )
    rows = next((index for index in indexes if index is not None), None)
    return [*axes, Axis("the new rows", rows, is_index=True)]


def new_known(job: Job, given: dict[str, Any], axes: list[Axis]) -> dict[str, np.ndarray]:
    """Checked covariates of new observations. One row of `X` counts as a design with one row."""
    model = job.model
    for name in sorted(given.keys() - model.known_ranks.keys()):
        raise TypeError(f"{model.name} takes no `{name}` here, only {list(model.known_ranks)}.")
    for name in model.required:
        if name not in given:
            raise TypeError(f"{model.name} needs `{name}=` for the new observations.")
    known = {}
    for name, value in given.items():
        rank = model.known_ranks[name]
        own = axes + job.labels.column_axes(name, rank)
        known[name] = aligned(as_floats(value, name), labels_of(value), own, name, rank)
    vectors = {name: np.atleast_2d(x) for name, x in known.items() if model.known_ranks[name]}
    for name, value in vectors.items():
        if model.sized({name: value.shape[-1]}).shapes != model.shapes:
            raise ValueError(f"{name} has {value.shape[-1]} columns, unlike the one in the fit.")
    return known | vectors
