"""Counts drawn by inverting a table of their CDF, which is built once for a cell."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.batch import devices
from estimax.batch.devices import Device
from estimax.numerics.random.streams import seed_of, uniform_at
from estimax.study.compiled import compiled
from estimax.study.ledger import Span

_BLOCK, _HOST_BLOCK, _ACCELERATOR_BLOCK = 2048, 2**15, 2**20
_COMPARED_AT_ONCE, _MOST_COMPARED = 8, 256
_NEGLIGIBLE = 1e-19  # relative to the mode; no uniform draw comes this close to 0 or 1


class CountLaw(NamedTuple):
    """A binomial, Poisson or negative binomial count, known by its mean and variance over mean."""

    mean: float
    dispersion: float
    largest: float = math.inf

    def window(self) -> tuple[int, int]:
        """The least and greatest counts that can have more than a negligible probability."""
        if self.mean == 0 or self.dispersion == 0:
            return round(self.mean), round(self.mean)
        reach = 9.5 * math.sqrt(self.mean * self.dispersion) + 45 * max(self.dispersion, 1)
        return max(0, int(self.mean - reach)), int(min(self.largest, self.mean + reach))

    def table(self) -> tuple[int, np.ndarray]:
        """The least count worth listing, and the probabilities from there on."""
        least, greatest = self.window()
        k = np.arange(least, greatest)
        ratios = (self.mean + (self.dispersion - 1) * k) / (self.dispersion * (k + 1))
        logs = np.zeros(len(k) + 1)
        np.log(ratios).cumsum(out=logs[1:])
        mass = np.exp(logs - logs.max())
        (kept,) = np.nonzero(mass > _NEGLIGIBLE)
        return least + int(kept[0]), mass[kept[0] : kept[-1] + 1] / mass.sum()


def thresholds(probabilities: np.ndarray, size: int | None = None) -> np.ndarray:
    """The CDF, padded with ones. A draw's position in the table is how many of these it exceeds."""
    cdf = np.ones(size or len(probabilities))
    probabilities[:-1].cumsum(out=cdf[: len(probabilities) - 1])
    return cdf


def count_uniform(cell_key: Array, index: Array) -> Array:
    """The one draw that decides the count of each of these replications."""
    return uniform_at(seed_of(cell_key), 0, jnp.asarray(index))


def histogram(key: np.ndarray, probabilities: np.ndarray, span: Span, device: Device) -> np.ndarray:
    """How many replications of the span fall on each position of the table."""
    size = len(probabilities)
    if size <= _MOST_COMPARED:
        bounds = np.array([span.start, span.stop])
        arguments = (key, thresholds(probabilities, _MOST_COMPARED), bounds)
        width = _ACCELERATOR_BLOCK if devices.is_accelerator(device) else _BLOCK
        count = functools.partial(_count_at_most, width)
        at_most = compiled(("histogram", width), count, device, *arguments)(*arguments)
        at_most = np.asarray(at_most).ravel()[:size]
    else:
        cdf = thresholds(probabilities)
        at_most = sum(np.sort(u).searchsorted(cdf, "right") for u in _uniforms(key, span, device))
    counts = np.array(at_most, float)
    counts[1:] -= counts[:-1].copy()
    return counts


def positions(
    key: np.ndarray, probabilities: np.ndarray, span: Span, device: Device
) -> Iterator[np.ndarray]:
    """The position of each replication of the span in the table, a block at a time."""
    cdf = thresholds(probabilities)
    return (cdf.searchsorted(u) for u in _uniforms(key, span, device))


def _uniforms(key: np.ndarray, span: Span, device: Device) -> Iterator[np.ndarray]:
    def block(key: Array, start: Array) -> Array:
        return count_uniform(key, start + jnp.arange(_HOST_BLOCK))

    kernel = compiled("uniforms", block, device, key, np.int64(0))
    for start in range(span.start, span.stop, _HOST_BLOCK):
        yield np.asarray(kernel(key, np.int64(start)))[: span.stop - start]


def _count_at_most(width: int, key: Array, cdf: Array, bounds: Array) -> Array:
    """Vector units compare a draw with a hundred thresholds faster than they search among them."""
    start, stop = bounds
    # Positive floats order as their bits do, and only the extremes of integers are vectorised.
    rows = lax.bitcast_convert_type(cdf, np.int64).reshape(-1, _COMPARED_AT_ONCE)
    firsts, lasts = rows[:, 0], rows[:, -1]

    def add_block(block: Array, counts: Array) -> Array:
        index = start + block * width + jnp.arange(width)
        u = lax.bitcast_convert_type(count_uniform(key, jnp.minimum(index, stop - 1)), np.int64)
        u = lax.optimization_barrier(u)

        def add_row(row: Array, counts: Array) -> Array:
            total = counts[row] + jnp.sum(u <= rows[row][:, None], axis=1)
            return lax.dynamic_update_index_in_dim(counts, total, row, 0)

        # Thresholds beyond the block's extremes need no comparing.
        counts = lax.fori_loop(jnp.sum(lasts < u.min()), jnp.sum(firsts < u.max()), add_row, counts)
        repeats = jnp.maximum(index[-1] + 1 - stop, 0)
        return counts + width * (firsts >= u.max())[:, None] - repeats * (u[-1] <= rows)

    return lax.fori_loop(0, (stop - start - 1) // width + 1, add_block, jnp.zeros(rows.shape, int))
