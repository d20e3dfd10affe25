from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, parameter, power_law_edge
from estimax.distributions.family import ClosedForm, Family
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.derivatives import halley_step
from estimax.numerics.elementary import log, log_excess
from estimax.numerics.gamma_functions import log_minus_digamma
from estimax.numerics.incomplete_gamma import gamma_cdf, gamma_log_sf
from estimax.numerics.quantiles import gamma_quantile
from estimax.numerics.saddle_point import gamma_kernel
from estimax.numerics.supports import POSITIVE, Support


class LogMoments(NamedTuple):
    n: Array
    mean: Array
    gap: Array
    """The mean of the logs less the log of the mean: negative, or zero for constant data."""

    @staticmethod
    def of(sample: Sample, centre: float = 1.0) -> "LogMoments":
        """Elementwise for vector observations. With none, the mean is given as `centre`."""
        n = sample.n
        mean = jnp.where(n > 0, sample.mean_and_std()[0], centre)
        gap = sample.average(log_excess(sample.values, sample.narrow(mean)))
        return LogMoments(n, mean, jnp.where(n > 0, gap, 0))


class Gamma(Family):
    """f(x) = rate^shape x^(shape − 1) exp(−rate · x) / Γ(shape), with mean shape / rate."""

    shape: Array = parameter(POSITIVE)
    rate: Array = parameter(POSITIVE)
    support: ClassVar[Support] = POSITIVE
    has_concentration: ClassVar[bool] = True
    endless_limits: ClassVar[dict[str, float]] = {"shape": jnp.inf, "rate": 0.0}

    def log_density(self, x: Array) -> Array:
        return gamma_kernel(self.shape, self.rate * x) - log(x)

    def _log_survival(self, x: Array) -> Array:
        return gamma_log_sf(self.shape, self.rate * x)

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return gamma_quantile(self.shape, tail, upper) / self.rate

    def _log_prob_outside(self, x: Array) -> Array:
        return power_law_edge(x == 0, self.shape - 1, log(self.rate))

    def _cdf(self, x: Array) -> Array:
        return gamma_cdf(self.shape, self.rate * x)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return POSITIVE.clip(jnp.exp(random.log_gamma(key, self.shape, shape)) / self.rate)

    def _mean(self) -> Array:
        return self.shape / self.rate

    def _variance(self) -> Array:
        return self.shape / self.rate**2

    def _std(self) -> Array:
        return jnp.sqrt(self.shape) / self.rate

    def _mode(self) -> Array:
        return jnp.maximum(self.shape - 1, 0) / self.rate

    @classmethod
    def summarize(cls, sample: Sample) -> LogMoments:
        return LogMoments.of(sample)

    def log_likelihood(self, summary: LogMoments) -> Array:
        return summary.n * (self.log_density(summary.mean) + (self.shape - 1) * summary.gap)

    @classmethod
    def closed_form(cls, summary: LogMoments, fixed: Params) -> ClosedForm | None:
        if "shape" not in fixed:
            return None
        rate = fixed["shape"] / summary.mean
        return ClosedForm({"rate": rate}, {"rate": rate / jnp.sqrt(summary.n * fixed["shape"])})

    @classmethod
    def guess(cls, summary: LogMoments, fixed: Params) -> Params:
        if "rate" in fixed:
            return {"shape": fixed["rate"] * summary.mean}
        # The shape solves log a − ψ(a) = s. Two terms of that series give it to within 2%.
        s = -summary.gap
        shape = (3 - s + jnp.sqrt((s - 3) ** 2 + 24 * s)) / (12 * s)
        for _ in range(2):
            shape = halley_step(lambda a: log_minus_digamma(a) - s, shape)
        shape = fixed.get("shape", shape)
        return {"shape": shape, "rate": shape / summary.mean}
