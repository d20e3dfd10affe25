"""Units that keep squares and second derivatives within the range of floats."""

from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

_ORDINARY, _EXTREME = 2.0**100, 2.0**1000
_EXPONENT_BITS = 0x7FF << 52


def unit_of(size: ArrayLike) -> Array:
    """1 for an ordinary size, zero, infinity or NaN, and else a power of two near the size.

    So dividing by it is exact, and changes nothing for ordinary data. It has no derivative.
    """
    size = lax.stop_gradient(jnp.asarray(size))
    if size.dtype != jnp.float64:
        return jnp.ones(size.shape, float)
    bits = lax.bitcast_convert_type(size, jnp.int64) & _EXPONENT_BITS
    power = lax.bitcast_convert_type(bits, jnp.float64)
    is_extreme = (bits != 0) & (bits != _EXPONENT_BITS)
    is_extreme &= (power > _ORDINARY) | (power < 1 / _ORDINARY)
    return jnp.where(is_extreme, jnp.clip(power, 1 / _EXTREME, _EXTREME), 1)


def norm(blocks: Sequence[Array]) -> Array:
    """The root of the sum of squares, over the blocks and their first axes."""
    unit = unit_of(sum(jnp.abs(block).sum(0) for block in blocks))
    return unit * jnp.sqrt(sum(((block * (1 / unit)[None]) ** 2).sum(0) for block in blocks))
