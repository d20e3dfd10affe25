import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import known, parameter
from estimax.distributions.discrete import Discrete
from estimax.distributions.events import Events, RateFamily
from estimax.distributions.sample import Sample
from estimax.distributions.small_counts import from_table_or_density, log_factorial
from estimax.numerics import random
from estimax.numerics.elementary import xlogy
from estimax.numerics.incomplete_gamma import gamma_sf
from estimax.numerics.saddle_point import poisson_kernel
from estimax.numerics.supports import COUNTS, NON_NEGATIVE


class Poisson(Discrete, RateFamily):
    """The events in an `exposure`: P(x) = μˣ e^−μ / x!, where μ = rate · exposure."""

    rate: Array = parameter(NON_NEGATIVE)
    exposure: Array = known(NON_NEGATIVE)

    def admits(self, x: Array) -> Array:
        return COUNTS.contains(x) & ((self.exposure > 0) | (x == 0))

    def log_density(self, x: Array) -> Array:
        return poisson_kernel(x, self._mean())

    def _cdf(self, x: Array) -> Array:
        return gamma_sf(x + 1, self._mean())

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return random.poisson(key, self._mean(), shape)

    def _mean(self) -> Array:
        return self.rate * self.exposure

    def _variance(self) -> Array:
        return self._mean()

    def _mode(self) -> Array:
        return jnp.floor(self._mean())

    @classmethod
    def summarize(cls, sample: Sample) -> Events:
        events, exposure = sample.sum(sample.values), sample.sum(sample.known.get("exposure", 1.0))
        best = Poisson.of(rate=jnp.nan_to_num(events / exposure)).over(sample)
        constant = sample.sum(xlogy(sample.values, best.exposure) - log_factorial(sample.values))
        tabled = xlogy(events, best.rate) - events + constant
        return Events(events, exposure, from_table_or_density(sample, tabled, best.log_density))

    def draw_summary(self, key: Array, n: Array) -> Events:
        events = random.poisson(key, n * self._mean(), ())
        return Events(events, n * self.exposure, jnp.zeros(()))
