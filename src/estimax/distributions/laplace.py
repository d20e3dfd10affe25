import math
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, known, parameter
from estimax.distributions.family import ClosedForm
from estimax.distributions.location_scale import LocationScale, mirrored
from estimax.distributions.medians import median
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log, log1p
from estimax.numerics.supports import NON_NEGATIVE, REAL


class Laplace(LocationScale):
    """f(x) = exp(−|x − loc| / scale) / (2 scale).

    The MLE of `loc` is the median, the midpoint where there are two. The likelihood has a kink
    there, so that standard error comes from the expected information.
    """

    loc: Array = parameter(REAL)
    scale: Array = parameter(NON_NEGATIVE)
    has_kink: ClassVar[bool] = True

    def _standard_log_density(self, z: Array) -> Array:
        return -jnp.abs(z) - math.log(2)

    def _standard_log_survival(self, z: Array) -> Array:
        return jnp.where(z > 0, -z - math.log(2), log1p(-0.5 * jnp.exp(jnp.where(z > 0, 0, z))))

    def _standard_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return mirrored(jnp.where(tail < 0.5, log(2 * tail), -log(2 - 2 * tail)), upper)

    def _standard_moments(self) -> tuple[float, float]:
        return 0, 2

    def rounded(self, width: Array) -> "Laplace":
        return _RoundedLaplace.of(loc=self.loc, scale=self.scale, width=width)

    @classmethod
    def closed_form(cls, summary: Sample, fixed: Params) -> ClosedForm:
        loc = fixed["loc"] if "loc" in fixed else median(summary)
        scale = fixed.get("scale", summary.average(jnp.abs(summary.values - summary.narrow(loc))))
        stderr = scale / jnp.sqrt(summary.n)
        return ClosedForm({"loc": loc, "scale": scale}, {"loc": stderr, "scale": stderr})


class _RoundedLaplace(Laplace):
    width: Array = known(NON_NEGATIVE)

    def _standard_log_density(self, z: Array) -> Array:
        rounding = self.width * log1p(jnp.abs(z) / self.width)
        return super()._standard_log_density(z) + rounding
