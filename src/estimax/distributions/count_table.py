"""Σ log C(a + x − 1, x) over counts x: the costly part of an overdispersed count likelihood.

For small counts the sum is Σⱼ (how many counts exceed j) · log((a + j) / (j + 1)), which needs no
gamma function, and whose length does not grow with the number of observations.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.sample import Sample
from estimax.numerics.derivatives import with_two_slopes
from estimax.numerics.elementary import log
from estimax.numerics.gamma_functions import log_beta
from estimax.numerics.lanes import anywhere
from estimax.numerics.supports import ZERO_TO_INFINITY

_CHUNK, _MOST_CHUNKS = 32, 8


def log_multichoose(a: Array, count: Array) -> Array:
    """log C(a + count − 1, count), the log of a (a + 1) ... (a + count − 1) / count!."""
    positive = jnp.maximum(count, 1)
    return jnp.where(count > 0, -log_beta(ZERO_TO_INFINITY.nudge(a), positive) - log(positive), 0)


class CountTable(NamedTuple):
    """For counts of shape (n,), or (n, K) with an `a` for each column."""

    sample: Sample
    exceeding: Array
    """How many counts exceed 0, 1, 2, ..., on the last axis. Unused if a count is past its end."""
    largest: Array
    local: tuple[Array, Array, Array, Array] | None = None
    """Some a, and there the sum and its first two derivatives."""

    @staticmethod
    def of(sample: Sample) -> "CountTable":
        size = _CHUNK * min(-(-len(sample.values) // 8), _MOST_CHUNKS)

        # Narrow integers fill a vector with twice the comparisons.
        counts = jnp.clip(sample.masked(sample.values, 0), 0, size).astype(jnp.int32)
        counts = lax.optimization_barrier(counts.T)
        weights = (
            jnp.int32(1)
            if sample.weights is None
            else sample.frequencies.reshape((1,) * counts.ndim + (-1,))
        )

        def add_chunk(j: Array, table: Array) -> Array:
            exceeds = counts[..., None, :] > j[..., None].astype(jnp.int32)
            chunk = lax.optimization_barrier(
                jnp.sum(jnp.where(exceeds, weights, 0), -1, weights.dtype)
            )
            chunk = chunk.astype(float)
            return lax.dynamic_update_slice_in_dim(table, chunk, j.ravel()[0].astype(int), -1)

        table = CountTable(
            sample, jnp.zeros((*counts.shape[:-1], size)), sample.max(sample.values).max()
        )
        return table._replace(exceeding=table._over_chunks(add_chunk, table.exceeding))

    @property
    def _is_large(self) -> Array:
        return self.largest > self.exceeding.shape[-1]

    def _over_chunks(self, add_chunk: Callable[[Array, Any], Any], total: Any) -> Any:
        """Fold over runs of j, as far as any dataset of the tile needs."""
        offsets = jnp.arange(_CHUNK, dtype=float).reshape((1,) * (self.exceeding.ndim - 1) + (-1,))
        return lax.while_loop(
            lambda state: anywhere((state[0] < self.largest) & ~self._is_large),
            lambda state: (state[0] + _CHUNK, add_chunk(state[0] + offsets, state[1])),
            (jnp.zeros(()), total),
        )[1]

    def near(self, a: Array) -> "CountTable":
        """The table with its sum worked out at `a`, to second order."""
        a = lax.stop_gradient(ZERO_TO_INFINITY.nudge(a))

        def add_chunk(j: Array, sums: list[Array]) -> list[Array]:
            weights = lax.dynamic_slice_in_dim(self.exceeding, j.ravel()[0].astype(int), _CHUNK, -1)
            terms = with_two_slopes(lambda a: log((a + j) * (1 / (j + 1))), a[..., None])
            return [s + jnp.sum(weights * t, -1) for s, t in zip(sums, terms, strict=True)]

        def with_large() -> list[Array]:
            sample = self.sample
            terms = with_two_slopes(
                lambda a: log_multichoose(a, sample.values.astype(float)), a[None] if a.ndim else a
            )
            return [
                jnp.where(self._is_large, sample.sum(t), s)
                for s, t in zip(sums, terms, strict=True)
            ]

        sums = self._over_chunks(add_chunk, [jnp.zeros_like(a)] * 3)
        is_needed = self._is_large & jnp.isfinite(self.largest)
        sums = lax.cond(anywhere(is_needed), with_large, lambda: sums)
        return self._replace(local=(a, sums[0], sums[1], sums[2]))

    def sum_log_multichoose(self, a: Array) -> Array:
        if self.local is None:
            return self.near(a).sum_log_multichoose(a)
        centre, value, first, second = self.local
        step = ZERO_TO_INFINITY.nudge(a) - centre
        return value + step * (first + step * second / 2)
