"""Give a log survival function the derivatives that censored likelihoods need."""

from collections.abc import Callable
from functools import cache, partial, reduce

import jax.numpy as jnp
from jax import Array

from estimax.numerics.elementwise import Formula, derivative, elementwise


def log_survival(
    name: str, formula: Callable[..., tuple[Array, Array]], log_density: Formula, shapes: int
) -> Formula:
    """The operation log P(X > x), of some shape parameters and then x.

    `formula` returns that log and the hazard. Only derivatives purely in the shapes go through it;
    all others follow in closed form from the hazard and the derivatives of `log_density`.
    """

    def hazard_in(index: int, *arguments: Array) -> Array:
        score = derivative(log_density, index)(*arguments)
        return hazard(*arguments) * (score - derivative(in_shapes(()), index)(*arguments))

    def in_x(indices: tuple[int, ...], *arguments: Array) -> Array:
        return -reduce(derivative, indices, hazard)(*arguments)

    def in_one_more(indices: tuple[int, ...], *arguments: Array) -> Array:
        return in_shapes(tuple(sorted(indices)))(*arguments)

    @cache
    def in_shapes(indices: tuple[int, ...]) -> Formula:
        value = reduce(derivative, indices, lambda *arguments: formula(*arguments)[0])
        partials = [partial(in_one_more, (*indices, index)) for index in range(shapes)]
        return elementwise(f"{name}_log_sf", value, [*partials, partial(in_x, indices)])

    hazard = elementwise(
        f"{name}_hazard",
        lambda *arguments: formula(*arguments)[1],
        [partial(hazard_in, index) for index in range(shapes + 1)],
    )
    return in_shapes(())


def within_support(log_sf: Formula, x: Array, low: float, high: float) -> Array:
    """`log_sf` of x between the limits, and 0 or −inf with zero derivatives at and beyond them."""
    outside = (x <= low) | (x >= high)
    value = log_sf(jnp.where(outside, 0.5, x))
    limit = jnp.where(x <= low, 0, -jnp.inf).astype(value.dtype)
    return jnp.where(outside & ~jnp.isnan(value), limit, value)
