"""Negative binomial regression, whose likelihood can have several peaks along its dispersion."""

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.dispersion_peaks import Residuals, dispersion_starts, has_rival_signs
from estimax.distributions.family import Start
from estimax.models.regression.likelihood import RegressionLikelihood


class OverdispersedLikelihood(RegressionLikelihood):
    def starts(self, fixed: Params, screened: bool) -> list[Start]:
        [usual], counts = super().starts(fixed, screened), self.sample.values
        if "size" in fixed:
            return [usual]

        def refit(params: Params, dispersion: Array) -> tuple[Params, Array]:
            coef = params["coef"]
            coef = coef if "coef" in fixed else self._newton_step(coef, dispersion)
            params = {"coef": coef, "size": 1 / dispersion}
            return params, self(params)

        coef = usual.params["coef"]
        poisson = coef if "coef" in fixed else self._newton_step(coef, 0.0)
        at_limit, dispersed = (Residuals.of_counts(counts, self._mean(x)) for x in (poisson, coef))
        has_signs = has_rival_signs(self.sample, at_limit, dispersed, len(coef)) & self.valid
        has_signs &= ~jnp.isnan(usual.params["size"])
        largest = self.sample.max(jnp.maximum(counts, at_limit.sensitivity))
        return dispersion_starts(usual.params, refit, usual.params, largest, has_signs, False)

    def _mean(self, coef: Array) -> Array:
        return jnp.exp(self._eta(coef)) * self.sample.known.get("exposure", 1.0)

    def _newton_step(self, coef: Array, dispersion: Array | float) -> Array:
        counts, mean = self.sample.values, self._mean(coef)
        shrink = 1 / (1 + dispersion * mean)
        curvatures = mean * (1 + dispersion * counts) * shrink**2
        slopes, curvatures = map(self.sample.weighted, ((counts - mean) * shrink, curvatures))
        return coef + self.design.newton_step(slopes, curvatures, reach=3.0)
