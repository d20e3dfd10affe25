"""The likelihood that Weibull and Gumbel share.

The log of a Weibull draw, or the negative of a Gumbel draw, has the density
rate · exp(z − eᶻ) with z = rate · (y − offset). The offset factors out of the sums over the data,
so a pass costs one exponential per observation, and the offset has a closed form given the rate.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.sample import Sample
from estimax.numerics.derivatives import halley_step, slope
from estimax.numerics.elementary import log


class ExtremeValues(NamedTuple):
    y: Sample
    """The transformed observations, measured from the largest so that no exponential overflows."""
    origin: Array
    """The observation at y = 0, in the data's own terms."""
    events: Array
    total: Array
    """The sum of y over the uncensored observations."""

    @staticmethod
    def of(y: Sample, origin: Array) -> "ExtremeValues":
        return ExtremeValues(y, origin, y.uncensored.n, y.uncensored.sum(y.values))

    def _sum_exp(self, rate: Array) -> Array:
        return self.y.sum(jnp.exp(self.y.narrow(rate) * self.y.values))

    def log_likelihood(self, rate: Array, offset: Array) -> Array:
        linear = self.events * (log(rate) - rate * offset) + rate * self.total
        return linear - jnp.exp(-rate * offset) * self._sum_exp(rate)

    def best_offset(self, rate: Array) -> Array:
        return log(self._sum_exp(rate) / self.events) / rate

    def best_rate(self) -> Array:
        """The MLE of the rate, nearly always to eight digits. NaN where there is none."""
        mean = self.y.average(self.y.values)
        rate = math.pi / jnp.sqrt(6 * (self.y.average(self.y.values**2) - mean**2))

        def score(rate: Array) -> Array:
            tilted_mean = slope(lambda rate: log(self._sum_exp(rate)), rate)
            return log(rate * (tilted_mean - self.total / self.events))

        for _ in range(2):
            better = halley_step(score, rate)
            rate = jnp.where(jnp.isfinite(better), better, rate)
        return jnp.where(self.total < 0, rate, jnp.nan)
