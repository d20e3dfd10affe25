"""The kernels of the gamma and Poisson densities, without cancellation at large arguments.

Written the textbook way they subtract terms of size a log a to leave one of size log a. Here the
large terms are cancelled on paper, which leaves Stirling's error and a deviance near zero.
"""

import jax
import jax.numpy as jnp
from jax import Array

from estimax.numerics.elementary import log, log_excess
from estimax.numerics.gamma_functions import HALF_LOG_TWO_PI, stirling_error


@jax.jit
def deviance(count: Array, mean: Array) -> Array:
    """count · log(count / mean) + mean − count, the Poisson log-likelihood lost at `mean`."""
    seen = count > 0
    excess = log_excess(jnp.where(seen, mean, 1), jnp.where(seen, count, 1))
    return jnp.where(seen, -count * excess, mean)


@jax.jit
def gamma_kernel(a: Array, y: Array) -> Array:
    """log(yᵃ e⁻ʸ / Γ(a))."""
    return gamma_kernel_peak(a) + a * log_excess(y, a)


def gamma_kernel_peak(a: Array) -> Array:
    """The greatest value of `gamma_kernel(a, y)`, which it takes at y = a."""
    return 0.5 * log(a) - HALF_LOG_TWO_PI - stirling_error(a)


@jax.jit
def poisson_kernel(count: Array, mean: Array) -> Array:
    """log(mean^count e^−mean / count!)."""
    return poisson_kernel_peak(count) - deviance(count, mean)


def poisson_kernel_peak(count: Array) -> Array:
    """The greatest value of `poisson_kernel(count, mean)`, which it takes at mean = count."""
    safe = jnp.where(count > 0, count, 1)
    return jnp.where(count > 0, -0.5 * log(safe) - HALF_LOG_TWO_PI - stirling_error(safe), 0)
