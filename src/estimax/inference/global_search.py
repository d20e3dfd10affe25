"""The highest peak of a likelihood of which nothing is known.

After the climbs from the given starts, a probe looks for signs of other peaks. A dataset that has
some goes through a schedule of further starts, and the more it shows, the further it goes.
"""

import enum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.distributions.family import Start
from estimax.inference.climb import Solver, Summit, climb
from estimax.inference.multistart import CLEAR_GAIN, has_collapsed, start_at
from estimax.inference.objective import Objective
from estimax.inference.peaks.elements import Elements
from estimax.inference.peaks.lines import Band, Lines
from estimax.models.search import data_columns
from estimax.numerics import random
from estimax.numerics.lanes import anywhere, redo_where
from estimax.numerics.status import Status
from estimax.numerics.units import norm
from estimax.numerics.vector import select

_MOST_POINTS = 16_384
_COLLAPSE_COST = 20.0
"""For each observation. A scale that collapses on all of them gains more, and on a few less."""


class Signs(enum.IntEnum):
    """Of other peaks."""

    NONE = 0
    FAINT = 1
    CLEAR = 2
    PROVEN = 3
    """The search has found a higher one."""
    TOO_FINE = 4
    """In a schedule only: the last scan of the bounds met more peaks than it could resolve."""


class Origin(enum.IntEnum):
    BEST = 0
    IMAGE = 1
    """The best peak, with labels swapped or a sign changed."""
    RANDOM = 2


class Turn(NamedTuple):
    """One more start: a point, moved along the lines through it."""

    needs: int
    origin: int
    band: int = Band.NONE
    points: int = 0
    covariate: int = 0
    """Counted from 1."""


class _State(NamedTuple):
    index: Array
    best: Summit
    rank: Array
    anchor: Params
    """The best regular peak, or the first start if there is none."""
    spreads: Array
    signs: Array
    is_rough: Array


def global_summit(
    objective: Objective, starts: list[Start], sought: Elements, solver: Solver
) -> Summit:
    """The search varies the `sought` parameters. Its climbs move all the free ones."""
    first, _ = start_at(starts, jnp.zeros((), jnp.int32), Summit.blank(objective, starts[0].params))
    sample, blank = objective.likelihood.samples[0], Summit.blank(objective, first)
    lines = Lines(objective, sought, first)
    size = sought.size
    schedule = _schedule(len(sample.values), len(data_columns(sample)[1]), size)
    turns = jnp.asarray(np.array(schedule))
    is_searchable = objective.is_valid & (sample.n > 0)

    def proposed(state: _State, turn: Turn) -> tuple[Params, Array]:
        lines = Lines(objective, sought, state.anchor)
        anchor = sought.flat(state.anchor)
        key = random.child_key(jax.random.key(0), state.index)
        # Every other draw is about the first start, in case the best peak is an odd one.
        centre = jnp.where(state.index % 2, sought.flat(first), anchor)
        origins = [
            lambda: anchor,
            lambda: lines.best_image(anchor),
            lambda: lines.highest(lines.redrawn(centre, state.spreads, key)),
        ]
        values = lax.switch(turn.origin, origins)
        values, passed, is_rough = lines.scan(
            values, state.spreads, turn.band, turn.covariate, turn.points
        )
        is_rough = jnp.where(turn.band == Band.BOUNDS.value, is_rough, state.is_rough)
        return lines.params_at(jnp.where((values == anchor).all(), passed, values)), is_rough

    def climbed(start: Params, floor: Array) -> Summit:
        # A climb with no finite derivatives still shows how high its start is.
        summit = climb(objective, start, solver, floor)
        return summit._replace(
            value=jnp.where(summit.value > -jnp.inf, summit.value, objective(start))
        )

    def advance(state: _State) -> _State:
        place = state.index - len(starts)
        state = lax.cond(place == 0, lambda: _probed(state, objective, sought), lambda: state)
        turn = Turn._make(turns[jnp.maximum(place, 0)])
        is_due = jnp.where(
            turn.needs == Signs.TOO_FINE.value, state.is_rough, state.signs >= turn.needs
        )
        given, floor = start_at(starts, jnp.minimum(state.index, len(starts) - 1), state.best)
        given = jax.tree.map(lambda x: jnp.where(place < 0, x, jnp.nan), given)
        start, is_rough = redo_where(
            is_due & is_searchable & (place >= 0),
            lambda: proposed(state, turn),
            (given, state.is_rough),
        )
        # Only the datasets that have a start climb, so that a few with signs do not hold up a tile.
        is_wanted = ~jnp.isnan(sought.flat(start)).any()
        floor = jnp.where(place < 0, floor, -jnp.inf)
        summit = redo_where(is_wanted, lambda: climbed(start, floor), blank)
        state = _updated(state, summit, start, is_wanted, lines, place >= 0)
        return state._replace(index=state.index + 1, is_rough=is_rough)

    def goes_on(state: _State) -> Array:
        has_signs = anywhere((state.signs > Signs.NONE.value) & is_searchable)
        return state.index < len(starts) + jnp.where(has_signs, len(schedule), 1)

    # A share among several parameters is probably that of a mixture.
    has_share = any((support.lower, support.upper) == (0, 1) for support in sought.supports)
    signs = jnp.array((Signs.CLEAR if has_share and size > 2 else Signs.NONE).value)
    spreads, lowest = jnp.ones(size), jnp.array(-jnp.inf)
    state = _State(jnp.zeros((), jnp.int32), blank, lowest, first, spreads, signs, jnp.array(False))
    state = lax.while_loop(goes_on, advance, state)
    status = jnp.where(state.is_rough, Status.NOT_CONVERGED.value, state.best.status)
    return state.best._replace(status=jnp.where(is_searchable, status, Status.NO_ESTIMATE.value))


def _schedule(rows: int, covariates: int, size: int) -> list[Turn]:
    columns, frequencies = range(1, covariates + 1), min(max(2 * rows, 64), _MOST_POINTS)

    def ranges(needs: Signs) -> list[Turn]:
        turns = [Turn(needs, Origin.BEST, band, 48) for band in (Band.NEARBY, Band.RESPONSE)]
        return turns + [Turn(needs, Origin.BEST, Band.COVARIATE, 64, x) for x in columns]

    def waves(needs: Signs, origin: Origin) -> list[Turn]:
        bands = Band.CYCLES, Band.RADIANS, Band.PERIODS
        turns = [Turn(needs, origin, band, frequencies, x) for x in columns for band in bands]
        turns.append(Turn(needs, origin, Band.BOUNDS, 128))
        finer = (1024, 4096, _MOST_POINTS)
        return turns + [Turn(Signs.TOO_FINE, origin, Band.BOUNDS, points) for points in finer]

    return [
        *ranges(Signs.FAINT),
        *[Turn(Signs.FAINT, Origin.RANDOM)] * 2,
        Turn(Signs.FAINT, Origin.IMAGE),
        *waves(Signs.CLEAR, Origin.RANDOM if size > 1 else Origin.BEST),
        Turn(Signs.CLEAR, Origin.BEST, Band.MAGNITUDES, 96, min(covariates, 1)),
        *[Turn(Signs.CLEAR, Origin.RANDOM)] * (8 + min(size, 12)),
        *waves(Signs.CLEAR, Origin.BEST) * (size > 1),
        *ranges(Signs.PROVEN),
        *[Turn(Signs.PROVEN, Origin.RANDOM)] * min(size, 12),
        Turn(Signs.PROVEN, Origin.IMAGE),
    ]


def _probed(state: _State, objective: Objective, sought: Elements) -> _State:
    lines = Lines(objective, sought, state.anchor)
    values = sought.flat(state.anchor)
    shape = lines.probe(values, state.spreads, lines.height(values))
    has_failed = (state.best.status > Status.BOUNDARY) | (state.rank < state.best.value - 1)
    is_faint = (shape.ripples > 0) | shape.levels_off | (state.best.status == Status.BOUNDARY.value)
    # A curve may level off by itself. With no covariates, it is a component of a mixture.
    is_mixture = shape.levels_off & (not objective.likelihood.model.has_covariates)
    signs = jnp.where(has_failed | is_mixture | (shape.ripples > 1), Signs.CLEAR.value, is_faint)
    return state._replace(signs=jnp.maximum(state.signs, signs))


def _updated(
    state: _State, summit: Summit, start: Params, is_wanted: Array, lines: Lines, is_search: Array
) -> _State:
    """A climb that failed still wins if it got higher: the peaks below it are not the maximum."""
    flat = lines.elements.flat
    n, best, values = lines.objective.likelihood.n, state.best, flat(summit.params)
    is_spike = has_collapsed(lines.objective, start, summit)
    rank = summit.value - is_spike * _COLLAPSE_COST * n
    rank -= (summit.status > Status.BOUNDARY) * CLEAR_GAIN
    gain = jnp.where(is_wanted, rank - state.rank, -jnp.inf)

    def stderr(summit: Summit) -> Array:
        return flat({k: norm([block[k] for block in summit.spread]) for k in summit.params})

    def width(summit: Summit) -> Array:
        differs = jnp.abs(values - flat(best.params)) > stderr(best)
        shares = stderr(summit) / jnp.abs(flat(summit.params))
        return jnp.where(differs, shares, jnp.inf).min()

    # Of equal peaks, such as a frequency and its aliases, the widest is the plainest.
    are_peaks = (summit.status == Status.OK.value) & (best.status == Status.OK.value) & is_wanted
    noise = 1e-9 + 64 * lines.objective.likelihood.eps * (jnp.abs(rank) + n)
    wins = (gain > noise) | are_peaks & (gain > -noise) & (width(summit) > 1.05 * width(best))
    signs = jnp.maximum(state.signs, (are_peaks & (jnp.abs(gain) > CLEAR_GAIN)) * Signs.CLEAR.value)
    signs = jnp.where(is_search & (gain > CLEAR_GAIN), Signs.PROVEN.value, signs)

    is_regular = wins & (summit.status <= Status.BOUNDARY) & ~is_spike
    anchor = {
        name: jnp.where(
            is_regular & support.interior.contains(summit.params[name]),
            summit.params[name],
            state.anchor[name],
        )
        for name, support in lines.objective.likelihood.model.supports.items()
    }
    spreads = stderr(summit) * jnp.sqrt(n)
    spreads = jnp.where(is_regular & (summit.status == Status.OK.value), spreads, state.spreads)
    best, rank = select(wins, (summit, rank), (best, state.rank))
    return state._replace(best=best, rank=rank, anchor=anchor, spreads=spreads, signs=signs)
