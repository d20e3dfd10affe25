"""A regression's log-likelihood, and its derivatives by the chain rule through η = X coef.

Autodiff takes the derivatives of each observation's term in its own η. The gradient and the
Hessian are then one product with the design each, however many coefficients there are.
"""

from collections.abc import Callable, Collection
from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import Start
from estimax.distributions.sample import Sample
from estimax.models.base import Expansion, Likelihood, Model
from estimax.models.regression import firth
from estimax.models.regression.design import Design, Metric
from estimax.models.regression.firth_peaks import FirthSearch
from estimax.models.regression.responses import Response
from estimax.models.regression.warm_up import warmed_up
from estimax.numerics.derivatives import slope, with_two_slopes
from estimax.numerics.trees import replace
from estimax.numerics.vector import Vector


def family_known(known: dict[str, Any]) -> dict[str, Any]:
    """The known values that belong to the family, such as `trials`."""
    return {name: value for name, value in known.items() if name not in ("X", "offset")}


class RegressionLikelihood(Likelihood):
    response: Response = eqx.field(static=True)
    design: Design
    sample: Sample
    """Without X, and with `offset` among its known values if there is one."""
    prepared: Any
    constant: Array
    rough: Array
    """The position along the design's axes of one weighted least-squares fit."""
    metric: Metric
    """Of that fit."""

    @classmethod
    def of(
        cls, model: Model, response: Response, design: Design, sample: Sample, valid: Array
    ) -> Self:
        sample = replace(sample, known={k: v for k, v in sample.known.items() if k != "X"})
        target, precision = response.linearize(sample)
        pull = target - sample.known.get("offset", 0.0)
        pull = pull if precision is None else jnp.where(precision > 0, precision * pull, 0)
        metric = design.metric(sample, precision)
        rough = metric.solve(design.project(sample.weighted(pull)))
        y, known = sample.values, family_known(sample.known)
        prepared, constant = response.prepare(y, known), sample.sum(response.constant(y, known))
        parts = response, design, sample, prepared, constant, rough, metric
        return cls(model, sample.n, valid, *parts)

    def __call__(self, params: Params) -> Array:
        eta = params["coef"] @ self.design.columns + self._offset
        return self.constant + self.sample.sum(self._kernel(eta, params))

    @property
    def _offset(self) -> Array | float:
        return self.sample.known.get("offset", 0.0)

    def _eta(self, coef: Array) -> Array:
        """Faster than the product in `__call__`, but for forward-mode autodiff only."""
        return self.design.predict(coef) + self._offset

    def _kernel(self, eta: Array, params: Params) -> Array:
        others = {name: value for name, value in params.items() if name != "coef"}
        return self.response.kernel(eta, others, self.prepared)

    def starts(self, fixed: Params, screened: bool) -> list[Start]:
        coef = fixed.get("coef")
        if coef is None:
            position = self._starting_position(fixed)
            coef = jnp.where(self.metric.is_singular, 0, self.design.coefficients(position))
        return [Start({"coef": coef} | self.response.guess(self._eta(coef), self.sample))]

    def _starting_position(self, fixed: Params) -> Array:
        others = {name: fixed.get(name, 2.0) for name in self.model.supports if name != "coef"}
        parts = self.design, self.sample, self.prepared, others
        return warmed_up(self.response, *parts, self.rough, self.valid & ~self.metric.is_singular)

    def filled(self) -> Self:
        sample = self.sample.filled()
        prepared = self.response.prepare(sample.values, family_known(sample.known))
        return replace(self, sample=sample, prepared=prepared)

    @property
    def unit(self) -> Array | float:
        """Of η: see `unit_of`."""
        return 1.0

    @property
    def bases(self) -> dict[str, Array]:
        return {"coef": self.design.basis * self.unit}

    @property
    def longest_unit(self) -> float:
        return 1.0

    @property
    def unidentified(self) -> dict[str, Array]:
        return {"coef": self.metric.is_singular}

    def log_jeffreys(self, params: Params) -> Array:
        eta = params["coef"] @ self.design.columns + self._offset
        return firth.penalty(self.design, self._information(eta))

    def jeffreys_starts(self, first: Params) -> list[Start]:
        search = FirthSearch(
            self.design,
            self.sample,
            self._eta,
            lambda eta: self._kernel(eta, {}),
            self._log_information,
            self.response.logit_units,
        )
        rivals = search.rivals(first["coef"], self.valid & ~self.metric.is_singular)
        return [Start({"coef": coef}) for coef in rivals]

    def _information(self, eta: Array) -> Array:
        return self.sample.weighted(jnp.exp(self._log_information(eta)))

    def _log_information(self, eta: Array) -> Array:
        if len(self.model.supports) > 1:
            raise ValueError("prior='firth' is for Bernoulli, Binomial and Poisson regressions.")
        return self.response.log_information(eta, self.sample.known)

    def expansion(
        self,
        params_at: Callable[[Vector], Params],
        position: Vector,
        free: Collection[str],
        with_jeffreys: bool,
    ) -> Expansion:
        params, sample, design = params_at(position), self.sample, self.design
        eta = self._eta(params["coef"])
        terms, slopes, curvatures = with_two_slopes(
            lambda eta: self._kernel(eta, params), eta, self.unit
        )
        value, gradient = self.constant + sample.sum(terms), design.project(sample.weighted(slopes))
        hessian = design.gram(sample.weighted(curvatures))
        if with_jeffreys:
            penalty = firth.expansion(design, self._information, eta)
            return value + penalty[0], gradient + penalty[1], hessian + penalty[2]
        if len(free) == 1:
            return value, gradient, hessian

        # The family's other parameter has the last coordinate.
        def kernel(step: Array, eta: Array = eta) -> Array:
            return self._kernel(eta, params_at(position.added_at(-1, step)))

        zero = jnp.zeros(())
        _, first, second = with_two_slopes(lambda step: sample.sum(kernel(step)), zero)
        mixed = slope(lambda step: slope(lambda eta: kernel(step, eta), eta, self.unit), zero)
        border = design.project(sample.weighted(mixed))
        hessian = jnp.block([[hessian, border[:, None]], [border[None], second[None, None]]])
        return value, jnp.append(gradient, first), hessian
