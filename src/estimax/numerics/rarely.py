"""A costly branch that only a few lanes of a `vmap` take."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap


def rarely(needed: Array, function: Callable[[Any], Any], argument: Any, otherwise: Any) -> Any:
    """`function(argument)` if `needed`, else `otherwise`. `function` must close over no tracer.

    Under `vmap` it runs for the lanes that need it, one at a time, where `lax.cond` would run it
    for all. A lane that repeats the one before, as a tile's padding does, copies its result.
    """

    @custom_vmap
    def call(needed: Array, argument: Any, otherwise: Any) -> Any:
        return lax.cond(needed, function, lambda _: otherwise, argument)

    @call.def_vmap
    def call_in_batch(size: int, is_batched: list[Any], *inputs: Any) -> tuple[Any, Any]:
        def widen(x: Array, batched: bool) -> Array:
            return x if batched else jnp.broadcast_to(x, (size, *jnp.shape(x)))

        needed, results = (jax.tree.map(widen, inputs[i], is_batched[i]) for i in (0, 2))
        lanes, repeats = jnp.arange(size), jnp.arange(size) > 0
        for x, batched in zip(*map(jax.tree.leaves, (inputs[1], is_batched[1])), strict=True):
            if batched:
                before = jnp.roll(x, 1, 0)
                repeats &= ((x == before) | (x != x) & (before != before)).reshape(size, -1).all(1)

        def next_lane(after: Array | int) -> Array:
            return jnp.where(needed & (lanes > after), lanes, size).min()

        def fill_in(state: tuple[Array, Any, Any]) -> tuple[Array, Any, Any]:
            lane, last, results = state
            own = jax.tree.map(
                lambda x, batched: x[lane] if batched else x, inputs[1], is_batched[1]
            )
            last = call(~repeats[lane], own, last)
            return (
                next_lane(lane),
                last,
                jax.tree.map(lambda x, y: x.at[lane].set(y), results, last),
            )

        state = next_lane(-1), jax.tree.map(lambda x: jnp.zeros_like(x[0]), results), results
        results = lax.while_loop(lambda state: state[0] < size, fill_in, state)[2]
        return results, jax.tree.map(lambda _: True, results)

    return call(needed, argument, otherwise)
