"""Profile likelihood limits for a function of the parameters.

A line through the estimate crosses the function's level sets, and the distance along it labels
them. With that label in place of one coordinate, the search is the same as for a parameter.
A line may miss the level sets that are further out, so a search that finds no limit goes on with a
new line from where it got to.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.chart import Chart
from estimax.intervals.base import Fitted
from estimax.intervals.influence import inner_params
from estimax.intervals.profile_moves import Outcome
from estimax.intervals.profile_search import search_ridge
from estimax.intervals.ridge import Ridge, coordinate_units, interior_chart
from estimax.numerics import vector
from estimax.numerics.derivatives import slope
from estimax.numerics.lanes import loop_while
from estimax.numerics.normal import normal_quantile
from estimax.numerics.vector import Vector, select

_MOST_LINES = 5
_RETREATS = np.array([1, 0.9, 0.8, 0.6, 0.4, 0.2])


class _Attempt(NamedTuple):
    limit: Array
    outcome: Array
    reached: Vector
    """In the chart's coordinates."""
    is_flat: Array
    """Whether the function had levelled off there."""


def profile_function(
    fitted: Fitted, function: Callable[[Params], Array], tail: Array
) -> tuple[Array, Array]:
    """The limits of a scalar function. Both are NaN if it turns back between them."""
    z, chart = -normal_quantile(tail), interior_chart(fitted)
    estimate, objective = function(fitted.estimate.params), fitted.objective
    is_known = (z == 0) | (fitted.estimate.loglik == jnp.inf)
    floor = fitted.estimate.loglik + objective.log_prior(inner_params(fitted)) - z * z / 2

    def limit(sign: Array) -> _Attempt:
        def retreat(position: Vector) -> Vector:
            """The farthest point on the way to `position` that is known to be within the limit."""

            def is_within(share: Array) -> Array:
                params = chart.params(position * share)
                return (objective(params) > floor) & (sign * (function(params) - estimate) > 0)

            shares = jnp.where(lax.map(is_within, _RETREATS), _RETREATS, 0)
            return select(shares.any(), position * shares.max(), chart.origin)

        def is_open(best: _Attempt) -> Array:
            return (best.outcome != Outcome.FOUND.value) & ~is_known & fitted.estimate.is_valid

        def try_line(best: _Attempt, count: Array) -> _Attempt:
            base = lax.cond(count == 0, lambda: chart.origin, lambda: retreat(best.reached))
            new = _along_line(fitted, chart, function, base, sign, z, is_open(best))
            # Across a pole of the function, a search can end on the wrong side of its start.
            passed = jnp.where(count == 0, estimate, function(chart.params(base)))
            is_found = (new.outcome == Outcome.FOUND.value) & (sign * (new.limit - passed) >= 0)
            is_endless = (new.outcome == Outcome.ENDLESS.value) & ~(
                sign * (new.limit - best.limit) < 0
            )
            kept = best._replace(reached=new.reached, is_flat=best.is_flat | new.is_flat)
            return select(is_open(best) & (is_found | is_endless), new, kept)

        lost = jnp.array(Outcome.LOST.value)
        nothing = _Attempt(jnp.array(jnp.nan), lost, chart.origin, jnp.array(False))
        return loop_while(is_open, try_line, nothing, _MOST_LINES)

    ends = lax.map(limit, jnp.array([-1.0, 1.0]) * jnp.where(z < 0, -1, 1))
    limits = jnp.where((ends.is_flat & jnp.isnan(ends.limit)).any(), jnp.nan, ends.limit)
    # A search toward an edge stops just short of an estimate that lies on it.
    holding = jnp.array([jnp.minimum(limits[0], estimate), jnp.maximum(limits[1], estimate)])
    lower, upper = jnp.where(is_known, estimate, jnp.where(z > 0, holding, limits))
    return lower, upper


def _along_line(
    fitted: Fitted,
    chart: Chart,
    function: Callable[[Params], Array],
    base: Vector,
    sign: Array,
    z: Array,
    is_wanted: Array,
) -> _Attempt:
    """Search with the labels of the steepest line through `base`."""
    units = coordinate_units(fitted, chart)

    def height(move: Vector) -> Array:
        return function(chart.params(base + move))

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
        rises = slope(on_line, lax.stop_gradient(label)) > 0
        return base + aside + line * distance * jnp.where(rises, 1, jnp.nan)

    ridge = Ridge(chart, axis, jnp.ones(()), warp)
    position, outcome = search_ridge(fitted, ridge, sign, z, is_wanted)
    label, reached = ridge.along(position), warp(position)
    onward = jnp.where(ridge.is_logarithmic, 20.0 * sign, 100 * label)
    here, far, farther = jax.vmap(on_line)(label + onward * jnp.array([0.0, 1.0, 3.0]))
    settles = jnp.abs(farther - far) <= 0.1 * jnp.abs(far - here)
    endless = jnp.where(settles & jnp.isfinite(farther), farther, sign * jnp.inf)
    return _Attempt(
        jnp.where(outcome == Outcome.ENDLESS.value, endless, here),
        outcome,
        select(Vector.map(jnp.isfinite, reached).all(), reached, base + line * (0.7 * label)),
        slope(on_line, label) < 0.05 * rate,
    )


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
