"""A design matrix with an orthonormal basis, in which a fit is as accurate as the data allow."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from estimax.distributions.sample import Sample
from estimax.models.regression import products
from estimax.numerics.lanes import anywhere
from estimax.numerics.linalg import factorize, transform
from estimax.numerics.units import unit_of
from estimax.numerics.vector import Vector, select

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
    """How many are in use."""
    lengths: Array
    """The root of the sum of squares of each column."""
    is_collinear: Array

    @staticmethod
    def of(matrix: Array, used: Array | None) -> "Design":
        # Flattened, the transpose is really made, and every later pass runs along whole columns.
        columns = lax.optimization_barrier(matrix.T.ravel()).reshape(matrix.shape[::-1])
        rows = jnp.isfinite(columns).all(0)
        if used is not None:
            rows &= products.rows_in_use(matrix, used)
        columns = lax.optimization_barrier(jnp.where(rows[None], columns, 0))
        inner, units = _inner_products(columns)
        basis, is_collinear = _orthonormal_basis(columns, inner, units)
        axes = products.recombine(columns, basis)
        pairs, lengths = products.pair_table(axes), units * jnp.sqrt(jnp.diagonal(inner))
        return Design(columns, axes, pairs, basis, rows.sum(), lengths, is_collinear)

    def predict(self, coef: Array) -> Array:
        """X coef."""
        return products.combine(self.columns, coef)

    def project(self, values: Array) -> Array:
        """Qᵀ values."""
        return products.project(self.axes, values)

    def gram(self, weights: Array) -> Array:
        """Qᵀ diag(weights) Q."""
        return products.gram((self.axes, self.pairs), weights)

    def metric(self, sample: Sample, precision: Array | None) -> Metric:
        """For each observation weighted by its frequency, and by its `precision` if given."""
        if precision is not None or sample.weights is not None:
            return self._metric(sample.weighted(1.0 if precision is None else precision))
        is_whole, plain = sample.n == self.rows, Metric(jnp.eye(len(self.basis)), self.is_collinear)
        return lax.cond(
            anywhere(~is_whole),
            lambda: select(is_whole, plain, self._metric(sample.frequencies)),
            lambda: plain,
        )

    def _metric(self, weights: Array) -> Metric:
        factor = factorize(self.gram(weights))
        is_singular = ~(factor.pivots.min() > _LEAST_SHARE * factor.diagonal.max())
        is_singular |= self.is_collinear | ~(factor.health.min() > 10 * _LEAST_SHARE)
        return Metric(factor.inverse_root(), is_singular)

    def newton_step(self, slopes: Array, curvatures: Array, reach: Array | float) -> Array:
        """The change in the coefficients, from each observation's derivatives in its own η.

        It is shortened so that no η moves beyond its `reach`.
        """
        step = factorize(self.gram(curvatures)).solve(Vector.of(self.project(slopes))).array
        longest = jnp.nanmax(jnp.abs(products.combine(self.axes, step)) / reach)
        return self.coefficients(step / jnp.maximum(longest, 1))

    def coefficients(self, position: Array) -> Array:
        """The coefficients of X that give Q `position`."""
        return transform(self.basis, position)


def _inner_products(columns: Array) -> tuple[Array, Array]:
    """Of the columns, each measured in a unit in which its squares fit a float, and those units."""

    def rescaled() -> tuple[Array, Array]:
        units = unit_of(jnp.abs(columns).max(1))
        return products.unweighted_gram(columns / units[:, None]), units

    inner = products.unweighted_gram(columns)
    is_extreme = ~(jnp.abs(jnp.log2(jnp.diagonal(inner))) < 600)
    return lax.cond(anywhere(is_extreme), rescaled, lambda: (inner, jnp.ones(len(inner))))


def _orthonormal_basis(columns: Array, inner: Array, units: Array) -> tuple[Array, Array]:
    """Cholesky QR, repeated until it is accurate. Each pass removes up to six digits of overlap.

    For collinear columns the result is the last sound basis, which still serves under a prior.
    """
    lengths = units * jnp.sqrt(jnp.diagonal(inner))

    def cancellation(basis: Array, lengths: Array) -> Array:
        return jnp.max(jnp.sum(jnp.abs(basis) * lengths[:, None], 0))

    def improve(state: tuple[Array, ...]) -> tuple[Array, ...]:
        basis, inner, is_open, is_collinear, passes = state
        is_null = ~(jnp.diagonal(inner) > 0)
        change = factorize(inner + jnp.diag(is_null * 1.0)).inverse_root()
        better = products.recombine(basis.T, change).T
        is_sound = cancellation(better, lengths) < _MOST_CANCELLATION
        is_accurate = cancellation(change, jnp.sqrt(jnp.diagonal(inner))) < 100
        is_collinear |= is_open & (~is_sound | is_null.any())
        basis = jnp.where(is_open & is_sound, better, basis)
        is_open &= ~is_accurate & ~is_collinear
        inner = lax.cond(
            anywhere(is_open),
            lambda: products.unweighted_gram(products.recombine(columns, basis)),
            lambda: inner,
        )
        return basis, inner, is_open, is_collinear, passes + 1

    first = jnp.diag(1 / units), inner, jnp.array(True), jnp.array(False), jnp.zeros((), int)
    basis, _, is_open, is_collinear, _ = lax.while_loop(
        lambda state: anywhere(state[2]) & (state[4] < _MOST_PASSES), improve, first
    )
    return basis, is_collinear | is_open
