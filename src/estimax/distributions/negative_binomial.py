from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, known, parameter
from estimax.distributions.count_table import CountTable, log_multichoose
from estimax.distributions.discrete import Discrete
from estimax.distributions.dispersion_peaks import Residuals, dispersion_starts, has_rival_signs
from estimax.distributions.family import Family, Start
from estimax.distributions.poisson import Poisson
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.elementary import log1p
from estimax.numerics.incomplete_beta import beta_cdf, beta_sf
from estimax.numerics.supports import NON_NEGATIVE, POSITIVE_OR_INFINITE


class NegativeBinomialSummary(NamedTuple):
    counts: CountTable
    pooled: Sample
    """The observations, as one with their mean and weight if they share an exposure."""
    rate: Array
    dispersion: Array
    """1 / size by moments, with the sign of the score at the Poisson limit."""


class NegativeBinomial(Discrete, Family):
    """Overdispersed counts, with mean m = mu · exposure and variance m + m² / size.

    P(x) = Γ(x + size) / (Γ(size) x!) · (size / (size + m))^size · (m / (size + m))ˣ.
    `size = inf` is the Poisson.
    """

    mu: Array = parameter(NON_NEGATIVE)
    size: Array = parameter(POSITIVE_OR_INFINITE)
    exposure: Array = known(NON_NEGATIVE)

    @property
    def _poisson(self) -> Poisson:
        """The Poisson with the same mean."""
        return Poisson.of(rate=self.mu, exposure=self.exposure)

    @property
    def _finite_size(self) -> Array:
        return POSITIVE_OR_INFINITE.nudge(self.size)

    def admits(self, x: Array) -> Array:
        return self._poisson.admits(x)

    def log_density(self, x: Array) -> Array:
        return log_multichoose(self.size, x) + self._log_powers(x)

    def _log_powers(self, x: Array) -> Array:
        size, mean = self._finite_size, self._mean()
        log_odds = jnp.where(mean == 0, jnp.inf, log1p(size / jnp.where(mean == 0, 1, mean)))
        return -x * jnp.where(x > 0, log_odds, 0) - size * log1p(mean / size)

    def _cdf(self, x: Array) -> Array:
        size, mean = self._finite_size, self._mean()
        by_successes = beta_cdf(size, x + 1, size / (size + mean))
        finite = jnp.where(size < mean, by_successes, beta_sf(x + 1, size, mean / (size + mean)))
        return jnp.where(jnp.isinf(self.size), self._poisson._cdf(x), finite)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        rate_key, count_key = random.split(key, 2)
        gamma = jnp.exp(random.log_gamma(rate_key, self._finite_size, shape)) / self._finite_size
        return random.poisson(count_key, self._mean() * gamma, shape)

    def _mean(self) -> Array:
        return self._poisson._mean()

    def _variance(self) -> Array:
        return self._mean() * (1 + self._mean() / self.size)

    def _mode(self) -> Array:
        return jnp.floor(self._mean() * jnp.maximum(1 - 1 / self.size, 0))

    @classmethod
    def summarize(cls, sample: Sample) -> NegativeBinomialSummary:
        x, exposure = sample.values, sample.known.get("exposure", 1.0)
        rate = sample.sum(x) / sample.sum(exposure)
        mean = sample.narrow(rate) * exposure
        squares, total = sample.sum((x - mean) ** 2), sample.sum(x)
        excess = jnp.where(squares > total * (1 + 1e-13), squares - total, 0)
        pooled = sample
        if not jnp.ndim(exposure):
            n = sample.n[None]
            pooled = Sample(total[None] / n, n > 0, n, known=sample.known)
        dispersion = excess / sample.sum(mean**2)
        return NegativeBinomialSummary(CountTable.of(sample), pooled, rate, dispersion)

    def localize(self, summary: NegativeBinomialSummary) -> NegativeBinomialSummary:
        return summary._replace(counts=summary.counts.near(self.size))

    def log_likelihood(self, summary: NegativeBinomialSummary) -> Array:
        powers = summary.pooled.sum(self.over(summary.pooled)._log_powers(summary.pooled.values))
        return summary.counts.sum_log_multichoose(self.size) + powers

    @classmethod
    def guess(cls, summary: NegativeBinomialSummary, fixed: Params) -> Params:
        size = jnp.where(summary.dispersion > 0, 1 / summary.dispersion, 10 * (1 + summary.rate))
        return {"mu": summary.rate, "size": size}

    @classmethod
    def screen(cls, summary: NegativeBinomialSummary, guess: Params) -> Params:
        return guess | {"size": jnp.where(summary.dispersion > 0, guess["size"], jnp.inf)}

    @classmethod
    def starts(cls, summary: NegativeBinomialSummary, fixed: Params, screened: bool) -> list[Start]:
        [usual], sample = super().starts(summary, fixed, screened), summary.pooled
        exposure = sample.known.get("exposure", 1.0)
        if "size" in fixed:
            return [usual]
        # With large counts, rounding can end a climb before it gets to the limit.
        limit = [Start(fixed | {"size": jnp.asarray(jnp.inf)})] if "mu" in fixed else []
        if not jnp.ndim(exposure):
            return [usual, *limit]

        def reweighted(mu: Array, dispersion: Array | float) -> Array:
            weight = 1 / (1 + sample.narrow(dispersion * mu) * exposure)
            return fixed.get(
                "mu", sample.sum(weight * sample.values) / sample.sum(weight * exposure)
            )

        def refit(params: Params, dispersion: Array) -> tuple[Params, Array]:
            params = {"mu": reweighted(params["mu"], dispersion), "size": 1 / dispersion}
            return params, cls.of(**params).log_likelihood(summary)

        at_limit, dispersed = (
            Residuals.of_counts(sample.values, sample.narrow(mu) * exposure)
            for mu in (fixed.get("mu", summary.rate), reweighted(summary.rate, 1.0))
        )
        has_signs = has_rival_signs(sample, at_limit, dispersed)
        largest = jnp.maximum(summary.counts.largest, sample.max(at_limit.sensitivity))
        rough = usual.params | fixed
        return dispersion_starts(usual.params, refit, rough, largest, has_signs, screened) + limit
