"""Laying out datasets of different lengths, in time and memory proportional to the data."""

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from estimax.batch.arrays import as_array
from estimax.batch.rows import RaggedRows
from estimax.batch.tiling import Bucket
from estimax.labels.axes import labels_of
from estimax.numerics.threads import core_count, share_out

_NARROWEST, _FREE_PADDING, _CHUNK = 8, 2**18, 2**18
_MOST_SORTERS = 8


class Partition(NamedTuple):
    """How the rows of long data fall into datasets."""

    lengths: np.ndarray
    codes: np.ndarray | None = None
    """Each row's dataset. None if the rows are already in the order of the datasets."""

    @staticmethod
    def of(codes: np.ndarray, count: int) -> "Partition":
        # Unsorted rows usually show it at once.
        if all((part[:-1] <= part[1:]).all() for part in (codes[:1000], codes)):
            ends = np.searchsorted(codes, np.arange(count, dtype=codes.dtype), "right")
            return Partition(np.diff(ends, prepend=0))
        lengths = np.zeros(count, np.int64)
        for start in range(0, len(codes), step := max(_CHUNK, count)):
            lengths += np.bincount(codes[start : start + step], minlength=count)
        return Partition(lengths, codes)

    def owners(self) -> np.ndarray:
        """The dataset of each row."""
        if self.codes is not None:
            return self.codes
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def buckets(self) -> list[Bucket]:
        """Few widths, since each is compiled: a narrow class joins a wider if that is cheap."""
        widths = _rounded_up(self.lengths)
        allowance = max(_FREE_PADDING, int(self.lengths.sum()) // 4)
        groups: list[tuple[int, list[np.ndarray]]] = []
        for width in np.unique(widths)[::-1].tolist():
            datasets = np.flatnonzero(widths == width)
            if not groups or len(datasets) * (groups[-1][0] - width) > allowance:
                groups.append((width, []))
            groups[-1][1].append(datasets)
        buckets = [Bucket(np.concatenate(parts), width) for width, parts in groups]
        return buckets or [Bucket(np.arange(0), _NARROWEST)]

    def rows(self, column: np.ndarray) -> RaggedRows:
        starts = np.cumsum(self.lengths) - self.lengths
        if self.codes is None:
            return RaggedRows(column, starts)
        if column.ndim == 1:
            return RaggedRows(self._in_order(column), starts)
        return RaggedRows(column[self._in_order(np.arange(len(column)))], starts)

    def _in_order(self, values: np.ndarray) -> np.ndarray:
        """A stable counting sort, which is how SciPy turns a sparse column into rows.

        Each core sorts a share of the rows, and then copies its runs to their places.
        """
        from scipy.sparse import csc_array

        codes, count = np.asarray(self.codes), len(self.lengths)
        workers = min(core_count(), _MOST_SORTERS, 1 + len(values) // max(_CHUNK, 16 * count))
        edges = np.linspace(0, len(values), workers + 1).astype(int)
        shares: list[Any] = [None] * workers

        def sort(_: int, share: int) -> None:
            part = slice(edges[share], edges[share + 1])
            ends = np.array([0, len(codes[part])], np.int32 if len(values) < 2**31 else np.int64)
            shares[share] = csc_array((values[part], codes[part], ends), (count, 1)).tocsr()

        share_out(sort, range(workers), workers)
        if workers == 1:
            return shares[0].data
        runs = np.stack([np.diff(share.indptr) for share in shares], 1).ravel()
        source = np.repeat(np.tile(np.arange(workers, dtype=np.int8), count), runs)
        ordered = np.empty(len(values), shares[0].dtype)

        def place(_: int, share: int) -> None:
            ordered[source == share] = shares[share].data

        share_out(place, range(workers), workers)
        return ordered


def _rounded_up(lengths: np.ndarray) -> np.ndarray:
    """The next of 8, 12, 16, 24, 32, 48, ..."""
    lengths = np.maximum(lengths, _NARROWEST)
    step = 2 ** (np.log2(lengths).astype(np.int64) - 1)
    return -(-lengths // step) * step


def listed_lengths(data: Any) -> np.ndarray | None:
    """The length of each item, if `data` is a list, or a column of objects, of sequences."""
    is_nested = isinstance(data, list | tuple) or (
        getattr(data, "dtype", None) == np.dtype(object) and np.ndim(data) == 1
    )
    if not is_nested or not len(data):
        return None
    if not _are_plain_columns(data) and not all(map(is_sequence, data)):
        return None
    return np.fromiter(map(len, data), np.int64, len(data))


def _are_plain_columns(data: Any) -> bool:
    """Whether all are NumPy vectors of floats, which need no look in Python one by one."""
    is_numpy = set(map(type, data)) == {np.ndarray}
    return is_numpy and set(map(attrgetter("ndim", "dtype.kind"), data)) == {(1, "f")}


def is_sequence(item: Any) -> bool:
    return isinstance(item, list | tuple) or len(getattr(item, "shape", ())) > 0


def end_to_end(data: Any, lengths: np.ndarray, name: str) -> Any:
    """A keyword of ragged data as one long column. One number stands for a whole dataset's."""
    if not is_sequence(data):
        return data
    data = np.asarray(data) if labels_of(data) else data
    if len(data) != len(lengths):
        raise ValueError(f"{name} has {len(data)} entries for {len(lengths)} datasets.")
    if name == "data" and _are_plain_columns(data):
        return np.concatenate(list(data))
    parts = []
    for index, (part, length) in enumerate(zip(data, lengths.tolist(), strict=True)):
        part = as_array(part, name)
        if name != "data" and part.shape == (1,):
            part = part.reshape(())
        if part.ndim and len(part) != length:
            raise ValueError(f"{name}[{index}] has length {len(part)}, but its data have {length}.")
        if length:
            parts.append(part if part.ndim else np.full(length, part))
    return np.concatenate(parts) if parts else np.zeros(0)
