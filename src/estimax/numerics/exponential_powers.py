"""Moments of (Eᵗ − 1) / t for a standard exponential E, which tends to log E as t → 0."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from estimax.numerics.elementary import expm1
from estimax.numerics.elementwise import polynomial
from estimax.numerics.gamma_functions import log_gamma

# log Γ(1 + t) = −γt + Σ ζ(k) (−t)ᵏ / k, for k = 2, 3, ...
_ZETA = [
    1.6449340668482264,
    1.2020569031595942,
    1.0823232337111381,
    1.03692775514337,
    1.0173430619844492,
    1.008349277381923,
    1.0040773561979444,
]
_SERIES = [zeta * (-1) ** k / k for k, zeta in enumerate(_ZETA, start=2)]
_SMALL = 0.01


def exprel(x: Array) -> Array:
    """(eˣ − 1) / x, which is 1 at zero."""
    tiny = jnp.abs(x) < 1e-8
    return jnp.where(tiny, 1 + x / 2, expm1(x) / jnp.where(tiny, 1, x))


def power_mean(t: Array) -> Array:
    """(Γ(1 + t) − 1) / t."""
    near_zero = t * polynomial(_SERIES, t) - np.euler_gamma
    slope = jnp.where(jnp.abs(t) < _SMALL, near_zero, log_gamma(1 + t) / t)
    return slope * exprel(slope * t)


def power_variance(t: Array) -> Array:
    """(Γ(1 + 2t) − Γ(1 + t)²) / t²."""
    near_zero = 4 * polynomial(_SERIES, 2 * t) - 2 * polynomial(_SERIES, t)
    direct = (log_gamma(1 + 2 * t) - 2 * log_gamma(1 + t)) / t**2
    spread = jnp.where(jnp.abs(t) < _SMALL, near_zero, direct)
    return jnp.exp(2 * log_gamma(1 + t)) * spread * exprel(spread * t**2)
