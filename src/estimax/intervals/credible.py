"""Intervals that hold a given share of a posterior."""

from collections.abc import Callable

import jax
from jax import Array

from estimax.inference.posterior import Belief
from estimax.intervals.base import Limits, both_tails


def equal_tailed(belief: Belief, tail: Array) -> Limits:
    limits = {}
    for name, marginal in belief.marginals().items():
        upper = both_tails(marginal._mean())
        lower, upper = jax.tree.map(lambda x: x[None], marginal).tail_quantile(tail, upper)
        limits[name] = lower, upper
    return limits


CREDIBLE_METHODS: dict[str, Callable[[Belief, Array], Limits]] = {"equal_tailed": equal_tailed}
