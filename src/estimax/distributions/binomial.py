import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import known, parameter
from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.discrete import Discrete
from estimax.distributions.sample import Sample
from estimax.distributions.small_counts import from_table_or_density, log_factorial
from estimax.distributions.successes import CoinFamily, Successes
from estimax.numerics import random
from estimax.numerics.incomplete_beta import beta_sf
from estimax.numerics.saddle_point import poisson_kernel, poisson_kernel_peak
from estimax.numerics.supports import COUNTS, UNIT


class Binomial(Discrete, CoinFamily):
    """The successes in m `trials`: P(x) = C(m, x) pˣ (1 − p)^(m − x)."""

    p: Array = parameter(UNIT)
    trials: Array = known(COUNTS)

    def admits(self, x: Array) -> Array:
        return COUNTS.contains(x) & (x <= self.trials)

    def largest(self) -> Array:
        return self.trials

    def log_density(self, x: Array) -> Array:
        m = self.trials
        independent = poisson_kernel(x, m * self.p) + poisson_kernel(m - x, m * (1 - self.p))
        return independent - poisson_kernel_peak(m)

    def _cdf(self, x: Array) -> Array:
        is_past = x >= self.trials
        return jnp.where(is_past, 1, beta_sf(x + 1, jnp.where(is_past, 1, self.trials - x), self.p))

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return random.binomial(key, self.trials, self.p, shape)

    def _mean(self) -> Array:
        return self.trials * self.p

    def _variance(self) -> Array:
        return self.trials * self.p * (1 - self.p)

    def _mode(self) -> Array:
        return jnp.minimum(jnp.floor((self.trials + 1) * self.p), self.trials)

    @classmethod
    def summarize(cls, sample: Sample) -> Successes:
        x = sample.values
        successes, failures = sample.sum(x), sample.sum(sample.known["trials"] - x)
        best = Binomial.of(p=jnp.nan_to_num(successes / (successes + failures))).over(sample)
        arrangements = (
            log_factorial(best.trials) - log_factorial(x) - log_factorial(best.trials - x)
        )
        tabled = Successes.of_flips(successes, failures).peak + sample.sum(arrangements)
        return Successes(
            successes, failures, from_table_or_density(sample, tabled, best.log_density)
        )

    def draw_summary(self, key: Array, n: Array) -> Successes:
        return Bernoulli.of(p=self.p).draw_summary(key, n * self.trials)
