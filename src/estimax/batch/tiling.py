"""Mapping a function of one dataset over a batch, on every core or accelerator."""

import contextvars
import functools
import math
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from estimax.batch.accelerator import WideKernel
from estimax.batch.devices import Placement, is_resident
from estimax.batch.kernel import Leaf, Outputs, Signature
from estimax.batch.rows import RaggedRows, Rows
from estimax.batch.slabs import SingleKernel, SlabKernel
from estimax.numerics.precision import concrete_float64

_LONG_ROW = 2**16
"""A lone dataset this long is worth reading in place, as a slab is."""

on_progress: contextvars.ContextVar[Callable[[int, int], None] | None] = contextvars.ContextVar(
    "on_progress", default=None
)
"""Set it to be called with (datasets done, datasets in all) as a batch proceeds."""


class Bucket(NamedTuple):
    """Ragged datasets that are padded to one width."""

    datasets: np.ndarray
    width: int


def map_datasets(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    shape: tuple[int, ...],
    buckets: list[Bucket] | None = None,
    fits_each: int = 1,
    placement: Placement | None = None,
) -> Any:
    """`function(*arguments)` for a batch of this `shape`, as a pytree of arrays of rows.

    In the pytree `arguments`, a `Rows` leaf has a row per dataset and any other leaf is shared.
    `RaggedRows` leaves need `buckets`. The same `function` object reuses its compiled kernel.
    If it makes many fits of each dataset, `fits_each` makes tiles and slabs smaller to match.
    """
    leaves, structure = jax.tree.flatten(arguments)
    placement, size = placement or Placement.of(None), math.prod(shape)
    is_ragged = buckets and any(isinstance(leaf, RaggedRows) for leaf in leaves)
    is_single = not shape and all(x.row_length < _LONG_ROW for x in leaves if isinstance(x, Rows))
    kind = WideKernel if placement.is_accelerated else SingleKernel if is_single else SlabKernel
    stays = placement.keeps_results and kind is WideKernel and not is_ragged and size > 0
    results = None
    with concrete_float64():
        for bucket in buckets if buckets and is_ragged else [None]:
            sources = [_source(leaf, bucket) for leaf in leaves]
            described = tuple(Leaf(x.shape, x.dtype, not isinstance(x, Rows)) for x in sources)
            signature = Signature(function, structure, described, fits_each)
            kernel = _kernel(kind, signature)
            results = results or _Results(kernel.outputs, size, stays)
            count = len(bucket.datasets) if bucket else size
            kernel.run(sources, count, placement.devices, functools.partial(results.store, bucket))
        assert results is not None
        return results.finish(placement)


def per_dataset(tree: Any) -> Any:
    """A result of `map_datasets`, as an argument to another call."""
    return jax.tree.map(Rows, tree)


@functools.lru_cache(maxsize=64)
def _kernel(kind: Any, signature: Signature) -> SingleKernel | SlabKernel | WideKernel:
    return kind(signature)


def _source(leaf: Any, bucket: Bucket | None) -> Any:
    if isinstance(leaf, Rows | RaggedRows):
        return leaf.subset(*bucket) if bucket else leaf
    return leaf if is_resident(leaf) else np.asarray(leaf)


class _Results:
    """Collects what the workers compute: on the host, or else in parts that stay on devices."""

    def __init__(self, outputs: Outputs, size: int, stays: bool) -> None:
        self._structure, self._size, self._stays = outputs.structure, size, stays
        self._parts: dict[int, list[jax.Array]] = {}
        self._arrays: list[Any] = [
            np.empty((size, *leaf.shape), leaf.dtype) for leaf in outputs.leaves if not stays
        ]
        self._report, self._done, self._lock = on_progress.get(), 0, threading.Lock()

    def store(self, bucket: Bucket | None, span: range, outputs: list[Any]) -> None:
        if self._stays:
            self._parts[span.start] = outputs
        else:
            part = slice(span.start, span.stop)
            place = bucket.datasets[part] if bucket else part
            if outputs and not isinstance(outputs[0], np.ndarray):
                outputs = jax.device_get(outputs)
            for array, rows in zip(self._arrays, outputs, strict=True):
                array[place] = rows
        if self._report:
            with self._lock:
                self._done += len(span)
                self._report(self._done, self._size)

    def finish(self, placement: Placement) -> Any:
        arrays = self._arrays
        if placement.keeps_results:
            parts = [self._parts[start] for start in sorted(self._parts)] or [arrays]
            parts = jax.device_put(parts, placement.devices[0])
            arrays = parts[0] if len(parts) == 1 else _end_to_end(parts)
        return self._structure.unflatten(arrays)


@jax.jit
def _end_to_end(parts: list[list[jax.Array]]) -> list[jax.Array]:
    return [jnp.concatenate(column) for column in zip(*parts, strict=True)]
