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
    """Row i is in group `codes[i]`, whose labels are that row of the table `labels`.

    The table may have rows that no code refers to.
    """

    codes: np.ndarray
    labels: pa.Table

    def to_frame(self) -> pd.DataFrame:
        """The labels, each in the type that the file gave it."""
        return self.labels.to_pandas(types_mapper=pd.ArrowDtype)


def groups(columns: Columns, names: Sequence[str]) -> Groups:
    """The groups that the columns form together, sorted by label, under the names as asked for.

    Rows without a label are not dropped: they form a group of their own, with a warning.
    """
    codes, found = np.zeros(0, np.int32), {}
    for name in names:
        own_codes, own_labels = _as_their_own_codes(columns[name].cells) or labels(columns[name])
        if own_labels.null_count:
            blank = own_codes == len(own_labels) - 1
            cause = "is an empty label, and such rows are a group of their own"
            warnings.warn(str(columns[name].mistake(blank, cause)), stacklevel=2)
        if is_text(own_labels.type):
            _warn_of_lookalikes(columns[name], own_codes, own_labels)
        _warn_of_lost_digits(columns[name], own_codes, own_labels)
        if not found:
            codes, found = own_codes, {name: own_labels}
            continue
        pairs = codes.astype(np.int64) * len(own_labels) + own_codes
        codes, present = _factorize(pa.chunked_array([pairs]))
        earlier, own = np.divmod(present.to_numpy(), len(own_labels))
        found = {key: values.take(earlier) for key, values in found.items()}
        found[name] = own_labels.take(own)
    return Groups(codes, pa.table(found))


def _warn_of_lookalikes(column: Column, codes: np.ndarray, names: Any) -> None:
    """`Control` and `control.` may be one group typed in two ways, or two groups."""
    plain = compute.utf8_rtrim(compute.utf8_lower(names), ".")
    plain = compute.replace_substring(plain, "\xa0", " ")
    if len(plain.unique()) < len(plain):
        first = compute.index_in(plain, plain).to_numpy()
        twin = int((first != np.arange(len(first))).argmax())
        cause = f"and {quoted(names[first[twin]].as_py())} look alike, but are separate groups"
        warnings.warn(str(column.mistake(codes == twin, cause)), stacklevel=3)


def _warn_of_lost_digits(column: Column, codes: np.ndarray, names: pa.Array) -> None:
    """A long identifier that was once stored as a float may have merged with its neighbours."""
    if pa.types.is_floating(names.type):
        values = names.to_numpy(zero_copy_only=False)
        names = compute.if_else(np.spacing(abs(values)) > 1, names, None).cast(pa.string())
        pattern = r"[1-9][.\d]{4,}[1-9]"
    elif is_text(names.type):
        pattern = r"^\d[.,]\d{4,16}[eE]\+[1-3]\d$"
    else:
        return
    if (rounded := matches(names, pattern)).any():
        cause = "is a long number that may have been rounded, merging groups. Store labels as text"
        warnings.warn(str(column.mistake(rounded[codes], cause)), stacklevel=3)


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
    """Each core hashes a share of the rows. All other work is done on the distinct values."""
    if pa.types.is_null(cells.type):
        cells = cells.cast(pa.string())
    size = max(ROWS_PER_THREAD, math.ceil(len(cells) / pa.cpu_count()))
    starts = range(0, len(cells), size)
    codes = np.empty(len(cells), np.int32)

    def encode(start: int) -> tuple[Any, Any, Any]:
        """The share's indices, their values with a null added, and those values that occur."""
        share = _with_one_dictionary(cells.slice(start, size))
        raw = share.chunk(0).dictionary
        indices = pa.chunked_array([chunk.indices for chunk in share.chunks])
        values = _tidy(pa.concat_arrays([raw, pa.nulls(1, raw.type)]))
        if pa.types.is_dictionary(cells.type):  # A stored dictionary may have unused entries.
            return indices, values, values.take(indices.unique())
        return indices, values, values if indices.null_count else values[:-1]

    def renumber(start: int, share: tuple[Any, Any, Any]) -> None:
        indices, values, _ = share
        code_of = compute.index_in(values, distinct).fill_null(0).to_numpy()
        for chunk in indices.fill_null(len(values) - 1).chunks:
            code_of.take(chunk.to_numpy(), out=codes[start : start + len(chunk)], mode="clip")
            start += len(chunk)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        shares = list(pool.map(encode, starts))
        distinct = _sorted(pa.concat_arrays([used for _, _, used in shares]).unique())
        list(pool.map(renumber, starts, shares))
    return codes, distinct


def _as_their_own_codes(cells: Any) -> tuple[np.ndarray, pa.Array] | None:
    """Small whole numbers need no hashing: they index the list of all numbers up to theirs."""
    if not pa.types.is_integer(cells.type) or cells.null_count:
        return None
    low, high = compute.min_max(cells).as_py().values()
    if low < 0 or high >= min(len(cells) // 8, 2**31):
        return None
    codes = np.concatenate([c.to_numpy() for c in cells.chunks], dtype=np.int32, casting="unsafe")
    return codes, pa.array(np.arange(high + 1), cells.type)


def _with_one_dictionary(cells: Any) -> Any:
    if pa.types.is_dictionary(cells.type):
        return cells.cast(pa.dictionary(pa.int32(), cells.type.value_type)).unify_dictionaries()
    return cells.dictionary_encode()


def _tidy(values: Any) -> Any:
    if pa.types.is_floating(values.type):
        unsigned_zeros = compute.add(values, pa.scalar(0, values.type))
        return compute.if_else(compute.is_nan(values), None, unsigned_zeros)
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
