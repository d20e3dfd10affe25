"""From values with axes to the cells of the grid, each with its labels."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from estimax.distributions.base import Distribution
from estimax.study.values import Axis, Constant, Law, within

Label = float | str


class Point(NamedTuple):
    """A value with one choice made on each of its axes, and those choices by dotted key."""

    value: Any
    labels: dict[str, Label]


def size(value: Any) -> int:
    """How many points `value` has, found without listing them."""
    if isinstance(value, Axis):
        return sum(map(size, value.values))
    return math.prod(size(part) for part in _parts(value).values())


def points(value: Any, key: str = "") -> Iterator[Point]:
    """Every combination of the axes inside `value`. The last axis varies fastest."""
    if isinstance(value, Axis):
        for choice in value.values:
            for inner, labels in points(choice, key):
                yield Point(inner, {key: label(choice)} | labels)
    elif parts := _parts(value):
        is_law = isinstance(value, Law)
        choices = [list(points(part, within(key, name))) for name, part in parts.items()]
        for chosen in itertools.product(*choices):
            fields = {name: point.value for name, point in zip(parts, chosen, strict=True)}
            labels = {name: text for point in chosen for name, text in point.labels.items()}
            yield Point(Law(value.family, fields) if is_law else type(value)(fields), labels)
    else:
        yield Point(value, {})


def label(value: Any) -> Label:
    """A number as it is, and anything else as short text that leaves out the axes inside it."""
    if isinstance(value, Constant) and not np.shape(value.value):
        return value.value
    return value if isinstance(value, int | float) and not isinstance(value, bool) else _text(value)


def name_of(code: Any) -> str:
    """What to call a family, or a user's function or model."""
    if isinstance(code, type) and issubclass(code, Distribution):
        return code.family_name()
    return getattr(code, "__name__", getattr(code, "name", type(code).__name__))


def _parts(value: Any) -> Mapping[str, Any]:
    return value.fields if isinstance(value, Law) else value if isinstance(value, dict) else {}


def _text(value: Any) -> str:
    if isinstance(value, Law):
        return f"{value.family.family_name()}({_text(value.fields)})"
    if isinstance(value, dict):
        return ", ".join(k if isinstance(v, Axis) else f"{k}={_text(v)}" for k, v in value.items())
    if isinstance(value, tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, Constant):
        shape = np.shape(value.value)
        return f"{' × '.join(map(str, shape))} matrix" if shape else str(value.value)
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(value) if isinstance(value, int | str) else name_of(value)
