"""A distribution's draws and methods on large arrays, in cache-sized blocks on every core."""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from estimax.numerics.compiler import tiled_jit
from estimax.numerics.precision import call_in_float64, concrete_float64, is_traced
from estimax.numerics.random import child_key
from estimax.numerics.threads import core_count, share_out

_BLOCK, _BLOCKS_PER_CALL = 2048, 32
_SLAB = _BLOCK * _BLOCKS_PER_CALL


def draw(distribution: Any, key: Any, shape: tuple[int, ...]) -> Any:
    """Draws of shape `shape` + the batch's. More rows leave the earlier ones unchanged."""
    whole = (*shape, *distribution.batch_shape)
    rows = max(_BLOCK // max(math.prod(whole[1:]), 1), 1)
    step = max(_SLAB // max(rows * math.prod(whole[1:]), 1), 1)
    if is_traced((distribution, key)):
        return _draw_rows(distribution, key, 0, whole, rows if shape else None)
    if not shape or not _is_worth_sharing(whole[0], rows * step):
        return call_in_float64(_draw_rows, distribution, key, 0, whole, rows if shape else None)
    kernel, slab = _on_one_core(_draw_rows, (3, 4)), (rows * step, *whole[1:])
    return _gather(lambda at: kernel(distribution, key, at // rows, slab, rows), whole[0], slab[0])


@functools.partial(jax.jit, static_argnums=(3, 4))
def _draw_rows(
    distribution: Any, key: Array, first_block: Array, shape: tuple[int, ...], rows: int | None
) -> Array:
    """Each block of `rows` has its own key. With None, there is just one draw of the batch."""
    is_seed = jnp.ndim(key) == 0 and jnp.issubdtype(key.dtype, jnp.integer)
    key = jax.random.key(key) if is_seed else key
    if rows is None:
        return distribution._draw(key, shape)
    block = (min(rows, shape[0]), *shape[1:])
    draws = lax.map(
        lambda number: distribution._draw(child_key(key, number), block),
        first_block + jnp.arange(-(-shape[0] // rows)),
    )
    return draws.reshape(len(draws) * block[0], *draws.shape[2:])[: shape[0]]


def evaluate(method: Callable[..., Array], *arguments: Any) -> np.ndarray:
    """A jitted `method` that works element by element, for NumPy arrays that broadcast."""
    shape = np.broadcast_shapes(*map(np.shape, jax.tree.leaves(arguments)))
    if not _is_worth_sharing(size := math.prod(shape), _SLAB):
        return call_in_float64(method, *arguments)
    flat = jax.tree.map(lambda x: np.broadcast_to(x, shape).ravel() if x.ndim else x, arguments)
    kernel = _on_one_core(_over_blocks, 0)

    def slab_at(start: int) -> Array:
        def part(x: np.ndarray) -> np.ndarray:
            piece = x[start : start + _SLAB] if x.ndim else x
            return np.resize(piece, _SLAB) if x.ndim and len(piece) < _SLAB else piece

        return kernel(method, jax.tree.map(part, flat))

    return _gather(slab_at, size, _SLAB).reshape(shape)


def _over_blocks(method: Callable[..., Array], arguments: tuple[Any, ...]) -> Array:
    def block_at(start: Array) -> Array:
        def part(x: Array) -> Array:
            return lax.dynamic_slice_in_dim(x, start, _BLOCK) if x.ndim else x

        return jnp.broadcast_to(method(*jax.tree.map(part, arguments)), _BLOCK)

    return lax.map(block_at, jnp.arange(0, _SLAB, _BLOCK)).ravel()


def _is_worth_sharing(length: int, slab: int) -> bool:
    return length > slab and jax.default_backend() == "cpu"


@functools.cache
def _on_one_core(function: Callable[..., Array], static: Any) -> Callable[..., Array]:
    return tiled_jit(function, "cpu", static_argnums=static)


def _gather(slab_at: Callable[[int], Array], length: int, slab: int) -> np.ndarray:
    """The first `length` rows of the slabs, end to end."""
    with concrete_float64():
        first = np.asarray(slab_at(0))
        rows = np.empty((length, *first.shape[1:]), first.dtype)
        rows[:slab] = first

        def fill(_: int, start: int) -> None:
            rows[start : start + slab] = np.asarray(slab_at(start))[: length - start]

        share_out(fill, range(slab, length, slab), min(core_count(), (length - 1) // slab))
    return rows
