"""A function of one dataset, and what it becomes on a tile of datasets."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

Store = Callable[[range, list[Any]], None]
"""Takes the outputs for a range of datasets, and copies them if they are on the host."""


class Leaf(NamedTuple):
    """One array among a function's arguments or outputs, as one dataset sees it."""

    shape: tuple[int, ...]
    dtype: np.dtype
    is_shared: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Signature(NamedTuple):
    """All that decides a kernel's code. Neither the data nor the batch's size is part of it."""

    function: Callable[..., Any]
    structure: Any
    leaves: tuple[Leaf, ...]
    fits_each: int

    def on_tile(self) -> Any:
        """The function of the flattened arguments, mapped over a tile and traced once for each."""
        axes = [None if leaf.is_shared else 0 for leaf in self.leaves]
        return jax.jit(jax.vmap(lambda *flat: self.function(*self.structure.unflatten(flat)), axes))

    def example(self, tile: int) -> list[jax.ShapeDtypeStruct]:
        return [
            jax.ShapeDtypeStruct(leaf.shape if leaf.is_shared else (tile, *leaf.shape), leaf.dtype)
            for leaf in self.leaves
        ]


class Outputs(NamedTuple):
    structure: Any
    leaves: tuple[Leaf, ...]

    @staticmethod
    def of(tile_results: Any) -> "Outputs":
        arrays, structure = jax.tree.flatten(tile_results)
        return Outputs(structure, tuple(Leaf(x.shape[1:], x.dtype) for x in arrays))


def widest_row(leaves: Sequence[Leaf]) -> int:
    return max([1] + [leaf.size for leaf in leaves if not leaf.is_shared])


def power_of_two_within(limit: int) -> int:
    return 1 << max(limit, 1).bit_length() - 1


def cut(datasets: range, step: int) -> list[range]:
    return [datasets[start : start + step] for start in range(0, len(datasets), step)]


def covering(span: range, length: int, within: range) -> range:
    """`length` datasets that include `span`. At the end they step back, and some are repeated."""
    first = max(min(span.start, within.stop - length), within.start)
    return range(first, first + length)
