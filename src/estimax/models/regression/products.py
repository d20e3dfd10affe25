"""Products with a design matrix, held as (k, n).

When the datasets of a batch share a design, each product is one matrix multiplication for them
all. When they do not, a few plain loops beat many tiny multiplications. `vmap` knows which holds.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap

from estimax.numerics.vector import LONGEST_UNROLLED

_LARGEST_PAIR_TABLE, _MOST_PAIRED = 2**21, 64


def _when_shared(shared: Callable[..., Any]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Replace a function by `shared` under a `vmap` that leaves its first argument whole."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        wrapped = custom_vmap(function)

        @wrapped.def_vmap
        def _(_size: int, batched: list[Any], *arguments: Any) -> tuple[Array, bool]:
            axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(batched))
            chosen = function if any(jax.tree.leaves(batched[0])) else shared
            return jax.vmap(chosen, axes)(*arguments), True

        return wrapped

    return decorate


@custom_vmap
def rows_in_use(design: Array, used: Array) -> Array:
    """`used`; or, for a shared design, the rows that any of its datasets uses."""
    return used


@rows_in_use.def_vmap
def _rows_in_batch(_size: int, batched: list[bool], design: Array, used: Array) -> tuple[Any, bool]:
    if not batched[0]:
        in_any = lax.cond(used[0].all(), lambda: used[0], lambda: used.any(0))
        return rows_in_use(design, in_any), False
    return used, batched[1]


def _combine_by_product(columns: Array, coef: Array) -> Array:
    return coef @ columns


@_when_shared(_combine_by_product)
def combine(columns: Array, coef: Array) -> Array:
    """Σⱼ coefⱼ columnⱼ."""
    if len(columns) > LONGEST_UNROLLED:
        return coef @ columns
    return sum((c * x for c, x in zip(coef[1:], columns[1:], strict=True)), coef[0] * columns[0])


def _project_by_product(columns: Array, values: Array) -> Array:
    return values @ columns.T


@_when_shared(_project_by_product)
def project(columns: Array, values: Array) -> Array:
    """The inner product of each column with `values`."""
    return jnp.sum(columns * lax.optimization_barrier(values)[None], 1)


def pair_table(columns: Array) -> Array | None:
    """The elementwise product of every pair of columns, unless that would take much memory."""
    size, length = columns.shape
    if size * (size + 1) // 2 * length > _LARGEST_PAIR_TABLE or size > _MOST_PAIRED:
        return None
    # Row i of the lower triangle has its pairs, so each block is one contiguous product.
    return jnp.concatenate([columns[: i + 1] * columns[i : i + 1] for i in range(size)])


def _symmetric(lower: Any, size: int) -> Array:
    """The matrix whose lower triangle is listed row by row."""
    high, low = np.maximum(*np.indices((size, size))), np.minimum(*np.indices((size, size)))
    places = high * (high + 1) // 2 + low
    if size > LONGEST_UNROLLED:
        return lower[places]
    return jnp.array([[lower[place] for place in row] for row in places.tolist()])


def plain_gram(columns: Array, weights: Array) -> Array:
    """The weighted inner product of every pair of columns."""
    if len(columns) > LONGEST_UNROLLED:
        return (columns * weights[None]) @ columns.T
    return _inner_products(lax.optimization_barrier(columns * weights[None]), columns)


def _inner_products(first: Array, second: Array) -> Array:
    return lax.optimization_barrier(jnp.sum(first[:, None] * second[None], 2))


def unweighted_gram(columns: Array) -> Array:
    is_long = len(columns) > LONGEST_UNROLLED
    return columns @ columns.T if is_long else _inner_products(columns, columns)


def recombine(columns: Array, basis: Array) -> Array:
    """The columns of X `basis`."""
    if len(columns) > LONGEST_UNROLLED:
        return basis.T @ columns
    parts = [
        weights[:, None] * column[None] for weights, column in zip(basis, columns, strict=True)
    ]
    return lax.optimization_barrier(sum(parts[1:], parts[0]))


def _gram_by_product(design: tuple[Array, Array | None], weights: Array) -> Array:
    columns, pairs = design
    if pairs is None:
        return plain_gram(columns, weights)
    return _symmetric(weights @ pairs.T, len(columns))


@_when_shared(_gram_by_product)
def gram(design: tuple[Array, Array | None], weights: Array) -> Array:
    """`plain_gram`, for columns that come with their `pair_table`."""
    return plain_gram(design[0], weights)
