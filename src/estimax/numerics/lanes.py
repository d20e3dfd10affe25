"""Decisions that a whole tile of datasets takes together."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.core
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from estimax.numerics.compiler import tiles_are_wide
from estimax.numerics.vector import select

Tree = TypeVar("Tree")

_NARROWING, _FEWEST_GATHERED = 16, 64
"""Lanes are gathered into a tile this many times narrower, if there are that many."""


@custom_vmap
def anywhere(mask: Array) -> Array:
    """Whether any element is true, in this or any other lane of an enclosing `vmap`.

    As a loop's condition it keeps the counter, and all else that the lanes share, unbatched.
    """
    return jnp.any(mask)


@anywhere.def_vmap
def _anywhere_in_batch(_size: int, _batched: list[bool], mask: Array) -> tuple[Array, bool]:
    return anywhere(mask), False


@custom_vmap
def _share_of_lanes(flag: Array) -> Array:
    return jnp.asarray(flag, jnp.float32)


@_share_of_lanes.def_vmap
def _share_in_batch(_size: int, _batched: list[bool], flags: Array) -> tuple[Array, bool]:
    return _share_of_lanes(jnp.mean(flags, dtype=jnp.float32)), False


def loop_while(
    is_running: Callable[[Tree], Array],
    step: Callable[[Tree, Array], Tree],
    state: Tree,
    max_steps: int,
) -> Tree:
    """Repeat `step(state, count)`, which must leave the outcome of a finished lane as it is.

    In a wide tile the last few lanes go on alone, so that a million do not wait for one.
    """

    def run(carry: tuple[Tree, Array], goes_on: Callable[[Array], Array]) -> tuple[Tree, Array]:
        return lax.while_loop(
            lambda carry: goes_on(is_running(carry[0])) & (carry[1] < max_steps),
            lambda carry: (step(*carry), carry[1] + 1),
            carry,
        )

    first = state, jnp.zeros((), int)
    if not tiles_are_wide.get():
        return run(first, anywhere)[0]
    most = run(first, lambda runs: _share_of_lanes(runs) * _NARROWING > 1)
    return redo_where(is_running(most[0]), lambda: run(most, anywhere)[0], most[0])


def redo_where(is_needed: Array, compute: Callable[[], Tree], result: Tree) -> Tree:
    """`compute()` if it is needed, else `result`.

    Under `vmap`, `lax.cond` would compute every lane. This gathers the few that need it.
    """
    traced = jax.make_jaxpr(compute)()
    program, (leaves, structure) = traced.jaxpr, jax.tree.flatten(result)

    def function(*inputs: Array) -> list[Array]:
        return jax.core.eval_jaxpr(program, inputs)

    return structure.unflatten(_redoing(function)(is_needed, list(traced.consts), leaves))


def _redoing(function: Callable[..., list[Array]]) -> Callable[..., list[Array]]:
    @custom_vmap
    def redo(is_needed: Array, inputs: list[Array], results: list[Array]) -> list[Array]:
        return lax.cond(is_needed, lambda: function(*inputs), lambda: results)

    @redo.def_vmap
    def _(size: int, batched: list[Any], is_needed: Array, inputs: Any, results: Any) -> Any:
        def spread(x: Array, is_batched: bool) -> Array:
            return x if is_batched else jnp.broadcast_to(x, (size, *jnp.shape(x)))

        is_needed, results = spread(is_needed, batched[0]), list(map(spread, results, batched[2]))
        inputs = list(map(jnp.asarray, inputs))
        axes = tuple(0 if flag else None for flag in batched[1])
        if size >= _FEWEST_GATHERED:
            return _in_gathered_lanes(function, is_needed, inputs, axes, results), [True] * len(
                results
            )
        # So few lanes go together, and an enclosing vmap may gather them as one.
        redone = _redoing(jax.vmap(function, axes, axis_size=size))(
            is_needed.any(), inputs, results
        )
        return jax.vmap(select)(is_needed, redone, results), [True] * len(results)

    return redo


def _in_gathered_lanes(
    function: Callable[..., list[Array]],
    is_needed: Array,
    inputs: list[Array],
    axes: tuple[int | None, ...],
    results: list[Array],
) -> list[Array]:
    size, width, ranks = len(is_needed), -(-len(is_needed) // _NARROWING), jnp.cumsum(is_needed)
    lanes, count = jnp.arange(size), ranks[-1]
    queue = jnp.zeros_like(lanes).at[jnp.where(is_needed, ranks - 1, size)].set(lanes, mode="drop")

    def take_turn(carry: tuple[Array, list[Array]]) -> tuple[Array, list[Array]]:
        # Spare places repeat a lane, which adds no steps to any loop.
        done, results = carry
        places = done + jnp.arange(width)
        taken = queue[jnp.clip(places, 0, jnp.maximum(count - 1, 0))]
        gathered = [x if axis is None else x[taken] for x, axis in zip(inputs, axes, strict=True)]
        redone = jax.vmap(function, axes, axis_size=width)(*gathered)
        taken = jnp.where(places < count, taken, size)
        pairs = zip(results, redone, strict=True)
        return done + width, [old.at[taken].set(new, mode="drop") for old, new in pairs]

    first = jnp.zeros((), int), results
    return lax.while_loop(lambda carry: anywhere(carry[0] < count), take_turn, first)[1]
