"""Profile likelihood limits: where the best fit at each value has lost z²/2 of log-likelihood."""

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.bernoulli import Bernoulli
from estimax.distributions.successes import Successes
from estimax.inference.maximize import maximize
from estimax.inference.objective import Objective
from estimax.intervals.base import Fitted, Limits
from estimax.intervals.element_limits import element_limits
from estimax.intervals.proportion import is_multinomial
from estimax.models.independent import Independent
from estimax.numerics.normal import normal_quantile


def profile(fitted: Fitted, tail: Array) -> Limits:
    """A MAP fit profiles the log posterior. A limit that cannot be found is NaN."""
    objective, estimate = fitted.objective, fitted.estimate
    if not objective.free:
        return {}
    if is_multinomial(objective.likelihood.model) and objective.prior is None:
        return _each_category(fitted, tail)
    both = element_limits(fitted, -normal_quantile(tail)).value.reshape(2, -1)
    limits, first = {}, 0
    for name in objective.free:
        shape = jnp.shape(estimate.params[name])
        lower, upper = both[:, first : first + math.prod(shape)].reshape(2, *shape)
        limits[name], first = (lower, upper), first + math.prod(shape)
    return limits


def _each_category(fitted: Fitted, tail: Array) -> Limits:
    """Profiling out the other categories leaves a binomial likelihood."""
    likelihood: Any = fitted.objective.likelihood
    total = likelihood.summary.counts.sum()

    def one(count: Array) -> Limits:
        flips = Successes(count, total - count, jnp.zeros(()))
        objective = Objective(Independent(Bernoulli).from_summary(flips, total))
        return profile(Fitted(objective, maximize(objective)[0]), tail)

    return jax.vmap(one)(likelihood.summary.counts)
