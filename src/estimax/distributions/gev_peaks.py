"""The regular peaks of a GEV likelihood, along the end of its range.

With that end held, the logs of the distances from it are Gumbel. It runs from just below the data,
through infinity, to just above them, and the shape falls all the way.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import Start
from estimax.distributions.grid_peaks import GridPoint, absent, two_highest
from estimax.distributions.gumbel import Gumbel
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log
from estimax.numerics.lanes import redo_where

_FEW, _LEAST_KURTOSIS = 30, 2.0
"""More observations than a few make a second peak only if they fall in clusters."""
_BELOW, _ABOVE, _SPACING, _FARTHEST = 48, 28, 0.35, 2.5
"""The points on each side of the data, their step in log distance, and the greatest, in ranges."""


def range_end_starts(sample: Sample, is_irregular: Callable[[Params], Array]) -> list[Start]:
    least, most = sample.min(sample.values), sample.max(sample.values)

    def point_at(index: Array, _: Params) -> GridPoint:
        side, steps = jnp.where(index < 0, 1.0, -1.0), jnp.where(index < 0, -1 - index, index)
        gap = (most - least) * jnp.exp(_FARTHEST - _SPACING * steps)
        nearest = jnp.where(side > 0, least, most)
        logs = log(jnp.abs(sample.values.astype(float) - nearest) + gap)
        summary = Gumbel.summarize(sample.holding(side * logs))
        gumbel = Gumbel.of(**Gumbel.guess(summary, {}))
        reach = jnp.exp(side * gumbel.loc)
        loc, scale = nearest + side * (reach - gap), gumbel.scale * reach
        params = {"loc": loc, "scale": scale, "shape": side * gumbel.scale}
        height = gumbel.log_likelihood(summary) - sample.sum(logs)
        return GridPoint(params, jnp.where(is_irregular(params), jnp.nan, height))

    mean, std = sample.mean_and_std()
    kurtosis = sample.average(((sample.values - sample.narrow(mean)) / sample.narrow(std)) ** 4)
    has_signs = (std > 0) & ((sample.n < _FEW) | (kurtosis < _LEAST_KURTOSIS))
    none = absent({"loc": mean, "scale": std, "shape": std})
    peaks = redo_where(
        has_signs, lambda: two_highest(point_at, range(-_BELOW, _ABOVE), none), (none, none)
    )
    return [Start(params) for params in peaks]
