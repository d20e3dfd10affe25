"""Mapping a function of one dataset over a batch, on every core or accelerator."""

import contextvars
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from estimax.batch.kernel import Leaf, cached_kernel, tile_rows
from estimax.batch.rows import RaggedRows, Rows
from estimax.batch.threads import core_count, share_out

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
) -> Any:
    """`function(*arguments)` for a batch of this `shape`, as a pytree of NumPy arrays of rows.

    In the pytree `arguments`, a `Rows` leaf has a row per dataset and any other leaf is shared.
    `RaggedRows` leaves need `buckets`. The same `function` object reuses its compiled kernel.
    If it makes many fits of each dataset, `fits_each` makes tiles and slabs smaller to match.
    """
    leaves, structure = jax.tree.flatten(arguments)
    batch = _Batch(function, structure, shape, fits_each)
    with jax.enable_x64(), jax.core.eval_context():
        if not buckets or not any(isinstance(leaf, RaggedRows) for leaf in leaves):
            batch.compute(leaves, None)
        else:
            for datasets, width in buckets:
                batch.compute(
                    [
                        x.subset(datasets, width) if isinstance(x, Rows | RaggedRows) else x
                        for x in leaves
                    ],
                    datasets,
                )
    return batch.output_structure.unflatten(batch.outputs)


def per_dataset(tree: Any) -> Any:
    """A result of `map_datasets`, as an argument to another call."""
    return jax.tree.map(Rows, tree)


class _Batch:
    def __init__(
        self, function: Callable[..., Any], structure: Any, shape: tuple[int, ...], fits_each: int
    ) -> None:
        self.function, self.structure, self.size = function, structure, math.prod(shape)
        self.fits_each, self.is_single = fits_each, not shape
        self.outputs: list[np.ndarray] = []
        self.output_structure: Any = None
        self.done, self.report = [], on_progress.get()

    def compute(self, arguments: list[Any], datasets: np.ndarray | None) -> None:
        """Fill in the outputs of `datasets`, or of all."""
        size = self.size if datasets is None else len(datasets)
        arguments = [x if isinstance(x, Rows) else np.asarray(x) for x in arguments]
        leaves = tuple(Leaf(x.shape, x.dtype, not isinstance(x, Rows)) for x in arguments)
        devices = jax.local_devices()
        platform = devices[0].platform
        tile = 1 if self.is_single else tile_rows(leaves, platform, size, self.fits_each)
        kernel = cached_kernel(self.function, self.structure, leaves, platform, tile)
        if self.output_structure is None:
            self.output_structure = kernel.structure
            self.outputs = [np.empty((self.size, *x.shape), x.dtype) for x in kernel.outputs]

        def work(worker: int, span: range) -> None:
            place = (
                slice(span.start, span.stop)
                if datasets is None
                else datasets[span.start : span.stop]
            )

            def store(number: int, values: np.ndarray) -> None:
                self.outputs[number][place] = values

            kernel.run(arguments, span, size, devices[worker % len(devices)], store)
            if self.report:
                self.done.append(len(span))
                self.report(sum(self.done), self.size)

        # On an accelerator, a second worker transfers one slab while the first computes another.
        workers = max(core_count(), len(devices)) if platform == "cpu" else 2 * len(devices)
        tiles = -(-size // kernel.tile)
        slab = kernel.slab if self.fits_each == 1 else min(kernel.slab, 16 * tile)
        step = min(-(-tiles // workers) * tile, slab) or 1
        spans = [range(start, min(start + step, size)) for start in range(0, size, step)]
        share_out(work, spans, min(workers, len(spans)))
