from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions import dirichlet_math
from estimax.distributions.base import Params, known, parameter
from estimax.distributions.beta_binomial import BetaBinomial
from estimax.distributions.count_table import log_multichoose
from estimax.distributions.family import Family, Start
from estimax.distributions.multinomial import most_likely_counts
from estimax.distributions.overdispersion import Overdispersion
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.supports import COUNTS, ZERO_TO_INFINITY, Support


class DirichletMultinomial(Family):
    """Multinomial counts whose probabilities are Dirichlet(alpha), drawn anew for each observation.

    The density reads the total from the observation; `trials` is that total for draws and moments.
    """

    alpha: Array = parameter(ZERO_TO_INFINITY.vector)
    trials: Array = known(COUNTS)
    support: ClassVar[Support] = COUNTS.vector
    has_concentration: ClassVar[bool] = True

    def log_density(self, x: Array) -> Array:
        parts = log_multichoose(self.alpha, x).sum(-1)
        return parts - log_multichoose(self.alpha.sum(-1), x.sum(-1))

    def marginal(self) -> BetaBinomial:
        rest = self.alpha.sum(-1, keepdims=True) - self.alpha
        return BetaBinomial.of(a=self.alpha, b=rest, trials=self.trials[..., None])

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        p_key, count_key = random.split(key, 2)
        p = dirichlet_math.draw(p_key, self.alpha, shape)
        return random.multinomial(count_key, self.trials, p, shape)

    def _mean(self) -> Array:
        return self.marginal()._mean()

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
    def summarize(cls, sample: Sample) -> Overdispersion:
        return Overdispersion.of(sample, sample.values)

    def localize(self, summary: Overdispersion) -> Overdispersion:
        return summary.near(self.alpha)

    def log_likelihood(self, summary: Overdispersion) -> Array:
        return summary.log_likelihood(self.alpha)

    @classmethod
    def guess(cls, summary: Overdispersion, fixed: Params) -> Params:
        return {"alpha": summary.guess()}

    @classmethod
    def starts(cls, summary: Overdispersion, fixed: Params, screened: bool) -> list[Start]:
        return summary.starts(fixed, screened)
