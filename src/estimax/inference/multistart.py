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

CLEAR_GAIN = 1e-3
"""A climb that failed this far above a peak shows that the peak is not the maximum."""


def highest_summit(objective: Objective, starts: list[Start], solver: Solver) -> Summit:
    starts = _as_floats(starts)
    if len(starts) == 1:
        return climb(objective, starts[0].params, solver)

    def climb_again(state: tuple[Array, Summit, Array]) -> tuple[Array, Summit, Array]:
        index, best, unverified = state
        params, floor = start_at(starts, index, best)
        summit = climb(objective, params, solver, floor)
        # A peak that only ties with a limit is rounding on the way to that limit.
        margin = jnp.where(summit.status > best.status, -1e-6, 1e-9)
        is_higher = (best.status > Status.BOUNDARY) | (summit.value > best.value + margin)
        wins = (index == 0) | (is_higher & (summit.status <= Status.BOUNDARY))
        gave_up = (summit.status == Status.NOT_CONVERGED.value) & (summit.value > unverified)
        gave_up &= ~has_collapsed(objective, params, summit)
        return index + 1, select(wins, summit, best), jnp.where(gave_up, summit.value, unverified)

    # A loop compiles the solver once for all the starts, and ends at the last that a tile has.
    last = jnp.zeros((), jnp.int32)
    for index, start in enumerate(starts):
        is_absent = Vector.map(jnp.isnan, Vector.of(*start.params.values())).any()
        last = jnp.where(anywhere(~is_absent), index, last)
    first = jnp.zeros_like(last), Summit.blank(objective, starts[0].params), jnp.array(-jnp.inf)
    _, best, unverified = lax.while_loop(lambda state: state[0] <= last, climb_again, first)
    is_beaten = (best.status <= Status.BOUNDARY) & (unverified > best.value + CLEAR_GAIN)
    return best._replace(status=jnp.where(is_beaten, Status.NOT_CONVERGED.value, best.status))


def has_collapsed(objective: Objective, start: Params, summit: Summit) -> Array:
    """Whether a climb ran into a spike, where a scale shrinks around some observations."""
    has_shrunk = jnp.array(False)
    for name, support in objective.free.items():
        before, after = start[name] - support.lower, summit.params[name] - support.lower
        has_shrunk |= jnp.any(after < 1e-7 * before)
    return (summit.loglik == jnp.inf) | has_shrunk & (summit.status != Status.BOUNDARY.value)


def start_at(starts: list[Start], index: Array, best: Summit) -> tuple[Params, Array]:
    """The start at `index`, NaN if it is not needed, and the height at which to drop it."""
    params, slack = jax.tree.map(lambda *all: lax.select_n(index, *all), *_as_floats(starts))
    has_best = best.status <= Status.BOUNDARY
    is_needed = ~has_best | (slack > -jnp.inf)
    params = {name: jnp.where(is_needed, value, jnp.nan) for name, value in params.items()}
    return params, jnp.where(has_best, best.value - slack, -jnp.inf)


def _as_floats(starts: list[Start]) -> list[Start]:
    return jax.tree.map(lambda value: jnp.asarray(value, float), starts)
