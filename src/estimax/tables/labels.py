"""Cells as labels: the groups of a table, and the categories of an outcome."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from estimax.tables.arrow import compute, is_text, matches
from estimax.tables.columns import Column, Columns
from estimax.tables.text import quoted

ROWS_PER_THREAD = 1 << 21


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
    """All work but two lookups per row is done on the distinct values, and on all cores."""
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        raw, indices = _encode(cells, pool)
        used = np.zeros(len(raw) + 1, bool)
        list(pool.map(lambda chunk: used.put(chunk, True), indices))
        tidy = _tidy(pa.concat_arrays([raw, pa.nulls(1, raw.type)]))
        distinct = _sorted(tidy.filter(used).unique())
        code_of = compute.index_in(tidy, distinct).fill_null(0).to_numpy()
        codes = np.empty(len(cells), np.int32)
        parts = np.split(codes, np.cumsum([len(chunk) for chunk in indices[:-1]], dtype=int))
        list(
            pool.map(lambda chunk, part: code_of.take(chunk, out=part, mode="clip"), indices, parts)
        )
    return codes, distinct


def _encode(cells: Any, pool: ThreadPoolExecutor) -> tuple[pa.Array, list[np.ndarray]]:
    """A list of values, and chunks of each row's index in it. A null's index is past the end."""
    if pa.types.is_signed_integer(cells.type) and cells.null_count == 0:
        low, high = compute.min_max(cells).as_py().values()
        if low >= 0 and high < len(cells) // 8:  # Small whole numbers are their own indices.
            values = pa.array(np.arange(high + 1), cells.type)
            return values, [chunk.to_numpy() for chunk in cells.chunks]
    if pa.types.is_null(cells.type):
        cells = cells.cast(pa.string())
    size = max(ROWS_PER_THREAD, math.ceil(len(cells) / pa.cpu_count()))
    shares = [cells.slice(start, size) for start in range(0, len(cells), size)]
    shares = list(pool.map(_with_one_dictionary, shares))
    values = pa.concat_arrays([share.chunk(0).dictionary for share in shares])
    indices, start = [], 0
    for share in shares:
        for chunk in share.chunks:
            shifted = compute.add(chunk.indices, pa.scalar(start, pa.int32()))
            indices.append(shifted.fill_null(len(values)).to_numpy())
        start += len(share.chunk(0).dictionary)
    return values, indices


def _with_one_dictionary(cells: Any) -> Any:
    if pa.types.is_dictionary(cells.type):
        return cells.cast(pa.dictionary(pa.int32(), cells.type.value_type)).unify_dictionaries()
    return cells.dictionary_encode()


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
