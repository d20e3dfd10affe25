"""Putting a labelled argument's entries in the order of the axes that it broadcasts against."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from estimax.labels.axes import Axis, AxisLabels, as_index, is_default

if TYPE_CHECKING:
    import pandas as pd


def aligned(
    array: Any, labels: AxisLabels, axes: Sequence[Axis], argument: str, rank: int = 0
) -> Any:
    """`array`, with these `labels`, in the order of `axes`. The last `rank` are a vector's own.

    Last axes pair off, as in NumPy's broadcasting, except that a single column goes along the
    axis that has its labels. An array that is already in order is not copied.
    """
    if not labels:
        return array
    is_one_column = not rank and len(labels) == 2 and array.shape[-1] == 1
    if is_one_column and not (len(axes) > 1 and axes[-1].length == 1):
        array, labels = array[:, 0], labels[:1]
    is_column = len(labels) == array.ndim == rank + 1 and len(axes) > len(labels)
    if is_column:
        outer, last = axes[-rank - 2], axes[-rank - 1]
        if _goes_along_outer(labels[0], len(array), outer, last, is_one_column, argument):
            array, labels = array[:, None], (labels[0], None, *labels[1:])
    return reordered(array, labels, axes, argument)


def reordered(array: Any, labels: AxisLabels, axes: Sequence[Axis], argument: str) -> Any:
    """`aligned`, for an array that has the right shape."""
    for place, (given, axis) in enumerate(zip(labels[::-1], axes[::-1], strict=False), 1):
        if (order := axis.order(given, argument)) is not None:
            array = np.take(array, order, -place)
    return array


def _goes_along_outer(
    labels: "pd.Index | None", length: int, outer: Axis, last: Axis, is_frame: bool, argument: str
) -> bool:
    """Labels decide. If they say nothing, lengths decide, and must leave only one choice."""

    def is_named_by(axis: Axis) -> bool:
        return labels is not None and not is_default(labels) and axis.matches(labels)

    def has_room(axis: Axis) -> bool:
        is_blank = labels is None or is_default(labels)
        is_open = is_blank or axis.labels is None or is_default(as_index(axis.labels))
        return axis.matches(labels) or (is_open and axis.length == length)

    choices = is_named_by(outer), is_named_by(last)
    if not any(choices):
        choices = has_room(outer) and (is_frame or outer.matches(labels)), has_room(last)
    if all(choices) and length > 1:
        raise ValueError(
            f"{argument} could go along {outer.name} or along {last.name}. Say which with its "
            "an array: of shape (length, 1) for the first, or (1, length) for the second."
        )
    return choices[0]
