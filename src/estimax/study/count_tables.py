"""Counts drawn by inverting a table of their CDF, which is built once for a cell."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.numerics import random
from estimax.study.compiled import compiled
from estimax.study.ledger import Span

_BLOCK, _HOST_BLOCK = 2048, 32768
_COMPARED_AT_ONCE, _MOST_COMPARED = 8, 128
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


def count_uniform(replication_key: Array) -> Array:
    """The one draw that decides a replication's count."""
    return random.uniform(replication_key)


def histogram(
    key: np.ndarray, probabilities: np.ndarray, span: Span, device: jax.Device
) -> np.ndarray:
    """How many replications of the span fall on each position of the table."""
    size = len(probabilities)
    if size <= _MOST_COMPARED:
        bounds = np.array([span.start, span.stop, size])
        arguments = (key, thresholds(probabilities, _MOST_COMPARED), bounds)
        at_most = compiled("histogram", _count_at_most, device, *arguments)(*arguments)
        at_most = np.asarray(at_most).ravel()[:size]
    else:
        cdf = thresholds(probabilities)
        at_most = sum(np.sort(u).searchsorted(cdf, "right") for u in _uniforms(key, span, device))
    counts = np.array(at_most, float)
    counts[1:] -= counts[:-1].copy()
    return counts


def positions(
    key: np.ndarray, probabilities: np.ndarray, span: Span, device: jax.Device
) -> Iterator[np.ndarray]:
    """The position of each replication of the span in the table, a block at a time."""
    cdf = thresholds(probabilities)
    return (cdf.searchsorted(u) for u in _uniforms(key, span, device))


def _draw(key: Array, index: Array) -> Array:
    return jax.vmap(count_uniform)(random.child_key(key, index))


def _uniforms(key: np.ndarray, span: Span, device: jax.Device) -> Iterator[np.ndarray]:
    def block(key: Array, start: Array) -> Array:
        return _draw(key, start + jnp.arange(_HOST_BLOCK))

    kernel = compiled("uniforms", block, device, key, np.int64(0))
    for start in range(span.start, span.stop, _HOST_BLOCK):
        yield np.asarray(kernel(key, np.int64(start)))[: span.stop - start]


def _count_at_most(key: Array, cdf: Array, bounds: Array) -> Array:
    """Vector units compare a draw with a hundred thresholds faster than they search among them."""
    start, stop, size = bounds
    rows = cdf.reshape(-1, _COMPARED_AT_ONCE)
    width = _BLOCK if jax.default_backend() == "cpu" else _BLOCK**2

    def add_block(block: Array, counts: Array) -> Array:
        index = start + block * width + jnp.arange(width)
        u = jnp.where(index < stop, _draw(key, index), 2.0)

        def add_row(row: Array, counts: Array) -> Array:
            total = counts[row] + jnp.sum(u <= rows[row][:, None], axis=1)
            return lax.dynamic_update_index_in_dim(counts, total, row, 0)

        return lax.fori_loop(0, (size - 1) // _COMPARED_AT_ONCE + 1, add_row, counts)

    return lax.fori_loop(0, (stop - start - 1) // width + 1, add_block, jnp.zeros(rows.shape, int))
