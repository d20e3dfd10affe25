from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, parameter
from estimax.distributions.family import ClosedForm, Family
from estimax.distributions.gamma import Gamma, LogMoments
from estimax.distributions.sample import Sample
from estimax.distributions.transformed import Transformed
from estimax.numerics.elementary import expm1, log, log1mexp, reciprocal
from estimax.numerics.gamma_functions import log_rising_ratio
from estimax.numerics.incomplete_gamma import gamma_sf
from estimax.numerics.supports import POSITIVE, Support


class InverseGamma(Family):
    """f(x) = scale^shape x^(−shape − 1) exp(−scale / x) / Γ(shape): 1 / Gamma(shape, scale)."""

    shape: Array = parameter(POSITIVE)
    scale: Array = parameter(POSITIVE)
    support: ClassVar[Support] = POSITIVE
    has_concentration: ClassVar[bool] = True
    endless_limits: ClassVar[dict[str, float]] = {"shape": 0.0, "scale": jnp.inf}

    @property
    def reciprocal(self) -> Gamma:
        return Gamma.of(shape=self.shape, rate=self.scale)

    def log_density(self, x: Array) -> Array:
        return self.reciprocal.log_density(reciprocal(x)) - 2 * log(x)

    def _log_survival(self, x: Array) -> Array:
        return log1mexp(self.reciprocal._log_survival(reciprocal(x)))

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return 1 / self.reciprocal.tail_quantile(tail, jnp.logical_not(upper))

    def _cdf(self, x: Array) -> Array:
        return gamma_sf(self.shape, self.scale / x)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return 1 / self.reciprocal._draw(key, shape)

    def _mean(self) -> Array:
        return self.scale / jnp.maximum(self.shape - 1, 0)

    def _variance(self) -> Array:
        return self._mean() ** 2 / jnp.maximum(self.shape - 2, 0)

    def _std(self) -> Array:
        return self._mean() / jnp.sqrt(jnp.maximum(self.shape - 2, 0))

    def _mode(self) -> Array:
        return self.scale / (self.shape + 1)

    @classmethod
    def summarize(cls, sample: Sample) -> LogMoments:
        return LogMoments.of(sample.holding(1 / sample.values))

    def log_likelihood(self, summary: LogMoments) -> Array:
        log_jacobian = 2 * summary.n * (log(summary.mean) + summary.gap)
        return self.reciprocal.log_likelihood(summary) + log_jacobian

    @classmethod
    def closed_form(cls, summary: LogMoments, fixed: Params) -> ClosedForm | None:
        exact = Gamma.closed_form(summary, _swapped(fixed))
        return exact and ClosedForm(_swapped(exact.params), _swapped(exact.stderr))

    @classmethod
    def guess(cls, summary: LogMoments, fixed: Params) -> Params:
        return _swapped(Gamma.guess(summary, _swapped(fixed)))


def _swapped(params: Params) -> Params:
    """The parameters by the reciprocal's names, or back."""
    return {{"scale": "rate", "rate": "scale"}.get(k, k): value for k, value in params.items()}


class RootInverseGamma(Transformed):
    """A standard deviation whose square is InverseGamma(shape, scale)."""

    shape: Array = parameter(POSITIVE)
    scale: Array = parameter(POSITIVE)
    support: ClassVar[Support] = POSITIVE

    @property
    def base(self) -> InverseGamma:
        return InverseGamma.of(shape=self.shape, scale=self.scale)

    @staticmethod
    def forward(y: Array) -> Array:
        return jnp.sqrt(y)

    @staticmethod
    def inverse(x: Array) -> Array:
        return x * x

    def _mean(self) -> Array:
        # √scale Γ(shape − ½) / Γ(shape)
        a = self.shape - 0.5
        return jnp.where(
            a <= 0, jnp.inf, jnp.sqrt(self.scale / a) / jnp.exp(log_rising_ratio(a, 0.5))
        )

    def _variance(self) -> Array:
        share_left = -expm1(2 * log_rising_ratio(self.shape - 1, 0.5))
        return jnp.where(self.shape <= 1, jnp.inf, self.base._mean() * share_left)

    def _mode(self) -> Array:
        return jnp.sqrt(self.scale / (self.shape + 0.5))
