from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params, parameter
from estimax.distributions.family import ClosedForm
from estimax.distributions.location_scale import LocationScale, mirrored
from estimax.distributions.sample import Sample
from estimax.numerics import random
from estimax.numerics.elementary import reciprocal
from estimax.numerics.gamma_functions import HALF_LOG_TWO_PI
from estimax.numerics.normal import normal_cdf, normal_log_cdf, normal_quantile
from estimax.numerics.supports import NON_NEGATIVE, REAL
from estimax.numerics.units import unit_of


class Moments(NamedTuple):
    n: Array
    mean: Array
    std: Array
    """With divisor n."""

    @property
    def variance(self) -> Array:
        return self.std**2

    def mean_square_about(self, centre: Array) -> Array:
        return self.variance + (self.mean - centre) ** 2


class Normal(LocationScale):
    """f(x) = exp(−(x − mu)² / 2σ²) / (σ √(2π)), where σ is `sigma`, the standard deviation."""

    mu: Array = parameter(REAL)
    sigma: Array = parameter(NON_NEGATIVE)
    endless_limits: ClassVar[dict[str, float]] = {"mu": jnp.inf}

    @property
    def location_and_scale(self) -> tuple[Array, Array]:
        return self.mu, self.sigma

    def units(self) -> Params:
        return {"mu": unit_of(self.sigma)}

    def _standard_log_density(self, z: Array) -> Array:
        return -0.5 * z**2 - HALF_LOG_TWO_PI

    def _standard_log_survival(self, z: Array) -> Array:
        return normal_log_cdf(-z)

    def _standard_cdf(self, z: Array) -> Array:
        return normal_cdf(z)

    def _standard_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return mirrored(normal_quantile(tail), upper)

    def _standard_draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return random.normal(key, shape)

    def _standard_moments(self) -> tuple[float, float]:
        return 0, 1

    @classmethod
    def summarize(cls, sample: Sample) -> Moments:
        n = sample.n
        return Moments(n, *(jnp.where(n > 0, moment, 0) for moment in sample.mean_and_std()))

    def log_likelihood(self, summary: Moments) -> Array:
        distance = summary.std * reciprocal(self.sigma)
        per_observation = self.log_density(summary.mean) - 0.5 * distance**2
        return summary.n * per_observation

    @classmethod
    def closed_form(cls, summary: Moments, fixed: Params) -> ClosedForm:
        mu = fixed.get("mu", summary.mean)
        spread = jnp.hypot(summary.std, summary.mean - mu) if "mu" in fixed else summary.std
        sigma = fixed.get("sigma", spread)
        stderr = sigma / jnp.sqrt(summary.n)
        return ClosedForm({"mu": mu, "sigma": sigma}, {"mu": stderr, "sigma": stderr * 0.5**0.5})

    def draw_summary(self, key: Array, n: Array) -> Moments:
        mean_key, spread_key = random.split(key, 2)
        chi_square = 2 * jnp.exp(random.log_gamma(spread_key, (n - 1) / 2, ()))
        mean = self._place(random.normal(mean_key, ()) / jnp.sqrt(n))
        return Moments(n, mean, jnp.where(n > 1, self.sigma * jnp.sqrt(chi_square / n), 0))
