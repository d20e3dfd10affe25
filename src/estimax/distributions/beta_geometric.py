import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import parameter
from estimax.distributions.beta import Beta
from estimax.distributions.discrete import Discrete
from estimax.distributions.geometric import Geometric
from estimax.numerics import random
from estimax.numerics.elementary import expm1, log
from estimax.numerics.gamma_functions import log_beta
from estimax.numerics.supports import POSITIVE


class BetaGeometric(Discrete):
    """The failures before the first success when p is Beta(a, b): B(a + 1, b + x) / B(a, b)."""

    a: Array = parameter(POSITIVE)
    b: Array = parameter(POSITIVE)

    def log_density(self, x: Array) -> Array:
        return self._log_survival(x - 1) + log(self.a / (self.a + self.b + x))

    def _log_survival(self, x: Array) -> Array:
        run = jnp.maximum(x + 1, 1)
        return jnp.where(x < 0, 0, log_beta(self.a + self.b, run) - log_beta(self.b, run))

    def _cdf(self, x: Array) -> Array:
        return -expm1(self._log_survival(x))

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        p_key, count_key = random.split(key, 2)
        return Geometric.of(p=Beta.of(a=self.a, b=self.b)._draw(p_key, shape))._draw(
            count_key, shape
        )

    def _mean(self) -> Array:
        return self.b / jnp.maximum(self.a - 1, 0)

    def _variance(self) -> Array:
        mean = self._mean()
        return mean * (mean + 1) * self.a / jnp.maximum(self.a - 2, 0)

    def _mode(self) -> Array:
        return 0 * (self.a + self.b)
