"""Cells as labels: the groups of a table, and the categories of an outcome."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from estimax.tables.arrow import compute, is_text, matches
from estimax.tables.columns import Column, Columns
from estimax.tables.text import quoted


@dataclass(frozen=True)
class Groups:
    """Row i is in group `codes[i]`, whose labels are that row of the table `labels`."""

    codes: np.ndarray
    labels: pa.Table

    def __len__(self) -> int:
        return self.labels.num_rows

    def to_frame(self) -> pd.DataFrame:
        """The labels, each in the type that the file gave it."""
        return self.labels.to_pandas(types_mapper=pd.ArrowDtype)


def groups(columns: Columns, names: Sequence[str]) -> Groups:
    """The groups that the columns form together, sorted by label, under the names as asked for.

    Rows without a label are not dropped: they form a group of their own, with a warning.
    """
    codes, found = np.zeros(0, np.int32), {}
    for name in names:
        own_codes, own_labels = labels(columns[name])
        if own_labels.null_count:
            blank = own_codes == len(own_labels) - 1
            cause = "is an empty label, and such rows are a group of their own"
            warnings.warn(str(columns[name].mistake(blank, cause)), stacklevel=2)
        if not found:
            codes, found = own_codes, {name: own_labels}
            continue
        pairs = codes.astype(np.int64) * len(own_labels) + own_codes
        codes, present = _factorize(pa.chunked_array([pairs]))
        earlier, own = np.divmod(present.to_numpy(), len(own_labels))
        found = {key: values.take(earlier) for key, values in found.items()}
        found[name] = own_labels.take(own)
    return Groups(codes, pa.table(found))


def labels(column: Column) -> tuple[np.ndarray, pa.Array]:
    """Each row's code, and the sorted distinct labels that the codes index, with any null last.

    Text stays as typed: `007` is not `7`, and `NA` is a label. Only surrounding spaces, and the
    choice between a composed and a decomposed accent, do not tell labels apart.
    """
    if pa.types.is_nested(column.cells.type):
        kind = column.cells.type
        raise ValueError(f"{column.source}: column {quoted(column.name)} holds {kind}, not labels")
    return _factorize(column.cells)


def _factorize(cells: Any) -> tuple[np.ndarray, pa.Array]:
    """All work but one lookup per row is done on the distinct values."""
    if pa.types.is_null(cells.type):
        cells = cells.cast(pa.string())
    cells = compute.dictionary_encode(cells).unify_dictionaries()
    raw = cells.chunk(0).dictionary
    indices = [
        chunk.indices.cast(pa.int32()).fill_null(len(raw)).to_numpy() for chunk in cells.chunks
    ]
    used = np.zeros(len(raw) + 1, bool)
    for chunk in indices:
        used[chunk] = True
    tidy = _tidy(pa.concat_arrays([raw, pa.nulls(1, raw.type)]))
    distinct = _sorted(tidy.filter(used).unique())
    code_of = compute.index_in(tidy, distinct).fill_null(0).to_numpy()
    codes, start = np.empty(len(cells), np.int32), 0
    for chunk in indices:
        np.take(code_of, chunk, out=codes[start : start + len(chunk)], mode="clip")
        start += len(chunk)
    return codes, distinct


def _tidy(values: Any) -> Any:
    if pa.types.is_floating(values.type):
        return compute.if_else(compute.is_nan(values), None, compute.add(values, 0.0))  # No -0.
    if not is_text(values.type):
        return values
    values = compute.utf8_trim_whitespace(values)
    if not compute.all(compute.string_is_ascii(values), min_count=0).as_py():
        composed = [label and normalize("NFC", label) for label in values.to_pylist()]
        values = pa.array(composed, values.type)
    return compute.if_else(compute.equal(values, ""), None, values)


def _sorted(values: Any) -> Any:
    """Labels that are numbers go first, in the order of their values, so 2 comes before 10."""
    keys = {"label": values}
    if is_text(values.type):
        is_number = matches(values, r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$")
        keys = {"number": compute.if_else(is_number, values, None).cast(pa.float64()), **keys}
    return values.take(compute.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))
