"""Intervals that hold a given share of a posterior."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution
from estimax.inference.belief import Belief
from estimax.intervals.base import Limits, both_tails
from estimax.intervals.hpd import shortest_interval


def central_limits(distribution: Distribution, tail: Array) -> tuple[Array, Array]:
    """The two points of a scalar distribution that each leave out the probability `tail`."""
    shape = distribution.batch_shape
    pair = jax.tree.map(lambda x: x[None], distribution) if shape else distribution
    lower, upper = pair.tail_quantile(tail, both_tails(jnp.zeros(shape)))
    return lower, upper


def equal_tailed(belief: Belief, tail: Array) -> Limits:
    return {name: central_limits(marginal, tail) for name, marginal in belief.marginals().items()}


def hpd(belief: Belief, tail: Array) -> Limits:
    """Each parameter's shortest interval: its highest-density region, if that is in one piece."""
    limits = {}
    for name, marginal in belief.marginals().items():
        lower, upper = shortest_interval(
            marginal, 2 * tail, belief.has_simple_marginals, belief.has_several_peaks
        )
        limits[name] = lower, upper
    return limits


CREDIBLE_METHODS: dict[str, Callable[[Belief, Array], Limits]] = {
    "equal_tailed": equal_tailed,
    "hpd": hpd,
}
"""(belief, tail) → limits that leave out twice the probability `tail`."""
