"""Profile likelihood limits: where the best fit at each value has lost z²/2 of log-likelihood."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.successes import Successes
from estimax.inference.chart import Chart
from estimax.inference.maximize import maximize
from estimax.inference.objective import Objective
from estimax.intervals.base import Fitted, Limits
from estimax.intervals.influence import inner_params
from estimax.intervals.profile_search import Finding, Goal, Outcome, Ridge, follow
from estimax.intervals.proportion import is_multinomial
from estimax.models.independent import Independent
from estimax.numerics import vector
from estimax.numerics.derivatives import MOST_NESTED
from estimax.numerics.normal import normal_quantile
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace
from estimax.numerics.vector import Vector, select

_STAND_IN = 7.0
"""How far from a support's centre, on a log scale, a search starts in place of an edge."""
_KINK_WIDTHS = [10.0**-power for power in range(1, 10)]


def profile(fitted: Fitted, tail: Array) -> Limits:
    """A MAP fit profiles the log posterior. A limit that cannot be found is NaN."""
    objective, estimate = fitted.objective, fitted.estimate
    if not objective.free:
        return {}
    if is_multinomial(objective.likelihood.model) and objective.prior is None:
        return _each_category(fitted, tail)
    z, chart = -normal_quantile(tail), interior_chart(fitted)
    values, units = chart.vector(dict(estimate.params)), coordinate_units(fitted, chart)
    size = len(values)
    lowest = chart.vector({name: s.lower for name, s in chart.supports.items()})
    highest = chart.vector({name: s.upper for name, s in chart.supports.items()})

    def limit(task: Array) -> Array:
        sign = jnp.where(task < size, -1.0, 1.0) * jnp.where(z < 0, -1, 1)
        axis = Vector.map(jnp.equal, Vector.of(jnp.arange(size)), task % size if size > 1 else 0)
        ridge = _element_ridge(chart, axis, units)
        value, end = ridge.along(values), ridge.along(select(sign < 0, lowest, highest))
        is_known = (value == end) | (z == 0) | (estimate.loglik == jnp.inf)
        search = search_ridge(fitted, ridge, sign, z, ~is_known)
        found = ridge.along(chart.vector(dict(ridge.params(search.position))))
        found = jnp.where(search.outcome == Outcome.FOUND.value, found, jnp.nan)
        found = jnp.where(search.outcome == Outcome.ENDLESS.value, end, found)
        return jnp.where(is_known, value, found)

    # One loop over every element and side compiles the derivatives once.
    both, limits, first = lax.map(limit, jnp.arange(2 * size)).reshape(2, size), {}, 0
    for name in chart.supports:
        shape = jnp.shape(estimate.params[name])
        lower, upper = both[:, first : first + math.prod(shape)].reshape(2, *shape)
        limits[name], first = (lower, upper), first + math.prod(shape)
    return limits


def _each_category(fitted: Fitted, tail: Array) -> Limits:
    """Profiling out the other categories leaves a binomial likelihood."""
    likelihood: Any = fitted.objective.likelihood
    total = likelihood.summary.counts.sum()

    def one(count: Array) -> Limits:
        flips = Successes(count, total - count, jnp.zeros(()))
        objective = Objective(Independent(Bernoulli).from_summary(flips, total))
        return profile(Fitted(objective, maximize(objective)[0]), tail)

    return jax.vmap(one)(likelihood.summary.counts)


def interior_chart(fitted: Fitted) -> Chart:
    """About the estimate, or near enough to its edge to lead there while slopes still show."""

    def stand_in(support: Support, x: Array) -> Array:
        if support.is_real_line:
            return x
        scale = replace(support, sums_to_one=False)
        step = jnp.where(x == support.lower, -_STAND_IN, _STAND_IN)
        x = jnp.where(support.at_edge(x), scale.move(jnp.asarray(support.centre), step), x)
        return x / x.sum() if support.sums_to_one else x

    params = fitted.estimate.params
    inside = {name: stand_in(s, params[name]) for name, s in fitted.objective.free.items()}
    return Chart.about(fitted.objective, params | inside)


def coordinate_units(fitted: Fitted, chart: Chart) -> Vector:
    """1 on a log scale, else the standard error."""
    stderr = chart.vector(dict(fitted.estimate.stderr))
    return vector.where(~chart.is_logarithmic & (stderr > 0) & (stderr < jnp.inf), stderr, 1.0)


def _element_ridge(chart: Chart, axis: Vector, units: Vector) -> Ridge:
    """The chart, changed so that no other coordinate moves the element on `axis`."""
    if chart.leader is not None:
        chart = replace(chart, leader=axis)
    anchor, index = chart.vector(dict(chart.anchor)), Vector.of(jnp.arange(len(axis)))
    simplexes = [
        chart.vector({other: other == name for other in chart.supports})
        for name, support in chart.supports.items()
        if support.sums_to_one
    ]
    for members in simplexes:
        largest = jnp.argmax(vector.where(members & ~axis, anchor, 0.0).array)
        held = vector.where(members, Vector.map(jnp.equal, index, largest), chart.frozen)
        chart = replace(chart, frozen=held)

    def params(position: Vector) -> Params:
        for members in simplexes:
            # The element keeps its odds against the others as they move.
            moves = Vector.map(jnp.exp, vector.where(members & ~axis, position, 0.0))
            shares = vector.where(members & ~axis, anchor, 0.0)
            growth = jnp.log((shares * moves).sum() / shares.sum())
            position = vector.where(members & axis, position + growth, position)
        return chart.params(position)

    unit = vector.where(axis, units, 0.0).sum()
    return Ridge(chart, params, axis, unit, (axis & chart.is_logarithmic).any())


def search_ridge(fitted: Fitted, ridge: Ridge, sign: Array, z: Array, is_wanted: Array) -> Finding:
    """Search for one limit. A kink is rounded off and sharpened in stages, as in a fit."""
    objective, peak = fitted.objective, inner_params(fitted)
    is_wanted &= fitted.estimate.is_valid
    if len(ridge.axis) > MOST_NESTED:
        objective = replace(objective, likelihood=objective.likelihood.filled())
    if not objective.has_kink:
        loss = z * z / 2 - fitted.estimate.loglik - objective.log_prior(peak)
        tolerance = 1e-3 if objective.likelihood.samples else 1e-4
        goal = Goal(sign, loss, tolerance, tolerance**2)
        return follow(objective, ridge, goal, ridge.chart.origin, is_wanted)

    def sharpen(last: Finding, width: Array) -> tuple[Finding, None]:
        rounded = objective.rounded(width)
        goal = Goal(sign, z * z / 2 - rounded(peak), width, 1e-3 * width)
        is_found = last.outcome == Outcome.FOUND.value
        start = select(is_found, last.position, ridge.chart.origin)
        sharper = follow(rounded, ridge, goal, start, is_wanted)
        # The narrowest widths can be below the last digit of a large location.
        return select((sharper.outcome != last.outcome) & (width < 1e-7), last, sharper), None

    blank = Finding(ridge.chart.origin, jnp.array(Outcome.LOST.value))
    return lax.scan(sharpen, blank, jnp.array(_KINK_WIDTHS))[0]
