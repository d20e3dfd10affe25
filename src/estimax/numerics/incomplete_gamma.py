"""Tail probabilities of Gamma(a) with unit rate, each relatively accurate however small."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from estimax.numerics.elementary import expm1, log, log_ratio
from estimax.numerics.elementwise import as_floats
from estimax.numerics.gamma_functions import log_gamma
from estimax.numerics.log_f import infinite_shape, log_peak_density, lower_tail
from estimax.numerics.survival import log_survival, within_support


@jax.jit
def gamma_log_sf(a: ArrayLike, x: ArrayLike) -> Array:
    """log P(X > x), which does not underflow and is differentiable in both arguments."""
    a, x = as_floats(a, x)
    return within_support(partial(_log_sf, a), x, 0, jnp.inf)


def gamma_sf(a: ArrayLike, x: ArrayLike) -> Array:
    """P(X > x)."""
    return jnp.exp(gamma_log_sf(a, x))


def gamma_cdf(a: ArrayLike, x: ArrayLike) -> Array:
    """P(X ≤ x), the regularised lower incomplete gamma function."""
    return 0 - expm1(gamma_log_sf(a, x))


def _log_sf_and_hazard(a: Array, x: Array) -> tuple[Array, Array]:
    infinite = infinite_shape(a)
    tail = lower_tail(infinite, a, -log_ratio(x, a), log_peak_density(a, infinite))
    # So far out, the stand-in for infinity shows, and the hazard is 1 to the last bit.
    eps = jnp.finfo(x.dtype).eps
    remote = (x > eps * infinite) & (eps * x > a) & (a > 0)
    return (
        jnp.where(remote, _log_density(a, x), tail.log_probability),
        jnp.where(remote, 1, tail.hazard / x),
    )


def _log_density(a: Array, x: Array) -> Array:
    return (a - 1) * log(x) - x - log_gamma(a)


_log_sf = log_survival("gamma", _log_sf_and_hazard, _log_density, shapes=1)
