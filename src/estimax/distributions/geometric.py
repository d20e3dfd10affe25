import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import parameter
from estimax.distributions.discrete import Discrete
from estimax.distributions.sample import Sample
from estimax.distributions.successes import CoinFamily, Successes
from estimax.numerics import random
from estimax.numerics.elementary import expm1, log, log1p, xlog1py
from estimax.numerics.supports import UNIT


class Geometric(Discrete, CoinFamily):
    """The failures before the first success: P(x) = p (1 − p)ˣ."""

    p: Array = parameter(UNIT)

    def log_density(self, x: Array) -> Array:
        return log(self.p) + xlog1py(x, -self.p)

    def _cdf(self, x: Array) -> Array:
        return -expm1((x + 1) * log1p(-self.p))

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return jnp.floor(random.exponential(key, shape) / -log1p(-self.p))

    def _mean(self) -> Array:
        return (1 - self.p) / self.p

    def _variance(self) -> Array:
        return (1 - self.p) / self.p**2

    def _mode(self) -> Array:
        return 0 * self.p

    @classmethod
    def summarize(cls, sample: Sample) -> Successes:
        return Successes.of_flips(sample.n, sample.sum(sample.values))
