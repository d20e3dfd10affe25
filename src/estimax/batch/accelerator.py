"""An accelerator's way through a batch: one tile in each call, as large as its memory allows.

Each device gets a share of the datasets and two threads, so that one tile is transferred while
another is computed. An array that is already on the device is read where it lies.
"""

import itertools
import math
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array, lax
from jax.extend.core import Jaxpr

from estimax.batch.devices import Device, Devices, free_memory_of, is_out_of_memory, worker_devices
from estimax.batch.kernel import (
    Outputs,
    Signature,
    Store,
    covering,
    cut,
    power_of_two_within,
)
from estimax.batch.rows import Rows
from estimax.numerics.compiler import wide_tiles
from estimax.numerics.programs import equations
from estimax.numerics.threads import share_out

_FEWEST_ROWS, _MOST_ROWS, _MOST_FITS = 2**12, 2**22, 2**26
_MOST_TRANSFER_BYTES = 2**26
_LIVE_ARRAYS, _SOLVER_BYTES = 8, 2**11
"""A dataset is taken to need this many of its widest array at once, and a solver's scalars."""
_PROBE_ROWS = 256


class _Share(NamedTuple):
    """The datasets that one device computes."""

    datasets: range
    device: Device
    arguments: list[Any]
    """On that device, or else `Rows` on the host."""


class WideKernel:
    def __init__(self, signature: Signature) -> None:
        self._signature, self._on_tile = signature, signature.on_tile()
        probe = self._on_tile.trace(*signature.example(_PROBE_ROWS))
        self.outputs = Outputs.of(probe.out_info)
        widest = _widest_bytes(probe.jaxpr.jaxpr) // _PROBE_ROWS
        self._row_bytes = _LIVE_ARRAYS * widest + _SOLVER_BYTES
        self._most_rows = min(_MOST_ROWS, _MOST_FITS // signature.fits_each)
        self._ceiling = _MOST_ROWS
        """Lowered each time that memory runs out."""
        self.on_rows = jax.jit(self._on_rows, static_argnums=0)

    def run(self, arguments: list[Any], size: int, devices: Devices, store: Store) -> None:
        """Compute `size` datasets. Each argument is `Rows`, or an array that they share."""
        if not size:
            return
        shares = [
            _Share(datasets, device, [_moved(x, datasets, device) for x in arguments])
            for datasets, device in _divide(arguments, size, devices).items()
        ]
        tile = min(self._tile_rows(share, arguments) for share in shares)
        turns = itertools.zip_longest(
            *([(s, span) for span in cut(s.datasets, tile)] for s in shares)
        )
        tasks = [task for turn in turns for task in turn if task]
        workers = min(len(worker_devices([share.device for share in shares])), len(tasks))
        share_out(lambda _, task: self._run_span(task[0], task[1], tile, store), tasks, workers)

    def _tile_rows(self, share: _Share, arguments: list[Any]) -> int:
        # Two tiles are under way at once, and half the memory is left for all else.
        rows = min(free_memory_of(share.device) // (4 * self._row_bytes), self._most_rows)
        sources = [x for x in arguments if isinstance(x, Rows)]
        if sent := sum(x.row_length * x.dtype.itemsize for x in sources if not x.is_resident):
            rows = min(rows, _MOST_TRANSFER_BYTES // sent)
        rows, count = power_of_two_within(rows), len(share.datasets)
        if count == 1 or any(x.is_resident for x in sources):
            return -(-count // -(-count // rows))  # equal tiles, which need no padding
        return min(rows, power_of_two_within(max(2 * count - 1, _FEWEST_ROWS)))

    def _run_span(self, share: _Share, span: range, tile: int, store: Store) -> None:
        """In one tile, or in smaller ones if memory runs out."""
        while span:
            rows = min(tile, self._ceiling)
            try:
                outputs = self._run_tile(share, span[:rows], rows)
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
                self._ceiling = max(rows // 4, 1) if rows > 1 else _MOST_ROWS
                if rows == 1:
                    raise MemoryError(
                        f"One dataset does not fit in the free memory of {share.device}. Free "
                        "some, or pass device='cpu'."
                    ) from error
            else:
                store(span[:rows], outputs)
                span = span[rows:]

    def _run_tile(self, share: _Share, span: range, tile: int) -> list[Array]:
        computed = covering(span, tile, share.datasets)
        sent = {
            place: _table(x, computed, share.datasets.stop)
            for place, x in enumerate(share.arguments)
            if isinstance(x, Rows)
        }
        sent = jax.device_put(sent, share.device)
        arrays = [sent.get(place, x) for place, x in enumerate(share.arguments)]
        outputs = self.on_rows(tile, computed.start - share.datasets.start, *arrays)
        if len(span) < tile:
            start = span.start - computed.start
            outputs = [x[start : start + len(span)] for x in outputs]
        return jax.block_until_ready(outputs)

    def _on_rows(self, tile: int, start: Array, *arrays: Array) -> list[Array]:
        """An array with rows holds either just this tile, or the device's whole share."""

        def tile_of(array: Array, shape: tuple[int, ...]) -> Array:
            count = math.prod(array.shape[: array.ndim - len(shape)])
            rows = array.reshape(count, *shape)
            return rows if count == tile else lax.dynamic_slice_in_dim(rows, start, tile)

        pairs = zip(arrays, self._signature.leaves, strict=True)
        with wide_tiles():
            results = self._on_tile(*(x if a.is_shared else tile_of(x, a.shape) for x, a in pairs))
        return jax.tree.leaves(results)


def _widest_bytes(jaxpr: Jaxpr) -> int:
    """Of any array in a traced program, such as observations by categories or by nodes."""
    variables = [*jaxpr.invars, *(x for step in equations(jaxpr) for x in step.outvars)]
    arrays: list[Any] = [x.aval for x in variables if hasattr(x.aval, "dtype")]
    return max((x.size * x.dtype.itemsize for x in arrays), default=0)


def _divide(arguments: list[Any], size: int, devices: Devices) -> dict[range, Device]:
    """As the largest resident array is divided, or else equally."""
    resident = [x for x in arguments if isinstance(x, Rows) and x.is_resident]
    if resident:
        shards = _shards(max(resident, key=lambda rows: rows.row_length))
        if shards and all(shard.device in devices for shard in shards.values()):
            return {datasets: shard.device for datasets, shard in shards.items()}
    shares = cut(range(size), max(-(-size // len(devices)), _FEWEST_ROWS))
    return dict(zip(shares, devices, strict=False))


def _shards(rows: Rows) -> dict[range, Any]:
    """The parts of a resident array, by their datasets. None unless each holds whole datasets."""
    array, rank = rows.array, len(rows.batch_shape)
    shards, step = array.addressable_shards, math.prod(rows.batch_shape[1:])
    if shards[0].data.shape == array.shape:
        return {range(math.prod(rows.batch_shape)): shards[0]}
    if not rank or shards[0].data.shape[1:] != array.shape[1:]:
        return {}
    return {range(x.index[0].start * step, x.index[0].stop * step): x for x in shards}


def _moved(argument: Any, datasets: range, device: Device) -> Any:
    """What a device needs of an argument. Rows on the host wait until their tile's turn."""
    if not isinstance(argument, Rows):
        return jax.device_put(argument, device)
    if not argument.is_resident:
        return argument
    if shard := _shards(argument).get(datasets):
        return jax.device_put(shard.data, device)
    whole = jax.device_put(argument.array, device)
    return whole.reshape(-1, *argument.shape)[datasets.start : datasets.stop]


def _table(source: Rows, span: range, end: int) -> np.ndarray:
    if span.stop <= end:
        return source.read(span.start, span.stop)
    return source.fill(np.empty((len(span), *source.shape), source.dtype), span.start, end)
