"""Profiles and tests for a batch in which some regressions may be separated."""

from collections.abc import Callable
from typing import Any

import numpy as np

from estimax.batch.revisit import FittedBatch
from estimax.intervals.base import Fitted
from estimax.intervals.separation import at_supremum, can_separate
from estimax.numerics.status import Status
from estimax.numerics.trees import Static


def has_separated(batch: FittedBatch) -> bool:
    has_no_estimate = np.asarray(batch.estimate.status) == Status.NO_ESTIMATE
    return can_separate(batch.job.model) and bool(has_no_estimate.any())


def map_suprema(batch: FittedBatch, function: Callable[..., Any], *arguments: Any) -> Any:
    """`batch.map`, with stand-ins for separated fits. A batch with none compiles nothing more."""
    if has_separated(batch):
        return batch.map(_at_supremum, Static(function), *arguments)
    return batch.map(function, *arguments)


def _at_supremum(fitted: Fitted, function: Static, *arguments: Any) -> Any:
    return function.value(at_supremum(fitted), *arguments)
