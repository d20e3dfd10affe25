"""Profile likelihood limits for a function of the parameters.

A line through the estimate crosses the function's level sets, and the distance along it labels
them. With that label in place of one coordinate, the search is the same as for a parameter.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.intervals.base import Fitted
from estimax.intervals.profile_moves import Outcome
from estimax.intervals.profile_search import search_ridge
from estimax.intervals.ridge import Ridge, coordinate_units, interior_chart
from estimax.numerics import vector
from estimax.numerics.derivatives import slope
from estimax.numerics.normal import normal_quantile
from estimax.numerics.vector import Vector


def profile_function(
    fitted: Fitted, function: Callable[[Params], Array], tail: Array
) -> tuple[Array, Array]:
    """The limits of a scalar function. Both are NaN if it turns back between them."""
    z, chart = -normal_quantile(tail), interior_chart(fitted)
    units = coordinate_units(fitted, chart)

    def height(position: Vector) -> Array:
        return function(chart.params(position))

    gradient = jax.jacfwd(lambda x: height(Vector.of(x)))(chart.origin.array)
    pull = vector.where(chart.frozen, 0.0, Vector.of(gradient) * units)
    axis = vector.marking(jnp.argmax(abs(pull).array), len(pull))
    line = pull / abs(pull).max() * units
    rate = (Vector.of(gradient) * line).sum()

    def on_line(distance: Array) -> Array:
        return height(line * distance)

    def warp(position: Vector) -> Vector:
        label = vector.where(axis, position, 0.0).sum()
        aside = vector.where(axis, 0.0, position)
        guess = label - (Vector.of(gradient) * aside).sum() / rate
        distance = _rising_root(lambda d: (height(aside + line * d) - on_line(label)) / rate, guess)
        return aside + line * distance * jnp.where(rises(label), 1, jnp.nan)

    def rises(label: Array) -> Array:
        return slope(on_line, lax.stop_gradient(label)) > 0

    ridge = Ridge(chart, axis, jnp.ones(()), warp)
    is_known = (z == 0) | (fitted.estimate.loglik == jnp.inf)

    def limit(sign: Array) -> tuple[Array, Array]:
        position, outcome = search_ridge(fitted, ridge, sign, z, ~is_known)
        label = ridge.along(position)
        onward = jnp.where(ridge.is_logarithmic, 20.0 * sign, 100 * label)
        here, far, farther = jax.vmap(on_line)(label + onward * jnp.array([0.0, 1.0, 3.0]))
        settles = jnp.abs(farther - far) <= 0.1 * jnp.abs(far - here)
        endless = jnp.where(settles & jnp.isfinite(farther), farther, sign * jnp.inf)
        found = jnp.where(outcome == Outcome.ENDLESS.value, endless, here)
        is_lost = (outcome != Outcome.FOUND.value) & (outcome != Outcome.ENDLESS.value)
        return jnp.where(is_lost, jnp.nan, found), is_lost & (slope(on_line, label) < 0.05 * rate)

    limits, turns_back = lax.map(limit, jnp.array([-1.0, 1.0]) * jnp.where(z < 0, -1, 1))
    limits = jnp.where(turns_back.any(), jnp.nan, limits)
    lower, upper = jnp.where(is_known, function(fitted.estimate.params), limits)
    return lower, upper


def _rising_root(function: Callable[[Array], Array], guess: Array) -> Array:
    """Where a rising function is zero, or NaN. It is differentiable in what `function` holds."""

    def solve(function: Callable[[Array], Array], guess: Array) -> Array:
        def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            x, _, count = state
            rise, longest = slope(function, x), 1 + jnp.abs(x) / 2
            step = jnp.where(rise > 0, jnp.clip(-function(x) / rise, -longest, longest), jnp.nan)
            return x + step, jnp.abs(step) / longest, count + 1

        root, step, _ = lax.while_loop(
            lambda state: (state[1] > 1e-9) & (state[2] < 50),
            improve,
            (guess, jnp.ones_like(guess), jnp.array(0)),
        )
        return jnp.where(step < 1e-5, root, jnp.nan)

    return lax.custom_root(function, guess, solve, lambda linear, y: y / linear(jnp.ones_like(y)))
