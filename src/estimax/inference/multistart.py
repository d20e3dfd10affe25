"""Climbs from several starts, of which the highest wins."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import Start
from estimax.inference.climb import Solver, Summit, climb
from estimax.inference.objective import Objective
from estimax.numerics.lanes import anywhere
from estimax.numerics.status import Status
from estimax.numerics.vector import Vector, select


def highest_summit(objective: Objective, starts: list[Start], solver: Solver) -> Summit:
    def as_floats(start: Start) -> Params:
        return {name: jnp.asarray(value, float) for name, value in start.params.items()}

    if len(starts) == 1:
        return climb(objective, as_floats(starts[0]), solver)

    def wanted(index: Array, best: Summit) -> tuple[Params, Array]:
        """The start at `index`, NaN if it is not needed, and the height at which to drop it."""
        params, slack = jax.tree.map(lambda *options: lax.select_n(index, *options), *candidates)
        has_best = best.status <= Status.BOUNDARY
        is_needed = ~has_best | (slack > -jnp.inf)
        params = {name: jnp.where(is_needed, value, jnp.nan) for name, value in params.items()}
        return params, jnp.where(has_best, best.value - slack, -jnp.inf)

    def climb_again(state: tuple[Array, Summit]) -> tuple[Array, Summit]:
        index, best = state
        params, floor = wanted(index, best)
        summit = climb(objective, params, solver, floor)
        is_higher = (best.status > Status.BOUNDARY) | (summit.value > best.value + 1e-9)
        wins = (index == 0) | (is_higher & (summit.status <= Status.BOUNDARY))
        return index + 1, select(wins, summit, best)

    # A loop compiles the solver once for all the starts, and ends at the last that a tile has.
    candidates = [(as_floats(start), jnp.asarray(start.slack, float)) for start in starts]
    last = jnp.zeros((), jnp.int32)
    for index, (params, _) in enumerate(candidates):
        is_absent = Vector.map(jnp.isnan, Vector.of(*params.values())).any()
        last = jnp.where(anywhere(~is_absent), index, last)
    first = jnp.zeros_like(last), Summit.blank(objective, candidates[0][0])
    return lax.while_loop(lambda state: state[0] <= last, climb_again, first)[1]
