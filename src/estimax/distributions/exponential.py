from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import parameter
from estimax.distributions.events import Events, RateFamily
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.elementary import expm1, log, log1p, xlogy
from estimax.numerics.supports import NON_NEGATIVE, Support


class Exponential(RateFamily):
    """A waiting time: f(x) = rate · exp(−rate · x) for x ≥ 0."""

    rate: Array = parameter(NON_NEGATIVE)
    support: ClassVar[Support] = NON_NEGATIVE
    summarizes_censoring: ClassVar[bool] = True
    endless_limits: ClassVar[dict[str, float]] = {"rate": 0.0}

    def log_density(self, x: Array) -> Array:
        return log(self.rate) + self._log_survival(x)

    def _log_survival(self, x: Array) -> Array:
        return -self.rate * x

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return cumulative_hazard(tail, upper) / self.rate

    def _cdf(self, x: Array) -> Array:
        return -expm1(self._log_survival(x))

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return random.exponential(key, shape) / self.rate

    def _mean(self) -> Array:
        return 1 / self.rate

    def _variance(self) -> Array:
        return 1 / self.rate**2

    def _std(self) -> Array:
        return self._mean()

    def _mode(self) -> Array:
        return 0 * self.rate

    @classmethod
    def summarize(cls, sample: Sample) -> Events:
        return _waiting_times(sample.uncensored.n, sample.sum(sample.values))

    def log_likelihood(self, summary: Events) -> Array:
        # With no time elapsed there is no peak to measure from.
        instant = xlogy(summary.events, self.rate)
        return jnp.where(summary.exposure > 0, super().log_likelihood(summary), instant)

    def draw_summary(self, key: Array, n: Array) -> Events:
        return _waiting_times(n, jnp.exp(random.log_gamma(key, n, ())) / self.rate)


def _waiting_times(events: Array, time: Array) -> Events:
    return Events(events, time, xlogy(events, events / time) - events)


def cumulative_hazard(tail: Array, upper: Array | bool) -> Array:
    """−log P(X > x) at the point x with probability `tail` below it, or above it if `upper`."""
    return -jnp.where(upper, log(tail), log1p(-tail))
