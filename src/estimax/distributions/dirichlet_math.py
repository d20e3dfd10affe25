"""What Beta and Dirichlet share, with the categories on the last axis."""

import jax
import jax.numpy as jnp
from jax import Array

from estimax.numerics import random
from estimax.numerics.supports import UNIT


def mode(alpha: Array) -> Array:
    """Categories with alpha ≤ 1 get share 0. NaN where there is no single highest point."""
    excess = jnp.maximum(alpha - 1, 0)
    total = excess.sum(-1, keepdims=True)
    is_largest = alpha == alpha.max(-1, keepdims=True)
    corner = jnp.where(is_largest.sum(-1, keepdims=True) == 1, is_largest, jnp.nan)
    return jnp.where(total > 0, excess / total, corner)


def draw(key: Array, alpha: Array, shape: tuple[int, ...]) -> Array:
    logs = random.log_gamma(key, alpha, (*shape, alpha.shape[-1]))
    return UNIT.clip(jax.nn.softmax(logs, -1))
