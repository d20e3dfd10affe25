"""The values that a study file can hold, checked and put in one form.

After parsing, a value is a number, a tuple of numbers (a vector), text, a `Law`, a `Constant`,
a dict of values, an `Axis` of such values, or a user's own Python object.
"""

import functools
import hashlib
import math
import numbers
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimax.distributions.base import Distribution
from estimax.names import letters, match_name
from estimax.numerics.supports import REAL, Support

MAX_CELLS = 100_000


class StudyError(ValueError):
    """A mistake in a study, with the key at which it was found."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)

    def __str__(self) -> str:
        return ": ".join(filter(None, self.args))


@contextmanager
def blamed_on(key: str) -> Iterator[None]:
    """Report the library's complaints about a value under the key that holds it."""
    try:
        yield
    except StudyError:
        raise
    except (ValueError, TypeError, NotImplementedError) as error:
        raise StudyError(key, str(error)) from error


@dataclass(frozen=True)
class Axis:
    """Values that take turns, each in its own cell of the grid."""

    values: tuple[Any, ...]


@dataclass(frozen=True)
class Law:
    """A distribution whose fields may still be axes."""

    family: type[Distribution]
    fields: dict[str, Any]


@dataclass(frozen=True)
class Constant:
    """Numbers that are compiled into a kernel, where all others are its arguments."""

    value: Any

    @functools.cached_property
    def digest(self) -> str:
        array = np.asarray(self.value, float)
        return f"{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"


class Ordered(dict[str, Any]):
    """A table in which the order of the keys has a meaning."""


def choose(key: str, typed: Any, names: Collection[str], kind: str = "value") -> str:
    """The choice that `typed` means, whatever its letter case, spaces and hyphens."""
    with blamed_on(key):
        return match_name(typed, names, kind)


def table(key: str, raw: Any, allowed: Collection[str], required: Collection[str] = ()) -> dict:
    """A table whose keys are among those allowed, spelled as they are there."""
    if not isinstance(raw, Mapping):
        raise StudyError(key, f"must be a table with keys from {', '.join(allowed)}, not {raw!r}")
    entries = {}
    for typed, value in raw.items():
        name = choose(within(key, typed), typed, allowed, "key")
        if name in entries:
            raise StudyError(within(key, name), "is given twice")
        entries[name] = value
    for name in required:
        if name not in entries:
            raise StudyError(within(key, name), f"is missing. Needed: {', '.join(required)}.")
    return entries


def entry(raw: Any, name: str) -> Any:
    """The value of one key of a table, in any letter case, or None."""
    found = raw.items() if isinstance(raw, Mapping) else ()
    return next((value for typed, value in found if letters(typed) == name), None)


def within(key: str, name: Any) -> str:
    return f"{key}.{name}" if key else str(name)


def numeric(key: str, raw: Any, support: Support = REAL) -> Any:
    """A number or vector in `support`, or an axis of them from a list or a range."""
    if isinstance(raw, Mapping):
        if support.rank:
            raise StudyError(key, "must be a list of numbers, or a list of such lists")
        raw = _expand_range(key, raw, support.integer)
    raw = plain(raw)
    if support.rank and not (isinstance(raw, list) and raw and isinstance(raw[0], list)):
        return _in_support(key, raw, support)
    return one_or_axis(key, raw, lambda key, value: _in_support(key, value, support))


def one_or_axis(key: str, raw: Any, parse: Callable[[str, Any], Any]) -> Any:
    """A list as an axis of parsed values, and anything else as one."""
    raw = plain(raw)
    if not isinstance(raw, list):
        return parse(key, raw)
    if not raw:
        raise StudyError(key, "is an empty list")
    check_size(key, len(raw))
    parsed = (parse(key, value) for value in raw)
    axis = Axis(tuple(v for p in parsed for v in choices(p)))
    if len(set(map(repr, axis.values))) < len(axis.values):
        raise StudyError(key, "has the same value twice")
    return axis


def flags(key: str, raw: Any) -> Any:
    if not all(isinstance(flag, bool) for flag in (raw if isinstance(raw, list) else [raw])):
        raise StudyError(key, f"must be true or false, not {raw!r}")
    return one_or_axis(key, raw, lambda _, flag: flag)


def choices(value: Any) -> tuple[Any, ...]:
    return value.values if isinstance(value, Axis) else (value,)


def plain(raw: Any) -> Any:
    """Arrays, tuples and ranges as lists, and NumPy's scalars as Python's."""
    if isinstance(raw, range):
        return list(raw[: MAX_CELLS + 1])
    if isinstance(raw, list | tuple):
        return [plain(value) for value in raw]
    return raw.tolist() if hasattr(raw, "tolist") else raw


def check_size(key: str, cells: int) -> None:
    if cells > MAX_CELLS:
        raise StudyError(
            key, f"the grid has {cells:,} cells or more, and the limit is {MAX_CELLS:,}. Split it."
        )


def number(key: str, raw: Any, support: Support = REAL) -> float:
    """One number, which may have been typed in quotes. Whole numbers in a count are `int`."""
    try:
        if isinstance(raw, bool) or not isinstance(raw, str | numbers.Real):
            raise ValueError
        value = float(raw) + 0.0
    except (ValueError, OverflowError):
        raise StudyError(key, f"must be a number such as 0.5 or 1000, not {raw!r}") from None
    if not support.contains(np.float64(value)):
        raise StudyError(key, f"takes {support}, not {raw}")
    return int(value) if support.integer else value


def _in_support(key: str, raw: Any, support: Support) -> Any:
    if not support.rank:
        return number(key, raw, support)
    if not isinstance(raw, list) or not raw:
        raise StudyError(key, f"must be a list of {support}, not {raw!r}")
    vector = tuple(number(key, value, ANY) for value in raw)
    if not support.contains(np.array(vector)):
        raise StudyError(key, f"must be {support}, not {raw}")
    return vector


def _expand_range(key: str, raw: Any, whole: bool) -> list[float]:
    """Values are rounded to 15 digits of the ends, so a range's 0.3 is the same as a typed 0.3."""
    given = table(key, raw, ["start", "stop", "steps", "step", "log"], ["start", "stop"])
    if ("steps" in given) == ("step" in given):
        raise StudyError(
            key, "a range needs either steps (how many values) or step (how far apart)"
        )
    start, stop = (number(within(key, end), given[end]) for end in ("start", "stop"))
    if "step" in given:
        intervals = (stop - start) / (number(within(key, "step"), given["step"]) or math.nan)
        if not intervals >= 0 or given.get("log"):
            raise StudyError(within(key, "step"), "must lead from start to stop, without log")
        steps = int(min(intervals, 1e18) + 1e-9) + 1
        stop = start + (steps - 1) * float(given["step"])
    else:
        steps = int(number(within(key, "steps"), given["steps"], AT_LEAST_ONE))
    check_size(key, steps)
    if given.get("log", False) is False:
        digits = 14 - math.floor(math.log10(max(abs(start), abs(stop)) or 1))
        return [round(value, digits) for value in np.linspace(start, stop, steps).tolist()]
    if given["log"] is not True or min(start, stop) <= 0:
        raise StudyError(within(key, "log"), "must be true or false, and needs positive ends")
    values = np.geomspace(start, stop, steps).tolist()
    return list(dict.fromkeys(round(v) if whole else float(f"{v:.14g}") for v in values))


INDEX = Support(0, 2.0**53, closed_below=True, integer=True)
AT_LEAST_ONE = Support(1, closed_below=True, integer=True)
ANY = Support(closed_below=True, closed_above=True)
