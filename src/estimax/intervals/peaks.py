"""Climbs from a stack of points, in which NaN marks a point that is absent."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.climb import Solver, Summit, climb
from estimax.inference.objective import Objective
from estimax.numerics.derivatives import MOST_NESTED
from estimax.numerics.lanes import Tree
from estimax.numerics.status import Status
from estimax.numerics.trees import replace


def stacked(points: Sequence[Params]) -> Params:
    """The points along a new first axis."""
    return {name: jnp.stack([jnp.asarray(p[name], float) for p in points]) for name in points[0]}


def member(stack: Tree, index: Array | int) -> Tree:
    return jax.tree.map(lambda x: x[index], stack)


def unless_absent(is_wanted: Array, point: Tree) -> Tree:
    return jax.tree.map(lambda x: jnp.where(is_wanted, x, jnp.nan), point)


def is_present(point: Params) -> Array:
    return ~jnp.array([jnp.isnan(x).any() for x in point.values()]).any()


def climb_each(objective: Objective, starts: Params, is_wanted: Array) -> Summit:
    """The end of the climb from each of the stacked `starts`."""
    size = sum(starts[name][0].size for name in objective.free)
    if (size > MOST_NESTED and not objective.bases) or objective.has_kink:
        objective = replace(objective, likelihood=objective.likelihood.filled())
    starts = unless_absent(is_wanted, starts)
    return lax.map(lambda start: climb(objective, start, Solver()), starts)


def highest(summits: Summit, is_separated: Array) -> Summit:
    """The highest maximum, or NaN. Under separation, a climb that levels off has reached one."""
    counts = summits.status <= Status.BOUNDARY
    counts |= is_separated & (summits.status == Status.NO_ESTIMATE.value)
    values = jnp.where(counts, summits.value, -jnp.inf)
    best = member(summits, jnp.argmax(values))
    params, value = unless_absent(values.max() > -jnp.inf, (best.params, best.value))
    return best._replace(params=params, value=value)
