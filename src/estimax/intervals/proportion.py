"""Intervals for k successes in m trials. Each category of a multinomial is taken on its own."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.binomial import Binomial
from estimax.distributions.categorical import Categorical
from estimax.distributions.category_counts import CategoryCounts
from estimax.distributions.multinomial import Multinomial
from estimax.intervals.base import Fitted, Interval, Limits, Method, both_tails
from estimax.models.base import Model
from estimax.numerics.elementary import log, log1p, sigmoid
from estimax.numerics.log_f import log_peak_density, lower_tail
from estimax.numerics.normal import normal_quantile
from estimax.numerics.quantiles import beta_quantile

Formula = Callable[[Array, Array, Array], Any]
"""(successes, failures, tail) → the lower and the upper limit."""


def is_proportion(model: Model) -> bool:
    return model.is_sample_of(Bernoulli, Binomial, Categorical, Multinomial)


def is_multinomial(model: Model) -> bool:
    return model.is_sample_of(Categorical, Multinomial)


def for_proportions(formula: Formula, **traits: Any) -> Method:
    def limits(fitted: Fitted, tail: Array) -> Limits:
        if not fitted.objective.free:
            return {}
        successes, failures = _counts(fitted)
        return _within_unit(successes, failures, *formula(successes, failures, tail))

    return Method(limits, is_proportion)._replace(**traits)


def _counts(fitted: Fitted) -> tuple[Array, Array]:
    likelihood: Any = fitted.objective.likelihood
    summary = likelihood.summary
    if isinstance(summary, CategoryCounts):
        return summary.counts, summary.counts.sum() - summary.counts
    return summary.successes, summary.failures


def _within_unit(successes: Array, failures: Array, lower: Array, upper: Array) -> Limits:
    lower, upper = jnp.where(successes == 0, 0, lower), jnp.where(failures == 0, 1, upper)
    return {"p": (jnp.clip(lower, 0, 1), jnp.clip(upper, 0, 1))}


def wilson(successes: Array, failures: Array, tail: Array) -> tuple[Array, Array]:
    """The roots in p of (k − mp)² = z² m p (1 − p)."""
    z, trials = -normal_quantile(tail), successes + failures
    far = successes + z * z / 2 + jnp.abs(z) * jnp.sqrt(successes * failures / trials + z * z / 4)
    # The smaller root comes from their product, which avoids a subtraction.
    small, large = successes**2 / (trials * far), far / (trials + z * z)
    return jnp.where(z > 0, small, large), jnp.where(z > 0, large, small)


def goodman(successes: Array, failures: Array, tail: Array) -> tuple[Array, Array]:
    """Limits that hold for all K categories at once: `wilson`, with the tail divided by K."""
    return wilson(successes, failures, tail / len(successes))


def agresti_coull(fitted: Fitted, tail: Array) -> Interval:
    """The Wald interval after adding z²/2 successes and as many failures."""
    if not fitted.objective.free:
        return Interval({})
    (successes, failures), z = _counts(fitted), -normal_quantile(tail)
    trials = successes + failures + z * z
    p = (successes + z * z / 2) / trials
    stderr = jnp.sqrt(p * (1 - p) / trials)
    limits = _within_unit(successes, failures, p - z * stderr, p + z * stderr)
    return Interval(limits, {"p": stderr})


def clopper_pearson(successes: Array, failures: Array, tail: Array) -> Array:
    """The values of p that neither exact binomial tail test rejects."""
    upper = both_tails(successes)
    a, b = successes[None] + upper, failures[None] + ~upper
    return beta_quantile(jnp.where(a == 0, 1, a), jnp.where(b == 0, 1, b), tail, upper)


def jeffreys(successes: Array, failures: Array, tail: Array) -> Array:
    """The equal-tailed interval under a Beta(½, ½) prior."""
    return beta_quantile(successes[None] + 0.5, failures[None] + 0.5, tail, both_tails(successes))


def mid_p(successes: Array, failures: Array, tail: Array) -> Array:
    """`clopper_pearson`, with the observed count's own probability halved in each tail."""
    # The upper limit is one less the lower limit for the failures.
    k, f = jnp.stack([successes, failures]), jnp.stack([failures, successes])
    k = jnp.where(k > 0, k, 1)
    peak, centre = log_peak_density(k, f + 1), log(k / (f + 1))

    def newton_step(state: tuple[Array, Array, int]) -> tuple[Array, Array, int]:
        log_odds, step, count = state
        p, q = sigmoid(log_odds), sigmoid(-log_odds)
        at_least = lower_tail(k, f + 1, log_odds - centre, peak)
        half_share = at_least.hazard / (2 * k * q)  # P(X = k) / 2 over P(X ≥ k)
        excess = at_least.log_probability + log1p(-half_share) - log(tail)
        rise = half_share * (k * q + f * p) / (1 - half_share)
        step = jnp.where(jnp.abs(step) > 1e-13, jnp.clip(-excess / rise, -8, 8), 0)
        return log_odds + step, jnp.where(jnp.abs(excess) < 1e-7, 0, step), count + 1

    start = log((k + 0.5) / (f + 0.5)) + normal_quantile(tail) * jnp.sqrt(1 / k + 1 / (f + 1))
    log_odds, _, _ = lax.while_loop(
        lambda state: (jnp.abs(state[1]) > 0).any() & (state[2] < 60),
        newton_step,
        (start, jnp.ones_like(start), 0),
    )
    # With no failures the mid-p value never reaches one half.
    log_odds = jnp.where((f == 0) & (tail >= 0.5), jnp.inf, log_odds)
    return sigmoid(jnp.where(both_tails(successes), -log_odds, log_odds))
