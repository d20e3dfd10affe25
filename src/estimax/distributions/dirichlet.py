from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions import dirichlet_math
from estimax.distributions.base import Params, parameter
from estimax.distributions.beta import Beta
from estimax.distributions.family import Family
from estimax.distributions.gamma import LogMoments
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log, xlogy
from estimax.numerics.gamma_functions import log_gamma
from estimax.numerics.saddle_point import gamma_kernel, gamma_kernel_peak
from estimax.numerics.supports import POSITIVE, SIMPLEX, Support


class Dirichlet(Family):
    """Shares that sum to one: f(x) = Γ(Σ alpha) Π xₖ^(alphaₖ − 1) / Γ(alphaₖ)."""

    alpha: Array = parameter(POSITIVE.vector)
    support: ClassVar[Support] = SIMPLEX.interior
    has_concentration: ClassVar[bool] = True

    def log_density(self, x: Array) -> Array:
        total = self.alpha.sum(-1)
        terms = gamma_kernel(self.alpha, total[..., None] * x) - log(x)
        return terms.sum(-1) - gamma_kernel_peak(total)

    def marginal(self) -> Beta:
        return Beta.of(a=self.alpha, b=self.alpha.sum(-1, keepdims=True) - self.alpha)

    def _log_prob_outside(self, x: Array) -> Array:
        terms = xlogy(self.alpha - 1, jnp.maximum(x, 0)) - log_gamma(self.alpha)
        on_edge = terms.sum(-1) + log_gamma(self.alpha.sum(-1))
        return jnp.where(SIMPLEX.contains(x), on_edge, -jnp.inf)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return dirichlet_math.draw(key, self.alpha, shape)

    def _mean(self) -> Array:
        return self.alpha / self.alpha.sum(-1, keepdims=True)

    def _variance(self) -> Array:
        return self.marginal()._variance()

    def _mode(self) -> Array:
        return dirichlet_math.mode(self.alpha)

    @classmethod
    def summarize(cls, sample: Sample) -> LogMoments:
        return LogMoments.of(sample, 1 / sample.values.shape[-1])

    def log_likelihood(self, summary: LogMoments) -> Array:
        return summary.n * (
            self.log_density(summary.mean) + jnp.sum((self.alpha - 1) * summary.gap)
        )

    @classmethod
    def guess(cls, summary: LogMoments, fixed: Params) -> Params:
        total = -0.5 * (len(summary.mean) - 1) / jnp.sum(summary.mean * summary.gap)
        return {"alpha": total * summary.mean}
