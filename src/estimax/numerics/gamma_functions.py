"""The log-gamma function and its relatives, for positive arguments.

All rest on Stirling's series, log Γ(a) = (a − ½) log a − a + ½ log 2π + S(a). A small argument is
first moved up by the recurrence Γ(a + 1) = a Γ(a). Each derivative is an operation of its own,
with the series differentiated term by term.
"""

import math
from collections.abc import Callable
from functools import cache

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from estimax.numerics.elementary import log, log1p, log1p_minus_x
from estimax.numerics.elementwise import Formula, elementwise, polynomial

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)
_BERNOULLI = [
    *(1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66),
    *(-691 / 2730, 7 / 6, -3617 / 510, 43867 / 798, -174611 / 330),
]
_SHIFT = 8


def log_gamma(a: ArrayLike) -> Array:
    """log Γ(a)."""
    return _derivative(_log_gamma_formula, 0)(a)


def digamma(a: ArrayLike) -> Array:
    """ψ(a), the derivative of log Γ."""
    return _derivative(_log_gamma_formula, 1)(a)


def trigamma(a: ArrayLike) -> Array:
    """ψ′(a), the second derivative of log Γ."""
    return _derivative(_log_gamma_formula, 2)(a)


def stirling_error(a: ArrayLike) -> Array:
    """S(a) = log Γ(a) − ((a − ½) log a − a + ½ log 2π), which falls to 0 as 1 / 12a."""
    return _derivative(_stirling_error_formula, 0)(a)


def log_minus_digamma(a: ArrayLike) -> Array:
    """log a − ψ(a), which falls to 0 as 1 / 2a."""
    return jnp.divide(0.5, a) - _derivative(_stirling_error_formula, 1)(a)


def log_beta(a: ArrayLike, b: ArrayLike) -> Array:
    """log B(a, b) = log Γ(a) + log Γ(b) − log Γ(a + b), without that sum's cancellation."""
    return _log_beta(a, b)


@jax.jit
def log_rising_ratio(a: ArrayLike, k: ArrayLike) -> Array:
    """log(Γ(a + k) / (Γ(a) aᵏ)) for k ≥ 0, which falls to 0 as k(k − 1) / 2a."""
    a = jnp.asarray(a, jnp.result_type(float, a, k))
    infinite = a == jnp.inf
    a = jnp.where(infinite, 1, a)
    ratio = k / a
    leading = a * log1p_minus_x(ratio) + (k - 0.5) * log1p(ratio)
    value = leading + (stirling_error(a + k) - stirling_error(a))
    return jnp.where(infinite, 0 * ratio, value)


@jax.jit
def log_choose(n: ArrayLike, k: ArrayLike) -> Array:
    """The log of the binomial coefficient: exactly 0 at k = 0 and k = n, and −inf beyond them."""
    n, k = (jnp.asarray(value, jnp.result_type(float, n, k)) for value in (n, k))
    value = -log1p(n) - log_beta(jnp.maximum(k, 0) + 1, jnp.maximum(n - k, 0) + 1)
    return jnp.where((k < 0) | (k > n), -jnp.inf, jnp.where(k * (n - k) == 0, 0, value))


@cache
def _derivative(formula: Callable[[int, Array], Array], order: int) -> Formula:
    """The operation for one order of a formula, whose derivative is that for the next order."""

    def checked(a: Array) -> Array:
        # Ending in a division stops XLA from repeating a parameter's work for each observation.
        return formula(order, a) / jnp.where(a < 0, jnp.nan, jnp.ones_like(a))

    name = f"{formula.__name__}_{order}"
    return elementwise(name, checked, [lambda a: _derivative(formula, order + 1)(a)])


def _series(order: int, z: Array) -> Array:
    """A derivative of S(z) = Σ B₂ₙ / (2n (2n − 1) z²ⁿ⁻¹), for z ≥ 8."""
    coefficients = [
        (-1) ** order * bernoulli * math.factorial(2 * n - 2 + order) / math.factorial(2 * n)
        for n, bernoulli in enumerate(_BERNOULLI, start=1)
    ]
    inverse = 1 / z
    return inverse ** (order + 1) * polynomial(coefficients, inverse * inverse)


def _leading(order: int, z: Array) -> Array:
    """A derivative of (z − ½) log z − z + ½ log 2π."""
    if order == 0:
        return (z - 0.5) * (log(z) - 1) + (HALF_LOG_TWO_PI - 0.5)
    inverse = 1 / z
    if order == 1:
        return log(z) - 0.5 * inverse
    scale = (-1) ** order * math.factorial(order - 2)
    return scale * inverse ** (order - 1) * (1 + 0.5 * (order - 1) * inverse)


def _rising_product(a: Array) -> Array:
    """a (a + 1) ... (a + 7), with the factors paired from the outside in."""
    outer = a * (a + (_SHIFT - 1))
    return math.prod((outer + j * (_SHIFT - 1 - j) for j in range(1, _SHIFT // 2)), start=outer)


def _recurrence(order: int, a: Array) -> Array:
    """A derivative of log(a (a + 1) ... (a + 7)), summed over one denominator."""
    if order == 0:
        return log(_rising_product(a))
    numerator, denominator = 1, a**order
    for j in range(1, _SHIFT):
        power = (a + j) ** order
        numerator, denominator = numerator * power + denominator, denominator * power
    return (-1) ** (order - 1) * math.factorial(order - 1) * numerator / denominator


def _shifted(a: Array) -> Array:
    return jnp.where(a < _SHIFT, a + _SHIFT, a)


def _log_gamma_formula(order: int, a: Array) -> Array:
    z = _shifted(a)
    value = _leading(order, z) - jnp.where(a < _SHIFT, _recurrence(order, a), 0) + _series(order, z)
    return jnp.where((a == 1) | (a == 2), 0, value) if order == 0 else value


def _stirling_error_formula(order: int, a: Array) -> Array:
    z = _shifted(a)
    if order == 0:
        step = (a - 0.5) * log(z / a) + log(z**_SHIFT / _rising_product(a)) - _SHIFT
    elif order == 1:
        step = log(z / a) + 0.5 * _SHIFT / (a * z) - _recurrence(1, a)
    else:
        step = _leading(order, z) - _leading(order, a) - _recurrence(order, a)
    return _series(order, z) + jnp.where(a < _SHIFT, step, 0)


def _log_beta_formula(a: Array, b: Array) -> Array:
    errors = stirling_error(a) + stirling_error(b) - stirling_error(a + b)
    small, large = jnp.minimum(a, b), jnp.maximum(a, b)
    leading = (small - 0.5) * log(small / large) - (a + b - 0.5) * log1p(small / large)
    return leading - 0.5 * log(large) + HALF_LOG_TWO_PI + errors


def _digamma_gap(a: Array, b: Array) -> Array:
    """ψ(a) − ψ(a + b)."""
    return log_minus_digamma(a + b) - log_minus_digamma(a) - log1p(b / a)


_log_beta = elementwise(
    "log_beta", _log_beta_formula, [_digamma_gap, lambda a, b: _digamma_gap(b, a)]
)
