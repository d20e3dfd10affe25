"""Estimate ± z · standard error."""

import jax.numpy as jnp
from jax import Array

from estimax.intervals.base import Fitted, Limits
from estimax.numerics.normal import normal_quantile


def wald(fitted: Fitted, tail: Array) -> Limits:
    """Limits for a probability are clipped to [0, 1]. No others are clipped."""
    z, limits = -normal_quantile(tail), {}
    for name, support in fitted.objective.free.items():
        value, margin = fitted.estimate.params[name], z * fitted.estimate.stderr[name]
        lower, upper = jnp.where(jnp.isinf(margin), support.lower, value - margin), value + margin
        if (support.lower, support.upper) == (0, 1):
            lower, upper = jnp.clip(lower, 0, 1), jnp.clip(upper, 0, 1)
        limits[name] = lower, upper
    return limits
