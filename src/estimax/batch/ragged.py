"""Laying out datasets of different lengths, in time and memory proportional to the data."""

from typing import Any, NamedTuple

import numpy as np

from estimax.batch.arrays import as_array
from estimax.batch.rows import RaggedRows
from estimax.batch.threads import core_count, share_out
from estimax.batch.tiling import Bucket

_NARROWEST, _FREE_PADDING, _CHUNK = 8, 2**18, 2**18


class Partition(NamedTuple):
    """How the rows of long data fall into datasets."""

    lengths: np.ndarray
    order: np.ndarray | None = None
    """The rows, dataset by dataset. None if they are already in that order."""

    @staticmethod
    def of(codes: np.ndarray, count: int) -> "Partition":
        if (codes[:-1] <= codes[1:]).all():
            return Partition(np.diff(np.searchsorted(codes, np.arange(count + 1))))
        # One plain sort of (group, row) packed in a word is many times faster than an argsort.
        bits = len(codes).bit_length()
        packed = np.left_shift(codes, bits, dtype=np.int64)
        for start in range(0, len(codes), _CHUNK):
            packed[start : start + _CHUNK] |= np.arange(start, min(start + _CHUNK, len(codes)))
        packed.sort()
        lengths = np.diff(np.searchsorted(packed, np.arange(count + 1) << bits))
        return Partition(lengths, np.bitwise_and(packed, (1 << bits) - 1, out=packed))

    def owners(self) -> np.ndarray:
        """The dataset of each row."""
        in_order = np.repeat(np.arange(len(self.lengths)), self.lengths)
        owners = np.empty_like(in_order)
        owners[slice(None) if self.order is None else self.order] = in_order
        return owners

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
        padding = int(_rounded_up(self.lengths.max(initial=0)))
        packed = np.zeros((len(column) + padding, *column.shape[1:]), column.dtype)

        def copy(_: int, part: slice) -> None:
            if self.order is None:
                packed[part] = column[part]
            else:
                np.take(column, self.order[part], 0, packed[part], mode="clip")

        parts = [slice(i, min(i + _CHUNK, len(column))) for i in range(0, len(column), _CHUNK)]
        share_out(copy, parts, min(core_count(), len(parts)))
        return RaggedRows(packed, np.cumsum(self.lengths) - self.lengths)


def _rounded_up(lengths: np.ndarray) -> np.ndarray:
    """The next of 8, 12, 16, 24, 32, 48, ..."""
    lengths = np.maximum(lengths, _NARROWEST)
    step = 2 ** (np.log2(lengths).astype(np.int64) - 1)
    return -(-lengths // step) * step


def ragged_lengths(data: Any) -> np.ndarray | None:
    """The length of each dataset, if `data` is a sequence of sequences whose lengths differ."""
    is_nested = isinstance(data, list | tuple) or (
        getattr(data, "dtype", None) == np.dtype(object) and np.ndim(data) == 1
    )
    if not is_nested or not len(data) or not all(map(_is_sequence, data)):
        return None
    lengths = np.fromiter(map(len, data), np.int64, len(data))
    return lengths if not isinstance(data, list | tuple) or (lengths != lengths[0]).any() else None


def _is_sequence(item: Any) -> bool:
    return isinstance(item, list | tuple) or len(getattr(item, "shape", ())) > 0


def end_to_end(data: Any, lengths: np.ndarray, name: str) -> Any:
    """A keyword of ragged data as one long column. A number stands for a whole dataset's."""
    if not _is_sequence(data):
        return data
    if len(data) != len(lengths):
        raise ValueError(f"{name} has {len(data)} entries for {len(lengths)} datasets.")
    parts = []
    for index, (part, length) in enumerate(zip(data, lengths.tolist(), strict=True)):
        part = as_array(part, name)
        if part.ndim and len(part) != length:
            raise ValueError(f"{name}[{index}] has length {len(part)}, but its data have {length}.")
        if length:
            parts.append(part if part.ndim else np.full(length, part))
    return np.concatenate(parts) if parts else np.zeros(0)
