"""Plain Newton steps in single precision, which bring a start close to the peak cheaply.

They cost a third of the solver's own, and leave it about two steps to take and verify. Nothing
rests on them: a start that they do not settle is kept as it was.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.sample import Sample
from estimax.models.regression import products
from estimax.models.regression.design import Design
from estimax.models.regression.responses import Response
from estimax.numerics.derivatives import with_two_slopes
from estimax.numerics.lanes import anywhere
from estimax.numerics.linalg import factorize
from estimax.numerics.vector import Vector

_MOST_STEPS = 7
_SHORT = 0.004
"""The root mean square change in η below which the next step would be negligible."""


def warmed_up(
    response: Response,
    design: Design,
    sample: Sample,
    prepared: Any,
    others: dict[str, Any],
    start: Array,
    is_wanted: Array,
) -> Array:
    """A position along the design's axes, with the family's `others` held."""
    design, sample, prepared, others = jax.tree.map(_single, (design, sample, prepared, others))
    design = design._replace(pairs=products.pair_table(design.axes))

    def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        position, is_running, count = state
        eta = products.combine(design.axes, _single(position)) + sample.known.get("offset", 0.0)
        _, slopes, curvatures = with_two_slopes(lambda x: response.kernel(x, others, prepared), eta)
        gradient = design.project(sample.weighted(slopes)).astype(float)
        factor = factorize(design.gram(sample.weighted(-curvatures)).astype(float))
        change = lax.optimization_barrier(factor.solve(Vector.of(gradient)))
        position = jnp.where(is_running, position + change.array, position)
        return position, is_running & ((change * change).sum() > _SHORT**2 * design.rows), count + 1

    position, is_running, _ = lax.while_loop(
        lambda state: anywhere(state[1]) & (state[2] < _MOST_STEPS),
        step,
        (start, is_wanted, jnp.zeros((), int)),
    )
    return jnp.where(~is_running & jnp.isfinite(position).all(), position, start)


def _single(value: Any) -> Array:
    value = jnp.asarray(value)
    return value.astype(jnp.float32) if value.dtype.kind == "f" else value
