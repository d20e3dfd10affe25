"""A number that shows whether a dataset, which was read in place, has since been changed."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.models.observations import Observations
from estimax.numerics.random.streams import splitmix64

_LOW_HALF = np.uint64(2**32 - 1)
_MOST_STORED_KEYS = 2**16


def checksum(data: Observations) -> Array:
    """It depends on every bit of every field, and on where each value stands.

    Like the NH hash (Black et al. 1999), it adds a key to each word and multiplies the word's
    halves, which takes one vector multiplication. Integer sums are the same in any order.
    """
    total, used = jnp.zeros((), jnp.uint64), 0
    for field in jax.tree.leaves(data):
        words = _bits(field).ravel() + _keys(used, field.size)
        total += jnp.sum((words & _LOW_HALF) * (words >> np.uint64(32)))
        used += field.size
    return total


def _keys(first: int, count: int) -> Array:
    """Scrambled positions. The barrier makes a tile of datasets compute them only once."""
    keys = splitmix64(jnp.uint64(0), lax.iota(jnp.uint64, count) + np.uint64(first))
    return lax.optimization_barrier(keys) if count <= _MOST_STORED_KEYS else keys


def _bits(field: Array) -> Array:
    if jnp.issubdtype(field.dtype, jnp.floating):
        field = lax.bitcast_convert_type(field, jnp.dtype(f"uint{8 * field.dtype.itemsize}"))
    return field.astype(jnp.uint64)
