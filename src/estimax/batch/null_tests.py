"""Likelihood-ratio tests for a fitted batch."""

from collections.abc import Mapping
from typing import Any

from estimax.batch.arrays import as_floats
from estimax.batch.dense import Field
from estimax.batch.limits import warn_of_missing
from estimax.batch.revisit import FittedBatch
from estimax.batch.separated import map_suprema
from estimax.intervals.likelihood_ratio import LikelihoodRatio, likelihood_ratio_test, null_target
from estimax.numerics.trees import replace


def compare_with_null(batch: FittedBatch, null: Any) -> LikelihoodRatio:
    job, values = batch.job, {}
    if not isinstance(null, Mapping) or not null:
        raise TypeError(f"null must be a dict from any of {job.free} to values, not {null!r}.")
    axes = job.labels.parameter_axes(job.model)
    for key, value in null.items():
        name, index = null_target(key, job.model, job.free, job.element_labels)
        label, support, shape = f"null[{key!r}]", job.model.supports[name], job.model.shapes[name]
        array = axes.values(value, as_floats, name if index is None else None, label)
        if index is not None:
            support, name = replace(support, rank=0), f"{name}[{index}]"
        elif shape and array.shape[-1:] != shape:
            raise ValueError(f"{label} needs {shape[0]} values on its last axis.")
        if name in values or (index is not None and name.partition("[")[0] in null):
            raise ValueError(f"null gives {key!r} twice.")
        support.check(array, label)
        try:
            values[name] = Field(array, support.rank).rows_or_shared(job.shape)
        except ValueError:
            raise ValueError(
                f"{label} needs one value, or one for each dataset of the shape {job.shape}."
            ) from None
    result = map_suprema(batch, likelihood_ratio_test, values)
    why = "The fit under the null failed, or found a higher peak."
    warn_of_missing(batch, result.statistic, "the test", why, stacklevel=3)
    return result
