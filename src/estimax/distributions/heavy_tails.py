"""Starting values for Cauchy and Student t, whose sample moments say little."""

import jax
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import Family
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log
from estimax.numerics.trees import replace

_MOST_CANDIDATES, _MOST_CLUSTERS = 64, 4
_DEPTH = 8.0
"""A cluster that fits this much worse than the best has no bearing on an interval."""


def typical_distance(sample: Sample, centre: Array) -> Array:
    """The geometric mean distance from `centre` of the observations not on it, or else 0."""
    distances = jnp.abs(sample.values - sample.narrow(centre))
    away = sample.only(distances > 0)
    return jnp.where(away.n > 0, jnp.exp(away.average(log(distances))), 0)


def likeliest_clusters(family: type[Family], sample: Sample, params: Params) -> list[Params]:
    """`params` with `loc` on the likeliest of the first observations that lie apart, or NaN.

    With a small fixed scale, every cluster of observations makes its own peak.
    """
    order = jnp.argsort(sample.frequencies == 0)[:_MOST_CANDIDATES]
    candidates, centred = sample.values[order].astype(float), family.of(**params)
    heights = jax.lax.map(lambda loc: replace(centred, loc=loc).log_likelihood(sample), candidates)
    is_left, locations = heights > jnp.nanmax(heights) - _DEPTH, []
    for _ in range(_MOST_CLUSTERS):
        loc = candidates[jnp.argmax(jnp.where(is_left, heights, -jnp.inf))]
        locations.append(jnp.where(is_left.any(), loc, jnp.nan))
        is_left &= jnp.abs(candidates - loc) > 2 * params["scale"]
    return [params | {"loc": loc} for loc in locations]
