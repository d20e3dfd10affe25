"""Families that shift and stretch one standard density."""

import abc
from typing import Any, ClassVar

import jax.numpy as jnp
from jax import Array

from estimax.distributions.base import Params
from estimax.distributions.family import Family
from estimax.numerics import random
from estimax.numerics.elementary import log, reciprocal
from estimax.numerics.supports import REAL, Support
from estimax.numerics.units import unit_of


class LocationScale(Family):
    """X = loc + scale · Z. A subclass describes Z, which by default is symmetric about zero."""

    support: ClassVar[Support] = REAL
    endless_limits: ClassVar[dict[str, float]] = {"loc": jnp.inf}

    @property
    def location_and_scale(self) -> tuple[Array, Array]:
        fields: Any = self
        return fields.loc, fields.scale

    @abc.abstractmethod
    def _standard_log_density(self, z: Array) -> Array: ...

    @abc.abstractmethod
    def _standard_log_survival(self, z: Array) -> Array: ...

    @abc.abstractmethod
    def _standard_quantile(self, tail: Array, upper: Array | bool) -> Array: ...

    @abc.abstractmethod
    def _standard_moments(self) -> tuple[Array | float, Array | float]:
        """The mean and variance of Z."""

    def _standard_cdf(self, z: Array) -> Array:
        return jnp.exp(self._standard_log_survival(-z))

    def _standard_draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return self._standard_quantile(random.uniform(key, shape), False)

    def _standard_mode(self) -> Array | float:
        return 0.0

    def units(self) -> Params:
        return {"loc": unit_of(self.location_and_scale[1])}

    def _standardize(self, x: Array) -> Array:
        loc, scale = self.location_and_scale
        return (x - loc) * reciprocal(scale)

    def _place(self, z: Array | float) -> Array:
        loc, scale = self.location_and_scale
        return loc + jnp.where(scale == 0, 0, scale * z)

    def admits(self, x: Array) -> Array:
        return self.support.contains(x) & (self.location_and_scale[1] != 0)

    def _log_prob_outside(self, x: Array) -> Array:
        """With no scale, all the mass is at the location."""
        return jnp.where(x == self.location_and_scale[0], jnp.inf, -jnp.inf)

    def log_density(self, x: Array) -> Array:
        return self._standard_log_density(self._standardize(x)) - log(self.location_and_scale[1])

    def _log_survival(self, x: Array) -> Array:
        return self._standard_log_survival(self._standardize(x))

    def tail_quantile(self, tail: Array, upper: Array | bool) -> Array:
        return self._place(self._standard_quantile(tail, upper))

    def _cdf(self, x: Array) -> Array:
        loc, scale = self.location_and_scale
        return jnp.where(scale == 0, x >= loc, self._standard_cdf(self._standardize(x)))

    def _draw(self, key: Array, shape: tuple[int, ...]) -> Array:
        return self._place(self._standard_draw(key, shape))

    def _mean(self) -> Array:
        return self._place(self._standard_moments()[0])

    def _variance(self) -> Array:
        return self.location_and_scale[1] ** 2 * self._standard_moments()[1]

    def _std(self) -> Array:
        return self.location_and_scale[1] * jnp.sqrt(self._standard_moments()[1])

    def _mode(self) -> Array:
        return self._place(self._standard_mode())


def mirrored(lower_quantile: Array, upper: Array | bool) -> Array:
    """A symmetric distribution's quantile in the tail asked for."""
    return jnp.where(upper, -lower_quantile, lower_quantile)
