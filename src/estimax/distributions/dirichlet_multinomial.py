from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions import dirichlet_math
from estimax.distributions.base import Params, known, parameter
from estimax.distributions.beta_binomial import BetaBinomial
from estimax.distributions.category_counts import CategoryCounts
from estimax.distributions.family import Family
from estimax.distributions.multinomial import Multinomial, most_likely_counts
from estimax.distributions.overdispersion import Overdispersion
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.gamma_functions import log_rising_ratio
from estimax.numerics.supports import COUNTS, ZERO_TO_INFINITY, Support


class DirichletMultinomialSummary(NamedTuple):
    sample: Sample
    pooled: CategoryCounts
    overdispersion: Overdispersion


class DirichletMultinomial(Family):
    """Multinomial counts whose probabilities are Dirichlet(alpha), drawn anew for each observation.

    The density reads the total from the observation; `trials` is that total for draws and moments.
    """

    alpha: Array = parameter(ZERO_TO_INFINITY.vector)
    trials: Array = known(COUNTS)
    support: ClassVar[Support] = COUNTS.vector
    has_concentration: ClassVar[bool] = True

    @property
    def _multinomial(self) -> Multinomial:
        """The multinomial with the same mean."""
        return Multinomial.of(p=self.alpha / self.alpha.sum(-1, keepdims=True), trials=self.trials)

    def log_density(self, x: Array) -> Array:
        return self._multinomial.log_density(x) + self._log_ratio_to_multinomial(x)

    def _log_ratio_to_multinomial(self, x: Array) -> Array:
        parts = log_rising_ratio(jnp.where(self.alpha == 0, 1, self.alpha), x).sum(-1)
        return parts - log_rising_ratio(self.alpha.sum(-1), x.sum(-1))

    def marginal(self) -> BetaBinomial:
        rest = self.alpha.sum(-1, keepdims=True) - self.alpha
        return BetaBinomial.of(a=self.alpha, b=rest, trials=self.trials[..., None])

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        p_key, count_key = random.split(key, 2)
        p = dirichlet_math.draw(p_key, self.alpha, shape)
        return random.multinomial(count_key, self.trials, p, shape)

    def _mean(self) -> Array:
        return self._multinomial._mean()

    def _variance(self) -> Array:
        return self.marginal()._variance()

    def _mode(self) -> Array:
        # With every alpha at most 1, all trials fall in the category with the largest.
        largest = jnp.arange(self.alpha.shape[-1]) == jnp.argmax(self.alpha, -1)[..., None]
        shares = jnp.where(
            self.alpha.max(-1, keepdims=True) > 1, dirichlet_math.mode(self.alpha), largest
        )
        return most_likely_counts(self.alpha, 1, self.trials, self.trials[..., None] * shares)

    @classmethod
    def summarize(cls, sample: Sample) -> DirichletMultinomialSummary:
        spread = Overdispersion.of(sample, sample.values)
        return DirichletMultinomialSummary(sample, Multinomial.summarize(sample), spread)

    def log_likelihood(self, summary: DirichletMultinomialSummary) -> Array:
        sample = summary.sample
        ratio = sample.sum(self.over(sample)._log_ratio_to_multinomial(sample.values))
        return self._multinomial.log_likelihood(summary.pooled) + ratio

    @classmethod
    def guess(cls, summary: DirichletMultinomialSummary, fixed: Params) -> Params:
        return {"alpha": summary.overdispersion.guess()}

    @classmethod
    def screen(cls, summary: DirichletMultinomialSummary, guess: Params) -> Params:
        return {"alpha": summary.overdispersion.screen()}
