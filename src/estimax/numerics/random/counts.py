"""Poisson, binomial and multinomial draws.

Small means invert the CDF term by term. Large ones use Hörmann's (1993) transformed rejection,
with probabilities in a form that does not cancel. A route that no element needs costs nothing.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from estimax.numerics.elementary import log, log1p
from estimax.numerics.lanes import anywhere
from estimax.numerics.random.rejection import first_accepted
from estimax.numerics.random.streams import Shape, child_key, places, seed_of, uniform_at

_LARGE_MEAN = 32.0
_TERMS_PER_PASS = 8
_NEGLIGIBLE = 1e-18  # a probability too small to move a CDF near 1
_HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def _invert(u: Array, first: Array, ratio: Callable[[Array], Array], wanted: Array) -> Array:
    """The least k with CDF(k) >= u, given P(0) and ratio(k) = (k + 1) P(k + 1) / P(k)."""

    def unfinished(state: tuple[Array, ...]) -> Array:
        k, mass, _, count = state
        return anywhere(wanted & (count == k) & ((mass > _NEGLIGIBLE) | (k == 0)))

    def advance(state: tuple[Array, ...]) -> tuple[Array, ...]:
        k, mass, below, count = state
        for _ in range(_TERMS_PER_PASS):
            below = below + mass
            count = count + (u > below)
            mass, k = mass * ratio(k) * (1 / (k + 1)), k + 1
        return k, mass, below, count

    start = (jnp.float64(0), first, jnp.zeros_like(first), jnp.zeros_like(u))
    return lax.while_loop(unfinished, advance, start)[3]


def _log_poisson(k: Array, rate: Array) -> Array:
    """log P(k) by Stirling's series, for rates so large that a k below 8 hardly ever occurs."""
    inverse = 1 / (k + 1)
    square = inverse * inverse
    stirling = inverse * (1 / 12 - square * (1 / 360 - square * (1 / 1260 - square * (1 / 1680))))
    excess = k + 1 - rate
    deviance = (k + 0.5) * log1p(excess * (1 / rate)) - excess
    return -deviance - stirling - (0.5 * log(rate) + _HALF_LOG_TWO_PI)


def _transformed_rejection(
    seed: Array,
    hat: tuple[Array, Array, Array, Array],
    log_mass: Callable[[Array], Array],
    largest: ArrayLike,
    wanted: Array,
) -> Array:
    """Propose floor((2a / (½ - |U|) + b) U + centre) under a hat of the given height."""
    a, b, centre, height = hat
    whole = jnp.floor(centre)  # added last, so that a huge centre does not round the proposal

    def propose(attempt: Array) -> Array:
        u = uniform_at(seed, 2 * attempt + 1, places(wanted.shape)) - 0.5
        v = uniform_at(seed, 2 * attempt + 2, places(wanted.shape))
        edge = 1 / (0.5 - jnp.abs(u))
        k = whole + jnp.floor((2 * a * edge + b) * u + (centre - whole))
        under = v * height <= jnp.exp(log_mass(k)) * (a * edge * edge + b)
        return jnp.where(under & (k >= 0) & (k <= largest), k, -jnp.inf)

    return first_accepted(propose, wanted)


def poisson(key: Array, rate: ArrayLike, shape: Shape = ()) -> Array:
    """Poisson draws with mean `rate`."""
    seed, rate = seed_of(key), jnp.asarray(rate, jnp.float64)
    small = jnp.broadcast_to((rate >= 0) & (rate < _LARGE_MEAN), shape)
    large = jnp.broadcast_to((rate >= _LARGE_MEAN) & (rate < jnp.inf), shape)
    inverted = _invert(uniform_at(seed, 0, places(shape)), jnp.exp(-rate), lambda _: rate, small)
    b = 0.931 + 2.53 * jnp.sqrt(rate)
    hat = (-0.059 + 0.02483 * b, b, rate + 0.43, 1.1239 + 1.1328 / (b - 3.4))
    accepted = _transformed_rejection(seed, hat, lambda k: _log_poisson(k, rate), jnp.inf, large)
    return jnp.where(small, inverted, accepted)


def binomial(key: Array, trials: ArrayLike, p: ArrayLike, shape: Shape = ()) -> Array:
    """The number of successes in `trials` trials of probability `p`."""
    seed = seed_of(key)
    n, p = jnp.asarray(trials, jnp.float64), jnp.asarray(p, jnp.float64)
    valid = (n >= 0) & (n < jnp.inf) & (n == jnp.floor(n)) & (p >= 0) & (p <= 1)
    rare = jnp.minimum(p, 1 - p)  # the rarer outcome is counted
    mean, odds = n * rare, rare / (1 - rare)
    small = jnp.broadcast_to(valid & (mean < _LARGE_MEAN), shape)
    large = jnp.broadcast_to(valid & (mean >= _LARGE_MEAN), shape)
    first = jnp.exp(n * log1p(-rare))
    inverted = _invert(uniform_at(seed, 0, places(shape)), first, lambda k: (n - k) * odds, small)

    def log_weight(k: Array) -> Array:
        """log P(k) plus a constant: a binomial is two Poisson counts, given their total."""
        return _log_poisson(k, mean) + _log_poisson(n - k, n - mean)

    sd = jnp.sqrt(mean * (1 - rare))
    b = 1.15 + 2.53 * sd
    hat = (-0.0873 + 0.0248 * b + 0.01 * rare, b, mean + 0.5, (2.83 + 5.1 / b) * sd)
    at_mode = log_weight(jnp.floor((n + 1) * rare))
    accepted = _transformed_rejection(seed, hat, lambda k: log_weight(k) - at_mode, n, large)
    count = jnp.where(small, jnp.minimum(inverted, n), accepted)
    return jnp.where(p > 0.5, n - count, count)


def multinomial(key: Array, trials: ArrayLike, p: ArrayLike, shape: Shape = ()) -> Array:
    """Counts of shape `(*shape, K)` for probabilities `p` of shape `(..., K)`.

    Each category takes a binomial share of the trials that the earlier ones left.
    """
    p = jnp.moveaxis(jnp.asarray(p, jnp.float64), -1, 0)
    rest = lax.cumsum(p, reverse=True)
    valid = jnp.all(p >= 0, axis=0) & (jnp.abs(rest[0] - 1) < 1e-6)
    shares = jnp.where(rest > 0, jnp.minimum(p / rest, 1), 0)

    def take(left: Array, category: tuple[Array, Array]) -> tuple[Array, Array]:
        index, share = category
        count = binomial(child_key(key, index), left, share, shape)
        return left - count, count

    total = jnp.broadcast_to(jnp.where(valid, jnp.asarray(trials, jnp.float64), jnp.nan), shape)
    return jnp.moveaxis(lax.scan(take, total, (jnp.arange(len(p)), shares))[1], 0, -1)
