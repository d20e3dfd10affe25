"""The CPU's way through a batch: a thread per core, each on a slab of small tiles.

A tile is small enough to stay in a core's cache through every pass of a fit. A slab is large
enough to make the cost of a call negligible. The number of tiles in use is an argument, so no
batch size needs another compilation.
"""

from collections import Counter
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax

from estimax.batch.devices import Device, Devices, worker_devices
from estimax.batch.kernel import (
    Leaf,
    Outputs,
    Signature,
    Store,
    covering,
    cut,
    power_of_two_within,
    widest_row,
)
from estimax.batch.rows import ALIGNMENT, Rows, aligned_empty
from estimax.numerics.compiler import tiled_jit
from estimax.numerics.programs import equations
from estimax.numerics.threads import share_out

_TILE_ELEMENTS, _MOST_TILE_ROWS, _MOST_TILE_FITS = 2**15, 512, 2**15
_SLAB_ELEMENTS, _MOST_SLAB_ROWS = 2**19, 2**15
_LEAST_SHARE = 2**19
"""The elements of a closed form that take about as long as waking another thread."""
_MOST_COSTLY_TILES, _MOST_COSTLY_ELEMENTS = 16, 2**24
"""In one call, if each dataset takes many fits. They keep progress and Ctrl-C prompt."""

Buffers = dict[str, Any]


class _Packing:
    """`rows` of each output, in one buffer for each dtype. Every array adds to a call's cost."""

    def __init__(self, leaves: tuple[Leaf, ...], rows: int) -> None:
        self._lengths: Counter[str] = Counter()
        self._places: list[tuple[str, int, int, tuple[int, ...]]] = []
        for leaf in leaves:
            name = leaf.dtype.name
            self._places.append((name, self._lengths[name], leaf.size, leaf.shape))
            self._lengths[name] += rows * leaf.size

    def zeros(self) -> Buffers:
        return {name: np.zeros(length, name) for name, length in self._lengths.items()}

    def write(self, buffers: Buffers, results: Any, row: Array | int) -> Buffers:
        buffers = dict(buffers)
        for x, (name, first, size, _) in zip(jax.tree.leaves(results), self._places, strict=True):
            buffers[name] = lax.dynamic_update_slice(buffers[name], x.ravel(), [first + row * size])
        return buffers

    def read(self, buffers: Buffers, start: int, count: int) -> list[np.ndarray]:
        # Ctrl-C ends this wait, but not the one inside `np.asarray`.
        views = {name: np.asarray(x.block_until_ready()) for name, x in buffers.items()}
        stop = start + count
        return [
            views[name][first + start * size : first + stop * size].reshape(count, *shape)
            for name, first, size, shape in self._places
        ]


class SingleKernel:
    """For one dataset, whose fit takes less time than a slab's bookkeeping."""

    def __init__(self, signature: Signature) -> None:
        on_tile = signature.on_tile()
        self.outputs = Outputs.of(jax.eval_shape(on_tile, *signature.example(1)))
        self._packing = packing = _Packing(self.outputs.leaves, 1)
        self._call = tiled_jit(lambda *x: packing.write(packing.zeros(), on_tile(*x), 0), "cpu")

    def run(self, arguments: list[Any], size: int, devices: Devices, store: Store) -> None:
        if size:
            arrays = [x.read(0, 1) if isinstance(x, Rows) else np.asarray(x) for x in arguments]
            with jax.default_device(devices[0]):
                store(range(1), self._packing.read(self._call(*arrays), 0, 1))


class _Workspace(NamedTuple):
    """Buffers that one worker uses again for each slab, which spares it fresh memory pages."""

    inputs: list[np.ndarray]
    outputs: Buffers


class SlabKernel:
    def __init__(self, signature: Signature) -> None:
        self._signature, self._on_tile = signature, signature.on_tile()
        self._per_dataset = [leaf for leaf in signature.leaves if not leaf.is_shared]
        self.tile = _tile_rows(signature)
        traced = self._on_tile.trace(*signature.example(self.tile))
        self.outputs = Outputs.of(traced.out_info)
        widest = widest_row(signature.leaves + self.outputs.leaves)
        self.slab = self.tile * max(min(_SLAB_ELEMENTS // widest, _MOST_SLAB_ROWS) // self.tile, 1)
        is_iterative = any(step.primitive.name == "while" for step in equations(traced.jaxpr.jaxpr))
        self._fewest_tiles = 1 if is_iterative else 1 + _LEAST_SHARE // (self.tile * (widest + 64))
        self._packing = _Packing(self.outputs.leaves, self.slab)
        self._on_slab = tiled_jit(self._loop_over_tiles, "cpu", donate_argnums=0)
        self._idle: dict[Device, list[_Workspace]] = {}
        self._keeps_workspaces = self.slab * widest <= _SLAB_ELEMENTS

    def run(self, arguments: list[Any], size: int, devices: Devices, store: Store) -> None:
        """Compute `size` datasets. Each argument is `Rows`, or an array that they share."""
        rows = [x for x in arguments if isinstance(x, Rows)]
        shared = [np.asarray(x) for x in arguments if not isinstance(x, Rows)]
        workers = worker_devices(devices)
        tiles = max(-(-size // (self.tile * len(workers))), self._fewest_tiles)
        tiles = min(tiles, self.slab // self.tile)
        if self._signature.fits_each > 1:
            each = self.tile * self._signature.fits_each * widest_row(self._signature.leaves)
            tiles = min(tiles, _MOST_COSTLY_TILES, max(_MOST_COSTLY_ELEMENTS // each, 1))
        spans = cut(range(size), self.tile * tiles)
        share_out(
            lambda worker, span: self._run_slab(rows, shared, span, size, workers[worker], store),
            spans,
            min(len(workers), len(spans)),
        )

    def _run_slab(
        self,
        rows: list[Rows],
        shared: list[np.ndarray],
        span: range,
        size: int,
        device: Device,
        store: Store,
    ) -> None:
        idle = self._idle.setdefault(device, [])
        try:
            space = idle.pop()
        except IndexError:
            space = self._new_workspace(device)
        tiles = -(-len(span) // self.tile)
        computed = covering(span, tiles * self.tile, range(size))
        windows = [_window(*pair, computed, size) for pair in zip(rows, space.inputs, strict=True)]
        numbers = np.array([tiles, *(offset for _, offset in windows)])
        flats = [flat for flat, _ in windows]
        space.outputs.update(self._on_slab(space.outputs, shared, flats, numbers))
        store(span, self._packing.read(space.outputs, span.start - computed.start, len(span)))
        if self._keeps_workspaces:
            idle.append(space)

    def _loop_over_tiles(
        self, outputs: Buffers, shared: list[Array], flats: list[Array], numbers: Array
    ) -> Buffers:
        """`numbers` has the count of tiles, then the offset of the first row in each of `flats`."""

        def add_tile(index: Array, outputs: Buffers) -> Buffers:
            tiles = []
            for leaf, flat, offset in zip(self._per_dataset, flats, numbers[1:], strict=True):
                length = self.tile * leaf.size
                tile = lax.dynamic_slice_in_dim(flat, offset + index * length, length)
                tiles.append(tile.reshape(self.tile, *leaf.shape))
            sources = {True: iter(shared), False: iter(tiles)}
            results = self._on_tile(*(next(sources[x.is_shared]) for x in self._signature.leaves))
            return self._packing.write(outputs, results, index * self.tile)

        return lax.fori_loop(0, numbers[0], add_tile, outputs)

    def _new_workspace(self, device: Device) -> _Workspace:
        inputs = [
            aligned_empty(self.slab * leaf.size + 2 * ALIGNMENT // leaf.dtype.itemsize, leaf.dtype)
            for leaf in self._per_dataset
        ]
        return _Workspace(inputs, jax.device_put(self._packing.zeros(), device, may_alias=False))


def _tile_rows(signature: Signature) -> int:
    # Each tile prepares any shared design afresh, so a large one needs many datasets to repay it.
    shared = max([0] + [leaf.size for leaf in signature.leaves if leaf.is_shared])
    elements = max(_TILE_ELEMENTS, min(4 * shared, _SLAB_ELEMENTS))
    rows = min(elements // widest_row(signature.leaves), _MOST_TILE_ROWS)
    return power_of_two_within(min(rows, _MOST_TILE_FITS // signature.fits_each))


def _window(source: Rows, buffer: np.ndarray, span: range, size: int) -> tuple[np.ndarray, int]:
    """A flat array that holds these rows, and their offset in it: in place, or else `buffer`."""
    if window := source.window(span.start, span.stop, len(buffer)):
        return window
    table = buffer[: len(span) * source.row_length].reshape(len(span), *source.shape)
    source.fill(table, span.start, min(span.stop, size))
    return buffer, 0
