"""Least squares: the closed form of a normal regression."""

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import block_diag

from estimax.distributions.base import Params
from estimax.distributions.family import ClosedForm
from estimax.models.regression.likelihood import RegressionLikelihood

_EPS = float(jnp.finfo(jnp.float64).eps)


class LinearLikelihood(RegressionLikelihood):
    @property
    def longest_unit(self) -> float:
        return jnp.inf

    def _residuals(self, coef: Array) -> Array:
        return self.sample.values - self._eta(coef)

    def closed_form(self, fixed: Params) -> ClosedForm:
        sample, design = self.sample, self.design
        if "coef" in fixed:
            sigma = self._sigma(fixed["coef"], sample.sum(self._residuals(fixed["coef"]) ** 2), 0.0)
            return ClosedForm({"sigma": sigma}, {"sigma": sigma**2 / (2 * self.n)})
        # Fitting the residuals again recovers the digits that the first fit lost.
        metric, residuals = design.metric(sample.frequencies), self._residuals(self.rough)
        pull = design.project(sample.weighted(residuals))
        step = metric.solve(pull)
        coef = jnp.where(metric.is_singular, jnp.nan, self.rough + design.coefficients(step))
        sigma = self._sigma(coef, sample.sum(residuals**2), jnp.sum(pull * step))
        sigma = fixed.get("sigma", sigma)
        spread, of_sigma = design.basis @ metric.root, sigma**2 / (2 * self.n)
        variances = {"coef": sigma**2 * jnp.sum(spread**2, 1), "sigma": of_sigma}
        covariance = block_diag(sigma**2 * (spread @ spread.T), of_sigma[None, None])
        return ClosedForm({"coef": coef, "sigma": sigma}, variances, covariance)

    def _sigma(self, coef: Array, squares: Array, explained: Array | float) -> Array:
        """From the residual sum of squares. It is zero if the residuals are only rounding."""
        design = self.design
        terms = jnp.sum(coef**2 * jnp.sum(design.columns**2, 1)) / jnp.sum(design.rows)
        if "offset" in self.sample.known:
            terms += self.sample.average(self._offset**2)
        rounding = _EPS**2 * (len(coef) + 1) * terms + 1e-6 * explained / self.n
        variance = (squares - explained) / self.n
        return jnp.sqrt(jnp.where(variance <= rounding, 0, variance))
