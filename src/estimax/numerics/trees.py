"""Helpers for pytrees."""

import copy
import dataclasses
from typing import Any, TypeVar

import jax

Tree = TypeVar("Tree")


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Static:
    """Carries a hashable Python value into or out of a compiled function."""

    value: Any


def replace(tree: Tree, **changes: Any) -> Tree:
    """A copy with some fields changed. Unlike `dataclasses.replace`, it converts nothing."""
    changed = copy.copy(tree)
    for name, value in changes.items():
        object.__setattr__(changed, name, value)
    return changed
