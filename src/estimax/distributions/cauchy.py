import math

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, parameter
from estimax.distributions.family import Start
from estimax.distributions.heavy_tails import cluster_starts, typical_distance
from estimax.distributions.location_scale import LocationScale, mirrored
from estimax.distributions.medians import rough_median
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log, log1p
from estimax.numerics.supports import NON_NEGATIVE, REAL


class Cauchy(LocationScale):
    """f(x) = 1 / (π scale (1 + z²)), where z = (x − loc) / scale."""

    loc: Array = parameter(REAL)
    scale: Array = parameter(NON_NEGATIVE)

    def _standard_log_density(self, z: Array) -> Array:
        return -log1p(z * z) - math.log(math.pi)

    def _standard_log_survival(self, z: Array) -> Array:
        return log(jnp.arctan2(1, z) / math.pi)

    def _standard_quantile(self, tail: Array, upper: Array | bool) -> Array:
        far = -1 / jnp.tan(math.pi * jnp.minimum(tail, 1 - tail))
        return mirrored(jnp.where(tail == 0.5, 0, jnp.where(tail < 0.5, far, -far)), upper)

    def _standard_moments(self) -> tuple[float, float]:
        return math.nan, math.nan

    @classmethod
    def starts(cls, summary: Sample, fixed: Params, screened: bool) -> list[Start]:
        loc = fixed["loc"] if "loc" in fixed else rough_median(summary)
        if "scale" in fixed:
            guess = {"loc": loc} | fixed
            return [Start(guess), *cluster_starts(cls, summary, guess, fixed, has_signs=True)]
        # With both parameters free there is one peak, unless most of the data share one value.
        scale = typical_distance(summary, loc)
        if screened:
            tied = summary.sum((summary.values == loc) * 1.0)
            scale = jnp.where((2 * tied > summary.n) & (scale > 0), jnp.nan, scale)
        return [Start({"loc": loc, "scale": scale})]
