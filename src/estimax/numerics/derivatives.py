"""Derivatives by autodiff, arranged for a few parameters and many observations."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from estimax.numerics.elementwise import polynomial
from estimax.numerics.linalg import Matrix
from estimax.numerics.vector import Vector

MOST_NESTED = 4
Derivatives = tuple[Array, Vector, Matrix]
"""A value, its gradient and its Hessian."""


def _with_slope(
    function: Callable[[Array], Array], x: Array, unit: Array | float = 1.0
) -> tuple[Array, Array]:
    return jax.jvp(function, (x,), (jnp.full_like(x, unit),))


def second_order(function: Callable[[Vector], Array], at: Vector) -> Derivatives:
    """The value, gradient and Hessian of a scalar function.

    For a few coordinates, each Hessian entry is a nested forward derivative along two scalars.
    That is one fused sum over the data per entry, and JAX drops the terms known to be zero.
    """
    if len(at) > MOST_NESTED:

        def gradient(x: Array) -> tuple[Array, tuple[Array, Array]]:
            value, first = jax.value_and_grad(lambda x: function(Vector.of(x)))(x)
            return first, (value, first)

        hessian, (value, first) = jax.jacfwd(gradient, has_aux=True)(at.array)
        return value, Vector.of(first), hessian

    traced_once = jax.jit(function)

    def moved(i: int, j: int, s: Array, t: Array) -> Array:
        parts = list(at.parts)
        parts[i] += s
        parts[j] += t
        return traced_once(Vector(parts))

    def entry(i: int, j: int) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
        zero = jnp.zeros_like(at[i])
        along_i = lambda t: _with_slope(partial(moved, i, j, t=t), zero)  # noqa: E731
        return jax.jvp(along_i, (zero,), (jnp.ones_like(zero),))

    entries = [[entry(i, j) for j in range(i + 1)] for i in range(len(at))]
    value = entries[0][0][0][0] if entries else function(at)
    slopes = Vector([row[0][0][1] for row in entries])
    return value, slopes, [[second for _, (_, second) in row] for row in entries]


def slope(function: Callable[[Array], Array], x: Array, unit: Array | float = 1.0) -> Array:
    """The derivative of an elementwise function, per `unit` of x."""
    return _with_slope(function, x, unit)[1]


def with_two_slopes(
    function: Callable[[Array], Array], x: Array, unit: Array | float = 1.0
) -> tuple[Array, Array, Array]:
    """The value and the first two derivatives of an elementwise function, per `unit` of x."""
    with_slope = partial(_with_slope, function, unit=unit)
    (value, first), (_, second) = jax.jvp(with_slope, (x,), (jnp.full_like(x, unit),))
    return value, first, second


def cubic_about(function: Callable[[Array], Array], centre: Array) -> Callable[[Array], Array]:
    """The Taylor polynomial of degree three, a cheap stand-in for a pass over the data."""
    first = partial(slope, function)
    second = partial(slope, first)
    terms = [function(centre), first(centre), second(centre) / 2, slope(second, centre) / 6]
    return lambda x: polynomial(terms, x - centre)


def halley_step(score: Callable[[Array], Array], x: Array) -> Array:
    """A positive `x` moved toward the root of a monotone `score`, tripling its correct digits."""
    value, first, second = with_two_slopes(lambda step: score(x * jnp.exp(step)), jnp.zeros_like(x))
    newton = -value / first
    step = newton / jnp.clip(1 + 0.5 * newton * second / first, 0.5, 2)
    return x * jnp.exp(jnp.clip(step, -1, 1))
