"""Floats as integers that keep their order."""

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import DTypeLike


def _mirror_negatives(bits: Array) -> Array:
    return jnp.where(bits < 0, bits ^ jnp.iinfo(bits.dtype).max, bits)


def to_rank(x: Array) -> Array:
    """The place of `x` among the floats of its type: neighbours differ by 1."""
    return _mirror_negatives(lax.bitcast_convert_type(x, jnp.dtype(f"int{8 * x.dtype.itemsize}")))


def from_rank(rank: Array, dtype: DTypeLike = jnp.float64) -> Array:
    return lax.bitcast_convert_type(_mirror_negatives(rank), dtype)
