"""Estimate ± z · standard error, on the parameter's own scale or on an unbounded one."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.intervals.base import Fitted, Interval, Limits
from estimax.intervals.influence import sandwich_stderr
from estimax.numerics.derivatives import slope
from estimax.numerics.normal import normal_quantile
from estimax.numerics.supports import Support


def wald(fitted: Fitted, tail: Array) -> Limits:
    """Limits for a probability are clipped to [0, 1]. No others are clipped."""
    return _about_estimate(fitted, fitted.estimate.stderr, tail)


def sandwich(fitted: Fitted, tail: Array) -> Interval:
    """`wald` with the standard errors that stay right when the model is wrong."""
    robust = sandwich_stderr(fitted, lambda params: params)
    stderr = jax.tree.map(
        lambda plain, robust: jnp.where(jnp.isinf(plain), plain, robust),
        fitted.estimate.stderr,
        robust,
    )
    return Interval(_about_estimate(fitted, stderr, tail), stderr)


def _about_estimate(fitted: Fitted, stderr: Params, tail: Array) -> Limits:
    z, limits = -normal_quantile(tail), {}
    for name, support in fitted.objective.free.items():
        value, margin = fitted.estimate.params[name], z * stderr[name]
        lower = jnp.where(jnp.isinf(stderr[name]), support.lower, value - margin)
        upper = jnp.where(jnp.isinf(stderr[name]), support.upper, value + margin)
        if (support.lower, support.upper) == (0, 1):
            lower, upper = jnp.clip(lower, 0, 1), jnp.clip(upper, 0, 1)
        limits[name] = lower, upper
    return limits


def transformed_wald(fitted: Fitted, tail: Array) -> Limits:
    """`wald` on the log or logit scale. An estimate on an edge gets the parameter's whole range."""
    z, estimate = -normal_quantile(tail), fitted.estimate
    return {
        name: _transformed(support, estimate.params[name], z * estimate.stderr[name])
        for name, support in fitted.objective.free.items()
    }


def _transformed(support: Support, value: Array, margin: Array) -> tuple[Array, Array]:
    scale = dataclasses.replace(support, sums_to_one=False)
    step = margin / slope(lambda step: scale.move(value, step), jnp.zeros_like(value))
    on_edge = support.at_edge(value)
    return (
        jnp.where(on_edge, support.lower, scale.move(value, -step)),
        jnp.where(on_edge, support.upper, scale.move(value, step)),
    )
