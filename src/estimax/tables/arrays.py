"""NumPy's .npy files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from estimax.tables import header as headers
from estimax.tables.columns import Columns, Request, typed_columns
from estimax.tables.text import folded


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
    return Columns(typed_columns(cells, source), request, datasets=datasets)


def _to_arrow(values: np.ndarray, source: str) -> pa.ChunkedArray:
    if values.ndim != 1 or values.dtype.kind not in "biufUS":
        raise ValueError(f"{source}: a column of type {values.dtype} is neither numbers nor text")
    if values.dtype.kind == "S":
        values = values.astype(str)
    native = values.dtype.newbyteorder("=") if values.dtype != np.longdouble else float
    cells = pa.array(values.astype(native, copy=False))
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])
