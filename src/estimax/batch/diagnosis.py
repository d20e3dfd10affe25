"""Why the solver gave up on a user's own model, worked out only after it has."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.batch.job import Job
from estimax.inference.problem import Problem
from estimax.models.custom import CustomModel
from estimax.numerics.derivatives import with_two_slopes
from estimax.numerics.status import Status

_OFF_CENTRE = 0.37
"""A step to values that no formula treats specially, as it may 0, ½ or 1."""


def cause_of_failure(job: Job, status: np.ndarray) -> str:
    """A sentence that names an observation whose derivative is not finite, or else nothing."""
    if not isinstance(job.model, CustomModel):
        return ""
    has_failed = np.ravel(np.asarray(status) == Status.NOT_CONVERGED.value)
    if not has_failed.any():
        return ""
    rows, values = map(np.asarray, job.map(_first_without_derivative, job.problem))
    blamed = np.flatnonzero(has_failed & (rows >= 0))
    if not blamed.size:
        return ""
    first = int(blamed[0])
    return (
        f"The log-likelihood of observation {rows[first]}{_of_dataset(job, first)} (counting from "
        f"0; its value is {values[first]}) has a derivative that is not finite. Keep such a value "
        "out of a power, root or logarithm, by a `jnp.where` before it and another after it."
    )


def _of_dataset(job: Job, number: int) -> str:
    if job.groups is not None:
        return f" of group {job.groups[number]}"
    place = ", ".join(map(str, np.unravel_index(number, job.shape))) if job.shape else ""
    return place and f" of dataset {place}"


def _first_without_derivative(problem: Problem) -> tuple[Array, Array]:
    """The row of that observation, or −1, and its value."""
    model = problem.model
    sample, _ = model.clean(problem.data)

    def terms(step: Array) -> Array:
        params = {
            name: support.move(
                problem.start.get(name, jnp.full(model.shapes[name], support.centre)),
                jnp.full(model.shapes[name], step),
            )
            for name, support in model.supports.items()
        }
        return model.log_terms(params | problem.fixed, sample)

    value, first, second = with_two_slopes(terms, jnp.asarray(_OFF_CENTRE))
    is_blamed = sample.masked(jnp.isfinite(value) & ~jnp.isfinite(first + second), False)
    row = jnp.argmax(is_blamed)
    return jnp.where(is_blamed.any(), row, -1), sample.values[row]
