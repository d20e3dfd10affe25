"""All the peaks that hold a share of a posterior's mass.

The solver climbs from each start that the model or the prior suggests. Where the posterior may
hide other peaks and there are signs of them, a scan from each peak in turn proposes more starts.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params
from estimax.inference.climb import Solver, climb
from estimax.inference.numerical.peak_list import Peak, PeakList, Peaks
from estimax.inference.objective import Objective
from estimax.inference.peaks.elements import Elements
from estimax.inference.peaks.prior import PriorPeaks
from estimax.inference.peaks.scan import Scan, is_of_unknown_shape, may_hide_peaks
from estimax.inference.starts import suggested_starts
from estimax.numerics.derivatives import MOST_NESTED
from estimax.numerics.lanes import anywhere
from estimax.numerics.rarely import rarely
from estimax.numerics.status import Status
from estimax.numerics.trees import replace
from estimax.numerics.vector import select

_DEPTH = 25.0
"""How far below the highest peak a start may lie and still lead to some of the mass."""
_FAINT = math.log(1e-6)
"""A peak with a smaller share is no sign that more are missing."""
_MOST_CLIMB_STEPS, _MOST_SCANS, _FEW_PEAKS = 60, 6, 8


def most_peaks(objective: Objective) -> int | None:
    """The room to keep for peaks, or None if only the usual starts can lead to any."""
    prior = PriorPeaks.of(objective)
    size = len(prior.profiles)
    if is_of_unknown_shape(objective) or prior.combinations > (2 if size <= 2 else 1):
        return 40 if size <= 2 else 12 if size <= 20 else 3
    return 12 if may_hide_peaks(objective) else None


def find_peaks(adjusted: Objective, objective: Objective) -> Peaks:
    """The peaks of `adjusted`, which is `objective` as a density on the unconstrained scales."""
    elements = Elements.free_in(objective)
    starts = [start.params for start in suggested_starts(objective, {}, _DEPTH)]
    starts += _toward_limit(adjusted, starts[0])
    rows = jnp.array([elements.flat(start) for start in starts], float)
    if elements.size > MOST_NESTED:
        adjusted = replace(adjusted, likelihood=adjusted.likelihood.filled())
    slots = most_peaks(objective) or min(len(rows), _FEW_PEAKS)
    search = PeakList.blank(elements, rows[0], slots)
    if may_hide_peaks(objective):
        search, is_finished = _with_scans(adjusted, search, rows)
    else:
        search, is_finished = _climb_all(adjusted, search, rows), jnp.asarray(True)
    shares, weights = search.weigh(elements)
    weights = jnp.where(jnp.arange(slots) == search.best, -jnp.inf, weights)
    # With every slot in use, a peak that matters may have had none.
    if may_hide_peaks(objective) or slots < len(rows):
        is_finished &= ~(shares > _FAINT).all()
    return Peaks(search.highest, search.found, shares, weights, is_finished)


def _toward_limit(adjusted: Objective, guess: Params) -> list[Params]:
    """Toward a limiting family the likelihood levels off, and the prior alone makes a peak."""
    supports = adjusted.likelihood.model.supports
    names = [k for k in adjusted.free if supports[k].upper == math.inf and supports[k].closed_above]
    if not names:
        return []

    def scaled(step: Array) -> Params:
        return guess | {name: adjusted.free[name].move(guess[name], step) for name in names}

    steps = jnp.arange(-24.0, 25.0)
    heights = jax.vmap(lambda step: adjusted.log_prior(scaled(step)))(steps)
    step = steps[jnp.where(heights < jnp.inf, heights, -jnp.inf).argmax()]
    return [scaled(jnp.where((step != 0) & (step < steps[-1]), step, jnp.nan))]


def _climb_all(objective: Objective, search: PeakList, rows: Array) -> PeakList:
    """One loop compiles the solver once. It skips the rows that are NaN throughout a tile."""
    elements, solver = Elements.free_in(objective), Solver(max_steps=_MOST_CLIMB_STEPS)
    is_present = ~jnp.isnan(rows).any(1)
    is_new = search.highest.height == -jnp.inf

    def climb_from(index: Array, search: PeakList) -> PeakList:
        start = elements.params(rows[index])
        summit = climb(objective, start | objective.fixed, solver)
        inside = [s.interior.contains(summit.params[k]).all() for k, s in objective.free.items()]
        is_sound = jnp.array(inside).all() & jnp.isfinite(summit.value) & is_present[index]
        params = select(is_sound, {name: summit.params[name] for name in start}, start)
        spread = {name: jnp.concatenate([block[name] for block in summit.spread]) for name in start}
        # With no data, a prior's kink has no curvature to give the peak a width.
        has_no_width = objective.has_kink & (objective.likelihood.n == 0)
        status = jnp.where(has_no_width, Status.NOT_CONVERGED.value, summit.status)
        peak = Peak(params, spread, jnp.where(is_sound, summit.value, -jnp.inf), status)
        if len(rows) == 1:
            return search._replace(found=jax.tree.map(lambda x: x[None], peak))
        return search.including(elements, peak, is_new & (index == 0) & ~search.is_scanned.any())

    def take_turn(state: tuple[Array, PeakList]) -> tuple[Array, PeakList]:
        index, search = state
        is_needed = anywhere(is_present[index] | is_new & (index == 0))
        return index + 1, lax.cond(is_needed, climb_from, lambda _, same: same, index, search)

    count = jnp.where(is_present, jnp.arange(len(rows)), 0).max() + 1
    first = jnp.array(0), search
    return lax.while_loop(lambda state: anywhere(state[0] < count), take_turn, first)[1]


class _Scanning(NamedTuple):
    turn: Array
    is_open: Array
    search: PeakList
    rows: Array
    """The starts to climb from next."""


def _with_scans(objective: Objective, search: PeakList, starts: Array) -> tuple[PeakList, Array]:
    """Climbs from `starts` and then from what scans propose, and whether that came to an end."""
    elements = Elements.free_in(objective)

    def scan_from(peak: Peak) -> Scan:
        return Scan(objective, elements.flat(peak.params), peak.units(elements))

    proposed, _ = jax.eval_shape(Scan.proposals, scan_from(search.highest))
    count = max(len(starts), len(proposed))

    def padded(rows: Array) -> Array:
        return jnp.pad(rows, ((0, count - len(rows)), (0, 0)), constant_values=jnp.nan)

    def take_turn(state: _Scanning) -> _Scanning:
        search = _climb_all(objective, state.search, state.rows)
        weights, found = search.weigh(elements)[1], search.found
        # One line covers all of a single element.
        is_due = found.is_verified & (weights > _FAINT) & ~search.is_scanned & (elements.size > 1)
        is_new = abs(found.height - state.search.found.height) > 1e-3
        is_open = state.is_open & lax.cond(
            state.turn == 0,
            lambda: scan_from(search.highest).shows_other_peaks() | (found.is_verified.sum() > 1),
            lambda: (is_due & (is_new | (state.turn < _MOST_SCANS))).any(),
        )
        slot = jnp.where(is_due, weights, -jnp.inf).argmax()
        slot = jnp.where(search.is_scanned[search.best], slot, search.best)
        rows = rarely(
            is_open & (state.turn < _MOST_SCANS),
            lambda scan: padded(scan.proposals()[0]),
            scan_from(search.peak(slot)),
            jnp.full_like(state.rows, jnp.nan),
        )
        search = search._replace(is_scanned=search.is_scanned | (jnp.arange(len(weights)) == slot))
        return _Scanning(state.turn + 1, is_open, search, rows)

    def is_running(state: _Scanning) -> Array:
        return (state.turn == 0) | anywhere(state.is_open) & (state.turn <= _MOST_SCANS)

    first = _Scanning(jnp.array(0), objective.is_valid, search, padded(starts))
    last = lax.while_loop(is_running, take_turn, first)
    return last.search, ~last.is_open
