"""Columns as they come out of a file, before their cells are read as numbers or labels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from estimax.tables.arrow import compute, is_text
from estimax.tables.text import listed, quoted

SEPARATORS = {",": ",", ";": ";", "|": "|", "tab": "\t", "space": " "}


@dataclass(frozen=True)
class Request:
    """What to read from a file, and how.

    Attributes:
        required: Names of the columns to read. Letter case and stray spaces do not matter.
        optional: Columns to read if the file has them.
        sheet: The sheet of a workbook. By default, the one that has the required columns.
        encoding: The encoding of a text file that has no byte-order mark.
        separator: A key of `SEPARATORS`, for a text file that leaves it in doubt.
        header: Whether the first row names the columns, for a file that leaves it in doubt.
        decimal: The decimal mark, "." or ",", for a file that leaves it in doubt.
        missing: Further spellings of a missing value, such as "-999".
        counts_blanks: Whether a row that is blank in these columns, but not in all, is kept.
    """

    required: Sequence[str]
    optional: Sequence[str] = ()
    sheet: str | None = None
    encoding: str = "utf-8"
    separator: str | None = None
    header: bool | None = None
    decimal: str | None = None
    missing: Sequence[str] = ()
    counts_blanks: bool = False

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"--decimal is {quoted(self.decimal)}; choose '.' or ','")
        if self.separator not in (None, *SEPARATORS):
            choices = listed(list(SEPARATORS))
            raise ValueError(f"--separator is {quoted(self.separator)}; choose from {choices}")


@dataclass(frozen=True)
class Column:
    """One column's cells, and what it takes to say where each of them is.

    Attributes:
        name: The name as the file spells it.
        cells: Text, or the typed values of a Parquet, Stata or NumPy file.
        source: The file, for messages.
        rows: Each cell's row number, as an editor or spreadsheet shows it.
        usual_mark: The decimal mark that the rest of the file suggests, if any.
        stored: The number behind each cell's text, in a workbook or a Stata file; else NaN.
    """

    name: str
    cells: pa.ChunkedArray
    source: str
    rows: Any
    usual_mark: str | None = "."
    stored: np.ndarray | None = None

    def place(self, index: int) -> str:
        return f"{self.source}, row {self.rows[index]}, column {quoted(self.name)}"

    def shown(self, index: int) -> str:
        cell = self.cells[int(index)].as_py()
        return quoted("" if cell is None else cell)

    def mistake(self, bad: Any, cause: str) -> ValueError:
        """An error that names the first bad cell, the cause, and how many others there are."""
        indices = np.flatnonzero(bad)
        first, more = int(indices[0]), len(indices) - 1
        others = f" ({more:,} more like it, next in row {self.rows[indices[1]]})" if more else ""
        return ValueError(f"{self.place(first)}: {self.shown(first)} {cause}{others}")


@dataclass(frozen=True)
class Columns:
    """The columns that were asked for, under the names they were asked for by.

    Attributes:
        last_row: The text of the whole last row, in which a totals row can be recognised.
        datasets: For an array with a dataset in each row, its leading shape.
    """

    by_name: dict[str, Column]
    request: Request
    last_row: str = ""
    datasets: tuple[int, ...] = field(default=())

    def __getitem__(self, name: str) -> Column:
        return self.by_name[name]

    def __contains__(self, name: str) -> bool:
        return name in self.by_name

    def __len__(self) -> int:
        return len(next(iter(self.by_name.values())).cells)

    def without_empty_rows(self, others: Iterable[pa.ChunkedArray] = ()) -> Columns:
        """Leave out the rows that have nothing in these columns, nor in the `others`."""
        blanks = map(_is_blank, chain((column.cells for column in self.by_name.values()), others))
        if not compute.any(first := next(blanks)).as_py():
            return self
        keep = ~np.asarray(reduce(compute.and_, blanks, first))
        if keep.all():
            return self
        rows = np.asarray(next(iter(self.by_name.values())).rows)[keep]
        kept = {
            name: replace(
                column,
                cells=column.cells.filter(keep),
                rows=rows,
                stored=None if column.stored is None else column.stored[keep],
            )
            for name, column in self.by_name.items()
        }
        return replace(self, by_name=kept)


def typed_columns(cells: dict[str, tuple[str, pa.ChunkedArray]], source: str) -> dict[str, Column]:
    """Columns from each one's spelling and cells, in a file whose header is not a row."""
    return {
        name: Column(spelling, values, source, range(1, len(values) + 1))
        for name, (spelling, values) in cells.items()
    }


def _is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if not is_text(cells.type):
        return cells.is_null()
    return compute.or_(compute.equal(cells, ""), compute.utf8_is_space(cells)).fill_null(True)
