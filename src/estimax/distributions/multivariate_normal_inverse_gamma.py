from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution, parameter
from estimax.distributions.inverse_gamma import InverseGamma
from estimax.distributions.multivariate_normal import MultivariateNormal, mean_and_root
from estimax.distributions.student_t import StudentT
from estimax.numerics import random
from estimax.numerics.supports import MATRIX, POSITIVE, REAL, Support


class MultivariateNormalInverseGamma(Distribution):
    """A prior for a linear regression's coefficients and then its variance, on a draw's last axis.

    The variance is InverseGamma(shape, scale). Given it, the coefficients are normal about `mu`
    with covariance variance × `cov`.
    """

    mu: Array = parameter(REAL.vector)
    root: Array = parameter(MATRIX)
    """See `MultivariateNormal.root`."""
    shape: Array = parameter(POSITIVE)
    scale: Array = parameter(POSITIVE)
    support: ClassVar[Support] = REAL.vector

    def __init__(self, mu: Any, cov: Any, shape: Any, scale: Any) -> None:
        vars(self).update(mean_and_root(mu, cov), shape=shape, scale=scale)

    @property
    def cov(self) -> Array:
        return self.at_unit_variance.cov

    @property
    def at_unit_variance(self) -> MultivariateNormal:
        return MultivariateNormal.of(mu=self.mu, root=self.root)

    @property
    def of_variance(self) -> InverseGamma:
        return InverseGamma.of(shape=self.shape, scale=self.scale)

    @property
    def of_mean(self) -> StudentT:
        """The distribution of each coefficient."""
        typical = self.at_unit_variance.scaled(jnp.sqrt(self.scale / self.shape)).marginal()
        return StudentT.of(df=2 * self.shape[..., None], loc=self.mu, scale=typical.sigma)

    def admits(self, x: Array) -> Array:
        return self.support.contains(x) & (x[..., -1] > 0)

    def log_density(self, x: Array) -> Array:
        conditional = self.at_unit_variance.scaled(jnp.sqrt(x[..., -1]))
        return conditional.log_density(x[..., :-1]) + self.of_variance.log_density(x[..., -1])

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        variance_key, coef_key = random.split(key, 2)
        variance = self.of_variance._draw(variance_key, shape)
        coef = self.at_unit_variance.scaled(jnp.sqrt(variance))._draw(coef_key, shape)
        return appended(coef, variance)

    def _mean(self) -> Array:
        return appended(self.of_mean._mean(), self.of_variance._mean())

    def _variance(self) -> Array:
        return appended(self.of_mean._variance(), self.of_variance._variance())

    def _mode(self) -> Array:
        return appended(self.mu, self.scale / (self.shape + 1 + self.mu.shape[-1] / 2))


def appended(coef: Array, variance: Array) -> Array:
    coef, column = jnp.broadcast_arrays(coef, variance[..., None])
    return jnp.concatenate([coef, column[..., :1]], -1)
