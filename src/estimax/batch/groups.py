"""From group labels to the number of each row's dataset."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from estimax.batch.arrays import as_labels
from estimax.labels.alignment import reordered
from estimax.labels.axes import Axis, labels_of, places_among

if TYPE_CHECKING:
    import pandas as pd


def number_groups(
    groups: Any, rows: Axis, among: "pd.Index | None" = None, argument: str = "groups"
) -> tuple[np.ndarray, "pd.Index"]:
    """The group number of each of the data's `rows`, and the labels: sorted, or those of `among`.

    `groups` is a column, or a frame, dict or list of columns. A missing label is a group too.
    """
    import pandas as pd

    numbered = []
    for name, column in _columns(groups).items():
        codes, labels = _number_column(column, name)
        called = f"{argument}[{name!r}]" if numbered else argument
        numbered.append((reordered(codes, labels_of(column), [rows], called), labels))
    codes, labels = numbered[0]
    if len(numbered) > 1:
        if len({len(codes) for codes, _ in numbered}) > 1:
            raise ValueError("groups has columns of different lengths.")
        for more_codes, more_labels in numbered[1:]:
            codes, _ = _number_column(codes.astype(np.int64) * len(more_labels) + more_codes, "")
        member = np.empty(codes.max(initial=-1) + 1, np.intp)
        member[codes] = np.arange(len(codes))
        labels = pd.MultiIndex.from_arrays([level[part[member]] for part, level in numbered])
    if among is None:
        return codes, labels
    places = places_among(among, labels)
    if (places < 0).any():
        raise ValueError(f"groups has {labels[places < 0][0]!r}, which the earlier data did not.")
    return places[codes], among


def _columns(groups: Any) -> dict[Any, Any]:
    if isinstance(groups, Mapping):
        return dict(groups)
    if len(labels := labels_of(groups)) == 2 and labels[1] is not None:
        return {name: groups[name] for name in labels[1]}
    is_several = (
        isinstance(groups, list | tuple)
        and groups
        and hasattr(groups[0], "__array__")
        and np.ndim(groups[0])
    )
    if is_several:
        return {getattr(x, "name", None) or f"group_{i}": x for i, x in enumerate(groups)}
    return {getattr(groups, "name", None) or "group": groups}


def _as_series(given: Any) -> "pd.Series":
    import pandas as pd

    column = given.to_arrow() if hasattr(given, "to_arrow") else given
    column = column.to_pandas() if hasattr(column, "to_pandas") else column
    is_read = isinstance(column, list | tuple | pd.Series | np.ma.MaskedArray)
    is_typed = isinstance(column, pd.api.extensions.ExtensionArray)
    series = pd.Series(column if is_read or is_typed else np.asarray(column), copy=False)
    if series.dtype == np.float64 and (series.abs() >= 2**53).any():
        # A missing label has turned whole numbers into floats.
        return pd.Series(pd.array(as_labels(given, "groups")))
    return series


def _number_column(column: Any, name: Any) -> tuple[np.ndarray, "pd.Index"]:
    import pandas as pd

    if isinstance(column, str) or (not isinstance(column, list | tuple) and np.ndim(column) != 1):
        raise ValueError("groups must be a column of labels, one per observation, not a name.")
    column = _as_series(column)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i" and len(column):
        numbers = column.to_numpy()
        if numbers.min() >= 0 and numbers.max() < 2 * len(numbers):
            is_seen = np.zeros(int(numbers.max()) + 1, bool)
            for start in range(0, len(numbers), step := max(2**18, 4 * len(is_seen))):
                is_seen[numbers[start : start + step]] = True
                if is_seen.all():
                    break
            codes = numbers if is_seen.all() else (np.cumsum(is_seen) - 1)[numbers]
            return codes, pd.Index(np.flatnonzero(is_seen), name=name)
    codes, labels = pd.factorize(column, sort=True, use_na_sentinel=False)
    return codes, pd.Index(labels, name=name)
