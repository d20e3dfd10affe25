"""The likelihood of counts whose category probabilities vary between observations.

BetaBinomial and DirichletMultinomial share it. Both have the probability
Π C(alphaₖ + xₖ − 1, xₖ) / C(Σ alpha + m − 1, m) for counts x with total m.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.count_table import CountTable
from estimax.distributions.dispersion_peaks import Residuals, dispersion_starts, has_rival_signs
from estimax.distributions.family import Start
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log


class Overdispersion(NamedTuple):
    counts: CountTable
    """Of each category, and last of the total."""
    shares: Array
    correlation: Array
    """Between two trials of one observation, by the score at the multinomial limit."""
    mixed: Array
    """Whether any observation has counts in two categories."""

    @staticmethod
    def of(sample: Sample, counts: Array) -> "Overdispersion":
        """`counts` has shape (n, K)."""
        trials = counts.sum(-1)
        shares = sample.sum(counts) / sample.sum(trials)
        pairs, matches = sample.sum(trials * (trials - 1)), sample.sum(counts * (counts - 1))
        seen = shares > 0
        excess = jnp.sum(matches / shares, where=seen) / pairs - 1
        correlation = excess / jnp.maximum(seen.sum() - 1, 1)
        mixed = sample.sum((jnp.sum(counts**2, -1) < trials**2) * 1.0) > 0
        table = CountTable.of(sample.holding(jnp.column_stack([counts, trials])))
        return Overdispersion(table, shares, correlation, mixed)

    def near(self, alpha: Array) -> "Overdispersion":
        return self._replace(counts=self.counts.near(_with_total(alpha)))

    def log_likelihood(self, alpha: Array) -> Array:
        sums = self.counts.sum_log_multichoose(_with_total(alpha))
        return sums[:-1].sum() - sums[-1]

    def guess(self) -> Array:
        return self.shares * (1 / jnp.clip(self.correlation, 1e-6, 0.9) - 1)

    def starts(self, fixed: Params, screened: bool) -> list[Start]:
        """Each has the parameters as one vector, `alpha`."""
        usual, sample = {"alpha": self._screen() if screened else self.guess()}, self.counts.sample
        if fixed or not jnp.ndim(sample.known.get("trials", sample.values)):
            return [Start(usual)]
        counts, trials = sample.values[:, :-1], sample.values[:, -1]
        each_alike = sample.sum(counts / (1 + trials[:, None]))
        at_limit, dispersed = map(self._residuals, (self.shares, each_alike / each_alike.sum()))
        most = sample.max(trials)
        has_signs = self.mixed & (sample.min(trials) < most)
        has_signs &= has_rival_signs(sample, at_limit, dispersed)
        return dispersion_starts(
            usual, self._refit, {"alpha": self.shares}, most, has_signs, screened
        )

    def _residuals(self, shares: Array) -> Residuals:
        sample, seen = self.counts.sample, shares > 0
        counts, trials = sample.values[:, :-1], sample.values[:, -1]
        terms = Residuals.of_counts(counts, trials[:, None] * sample.narrow(shares)).excess
        excess = (jnp.sum(terms, 1, where=seen[None]) + 1) / sample.narrow(seen.sum() - 1)
        return Residuals(jnp.maximum(trials - 1, 0), excess)

    def _refit(self, params: Params, dispersion: Array) -> tuple[Params, Array]:
        """A Newton step toward the shares at which every category's score is the same."""
        alpha = params["alpha"] / (params["alpha"].sum() * dispersion)
        near, seen = self.near(alpha), alpha > 0
        assert near.counts.local is not None
        score, curvature = (x[:-1] for x in near.counts.local[2:])
        stride = -score / curvature
        common = jnp.sum(stride * log(score), where=seen) / jnp.sum(stride, where=seen)
        moved = jnp.where(seen, alpha * jnp.exp(stride / alpha * (log(score) - common)), 0)
        moved /= moved.sum() * dispersion
        gain = -0.5 * jnp.sum(curvature * (moved - alpha) ** 2, where=seen)
        return {"alpha": moved}, near.log_likelihood(alpha) + gain

    def _screen(self) -> Array:
        """The guess, or else the limit: multinomial counts, or each observation in one category."""
        limit = jnp.where(
            self.correlation <= 1e-13, jnp.inf, jnp.where(self.mixed, self.guess(), 0)
        )
        # Single trials say nothing about the variation between observations.
        return jnp.where(self.shares > 0, limit, 0) + 0 * self.correlation


def _with_total(alpha: Array) -> Array:
    return jnp.append(alpha, alpha.sum())
