"""Give a log survival function the derivatives that censored likelihoods need."""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from itertools import combinations_with_replacement, compress, product

import jax
import jax.numpy as jnp
from jax import Array

from estimax.numerics.elementwise import (
    Formula,
    Formulas,
    Moves,
    along,
    chain_rule,
    derivative,
    operation,
)

Indices = tuple[int, ...]
"""A derivative, named by the sorted positions of the arguments it is taken in."""


def log_survival(
    name: str, formula: Callable[..., tuple[Array, Array]], log_density: Formula, shapes: int
) -> Formula:
    """The operation log P(X > x), of some shape parameters and then x.

    `formula` returns that log and the hazard, and is costly to run and to compile. So one operation
    returns the hazard and all derivatives in the shapes up to some order, and differentiating it
    swaps it for the next. Derivatives in x follow from those in closed form.
    """

    def up_to(order: int) -> list[Indices]:
        return [indices for n in range(order + 1) for indices in _of_order(shapes, n)]

    def evaluate(order: int, *arguments: Array) -> list[Array]:
        found: dict[Indices | str, Array] = {}
        for indices in _of_order(shapes, order):
            leaves = jax.tree.leaves(reduce(along, indices[::-1], formula)(*arguments))
            found |= zip((chosen for chosen, _ in _splits(indices)), leaves[::2], strict=True)
            found.setdefault("hazard", leaves[1])
        return [found[key] for key in ["hazard", *up_to(order)]]

    def differentiate(
        order: int, arguments: Sequence[Array], moves: Moves
    ) -> tuple[list[Array], list[Array]]:
        needed = order + (min(moves) < shapes)
        hazard, *values = expansion(needed)(*arguments)
        log_sf = dict(zip(up_to(needed), values, strict=True))

        def log_sf_in(indices: Indices, index: int) -> Array:
            if index == shapes:
                return -hazard_in(indices)
            return log_sf[tuple(sorted((*indices, index)))]

        def hazard_in(indices: Indices) -> Array:
            """By Leibniz's rule, from hazard′ = hazard × (log density − log sf)′."""
            if not indices:
                return hazard
            *rest, last = indices
            terms = (
                hazard_in(others) * (density_in((*chosen, last)) - log_sf_in(chosen, last))
                for chosen, others in _splits(rest)
            )
            return reduce(jnp.add, terms)

        def density_in(indices: Indices) -> Array:
            return reduce(derivative, indices, log_density)(*arguments)

        tangents = [chain_rule(moves, partial(log_sf_in, indices)) for indices in up_to(order)]
        hazard_tangent = chain_rule(moves, lambda index: hazard_in((index,)))
        return [hazard, *values[: len(tangents)]], [hazard_tangent, *tangents]

    @cache
    def expansion(order: int) -> Formulas:
        rules = partial(evaluate, order), partial(differentiate, order)
        return operation(f"{name}_log_sf_{order}", *rules, outputs=1 + len(up_to(order)))

    return lambda *arguments: expansion(0)(*arguments)[1]


def _of_order(arguments: int, order: int) -> list[Indices]:
    return list(combinations_with_replacement(range(arguments), order))


def _splits(indices: Sequence[int]) -> list[tuple[Indices, Indices]]:
    """Every way to choose some indices and leave the others, in the order of nested `jvp`s."""
    return [
        (tuple(compress(indices, mask)), tuple(compress(indices, [not bit for bit in mask])))
        for mask in product([False, True], repeat=len(indices))
    ]


def within_support(log_sf: Formula, x: Array, low: float, high: float) -> Array:
    """`log_sf` of x between the limits, and 0 or −inf with zero derivatives at and beyond them."""
    outside = (x <= low) | (x >= high)
    value = log_sf(jnp.where(outside, 0.5, x))
    limit = jnp.where(x <= low, 0, -jnp.inf).astype(value.dtype)
    return jnp.where(outside & ~jnp.isnan(value), limit, value)
