from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.distributions.base import Distribution, parameter
from estimax.distributions.normal import Normal
from estimax.labels.distributions import MemberLabels
from estimax.numerics import random
from estimax.numerics.linalg import invert_upper, upper_root
from estimax.numerics.supports import MATRIX, REAL, Support
from estimax.numerics.units import norm


class MultivariateNormal(Distribution):
    """A prior for a regression's coefficients, with mean `mu` and covariance matrix `cov`."""

    mu: Array = parameter(REAL.vector)
    root: Array = parameter(MATRIX)
    """Upper triangular, with cov = root rootᵀ. It keeps the digits that squaring would lose."""
    support: ClassVar[Support] = REAL.vector

    def __init__(self, mu: Any, cov: Any) -> None:
        vars(self).update(mean_and_root(mu, cov))

    @property
    def cov(self) -> Array:
        return self.root @ self.root.mT

    def marginal(self) -> Normal:
        return Normal.of(mu=self.mu, sigma=self._std())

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

    def _std(self) -> Array:
        return norm([jnp.moveaxis(self.root, -1, 0)])

    def _mode(self) -> Array:
        return self.mu


def mean_and_root(mu: Any, cov: Any) -> dict[str, Any]:
    """The fields for a user's mean and covariance matrix, matched by any labels that they have."""
    labels = MemberLabels().with_those_of({"mu": mu, "cov": cov}, {"mu": 1, "cov": 2})
    root = upper_root(labels.aligned(cov, "cov", 2))
    fields = {"mu": labels.aligned(mu, "mu", 1) + np.zeros(root.shape[-1]), "root": root}
    return fields if labels.is_empty else fields | {"member_labels": labels}
