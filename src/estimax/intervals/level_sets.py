"""The ridge of a likelihood along the values of a function of the parameters.

A line crosses the function's level sets, and the distance along it labels them. With that label in
place of one coordinate, the search is the same as for a parameter, and it does not matter how the
function's values are spaced.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.chart import Chart
from estimax.intervals.base import Fitted
from estimax.intervals.profile_moves import Outcome
from estimax.intervals.profile_search import search_ridge
from estimax.intervals.ridge import Ridge, coordinate_units, interior_chart
from estimax.numerics import vector
from estimax.numerics.derivatives import slope
from estimax.numerics.vector import Vector, select

Function = Callable[[Params], Array]


class Line(NamedTuple):
    """The way of steepest ascent from a chart's anchor."""

    function: Function
    chart: Chart
    units: Vector

    @staticmethod
    def through(fitted: Fitted, function: Function, params: Params) -> "Line":
        chart = interior_chart(fitted, params)
        return Line(function, chart, coordinate_units(fitted, chart))

    def height(self, position: Vector) -> Array:
        return self.function(self.chart.params(position))

    def gradient(self, position: Vector) -> Vector:
        """The function's change over one unit of each coordinate."""
        slopes = jax.jacfwd(lambda x: self.height(Vector.of(x)))(position.array)
        return vector.where(self.chart.frozen, 0.0, Vector.of(slopes) * self.units)

    @property
    def direction(self) -> Vector:
        gradient = self.gradient(self.chart.origin)
        return gradient / abs(gradient).max() * self.units


class Crossing(NamedTuple):
    value: Array
    """The limit, or if the ridge is endless, the last value that the line reaches. Else NaN."""
    is_found: Array
    params: Params
    """As far as the search got."""


def search_levels(fitted: Fitted, line: Line, sign: Array, z: Array, is_wanted: Array) -> Crossing:
    """Follow the ridge across the level sets that `line` meets, until z²/2 has been lost."""
    chart, direction = line.chart, line.direction
    gradient = line.gradient(chart.origin)
    axis = vector.marking(jnp.argmax(abs(gradient).array), len(gradient))
    start, rate = line.height(chart.origin), (gradient / line.units * direction).sum()

    def on_line(distance: Array) -> Array:
        return line.height(direction * distance)

    def warp(position: Vector) -> Vector:
        label = vector.where(axis, position, 0.0).sum()
        aside = vector.where(axis, 0.0, position)
        guess = label - (gradient / line.units * aside).sum() / rate
        level, rise = on_line(label), slope(on_line, lax.stop_gradient(label))
        # The labels end where the function turns back, or starts again beyond a pole.
        is_in_order = (rise > 0) & ~((label * (level - start) < 0) & (jnp.abs(label) > 1e-6))
        scale = 1 / jnp.where(is_in_order, lax.stop_gradient(rise), jnp.nan)
        distance = _rising_root(
            lambda d: (line.height(aside + direction * d) - level) * scale, guess
        )
        return aside + direction * distance

    ridge = Ridge(chart, axis, jnp.ones(()), warp)
    position, outcome = search_ridge(fitted, ridge, sign, z, is_wanted)
    label, reached = ridge.along(position), warp(position)
    onward = jnp.where(ridge.is_logarithmic, 20.0 * sign, 100 * label)
    here, far, farther = jax.vmap(on_line)(label + onward * jnp.array([0.0, 1.0, 3.0]))
    settles = jnp.abs(farther - far) <= 0.1 * jnp.abs(far - here)
    endless = jnp.where(settles & jnp.isfinite(farther), farther, sign * jnp.inf)
    is_found, is_endless = outcome == Outcome.FOUND.value, outcome == Outcome.ENDLESS.value
    return Crossing(
        jnp.where(is_found, here, jnp.where(is_endless, endless, jnp.nan)),
        is_found,
        chart.params(select(Vector.map(jnp.isfinite, reached).all(), reached, chart.origin)),
    )


class _Root(NamedTuple):
    x: Array
    low: Array
    high: Array
    step: Array
    count: Array


def _rising_root(function: Callable[[Array], Array], guess: Array) -> Array:
    """Where a rising function is zero, or NaN. It is differentiable in what `function` holds."""

    def solve(function: Callable[[Array], Array], guess: Array) -> Array:
        def improve(last: _Root) -> _Root:
            x, longest = last.x, 1 + jnp.abs(last.x) / 2
            value, rise = jax.jvp(function, (x,), (jnp.ones_like(x),))
            low, high = jnp.where(value < 0, x, last.low), jnp.where(value > 0, x, last.high)
            step = jnp.where(value == 0, 0, jnp.clip(-value / jnp.abs(rise), -longest, longest))
            # In a tail, Newton's steps are far too short or far too long.
            is_closing_in = (jnp.abs(step) < 0.6 * jnp.abs(last.step)) & (low <= x + step)
            is_closing_in &= x + step <= high
            doubled = -jnp.sign(value) * jnp.minimum(2 * jnp.abs(last.step), longest)
            safe = jnp.where(high - low < jnp.inf, (low + high) / 2 - x, doubled)
            step = jnp.where(rise < 0, jnp.nan, jnp.where(is_closing_in, step, safe))
            return _Root(x + step, low, high, step, last.count + 1)

        def is_wider(root: _Root, width: float) -> Array:
            return jnp.abs(root.step) > width * (1 + jnp.abs(root.x) / 2)

        inf = jnp.full_like(guess, jnp.inf)
        first = _Root(guess, -inf, inf, inf, jnp.array(0))
        end = lax.while_loop(lambda root: is_wider(root, 1e-9) & (root.count < 60), improve, first)
        return jnp.where(is_wider(end, 1e-5), jnp.nan, end.x)

    return lax.custom_root(function, guess, solve, lambda linear, y: y / linear(jnp.ones_like(y)))
