"""Parquet and NumPy files, whose cells have types."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from estimax.tables import header as headers
from estimax.tables.arrow import is_text
from estimax.tables.columns import Column, Columns, Request
from estimax.tables.text import folded


def read_parquet(file: Any, source: str, request: Request) -> Columns:
    """Read only the requested columns."""
    try:
        footer = parquet.ParquetFile(file)
        schema = footer.schema_arrow
        places = headers.positions(schema.names, request, source)
        names = list({schema.names[place] for place in places.values()})
        text = [name for name in names if is_text(schema.field(name).type)]
        compact = [name for name in text if _is_dictionary_coded(footer.metadata, name)]
        table = parquet.read_table(file, columns=names, read_dictionary=compact, pre_buffer=False)
    except (pa.ArrowException, OSError) as error:
        raise ValueError(f"{source} is a damaged or incomplete Parquet file: {error}") from error
    cells = {}
    for name, at in places.items():
        values = table[schema.names[at]]
        if values.type == pa.string_view():  # Few of pyarrow's functions take these.
            values = values.cast(pa.large_string())
        cells[name] = schema.names[at], values
    columns = Columns(_numbered(cells, source), request)
    return columns if request.counts_blanks else columns.without_empty_rows()


def _is_dictionary_coded(metadata: Any, name: str) -> bool:
    """Text that takes under four bytes a row is indices into a dictionary, and best read so."""
    if metadata.num_row_groups == 0:
        return False
    rows = metadata.row_group(0)
    chunks = (rows.column(index) for index in range(rows.num_columns))
    size = sum(chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema == name)
    return size < 4 * rows.num_rows


def read_array(file: Any, source: str, request: Request) -> Columns:
    """Read a `.npy` file, mapped into memory if it is on disk.

    A structured array's fields are its columns, and a matrix's columns are named 0, 1, 2 and so on.
    The name `value` stands for the whole array, whose last axis holds each dataset's observations.
    """
    try:
        array = np.load(file, mmap_mode="r" if isinstance(file, Path) else None, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ValueError(f"{source} is damaged, or holds Python objects: {error}") from error
    datasets: tuple[int, ...] = ()
    if array.dtype.names:
        fields = {name: array[name] for name in array.dtype.names}
    elif array.ndim == 2 and headers.SOLE_COLUMN not in map(folded, request.required):
        fields = {str(place): array[:, place] for place in range(array.shape[1])}
    else:
        fields, datasets = {headers.SOLE_COLUMN: array.reshape(-1)}, array.shape[:-1]
    header = list(fields)
    cells = {
        name: (header[at], _to_arrow(fields[header[at]], source))
        for name, at in headers.positions(header, request, source).items()
    }
    return Columns(_numbered(cells, source), request, datasets=datasets)


def _to_arrow(values: np.ndarray, source: str) -> pa.ChunkedArray:
    if values.ndim != 1 or values.dtype.kind not in "biufUS":
        raise ValueError(f"{source}: a column of type {values.dtype} is neither numbers nor text")
    if values.dtype.kind == "S":
        values = values.astype(str)
    native = values.dtype.newbyteorder("=") if values.dtype != np.longdouble else float
    cells = pa.array(values.astype(native, copy=False))
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def _numbered(cells: dict[str, tuple[str, pa.ChunkedArray]], source: str) -> dict[str, Column]:
    return {
        name: Column(spelling, values, source, range(1, len(values) + 1))
        for name, (spelling, values) in cells.items()
    }
