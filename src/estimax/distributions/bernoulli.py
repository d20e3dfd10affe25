from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import parameter
from estimax.distributions.sample import Sample
from estimax.distributions.successes import CoinFamily, Successes
from estimax.numerics import random
from estimax.numerics.elementary import xlog1py, xlogy
from estimax.numerics.supports import UNIT, Support


class Bernoulli(CoinFamily):
    """A coin flip: 1 with probability `p`, else 0."""

    p: Array = parameter(UNIT)
    support: ClassVar[Support] = Support(0, 1, closed_below=True, closed_above=True, integer=True)

    def log_density(self, x: Array) -> Array:
        return xlogy(x, self.p) + xlog1py(1 - x, -self.p)

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        is_one = jnp.where(upper, tail < self.p, tail > 1 - self.p)
        return jnp.where(jnp.isnan(tail + self.p), jnp.nan, is_one)

    def _cdf(self, x: Array) -> Array:
        return 1 - self.p + 0 * x

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return jnp.where(jnp.isnan(self.p), jnp.nan, random.uniform(key, shape) < self.p)

    def _mean(self) -> Array:
        return self.p

    def _variance(self) -> Array:
        return self.p * (1 - self.p)

    def _mode(self) -> Array:
        return jnp.round(self.p)

    @classmethod
    def summarize(cls, sample: Sample) -> Successes:
        successes = sample.sum(sample.values)
        if sample.weights is None:
            return Successes.of_flips(successes, sample.n - successes)
        return Successes.of_flips(successes, sample.sum(1 - sample.values))

    def draw_summary(self, key: Array, n: Array) -> Successes:
        successes = random.binomial(key, n, self.p, ())
        return Successes.of_flips(successes, n - successes)
