"""From whatever holds a user's numbers to a NumPy array, with NaN for what is missing."""

from typing import Any

import jax
import numpy as np

from estimax.batch.devices import is_resident

_READ_IN_PLACE = {np.dtype(code) for code in "?bBhHiIlLqQfd"}


def as_array(value: Any, name: str, may_stay: bool = False) -> np.ndarray:
    """Numbers are not copied if JAX can read them. Text comes back as an array of objects.

    Numbers on an accelerator that `may_stay` there come back as a JAX array.
    """
    if not isinstance(value, np.ndarray):
        value = _from_gpu_library(value)
        if may_stay and is_resident(value) and value.dtype.kind != "c":
            return value
    if isinstance(value, list | tuple) and np.ma.MaskedArray in set(map(type, value)):
        value = np.ma.stack(value)
    if isinstance(value, np.ma.MaskedArray):
        blank: Any = None if value.dtype.kind in "OUS" else np.nan
        return as_array(np.where(np.ma.getmaskarray(value), blank, value.data), name)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths, which the data do not.") from None
    if array.dtype in _READ_IN_PLACE:
        return array
    if array.dtype.kind in "cmM":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}. Convert it first.")
    if array.dtype.kind not in "OUST":
        return array.astype(np.float64)
    import pandas as pd

    array = np.array(value, dtype=object)
    array[pd.isna(array)] = np.nan
    kind = pd.api.types.infer_dtype(array.ravel())
    is_numeric = kind in (
        "integer",
        "floating",
        "mixed-integer-float",
        "integer-na",
        "boolean",
        "decimal",
        "empty",
    )
    return array.astype(np.float64) if is_numeric else array


def as_labels(value: Any, name: str, may_stay: bool = False) -> np.ndarray:
    """`as_array`, but whole numbers beside a missing value keep all their digits."""
    array = as_array(value, name, may_stay)
    if not _is_rounded(array, value):
        return array
    if isinstance(value, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(value), np.nan, value.data.astype(object))
    if hasattr(value, "to_arrow"):
        value = value.to_arrow()
    if hasattr(value, "to_pandas"):
        value = value.to_pandas(integer_object_nulls=True)
    exact = np.array(value.astype(object) if hasattr(value, "astype") else value, object)
    return np.where(np.isnan(array), np.nan, exact)


def _is_rounded(array: np.ndarray, source: Any) -> bool:
    """Whether `array` has floats too large to stand for whole numbers that `source` may hold."""
    is_plain = isinstance(source, np.ndarray | jax.Array) and source.dtype == array.dtype
    return not is_plain and array.dtype == np.float64 and bool((abs(array) >= 2**53).any())


def _from_gpu_library(value: Any) -> Any:
    """A CuPy or PyTorch array on a GPU, as a JAX array in the same memory."""
    if isinstance(value, jax.Array) or not hasattr(value, "__cuda_array_interface__"):
        return value
    with jax.enable_x64():
        return jax.dlpack.from_dlpack(value)


def as_floats(value: Any, name: str) -> np.ndarray:
    """A float64 copy."""
    return as_numbers(value, name).astype(np.float64)


def copied(array: Any) -> Any:
    """A JAX array cannot change, so it needs no copy."""
    return array if isinstance(array, jax.Array) else np.array(array)


def as_numbers(value: Any, name: str, may_stay: bool = False) -> np.ndarray:
    array = as_array(value, name, may_stay)
    if array.dtype == object:
        odd = next((x for x in array.flat if not isinstance(x, int | float | np.number)), None)
        if odd is not None:
            raise TypeError(f"{name} must hold numbers, but has {odd!r}. Convert it first.")
        return array.astype(np.float64)
    return array
