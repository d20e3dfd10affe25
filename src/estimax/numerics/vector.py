"""A vector that is fast under `vmap`.

A batch of short arrays puts the short axis innermost, where a CPU's vector lanes cannot run. So a
short `Vector` is held as separate scalars, each of which becomes one contiguous array of the
batch. A long one is a single ordinary array.
"""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

LONGEST_UNROLLED = 6


def _elementwise(function: Callable[..., Any]) -> Callable[..., "Vector"]:
    return lambda *operands: Vector.map(function, *operands)


@jax.tree_util.register_pytree_node_class
class Vector:
    """A 1-D array with elementwise arithmetic, held as `parts`: all scalars, or one array."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts = tuple(parts)

    @staticmethod
    def of(*pieces: Any) -> "Vector":
        """The elements of scalars and 1-D arrays, end to end."""
        if sum(jnp.size(piece) for piece in pieces) > LONGEST_UNROLLED:
            return Vector([jnp.concatenate([jnp.ravel(piece) for piece in pieces])])
        rows = [list(piece) if jnp.ndim(piece) else [piece] for piece in pieces]
        return Vector([element for row in rows for element in row])

    @staticmethod
    def map(function: Callable[..., Any], *operands: Any) -> "Vector":
        """Apply an elementwise function to vectors and scalars."""
        count = next(len(x.parts) for x in operands if isinstance(x, Vector))
        columns = [x.parts if isinstance(x, Vector) else (x,) * count for x in operands]
        return Vector([function(*row) for row in zip(*columns, strict=True)])

    @property
    def is_unrolled(self) -> bool:
        return not self.parts or jnp.ndim(self.parts[0]) == 0

    @property
    def array(self) -> Array:
        return jnp.array(self.parts) if self.is_unrolled else self.parts[0]

    def __len__(self) -> int:
        return len(self.parts) if self.is_unrolled else len(self.parts[0])

    def __getitem__(self, index: int | slice) -> Array:
        return jnp.asarray(self.parts[index]) if self.is_unrolled else self.parts[0][index]

    def added_at(self, index: int, change: Array) -> "Vector":
        if not self.is_unrolled:
            return Vector([self.parts[0].at[index].add(change)])
        return Vector(
            [x + change if i == index % len(self) else x for i, x in enumerate(self.parts)]
        )

    def _reduce(self, pairwise: Callable[..., Any], whole: Callable[..., Any], empty: Any) -> Array:
        if not self.parts:
            return jnp.asarray(empty)
        return functools.reduce(pairwise, map(whole, self.parts))

    def sum(self) -> Array:
        return self._reduce(operator.add, jnp.sum, 0.0)

    def max(self) -> Array:
        return self._reduce(jnp.maximum, jnp.max, -jnp.inf)

    def min(self) -> Array:
        return self._reduce(jnp.minimum, jnp.min, jnp.inf)

    def any(self) -> Array:
        return self._reduce(operator.or_, jnp.any, False)

    def all(self) -> Array:
        return self._reduce(operator.and_, jnp.all, True)

    __add__ = __radd__ = _elementwise(operator.add)
    __sub__ = _elementwise(operator.sub)
    __mul__ = __rmul__ = _elementwise(operator.mul)
    __truediv__ = _elementwise(operator.truediv)
    __neg__ = _elementwise(operator.neg)
    __abs__ = _elementwise(jnp.abs)
    __lt__ = _elementwise(operator.lt)
    __gt__ = _elementwise(operator.gt)
    __and__ = _elementwise(operator.and_)
    __or__ = _elementwise(operator.or_)
    __invert__ = _elementwise(jnp.logical_not)

    def tree_flatten(self) -> tuple[tuple[Any, ...], None]:
        return self.parts, None

    @classmethod
    def tree_unflatten(cls, _: None, parts: Sequence[Any]) -> "Vector":
        return cls(parts)


where = _elementwise(jnp.where)
maximum = _elementwise(jnp.maximum)
minimum = _elementwise(jnp.minimum)


def marking(index: Array | int, size: int) -> Vector:
    """True at `index` alone."""
    return Vector.map(jnp.equal, Vector.of(np.arange(size)), index)


def select(condition: Array, chosen: Any, other: Any) -> Any:
    """One of two pytrees of the same structure."""
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, other)
