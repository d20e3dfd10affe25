"""The distribution of v = log((Gₐ / a) / (G_b / b)), for independent gamma variables G.

This is the log of an F ratio, and the one place where tail probabilities are computed:

- for x ~ Beta(a, b), v = logit x − log(a / b);
- for x ~ Gamma(a), v = log(x / a) and b is infinite;
- for Student's t, v = log t², a = ½ and b = df / 2.

Its density is log-concave with the mode at 0, and −v has the same law with a and b exchanged.

The tail beyond the centre is computed directly and the other as its complement. That costs nothing
unless a shape s is tiny: the complement is then about s, and its relative error about 2e-14 / s.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from estimax.numerics.beta_tail_ratio import BetaPoint, kernel_to_tail_ratio
from estimax.numerics.elementary import expm1, log, log1mexp, log1p_minus_x
from estimax.numerics.gamma_functions import HALF_LOG_TWO_PI, stirling_error


class Tail(NamedTuple):
    log_probability: Array
    hazard: Array
    """The density of v over the probability."""
    point: BetaPoint


def infinite_shape(like: Array) -> Array:
    """A shape that rounding cannot tell from infinity, and whose square does not overflow."""
    return jnp.full_like(like, float(jnp.finfo(like.dtype).max) ** (1 / 3))


def log_peak_density(a: Array, b: Array) -> Array:
    """The log density at v = 0."""
    errors = stirling_error(a + b) - stirling_error(a) - stirling_error(b)
    return 0.5 * log(a * (b / (a + b))) - HALF_LOG_TWO_PI + errors


def lower_tail(a: Array, b: Array, v: Array, log_peak: Array, wanted: Array | bool = True) -> Tail:
    """P(V ≤ v) for finite v, with a log that is relatively accurate on both sides of the mode."""
    point, log_drop = _locate(a, b, v)
    log_density = log_peak + log_drop
    past_centre = point.is_past_centre
    ratio = kernel_to_tail_ratio(point.mirrored(past_centre), wanted)
    log_outer = jnp.minimum(log_density - log(ratio), 0)
    log_inner = log1mexp(log_outer)
    return Tail(
        jnp.where(past_centre, log_inner, log_outer),
        jnp.where(past_centre, jnp.exp(log_density - log_inner), ratio),
        point,
    )


def _locate(a: Array, b: Array, v: Array) -> tuple[BetaPoint, Array]:
    """The beta point at v, and the log of the density there over the density at the mode."""
    above = v > 0
    a, b, v = jnp.where(above, b, a), jnp.where(above, a, b), jnp.where(above, -v, v)
    # In shares of a + b, so that an infinite shape does not underflow the derivatives.
    a_share, b_share = a / (a + b), b / (a + b)
    weight = a_share * jnp.exp(v)
    inverse = 1 / (weight + b_share)

    # x and y over their values at the mode are 1 + x_change and 1 + y_change.
    fall = expm1(v) * inverse
    x_change, y_change = b_share * fall, -a_share * fall
    point = BetaPoint(a, b, weight * inverse, b_share * inverse, -a * x_change)
    far = x_change < -0.5
    x_term = jnp.where(far, v + log(inverse) - x_change, log1p_minus_x(x_change))
    return point.mirrored(above), a * x_term + b * log1p_minus_x(y_change)
