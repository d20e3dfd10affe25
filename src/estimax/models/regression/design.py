"""A design matrix with an orthonormal basis, in which a fit is as accurate as the data allow."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.models.regression import products
from estimax.numerics.linalg import factorize

_MOST_CANCELLATION = 1e12
"""Columns are collinear if some combination of them cancels to one part in this many."""
_LEAST_SHARE = 1e-13
"""A direction is not identified if it has less than this share of the weighted design."""
_MOST_PASSES = 5


class Metric(NamedTuple):
    """The weighted inner products G of a design's axes."""

    root: Array
    """W, with G⁻¹ = W Wᵀ."""
    is_singular: Array

    def solve(self, vector: Array) -> Array:
        """G⁻¹ vector."""
        return transform(self.root, transform(self.root.T, vector))


class Design(NamedTuple):
    """X and Q = X `basis`, both transposed, and zero in the rows that are not in use."""

    columns: Array
    axes: Array
    """Orthonormal, unless the columns are collinear."""
    pairs: Array | None
    basis: Array
    """Upper triangular."""
    rows: Array
    """Which are in use."""
    is_collinear: Array

    @staticmethod
    def of(matrix: Array, used: Array | None) -> "Design":
        rows = jnp.isfinite(matrix).all(1)
        if used is not None:
            rows &= products.rows_in_use(matrix, used)
        columns = jnp.where(rows[None], matrix.T, 0)
        basis, is_collinear = _orthonormal_basis(columns)
        axes = _axes(columns, basis)
        return Design(columns, axes, products.pair_table(axes), basis, rows, is_collinear)

    def predict(self, coef: Array) -> Array:
        """X coef."""
        return products.combine(self.columns, coef)

    def project(self, values: Array) -> Array:
        """Qᵀ values."""
        return products.project(self.axes, values)

    def gram(self, weights: Array) -> Array:
        """Qᵀ diag(weights) Q."""
        return products.gram((self.axes, self.pairs), weights)

    def metric(self, weights: Array) -> Metric:
        factor = factorize(self.gram(weights))
        is_singular = ~(factor.pivots.min() > _LEAST_SHARE * factor.diagonal.max())
        is_singular |= self.is_collinear | ~(factor.health.min() > 10 * _LEAST_SHARE)
        return Metric(factor.inverse_root(), is_singular)

    def coefficients(self, position: Array) -> Array:
        """The coefficients of X that give Q `position`."""
        return transform(self.basis, position)


def transform(matrix: Array, vector: Array) -> Array:
    """A k × k matrix times a vector."""
    return products.combine(matrix.T, vector)


def _axes(columns: Array, basis: Array) -> Array:
    return basis.T @ columns


def _orthonormal_basis(columns: Array) -> tuple[Array, Array]:
    """Cholesky QR, repeated until it is accurate. Each pass removes up to six digits of overlap.

    For collinear columns the result is the last sound basis, which still serves under a prior.
    """
    lengths = jnp.sqrt(jnp.sum(columns**2, 1))
    is_empty = ~(lengths > 0)

    def cancellation(basis: Array, lengths: Array) -> Array:
        return jnp.max(jnp.sum(jnp.abs(basis) * lengths[:, None], 0))

    def improve(state: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        basis, _, _, passes = state
        inner = products.plain_gram(_axes(columns, basis), jnp.ones(columns.shape[1]))
        is_null = ~(jnp.diagonal(inner) > 0)
        change = factorize(inner + jnp.diag(is_null * 1.0)).inverse_root()
        better = basis @ change
        is_sound = cancellation(better, lengths) < _MOST_CANCELLATION
        is_accurate = cancellation(change, jnp.sqrt(jnp.diagonal(inner))) < 100
        is_collinear = ~is_sound | is_null.any() | (~is_accurate & (passes == _MOST_PASSES))
        return jnp.where(is_sound, better, basis), is_accurate, is_collinear, passes + 1

    no = jnp.array(False)
    first = jnp.diag(1 / jnp.where(is_empty, 1, lengths)), no, no, jnp.ones((), int)
    basis, _, is_collinear, _ = lax.while_loop(lambda s: ~(s[1] | s[2]), improve, first)
    return basis, is_collinear
