"""The t and chi-square intervals of normal samples and of linear regression."""

import math
from collections.abc import Collection
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.log_normal import LogNormal
from estimax.distributions.normal import Normal
from estimax.intervals.base import Fitted, Interval, both_tails
from estimax.models.base import Model
from estimax.numerics.normal import normal_quantile
from estimax.numerics.quantiles import gamma_quantile, t_quantile


class Multiples(NamedTuple):
    """The costly part of the limits, which datasets of one size share."""

    stderr: Array
    """Of the MLE's standard error: √(n / df), which turns the divisor n into n − k."""
    margin: Array
    """Of the standard error so corrected."""
    sigma_lower: Array
    sigma_upper: Array


def is_normal(model: Model) -> bool:
    is_linear = "coef" in model.supports and getattr(model, "family", None) in (Normal, LogNormal)
    return is_linear or model.is_sample_of(Normal, LogNormal)


def exact_multiples(model: Model, free: Collection[str], n: Array, tail: Array) -> Multiples:
    """With k free coefficients there are n − k degrees of freedom. With none, limits are inf."""
    if "sigma" not in free:
        return Multiples(jnp.ones(()), -normal_quantile(tail), jnp.ones(()), jnp.ones(()))
    df = jnp.asarray(n, float) - sum(math.prod(model.shapes[k]) for k in free if k != "sigma")
    stderr, margin = jnp.sqrt(n / df), -t_quantile(df, tail)
    lower, upper = jnp.sqrt(n / (2 * gamma_quantile(df / 2, tail, ~both_tails(df))))
    return Multiples(*(jnp.where(df > 0, x, jnp.inf) for x in (stderr, margin, lower, upper)))


def exact(fitted: Fitted, tail: Array, multiples: Multiples | None = None) -> Interval:
    """With no degree of freedom left, the limits are the ends of the parameter's range."""
    likelihood, free, limits, stderr = fitted.objective.likelihood, fitted.objective.free, {}, {}
    multiples = multiples or exact_multiples(likelihood.model, free, likelihood.n, tail)
    mle, is_blind = likelihood.closed_form(fitted.objective.fixed), jnp.isinf(multiples.margin)
    for name in free:
        assert mle is not None
        value = mle.params[name]
        stderr[name] = jnp.where(is_blind, jnp.inf, multiples.stderr * mle.stderr[name])
        if name == "sigma":
            lower, upper = value * multiples.sigma_lower, value * multiples.sigma_upper
        else:
            margin = multiples.margin * stderr[name]
            lower, upper = value - margin, value + margin
        support = likelihood.model.supports[name]
        limits[name] = (
            jnp.where(is_blind, support.lower, lower),
            jnp.where(is_blind, support.upper, upper),
        )
    return Interval(limits, stderr)
