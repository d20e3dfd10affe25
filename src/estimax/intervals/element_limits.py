"""The profile limits of each element of each parameter, over every ridge of the likelihood.

A search leaves each peak that is within z²/2 of the highest. At the furthest limit, the other
parameters then climb from their rival starts. If one fits better, the search goes on there.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.intervals.base import Fitted
from estimax.intervals.influence import inner_params
from estimax.intervals.peaks import is_present, member, stacked, unless_absent
from estimax.intervals.profile_moves import Outcome
from estimax.intervals.profile_search import search_ridge
from estimax.intervals.ridge import coordinate_units, element_ridge, interior_chart
from estimax.intervals.rivals import Rivals, has_rivals
from estimax.intervals.separation import endless_direction
from estimax.numerics import vector
from estimax.numerics.lanes import anywhere, redo_where
from estimax.numerics.trees import replace
from estimax.numerics.vector import Vector, select

_MOST_RIDGES = 4


class Limit(NamedTuple):
    value: Array
    params: Params
    """The best fit there, or else the furthest fit within the limit that the search saw."""
    is_found: Array
    """False for the end of a range, and for NaN."""


class _Side(NamedTuple):
    """One limit to find."""

    axis: Vector
    sign: Array
    z: Array


class _Progress(NamedTuple):
    limit: Limit
    has_rivals_listed: Array
    starts: Params
    """The peaks, and then the rival starts at the limit. NaN once they have been tried."""
    count: Array


def lowest_height(fitted: Fitted, z: Array) -> Array:
    """Of the objective, within the limits."""
    return fitted.estimate.loglik + fitted.objective.log_prior(inner_params(fitted)) - z * z / 2


def element_limits(fitted: Fitted, z: Array) -> Limit:
    """Stacked: every element's lower limit in order, and then the upper ones."""
    size = len(interior_chart(fitted).frozen)
    if has_rivals(fitted.objective):
        rivals = Rivals.of(fitted, lowest_height(fitted, z))
        find = functools.partial(_over_all_ridges, fitted, rivals, rivals.peaks(fitted))
    else:
        find = functools.partial(_along_ridge, fitted, fitted.estimate.params, True, False)

    def limit(task: Array) -> Limit:
        sign = jnp.where(task < size, -1.0, 1.0) * jnp.where(z < 0, -1, 1)
        return find(_Side(vector.marking(task % size if size > 1 else 0, size), sign, z))

    # One loop over every element and side compiles the derivatives once.
    return lax.map(limit, jnp.arange(2 * size))


def _along_ridge(
    fitted: Fitted, start: Params, is_wanted: Array | bool, is_rival: Array | bool, side: _Side
) -> Limit:
    """From a peak, or from a rival start at a limit. A rival that fits no better gives way."""
    (axis, sign, z), chart = side, interior_chart(fitted, start, is_rival)
    ridge = element_ridge(chart, axis, coordinate_units(fitted, chart))
    lowest = ridge.along(chart.vector({name: s.lower for name, s in chart.supports.items()}))
    highest = ridge.along(chart.vector({name: s.upper for name, s in chart.supports.items()}))
    value, end = ridge.along(chart.vector(dict(start))), jnp.where(sign < 0, lowest, highest)
    is_known = (value == end) | (z == 0) | (fitted.estimate.loglik == jnp.inf)
    is_endless = jnp.array(False)
    if fitted.supremum is not None:
        outward = {"coef": (axis * sign).array[: len(start["coef"])]}
        is_endless = endless_direction(fitted, outward)["coef"].any()

    search = search_ridge(fitted, ridge, sign, z, is_wanted & ~is_known & ~is_endless, is_rival)
    params = ridge.params(search.position)
    found = ridge.along(chart.vector(dict(params)))
    # Right beside an edge such as p = 1, the floats are too coarse for the search to settle.
    edges = jnp.array([lowest, highest])
    is_pinned = (jnp.abs(found - edges) < 1e-10 * jnp.abs(edges)).any()
    is_found = search.outcome == Outcome.FOUND.value
    found = jnp.where(is_found | is_pinned, found, jnp.nan)
    found = jnp.where(is_endless | (search.outcome == Outcome.ENDLESS.value), end, found)
    has_stayed = is_rival & ~(sign * ridge.along(search.position) > 0)
    found = jnp.where(has_stayed, -sign * jnp.inf, jnp.where(is_known, value, found))
    return Limit(found, params, is_found)


def _over_all_ridges(fitted: Fitted, rivals: Rivals, peaks: Params, side: _Side) -> Limit:
    count_of_peaks = len(jax.tree.leaves(peaks)[0])

    @jax.jit
    def listed(params: Params) -> Params:
        """No more peaks, and the rival starts at a limit."""
        starts = _rivals_at(fitted, rivals, params, side)
        return {k: jnp.concatenate([x * jnp.nan, starts[k]]) for k, x in peaks.items()}

    def try_start(state: _Progress) -> _Progress:
        limit, is_listed, starts, count = state
        is_left = jax.vmap(is_present)(starts)
        index, is_wanted = jnp.argmax(is_left), is_left.any()
        start = select(is_wanted, member(starts, index), fitted.estimate.params)
        new = _along_ridge(fitted, start, is_wanted, index >= count_of_peaks, side)
        # A search that is lost beyond the limit so far leaves the limit unknown.
        reached = Vector.of(*(new.params[name] for name in fitted.objective.free))
        reached = vector.where(side.axis, reached, 0.0).sum()
        is_further = (
            side.sign * (jnp.where(jnp.isnan(new.value), reached, new.value) - limit.value) > 0
        )
        is_further = (count == 0) | (is_wanted & is_further)
        limit, is_listed = select(is_further, new, limit), is_listed & ~is_further

        is_left &= (jnp.arange(len(is_left)) > index) & limit.is_found
        starts = jax.vmap(unless_absent)(is_left, starts)
        is_due = limit.is_found & ~is_left.any() & ~is_listed
        starts = redo_where(is_due, lambda: listed(limit.params), starts)
        return _Progress(limit, is_listed | is_due, starts, count + 1)

    nothing = Limit(jnp.array(jnp.nan), member(peaks, 0), jnp.array(False))
    shapes = jax.eval_shape(listed, nothing.params)
    starts = {
        k: jnp.full(x.shape, jnp.nan).at[:count_of_peaks].set(peaks[k]) for k, x in shapes.items()
    }
    most = _MOST_RIDGES * len(jax.tree.leaves(starts)[0])

    def goes_on(state: _Progress) -> Array:
        return anywhere(jax.vmap(is_present)(state.starts)) & (state.count < most)

    first = _Progress(nothing, jnp.array(False), starts, jnp.array(0))
    return lax.while_loop(goes_on, try_start, first).limit


def _rivals_at(fitted: Fitted, rivals: Rivals, params: Params, side: _Side) -> Params:
    """Stacked starts in which the element of `side` has its value in `params`."""
    free, absent = fitted.objective.free, unless_absent(jnp.array(False), params)
    ends = np.cumsum([params[name].size for name in free])
    marks = dict(zip(free, jnp.split(side.axis.array, ends[:-1]), strict=True))

    def starts_for(name: str) -> list[Params]:
        starts = rivals.holding([name], params)
        if free[name].rank and not free[name].sums_to_one:
            starts += [
                s | {name: jnp.where(marks[name], params[name], s[name])} for s in rivals.starts
            ]
        return starts

    lists = [jax.jit(functools.partial(starts_for, name)) for name in free]
    most = max(1, *(len(jax.eval_shape(each)) for each in lists))
    padded = [lambda each=each: (each() + [absent] * most)[:most] for each in lists]
    starts = lax.switch(jnp.argmax(jnp.array([marks[name].any() for name in free])), padded)
    chart = interior_chart(fitted, params, True).isolating(side.axis)
    if len(side.axis) > 1:
        starts += rivals.around(replace(chart, frozen=chart.frozen | side.axis))
    return stacked(starts)
