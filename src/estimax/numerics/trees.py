"""Helpers for pytrees."""

import copy
import dataclasses
import functools
from typing import Any, TypeVar

import jax

Tree = TypeVar("Tree")


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Static:
    """Carries a hashable Python value into or out of a compiled function."""

    value: Any


def assemble(kind: type[Tree], /, **fields: Any) -> Tree:
    """A dataclass with these fields and plain defaults, ten times faster than an equinox call."""
    tree = object.__new__(kind)
    vars(tree).update(_defaults(kind), **fields)
    return tree


@functools.cache
def _defaults(kind: Any) -> dict[str, Any]:
    fields = dataclasses.fields(kind)
    return {x.name: x.default for x in fields if x.default is not dataclasses.MISSING}


def replace(tree: Tree, **changes: Any) -> Tree:
    """A copy with some fields changed. Unlike `dataclasses.replace`, it converts nothing."""
    changed = copy.copy(tree)
    for name, value in changes.items():
        object.__setattr__(changed, name, value)
    return changed
