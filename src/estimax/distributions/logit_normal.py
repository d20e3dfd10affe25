from typing import ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.distributions.base import parameter
from estimax.distributions.normal import Normal
from estimax.distributions.transformed import Transformed
from estimax.numerics.elementary import log, log1p, sigmoid
from estimax.numerics.supports import POSITIVE, REAL, UNIT, Support

# The trapezoid rule for a normal expectation; exact to 1e-9 while sigma is below 20.
_NODES = np.linspace(-10, 10, 501)
_WEIGHTS = np.exp(-(_NODES**2) / 2) / np.exp(-(_NODES**2) / 2).sum()


class LogitNormal(Transformed):
    """A prior for a probability whose logit is normal with mean `mu` and deviation `sigma`."""

    mu: Array = parameter(REAL)
    sigma: Array = parameter(POSITIVE)
    support: ClassVar[Support] = UNIT.interior

    @property
    def base(self) -> Normal:
        return Normal.of(mu=self.mu, sigma=self.sigma)

    @staticmethod
    def forward(y: Array) -> Array:
        return sigmoid(y)

    @staticmethod
    def inverse(x: Array) -> Array:
        return log(x) - log1p(-x)

    def _at_nodes(self) -> Array:
        return sigmoid(self.mu[..., None] + self.sigma[..., None] * _NODES)

    def _mean(self) -> Array:
        return self._at_nodes() @ _WEIGHTS

    def _variance(self) -> Array:
        return (self._at_nodes() - self._mean()[..., None]) ** 2 @ _WEIGHTS

    def _mode(self) -> Array:
        # A mode's logit y solves y = mu + σ² tanh(y / 2). The higher of two is on mu's side, and
        # Newton's method reaches it from beyond without overshooting.
        variance, centre = self.sigma**2, jnp.abs(self.mu)

        def step(_: int, y: Array) -> Array:
            t = jnp.tanh(y / 2)
            return y - (y - centre - variance * t) / jnp.maximum(
                1 - variance * (1 - t * t) / 2, 1e-9
            )

        y = lax.fori_loop(0, 40, step, centre + variance)
        return sigmoid(jnp.where(self.mu < 0, -y, y))
