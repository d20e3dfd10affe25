"""Data that come as a list of datasets, and their keywords."""

from typing import Any

import numpy as np

from estimax.batch.arrays import as_array, as_labels
from estimax.batch.ragged import Partition, end_to_end, is_sequence
from estimax.labels.axes import labels_of
from estimax.labels.tables import Table, has_labelled_items


def read_list(
    data: Any,
    keywords: dict[str, Any],
    lengths: np.ndarray,
    ranks: dict[str, int],
    columns: dict[str, list[Any]],
    axis: Any,
) -> tuple[Any, dict[str, Any], Partition | None]:
    """Listed datasets of different lengths become long data."""
    is_ragged = not isinstance(data, list | tuple) or (lengths != lengths[0]).any()
    if labels_of(data):
        # A Series of datasets, whose keywords may be Series too.
        table, data = Table.of(data, _as_it_is, 0), list(data)
        keywords = {
            name: list(table.keyword(name, value, _as_it_is, 0)) if labels_of(value) else value
            for name, value in keywords.items()
        }
    if any(map(has_labelled_items, [data, *keywords.values()])):
        data, keywords = _matched_in_pairs(data, keywords, ranks, columns)
    if is_ragged:
        long = {name: end_to_end(value, lengths, name) for name, value in keywords.items()}
        return end_to_end(data, lengths, "data"), long, Partition(lengths)
    if axis == -1 and np.ndim(data[0]) == 1 + ranks["values"]:
        keywords = {
            name: value if ranks[name] else _by_dataset(value, name, len(lengths), lengths[0])
            for name, value in keywords.items()
        }
    return data, keywords, None


def _as_it_is(value: Any, _: str) -> np.ndarray:
    return np.asarray(value)


def _by_dataset(value: Any, name: str, count: int, length: int) -> Any:
    """A keyword for `count` listed datasets that happen to have one `length`.

    A number for each dataset means just that, as it does if their lengths differ.
    """
    if not is_sequence(value) or len(value) != count or has_labelled_items(value):
        return value
    column = as_array(value, name)
    if column.ndim != 1:
        return value
    if count == length and (column != column[0]).any():
        raise ValueError(
            f"{name} has {count} values, and the data are a list of {count} datasets of {count}. "
            f"For one value per dataset, give it the shape ({count}, 1), as in [[1], [2]]. For one "
            f"per observation, give it the shape (1, {count}), as in [[1, 2]]."
        )
    return column[:, None]


def _matched_in_pairs(
    data: Any, keywords: dict[str, Any], ranks: dict[str, int], columns: dict[str, list[Any]]
) -> tuple[list[np.ndarray], dict[str, Any]]:
    """Listed Series or frames as arrays, with each keyword in the order of each dataset."""
    tables = [Table.of(x, as_labels, ranks["values"], columns.get("values")) for x in data]

    def matched(name: str, value: Any) -> Any:
        def for_table(table: Table, part: Any) -> np.ndarray:
            return table.keyword(name, part, as_array, ranks[name], columns.get(name))

        if isinstance(value, list | tuple) and len(value) == len(tables):
            return list(map(for_table, tables, value))
        if not labels_of(value) or (len(value) == len(tables) and not ranks[name]):
            return value
        parts = [for_table(table, value) for table in tables]
        return parts[0] if all(np.array_equal(parts[0], x) for x in parts) else parts

    return [table.values for table in tables], {k: matched(k, v) for k, v in keywords.items()}
