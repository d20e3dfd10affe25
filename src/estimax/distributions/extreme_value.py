"""The likelihood that Weibull and Gumbel share.

The log of a Weibull draw, or the negative of a Gumbel draw, has the density
rate · exp(z − eᶻ) with z = rate · (y − offset). The offset factors out of the sums over the data,
so a pass costs one exponential per observation, and the offset has a closed form given the rate.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.sample import Sample
from estimax.numerics.derivatives import cubic_about, halley_step, slope
from estimax.numerics.elementary import log

CERTAIN_LOG_HAZARD = 8.0
"""From here on exp(−eᶻ) is 0 in floats. Far beyond, its derivatives would be 0 · inf."""


class ExtremeValues(NamedTuple):
    y: Sample
    """Measured from the largest, so that no exponential overflows. Unused values are zero."""
    log_weights: Array | float
    """−inf for unused values. Inside the exponential, it spares each sum a mask and a weight."""
    origin: Array
    """The observation at y = 0, in the data's own terms."""
    n: Array
    events: Array
    total: Array
    """The sum of y over the uncensored observations."""

    @staticmethod
    def of(sample: Sample, origin: Array) -> "ExtremeValues":
        y, log_weights = sample.values, 0.0 if sample.weights is None else log(sample.weights)
        if sample.used is not None:
            y = jnp.where(sample.used, y, 0)
            log_weights = jnp.where(sample.used, log_weights, -jnp.inf).astype(y.dtype)
            y, log_weights = lax.optimization_barrier((y, log_weights))
        weights = None if sample.weights is None else sample.frequencies
        y = Sample(y, weights=weights)
        exact = y if sample.censored is None else y.only(~sample.censored)
        return ExtremeValues(
            y, log_weights, origin, sample.n, sample.uncensored.n, exact.sum(y.values)
        )

    def in_units_of(self, unit: Array) -> "ExtremeValues":
        y = self.y.holding(self.y.values * self.y.narrow(1 / unit))
        return self._replace(y=y, total=self.total * (1 / unit))

    def _sum_exp(self, rate: Array) -> Array:
        terms = jnp.exp(self.y.narrow(rate) * self.y.values + self.log_weights)
        return Sample(terms).sum(terms)

    def _log_mean_exp(self, rate: Array) -> Array:
        return log(self._sum_exp(rate) / self.events)

    def log_likelihood(self, rate: Array, offset: Array) -> Array:
        linear = self.events * (log(rate) - rate * offset) + rate * self.total
        return linear - jnp.exp(-rate * offset) * self._sum_exp(rate)

    def best_offset(self, rate: Array) -> Array:
        return self._log_mean_exp(rate) / rate

    def best_rate_and_offset(self) -> tuple[Array, Array]:
        """The MLE, nearly always to eight digits. The rate is NaN where there is none."""
        mean, square = (self.y.sum(self.y.values**power) / self.n for power in (1, 2))
        rate = math.pi * jnp.sqrt(1 / (6 * (square - mean**2)))

        def improve(rate: Array) -> tuple[Array, Array]:
            local = cubic_about(self._log_mean_exp, rate)
            better = halley_step(
                lambda r: log(r * (slope(local, r) - self.total / self.events)), rate
            )
            rate = jnp.where(jnp.isfinite(better), better, rate)
            return rate, local(rate) / rate

        rate, offset = improve(improve(rate)[0])
        return jnp.where(self.total < 0, rate, jnp.nan), offset
