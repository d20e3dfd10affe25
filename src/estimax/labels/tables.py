"""Data and their keywords as arrays whose rows and columns correspond."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from estimax.labels.alignment import aligned, reordered
from estimax.labels.axes import Axis, labels_of

if TYPE_CHECKING:
    import pandas as pd

Reader = Callable[[Any, str], Any]
"""Makes an array of an argument, whose name it takes for messages."""


class Table(NamedTuple):
    values: Any
    axes: list[Axis]
    """Those of `values`, without that of a vector observation."""

    @staticmethod
    def of(
        data: Any,
        read: Reader,
        rank: int,
        categories: "Sequence[Any] | pd.Index | None" = None,
        keeps_one_column: bool = False,
    ) -> "Table":
        """Vectors follow the `categories`. A frame of one column is read as that column."""
        values, labels = read(data, "data"), labels_of(data)
        if rank:
            values = reordered(values, labels, [Axis("the categories", categories)], "data")
            labels = labels[:-1]
        elif len(labels) == 2 and values.shape[1] == 1 and not keeps_one_column:
            values, labels = values[:, 0], labels[:1]
        shape = values.shape[: max(values.ndim - rank, 0)]
        labels = (None,) * (len(shape) - len(labels)) + labels
        axes = [
            Axis(f"the data's {'columns' if i else 'rows'}", labels[i], length, is_index=not i)
            for i, length in enumerate(shape)
        ]
        return Table(values, axes)

    def keyword(
        self, name: str, value: Any, read: Reader, rank: int, columns: Sequence[Any] | None = None
    ) -> Any:
        """A keyword as an array in the order of the data, with its vectors in that of `columns`."""
        if has_labelled_items(value):
            return read([self.keyword(name, x, read, rank, columns) for x in value], name)
        axes = self.axes + [Axis(f"the columns of the first {name}", columns)] * rank
        return aligned(read(value, name), labels_of(value), axes, name, rank)


def has_labelled_items(value: Any) -> bool:
    """Whether it is a list with Series or frames in it."""
    return isinstance(value, list | tuple) and any(
        hasattr(kind, "iloc") or hasattr(kind, "columns") for kind in set(map(type, value))
    )


def columns_by_field(fields: dict[str, Any], ranks: dict[str, int]) -> dict[str, list[Any]]:
    """The `column_labels` of the vector fields that have any."""
    vectors = {name: column_labels(value) for name, value in fields.items() if ranks.get(name)}
    return {name: labels for name, labels in vectors.items() if labels}


def column_labels(value: Any) -> list[Any] | None:
    """The labels of the last axis of a Series or a frame, or of the first one in a list."""
    parts = value if has_labelled_items(value) else [value]
    labels = next(filter(None, map(labels_of, parts)), (None,))[-1]
    return None if labels is None else labels.tolist()
