"""Least squares: the closed forms of a normal regression."""

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import block_diag

from estimax.distributions.base import Params
from estimax.distributions.family import ClosedForm
from estimax.distributions.multivariate_normal import MultivariateNormal
from estimax.distributions.normal import Normal
from estimax.models.regression import products
from estimax.models.regression.likelihood import RegressionLikelihood
from estimax.numerics.lanes import anywhere
from estimax.numerics.linalg import factorize, invert_upper, transform
from estimax.numerics.units import norm, unit_of
from estimax.numerics.vector import select

_EPS = float(jnp.finfo(jnp.float64).eps)


def _product(left: Array, right: Array) -> Array:
    return products.recombine(right, left.T)


class LinearLikelihood(RegressionLikelihood):
    @property
    def longest_unit(self) -> float:
        return jnp.inf

    @property
    def unit(self) -> Array:
        return unit_of(self.sample.average(jnp.abs(self.sample.values - self._offset)))

    def _residuals(self, coef: Array) -> Array:
        return self.sample.values - self._eta(coef)

    def _starting_position(self, fixed: Params) -> Array:
        return self.rough

    def closed_form(self, fixed: Params) -> ClosedForm:
        if "coef" in fixed:
            coef = fixed["coef"]
            variance = self._denoised(self._mean_square(self._residuals(coef)), coef)
        else:
            coef, variance = self._least_squares()
            coef = jnp.where(self.metric.is_singular, jnp.nan, coef)
        scatter = self.unit * jnp.sqrt(variance)
        sigma = fixed.get("sigma", scatter)
        spread = _product(self.design.basis, self.metric.root)
        lengths = norm([spread.T])
        directions = spread / lengths[:, None]
        return ClosedForm(
            {"coef": coef, "sigma": sigma},
            {"coef": sigma * lengths, "sigma": sigma / jnp.sqrt(2 * self.n)},
            block_diag(directions @ directions.T, jnp.ones((1, 1))),
            self.n * Normal.of(mu=0.0, sigma=sigma).log_density(scatter),
        )

    def _least_squares(self) -> tuple[Array, Array]:
        """The coefficients, and the `_mean_square` of the residuals."""
        sample, design = self.sample, self.design
        coef = design.coefficients(self.rough)
        residuals = self._residuals(coef)
        first = coef, self._mean_square(residuals)

        def refined() -> tuple[Array, Array]:
            # Fitting the residuals recovers the digits that the first fit lost.
            pull = design.project(sample.weighted(residuals))
            step = self.metric.solve(pull)
            better = coef + design.coefficients(step)
            explained = jnp.sum((pull / self.unit) * (step / self.unit)) / self.n
            variance = jnp.where(explained < (1 - 1e-6) * first[1], first[1] - explained, 0)
            return select(is_delicate, (better, self._denoised(variance, better)), first)

        is_uneven = jnp.sum(self.metric.root**2) * self.n > 100 * len(coef) * design.rows
        is_delicate = is_uneven | (first[1] < 1e-4 * self._mean_square_of_terms(coef))
        return lax.cond(anywhere(is_delicate), refined, lambda: first)

    def ridge_fit(self, prior: MultivariateNormal) -> tuple[MultivariateNormal, Array]:
        """The coefficients' posterior if sigma were 1, and the least penalised sum of squares."""
        sample, design = self.sample, self.design
        gram, whiten = design.gram(sample.frequencies), invert_upper(prior.root)
        penalty = _product(whiten, design.basis)

        def sharpen(_: int, root: Array) -> Array:
            rows = _product(penalty, root)
            precision = _product(root.T, _product(gram, root)) + _product(rows.T, rows)
            return _product(root, factorize(precision).inverse_root())

        def improve(_: int, state: tuple[Array, Array]) -> tuple[Array, Array]:
            residuals, gaps = self._residuals(state[0]), transform(whiten, prior.mu - state[0])
            pull = design.project(sample.weighted(residuals)) + transform(penalty.T, gaps)
            step = transform(root.T, pull)
            squares = sample.sum(residuals**2) + jnp.sum(gaps**2) - jnp.sum(step**2)
            return state[0] + design.coefficients(transform(root, step)), jnp.maximum(squares, 0)

        # Each second turn recovers the digits that the first one lost.
        root = lax.fori_loop(0, 2, sharpen, jnp.eye(len(gram)))
        mu, squares = lax.fori_loop(0, 2, improve, (prior.mu, jnp.zeros(())))
        return prior.of(mu=mu, root=_product(design.basis, root)), squares

    def _mean_square(self, values: Array) -> Array:
        """In squares of `unit`."""
        return self.sample.average((values * (1 / self.unit)) ** 2)

    def _mean_square_of_terms(self, coef: Array) -> Array:
        """Of the terms that add up to η."""
        terms = jnp.sum((coef * self.design.lengths / self.unit) ** 2) / self.design.rows
        has_offset = "offset" in self.sample.known
        return terms + (self._mean_square(jnp.asarray(self._offset)) if has_offset else 0)

    def _denoised(self, variance: Array, coef: Array) -> Array:
        """Zero if the residuals are only rounding."""
        rounding = _EPS**2 * (len(coef) + 1) * self._mean_square_of_terms(coef)
        return jnp.where(variance <= rounding, 0, variance)
