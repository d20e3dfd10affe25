"""Linear algebra for small matrices, around a Cholesky factorisation that never fails."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from estimax.numerics.lanes import anywhere
from estimax.numerics.vector import LONGEST_UNROLLED, Vector, select

Matrix = Array | Sequence[Sequence[Array]]
"""A symmetric matrix. A small one may be rows of scalars, of which the lower triangle is read."""

_TINY, _LONGEST_LOOPED = 1e-200, 10
_MOST_SOLVED_AT_ONCE = 1023
"""For more numbers than this OpenBLAS starts its own threads, which fight with the tiles'."""
SINGULAR = 1e-12
"""The share of a diagonal entry below which its pivot counts as zero."""


class Factor(NamedTuple):
    """M A Mᵀ = diag(pivots), with M unit lower triangular.

    Where A is not positive definite, this holds for a nearby matrix that is. Then `health` has an
    entry at or below zero.
    """

    rows: Matrix
    """M. When unrolled, row i holds only its i entries left of the diagonal."""
    pivots: Vector
    health: Vector
    """Each pivot before repair, as a share of its diagonal entry: 1 is best and 0 is singular."""
    diagonal: Vector

    def forward(self, v: Vector) -> Vector:
        """M v."""
        if not v.is_unrolled:
            return Vector([jnp.sum(jnp.asarray(self.rows) * v.array[None, :], 1)])
        return Vector(
            [sum((m * v[j] for j, m in enumerate(row)), v[i]) for i, row in enumerate(self.rows)]
        )

    def backward(self, v: Vector) -> Vector:
        """Mᵀ v."""
        if not v.is_unrolled:
            return Vector([v.array @ jnp.asarray(self.rows)])
        size = len(v)
        return Vector(
            [sum((self.rows[i][j] * v[i] for i in range(j + 1, size)), v[j]) for j in range(size)]
        )

    def solve(self, v: Vector) -> Vector:
        """A⁻¹ v."""
        return self.backward(self.forward(v) / self.pivots)

    def inverse_root(self) -> Array:
        """The upper triangular W with A⁻¹ = W Wᵀ."""
        scales = Vector.map(lambda pivot: jnp.sqrt(1 / pivot), self.pivots)
        if not scales.is_unrolled:
            return jnp.asarray(self.rows).T * scales.array[None]
        size, zero = len(scales), jnp.zeros_like(scales[0])
        columns = [
            [m * scales[i] for m in row] + [scales[i]] + [zero] * (size - 1 - i)
            for i, row in enumerate(self.rows)
        ]
        return jnp.array(list(zip(*columns, strict=True)))


def subtract(matrix: Matrix, other: Array) -> Matrix:
    if isinstance(matrix, Sequence):
        return [[x - other[i, j] for j, x in enumerate(row)] for i, row in enumerate(matrix)]
    return matrix - other


def transform(matrix: Array, v: Array) -> Array:
    """`matrix @ v`. A batch of tiny products is faster written out."""
    if len(v) > LONGEST_UNROLLED:
        return matrix @ v
    return sum((matrix[:, j] * v[j] for j in range(1, len(v))), matrix[:, 0] * v[0])


def invert_upper(matrix: Array) -> Array:
    """The inverse of each upper triangular matrix, by back-substitution."""
    size = matrix.shape[-1]

    def add_row(count: Array, inverse: Array) -> Array:
        row = size - 1 - count
        known = jnp.sum(matrix[..., row, :, None] * inverse, -2)
        solved = ((jnp.arange(size) == row) - known) / matrix[..., row, row, None]
        return inverse.at[..., row, :].set(solved)

    return lax.fori_loop(0, size, add_row, jnp.zeros_like(matrix), unroll=size <= LONGEST_UNROLLED)


def upper_root(cov: Any) -> Any:
    """The upper triangular U with cov = U Uᵀ, for a user's NumPy or traced matrices."""
    problem = "cov must be a symmetric, positive definite matrix."
    if cov.ndim < 2 or cov.shape[-1] != cov.shape[-2]:
        raise ValueError(f"{problem} It has shape {cov.shape}.")
    if isinstance(cov, np.ndarray) and not abs(cov - cov.mT).max() <= 1e-8 * abs(cov).max():
        raise ValueError(problem)
    try:
        return cov.__array_namespace__().linalg.cholesky(cov[..., ::-1, ::-1])[..., ::-1, ::-1]
    except np.linalg.LinAlgError:
        raise ValueError(problem) from None


def multiply(matrix: Matrix, v: Vector) -> Vector:
    if not v.is_unrolled:
        return Vector([jnp.sum(jnp.asarray(matrix) * v.array[None, :], 1)])
    rows = range(len(v))
    return Vector([sum(matrix[max(i, j)][min(i, j)] * v[j] for j in rows) for i in rows])


def factorize(matrix: Matrix) -> Factor:
    if len(matrix) <= LONGEST_UNROLLED:
        return _factorize_unrolled(matrix)
    matrix = jnp.asarray(matrix)
    return (_factorize_looped if len(matrix) <= _LONGEST_LOOPED else _factorize_large)(matrix)


@jax.custom_jvp
def _factorize_large(matrix: Array) -> Factor:
    # Batched LAPACK calls from several threads can deadlock, each waiting for JAX's thread pool.
    one_by_one = sequential_vmap(_factorize_definite)
    factor = lax.platform_dependent(matrix, cpu=one_by_one, default=_factorize_definite)
    is_sound = (factor.health > SINGULAR).all()
    return lax.cond(
        anywhere(~is_sound & jnp.isfinite(matrix).all()),
        lambda: select(is_sound, factor, _factorize_looped(matrix)),
        lambda: factor,
    )


_factorize_large.defjvp(lambda matrix, tangent: jax.jvp(_factorize_looped, matrix, tangent))


def _factorize_definite(matrix: Array) -> Factor:
    """By the platform's own Cholesky routine, which gives NaN where repair is needed."""
    lower = lax.linalg.cholesky(matrix, symmetrize_input=False)
    roots, diagonal = jnp.diagonal(lower), jnp.diagonal(matrix)
    size = len(matrix)
    calls = -(-size // max(_MOST_SOLVED_AT_ONCE // size, 1))
    units = np.eye(size + -size % calls, size).reshape(calls, -1, size)
    solve = partial(lax.linalg.triangular_solve, lower, lower=True, transpose_a=True)
    rows = lax.map(solve, units).reshape(-1, size)[:size].T
    parts = (Vector([part]) for part in (roots**2, roots**2 / diagonal, diagonal))
    return Factor(rows * roots[:, None], *parts)


def _repair(pivot: Array, diagonal: Array, coupling: Array | float) -> tuple[Array, Array]:
    """A positive pivot, large enough to keep the multipliers tame, and the original's health."""
    health = pivot / jnp.maximum(jnp.abs(diagonal), _TINY)
    floor = jnp.maximum(SINGULAR * jnp.abs(diagonal), 2 * coupling) + _TINY
    return jnp.where(health > SINGULAR, pivot, jnp.maximum(jnp.abs(pivot), floor)), health


def _coupling(entry: Array, diagonal: Array) -> Array:
    """The pivot at which eliminating `entry` would use up the whole of `diagonal`."""
    return entry * entry / jnp.maximum(jnp.where(diagonal == 0, 1, jnp.abs(diagonal)), _TINY)


def _factorize_unrolled(matrix: Matrix) -> Factor:
    size = len(matrix)
    rest = [[matrix[i][j] for j in range(i + 1)] for i in range(size)]
    diagonal = [row[-1] for row in rest]
    rows: list[list[Array]] = [[] for _ in range(size)]
    pivots, health = [], []
    for j in range(size):
        below = range(j + 1, size)
        coupling = sum(_coupling(rest[i][j], diagonal[i]) for i in below)
        pivot, pivot_health = _repair(rest[j][j], diagonal[j], coupling)
        pivots.append(pivot)
        health.append(pivot_health)
        for i in below:
            multiplier = rest[i][j] / pivot
            rows[i] = [m - multiplier * n for m, n in zip(rows[i], rows[j], strict=True)]
            rows[i].append(-multiplier)
            for k in range(j + 1, i + 1):
                rest[i][k] -= multiplier * rest[k][j]
    return Factor(rows, Vector(pivots), Vector(health), Vector(diagonal))


def _factorize_looped(matrix: Array) -> Factor:
    index, diagonal = jnp.arange(len(matrix)), jnp.diagonal(matrix)

    def eliminate(table: Array, j: Array) -> tuple[Array, tuple[Array, Array]]:
        # Left of column j the table holds M; from there on, what is left of the matrix.
        row = table[j]
        coupling = jnp.sum(jnp.where(index > j, _coupling(row, diagonal), 0))
        pivot, health = _repair(row[j], diagonal[j], coupling)
        multipliers = jnp.where(index > j, row / pivot, 0)[:, None]
        in_column = (index == j)[None, :]
        return jnp.where(in_column, -multipliers, table - multipliers * row[None, :]), (
            pivot,
            health,
        )

    table, (pivots, health) = lax.scan(eliminate, matrix, index)
    rows = jnp.tril(table, -1) + jnp.eye(len(matrix))
    return Factor(rows, Vector([pivots]), Vector([health]), Vector([diagonal]))
