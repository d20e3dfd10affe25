"""A batch's bootstraps: each dataset with random numbers of its own, and no call that runs long."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from estimax.batch.job import Job
from estimax.batch.revisit import FittedBatch
from estimax.batch.rows import Rows
from estimax.batch.tiling import on_progress, per_dataset
from estimax.intervals.base import Fitted, Statistic
from estimax.intervals.bootstrap import Refits, Resampling, free_parameters, refit
from estimax.intervals.resamples import content_hash
from estimax.numerics.trees import Static, replace

_ELEMENTS_OF_A_FIT = 32
"""What a fit costs besides its observations, in observations."""
_LONG, _BLOCK, _LEAST_BLOCK = 2**24, 2**21, 16
"""Past `_LONG` observations in all, a dataset's resamples are fitted `_BLOCK` at a time."""


def map_bootstraps(
    batch: FittedBatch,
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    options: Resampling,
    statistic: Statistic | None = None,
) -> Any:
    """`function(fitted, *arguments, options)` for each dataset.

    It bootstraps `statistic`, by default the free parameters. Compiled code cannot be interrupted,
    so a long bootstrap is cut into blocks, which also shares it among the cores.
    """
    job, occurrences = batch.job, _occurrences(batch)
    needs = {"needs_data": True, "needs_cov": True}
    elements = _ELEMENTS_OF_A_FIT + _longest(job)
    is_long = elements * options.resamples > _LONG and len(occurrences) and job.free
    if not is_long or job.placement.is_accelerated:
        options = replace(options, occurrence=Rows(occurrences))
        return batch.map(function, *arguments, options, **needs, fits_each=options.resamples)

    count = max(_BLOCK // elements, _LEAST_BLOCK)
    firsts, results = np.arange(0, options.resamples, count), []
    report, quiet = on_progress.get(), on_progress.set(None)
    try:
        for dataset, occurrence in enumerate(occurrences):
            own = replace(options, occurrence=occurrence)
            blocks = batch.repeated(dataset, len(firsts)).map(
                _block, Static((statistic, count)), Rows(firsts), own, **needs, fits_each=count
            )
            refits = jax.tree.map(lambda x: _end_to_end(x)[None, : options.resamples], blocks)
            own = replace(own, refits=per_dataset(refits))
            results.append(batch.repeated(dataset, 1).map(function, *arguments, own, **needs))
            if report:
                report(len(results), len(occurrences))
    finally:
        on_progress.reset(quiet)
    return jax.tree.map(lambda *rows: np.concatenate(rows), *results)


def _occurrences(batch: FittedBatch) -> np.ndarray:
    """For each dataset, how many identical ones come before it."""
    occurrences = np.zeros(len(batch.is_valid), np.int64)
    if len(occurrences) > 1:
        hashes = np.asarray(batch.map(content_hash, needs_data=True))
        order = np.argsort(hashes, kind="stable")
        ordered = hashes[order]
        occurrences[order] = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    return occurrences


def _longest(job: Job) -> int:
    """The most observed numbers in a dataset."""
    values: Any = job.problem.data.values
    if job.buckets is None:
        return values.row_length
    return max(bucket.width for bucket in job.buckets) * math.prod(values.array.shape[1:])


def _end_to_end(blocks: np.ndarray) -> np.ndarray:
    return np.asarray(blocks).reshape(-1, blocks.shape[-1])


def _block(fitted: Fitted, task: Static, first: Array, options: Resampling) -> Refits:
    statistic, count = task.value
    return refit(fitted, statistic or free_parameters(fitted), options, first, count)
