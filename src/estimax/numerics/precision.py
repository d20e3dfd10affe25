"""The 64-bit scope. Nothing here, or anywhere in estimax, changes a global JAX setting."""

from typing import Any

import jax
import numpy as np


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
