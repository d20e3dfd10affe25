"""Arrays with one row per dataset, read a slab at a time and without a copy where possible."""

import ctypes
import math
import mmap
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from estimax.batch.devices import is_resident

ALIGNMENT = 64
"""JAX reads a host array in place only if its address is a multiple of this."""


def aligned_empty(length: int, dtype: np.dtype) -> np.ndarray:
    raw = np.empty(length * dtype.itemsize + ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % ALIGNMENT :][: length * dtype.itemsize].view(dtype)


class Rows:
    """The rows of an array whose first `batch_rank` axes index the datasets, in C order.

    An array that is resident on an accelerator stays there, and only a kernel reads it.
    """

    def __init__(self, array: Any, batch_rank: int = 1, picked: np.ndarray | None = None) -> None:
        """`picked` gives the row for each dataset, if they are not simply all, in order."""
        self.batch_shape, self.shape = array.shape[:batch_rank], array.shape[batch_rank:]
        self.dtype, self.row_length = array.dtype, math.prod(self.shape)
        self.is_resident = is_resident(array)
        if not self.is_resident:
            array = np.asarray(array)
            if batch_rank != 1 and (array.flags.c_contiguous or batch_rank == 0):
                self.batch_shape = (math.prod(self.batch_shape),)
            array = array.reshape(self.batch_shape + self.shape)
        self.array: Any = array
        self.picked = picked

    def subset(self, datasets: np.ndarray, width: int) -> "Rows":
        return Rows(np.asarray(self.array), len(self.batch_shape), datasets)

    def read(self, start: int, stop: int) -> np.ndarray:
        if self.picked is None and len(self.batch_shape) == 1:
            return self.array[start:stop]
        rows = np.arange(start, stop) if self.picked is None else self.picked[start:stop]
        return self.array[np.unravel_index(rows, self.batch_shape)]

    def fill(self, table: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Copy rows into `table`. Any room left repeats the last, which adds no solver steps."""
        table[: stop - start] = self.read(start, stop)
        table[stop - start :] = table[stop - start - 1]
        return table

    def window(self, start: int, stop: int, length: int) -> tuple[np.ndarray, int] | None:
        """An aligned flat view of `length` elements that holds these rows, and their offset in it.

        NumPy does not align its arrays, so the view may overhang the array. It stays within the
        array's own memory pages, and the overhang is never used. None if there is no such view.
        """
        array, itemsize = self.array, self.dtype.itemsize
        if self.picked is not None or not array.flags.c_contiguous or not array.flags.aligned:
            return None
        if array.nbytes + 2 * mmap.PAGESIZE < length * itemsize:
            return None
        address = array.ctypes.data
        first, last = (address + row * self.row_length * itemsize for row in (start, stop))
        page_end = -(-(address + array.nbytes) // mmap.PAGESIZE) * mmap.PAGESIZE
        begin = min(first, page_end - length * itemsize) // ALIGNMENT * ALIGNMENT
        if begin <= address - ALIGNMENT or last > min(
            begin + length * itemsize, address + array.nbytes
        ):
            return None
        memory = (ctypes.c_byte * (length * itemsize)).from_address(begin)
        memory.owner = array  # pyright: ignore[reportAttributeAccessIssue]
        return np.frombuffer(memory, self.dtype), (first - begin) // itemsize


class RaggedRows:
    """Datasets of different lengths, stored end to end."""

    def __init__(self, array: np.ndarray, starts: np.ndarray) -> None:
        self.array, self.starts = array, starts

    def subset(self, datasets: np.ndarray, width: int) -> Rows:
        return _PaddedRows(self.array, self.starts[datasets], width)


class _PaddedRows(Rows):
    """Runs of `width` from a long array: each a dataset, padded with whatever follows it."""

    def __init__(self, array: np.ndarray, starts: np.ndarray, width: int) -> None:
        # Only the runs that would pass the end need a copy with room after it.
        self.end = max(len(array) - width, 0)
        tail = np.concatenate([array[self.end :], np.zeros((width, *array.shape[1:]), array.dtype)])
        body, self.tail = (
            np.moveaxis(sliding_window_view(part, width, 0), -1, 1)
            for part in (array if self.end else tail, tail)
        )
        super().__init__(body, 1, starts)
        self.starts = starts

    def read(self, start: int, stop: int) -> np.ndarray:
        starts = self.starts[start:stop]
        rows, is_late = self.array[np.minimum(starts, self.end)], starts > self.end
        rows[is_late] = self.tail[starts[is_late] - self.end]
        return rows
