import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.distributions.base import Params, parameter
from estimax.distributions.exponential import cumulative_hazard
from estimax.distributions.extreme_value import CERTAIN_LOG_HAZARD, ExtremeValues
from estimax.distributions.location_scale import LocationScale
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log, log1mexp, reciprocal
from estimax.numerics.supports import NON_NEGATIVE, REAL
from estimax.numerics.units import unit_of


class Gumbel(LocationScale):
    """The limit of maxima: P(X ≤ x) = exp(−exp(−z)), where z = (x − loc) / scale."""

    loc: Array = parameter(REAL)
    scale: Array = parameter(NON_NEGATIVE)

    @staticmethod
    def _standard_log_density(z: Array) -> Array:
        return -z - jnp.exp(-z)

    @staticmethod
    def _standard_log_survival(z: Array) -> Array:
        return jnp.where(z > 40, -z, log1mexp(-jnp.exp(-jnp.clip(z, -40, 40))))

    @staticmethod
    def _standard_cdf(z: Array) -> Array:
        return jnp.exp(-jnp.exp(jnp.minimum(-z, CERTAIN_LOG_HAZARD)))

    @staticmethod
    def _standard_quantile(tail: Array, upper: Array | bool) -> Array:
        return -log(cumulative_hazard(tail, jnp.logical_not(upper)))

    def _standard_moments(self) -> tuple[float, float]:
        return np.euler_gamma, math.pi**2 / 6

    @classmethod
    def summarize(cls, sample: Sample) -> ExtremeValues:
        least = jnp.where(sample.n > 0, sample.min(sample.values), 0)
        return ExtremeValues.of(sample.holding(sample.narrow(least) - sample.values), least)

    def log_likelihood(self, summary: ExtremeValues) -> Array:
        return summary.log_likelihood(reciprocal(self.scale), summary.origin - self.loc)

    @classmethod
    def guess(cls, summary: ExtremeValues, fixed: Params) -> Params:
        if "scale" in fixed:
            return {"loc": summary.origin - summary.best_offset(1 / fixed["scale"])}
        unit = unit_of(summary.total)
        rate, offset = summary.in_units_of(unit).best_rate_and_offset()
        scale, offset = (jnp.where(summary.total < 0, unit * x, 0) for x in (1 / rate, offset))
        return {"loc": summary.origin - offset, "scale": scale}
