"""Logarithms and exponentials that keep their accuracy and run on a CPU's vector units.

The formulas for the CPU are Padé approximants that end in their only division. XLA copies cheap
arithmetic into every loop that uses it, but never a division, so each is computed once.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.polynomial.polynomial import polymul, polysub

from estimax.numerics.elementwise import Moves, chain_rule, elementwise, operation, polynomial
from estimax.numerics.supports import is_below_infinity

_LOG_2 = math.log(2)
# exp(x) = P(x) / P(−x), to degree 6.
_EXP_NUMERATOR = [math.comb(6, j) / math.perm(12, j) for j in range(7)]
_XLA_VECTORISES_LOG = jax.__version_info__ >= (0, 12)


def _log_approximant(degree: int) -> tuple[list[float], list[float]]:
    """The coefficients of N and D in log(1 + f) = f − f²/2 + f³ N(f) / D(f)."""
    powers = range(degree + 1)
    below = np.array(
        [Fraction(math.comb(degree, j) ** 2, math.comb(2 * degree, j)) for j in powers]
    )
    series = np.array([Fraction(0), *(Fraction((-1) ** j, j + 1) for j in range(degree))])
    above = polysub(polymul(series, below)[: degree + 1], polymul(series[:3], below))
    return above[3:].astype(float).tolist(), below.astype(float).tolist()


_LOG_NUMERATOR, _LOG_DENOMINATOR = _log_approximant(8)


def log(x: ArrayLike) -> Array:
    """The natural logarithm."""
    return _log(x)


def reciprocal(x: ArrayLike) -> Array:
    """1 / x, with derivatives that never form 1 / x², and so suit an x of any size."""
    return _reciprocal(x)[0]


def log1p(x: ArrayLike) -> Array:
    """log(1 + x)."""
    return _log1p(x)


def log1p_minus_x(x: ArrayLike) -> Array:
    """log(1 + x) − x, which is about −x²/2 near zero."""
    return _log1p_minus_x(x)


def log_ratio(x: Array, y: Array) -> Array:
    """log(x / y) for positive, finite x and y, relatively accurate even when they nearly agree."""
    return _log_ratio(x, y)


def log_excess(x: Array, y: Array) -> Array:
    """log(x / y) − d with d = x / y − 1, which is never positive, and about −d²/2."""
    return _log_excess(x, y)[0]


def expm1(x: ArrayLike) -> Array:
    """exp(x) − 1."""
    return _expm1(x)


def softplus(x: ArrayLike) -> Array:
    """log(1 + exp(x))."""
    return _softplus(x)


def sigmoid(x: ArrayLike) -> Array:
    """1 / (1 + exp(−x)), with derivatives that stay accurate in both tails."""
    return _sigmoid(x)


def log1mexp(x: ArrayLike) -> Array:
    """log(1 − exp(x)) for x ≤ 0."""
    return _log1mexp(x)


@jax.jit
def xlogy(x: ArrayLike, y: ArrayLike) -> Array:
    """x log y. Where x is 0 the value is 0 and every derivative is finite, even at y = 0."""
    y = jnp.asarray(y, jnp.result_type(float, x, y))
    return _times_logarithm(x, log(jnp.where(y == 0, 1, y)), y == 0)


@jax.jit
def xlog1py(x: ArrayLike, y: ArrayLike) -> Array:
    """x log(1 + y). Where x is 0 the value is 0 and every derivative is finite, even at y = −1."""
    y = jnp.asarray(y, jnp.result_type(float, x, y))
    return _times_logarithm(x, log1p(jnp.where(y == -1, 0, y)), y == -1)


def _times_logarithm(x: ArrayLike, logarithm: Array, of_zero: Array) -> Array:
    # The logarithm does not depend on x, so a parameter's is taken once for all the data.
    logarithm = jnp.where(of_zero, -jnp.inf, logarithm)
    return jnp.where((x == 0) & jnp.isinf(logarithm), 0, logarithm) * x


def _split(x: Array) -> tuple[Array, Array]:
    """k and m with x = 2ᵏ m and √½ ≤ m < √2, read from the bits of a positive x."""
    info = jnp.finfo(x.dtype)
    integer = jnp.dtype(f"int{info.bits}")
    bits = lax.bitcast_convert_type(x, integer)
    exponent = (bits - x.dtype.type(math.sqrt(0.5)).view(integer)) >> info.nmant
    mantissa = lax.bitcast_convert_type(bits - (exponent << info.nmant), x.dtype)
    return exponent.astype(jnp.int32).astype(x.dtype), mantissa


def _split_one_plus(x: Array) -> tuple[Array, Array]:
    """k and f with 1 + x = 2ᵏ (1 + f), where f keeps the digits that forming 1 + x drops."""
    exponent, mantissa = _split(1 + x)
    return exponent, jnp.where(exponent == 0, x, mantissa - 1)


def _add_curvature(x: Array, linear: Array, f: Array, at_infinity: float = jnp.inf) -> Array:
    """linear + log(1 + f) − f where x is positive and finite, and the limits of log x elsewhere."""
    denominator = polynomial(_LOG_DENOMINATOR, f)
    numerator = (linear - 0.5 * (f * f)) * denominator + f * f * f * polynomial(_LOG_NUMERATOR, f)
    limit = jnp.where(x == 0, -jnp.inf, jnp.where(x > 0, at_infinity, jnp.nan))
    return jnp.where((x > 0) & is_below_infinity(x), numerator, limit) / denominator


def _log_from_bits(x: Array) -> Array:
    if _XLA_VECTORISES_LOG or x.dtype != jnp.float64:
        return jnp.log(x)
    exponent, mantissa = _split(x)
    f = mantissa - 1
    return _add_curvature(x, exponent * _LOG_2 + f, f)


def _log1p_from_bits(x: Array) -> Array:
    if x.dtype != jnp.float64:
        return jnp.log1p(x)
    exponent, f = _split_one_plus(x)
    return _add_curvature(1 + x, exponent * _LOG_2 + f, f)


def _log1p_minus_x_from_bits(x: Array) -> Array:
    exponent, f = _split_one_plus(x)
    return _add_curvature(1 + x, exponent * _LOG_2 + (f - x), f, -jnp.inf)


def _split_ratio(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """k, f and d with x / y = 2ᵏ (1 + f) = 1 + d. The quotient itself may underflow."""
    (x_exponent, x_mantissa), (y_exponent, y_mantissa) = _split(x), _split(y)
    carry, mantissa = _split(x_mantissa * (1 / y_mantissa))
    exponent, d = x_exponent - y_exponent + carry, _relative_gap(x, y)
    return exponent, jnp.where(exponent == 0, d, mantissa - 1), d


def _relative_gap(x: Array, y: Array) -> Array:
    # One reciprocal serves all the observations that share a y.
    return (x - y) * reciprocal(y)


def _log_ratio_from_bits(x: Array, y: Array) -> Array:
    exponent, f, _ = _split_ratio(x, y)
    return _add_curvature(jnp.minimum(x, y), exponent * _LOG_2 + f, f)


def _log_excess_from_bits(x: Array, y: Array) -> Array:
    exponent, f, d = _split_ratio(x, y)
    linear = jnp.where(exponent == 0, 0, exponent * _LOG_2 + (f - d))
    return _add_curvature(jnp.minimum(x, y), linear, f)


def _differentiate_excess(
    arguments: Sequence[Array], moves: Moves
) -> tuple[list[Array], list[Array]]:
    # As one product of two small factors, it stays accurate when x and y move together.
    x, y = arguments
    drift = chain_rule(moves, lambda index: reciprocal(y) if index else -reciprocal(x))
    return [log_excess(x, y)], [_relative_gap(x, y) * drift]


def _differentiate_reciprocal(
    arguments: Sequence[Array], moves: Moves
) -> tuple[list[Array], list[Array]]:
    inverse = reciprocal(*arguments)
    return [inverse], [-(moves[0] * inverse) * inverse]


def _expm1_formula(x: Array) -> Array:
    even, odd = polynomial(_EXP_NUMERATOR[::2], x * x), x * polynomial(_EXP_NUMERATOR[1::2], x * x)
    small = jnp.abs(x) < 0.5
    return jnp.where(small, 2 * odd, jnp.exp(x) - 1) / jnp.where(small, even - odd, 1)


def _odds_against(x: Array) -> tuple[Array, Array]:
    """e = exp(−|x|) and 1 / (1 + e), which softplus and its derivatives then compute just once."""
    e = jnp.exp(-jnp.abs(x))
    return e, 1 / (1 + e)


def _sigmoid_formula(x: Array) -> Array:
    e, share = _odds_against(x)
    return jnp.where(x > 0, share, e * share)


def _sigmoid_slope_formula(x: Array) -> Array:
    e, share = _odds_against(x)
    return e * share * share


def _log1mexp_formula(x: Array) -> Array:
    return jnp.where(x > -_LOG_2, log(-expm1(x)), log1p(-jnp.exp(x)))


_reciprocal = operation(
    "estimax_reciprocal", lambda x: [1 / x], _differentiate_reciprocal, outputs=1
)
_log = elementwise("estimax_log", jnp.log, [reciprocal], on_cpu=_log_from_bits)
_log1p = elementwise("estimax_log1p", jnp.log1p, [lambda x: 1 / (1 + x)], on_cpu=_log1p_from_bits)
_log1p_minus_x = elementwise(
    "log1p_minus_x", _log1p_minus_x_from_bits, [lambda x: -_odds_to_share(x)]
)
_odds_to_share = elementwise("odds_to_share", lambda x: x / (1 + x), [lambda x: 1 / (1 + x) ** 2])
_log_ratio = elementwise(
    "log_ratio", _log_ratio_from_bits, [lambda x, _: reciprocal(x), lambda _, y: -reciprocal(y)]
)
_log_excess = operation(
    "log_excess", lambda x, y: [_log_excess_from_bits(x, y)], _differentiate_excess, outputs=1
)
_expm1 = elementwise("estimax_expm1", jnp.expm1, [jnp.exp], on_cpu=_expm1_formula)
_softplus = elementwise(
    "softplus", lambda x: jnp.maximum(x, 0) + log1p(jnp.exp(-jnp.abs(x))), [sigmoid]
)
_sigmoid = elementwise("sigmoid", _sigmoid_formula, [lambda x: _sigmoid_slope(x)])
_sigmoid_slope = elementwise(
    "sigmoid_slope", _sigmoid_slope_formula, [lambda x: _sigmoid_slope(x) * (1 - 2 * sigmoid(x))]
)
# Named apart because the derivative of 1 / expm1(−x) as written overflows far in the tail.
_odds = elementwise("odds", lambda x: 1 / expm1(-x), [lambda x: _odds(x) * (1 + _odds(x))])
_log1mexp = elementwise("log1mexp", _log1mexp_formula, [lambda x: -_odds(x)])
