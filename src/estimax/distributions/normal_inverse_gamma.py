from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, parameter
from estimax.distributions.inverse_gamma import InverseGamma
from estimax.distributions.normal import Normal
from estimax.distributions.student_t import StudentT
from estimax.numerics import random
from estimax.numerics.supports import POSITIVE, REAL, Support


class NormalInverseGamma(Distribution):
    """A prior for the pair (mean, variance), which is the last axis of a draw.

    The variance is InverseGamma(shape, scale). Given it, the mean is normal about `mu` with that
    variance divided by `kappa`.
    """

    mu: Array = parameter(REAL)
    kappa: Array = parameter(POSITIVE)
    shape: Array = parameter(POSITIVE)
    scale: Array = parameter(POSITIVE)
    support: ClassVar[Support] = REAL.vector

    @property
    def of_variance(self) -> InverseGamma:
        return InverseGamma.of(shape=self.shape, scale=self.scale)

    @property
    def of_mean(self) -> StudentT:
        scale = (self.scale / (self.shape * self.kappa)) ** 0.5
        return StudentT.of(df=2 * self.shape, loc=self.mu, scale=scale)

    def _of_mean_given(self, variance: Array) -> Normal:
        return Normal.of(mu=self.mu, sigma=jnp.sqrt(variance / self.kappa))

    def admits(self, x: Array) -> Array:
        return self.support.contains(x) & (x[..., 1] > 0)

    def log_density(self, x: Array) -> Array:
        mean, variance = x[..., 0], x[..., 1]
        conditional = self._of_mean_given(variance).log_density(mean)
        return conditional + self.of_variance.log_density(variance)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        variance_key, mean_key = random.split(key, 2)
        variance = self.of_variance._draw(variance_key, shape)
        return _pair(self._of_mean_given(variance)._draw(mean_key, shape), variance)

    def _mean(self) -> Array:
        return _pair(self.of_mean._mean(), self.of_variance._mean())

    def _variance(self) -> Array:
        return _pair(self.of_mean._variance(), self.of_variance._variance())

    def _mode(self) -> Array:
        return _pair(self.mu, self.scale / (self.shape + 1.5))


def _pair(mean: Array, variance: Array) -> Array:
    return jnp.stack(jnp.broadcast_arrays(mean, variance), -1)
