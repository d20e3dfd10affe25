"""The 64-bit scope. Nothing here, or anywhere in estimax, changes a global JAX setting."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.core
import jax.numpy as jnp
import numpy as np

from estimax.numerics.forks import require_own_process

cache_epoch = jax.make_user_context()
"""Part of the key of each of JAX's caches. Under a new value, they all miss."""


def is_traced(tree: Any) -> bool:
    """Whether any leaf of `tree` belongs to a running `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def require_float64(caller: str) -> None:
    """Refuse to trace without 64-bit mode, where results would be silently wrong."""
    if jax.dtypes.canonicalize_dtype(np.float64) != np.float64:
        raise RuntimeError(
            f"{caller} needs 64-bit mode. Wrap the outermost jit, vmap or grad call in "
            "`with jax.enable_x64():`, or set JAX_ENABLE_X64=1."
        )


@contextlib.contextmanager
def concrete_float64() -> Iterator[None]:
    """The scope for computing on concrete values: in 64-bit mode, and outside any trace."""
    require_own_process()
    with jax.enable_x64(), jax.core.eval_context(), cache_epoch(None):
        yield


def call_in_float64(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` on concrete values in 64-bit mode, and return NumPy arrays.

    A JAX array would fall back to float32 in the caller's next operation.
    """
    with concrete_float64():
        return jax.tree.map(np.array, function(*arguments))


def as_float(value: Any) -> Any:
    """A float64 NumPy array, or a floating-point tracer for traced input."""
    if is_traced(value):
        value = jnp.asarray(value)
        return value if jnp.issubdtype(value.dtype, jnp.floating) else value.astype(float)
    if isinstance(value, np.ma.MaskedArray):
        return np.ma.filled(value.astype(np.float64), np.nan)
    return np.asarray(value, np.float64)
