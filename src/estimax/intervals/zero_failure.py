"""Limits from data in which every observation is censored, with one parameter free.

The likelihood is then the probability of seeing no failure, and rises to 1 at an edge of the
parameter's range. The exact bound is where it equals the tail, and the profile limit is where its
log equals −z²/2.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.no_failures import NoFailures, endless_limit, no_failures
from estimax.inference.objective import Objective
from estimax.intervals.base import Fitted, Limits
from estimax.intervals.profile import profile
from estimax.models.base import Model
from estimax.numerics.bits import from_rank, to_rank
from estimax.numerics.lanes import redo_where
from estimax.numerics.normal import normal_quantile
from estimax.numerics.status import Status

Range = tuple[Array, Array]
_DOUBLINGS, _HALVINGS = 11, 64
"""These cover the exponent of a float, and then all its bits."""


def has_lifetimes(model: Model) -> bool:
    return any(endless_limit(model, set(model.supports) - {name}) for name in model.supports)


def parameter_profile(fitted: Fitted, tail: Array, is_exact: bool = False) -> Limits:
    """`profile`, for data with or without failures."""
    if not (limit := no_failures(fitted.objective)):
        return profile(fitted, tail)
    name = limit.name
    searched = lambda fitted: profile(fitted, tail)[name]  # noqa: E731
    return {name: search_or_bound(searched, fitted, lambda params: params[name], tail, is_exact)}


def search_or_bound(
    search: Callable[[Fitted], Range],
    fitted: Fitted,
    statistic: Callable[[Params], Array],
    tail: Array,
    is_exact: bool,
) -> Range:
    """The limits of `statistic`: by `search` if there are failures, and else from the bound."""
    objective, estimate = fitted.objective, fitted.estimate
    if not (limit := no_failures(objective)):
        return search(fitted)
    is_bound = limit.holds & estimate.is_valid
    floor = jnp.log(tail) if is_exact else -(jnp.minimum(normal_quantile(tail), 0) ** 2) / 2
    # A search passes over the datasets that have no estimate.
    status = jnp.where(is_bound, Status.NO_ESTIMATE.value, estimate.status)
    searched = search(fitted._replace(estimate=estimate._replace(status=status)))
    return redo_where(is_bound, lambda: _range_above(objective, limit, statistic, floor), searched)


def _range_above(
    objective: Objective, limit: NoFailures, statistic: Callable[[Params], Array], floor: Array
) -> Range:
    """Where the log-likelihood is above `floor`. NaN for a statistic that turns back there."""
    support, edge = objective.free[limit.name], jnp.asarray(limit.edge, float)

    def at(value: Array) -> Array:
        return statistic(objective.fixed | {limit.name: value})

    bound = jnp.where(floor < 0, _crossing(objective, limit, floor), edge)
    near, far = at(bound), jnp.where(jnp.isnan(at(edge)), at(support.nudge(edge)), at(edge))
    lower, upper = jnp.minimum(near, far), jnp.maximum(near, far)

    outward = (1 if limit.edge == support.upper else -1) * 2.0 ** np.arange(-30, 9)
    unit = jnp.abs(bound) if support.is_real_line else 1.0
    between = jax.vmap(lambda step: at(support.move(bound, step * unit)))(outward)
    turns = (between < lower - 1e-9 * jnp.abs(lower)) | (between > upper + 1e-9 * jnp.abs(upper))
    return jnp.where(turns.any(0), jnp.nan, lower), jnp.where(turns.any(0), jnp.nan, upper)


def _crossing(objective: Objective, limit: NoFailures, floor: Array) -> Array:
    """By bisection among the floats, which suits any unit. It works outward from the centre."""
    name, support = limit.name, objective.free[limit.name]
    lowest, centre, highest = to_rank(jnp.array([support.lower, support.centre, support.upper]))

    def halve(count: Array, bracket: Range) -> Range:
        low, high = bracket
        middle, reach = (low >> 1) + (high >> 1) + (low & high & 1), 1 << (52 + count)
        nearer = jnp.clip(middle, centre - reach, centre + reach)
        middle = jnp.where(count < _DOUBLINGS, nearer, middle)
        is_likely = objective.likelihood(objective.fixed | {name: from_rank(middle)}) > floor
        is_high = is_likely == (limit.edge == support.upper)
        return jnp.where(is_high, low, middle), jnp.where(is_high, middle, high)

    return from_rank(lax.fori_loop(0, _DOUBLINGS + _HALVINGS, halve, (lowest, highest))[1])
