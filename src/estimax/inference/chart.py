"""Unconstrained coordinates for the free parameters, centred on a starting point."""

import dataclasses
import math
from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from estimax.distributions.base import Params
from estimax.inference.objective import Objective
from estimax.numerics import vector
from estimax.numerics.derivatives import MOST_NESTED, Derivatives, second_order
from estimax.numerics.linalg import Factor, Matrix, subtract, transform
from estimax.numerics.reflections import Reflection
from estimax.numerics.supports import Support
from estimax.numerics.trees import replace
from estimax.numerics.units import unit_of
from estimax.numerics.vector import Vector


@dataclasses.dataclass(frozen=True)
class Chart:
    """One coordinate for each element of each free parameter. Position zero is the `anchor`."""

    supports: dict[str, Support]
    anchor: Params
    """All the parameters, with the free ones strictly inside their supports."""
    frozen: Vector
    """The coordinates that stay at zero."""
    leader: Vector | None
    """The coordinate that scales all parameters together, if they have a concentration.

    Without it, spread and mean are mixed in every coordinate, and for tight data the curvature
    along the spread is lost to rounding.
    """
    bases: dict[str, Array]
    """See `Likelihood.bases`."""
    units: Params
    """See `Likelihood.units`."""
    reflections: tuple[Reflection, ...] = ()
    """Applied, last first, to a position before the bases are."""

    @staticmethod
    def about(objective: Objective, start: Params) -> "Chart":
        """Elements of `start` that are on an edge are frozen there."""
        supports = objective.free
        anchor = {name: support.nudge(start[name]) for name, support in supports.items()}
        held = {name: support.at_edge(start[name]) for name, support in supports.items()}
        for name, support in supports.items():
            if support.sums_to_one:
                held[name] |= _first_largest(Vector.of(anchor[name])).array
        frozen, leader = Vector.of(*held.values()), None
        if objective.likelihood.has_concentration and not (objective.fixed or objective.held):
            # Parameters that share the leader's edge still have a ratio to estimate.
            values = Vector.of(*(start[name] for name in supports))
            leader = _first_largest(values)
            frozen &= leader | (values < values.max())
        anchor |= objective.fixed
        linear = [name for name, support in supports.items() if support.is_real_line]
        units = {k: unit for k, unit in objective.likelihood.units(anchor).items() if k in linear}
        chart = Chart(supports, anchor, frozen, leader, objective.bases, units)
        for name, index in objective.held:
            element = jnp.arange(len(start[name])) == index
            axis = chart.vector(dict.fromkeys(supports, False) | {name: element})
            chart = dataclasses.replace(chart.isolating(axis), frozen=chart.frozen | axis)
        return chart

    def isolating(self, axis: Vector) -> "Chart":
        """Changed so that of the unfrozen coordinates only `axis` moves its own element."""
        if not self.bases:
            return self if self.leader is None else dataclasses.replace(self, leader=axis)

        def element(position: Array) -> Array:
            params = self.params(Vector.of(position))
            values = self.vector(
                dict.fromkeys(self.supports, 0.0) | {k: params[k] for k in self.bases}
            )
            return vector.where(axis, values, 0.0).sum()

        row = vector.where(self.frozen, 0.0, Vector.of(jax.grad(element)(self.origin.array)))
        row = row / unit_of(abs(row).max())
        reflection = jax.lax.optimization_barrier(Reflection.onto(axis, row))
        return dataclasses.replace(self, reflections=(*self.reflections, reflection))

    def vector(self, values: Mapping[str, ArrayLike]) -> Vector:
        """Per-parameter values, one for each coordinate."""
        shapes = {name: jnp.shape(self.anchor[name]) for name in self.supports}
        return Vector.of(*(jnp.broadcast_to(values[k], shape) for k, shape in shapes.items()))

    @property
    def origin(self) -> Vector:
        return Vector.map(lambda flag: jnp.zeros(jnp.shape(flag)), self.frozen)

    @property
    def is_logarithmic(self) -> Vector:
        """Which coordinates are on a log or logit scale, and so have a natural unit of 1."""
        return self.vector({name: not s.is_real_line for name, s in self.supports.items()})

    @property
    def magnitude(self) -> Vector:
        """The rounding error of each coordinate, in units of the machine precision."""
        in_bases = {k: self.anchor[k] / jnp.diagonal(basis) for k, basis in self.bases.items()}
        in_units = {name: self.anchor[name] / unit for name, unit in self.units.items()}
        anchor = self.vector({k: self.anchor[k] for k in self.supports} | in_bases | in_units)
        return vector.where(self.is_logarithmic, 1.0, abs(anchor))

    def _reflected(self, position: Vector) -> Vector:
        for reflect in reversed(self.reflections):
            position = reflect(position)
        return position

    def params(self, position: Vector) -> Params:
        position = self._reflected(position)
        if self.leader is not None:
            together = vector.where(self.leader, position, 0.0).sum()
            position = vector.where(self.leader, together, position + together)
        params, first = dict(self.anchor), 0
        for name, support in self.supports.items():
            size = math.prod(jnp.shape(params[name]))
            step = position[first : first + size] if support.rank else position[first]
            step = transform(self.bases[name], step) if name in self.bases else step
            step = step * self.units[name] if name in self.units else step
            params[name] = support.move(params[name], step)
            first += size
        return params

    def loss_derivatives(self, objective: Objective, position: Vector) -> Derivatives:
        """The value, gradient and Hessian of minus the objective."""
        if self.reflections:
            plain = dataclasses.replace(self, reflections=())
            value, gradient, hessian = plain.loss_derivatives(objective, self._reflected(position))
            for reflect in self.reflections:
                gradient, hessian = reflect(gradient), reflect.of_matrix(hessian)
            return value, gradient, hessian
        prior, is_firth = objective.prior, bool(objective.prior and objective.prior.is_firth)
        if not self.bases:
            objective = replace(
                objective, likelihood=objective.likelihood.near(self.params(position))
            )
            return second_order(lambda position: -objective(self.params(position)), position)
        expand = objective.likelihood.expansion
        value, gradient, hessian = expand(self.params, position, self.supports, is_firth)
        if prior is None or not prior.terms:
            return -value, -Vector.of(gradient), -hessian
        rest = second_order(lambda position: -prior.log_density(self.params(position)), position)
        return rest[0] - value, rest[1] - Vector.of(gradient), subtract(rest[2], hessian)

    def hold(self, gradient: Vector, hessian: Matrix) -> tuple[Vector, Matrix]:
        """The derivatives of a loss, changed so that no Newton step moves a frozen coordinate."""
        frozen = self.frozen
        if frozen.is_unrolled:
            hessian = [
                [
                    jnp.where(frozen[i] | frozen[j], float(i == j), hessian[i][j])
                    for j in range(i + 1)
                ]
                for i in range(len(frozen))
            ]
        else:
            either = frozen.array[:, None] | frozen.array[None, :]
            hessian = jnp.where(either, jnp.eye(len(frozen)), jnp.asarray(hessian))
        return vector.where(frozen, 0.0, gradient), hessian

    def spread(self, position: Vector, curvature: Factor) -> list[Params]:
        """Each parameter's change along every axis of the normal approximation.

        The axes come in blocks, on a new first dimension. Sums of products over them all are
        covariances.
        """
        lengths = Vector.map(lambda pivot: jnp.sqrt(1 / pivot), curvature.pivots)

        def along(axis: ArrayLike) -> Params:
            step = vector.where(self.frozen, 0.0, curvature.backward(Vector.of(axis) * lengths))
            return jax.jvp(self.params, (position,), (step,))[1]

        return [jax.vmap(along)(block) for block in axis_blocks(len(position))]


def axis_blocks(size: int) -> list[np.ndarray]:
    """The rows of the identity: one by one if they are few, for the reason that `Vector` gives."""
    return np.split(np.eye(size), size if size <= MOST_NESTED else 1)


def _first_largest(values: Vector) -> Vector:
    index = Vector.of(jnp.arange(len(values)))
    first = vector.where(values < values.max(), len(values), index).min()
    return Vector.map(jnp.equal, index, first)
