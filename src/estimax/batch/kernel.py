"""A function of one dataset, compiled to work through a slab of datasets tile by tile.

A tile is small enough to stay in a core's cache through every pass of a fit. A slab is large
enough to make the cost of a call negligible. The number of tiles in use is an argument, so no
batch size needs another compilation.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from estimax.batch.rows import ALIGNMENT, Rows, aligned_empty
from estimax.numerics.compiler import tiled_jit

_TILE_ELEMENTS, _MOST_TILE_ROWS, _MOST_TILE_FITS = 2**15, 512, 2**15
_SLAB_ELEMENTS, _MOST_SLAB_ROWS = 2**19, 2**15
_ACCELERATOR_ELEMENTS, _FEWEST_ACCELERATOR_ROWS = 2**25, 2**12


class Leaf(NamedTuple):
    """One array among a function's arguments, as one dataset sees it."""

    shape: tuple[int, ...]
    dtype: np.dtype
    is_shared: bool


def tile_rows(leaves: tuple[Leaf, ...], platform: str, size: int, fits_each: int = 1) -> int:
    """A power of two. An accelerator takes one large tile in each call."""
    if platform == "cpu":
        rows = min(_TILE_ELEMENTS // _row_elements(leaves), _MOST_TILE_ROWS)
        rows = min(rows, _MOST_TILE_FITS // fits_each)
    else:
        rows = min(
            _ACCELERATOR_ELEMENTS // max(_row_elements(leaves), fits_each),
            max(2 * size - 1, _FEWEST_ACCELERATOR_ROWS),
        )
    return 1 << max(rows, 1).bit_length() - 1


def _row_elements(leaves: tuple[Leaf, ...]) -> int:
    return max([1] + [math.prod(leaf.shape) for leaf in leaves if not leaf.is_shared])


class _Workspace(NamedTuple):
    """Buffers that one worker uses again for each slab, which spares it fresh memory pages."""

    inputs: list[np.ndarray]
    outputs: list[Array]


class Kernel:
    def __init__(
        self,
        function: Callable[..., Any],
        structure: Any,
        leaves: tuple[Leaf, ...],
        platform: str,
        tile: int,
    ) -> None:
        self.tile, self._leaves = tile, leaves
        self._per_dataset = [leaf for leaf in leaves if not leaf.is_shared]
        self._idle: dict[Any, list[_Workspace]] = {}
        axes = [None if leaf.is_shared else 0 for leaf in leaves]
        self._on_tile = jax.jit(jax.vmap(lambda *flat: function(*structure.unflatten(flat)), axes))
        like = [
            jax.ShapeDtypeStruct((tile,) * (not x.is_shared) + x.shape, x.dtype) for x in leaves
        ]
        outputs, self.structure = jax.tree.flatten(jax.eval_shape(self._on_tile, *like))
        self.outputs = tuple(Leaf(x.shape[1:], x.dtype, False) for x in outputs)
        rows = min(_SLAB_ELEMENTS // _row_elements(leaves + self.outputs), _MOST_SLAB_ROWS)
        self.slab = tile * max(rows // tile, 1) if platform == "cpu" else tile
        self._on_slab = tiled_jit(self._loop_over_tiles, platform, donate_argnums=0)

    def _loop_over_tiles(
        self, outputs: list[Array], shared: list[Array], flats: list[Array], numbers: Array
    ) -> list[Array]:
        def add_tile(index: Array, outputs: list[Array]) -> list[Array]:
            tiles = []
            for leaf, flat, offset in zip(self._per_dataset, flats, numbers[1:], strict=True):
                length = self.tile * math.prod(leaf.shape)
                tile = lax.dynamic_slice_in_dim(flat, offset + index * length, length)
                tiles.append(tile.reshape(self.tile, *leaf.shape))
            sources = {True: iter(shared), False: iter(tiles)}
            results = self._on_tile(*(next(sources[leaf.is_shared]) for leaf in self._leaves))
            pairs = zip(outputs, jax.tree.leaves(results), strict=True)
            return [lax.dynamic_update_slice_in_dim(a, b, index * self.tile, 0) for a, b in pairs]

        return lax.fori_loop(0, numbers[0], add_tile, outputs)

    def run(
        self,
        arguments: list[Any],
        span: range,
        size: int,
        device: Any,
        store: Callable[[int, np.ndarray], None],
    ) -> None:
        """Compute a `span` of the `size` datasets. `store(number, values)` copies an output."""
        start, stop = span.start, span.stop
        idle = self._idle.setdefault(device, [])
        try:
            space = idle.pop()
        except IndexError:
            space = self._new_workspace(device)
        tiles = -(-(stop - start) // self.tile)
        # A last tile that would run off the end steps back and repeats some datasets.
        first = max(min(start, size - tiles * self.tile), 0)
        last = first + tiles * self.tile
        rows = (argument for argument in arguments if isinstance(argument, Rows))
        windows = [
            source.window(first, last, len(buffer)) or _copied(source, first, last, size, buffer)
            for source, buffer in zip(rows, space.inputs, strict=True)
        ]
        shared = [argument for argument in arguments if not isinstance(argument, Rows)]
        numbers = np.array([tiles, *(offset for _, offset in windows)])
        space.outputs[:] = self._on_slab(
            space.outputs, shared, [flat for flat, _ in windows], numbers
        )
        for number, output in enumerate(space.outputs):
            store(number, np.asarray(output)[start - first : stop - first])
        if self.slab * _row_elements(self._leaves + self.outputs) <= _SLAB_ELEMENTS:
            idle.append(space)

    def _new_workspace(self, device: Any) -> _Workspace:
        lengths = [
            self.slab * math.prod(x.shape) + 2 * ALIGNMENT // x.dtype.itemsize
            for x in self._per_dataset
        ]
        inputs = [
            aligned_empty(n, x.dtype) for n, x in zip(lengths, self._per_dataset, strict=True)
        ]
        zeros = [np.zeros((self.slab, *leaf.shape), leaf.dtype) for leaf in self.outputs]
        return _Workspace(inputs, jax.device_put(zeros, device, may_alias=False))


def _copied(
    source: Rows, first: int, last: int, size: int, buffer: np.ndarray
) -> tuple[np.ndarray, int]:
    """The rows in `buffer`. A part-filled tile repeats its last dataset, which adds no steps."""
    table = buffer[: (last - first) * source.row_length].reshape(last - first, *source.shape)
    real = min(last, size) - first
    table[:real] = source.read(first, first + real)
    table[real:] = table[real - 1]
    return buffer, 0


cached_kernel = functools.lru_cache(maxsize=64)(Kernel)
