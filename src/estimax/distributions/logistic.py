import math

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, parameter
from estimax.distributions.location_scale import LocationScale, mirrored
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log, log1p, softplus
from estimax.numerics.supports import NON_NEGATIVE, REAL


class Logistic(LocationScale):
    """P(X ≤ x) = 1 / (1 + exp(−z)), where z = (x − loc) / scale."""

    loc: Array = parameter(REAL)
    scale: Array = parameter(NON_NEGATIVE)

    def _standard_log_density(self, z: Array) -> Array:
        return z - 2 * softplus(z)

    def _standard_log_survival(self, z: Array) -> Array:
        return -softplus(z)

    def _standard_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return mirrored(log(tail) - log1p(-tail), upper)

    def _standard_moments(self) -> tuple[float, float]:
        return 0, math.pi**2 / 3

    @classmethod
    def guess(cls, summary: Sample, fixed: Params) -> Params:
        loc = fixed.get("loc", summary.mean_and_std()[0])
        distance = summary.average(jnp.abs(summary.values - summary.narrow(loc)))
        return {"loc": loc, "scale": distance / math.log(4)}
