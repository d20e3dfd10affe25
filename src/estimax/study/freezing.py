"""A study's Python code, fixed at the values that it reads when the study is prepared."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from estimax.models.base import Model
from estimax.numerics.frozen import frozen
from estimax.study.values import Axis

_KEYS_WITH_CODE = ("generator", "family", "estimator", "prior", "truth", "null")

Table = dict[str, Any]


def with_frozen_code(data: Table, methods: Mapping[str, Table]) -> tuple[Table, dict[str, Table]]:
    """An object that is named in several places remains one object."""
    done: dict[int, Any] = {}

    def freeze(value: Any, key: str) -> Any:
        if isinstance(value, Axis):
            return dataclasses.replace(value, values=tuple(freeze(x, key) for x in value.values))
        if isinstance(value, dict):
            return type(value)({name: freeze(part, key) for name, part in value.items()})
        if isinstance(value, Model):
            return done.setdefault(id(value), value.frozen())
        if callable(value) and not isinstance(value, type):
            return done.setdefault(id(value), frozen(value, f"The {key}"))
        return value

    def in_table(table: Table) -> Table:
        keys = ["generator"] if "generator" in table else _KEYS_WITH_CODE
        return table | {key: freeze(table[key], key) for key in keys if key in table}

    return in_table(data), {name: in_table(method) for name, method in methods.items()}
