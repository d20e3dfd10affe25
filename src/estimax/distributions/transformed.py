"""Distributions of an increasing function of another distribution's draw."""

import abc
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Distribution
from estimax.numerics.derivatives import slope
from estimax.numerics.elementary import log
from estimax.numerics.supports import POSITIVE, Support


class Transformed(Distribution):
    """The distribution of `forward(Y)` for Y from `base`."""

    @property
    @abc.abstractmethod
    def base(self) -> Distribution: ...

    @staticmethod
    @abc.abstractmethod
    def forward(y: Array) -> Array: ...

    @staticmethod
    @abc.abstractmethod
    def inverse(x: Array) -> Array: ...

    def log_density(self, x: Array) -> Array:
        return self.base.log_density(self.inverse(x)) + log(slope(self.inverse, x))

    def _log_survival(self, x: Array) -> Array:
        return self.base._log_survival(self.inverse(x))

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return self.forward(self.base.tail_quantile(tail, upper))

    def _cdf(self, x: Array) -> Array:
        return self.base.cdf(self.inverse(x))

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return self.forward(self.base._draw(key, shape))


class Exponentiated(Transformed):
    """The distribution of exp(Y)."""

    support: ClassVar[Support] = POSITIVE

    @staticmethod
    def forward(y: Array) -> Array:
        return jnp.exp(y)

    @staticmethod
    def inverse(x: Array) -> Array:
        return log(x)
