from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, known, parameter
from estimax.distributions.binomial import Binomial
from estimax.distributions.categorical import Categorical
from estimax.distributions.category_counts import CategoryCounts, CategoryFamily
from estimax.distributions.sample import Sample
from estimax.distributions.small_counts import from_table_or_density, log_factorial
from estimax.numerics import random
from estimax.numerics.saddle_point import poisson_kernel, poisson_kernel_peak
from estimax.numerics.supports import COUNTS, SIMPLEX, Support


class Multinomial(CategoryFamily):
    """Counts in K categories: P(x) = m! Π pₖ^xₖ / xₖ!, where m = Σ xₖ.

    The density reads m from the observation; `trials` is m for draws and moments.
    """

    p: Array = parameter(SIMPLEX)
    trials: Array = known(COUNTS)
    support: ClassVar[Support] = COUNTS.vector

    def log_density(self, x: Array) -> Array:
        m = x.sum(-1)
        return poisson_kernel(x, m[..., None] * self.p).sum(-1) - poisson_kernel_peak(m)

    def marginal(self) -> Distribution:
        return Binomial.of(p=self.p, trials=self.trials[..., None])

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return random.multinomial(key, self.trials, self.p, shape)

    def _mean(self) -> Array:
        return self.marginal()._mean()

    def _variance(self) -> Array:
        return self.marginal()._variance()

    def _mode(self) -> Array:
        return most_likely_counts(self.p, 0, self.trials, self._mean())

    @classmethod
    def summarize(cls, sample: Sample) -> CategoryCounts:
        counts = sample.sum(sample.values)
        best = Multinomial.of(p=jnp.nan_to_num(counts / counts.sum())).over(sample)
        arrangements = log_factorial(sample.values.sum(-1)) - log_factorial(sample.values).sum(-1)
        tabled = CategoryCounts.of_labels(counts).peak + sample.sum(arrangements)
        return CategoryCounts(counts, from_table_or_density(sample, tabled, best.log_density))

    def draw_summary(self, key: Array, n: Array) -> CategoryCounts:
        return Categorical.of(p=self.p).draw_summary(key, n * self.trials)


def most_likely_counts(base: Array, slope: float, trials: Array, floor: Array) -> Array:
    """The counts that maximise a probability which one more in a category multiplies by
    (base + slope · count) / (count + 1). `floor` must lie at or below them."""
    categories = floor.shape[-1]

    def add_one(counts: Array) -> Array:
        best = jnp.argmax((base + slope * counts) / (counts + 1), -1)
        return counts + jax.nn.one_hot(best, categories) * (counts.sum(-1) < trials)[..., None]

    return jax.lax.while_loop(lambda x: (x.sum(-1) < trials).any(), add_one, jnp.floor(floor))
