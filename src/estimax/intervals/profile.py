"""Profile likelihood limits: where the best fit at each value has lost z²/2 of log-likelihood."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.successes import Successes
from estimax.inference.chart import Chart
from estimax.inference.maximize import maximize
from estimax.inference.objective import Objective
from estimax.intervals.base import Fitted, Limits
from estimax.intervals.profile_moves import Outcome
from estimax.intervals.profile_search import search_ridge
from estimax.intervals.proportion import is_multinomial
from estimax.intervals.ridge import coordinate_units, element_ridge, interior_chart
from estimax.intervals.separation import endless_direction
from estimax.models.independent import Independent
from estimax.numerics import vector
from estimax.numerics.normal import normal_quantile
from estimax.numerics.vector import Vector, select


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
        axis = vector.marking(task % size if size > 1 else 0, size)
        ridge = element_ridge(chart, axis, units)
        value, end = ridge.along(values), ridge.along(select(sign < 0, lowest, highest))
        is_known = (value == end) | (z == 0) | (estimate.loglik == jnp.inf)
        is_endless = _is_separated_toward(fitted, chart, axis * sign)
        search = search_ridge(fitted, ridge, sign, z, ~is_known & ~is_endless)
        found = ridge.along(chart.vector(dict(ridge.params(search.position))))
        # Right beside an edge such as p = 1, the floats are too coarse for the search to settle.
        edges = jnp.array([ridge.along(lowest), ridge.along(highest)])
        is_pinned = (jnp.abs(found - edges) < 1e-10 * jnp.abs(edges)).any()
        found = jnp.where((search.outcome == Outcome.FOUND.value) | is_pinned, found, jnp.nan)
        found = jnp.where(is_endless | (search.outcome == Outcome.ENDLESS.value), end, found)
        return jnp.where(is_known, value, found)

    # One loop over every element and side compiles the derivatives once.
    both, limits, first = lax.map(limit, jnp.arange(2 * size)).reshape(2, size), {}, 0
    for name in chart.supports:
        shape = jnp.shape(estimate.params[name])
        lower, upper = both[:, first : first + math.prod(shape)].reshape(2, *shape)
        limits[name], first = (lower, upper), first + math.prod(shape)
    return limits


def _is_separated_toward(fitted: Fitted, chart: Chart, change: Vector) -> Array:
    if fitted.supremum is None:
        return jnp.array(False)
    coef = change.array[: len(chart.anchor["coef"])]
    return endless_direction(fitted, {"coef": coef})["coef"].any()


def _each_category(fitted: Fitted, tail: Array) -> Limits:
    """Profiling out the other categories leaves a binomial likelihood."""
    likelihood: Any = fitted.objective.likelihood
    total = likelihood.summary.counts.sum()

    def one(count: Array) -> Limits:
        flips = Successes(count, total - count, jnp.zeros(()))
        objective = Objective(Independent(Bernoulli).from_summary(flips, total))
        return profile(Fitted(objective, maximize(objective)[0]), tail)

    return jax.vmap(one)(likelihood.summary.counts)
