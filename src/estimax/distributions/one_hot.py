"""Categorical observations written as rows of zeros with a single 1. NumPy or JAX arrays."""

from typing import Any


def is_one_hot(rows: Any) -> Any:
    return ((rows == 1).sum(-1) == 1) & ((rows != 0).sum(-1) == 1)


def from_one_hot(rows: Any, categories: int | None) -> Any:
    """The place of each row's 1: NaN if the row has a NaN, and −1 (invalid) for any other row."""
    if rows.ndim < 2 or categories not in (None, rows.shape[-1]):
        raise ValueError(
            f"one_hot=True needs data of shape (..., n, {categories or 'K'}), not {rows.shape}. "
            "For labels, pass one_hot=False."
        )
    xp = rows.__array_namespace__()
    labels = xp.where(is_one_hot(rows), (rows == 1).argmax(-1), -1)
    return xp.where(xp.isnan(rows).any(-1), xp.nan, labels)
