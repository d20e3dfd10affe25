"""Uniform draws and derived keys, from ordinary JAX keys.

A key seeds SplitMix64 (Steele, Lea and Flood 2014), whose i-th output is a function of the seed
and i alone. It takes two multiplications where Threefry takes twenty rounds, and it fuses with the
code that uses it.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from estimax.numerics.precision import require_float64

Shape = tuple[int, ...]

_GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)
_STREAM_SPACING = np.uint64(0x6A09E667F3BCC909)  # 2⁶⁴(√2 − 1), whose multiples stay far apart
_BITS_OF_ONE = np.uint64(0x3FF0000000000000)
# A key's draws and its children come from different branches, so they never coincide.
_DRAWS, _CHILDREN = 0, 1


@jax.jit
def splitmix64(seed: Array, index: ArrayLike) -> Array:
    """Output `index`, from 0, of SplitMix64. For one seed, distinct indices never collide."""
    word = seed + (jnp.asarray(index).astype(np.uint64) + np.uint64(1)) * _GOLDEN_STEP
    word = (word ^ (word >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> 27)) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> 31)


def _branch(key: Array, branch: int) -> Array:
    require_float64("Random sampling")
    halves = jax.random.key_data(key).astype(np.uint64)
    if halves.ndim != 1:
        raise ValueError(f"key must be one key, not an array of {halves.shape[:-1]}. Use jax.vmap.")
    seed = jnp.uint64(0)
    for start in range(0, len(halves), 2):
        seed = splitmix64(seed ^ (halves[start] << 32 | halves[start + 1]), branch)
    return seed


def seed_of(key: Array) -> Array:
    """The 64-bit seed from which a key's draws are made."""
    # Without the barrier, XLA would derive the seed again for every draw.
    return lax.optimization_barrier(_branch(key, _DRAWS))


def places(shape: Shape) -> Array:
    """The number of each draw, in row-major order."""
    return lax.iota(np.uint64, math.prod(shape)).reshape(shape)


def uniform_at(seed: Array, stream: ArrayLike, place: Array) -> Array:
    """The uniform draws at these places in one of a seed's numbered streams."""
    offset = jnp.asarray(stream).astype(np.uint64) * _STREAM_SPACING
    word = splitmix64(seed, offset + place.astype(np.uint64))
    one_to_two = lax.bitcast_convert_type(word >> 12 | _BITS_OF_ONE, np.float64)
    return one_to_two - (1 - 2.0**-53)


def uniform(key: Array, shape: Shape = ()) -> Array:
    """Uniform draws on the open interval (0, 1): the midpoints of 2⁵² equal cells."""
    return uniform_at(seed_of(key), 0, places(shape))


def child_key(key: Array, index: ArrayLike) -> Array:
    """An independent key for each 64-bit `index`, such as the number of a replication.

    The result is an ordinary Threefry key, which `jax.random` accepts as well.
    """
    word = splitmix64(_branch(key, _CHILDREN), index)
    halves = (word[..., None] >> np.array([32, 0], np.uint64)).astype(np.uint32)
    return jax.random.wrap_key_data(halves, impl="threefry2x32")


def split(key: Array, count: int = 2) -> tuple[Array, ...]:
    """The first `count` children of a key."""
    return tuple(child_key(key, index) for index in range(count))
