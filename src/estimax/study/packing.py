"""A cell's values as a structure, which is compiled, and a flat vector, which is an argument.

Cells that differ only in their numbers share a structure, and so share a kernel.
"""

from typing import Any

from jax import Array

from estimax.study.laws import is_built_in
from estimax.study.values import Constant, Law, Ordered

CODE = "<code>"
"""Stands in a structure for a user's Python object."""


def pack(value: Any, numbers: list[float]) -> str:
    """Append the numbers in `value` to `numbers`, and describe all the rest of it."""
    if type(value) in (int, float):
        numbers.append(value)
        return "#"
    if isinstance(value, tuple):
        numbers.extend(value)
        return f"#{len(value)}"
    if isinstance(value, dict):
        return "{" + ",".join(f"{key!r}:{pack(value[key], numbers)}" for key in _keys(value)) + "}"
    if isinstance(value, Law):
        return pack(value.family, numbers) + pack(value.fields, numbers)
    if isinstance(value, Constant):
        return value.digest
    if is_built_in(value):
        return value.__name__
    return repr(value) if value is None or isinstance(value, str | bool) else CODE


def unpack(example: Any, numbers: Array) -> Any:
    """A value with the structure of `example`, holding `numbers` instead of its own."""
    position = 0

    def fill(value: Any) -> Any:
        nonlocal position
        if type(value) in (int, float):
            position += 1
            return numbers[position - 1]
        if isinstance(value, tuple):
            position += len(value)
            return numbers[position - len(value) : position]
        if isinstance(value, dict):
            filled = {key: fill(value[key]) for key in _keys(value)}
            return {key: filled[key] for key in value}
        return Law(value.family, fill(value.fields)) if isinstance(value, Law) else value

    return fill(example)


def distributions_in(value: Any) -> Any:
    """An unpacked value, with each of its laws made into a distribution."""
    if isinstance(value, dict):
        return {key: distributions_in(part) for key, part in value.items()}
    if not isinstance(value, Law):
        return value
    own = value.fields.keys() & value.family.field_supports().keys()
    return value.family.of(**{name: value.fields[name] for name in own})


def _keys(table: dict[str, Any]) -> list[str]:
    return list(table) if isinstance(table, Ordered) else sorted(table)
