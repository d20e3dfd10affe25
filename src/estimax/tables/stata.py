"""Stata's .dta files."""

from __future__ import annotations

import struct
from collections import Counter
from dataclasses import replace
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.io.stata import StataReader

from estimax.tables import header as headers
from estimax.tables.arrow import compute
from estimax.tables.columns import Column, Columns, Request, typed_columns
from estimax.tables.text import folded


def read_stata(content: bytes, source: str, request: Request) -> Columns:
    """A variable with value labels is its codes as a number, and its labels as a label."""
    try:
        with StataReader(BytesIO(content), convert_categoricals=False) as reader:
            frame, label_sets = reader.read(), reader.value_labels()
            # pandas' own conversion drops the codes, and refuses two codes with one label.
            set_names = reader._lbllist
    except (ValueError, struct.error, StopIteration) as error:
        raise ValueError(f"{source} is a damaged or incomplete Stata file: {error}") from error
    header = list(frame.columns)
    places = headers.positions(header, request, source)
    cells = {name: (header[at], _cells(frame.iloc[:, at])) for name, at in places.items()}
    by_name = typed_columns(cells, source)
    for name, at in places.items():
        if (labels := label_sets.get(set_names[at])) and frame.dtypes.iloc[at].kind in "iuf":
            by_name[name] = _labelled(by_name[name], labels, request)
    columns = Columns(by_name, request)
    return columns if request.counts_blanks else columns.without_empty_rows()


def _cells(values: pd.Series) -> pa.ChunkedArray:
    """Stata's default type is a float, even for whole numbers, and pandas gives dates a time."""
    cells = pa.table({"cells": values})["cells"]
    present = values.dropna()
    if values.dtype.kind == "M" and (present == present.dt.normalize()).all():
        return cells.cast(pa.date32())
    if values.dtype.kind == "f":
        exact = 2.0 ** (np.finfo(cells.type.to_pandas_dtype()).nmant + 1)
        if ((present % 1 == 0) & (present.abs() < exact)).all():
            return cells.cast(pa.int64())
    return cells


def _labelled(column: Column, labels: dict[int, str], request: Request) -> Column:
    codes = column.cells.unique().drop_null()
    digits = codes.cast(pa.string()).to_pylist()
    names = [
        labels.get(code, "").strip() or text
        for code, text in zip(codes.to_pylist(), digits, strict=True)
    ]
    counts, missing = Counter(names), set(map(folded, request.missing))
    spelled = [
        None
        if {folded(name), text} & missing
        else name
        if counts[name] == 1
        else f"{name} ({text})"
        for name, text in zip(names, digits, strict=True)
    ]
    text = pa.chunked_array([spelled], pa.string()).take(compute.index_in(column.cells, codes))
    stored = np.where(text.is_null(), np.nan, column.cells.cast(pa.float64()).to_numpy())
    return replace(column, cells=text, stored=stored)
