"""Turn a long elementwise formula into a single JAX operation.

JAX would otherwise walk through the whole formula again for each `jvp` and `vmap` around it. As
one operation it is traced only when lowered, and then on whole arrays, so that its loops and
branches decide once per tile instead of once per lane.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.typing import ArrayLike

Formula = Callable[..., Array]


def as_floats(*values: ArrayLike) -> list[Array]:
    """The values as arrays of one floating type and one shape."""
    dtype = jnp.result_type(float, *values)
    return jnp.broadcast_arrays(*(jnp.asarray(value, dtype) for value in values))


def polynomial(coefficients: Sequence[ArrayLike], x: Array) -> Array:
    """c₀ + c₁x + c₂x² + ..., by Horner's rule."""
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return jnp.asarray(total)


def elementwise(
    name: str, formula: Formula, partials: Sequence[Formula], *, on_cpu: Formula | None = None
) -> Formula:
    """An operation that computes `formula` on floating arrays of one shape.

    `partials` holds the derivative in each argument, as a function of all the arguments.
    `on_cpu` replaces the formula in programs compiled for a CPU.
    """
    primitive = Primitive(name)
    primitive.def_impl(jax.jit(formula))
    primitive.def_abstract_eval(lambda first, *_: first.update(weak_type=False))
    mlir.register_lowering(primitive, mlir.lower_fun(formula, multiple_results=False))
    if on_cpu is not None:
        mlir.register_lowering(primitive, mlir.lower_fun(on_cpu, multiple_results=False), "cpu")

    def differentiate(arguments: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
        first, *others = (
            tangent * slope(*arguments)
            for tangent, slope in zip(tangents, partials, strict=True)
            if not isinstance(tangent, ad.Zero)
        )
        return primitive.bind(*arguments), sum(others, first)

    def batch(arguments: Sequence[Array], axes: Sequence[int | None]) -> tuple[Array, int]:
        # The batch stays on the axis where the caller put it, which decides the vector lanes.
        target = next(axis for axis in axes if axis is not None)
        aligned = (
            jnp.expand_dims(value, target) if axis is None else jnp.moveaxis(value, axis, target)
            for value, axis in zip(arguments, axes, strict=True)
        )
        return primitive.bind(*jnp.broadcast_arrays(*aligned)), target

    ad.primitive_jvps[primitive] = differentiate
    batching.primitive_batchers[primitive] = batch
    return lambda *arguments: primitive.bind(*as_floats(*arguments))


def derivative(formula: Formula, index: int) -> Formula:
    """The partial derivative of an elementwise formula in one argument, by forward mode."""

    def slope(*arguments: Array) -> Array:
        before, (moving, *after) = arguments[:index], arguments[index:]
        return jax.jvp(lambda x: formula(*before, x, *after), [moving], [jnp.ones_like(moving)])[1]

    return slope


def self_differentiating(name: str, formula: Formula, arity: int) -> Formula:
    """An operation whose derivatives, of any order, are those of `formula` by forward mode.

    They serve `jax.grad` too, even when the formula has a loop that reverse mode cannot undo.
    """

    @cache
    def operation(indices: tuple[int, ...]) -> Formula:
        partials = [partial(call, (*indices, index)) for index in range(arity)]
        return elementwise(name, reduce(derivative, indices, formula), partials)

    def call(indices: tuple[int, ...], *arguments: Array) -> Array:
        return operation(tuple(sorted(indices)))(*arguments)

    return operation(())
