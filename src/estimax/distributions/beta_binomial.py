from typing import ClassVar

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.base import Params, known, parameter
from estimax.distributions.beta import Beta
from estimax.distributions.binomial import Binomial
from estimax.distributions.count_table import log_multichoose
from estimax.distributions.discrete import Discrete
from estimax.distributions.family import Family, Start
from estimax.distributions.overdispersion import Overdispersion
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.supports import COUNTS, ZERO_TO_INFINITY

_TERMS_AT_ONCE = 32


class BetaBinomial(Discrete, Family):
    """The successes in m `trials` when p is Beta(a, b): C(m, x) B(a + x, b + m − x) / B(a, b)."""

    a: Array = parameter(ZERO_TO_INFINITY)
    b: Array = parameter(ZERO_TO_INFINITY)
    trials: Array = known(COUNTS)
    has_concentration: ClassVar[bool] = True

    @property
    def _binomial(self) -> Binomial:
        """The binomial with the same mean."""
        return Binomial.of(p=self.a / (self.a + self.b), trials=self.trials)

    def admits(self, x: Array) -> Array:
        return self._binomial.admits(x)

    def largest(self) -> Array:
        return self.trials

    def log_density(self, x: Array) -> Array:
        parts = log_multichoose(self.a, x) + log_multichoose(self.b, self.trials - x)
        return parts - log_multichoose(self.a + self.b, self.trials)

    def _cdf(self, x: Array) -> Array:
        zero = jnp.zeros(jnp.broadcast_shapes(x.shape, self.batch_shape))
        offsets = jnp.arange(_TERMS_AT_ONCE, dtype=float).reshape((-1,) + (1,) * zero.ndim)
        last = jnp.where(x < self.trials, x, -1)

        def add_terms(state: tuple[Array, Array]) -> tuple[Array, Array]:
            first, total = state
            terms = jnp.exp(self.log_density(first + offsets)) + zero
            return first + _TERMS_AT_ONCE, total + terms.sum(0, where=first + offsets <= last)

        _, total = lax.while_loop(lambda s: (s[0] <= last).any(), add_terms, (jnp.zeros(()), zero))
        return jnp.where(x >= self.trials, 1, jnp.minimum(total, 1) + 0 * x)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        p_key, count_key = random.split(key, 2)
        p = Beta.of(a=self.a, b=self.b)._draw(p_key, shape)
        return random.binomial(count_key, self.trials, p, shape)

    def _mean(self) -> Array:
        return self._binomial._mean()

    def _variance(self) -> Array:
        return self._binomial._variance() * (1 + (self.trials - 1) / (self.a + self.b + 1))

    def _mode(self) -> Array:
        p = Beta.of(a=self.a, b=self.b)._mode()
        p = jnp.where((self.a == self.b) & (self.a <= 1), 0, p)
        return Binomial.of(p=p, trials=self.trials)._mode()

    @classmethod
    def summarize(cls, sample: Sample) -> Overdispersion:
        counts = jnp.stack([sample.values, sample.known["trials"] - sample.values], -1)
        return Overdispersion.of(sample, counts)

    def localize(self, summary: Overdispersion) -> Overdispersion:
        return summary.near(jnp.stack([self.a, self.b]))

    def log_likelihood(self, summary: Overdispersion) -> Array:
        return summary.log_likelihood(jnp.stack([self.a, self.b]))

    @classmethod
    def guess(cls, summary: Overdispersion, fixed: Params) -> Params:
        return dict(zip("ab", summary.guess(), strict=True))

    @classmethod
    def starts(cls, summary: Overdispersion, fixed: Params, screened: bool) -> list[Start]:
        return [
            start._replace(params=dict(zip("ab", start.params["alpha"], strict=True)))
            for start in summary.starts(fixed, screened)
        ]
