"""The shortest interval that holds a given probability.

An interval is fixed by its `split`: the log odds of the probability below it against that above.
The width is stationary where the density is the same at both limits, and an infinite split puts a
limit on an edge of the support.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import Distribution
from estimax.intervals.base import both_tails
from estimax.numerics.elementary import sigmoid
from estimax.numerics.lanes import anywhere
from estimax.numerics.rarely import rarely

_MOST_STEPS, _LAST_STEP, _FARTHEST = 40, 1e-5, 80.0
_HALF_SCAN = np.array([*np.log(np.arange(7, 12) / np.arange(5, 0, -1)), 4, 7, 12, np.inf])
_SCAN = np.concatenate([-_HALF_SCAN[::-1], [0], _HALF_SCAN])
_FINE_SCAN = np.union1d(_SCAN.round(9), np.log(np.arange(1, 500) / np.arange(499, 0, -1)).round(9))


class _Search(NamedTuple):
    split: Array
    low: Array
    high: Array
    limits: Array
    is_open: Array
    steps: Array


def shortest_interval(
    marginal: Distribution, outside: Array, is_simple: bool, has_gaps: Array | None = None
) -> Array:
    """The limits, on a new first axis, that leave out the probability `outside`.

    A density that `is_simple` has at most one interior peak or trough, and needs no scan. One that
    `has_gaps` between peaks needs a fine one, since its width jumps as a limit crosses a gap.
    """
    split, low, high = _from_mode(marginal) if is_simple else _from_scan(_SCAN, marginal, outside)
    if has_gaps is not None:
        start, inputs = (split, low, high), (marginal, outside)
        split, low, high = rarely(has_gaps, lambda x: _from_scan(_FINE_SCAN, *x), inputs, start)
    pair, sides = jax.tree.map(lambda x: x[None], marginal), both_tails(split)

    def improve(search: _Search) -> _Search:
        shares = sigmoid(jnp.where(sides, -search.split, search.split))
        limits = pair.tail_quantile(outside * shares, sides)
        heights, slopes = jax.jvp(pair.log_density, (limits,), (jnp.ones_like(limits),))
        speeds = outside * shares[0] * shares[1] * jnp.exp(-heights)
        gap, rise = heights[0] - heights[1], slopes[0] * speeds[0] - slopes[1] * speeds[1]
        # A limit that has rounded onto an edge has no density, and can go no further.
        has_ended = ~jnp.isfinite(gap + rise) | (jnp.abs(gap) + jnp.abs(rise) < 1e-12)
        step = jnp.where(has_ended, 0, -gap / rise)
        is_last = has_ended | ((jnp.abs(step) < _LAST_STEP) & (rise > 0))
        limits += jnp.where(is_last & ~has_ended, step * speeds, 0)

        low = jnp.where(gap < 0, search.split, search.low)
        high = jnp.where(gap < 0, search.high, search.split)
        newton = search.split + step
        split = jnp.where((newton > low) & (newton < high) & (rise > 0), newton, (low + high) / 2)
        if is_simple:
            # Past the last split, or beside a trough, the interval is best pushed to an edge.
            is_pushed = (rise < 0) | (jnp.abs(newton) > _FARTHEST)
            split = jnp.where(is_pushed, jnp.where(gap < 0, jnp.inf, -jnp.inf), split)
        limits = jnp.where(search.is_open, limits, search.limits)
        is_open = search.is_open & ~is_last & (high - low > _LAST_STEP)
        return _Search(split, low, high, limits, is_open, search.steps + 1)

    def is_running(search: _Search) -> Array:
        return anywhere(search.is_open) & (search.steps < _MOST_STEPS)

    blank, everywhere = jnp.stack([split, split]), jnp.ones(split.shape, bool)
    first = _Search(split, low, high, blank, everywhere, jnp.array(0))
    return lax.while_loop(is_running, improve, first).limits


def _from_mode(marginal: Distribution) -> tuple[Array, Array, Array]:
    mode, support = marginal._mode(), marginal.support
    split = jnp.where(mode == support.lower, -jnp.inf, jnp.zeros_like(mode))
    split = jnp.where(mode == support.upper, jnp.inf, split)
    return split, jnp.full_like(split, -_FARTHEST), jnp.full_like(split, _FARTHEST)


def _from_scan(
    scan: np.ndarray, marginal: Distribution, outside: Array
) -> tuple[Array, Array, Array]:
    """The best of the splits in `scan`, and its neighbours."""
    like = marginal._mean()
    splits, sides = scan.reshape(-1, 1, *[1] * like.ndim), both_tails(like)[None]
    tails = outside * sigmoid(jnp.where(sides, -splits, splits))
    limits = jax.tree.map(lambda x: x[None, None], marginal).tail_quantile(tails, sides)
    # An edge wins a tie with a split that only rounding tells from it.
    widths = (limits[:, 1] - limits[:, 0]) * np.where(np.isinf(splits[:, 0]), 1 - 1e-6, 1)
    best, bounds = jnp.argmin(widths, 0), jnp.clip(scan, -20, 20)
    low, high = (jnp.take(bounds, best + offset, mode="clip") for offset in (-1, 1))
    return jnp.asarray(scan)[best], low, high
