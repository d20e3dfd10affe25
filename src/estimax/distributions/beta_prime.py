from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, parameter, power_law_edge
from estimax.numerics import random
from estimax.numerics.elementary import log, log1p, reciprocal
from estimax.numerics.gamma_functions import log_beta
from estimax.numerics.incomplete_beta import beta_cdf, beta_sf
from estimax.numerics.quantiles import beta_quantile
from estimax.numerics.supports import POSITIVE, Support


class BetaPrime(Distribution):
    """scale · Y / (1 − Y) for Y from Beta(a, b): the predictive of a gamma with uncertain rate.

    With a = 1 it is the Lomax distribution.
    """

    a: Array = parameter(POSITIVE)
    b: Array = parameter(POSITIVE)
    scale: Array = parameter(POSITIVE)
    support: ClassVar[Support] = POSITIVE

    def log_density(self, x: Array) -> Array:
        powers = -self.a * log1p(self.scale * reciprocal(x)) - self.b * log1p(
            x * reciprocal(self.scale)
        )
        return powers - log(x) - log_beta(self.a, self.b)

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        rest = beta_quantile(self.b, self.a, tail, jnp.logical_not(upper))
        return self.scale * beta_quantile(self.a, self.b, tail, upper) / rest

    def _log_prob_outside(self, x: Array) -> Array:
        return power_law_edge(x == 0, self.a - 1, log(self.b / self.scale))

    def _cdf(self, x: Array) -> Array:
        high = beta_sf(self.b, self.a, self.scale / (x + self.scale))
        return jnp.where(x < self.scale, beta_cdf(self.a, self.b, x / (x + self.scale)), high)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        a_key, b_key = random.split(key, 2)
        log_odds = random.log_gamma(a_key, self.a, shape) - random.log_gamma(b_key, self.b, shape)
        return self.scale * jnp.exp(log_odds)

    def _mean(self) -> Array:
        return self.scale * self.a / jnp.maximum(self.b - 1, 0)

    def _variance(self) -> Array:
        relative = (self.a + self.b - 1) / (self.a * (self.b - 2))
        return jnp.where(self.b <= 2, jnp.inf, self._mean() ** 2 * relative)

    def _std(self) -> Array:
        return self.scale * jnp.sqrt(BetaPrime.of(a=self.a, b=self.b, scale=1.0)._variance())

    def _mode(self) -> Array:
        return self.scale * jnp.maximum(self.a - 1, 0) / (self.b + 1)
