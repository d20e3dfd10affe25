"""Firth's penalty ½ log det(XᵀWX), where W holds each observation's Fisher information."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax

from estimax.models.base import Expansion
from estimax.models.regression.design import Design
from estimax.models.regression.products import plain_gram
from estimax.numerics.derivatives import with_two_slopes
from estimax.numerics.linalg import Factor, factorize


def penalty(design: Design, information: Array) -> Array:
    return _half_log_determinant(design, factorize(plain_gram(design.axes, information)))


def _half_log_determinant(design: Design, factor: Factor) -> Array:
    of_axes = 0.5 * jnp.sum(jnp.log(factor.pivots.array))
    return of_axes - jnp.sum(jnp.log(jnp.diagonal(design.basis)))


def expansion(design: Design, information: Callable[[Array], Array], eta: Array) -> Expansion:
    """Along the design's axes. With I = QᵀWQ, and subscripts for derivatives, the gradient is
    ½ tr(I⁻¹Iₐ) and the Hessian is ½ tr(I⁻¹Iₐᵦ) − ½ tr(I⁻¹Iₐ I⁻¹Iᵦ)."""
    weights, slopes, curvatures = with_two_slopes(information, eta)
    factor = factorize(design.gram(weights))
    root = factor.inverse_root()
    leverages = jnp.sum((root.T @ design.axes) ** 2, 0)
    changes = lax.map(lambda axis: root.T @ design.gram(slopes * axis) @ root, design.axes)
    changes = changes.reshape(len(changes), -1)
    hessian = 0.5 * (design.gram(leverages * curvatures) - changes @ changes.T)
    return _half_log_determinant(design, factor), 0.5 * design.project(leverages * slopes), hessian
