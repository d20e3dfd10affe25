"""Normal, exponential and gamma draws."""

import math

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from estimax.numerics.elementary import log, log1p
from estimax.numerics.random.rejection import first_accepted_when_likely
from estimax.numerics.random.streams import Shape, places, seed_of, uniform_at

# Taylor coefficients of sin(x) / x in x², highest first; exact to rounding for |x| <= π/2.
_SINE_SERIES = [(-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(11))]


def _exponential_at(seed: Array, stream: Array | int, place: Array) -> Array:
    # Barriers cut a long chain of dependent steps into loops that a processor can overlap.
    return lax.optimization_barrier(-log(uniform_at(seed, stream, place)))


def _normal_at(seed: Array, stream: Array | int, place: Array) -> Array:
    """The Box–Muller transform of two consecutive streams. XLA's own sine is not vectorised."""
    radius = jnp.sqrt(2 * _exponential_at(seed, stream, place))
    angle = math.pi * (uniform_at(seed, stream + 1, place) - 0.5)
    square, series = angle * angle, _SINE_SERIES[0]
    for coefficient in _SINE_SERIES[1:]:
        series = series * square + coefficient
    return radius * angle * series


def normal(key: Array, shape: Shape = ()) -> Array:
    """Standard normal draws."""
    return _normal_at(seed_of(key), 0, places(shape))


def exponential(key: Array, shape: Shape = ()) -> Array:
    """Exponential draws of rate 1, never 0."""
    return _exponential_at(seed_of(key), 0, places(shape))


def log_gamma(key: Array, a: ArrayLike, shape: Shape = ()) -> Array:
    """Logs of Gamma(a, 1) draws, which stay finite where a tiny `a` makes the draw underflow.

    Marsaglia and Tsang's (2000) method draws G from Gamma(a + 1), and G U^(1/a) is then Gamma(a).
    Going through a + 1 for every `a` also makes rejections rarer.
    """
    seed, a = seed_of(key), jnp.asarray(a, jnp.float64)
    d = a + 2 / 3
    spread = jnp.sqrt(1 / (9 * d))

    def propose(attempt: Array | int, place: Array, d: Array, spread: Array) -> Array:
        """log(1 + t), for the candidate d (1 + t)³."""
        t = lax.optimization_barrier(spread * _normal_at(seed, 3 * attempt + 1, place))
        log_root = lax.optimization_barrier(log1p(t))
        chance = jnp.exp(3 * d * (log_root - t * (1 - t * (1 / 2 - t * (1 / 3)))))
        return jnp.where(uniform_at(seed, 3 * attempt + 3, place) < chance, log_root, -jnp.inf)

    wanted = jnp.broadcast_to((a > 0) & (a < jnp.inf), shape)
    log_root = first_accepted_when_likely(propose, wanted, d, spread)
    return log(d) + 3 * log_root - _exponential_at(seed, 0, places(shape)) * (1 / a)
