"""Profile likelihood limits for a function of the parameters, by one search from the estimate.

That finds the limits of most functions. `function_extremes` is for the rest.
"""

import jax.numpy as jnp
from jax import Array, lax

from estimax.intervals.base import Fitted
from estimax.intervals.level_sets import Function, Line, search_levels
from estimax.intervals.rivals import has_rivals
from estimax.numerics.normal import normal_quantile
from estimax.numerics.vector import select


def profile_function(fitted: Fitted, function: Function, tail: Array) -> tuple[Array, Array]:
    """The limits of a scalar function. Both are NaN unless this search is sure of both."""
    z, estimate = -normal_quantile(tail), function(fitted.estimate.params)
    is_known = (z == 0) | (fitted.estimate.loglik == jnp.inf)
    lower, upper = jnp.full(2, jnp.nan)
    if not has_rivals(fitted.objective):
        line = Line.through(fitted, function, fitted.estimate.params)
        ends = lax.map(
            lambda sign: search_levels(fitted, line, sign, z, ~is_known),
            jnp.array([-1.0, 1.0]) * jnp.where(z < 0, -1, 1),
        )
        lower, upper = jnp.where(ends.is_found.all(), ends.value, jnp.nan)
    return select(is_known, (estimate, estimate), holding_estimate(estimate, lower, upper, z))


def holding_estimate(estimate: Array, lower: Array, upper: Array, z: Array) -> tuple[Array, Array]:
    """A search toward an edge stops just short of an estimate that lies on it."""
    is_inside = (z > 0) & ~jnp.isnan(estimate)
    widened = jnp.minimum(lower, estimate), jnp.maximum(upper, estimate)
    return select(is_inside, widened, (lower, upper))
