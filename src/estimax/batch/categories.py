"""Reading the labels of Bernoulli and Categorical data as 0, 1, 2, ..."""

from typing import Any

import numpy as np

from estimax.distributions.one_hot import from_one_hot, is_one_hot

MOST_CATEGORIES = 100_000
_FAILURE_AND_SUCCESS = [
    ("0", "1"),
    ("false", "true"),
    ("f", "t"),
    ("no", "yes"),
    ("n", "y"),
    ("failure", "success"),
    ("tails", "heads"),
    ("t", "h"),
]
_ROWS_INSPECTED = 10_000


def is_listed(categories: Any) -> bool:
    return np.ndim(categories) > 0


def encode(values: np.ndarray, labels: list[Any]) -> np.ndarray:
    """Each value's place among `labels`: NaN if it is missing, and −1 (invalid) if not listed."""
    import pandas as pd

    if len(set(labels)) < len(labels):
        raise ValueError(f"categories lists a label twice: {labels}.")
    flat = values.ravel()
    codes = pd.Index(labels).get_indexer(
        pd.Index(flat * 1 if flat.dtype == bool and not isinstance(labels[0], bool) else flat)
    )
    return np.where(pd.isna(flat), np.nan, codes).reshape(values.shape)


def distinct_labels(values: np.ndarray) -> list[Any]:
    import pandas as pd

    return sorted((x for x in pd.unique(values.ravel()) if not pd.isna(x)), key=str)


def encode_flips(values: np.ndarray, categories: Any) -> np.ndarray:
    """Bernoulli data as 0 and 1. `categories` is (failure, success)."""
    if is_listed(categories):
        if len(categories) != 2:
            raise ValueError("categories must be two labels for bernoulli: [failure, success].")
        return encode(values, list(categories))
    if values.dtype != object:
        return values
    labels = distinct_labels(values)
    words = [str(label).strip().lower() for label in labels]
    readings = {
        tuple(map(pair.index, words)) for pair in _FAILURE_AND_SUCCESS if set(words) <= set(pair)
    }
    if len(readings) != 1:
        raise ValueError(
            f"Which of the labels {labels[:5]} is a success? Pass categories=[failure, success]."
        )
    codes = encode(values, labels)
    return np.where(
        np.isnan(codes), np.nan, np.array(readings.pop())[np.nan_to_num(codes).astype(int)]
    )


def refuse_one_hot(values: np.ndarray, categories: Any) -> None:
    """For a call that does not say whether its data are one-hot: values must not decide it."""
    if values.dtype != object and not is_listed(categories) and _looks_one_hot(values, categories):
        raise ValueError(
            f"The data of shape {values.shape} look one-hot. If each row is one observation, pass "
            "one_hot=True. If the 0s and 1s are labels, pass one_hot=False."
        )


def _looks_one_hot(values: np.ndarray, count: int | None) -> bool:
    """Whether the last axis is categories: its rows hold a single 1, bar a few invalid ones."""
    if values.ndim < 2 or values.shape[-1] < 2 or count not in (None, values.shape[-1]):
        return False
    total = values.size // values.shape[-1]
    picked = np.linspace(0, total - 1, min(total, _ROWS_INSPECTED)).astype(int)
    rows = np.asarray(values[np.unravel_index(picked, values.shape[:-1])], float)
    rows = rows[~np.isnan(rows).any(-1)]
    return len(rows) > 0 and bool(is_one_hot(rows).mean() >= 0.75)


def count_categories(labels: np.ndarray) -> int:
    """One more than the largest valid label."""
    largest = np.fmax.reduce(labels, axis=None, initial=0)
    if not (np.isfinite(largest) and largest == np.round(largest)):
        largest = np.max(labels, initial=0, where=np.isfinite(labels) & (labels == labels.round()))
    return int(largest) + 1


def encode_labels(
    values: np.ndarray, categories: Any, one_hot: bool | None
) -> tuple[np.ndarray, list[Any]]:
    """Categorical data as 0, 1, 2, ..., and the label of each."""
    if one_hot:
        labels = list(categories) if is_listed(categories) else None
        codes = from_one_hot(np.asarray(values, float), len(labels) if labels else categories)
        count, values = values.shape[-1], codes
    elif is_listed(categories) or values.dtype == object:
        labels = list(categories) if is_listed(categories) else distinct_labels(values)
        if isinstance(categories, int) and categories != len(labels):
            raise ValueError(
                f"Found the labels {labels[:9]}. List all {categories} as categories=."
            )
        count, values = len(labels), encode(values, labels)
    else:
        if one_hot is None:
            refuse_one_hot(values, categories)
        count, labels = count_categories(values) if categories is None else int(categories), None
    if not 1 <= count <= MOST_CATEGORIES:
        raise ValueError(
            f"There are {count:,} categories, and the limit is {MOST_CATEGORIES:,}. Pass "
            "categories= the number of them, or the list of their labels."
        )
    return values, labels or list(range(count))
