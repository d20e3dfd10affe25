"""Tail probabilities and quantiles of the standard normal."""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import ndtri
from jax.typing import ArrayLike

from estimax.numerics.elementary import log, log1p
from estimax.numerics.elementwise import as_floats, elementwise, polynomial
from estimax.numerics.gamma_functions import HALF_LOG_TWO_PI

_FAR = 12
# 1 − x P(Z > x) / φ(x) = 1 / x² − 3 / x⁴ + 15 / x⁶ − ...
_MILLS_SERIES = [float(math.prod(range(-3, -2 * n - 2, -2))) for n in range(18)]


def normal_cdf(x: ArrayLike) -> Array:
    """Φ(x), relatively accurate in the lower tail."""
    return 0.5 * lax.erfc(-math.sqrt(0.5) * as_floats(x)[0])


def normal_log_cdf(x: ArrayLike) -> Array:
    """log Φ(x), which does not underflow, and whose derivatives stay accurate far in the tail."""
    return _log_cdf(x)


@jax.jit
def normal_quantile(tail: ArrayLike, upper: ArrayLike = False) -> Array:
    """The x with probability `tail` below it, or above it where `upper` is true."""
    x = ndtri(*as_floats(tail))
    return jnp.where(upper, -x, x)


def _mills_shortfall(x: Array) -> Array:
    """1 − |x| Φ(x) / φ(x) for x ≤ −12."""
    inverse_square = 1 / (x * x)
    return inverse_square * polynomial(_MILLS_SERIES, inverse_square)


def _log_cdf_formula(x: Array) -> Array:
    outer = normal_cdf(-jnp.abs(x))
    far = x < -_FAR
    lower = log(jnp.where(far, (1 - _mills_shortfall(x)) / jnp.abs(x), outer))
    return jnp.where(x > 0, log1p(-outer), lower - jnp.where(far, x * x / 2 + HALF_LOG_TWO_PI, 0))


def _slope_formula(x: Array) -> Array:
    """φ(x) / Φ(x)."""
    near = jnp.exp(-x * x / 2 - HALF_LOG_TWO_PI) / normal_cdf(x)
    return jnp.where(x < -_FAR, -x / (1 - _mills_shortfall(x)), near)


def _slope_of_slope(x: Array) -> Array:
    """−s (s + x) for the slope s. Far in the tail that sum cancels, and the series gives it."""
    slope = _slope(x)
    far = slope * _mills_shortfall(jnp.minimum(x, -_FAR / 2))
    return -slope * jnp.where(x < -_FAR, far, slope + jnp.minimum(x, 40))


_slope = elementwise("normal_log_cdf_slope", _slope_formula, [_slope_of_slope])
_log_cdf = elementwise("normal_log_cdf", _log_cdf_formula, [_slope])
