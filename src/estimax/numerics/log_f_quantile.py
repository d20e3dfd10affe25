"""The root-finder behind the beta, gamma and t quantiles.

It solves log P(V ≤ v) = log p for the log-F distribution. The left side is concave, and all its
derivatives follow from the hazard, so each evaluation buys a step of the fifth order: from the
usual start one or two are enough.
"""

import jax.numpy as jnp
from jax import Array, lax

from estimax.numerics.elementary import log, log1p
from estimax.numerics.elementwise import polynomial
from estimax.numerics.log_f import Tail, log_peak_density, lower_tail

_MOST_STEPS = 20
_ROUNDING = 1000
"""How many units in the last place the noise in an evaluation may reach."""
_LAST_STEP = 0.004
"""A step this small, against the scale on which the tail bends, leaves an error below 1e-13."""


def log_f_quantile(a: Array, b: Array, tail: Array, upper: Array) -> Array:
    """The v with probability `tail` below it, or above it where `upper` is true."""
    mirrored = upper != (tail > 0.5)
    a, b = jnp.where(mirrored, b, a), jnp.where(mirrored, a, b)
    v = _lower_quantile(a, b, jnp.minimum(tail, 1 - tail))
    return jnp.where(mirrored, -v, v)


def _lower_quantile(a: Array, b: Array, p: Array) -> Array:
    log_p, log_peak = log(p), log_peak_density(a, b)
    low, high = _asymptotes(a, b, log_p, log1p(-p), log_peak)
    resolution = _ROUNDING * jnp.finfo(p.dtype).eps

    def unfinished(state: tuple[Array, Array, Array]) -> Array:
        count, _, active = state
        return (count < _MOST_STEPS) & active.any()

    def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        count, v, active = state
        step, size = _step(lower_tail(a, b, v, log_peak, active), log_p)
        moved = jnp.clip(v + step, low, high)
        settled = (size <= _LAST_STEP) | (jnp.abs(moved - v) <= resolution * jnp.abs(v))
        return count + 1, jnp.where(active, moved, v), active & ~settled & jnp.isfinite(moved)

    start = jnp.where(p == 0, low, _start(a, b, log_p, low, high))
    _, v, active = lax.while_loop(unfinished, improve, (jnp.int32(0), start, jnp.isfinite(start)))
    return jnp.where(active, jnp.nan, v)


def _asymptotes(
    a: Array, b: Array, log_p: Array, log_q: Array, log_peak: Array
) -> tuple[Array, Array]:
    """The quantiles of the two exponentials that the density approaches, which bracket the root."""
    log_mean, log_complement = -log1p(b / a), -log1p(a / b)
    low = (log_p + log(a) - log_peak) / a + (1 + b / a) * log_complement
    high = (log_peak - log_q - log(b)) / b - (1 + a / b) * log_mean
    return low, high


def _start(a: Array, b: Array, log_p: Array, low: Array, high: Array) -> Array:
    """Paulson's normal approximation to the cube root of F, or an asymptote where that fails."""
    z = _rough_normal_deviate(log_p)
    a_variance, b_variance = 1 / (9 * a), 1 / (9 * b)
    a_mean, b_mean = 1 - a_variance, 1 - b_variance
    room = a_mean**2 - z**2 * a_variance
    spread = jnp.sqrt(a_variance * b_mean**2 + b_variance * room)
    paulson = 3 * log(room / (a_mean * b_mean + z * spread))
    usable = (a_mean > 0) & (b_mean > 0) & (room > 0)

    # The lower asymptote misses by about `excess`, to first order in the odds.
    excess = jnp.exp(low) * a * (1 + a / b) / (a + 1)
    central = jnp.where(usable, paulson, jnp.where(b < a, high, low))
    return jnp.clip(jnp.where(excess < 0.2, low + excess * (1 + excess), central), low, high)


def _rough_normal_deviate(log_p: Array) -> Array:
    """−Φ⁻¹(p) to within 5e-4 for p ≤ ½ (Abramowitz and Stegun, 26.2.23)."""
    t = jnp.sqrt(-2 * log_p)
    numerator = polynomial([2.515517, 0.802853, 0.010328], t)
    return t - numerator / polynomial([1, 1.432788, 0.189269, 0.001308], t)


def _step(tail: Tail, log_p: Array) -> tuple[Array, Array]:
    """The move towards the root, and its size against the scale on which the tail bends.

    With f the log probability and c = f″ / f′, holding c constant gives a step that is exact for
    both an exponential and a doubly exponential tail. A short one is then corrected for c′ and c″.
    """
    point, hazard = tail.point, tail.hazard
    newton = (log_p - tail.log_probability) / hazard
    bend = jnp.minimum(point.gap - hazard, -1e-30)
    bend_1 = -point.curvature - hazard * bend
    bend_2 = point.curvature * (point.x - point.y) - hazard * (bend**2 + bend_1)

    slope_change = jnp.maximum(bend * newton, -0.98)
    step = log1p(slope_change) / bend
    size = jnp.abs(step) * (1 - bend + jnp.sqrt(jnp.abs(bend_1)))
    residual = step**3 * (bend_1 / 6 + step * (3 * bend * bend_1 + bend_2) / 24)
    correction = residual / (1 + slope_change + bend_1 * step**2 / 2)

    # Past the centre the probability is a complement, known only to an absolute accuracy.
    miss = jnp.abs(log_p - tail.log_probability) * jnp.exp(tail.log_probability)
    in_the_noise = point.is_past_centre & (miss < _ROUNDING * jnp.finfo(miss.dtype).eps)
    return step - jnp.where(size < 1, correction, 0), jnp.where(in_the_noise, 0, size)
