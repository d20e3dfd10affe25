"""Tail probabilities of Beta(a, b), each relatively accurate however small."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from estimax.numerics.elementary import expm1, log, log1p, log_ratio
from estimax.numerics.elementwise import as_floats
from estimax.numerics.gamma_functions import log_beta
from estimax.numerics.log_f import log_peak_density, lower_tail
from estimax.numerics.survival import log_survival, within_support


@jax.jit
def beta_log_sf(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """log P(X > x), which does not underflow and is differentiable in every argument."""
    a, b, x = as_floats(a, b, x)
    return within_support(partial(_log_sf, a, b), x, 0, 1)


def beta_sf(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """P(X > x)."""
    return jnp.exp(beta_log_sf(a, b, x))


def beta_cdf(a: ArrayLike, b: ArrayLike, x: ArrayLike) -> Array:
    """P(X ≤ x), the regularised incomplete beta function."""
    return 0 - expm1(beta_log_sf(a, b, x))


def _log_sf_and_hazard(a: Array, b: Array, x: Array) -> tuple[Array, Array]:
    tail = lower_tail(b, a, -log_ratio(x / (1 - x), a / b), log_peak_density(a, b))
    return tail.log_probability, tail.hazard / (x * (1 - x))


def _log_density(a: Array, b: Array, x: Array) -> Array:
    return (a - 1) * log(x) + (b - 1) * log1p(-x) - log_beta(a, b)


_log_sf = log_survival("beta", _log_sf_and_hazard, _log_density, shapes=2)
