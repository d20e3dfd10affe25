"""A fit's distribution at the covariates of its own data, or at new ones."""

from typing import Any

import jax
import numpy as np

from estimax.batch.arrays import as_numbers
from estimax.batch.job import Job
from estimax.distributions.base import Distribution
from estimax.models.base import Model
from estimax.numerics.precision import call_in_float64


def fitted_distribution(job: Job, params: dict[str, np.ndarray]) -> Distribution:
    params = jax.device_get(params)
    known = {name: np.asarray(value, float) for name, value in job.known.items()}
    if job.partition is None:
        return call_in_float64(job.model.distribution, params, known)
    # Each row of long data is taken as a dataset of one observation.
    owners = job.partition.owners()
    params = {name: value[owners] for name, value in params.items()}
    known = {name: value[:, None] if value.ndim else value for name, value in known.items()}
    rows = call_in_float64(job.model.distribution, params, known)
    return jax.tree.map(lambda field: field[:, 0] if field.ndim > 1 else field, rows)


def new_known(model: Model, given: dict[str, Any]) -> dict[str, np.ndarray]:
    """Checked covariates of new observations. One row of `X` counts as a design with one row."""
    for name in sorted(given.keys() - model.known_ranks.keys()):
        raise TypeError(f"{model.name} takes no `{name}` here, only {list(model.known_ranks)}.")
    for name in model.required:
        if name not in given:
            raise TypeError(f"{model.name} needs `{name}=` for the new observations.")
    known = {name: as_numbers(value, name).astype(float) for name, value in given.items()}
    vectors = {name: np.atleast_2d(x) for name, x in known.items() if model.known_ranks[name]}
    for name, value in vectors.items():
        if model.sized({name: value.shape[-1]}).shapes != model.shapes:
            raise ValueError(f"{name} has {value.shape[-1]} columns, unlike the one in the fit.")
    return known | vectors
