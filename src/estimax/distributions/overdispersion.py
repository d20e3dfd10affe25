"""The likelihood of counts whose category probabilities vary between observations.

BetaBinomial and DirichletMultinomial share it. Both have the probability
Π C(alphaₖ + xₖ − 1, xₖ) / C(Σ alpha + m − 1, m) for counts x with total m.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.count_table import CountTable
from estimax.distributions.sample import Sample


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

    def screen(self) -> Array:
        """The guess, or else the limit: multinomial counts, or each observation in one category."""
        limit = jnp.where(
            self.correlation <= 1e-13, jnp.inf, jnp.where(self.mixed, self.guess(), 0)
        )
        # Single trials say nothing about the variation between observations.
        return jnp.where(self.shares > 0, limit, 0) + 0 * self.correlation


def _with_total(alpha: Array) -> Array:
    return jnp.append(alpha, alpha.sum())
