"""Intervals for k successes in m trials. Each category of a multinomial is taken on its own."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.binomial import Binomial
from estimax.distributions.categorical import Categorical
from estimax.distributions.category_counts import CategoryCounts
from estimax.distributions.multinomial import Multinomial
from estimax.intervals.base import Fitted, Limits, Method, both_tails
from estimax.models.base import Model
from estimax.numerics.normal import normal_quantile
from estimax.numerics.quantiles import beta_quantile

Formula = Callable[[Array, Array, Array], Any]
"""(successes, failures, tail) → the lower and the upper limit."""


def is_proportion(model: Model) -> bool:
    return model.is_sample_of(Bernoulli, Binomial, Categorical, Multinomial)


def for_proportions(formula: Formula) -> Method:
    def limits(fitted: Fitted, tail: Array) -> Limits:
        likelihood: Any = fitted.objective.likelihood
        summary = likelihood.summary
        if isinstance(summary, CategoryCounts):
            successes, failures = summary.counts, summary.counts.sum() - summary.counts
        else:
            successes, failures = summary.successes, summary.failures
        lower, upper = formula(successes, failures, tail)
        lower, upper = jnp.where(successes == 0, 0, lower), jnp.where(failures == 0, 1, upper)
        return {"p": (jnp.clip(lower, 0, 1), jnp.clip(upper, 0, 1))}

    return Method(limits, is_proportion)


def wilson(successes: Array, failures: Array, tail: Array) -> tuple[Array, Array]:
    """The roots in p of (k − mp)² = z² m p (1 − p)."""
    z, trials = -normal_quantile(tail), successes + failures
    far = successes + z * z / 2 + jnp.abs(z) * jnp.sqrt(successes * failures / trials + z * z / 4)
    # The smaller root comes from their product, which avoids a subtraction.
    small, large = successes**2 / (trials * far), far / (trials + z * z)
    return jnp.where(z > 0, small, large), jnp.where(z > 0, large, small)


def agresti_coull(successes: Array, failures: Array, tail: Array) -> tuple[Array, Array]:
    """The Wald interval after adding z²/2 successes and as many failures."""
    z = -normal_quantile(tail)
    trials = successes + failures + z * z
    p = (successes + z * z / 2) / trials
    margin = z * jnp.sqrt(p * (1 - p) / trials)
    return p - margin, p + margin


def clopper_pearson(successes: Array, failures: Array, tail: Array) -> Array:
    """The values of p that neither exact binomial tail test rejects."""
    upper = both_tails(successes)
    a, b = successes[None] + upper, failures[None] + ~upper
    return beta_quantile(jnp.where(a == 0, 1, a), jnp.where(b == 0, 1, b), tail, upper)


def jeffreys(successes: Array, failures: Array, tail: Array) -> Array:
    """The equal-tailed interval under a Beta(½, ½) prior."""
    return beta_quantile(successes[None] + 0.5, failures[None] + 0.5, tail, both_tails(successes))
