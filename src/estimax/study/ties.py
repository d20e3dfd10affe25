"""Where a drawn truth lies in a posterior, with ties broken at random.

A discrete posterior ties with its truth. So does a continuous one close to an edge, where draws
and quantiles round to the same few numbers: half of all draws from Gamma(0.001, 0.001) are below
the smallest float. All values that close to an edge count as one, and the truth takes a uniform
place in the probability that they share, so the ranks of a right posterior stay uniform.
"""

import math

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution
from estimax.numerics.supports import Support
from estimax.study.reports import Report

_SMALL, _LARGE = 1e-100, 1e100  # their squares, such as a variance, are still ordinary floats
_RELATIVE_GAP = 1e-12


def truth_rank(posterior: Distribution, truth: Array, uniform: Array) -> Array:
    """The posterior probability below the truth, and the share `uniform` of that tied with it."""
    support = posterior.support
    if support.integer:
        return posterior.cdf(truth) - (1 - uniform) * jnp.exp(posterior.log_prob(truth))
    (low, high), (is_low, is_high) = _resolved_range(support), _near_edges(support, truth)
    below = posterior.cdf(jnp.where(is_low, low, jnp.where(is_high, high, truth)))
    rank = jnp.where(is_low, uniform * below, below + is_high * uniform * (1 - below))
    return jnp.where(jnp.isnan(truth), jnp.nan, rank)


def with_ties_broken(report: Report, truth: Array, rank: Array) -> Report:
    """A limit that ties with the truth near an edge is put on the side that the rank says."""
    assert report.posterior is not None
    support, (below, above) = report.posterior.support, report.tails
    if support.integer:
        return report
    (low, high), (is_low, is_high) = _resolved_range(support), _near_edges(support, truth)
    lower_ties, upper_ties = (
        (is_low & (limit < low)) | (is_high & (limit > high))
        for limit in (report.lower, report.upper)
    )
    lies_above, lies_below = lower_ties & (rank < below), upper_ties & (rank > 1 - above)
    lower = jnp.where(lower_ties, jnp.minimum(report.lower, truth), report.lower)
    upper = jnp.where(upper_ties, jnp.maximum(report.upper, truth), report.upper)
    after, before = jnp.nextafter(truth, jnp.inf), jnp.nextafter(truth, -jnp.inf)
    return report._replace(
        lower=jnp.where(lies_above, after, jnp.where(lies_below, lower.clip(max=before), lower)),
        upper=jnp.where(lies_below, before, jnp.where(lies_above, upper.clip(min=after), upper)),
    )


def _resolved_range(support: Support) -> tuple[float, float]:
    """The part of the support in which floats tell values apart."""

    def inside(edge: float, inward: int) -> float:
        gap = max(_SMALL, _RELATIVE_GAP * abs(edge))
        return -inward * _LARGE if math.isinf(edge) else edge + inward * gap

    return inside(support.lower, 1), inside(support.upper, -1)


def _near_edges(support: Support, truth: Array) -> tuple[Array, Array]:
    """Draws that round to an edge are kept just inside it, so a truth on the edge is no tie."""
    low, high = _resolved_range(support)
    return (support.lower < truth) & (truth < low), (high < truth) & (truth < support.upper)
