"""Writing a table as CSV, TSV, Parquet or xlsx. Text stays text in each of them."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from estimax.tables.atomic import atomic_file
from estimax.tables.text import printable

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

SHEET_ROWS = 1_048_576
SHEET_DIGITS = 15

# A spreadsheet runs text with such a start, unless it is a lone sign or a plain number.
_FORMULA_START = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_HARMLESS = r"^[+-]((\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?)?$"


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the table, atomically, in the format that the suffix of `path` names."""
    write = writer_for(path)
    with atomic_file(path) as file:
        write(frame, file)


def writer_for(path: str | Path) -> Callable[[pd.DataFrame, BinaryIO], None]:
    """The function that writes the format named by the suffix of `path`."""
    writers = {
        ".csv": write_delimited,
        ".tsv": partial(write_delimited, delimiter="\t"),
        ".parquet": _write_parquet,
        ".xlsx": _write_workbook,
    }
    suffix = Path(path).suffix.lower()
    if suffix not in writers:
        raise ValueError(f"cannot write {path}: end its name with one of {', '.join(writers)}")
    return writers[suffix]


def write_delimited(frame: pd.DataFrame, file: BinaryIO, delimiter: str = ",") -> None:
    """Write UTF-8 text with floats at full precision and missing values as empty cells.

    Text is quoted and otherwise as typed (`"007"`, `"NA"`). The one exception is text that a
    spreadsheet would run as a formula, which gets a leading apostrophe.
    """
    import pyarrow as pa
    from pyarrow import csv

    table = _to_arrow(frame)
    names = _defuse(pa.chunked_array([table.column_names], pa.string())).to_pylist()
    table = pa.table([_for_text_file(column) for column in table.columns], names=names)
    csv.write_csv(table, file, csv.WriteOptions(delimiter=delimiter))


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    """NaN becomes null, and a column of categories or of mixed types becomes plain values."""
    import pandas as pd
    import pyarrow as pa

    columns = []
    for _, series in frame.items():
        if series.dtype == object and pd.api.types.infer_dtype(series).startswith("mixed"):
            series = series.map(str, na_action="ignore")
        column = pa.array(series, from_pandas=True)
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        columns.append(column)
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _for_text_file(column: pa.ChunkedArray) -> pa.ChunkedArray:
    import pyarrow as pa

    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return _defuse(column.cast(pa.string()))
    if pa.types.is_floating(column.type):
        values = column.drop_null().to_numpy()
        if np.all((values == np.round(values)) & (abs(values) < 1e15)):
            return column.cast(pa.decimal128(17, 1))  # "1.0", so it is read back as a float.
    return column


def _defuse(text: pa.ChunkedArray) -> pa.ChunkedArray:
    from estimax.tables.arrow import compute

    is_formula = compute.and_not(
        compute.match_substring_regex(text, _FORMULA_START),
        compute.match_substring_regex(text, _HARMLESS),
    )
    return compute.if_else(is_formula, compute.binary_join_element_wise("'", text, ""), text)


def _write_parquet(frame: pd.DataFrame, file: BinaryIO) -> None:
    from pyarrow import parquet

    parquet.write_table(_to_arrow(frame), file)


def _write_workbook(frame: pd.DataFrame, file: BinaryIO) -> None:
    """Every cell has its type, so even Excel leaves `007`, `MARCH1` and `=A1` as they are."""
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if len(frame) >= SHEET_ROWS:
        raise ValueError(f"{len(frame):,} rows do not fit in a sheet: write .csv or .parquet")
    workbook = Workbook(write_only=True)
    sheet = workbook.create_sheet("estimax")

    def cell(value: Any) -> Any:
        if value is None or (isinstance(value, int | float) and math.isfinite(value)):
            return value
        text = ILLEGAL_CHARACTERS_RE.sub(lambda match: printable(match[0]), str(value))
        typed = WriteOnlyCell(sheet, text)
        typed.data_type = "s"
        return typed

    table = _to_arrow(frame)
    for row in [table.column_names, *zip(*map(_for_sheet, table.columns), strict=True)]:
        sheet.append([cell(value) for value in row])
    workbook.save(file)


def _for_sheet(column: pa.ChunkedArray) -> list[object]:
    """Whole numbers become text if any is too long for a spreadsheet to keep its digits."""
    values = column.to_pylist()
    if any(isinstance(value, int) and abs(value) >= 10**SHEET_DIGITS for value in values):
        return [None if value is None else str(value) for value in values]
    return values
