"""Tail probabilities of Student's t. Infinite degrees of freedom give the normal."""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from estimax.numerics.elementary import log, log1p
from estimax.numerics.elementwise import as_floats
from estimax.numerics.gamma_functions import HALF_LOG_TWO_PI, log_rising_ratio
from estimax.numerics.log_f import infinite_shape, log_peak_density, lower_tail
from estimax.numerics.survival import log_survival, within_support


@jax.jit
def t_log_sf(df: ArrayLike, x: ArrayLike) -> Array:
    """log P(T > x), which does not underflow and is differentiable in both arguments."""
    df, x = as_floats(df, x)
    df = jnp.minimum(df, infinite_shape(df))
    return within_support(partial(_log_sf, df), x, -jnp.inf, jnp.inf)


def t_cdf(df: ArrayLike, x: ArrayLike) -> Array:
    """P(T ≤ x)."""
    return jnp.exp(t_log_sf(df, jnp.negative(x)))


def _log_sf_and_hazard(df: Array, x: Array) -> tuple[Array, Array]:
    size = jnp.maximum(jnp.abs(x), 1e-20)  # Nearer to 0 nothing changes, but the log is infinite.
    a, b = df / 2, jnp.full_like(df, 0.5)
    both_tails = lower_tail(a, b, -2 * log(size), log_peak_density(a, b))
    hazard = 2 * both_tails.hazard / size
    one_tail = jnp.exp(both_tails.log_probability) / 2
    return (
        jnp.where(x < 0, log1p(-one_tail), both_tails.log_probability - math.log(2)),
        jnp.where(x < 0, hazard * one_tail / (1 - one_tail), hazard),
    )


def _log_density(df: Array, x: Array) -> Array:
    return log_rising_ratio(df / 2, 0.5) - HALF_LOG_TWO_PI - (df + 1) / 2 * log1p(x * x / df)


_log_sf = log_survival("t", _log_sf_and_hazard, _log_density, shapes=1)
