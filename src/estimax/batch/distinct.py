"""Finding the datasets of a batch that have the same counts, so that each is computed once."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from estimax.numerics.threads import core_count, share_out

_FEWEST, _BLOCK = 2048, 2**16


class Distinct(NamedTuple):
    examples: np.ndarray
    """One dataset of each kind."""
    kinds: np.ndarray
    """For each code, its kind's place in `examples`."""
    codes: np.ndarray
    """For each dataset."""

    def spread(self, results: np.ndarray) -> np.ndarray:
        """From a row for each example to a row for each dataset."""
        table = results[self.kinds]
        rows = np.empty((len(self.codes), *results.shape[1:]), results.dtype)
        _in_blocks(lambda part: table.take(self.codes[part], 0, rows[part], "clip"), len(rows))
        return rows


def find_distinct(columns: Sequence[np.ndarray], is_valid: np.ndarray) -> Distinct | None:
    """None unless each column is constant or holds counts, and at least half the rows repeat.

    The counts are the digits of a code, which indexes a table: no sorting and no hashing. All the
    datasets that are not valid share code 0.
    """
    size = len(is_valid)
    if size < _FEWEST or not is_valid.any():
        return None
    digits, slots, counted = [], 1, True if is_valid.all() else is_valid
    for column in columns:
        low = column.min(initial=np.inf, where=counted)
        span = column.max(initial=-np.inf, where=counted) - low + 1
        if not slots * span <= 4 * size:
            return None
        if span > 1:
            digits.append((column, low, slots))
            slots *= int(span)
    codes, example_of, fractions = np.empty(size, np.intp), np.full(slots + 1, -1), []

    def encode(part: slice) -> None:
        code, valid = codes[part], is_valid[part]
        code[:] = valid
        for column, low, worth in digits:
            digit = (column[part] if counted is True else np.where(valid, column[part], low)) - low
            whole = digit.astype(np.intp)
            fractions.append((digit != whole).any())
            code += np.multiply(whole, worth, out=whole)
        example_of[code] = np.arange(*part.indices(size))

    _in_blocks(encode, size)
    is_seen = example_of >= 0
    if any(fractions) or is_seen.sum() > size // 2:
        return None
    return Distinct(example_of[is_seen], np.maximum(is_seen.cumsum() - 1, 0), codes)


def _in_blocks(work: Callable[[slice], Any], size: int) -> None:
    parts = [slice(start, start + _BLOCK) for start in range(0, size, _BLOCK)]
    share_out(lambda _, part: work(part), parts, min(core_count(), len(parts)))
