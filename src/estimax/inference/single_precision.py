"""Passes over the data in float32, with float64 for the datasets that it might not serve."""

from collections.abc import Callable
from typing import TypeVar

import jax.numpy as jnp
from jax import Array

from estimax.inference.objective import Objective
from estimax.numerics.lanes import redo_where
from estimax.numerics.status import Status

Result = TypeVar("Result")


def in_single_precision(
    estimator: Callable[[Objective], Result],
    objective_in: Callable[[str], Objective],
    status_of: Callable[[Result], Array],
) -> Result:
    """`estimator(objective_in("float32"))` if its status is OK, and else the same in float64.

    So rounding never causes a failure or a boundary estimate. Data that float32 cannot resolve
    count as invalid in it, which sends them the same way.
    """
    result = estimator(objective_in("float32"))
    is_doubtful = jnp.asarray(status_of(result) != Status.OK.value)
    return redo_where(is_doubtful, lambda: estimator(objective_in("float64")), result)
