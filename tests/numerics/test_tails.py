"""The beta, gamma, t and normal tail probabilities."""

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from precise import COUNT, assert_derivatives, at_rows, derivatives, gradient_and_hessian, precisely
from scipy import special

from estimax.numerics.incomplete_beta import beta_cdf, beta_log_sf, beta_sf
from estimax.numerics.incomplete_gamma import gamma_cdf, gamma_log_sf, gamma_sf
from estimax.numerics.normal import normal_cdf, normal_log_cdf, normal_quantile
from estimax.numerics.student_t import t_cdf, t_log_sf
from estimax.numerics.survival import log_survival

pytestmark = pytest.mark.usefixtures("x64")

random = np.random.default_rng(0)
A, B = 10 ** random.uniform(-3, 5, (2, COUNT))
SHARES = special.ndtr(2.5 * random.normal(size=COUNT))


def precise_beta_log_sf(a, b, x):
    return mpmath.log(mpmath.betainc(b, a, 0, 1 - x, regularized=True))


def precise_gamma_log_sf(a, x):
    return mpmath.log(mpmath.gammainc(a, x, regularized=True))


def precise_t_log_sf(df, x):
    if abs(x) < 3:
        series = mpmath.hyp2f1(0.5, (df + 1) / 2, 1.5, -x * x / df)
        return mpmath.log(0.5 - x * series / mpmath.sqrt(df) / mpmath.beta(df / 2, 0.5))
    outer = mpmath.betainc(df / 2, 0.5, 0, df / (df + x * x), regularized=True) / 2
    return mpmath.log(outer) if x > 0 else mpmath.log1p(-outer)


def test_beta_matches_scipy_in_both_tails():
    x = np.maximum(special.betaincinv(A, B, SHARES), 1e-300)
    assert_allclose(beta_cdf(A, B, x), special.betainc(A, B, x), rtol=5e-12)
    assert_allclose(beta_sf(A, B, x), special.betaincc(A, B, x), rtol=5e-11)


def test_gamma_matches_scipy_in_both_tails():
    x = np.maximum(special.gammaincinv(A, SHARES), 1e-300)
    assert_allclose(gamma_cdf(A, x), special.gammainc(A, x), rtol=1e-12)
    assert_allclose(gamma_sf(A, x), special.gammaincc(A, x), rtol=5e-11)


def test_t_matches_scipy():
    x = np.sinh(special.ndtri(SHARES) / 2)
    assert_allclose(t_cdf(A, x), special.stdtr(A, x), rtol=1e-12)
    assert_allclose(t_log_sf(np.full(COUNT, np.inf), x), special.log_ndtr(-x), rtol=1e-12)


def test_huge_shapes_at_the_centre():
    shapes = np.array([1e7, 1e9, 1e15, 1e30])
    assert_allclose(at_rows(beta_cdf, [(a, a, 0.5) for a in shapes]), 0.5, rtol=1e-14)
    ramanujan = 0.5 + (1 / 3 + 1 / (540 * shapes)) / np.sqrt(2 * np.pi * shapes)
    assert_allclose(at_rows(gamma_cdf, [(a, a) for a in shapes]), ramanujan, rtol=1e-13)


@pytest.mark.parametrize(
    ("function", "reference", "rows"),
    [
        (beta_log_sf, precise_beta_log_sf, [(2, 3000, 0.9), (0.01, 90, 1 - 1e-15)]),
        (gamma_log_sf, precise_gamma_log_sf, [(0.01, 1e4), (50, 1e12), (3, 1e80), (3, 1e300)]),
        (t_log_sf, precise_t_log_sf, [(1, 1e300), (300, 1e5), (5, -1e9), (3, 0)]),
    ],
)
def test_log_tails_do_not_underflow(function, reference, rows):
    assert_allclose(at_rows(function, rows), precisely(reference, *np.array(rows).T), rtol=1e-13)


def test_edges_and_bad_input():
    nan, inf = np.nan, np.inf
    assert_array_equal(at_rows(beta_cdf, [(2, 3, x) for x in [-1, 0, 1, 2]]), [0, 0, 1, 1])
    assert_array_equal(at_rows(gamma_cdf, [(2, x) for x in [-1, 0, inf]]), [0, 0, 1])
    assert_array_equal(at_rows(t_cdf, [(2, -inf), (2, inf)]), [0, 1])
    bad = [(nan, 0.5), (2, nan), (nan, 0), (-1, 0.5), (-2.5, 0.5), (0, 0.5)]
    assert np.isnan(at_rows(gamma_cdf, bad)).all()
    assert np.isnan(at_rows(t_cdf, bad)).all()
    assert np.isnan(at_rows(beta_cdf, [(a, 2, x) for a, x in bad])).all()


def test_gamma_derivatives():
    rows = [(0.01, 0.3), (0.5, 1.6), (1, 2), (2, 2), (3, 1e-3), (3, 4.5), (2, 300), (3000, 3010)]
    assert_derivatives(gamma_log_sf, precise_gamma_log_sf, rows, rtol=1e-9, digits=20)


@pytest.mark.exhaustive
def test_beta_derivatives():
    rows = [(2, 2, 0.5), (0.3, 40, 0.1), (2, 3, 0.2), (25, 0.5, 0.7), (3, 300, 0.95)]
    assert_derivatives(beta_log_sf, precise_beta_log_sf, rows, rtol=1e-9, digits=20)


def test_t_derivatives():
    rows = [(0.5, 1), (2, -0.3), (4, 1e6), (7, -20), (1e4, 2.5), (3, 1e-3)]
    assert_derivatives(t_log_sf, precise_t_log_sf, rows, rtol=1e-9, digits=20)


@pytest.mark.exhaustive
def test_t_derivatives_at_the_median_and_at_the_normal_limit():
    gradient, hessian = gradient_and_hessian(t_log_sf, [1.0, np.inf, 3], [0.0, 0, -np.inf])
    hazard = np.array([2 / np.pi, np.sqrt(2 / np.pi), 0])
    assert_allclose(gradient, np.column_stack([[0, 0, 0], -hazard]), rtol=1e-13, atol=1e-15)
    assert_allclose(hessian[:, 1, 1], -(hazard**2), rtol=1e-13)
    assert np.isfinite(hessian).all()


def test_single_precision_stays_single():
    a, x = np.float32([0.5, 3, 3, 200, 2]), np.float32([0.1, 2, 60, 190, 1e20])
    actual = gamma_log_sf(a, x)
    assert actual.dtype == np.float32
    assert_allclose(actual, precisely(precise_gamma_log_sf, a, x), rtol=2e-5)


def test_every_third_derivative_follows_from_the_hazard():
    def weibull(shape, rate, x):
        return -((rate * x) ** shape), shape * rate * (rate * x) ** (shape - 1)

    def log_density(*arguments):
        log_sf, hazard = weibull(*arguments)
        return log_sf + jnp.log(hazard)

    log_sf = log_survival("weibull", weibull, log_density, shapes=2)
    orders = [(0, 0, 1), (2, 0, 1), (0, 2, 2), (2, 2, 2), (1, 2, 1)]

    def third(indices):
        function = log_sf
        for index in indices:
            function = jax.grad(function, index)
        return function

    actual = jax.jit(lambda *point: [third(indices)(*point) for indices in orders])(1.7, 0.6, 2.2)
    for value, indices in zip(actual, orders, strict=True):
        counts = np.bincount(indices, minlength=3).tolist()
        expected = precisely(lambda *point: weibull(*point)[0], [1.7], 0.6, 2.2, orders=counts)
        assert_allclose(value, expected[0], rtol=1e-12)


def test_normal():
    x = np.array([-1e8, -300, -38, -12.01, -11.99, -3, 0, 0.7, 6, 9])
    assert_allclose(normal_cdf(x), special.ndtr(x), rtol=1e-13, atol=1e-300)
    for order, actual in enumerate(derivatives(normal_log_cdf, x, 2)):
        expected = precisely(lambda x: mpmath.log(mpmath.ncdf(x)), x, orders=[order])
        assert_allclose(actual, expected, rtol=[1e-13, 1e-13, 1e-11][order])
    tail = np.array([0, 1e-300, 0.025, 0.5, 1])
    assert_allclose(normal_quantile(tail, upper=True), -special.ndtri(tail), rtol=1e-14)
