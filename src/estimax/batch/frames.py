"""Results as a tidy table, and as a few lines of text."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from estimax.batch.failures import count_statuses
from estimax.batch.job import Job
from estimax.numerics.status import Status

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, dict[str, np.ndarray]]
"""Each column's values, by parameter."""

_DATASETS_SHOWN = 5


def element_names(job: Job, parameter: str) -> list[str]:
    """ "shape" for a scalar, and "p[red]", "p[green]", ... for a vector."""
    if not job.model.shapes[parameter]:
        return [parameter]
    labels = job.labels.of_parameter(job.model, parameter) or range(job.model.shapes[parameter][0])
    return [f"{parameter}[{label}]" for label in labels]


def _dataset_labels(job: Job, count: int) -> dict[Any, Any]:
    """The columns that identify the first `count` datasets."""
    if job.groups is not None:
        return {
            name: job.groups.get_level_values(i)[:count] for i, name in enumerate(job.groups.names)
        }
    places = (
        np.unravel_index(np.arange(count), job.shape)
        if job.shape and count
        else [np.arange(0)] * len(job.shape)
    )
    return {
        "dataset" if len(places) == 1 else f"dataset_{i}": place for i, place in enumerate(places)
    }


def _table(job: Job, values: dict[str, np.ndarray], count: int) -> np.ndarray:
    """A row for each of the first `count` datasets, with its free parameters' elements in order."""
    size = math.prod(job.shape)
    parts = [
        np.asarray(values[k]).reshape(size, math.prod(job.model.shapes[k]))[:count]
        for k in job.free
    ]
    return np.concatenate([np.zeros((count, 0)), *parts], 1)


def tidy_frame(
    job: Job, columns: Columns, limits: dict[str, Any], n: np.ndarray, status: np.ndarray
) -> "pd.DataFrame":
    """One row per dataset and free parameter."""
    import pandas as pd

    for index, end in enumerate(["lower", "upper"]):
        columns = columns | {end: {name: pair[index] for name, pair in limits.items()}}
    n, status = np.asarray(n), np.asarray(status)
    size, names = status.size, [name for key in job.free for name in element_names(job, key)]
    table = {"parameter": pd.Index(names).take(np.tile(np.arange(len(names)), size))}
    table |= {name: _table(job, values, size).ravel() for name, values in columns.items()}
    table["n"] = n.ravel().repeat(len(names))
    table["status"] = pd.Index([code.name for code in Status]).take(
        status.ravel().repeat(len(names))
    )
    labels = {
        f"{name}_group" if name in table else name: values.repeat(len(names))
        for name, values in _dataset_labels(job, size).items()
    }
    return pd.DataFrame(labels | table, copy=False)


def describe(title: str, job: Job, columns: Columns, n: np.ndarray, status: np.ndarray) -> str:
    """The counts of each status, then "value ± spread" for the first few datasets."""
    counts = ", ".join(f"{count:,} {code.name}" for code, count in count_statuses(status).items())
    n, status = np.asarray(n), np.asarray(status)
    shown = min(status.size, _DATASETS_SHOWN)
    names = [name for key in job.free for name in element_names(job, key)]
    value, spread = (_table(job, values, shown) for values in columns.values())
    labels = _dataset_labels(job, shown)
    rows = [[*map(str, labels), *names[:6], *["..."] * (len(names) > 6), "n", "status"]]
    for i in range(shown):
        cells = [f"{v:.5g} ± {s:.2g}" for v, s in zip(value[i, :6], spread[i, :6], strict=True)]
        ending = [*["..."] * (len(names) > 6), f"{n.flat[i]:.10g}", Status(status.flat[i]).name]
        rows.append([*(str(column[i]) for column in labels.values()), *cells, *ending])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    more = [f"... and {status.size - shown:,} more"] if status.size > shown else []
    heading = f"{title}: {counts or 'no datasets'} ({' ± '.join(columns)})"
    return "\n".join([heading, *lines, *more])
