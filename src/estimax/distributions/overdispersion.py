"""Starting values for counts whose category probabilities vary between observations."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.sample import Sample


class Overdispersion(NamedTuple):
    shares: Array
    correlation: Array
    """Between two trials of one observation, by the score at the multinomial limit."""
    mixed: Array
    """Whether any observation has counts in two categories."""

    @staticmethod
    def of(sample: Sample, counts: Array) -> "Overdispersion":
        """`counts` is the (n, K) table of counts."""
        trials = counts.sum(-1)
        shares = sample.sum(counts) / sample.sum(trials)
        pairs, matches = sample.sum(trials * (trials - 1)), sample.sum(counts * (counts - 1))
        seen = shares > 0
        excess = jnp.sum(matches / shares, where=seen) / pairs - 1
        correlation = excess / jnp.maximum(seen.sum() - 1, 1)
        return Overdispersion(shares, correlation, sample.sum((counts.max(-1) < trials) * 1.0) > 0)

    def guess(self) -> Array:
        return self.shares * (1 / jnp.clip(self.correlation, 1e-6, 0.9) - 1)

    def screen(self) -> Array:
        """The guess, or else the limit: multinomial counts, or each observation in one category."""
        limit = jnp.where(
            self.correlation <= 1e-13, jnp.inf, jnp.where(self.mixed, self.guess(), 0)
        )
        # Single trials say nothing about the variation between observations.
        return jnp.where(self.shares > 0, limit, 0) + 0 * self.correlation
