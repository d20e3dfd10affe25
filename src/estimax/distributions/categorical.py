from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import parameter
from estimax.distributions.category_counts import CategoryCounts, CategoryFamily
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.elementary import log
from estimax.numerics.supports import COUNTS, SIMPLEX, Support

_MOST_COMPARED = 16


class Categorical(CategoryFamily):
    """One of the labels 0, ..., K − 1, with probabilities `p`."""

    p: Array = parameter(SIMPLEX)
    support: ClassVar[Support] = COUNTS

    @property
    def _labels(self) -> Array:
        return jnp.arange(self.p.shape[-1], dtype=self.p.dtype)

    def admits(self, x: Array) -> Array:
        return COUNTS.contains(x) & (x < self.p.shape[-1])

    def log_density(self, x: Array) -> Array:
        return log(_look_up(self.p, x))

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        probability = jnp.where(upper, 1 - tail, tail)
        search = jnp.vectorize(jnp.searchsorted, signature="(k),()->()")
        cumulative = jnp.cumsum(self.p, -1)
        total = cumulative[..., -1]
        return search(cumulative, probability * total) + 0 * (probability + total)

    def _cdf(self, x: Array) -> Array:
        last = self.p.shape[-1] - 1
        return jnp.where(x >= last, 1, _look_up(jnp.cumsum(self.p, -1), x) + 0 * x)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return self.tail_quantile(random.uniform(key, shape), False)

    def _mean(self) -> Array:
        return self.p @ self._labels

    def _variance(self) -> Array:
        return jnp.sum(self.p * (self._labels - self._mean()[..., None]) ** 2, -1)

    def _mode(self) -> Array:
        return jnp.argmax(self.p, -1) + 0 * self.p[..., 0]

    @staticmethod
    def count(sample: Sample, categories: int) -> CategoryCounts:
        """The summary, which unlike other families' needs the number of categories."""
        x = sample.values
        if categories <= _MOST_COMPARED:
            counts = jnp.stack([sample.sum((x == label) * 1.0) for label in range(categories)])
        else:
            counts = jnp.zeros(categories).at[x.astype(int)].add(sample.frequencies, mode="drop")
        return CategoryCounts.of_labels(counts)

    def draw_summary(self, key: Array, n: Array) -> CategoryCounts:
        return CategoryCounts.of_labels(random.multinomial(key, n, self.p, ()))


def _look_up(table: Array, label: Array) -> Array:
    return jnp.vectorize(lambda row, i: row[i], signature="(k),()->()")(table, label.astype(int))
