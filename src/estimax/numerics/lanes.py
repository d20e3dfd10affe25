"""Decisions that a whole tile of datasets takes together."""

import jax.numpy as jnp
from jax import Array
from jax.custom_batching import custom_vmap


@custom_vmap
def anywhere(mask: Array) -> Array:
    """Whether any element is true, in this or any other lane of an enclosing `vmap`.

    As a loop's condition it keeps the counter, and all else that the lanes share, unbatched.
    """
    return jnp.any(mask)


@anywhere.def_vmap
def _anywhere_in_batch(_size: int, _batched: list[bool], mask: Array) -> tuple[Array, bool]:
    return anywhere(mask), False
