"""The one loop that drives an optax optimizer."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from estimax.numerics.lanes import loop_while
from estimax.numerics.vector import select


def ascend(
    optimizer: optax.GradientTransformation,
    measure: Callable[[Any], tuple[Any, dict[str, Any]]],
    position: Any,
    is_running: Callable[[Any], Array],
    max_steps: int,
) -> Any:
    """Step from `position` while `is_running(optimizer state)`, and return that state.

    By optax's convention the ascent of a log density is the descent of a loss, its negative.
    `measure` gives the loss's gradient, and the extra arguments of the optimizer's update.
    """
    optimizer = optax.with_extra_args_support(optimizer)

    def step(carry: tuple[Any, Any, Array], _: Array) -> tuple[Any, Any, Array]:
        position, before, runs = carry
        gradient, extras = measure(position)
        updates, state = optimizer.update(gradient, before, position, **extras)
        # The datasets of a tile step together, and one that has finished keeps its state.
        position, state = select(
            runs, (optax.apply_updates(position, updates), state), (position, before)
        )
        return position, state, is_running(state)

    state = optimizer.init(position)
    first = position, state, is_running(state)
    return loop_while(lambda carry: carry[2], step, first, max_steps)[1]


class Flattest(NamedTuple):
    """The point with the smallest gradient so far."""

    position: Array
    steepness: Array
    is_lost: Array


def _remember_flattest() -> optax.GradientTransformation:
    def update(updates: Any, state: Any, params: Any = None) -> tuple[Any, Flattest]:
        steepness = jnp.sqrt(jnp.sum(updates**2))
        best = select(
            steepness < state.steepness, Flattest(params, steepness, state.is_lost), state
        )
        return updates, best._replace(is_lost=~jnp.isfinite(steepness))

    return optax.GradientTransformation(
        lambda params: Flattest(jnp.asarray(params), jnp.array(jnp.inf), jnp.array(False)), update
    )


def approach(
    optimizer: optax.GradientTransformation,
    loss: Callable[[Array], Array],
    size: int,
    is_wanted: Array,
    max_steps: int,
) -> tuple[Array, Array]:
    """Run a first-order optimizer from zero, in coordinates whose unit is a standard error.

    Returns where it got to, and whether that is within a tenth of a unit of a stationary point.
    """

    def measure(position: Array) -> tuple[Array, dict[str, Any]]:
        value, gradient = jax.value_and_grad(loss)(position)
        return gradient, {"value": value, "grad": gradient, "value_fn": loss}

    def is_running(state: tuple[Flattest, Any]) -> Array:
        return is_wanted & (state[0].steepness > 1e-5) & ~state[0].is_lost

    watched = optax.chain(_remember_flattest(), optimizer)
    best, _ = ascend(watched, measure, jnp.zeros(size), is_running, max_steps)
    return best.position, best.steepness < 0.1
