"""Quantiles of the beta, gamma and t distributions.

Each takes the probability of one tail: the lower, or the upper where `upper` is true, so that a
level such as 1 − 1e-12 loses nothing. Tails of 0 and 1 give the ends of the support.
"""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from estimax.numerics.elementwise import self_differentiating
from estimax.numerics.log_f import infinite_shape
from estimax.numerics.log_f_quantile import log_f_quantile


def beta_quantile(a: ArrayLike, b: ArrayLike, tail: ArrayLike, upper: ArrayLike = False) -> Array:
    """The quantile of Beta(a, b)."""
    return _beta(a, b, tail, upper)


def gamma_quantile(a: ArrayLike, tail: ArrayLike, upper: ArrayLike = False) -> Array:
    """The quantile of Gamma(a) with unit rate."""
    return _gamma(a, tail, upper)


def t_quantile(df: ArrayLike, tail: ArrayLike, upper: ArrayLike = False) -> Array:
    """The quantile of Student's t. Infinite degrees of freedom give the normal."""
    return _t(df, tail, upper)


def _beta_formula(a: Array, b: Array, tail: Array, upper: Array) -> Array:
    v = log_f_quantile(a, b, tail, upper != 0)
    shrink = jnp.exp(jnp.where(v > 0, -v, v))
    return jnp.where(v > 0, a / (a + b * shrink), a * shrink / (a * shrink + b))


def _gamma_formula(a: Array, tail: Array, upper: Array) -> Array:
    return a * jnp.exp(log_f_quantile(a, infinite_shape(a), tail, upper != 0))


def _t_formula(df: Array, tail: Array, upper: Array) -> Array:
    half_df, both_tails = jnp.minimum(df, infinite_shape(df)) / 2, 2 * jnp.minimum(tail, 1 - tail)
    size = jnp.exp(log_f_quantile(jnp.full_like(df, 0.5), half_df, both_tails, jnp.array(True)) / 2)
    return jnp.where((upper != 0) != (tail >= 0.5), size, 0 - size)


_beta = self_differentiating("beta_quantile", _beta_formula, arity=4)
_gamma = self_differentiating("gamma_quantile", _gamma_formula, arity=3)
_t = self_differentiating("t_quantile", _t_formula, arity=3)
