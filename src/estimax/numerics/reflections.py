"""Householder reflections, which turn a set of coordinates without changing their lengths."""

from typing import NamedTuple

import jax.numpy as jnp

from estimax.numerics import vector
from estimax.numerics.linalg import Matrix, multiply
from estimax.numerics.vector import Vector


class Reflection(NamedTuple):
    """I − w wᵀ, where `w` has the length √2 or is zero."""

    w: Vector

    @staticmethod
    def onto(axis: Vector, direction: Vector) -> "Reflection":
        """The one that swaps the marked axis with `direction`, or changes nothing if that is 0."""
        length = jnp.sqrt((direction * direction).sum())
        aside = vector.where(axis, 0.0, direction / length)
        along, off = vector.where(axis, direction, 0.0).sum() / length, (aside * aside).sum()
        shortfall = jnp.where(along > 0, off / (1 + along), 1 - along)
        w = vector.where(axis, -shortfall, aside) * jnp.sqrt(1 / shortfall)
        return Reflection(vector.where(shortfall > 0, w, 0.0))

    def __call__(self, v: Vector) -> Vector:
        return v - self.w * (self.w * v).sum()

    def of_matrix(self, matrix: Matrix) -> Matrix:
        """R A R for a symmetric A."""
        w, product = self.w, multiply(matrix, self.w)
        p = product - w * ((w * product).sum() / 2)
        if not w.is_unrolled:
            return jnp.asarray(matrix) - jnp.outer(w.array, p.array) - jnp.outer(p.array, w.array)
        rows = range(len(w))
        return [[matrix[i][j] - w[i] * p[j] - p[i] * w[j] for j in range(i + 1)] for i in rows]
