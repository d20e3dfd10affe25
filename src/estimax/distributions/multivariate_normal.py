from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.distributions.base import Distribution, parameter
from estimax.distributions.normal import Normal
from estimax.numerics import random
from estimax.numerics.linalg import invert_upper, upper_root
from estimax.numerics.precision import as_float
from estimax.numerics.supports import MATRIX, REAL, Support


class MultivariateNormal(Distribution):
    """A prior for a regression's coefficients, with mean `mu` and covariance matrix `cov`."""

    mu: Array = parameter(REAL.vector)
    root: Array = parameter(MATRIX)
    """Upper triangular, with cov = root rootᵀ. It keeps the digits that squaring would lose."""
    support: ClassVar[Support] = REAL.vector

    def __init__(self, mu: Any, cov: Any) -> None:
        self.root = upper_root(as_float(cov))
        self.mu = as_float(mu) + np.zeros(self.root.shape[-1])

    @property
    def cov(self) -> Array:
        return self.root @ self.root.mT

    def marginal(self) -> Normal:
        return Normal.of(mu=self.mu, sigma=jnp.sqrt(self._variance()))

    def along(self, direction: Array) -> Normal:
        """The distribution of a draw's inner product with `direction`."""
        spread = jnp.sum(direction[..., None] * self.root, -2)
        sigma = jnp.sqrt(jnp.sum(spread**2, -1))
        return Normal.of(mu=jnp.sum(direction * self.mu, -1), sigma=sigma)

    def scaled(self, factor: Array) -> "MultivariateNormal":
        """With every standard deviation `factor` times as large."""
        return self.of(mu=self.mu, root=self.root * factor[..., None, None])

    def log_density(self, x: Array) -> Array:
        z = jnp.sum(invert_upper(self.root) * (x - self.mu)[..., None, :], -1)
        scales = jnp.diagonal(self.root, axis1=-2, axis2=-1)
        return jnp.sum(Normal.of(mu=0.0, sigma=1.0).log_density(z) - jnp.log(scales), -1)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        z = random.normal(key, (*shape, 1, self.mu.shape[-1]))
        return self.mu + jnp.sum(self.root * z, -1)

    def _mean(self) -> Array:
        return self.mu

    def _variance(self) -> Array:
        return jnp.sum(self.root**2, -1)

    def _mode(self) -> Array:
        return self.mu
