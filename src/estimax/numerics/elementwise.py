"""Turn a long elementwise formula into a single JAX operation.

JAX would otherwise walk through the whole formula again for each `jvp` and `vmap` around it. As
one operation it is traced only when lowered, and then on whole arrays, so that its loops and
branches decide once per tile instead of once per lane.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.typing import ArrayLike

Formula = Callable[..., Array]
Formulas = Callable[..., Sequence[Array]]
Moves = dict[int, Array]
"""The tangents that are not known to be zero, by the position of their argument."""


def as_floats(*values: ArrayLike) -> list[Array]:
    """The values as arrays of one floating type and one shape."""
    dtype = jnp.result_type(float, *values)
    return list(jnp.broadcast_arrays(*(jnp.asarray(value, dtype) for value in values)))


def polynomial(coefficients: Sequence[ArrayLike], x: Array) -> Array:
    """c₀ + c₁x + c₂x² + ..., by Horner's rule."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return jnp.asarray(total)


def operation(
    name: str,
    formula: Formulas,
    differentiate: Callable[[Sequence[Array], Moves], tuple[Sequence[Array], Sequence[Array]]],
    *,
    outputs: int,
    on_cpu: Formulas | None = None,
) -> Formulas:
    """An operation that computes `formula`, with all its arguments and outputs of one shape.

    `differentiate` turns the arguments and their moves into the outputs and their tangents.
    `on_cpu` replaces the formula in programs compiled for a CPU.
    """
    primitive = Primitive(name)
    primitive.multiple_results = True
    primitive.def_impl(jax.jit(formula))
    primitive.def_abstract_eval(lambda first, *_: [first.update(weak_type=False)] * outputs)
    mlir.register_lowering(primitive, mlir.lower_fun(formula, multiple_results=True))
    if on_cpu is not None:
        mlir.register_lowering(primitive, mlir.lower_fun(on_cpu, multiple_results=True), "cpu")

    def jvp(arguments: Sequence[Array], tangents: Sequence[Array]) -> tuple[Sequence[Array], ...]:
        moves = {i: move for i, move in enumerate(tangents) if not isinstance(move, ad.Zero)}
        return differentiate(arguments, moves)

    def batch(arguments: Sequence[Array], axes: Sequence[int | None]) -> tuple[Array, list[int]]:
        # The batch stays on the axis where the caller put it, which decides the vector lanes.
        target = next(axis for axis in axes if axis is not None)
        aligned = (
            jnp.expand_dims(value, target) if axis is None else jnp.moveaxis(value, axis, target)
            for value, axis in zip(arguments, axes, strict=True)
        )
        return primitive.bind(*jnp.broadcast_arrays(*aligned)), [target] * outputs

    ad.primitive_jvps[primitive] = jvp
    batching.primitive_batchers[primitive] = batch
    return lambda *arguments: primitive.bind(*as_floats(*arguments))


def chain_rule(moves: Moves, slope: Callable[[int], Array]) -> Array:
    """The tangent of an output, given its slope in the argument at each position."""
    return reduce(jnp.add, (move * slope(index) for index, move in moves.items()))


def elementwise(
    name: str, formula: Formula, partials: Sequence[Formula], *, on_cpu: Formula | None = None
) -> Formula:
    """An operation with one output. `partials` holds its derivative in each argument."""

    def differentiate(
        arguments: Sequence[Array], moves: Moves
    ) -> tuple[Sequence[Array], list[Array]]:
        return call(*arguments), [chain_rule(moves, lambda index: partials[index](*arguments))]

    def listed(single: Formula) -> Formulas:
        return lambda *arguments: [single(*arguments)]

    for_cpu = None if on_cpu is None else listed(on_cpu)
    call = operation(name, listed(formula), differentiate, outputs=1, on_cpu=for_cpu)
    return lambda *arguments: call(*arguments)[0]


def along(formula: Callable[..., Any], index: int) -> Callable[..., tuple[Any, Any]]:
    """An elementwise formula together with its derivative in one argument, by forward mode."""

    def value_and_slope(*arguments: Array) -> tuple[Any, Any]:
        before, (moving, *after) = arguments[:index], arguments[index:]
        return jax.jvp(lambda x: formula(*before, x, *after), [moving], [jnp.ones_like(moving)])

    return value_and_slope


def derivative(formula: Formula, index: int) -> Formula:
    """The derivative of an elementwise formula in one argument."""
    return lambda *arguments: along(formula, index)(*arguments)[1]


def self_differentiating(name: str, formula: Formula, arity: int) -> Formula:
    """An operation whose derivatives, of any order, are those of `formula` by forward mode.

    They serve `jax.grad` too, even when the formula has a loop that reverse mode cannot undo.
    """

    @cache
    def of_order(indices: tuple[int, ...]) -> Formula:
        partials = [partial(call, (*indices, index)) for index in range(arity)]
        return elementwise(name, reduce(derivative, indices, formula), partials)

    def call(indices: tuple[int, ...], *arguments: Array) -> Array:
        return of_order(tuple(sorted(indices)))(*arguments)

    return of_order(())
