"""The exact interval for the rate of a Poisson process, seen as counts or as censored waits."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from estimax.distributions.exponential import Exponential
from estimax.distributions.poisson import Poisson
from estimax.intervals.base import Fitted, Limits, both_tails
from estimax.models.base import Model
from estimax.numerics.quantiles import gamma_quantile


def is_poisson(model: Model) -> bool:
    return model.is_sample_of(Poisson)


def has_rate(model: Model) -> bool:
    return model.is_sample_of(Poisson, Exponential)


def garwood(fitted: Fitted, tail: Array) -> Limits:
    """For k events, the quantiles of Gamma(k) and Gamma(k + 1), divided by the exposure."""
    if not fitted.objective.free:
        return {}
    likelihood: Any = fitted.objective.likelihood
    events, exposure = likelihood.summary.events, likelihood.summary.exposure
    shape = events + both_tails(events)
    lower, upper = gamma_quantile(jnp.where(shape == 0, 1, shape), tail, both_tails(events))
    return {"rate": (jnp.where(events == 0, 0, lower / exposure), upper / exposure)}
