from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions import dirichlet_math
from estimax.distributions.base import Params, parameter, power_law_edge
from estimax.distributions.family import Family
from estimax.distributions.gamma import LogMoments
from estimax.distributions.sample import Sample
from estimax.numerics.elementary import log, log1p
from estimax.numerics.incomplete_beta import beta_cdf, beta_log_sf
from estimax.numerics.quantiles import beta_quantile
from estimax.numerics.saddle_point import gamma_kernel, gamma_kernel_peak
from estimax.numerics.supports import POSITIVE, UNIT, Support


class Beta(Family):
    """f(x) = x^(a − 1) (1 − x)^(b − 1) / B(a, b), with mean a / (a + b)."""

    a: Array = parameter(POSITIVE)
    b: Array = parameter(POSITIVE)
    support: ClassVar[Support] = UNIT.interior
    has_concentration: ClassVar[bool] = True
    endless_limits: ClassVar[dict[str, float]] = {"a": jnp.inf, "b": 0.0}

    @property
    def _alpha(self) -> Array:
        return jnp.stack(jnp.broadcast_arrays(self.a, self.b), -1)

    def log_density(self, x: Array) -> Array:
        total = self.a + self.b
        kernels = gamma_kernel(self.a, total * x) + gamma_kernel(self.b, total * (1 - x))
        return kernels - gamma_kernel_peak(total) - log(x) - log1p(-x)

    def _log_survival(self, x: Array) -> Array:
        return beta_log_sf(self.a, self.b, x)

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return beta_quantile(self.a, self.b, tail, upper)

    def _log_prob_outside(self, x: Array) -> Array:
        near, far = jnp.where(x == 0, self.a, self.b), jnp.where(x == 0, self.b, self.a)
        return power_law_edge(UNIT.at_edge(x), near - 1, log(far))

    def _cdf(self, x: Array) -> Array:
        return beta_cdf(self.a, self.b, x)

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return dirichlet_math.draw(key, self._alpha, shape)[..., 0]

    def _mean(self) -> Array:
        return self.a / (self.a + self.b)

    def _variance(self) -> Array:
        total = self.a + self.b
        return (self.a / total) * (self.b / total) / (total + 1)

    def _mode(self) -> Array:
        return dirichlet_math.mode(self._alpha)[..., 0]

    @classmethod
    def summarize(cls, sample: Sample) -> tuple[LogMoments, LogMoments]:
        return LogMoments.of(sample, 0.5), LogMoments.of(sample.holding(1 - sample.values), 0.5)

    def log_likelihood(self, summary: tuple[LogMoments, LogMoments]) -> Array:
        x, rest = summary
        # The smaller of the two means is the one known to full precision.
        flip = x.mean > 0.5
        a, b = jnp.where(flip, self.b, self.a), jnp.where(flip, self.a, self.b)
        at_mean = Beta.of(a=a, b=b).log_density(jnp.minimum(x.mean, rest.mean))
        return x.n * (at_mean + (self.a - 1) * x.gap + (self.b - 1) * rest.gap)

    @classmethod
    def guess(cls, summary: tuple[LogMoments, LogMoments], fixed: Params) -> Params:
        x, rest = summary
        total = -0.5 / (x.mean * x.gap + rest.mean * rest.gap)
        for name, side in (("a", x), ("b", rest)):
            total = fixed[name] / side.mean if name in fixed else total
        return {"a": total * x.mean, "b": total * rest.mean}
