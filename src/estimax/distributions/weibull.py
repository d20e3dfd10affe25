from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, parameter, power_law_edge
from estimax.distributions.exponential import cumulative_hazard
from estimax.distributions.extreme_value import CERTAIN_LOG_HAZARD, ExtremeValues
from estimax.distributions.family import Family
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.elementary import expm1, log, log_ratio
from estimax.numerics.exponential_powers import power_variance
from estimax.numerics.gamma_functions import log_gamma
from estimax.numerics.supports import POSITIVE, Support


class Weibull(Family):
    """A lifetime with P(X > x) = exp(−(x / scale)^shape)."""

    shape: Array = parameter(POSITIVE)
    scale: Array = parameter(POSITIVE)
    support: ClassVar[Support] = POSITIVE
    summarizes_censoring: ClassVar[bool] = True
    endless_limits: ClassVar[dict[str, float]] = {"scale": jnp.inf}

    def _log_hazard(self, x: Array) -> Array:
        return self.shape * log_ratio(x, self.scale) - jnp.where(self.scale == jnp.inf, jnp.inf, 0)

    def _at_hazard(self, hazard: Array) -> Array:
        return self.scale * jnp.exp(log(hazard) * (1 / self.shape))

    def log_density(self, x: Array) -> Array:
        return log(self.shape) - log(x) + self._log_hazard(x) + self._log_survival(x)

    def _log_survival(self, x: Array) -> Array:
        return -jnp.exp(self._log_hazard(x))

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return self._at_hazard(cumulative_hazard(tail, upper))

    def _log_prob_outside(self, x: Array) -> Array:
        return power_law_edge(x == 0, self.shape - 1, -log(self.scale))

    def _cdf(self, x: Array) -> Array:
        return -expm1(-jnp.exp(jnp.minimum(self._log_hazard(x), CERTAIN_LOG_HAZARD)))

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return POSITIVE.clip(self._at_hazard(random.exponential(key, shape)))

    def _mean(self) -> Array:
        return self.scale * jnp.exp(log_gamma(1 + 1 / self.shape))

    def _variance(self) -> Array:
        return self.scale**2 * power_variance(1 / self.shape) / self.shape**2

    def _std(self) -> Array:
        return self.scale * jnp.sqrt(power_variance(1 / self.shape)) / self.shape

    def _mode(self) -> Array:
        return self._at_hazard(jnp.maximum(1 - 1 / self.shape, 0))

    @classmethod
    def summarize(cls, sample: Sample) -> ExtremeValues:
        largest = jnp.where(sample.n > 0, sample.max(sample.values), 1)
        logs = log_ratio(sample.values, sample.narrow(largest))
        return ExtremeValues.of(sample.holding(logs), largest)

    def log_likelihood(self, summary: ExtremeValues) -> Array:
        log_jacobian = -summary.total - summary.events * log(summary.origin)
        offset = log_ratio(self.scale, summary.origin)
        return summary.log_likelihood(self.shape, offset) + log_jacobian

    @classmethod
    def guess(cls, summary: ExtremeValues, fixed: Params) -> Params:
        if "shape" in fixed:
            shape, offset = fixed["shape"], summary.best_offset(fixed["shape"])
        else:
            shape, offset = summary.best_rate_and_offset()
        return {"shape": shape, "scale": summary.origin * jnp.exp(offset)}
