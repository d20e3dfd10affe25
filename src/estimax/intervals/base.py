"""What an interval method is given, and what it returns."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.inference.objective import Estimate, Objective
from estimax.models.base import Model
from estimax.models.observations import Observations

Limits = dict[str, tuple[Array, Array]]
"""The lower and upper limit of each free parameter."""


class Fitted(NamedTuple):
    objective: Objective
    estimate: Estimate
    data: Observations | None = None
    """Present for the methods that say they need it."""


class Method(NamedTuple):
    limits: Callable[[Fitted, Array], Limits]
    """(fitted, tail) → limits that each leave out the probability `tail`."""
    applies_to: Callable[[Model], bool] = lambda _: True
    needs_data: bool = False
    """Whether it needs the observations themselves, beyond the likelihood."""


def both_tails(like: Array) -> Array:
    """False then True on a new first axis, so that one quantile call gives both limits."""
    return jnp.array([False, True]).reshape((2,) + (1,) * jnp.ndim(like))
