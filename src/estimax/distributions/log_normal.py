from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, parameter
from estimax.distributions.family import ClosedForm, Family
from estimax.distributions.normal import Moments, Normal
from estimax.distributions.sample import Sample
from estimax.distributions.transformed import Exponentiated
from estimax.numerics.elementary import expm1, log, log_ratio
from estimax.numerics.supports import NON_NEGATIVE, REAL


class LogNormal(Exponentiated, Family):
    """exp(Y), where Y is normal with mean `mu` and standard deviation `sigma`."""

    mu: Array = parameter(REAL)
    sigma: Array = parameter(NON_NEGATIVE)
    endless_limits: ClassVar[dict[str, float]] = {"mu": jnp.inf}

    @property
    def base(self) -> Normal:
        return Normal.of(mu=self.mu, sigma=self.sigma)

    def _mean(self) -> Array:
        return jnp.exp(self.mu + self.sigma**2 / 2)

    def _variance(self) -> Array:
        return self._mean() ** 2 * expm1(self.sigma**2)

    def _std(self) -> Array:
        return self._mean() * jnp.sqrt(expm1(self.sigma**2))

    def _mode(self) -> Array:
        return jnp.exp(self.mu - self.sigma**2)

    @classmethod
    def summarize(cls, sample: Sample) -> Moments:
        # Logs relative to the data's own size keep a tiny spread around a large mean.
        size = sample.narrow(jnp.where(sample.n > 0, sample.average(sample.values), 1))
        n, mean, std = Normal.summarize(sample.holding(log_ratio(sample.values, size)))
        return Moments(n, mean + log(size.astype(float)), std)

    def log_likelihood(self, summary: Moments) -> Array:
        return self.base.log_likelihood(summary) - summary.n * summary.mean

    @classmethod
    def closed_form(cls, summary: Moments, fixed: Params) -> ClosedForm:
        return Normal.closed_form(summary, fixed)

    def draw_summary(self, key: Array, n: Array) -> Moments:
        return self.base.draw_summary(key, n)
