"""The thorough search for a function's extremes over the region within z²/2 of the maximum.

It is for a function that levels off, turns back or has a pole in the region, and for a region that
is endless or in several parts. It starts from the parameters' own limits, which lie far out.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.intervals.base import Fitted, Statistic, keep_side, tail_of
from estimax.intervals.element_limits import element_limits, lowest_height
from estimax.intervals.function_profile import holding_estimate
from estimax.intervals.influence import inner_params
from estimax.intervals.level_sets import Function, Line, search_levels
from estimax.intervals.peaks import member, stacked
from estimax.intervals.ridge import interior_chart
from estimax.intervals.separation import endless_direction
from estimax.intervals.zero_failure import search_or_bound
from estimax.numerics.lanes import anywhere
from estimax.numerics.normal import normal_quantile
from estimax.numerics.status import Status
from estimax.numerics.supports import REAL
from estimax.numerics.vector import Vector, select

_MOST_LINES = 30
_ROUNDING = 1e-5
"""How far below the region's floor a point on its boundary may seem to lie."""
_GRID, _GRID_WIDTHS = np.linspace(-1, 1, 9), 8 / 4.0 ** np.arange(16)


Range = tuple[Array, Array]


def complete_limits(
    fitted: Fitted, statistic: Statistic, found: Range, level: Array, side: str, is_exact: bool
) -> Range:
    """The limits `found` by `profile_function`, with this search's in place of NaN.

    See `search_or_bound` for `is_exact`.
    """
    is_complete, tail = ~jnp.isnan(jnp.array(found)).any(), tail_of(level, side)
    status = jnp.where(is_complete, Status.NO_ESTIMATE.value, fitted.estimate.status)
    fitted = fitted._replace(estimate=fitted.estimate._replace(status=status))
    limits = search_or_bound(
        lambda x: _limits(x, statistic, tail), fitted, statistic, tail, is_exact
    )
    limits = keep_side({"value": limits}, {"value": REAL}, side)["value"]
    return jax.tree.map(
        lambda old, new: jnp.where(jnp.isnan(old) & fitted.estimate.is_valid, new, old),
        found,
        limits,
    )


def _limits(fitted: Fitted, statistic: Statistic, tail: Array) -> Range:
    z, estimate = -normal_quantile(tail), statistic(fitted.estimate.params)
    signs, points = jnp.array([-1.0, 1.0]) * jnp.where(z < 0, -1, 1), _points_of_region(fitted, z)

    def limits(index: Array) -> Array:
        def function(params: Params) -> Array:
            return statistic(params).ravel()[index]

        ends = lax.map(lambda sign: _extreme(fitted, function, points, sign, z), signs)
        return jnp.where(ends.has_both_infinities.any(), signs * jnp.inf, ends.value)

    lower, upper = lax.map(limits, jnp.arange(estimate.size)).T.reshape(2, *estimate.shape)
    held = holding_estimate(estimate, lower, upper, z)
    return select(fitted.is_separated, (lower, upper), held)


def _points_of_region(fitted: Fitted, z: Array) -> Params:
    """Its centre and its furthest points along each parameter, stacked. NaN if not known."""
    centre = interior_chart(fitted).anchor
    centre = select(_is_within(fitted, z, centre), centre, inner_params(fitted))
    if fitted.supremum is not None:
        centre = select(fitted.is_separated, fitted.supremum, centre)
    furthest = element_limits(fitted, z).params
    return {k: jnp.concatenate([x, furthest[k]]) for k, x in stacked([centre]).items()}


def _is_within(fitted: Fitted, z: Array, params: Params, margin: float = _ROUNDING) -> Array:
    return fitted.objective(params) > lowest_height(fitted, z) - margin


class _Extreme(NamedTuple):
    value: Array
    params: Params
    """The furthest point so far."""
    is_final: Array
    has_both_infinities: Array


def _extreme(fitted: Fitted, function: Function, points: Params, sign: Array, z: Array) -> _Extreme:
    """Search from the furthest of `points`, and again from wherever a search gets to."""

    def rank(params: Params) -> Array:
        value = sign * function(params)
        return jnp.where(_is_within(fitted, z, params) & ~jnp.isnan(value), value, -jnp.inf)

    def improve(state: tuple[_Extreme, Array]) -> tuple[_Extreme, Array]:
        last, count = state
        line = Line.through(fitted, function, last.params)
        crossing = search_levels(fitted, line, sign, z, ~last.is_final)
        base = select(rank(crossing.params) > rank(last.params), crossing.params, last.params)
        new = _along_line(fitted, Line.through(fitted, function, base), sign, z, spread)
        # An endless ridge may pass values that its line never does, so another line has to agree.
        repeats = jnp.isclose(crossing.value, last.value, 1e-8, 1e-12 * spread)
        is_settled = crossing.is_found | jnp.isinf(crossing.value) | repeats
        still_holds = jnp.isnan(crossing.value) & (sign * last.value >= rank(new.params))
        value = jnp.where(still_holds, last.value, crossing.value)
        value = jnp.where(new.is_final & ~is_settled, new.value, value)
        is_stuck = ~(rank(new.params) > rank(last.params))
        new = new._replace(value=value, is_final=new.is_final | is_settled | is_stuck)
        return select(last.is_final, last, new), count + 1

    ranks = lax.map(rank, points)
    finite = jnp.where(jnp.isfinite(ranks), ranks, jnp.nan)
    spread = jnp.nanmax(finite) - jnp.nanmin(finite)
    value = jnp.where(ranks.max() == jnp.inf, sign * jnp.inf, jnp.nan)
    if fitted.supremum is not None:
        value = jnp.where(fitted.is_separated, _value_at_infinity(fitted, function, sign), value)
    best = member(points, jnp.argmax(ranks))
    first = _Extreme(value, best, ~fitted.estimate.is_valid | ~jnp.isnan(value), jnp.array(False))

    def goes_on(state: tuple[_Extreme, Array]) -> Array:
        return anywhere(~state[0].is_final) & (state[1] < _MOST_LINES)

    return lax.while_loop(goes_on, improve, (first, jnp.array(0)))[0]


def _along_line(fitted: Fitted, line: Line, sign: Array, z: Array, spread: Array) -> _Extreme:
    """The line's furthest point in the region. It is final if the function can go no further.

    `spread` is about how much the function varies over the region.
    """
    direction = Vector.map(jnp.nan_to_num, line.direction)

    def rank(distance: Array) -> Array:
        params = line.chart.params(direction * distance)
        is_known = (distance == 0) | _is_within(fitted, z, params, 0.0)
        return jnp.where(is_known, sign * line.function(params), jnp.nan)

    def narrow(centre: Array, width: Array) -> tuple[Array, Array]:
        ranks = lax.map(rank, centre + width * _GRID)
        is_better = jnp.nanmax(ranks) > ranks[len(_GRID) // 2]
        return centre + jnp.where(
            is_better, width * jnp.array(_GRID)[jnp.nanargmax(ranks)], 0
        ), ranks

    distance, ranks = lax.scan(narrow, jnp.zeros(()), jnp.asarray(_GRID_WIDTHS))
    value, sizes = line.height(direction * distance), jnp.nanmin(jnp.abs(ranks), 1)
    is_pole = (sign * value == jnp.inf) | ((sizes[-1] > 100 * sizes[-8]) & (sign * value > 0))
    before, after = (line.gradient(direction * (distance + x)) for x in (-1e-6, 1e-6))
    turns = (before / line.units * direction).sum() * sign > 0
    turns &= (after / line.units * direction).sum() * sign < 0
    negligible = jnp.where(turns, 1e-5 * spread, 1e-9 * jnp.abs(value))
    return _Extreme(
        jnp.where(is_pole, sign * jnp.inf, value),
        line.chart.params(direction * distance),
        is_pole | (abs(before + after).max() <= negligible),
        is_pole & (ranks[-1] < 0).any(),
    )


def _value_at_infinity(fitted: Fitted, function: Function, sign: Array) -> Array:
    """The limit, if the function diverges or saturates along a direction of separation."""
    assert fitted.supremum is not None
    gradient = jax.jacfwd(lambda params: sign * function(params))
    direction = endless_direction(fitted, gradient(inner_params(fitted)))
    start, ray = fitted.supremum, direction["coef"]
    points = [start | {"coef": start["coef"] + length * ray} for length in (1e8, 2e8, 4e8)]
    near, middle, far = (sign * function(point) for point in points)
    diverges = (far == jnp.inf) | ((far - middle > 0.9 * (middle - near)) & (middle > near))
    is_flat = ~(jnp.abs(gradient(points[-1])["coef"]) > 0).any()
    value = jnp.where(diverges, jnp.inf, jnp.where(is_flat, far, jnp.nan))
    return jnp.where(ray.any(), sign * value, jnp.nan)
