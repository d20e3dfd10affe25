"""The t and chi-square intervals of normal models."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from estimax.distributions.log_normal import LogNormal
from estimax.distributions.normal import Normal
from estimax.intervals.base import Fitted, Limits, both_tails
from estimax.models.base import Model
from estimax.numerics.normal import normal_quantile
from estimax.numerics.quantiles import gamma_quantile, t_quantile


def is_normal(model: Model) -> bool:
    return model.is_sample_of(Normal, LogNormal)


def exact(fitted: Fitted, tail: Array) -> Limits:
    """With no degree of freedom left, the limits are the ends of the parameter's range."""
    likelihood: Any = fitted.objective.likelihood
    free, n = fitted.objective.free, likelihood.n
    mle = likelihood.closed_form(fitted.objective.fixed)
    df, limits = n - ("mu" in free), {}
    if "mu" in free:
        multiple = (
            -t_quantile(df, tail) * jnp.sqrt(n / df) if "sigma" in free else -normal_quantile(tail)
        )
        margin = multiple * jnp.sqrt(mle.variances["mu"])
        margin = jnp.where((df > 0) | ("sigma" not in free), margin, jnp.inf)
        limits["mu"] = mle.params["mu"] - margin, mle.params["mu"] + margin
    if "sigma" in free:
        chi_square = 2 * gamma_quantile(df / 2, tail, ~both_tails(df))
        lower, upper = mle.params["sigma"] * jnp.sqrt(n / chi_square)
        limits["sigma"] = jnp.where(df > 0, lower, 0), jnp.where(df > 0, upper, jnp.inf)
    return limits
