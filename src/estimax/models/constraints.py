"""How users declare the parameters of their own models."""

import dataclasses
import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from estimax.numerics import supports
from estimax.numerics.supports import Support

_PARAMETERS = {
    "real": supports.REAL,
    "positive": supports.ZERO_TO_INFINITY,
    "probability": supports.UNIT,
    "simplex": supports.SIMPLEX,
}
_OBSERVATIONS = _PARAMETERS | {
    "positive": supports.POSITIVE,
    "non_negative": supports.NON_NEGATIVE,
    "counts": supports.COUNTS,
    "binary": dataclasses.replace(supports.UNIT, integer=True),
}


class Declared(NamedTuple):
    support: Support
    length: int | str | None = None
    """Of a vector: a number, or the name of the data field whose length it shares."""

    def shape(self, lengths: dict[str, int]) -> tuple[int, ...]:
        if self.length is None:
            return ()
        return (lengths.get(self.length, 1) if isinstance(self.length, str) else self.length,)

    def constant(self, value: Any, name: str) -> Any:
        """A starting value, checked and made hashable."""
        array = np.asarray(value, float)
        if array.ndim > self.support.rank:
            raise ValueError(f"start[{name!r}] has too many values.")
        checked = np.atleast_1d(array) if self.support.rank else array
        self.support.interior.check(checked, f"start[{name!r}]")
        return tuple(array.tolist()) if array.ndim else float(array)


def vector(length: int | str, constraint: Any = "real") -> Declared:
    """Declare a vector parameter of a `CustomModel`.

    `length` is a number, or the name of a vector covariate such as "X". The constraint applies
    to each element, or is "simplex" for probabilities that sum to 1.
    """
    if not isinstance(length, str) and not (isinstance(length, numbers.Integral) and length >= 1):
        raise ValueError(f"length must be a positive whole number or a name, not {length!r}.")
    return Declared(_parse(constraint, "constraint", _PARAMETERS).vector, length)


def declare(given: Any, name: str, sources: dict[str, str]) -> Declared:
    """`sources` has the data field of each argument that is a vector."""
    if not isinstance(given, Declared):
        support = _parse(given, f"parameters[{name!r}]", _PARAMETERS)
        if support.rank:
            raise ValueError(f"parameters[{name!r}] needs a length: use vector(3, {given!r}).")
        return Declared(support)
    if not isinstance(given.length, str):
        return given
    if given.length not in sources:
        raise ValueError(
            f"parameters[{name!r}] takes its length from {given.length!r}, which must be an "
            "argument of log_density that is listed in `vectors=`."
        )
    return given._replace(length=sources[given.length])


def as_support(given: Any, label: str) -> Support:
    """The set that observations live in."""
    support = _parse(given, label, _OBSERVATIONS)
    return dataclasses.replace(
        support,
        closed_below=support.closed_below and math.isfinite(support.lower),
        closed_above=support.closed_above and math.isfinite(support.upper),
    )


def _parse(given: Any, label: str, named: dict[str, Support]) -> Support:
    if isinstance(given, str) and given in named:
        return named[given]
    is_pair = isinstance(given, tuple | list) and len(given) == 2
    if is_pair and all(isinstance(edge, numbers.Real) for edge in given) and given[0] < given[1]:
        lower, upper = map(float, given)
        is_bounded = math.isfinite(lower) or math.isfinite(upper)
        return Support(lower, upper, is_bounded, is_bounded)
    raise ValueError(f"{label} must be one of {list(named)} or (lower, upper), not {given!r}.")
