import jax
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from precise import assert_derivatives, derivatives, precisely
from scipy import special

from estimax.numerics import gamma_functions as functions

pytestmark = pytest.mark.usefixtures("x64")

SHAPES = np.append(np.geomspace(1e-12, 1e15, 19), [0.5, 1, 2, 3.3, 7.999, 8, 8.001, 12])
TOLERANCES = [3e-15, 3e-15, 1e-14, 1e-13, 1e-12]


def stirling_error(a):
    return mpmath.loggamma(a) - (a - 0.5) * mpmath.log(a) + a - mpmath.log(2 * mpmath.pi) / 2


def log_beta(a, b):
    return mpmath.loggamma(a) + mpmath.loggamma(b) - mpmath.loggamma(a + b)


def log_rising_ratio(a, k):
    return mpmath.loggamma(a + k) - mpmath.loggamma(a) - k * mpmath.log(a)


def test_log_gamma_to_the_fourth_derivative():
    value, *slopes = derivatives(functions.log_gamma, SHAPES, 4)
    assert_allclose(value, special.gammaln(SHAPES), rtol=1e-15, atol=1e-14)
    for order, actual in enumerate(slopes):
        assert_allclose(actual, special.polygamma(order, SHAPES), TOLERANCES[order + 1])
    assert_allclose(functions.digamma(SHAPES), slopes[0], rtol=1e-14)
    assert_allclose(functions.trigamma(SHAPES), slopes[1], rtol=1e-14)


def test_log_gamma_edges():
    edges = np.array([0, 1, 2, np.inf, -1, np.nan])
    assert_array_equal(functions.log_gamma(edges), [np.inf, 0, 0, np.inf, np.nan, np.nan])


def test_stirling_error_and_its_derivatives():
    at_infinity = np.append(SHAPES, np.inf)
    for order, actual in enumerate(derivatives(functions.stirling_error, at_infinity, 3)):
        expected = precisely(stirling_error, SHAPES, orders=[order])
        assert_allclose(actual, np.append(expected, 0), rtol=1e-12)


def test_log_minus_digamma():
    expected = precisely(lambda a: mpmath.log(a) - mpmath.digamma(a), SHAPES)
    assert_allclose(functions.log_minus_digamma(SHAPES), expected, rtol=2e-14)


def test_log_beta():
    a, b = (grid.ravel() for grid in np.meshgrid(SHAPES, SHAPES))
    assert_allclose(functions.log_beta(a, b), precisely(log_beta, a, b), rtol=2e-15, atol=2e-14)
    rows = [(2, 2), (0.01, 0.01), (1e9, 1e9), (0.5, 1e12), (1e7, 0.01), (3, 40)]
    assert_derivatives(functions.log_beta, log_beta, rows, rtol=1e-12)


def test_log_rising_ratio():
    rows = [(a, k) for a in [1e-3, 0.7, 9, 1e4, 1e15] for k in [0.5, 2, 37, 1e6]]
    a, k = np.array(rows).T
    actual = derivatives(lambda a: functions.log_rising_ratio(a, k), a, 2)
    for order in range(3):
        expected = precisely(log_rising_ratio, a, k, orders=[order, 0])
        assert_allclose(actual[order], expected, rtol=1e-12)


def test_log_rising_ratio_vanishes_at_the_limits():
    a, k = np.array([np.inf, 3.5, 1e13]), np.array([6.0, 0, 0])
    assert_array_equal(derivatives(lambda a: functions.log_rising_ratio(a, k), a, 2), 0)


def test_log_choose():
    n, k = np.array([(5, 2), (1e12, 3), (1e9, 5e8), (7, 0), (7, 7), (0, 0), (7, 8), (7, -1)]).T
    expected = precisely(lambda n, k: mpmath.log(mpmath.binomial(n, k)), n, k)
    assert_allclose(functions.log_choose(n, k), expected, rtol=5e-15)


def test_single_precision_stays_single():
    a = SHAPES.astype(np.float32)
    actual = jax.jit(lambda a: (functions.log_gamma(a), functions.log_beta(a, 2.0)))(a)
    assert [value.dtype for value in actual] == [np.float32] * 2
    assert_allclose(actual[0], special.gammaln(SHAPES), rtol=1e-6, atol=1e-5)
    assert_allclose(actual[1], -np.log(SHAPES * (SHAPES + 1)), rtol=1e-6, atol=1e-5)
