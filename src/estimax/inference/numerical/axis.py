"""One parameter's unconstrained scale: linear, log or logit, measured from an anchor."""

import math

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from estimax.numerics.elementary import log
from estimax.numerics.supports import Support
from estimax.numerics.units import unit_of

# Squares of these do not overflow.
_LINEAR_REACH, _LOG_REACH = 1e140, 300.0
_REMOTE, _LARGEST = 1e30, 1e307


def log_slope(support: Support, x: Array) -> Array:
    """The log of dx/du, where u is the unconstrained scale."""
    gaps = [jnp.abs(x - edge) for edge in (support.lower, support.upper) if math.isfinite(edge)]
    if len(gaps) == 2:
        return log(gaps[0] * gaps[1] / (support.upper - support.lower))
    return log(gaps[0]) if gaps else jnp.zeros_like(x)


def stretch(t: Array) -> Array:
    """z = 2 sinh t. Even steps in t are even near the peak and geometric in the tails."""
    growth = jnp.exp(t)
    return growth - 1 / growth


def log_stretch_slope(t: Array) -> Array:
    return jnp.abs(t) + jnp.log1p(jnp.exp(-2 * jnp.abs(t)))


def unstretch(z: Array) -> Array:
    half = jnp.abs(z) / 2
    return jnp.sign(z) * jnp.log(half + jnp.where(half > 1e8, half, jnp.sqrt(half * half + 1)))


class Axis(eqx.Module):
    support: Support = eqx.field(static=True)
    """Of one element."""
    anchor: Array
    """The value at position zero, strictly inside the support."""

    @staticmethod
    def of(support: Support, anchor: Array) -> "Axis":
        """For each element of a parameter in `support`."""
        return Axis(Support(support.lower, support.upper), anchor)

    def value(self, position: Array) -> Array:
        return self.support.move(self.anchor, position)

    def position(self, x: Array) -> Array:
        lower, upper = self.support.lower, self.support.upper
        if self.support.is_real_line:
            return x - self.anchor
        up = jnp.log((x - lower) / (self.anchor - lower)) if math.isfinite(lower) else 0
        down = jnp.log((upper - x) / (upper - self.anchor)) if math.isfinite(upper) else 0
        return jnp.asarray(up - down)

    def reach(self, side: int, unit: Array) -> tuple[Array, Array]:
        """On the side of this sign: the position past which a posterior should have next to no
        mass, and the last position at which doubles can describe it."""
        edge = self.support.upper if side > 0 else self.support.lower
        if self.support.is_real_line:
            last = jnp.minimum(_LINEAR_REACH * unit_of(unit), _LARGEST)
            remote = jnp.minimum(_REMOTE * unit, last / 10)
        elif math.isinf(edge):
            remote, last = math.log(_REMOTE), _LOG_REACH
        elif edge == 0:
            remote, last = _LOG_REACH / 2, _LOG_REACH
        else:
            last = jnp.abs(self.position(jnp.asarray(edge - side * math.ulp(edge))))
            remote = 0.9 * last
        return side * jnp.asarray(remote, float), side * jnp.asarray(last, float)
