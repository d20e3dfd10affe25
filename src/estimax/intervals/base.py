"""What an interval method is given and what it returns, and the meaning of level and side."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.inference.objective import Estimate, Objective
from estimax.models.base import Model
from estimax.models.observations import Observations
from estimax.numerics.supports import Support

Limits = dict[str, tuple[Array, Array]]
"""The lower and upper limit of each free parameter."""

Statistic = Callable[[Params], Any]
"""A function of the parameters, whose value is a number or an array."""

SIDES = ("both", "lower", "upper")


class Fitted(NamedTuple):
    objective: Objective
    estimate: Estimate
    data: Observations | None = None
    """Present for the methods that say they need it."""
    start: Params | None = None
    """The user's start, for the methods that fit again."""
    supremum: Params | None = None
    """Where the likelihood has levelled off if the data are separated, or else NaN."""

    @property
    def is_separated(self) -> Array:
        """Whether `estimate` is only a stand-in; see `separation.at_supremum`."""
        return jnp.array(False) if self.supremum is None else ~jnp.isnan(self.supremum["coef"][0])


class Interval(NamedTuple):
    limits: Limits
    stderr: Params | None = None
    """The standard errors that the method works with, where they are not the fit's own."""


class Method(NamedTuple):
    limits: Callable[..., Limits | Interval]
    """(fitted, tail) → limits that each leave out the probability `tail`. Some take options.

    A method that has standard errors of its own returns an `Interval`.
    """
    applies_to: Callable[[Model], bool] = lambda _: True
    needs_data: bool = False
    """Whether it needs the observations themselves and `estimate.cov`, beyond the likelihood."""
    allows_censoring: bool = True
    is_iterative: bool = False
    """Whether it costs enough that a batch should compute each distinct count only once."""


def both_tails(like: Array) -> Array:
    """False then True on a new first axis, so that one quantile call gives both limits."""
    return jnp.array([False, True]).reshape((2,) + (1,) * jnp.ndim(like))


def check_side(side: Any) -> str:
    if not isinstance(side, str) or side not in SIDES:
        raise ValueError(f"side must be 'both', 'lower' or 'upper', not {side!r}.")
    return side


def tail_of(level: Any, side: str) -> Any:
    """The probability that one limit leaves out."""
    return (1 - level) / 2 if side == "both" else 1 - level


def sided_limits(
    limits_at: Callable[[Array], Limits], supports: Mapping[str, Support], level: Array, side: str
) -> Limits:
    """`limits_at(tail)` for this level and side."""
    return keep_side(limits_at(tail_of(level, side)), supports, side)


def keep_side(limits: Limits, supports: Mapping[str, Support], side: str) -> Limits:
    """A "lower" bound runs up to the support's end, and an "upper" bound down to it."""
    limits = dict(limits)
    for name, (lower, upper) in limits.items():
        if side == "lower":
            limits[name] = lower, jnp.where(jnp.isnan(lower), jnp.nan, supports[name].upper)
        if side == "upper":
            limits[name] = jnp.where(jnp.isnan(upper), jnp.nan, supports[name].lower), upper
    return limits
