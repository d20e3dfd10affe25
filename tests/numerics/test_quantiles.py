import jax
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from precise import COUNT, at_rows, precisely
from scipy import special

from estimax.numerics.quantiles import beta_quantile, gamma_quantile, t_quantile

pytestmark = pytest.mark.usefixtures("x64")

random = np.random.default_rng(1)
A, B = 10 ** (random.uniform(0, [[4, 12] * (COUNT // 2)], (2, COUNT)) - 3)
TAILS = random.permutation([*np.geomspace(1e-15, 0.5, COUNT // 2), *random.random(COUNT // 2)])
UPPER = random.random(COUNT) < 0.5
UNDERFLOW = 1e-290


def test_beta_matches_scipy():
    expected = np.where(UPPER, special.betainccinv(A, B, TAILS), special.betaincinv(A, B, TAILS))
    assert_allclose(jax.vmap(beta_quantile)(A, B, TAILS, UPPER), expected, 1e-10, UNDERFLOW)


def test_gamma_matches_scipy():
    a = np.where(A > 1e5, A / 1e4, A)  # SciPy's own lower tail is off for larger shapes.
    expected = np.where(UPPER, special.gammainccinv(a, TAILS), special.gammaincinv(a, TAILS))
    assert_allclose(gamma_quantile(a, TAILS, UPPER), expected, 1e-10, UNDERFLOW)


def test_gamma_with_huge_shapes_matches_the_integral():
    def integral(a, x):
        pieces = [x - deviations * mpmath.sqrt(a) for deviations in (12, 3, 0)]
        log_scale = mpmath.loggamma(a)
        return mpmath.quad(lambda t: mpmath.exp((a - 1) * mpmath.log(t) - t - log_scale), pieces)

    rows = np.array([(1e6, 1e-15, 0), (1e8, 1.6e-6, 0), (1e9, 0.025, 0), (1e9, 0.5, 0)])
    reached = precisely(integral, rows[:, 0], at_rows(gamma_quantile, rows), digits=30)
    assert_allclose(reached, rows[:, 1], rtol=1e-10)


def test_t_matches_scipy():
    df = np.append(A[1:] + 0.2, np.inf)
    expected = np.where(UPPER, -1, 1) * special.stdtrit(df, TAILS)
    assert_allclose(t_quantile(df, TAILS, UPPER), expected, 1e-10)


def test_t_with_few_degrees_of_freedom():
    def tail(df, x):
        return mpmath.betainc(df / 2, 0.5, 0, df / (df + x * x), regularized=True) / 2

    rows = np.array([(1e-3, 0.4, 1), (1e-3, 0.4999, 1), (0.01, 0.025, 1), (0.06, 1e-15, 1)])
    assert_allclose(precisely(tail, rows[:, 0], at_rows(t_quantile, rows)), rows[:, 1], 1e-13)


def test_known_values():
    rows = [(1, 13, 0.025, 1), (1, 13, 5e-13, 1), (1e30, 1e30, 0.025, 0), (1e-16, 5, 0.025, 1)]
    expected = [0.24705263800047098, 1 - 5e-13 ** (1 / 13), 0.5, 0]
    assert_allclose(at_rows(beta_quantile, rows), expected, rtol=1e-13)


def test_gradient_matches_the_closed_form():
    # Beta(1, b) has the quantile 1 − (1 − p)^(1 / b).
    b, p = 4.0, 0.3
    remainder = (1 - p) ** (1 / b)
    actual = jax.jit(jax.grad(lambda b: beta_quantile(1, b, p)))(b)
    assert_allclose(actual, remainder * np.log1p(-p) / b**2, rtol=1e-8)


def test_ends_of_the_support():
    ends = [(0, 0), (1, 0), (0, 1), (1, 1)]
    assert_array_equal(at_rows(beta_quantile, [(2, 3, *end) for end in ends]), [0, 1, 1, 0])
    assert_array_equal(at_rows(gamma_quantile, [(2, *end) for end in ends]), [0, np.inf, np.inf, 0])
    t = at_rows(t_quantile, [(2, *end) for end in [*ends, (0.5, 0)]])
    assert_array_equal(t, [-np.inf, np.inf, np.inf, -np.inf, 0])


def test_bad_input_gives_nan():
    shapes, tails = [np.nan, -1, -2.5, 0], [np.nan, -0.1, 1.1]
    rows = [(shape, 0.3, 0) for shape in shapes] + [(2, tail, 0) for tail in tails]
    assert np.isnan(at_rows(gamma_quantile, rows)).all()
    assert np.isnan(at_rows(t_quantile, rows)).all()
    assert np.isnan(at_rows(beta_quantile, [(2, *row) for row in rows])).all()


def test_a_result_does_not_depend_on_its_neighbours():
    together = np.asarray(beta_quantile(A, B, TAILS, UPPER))
    for index in range(20):
        alone = at_rows(beta_quantile, [(A[index], B[index], TAILS[index], UPPER[index])])
        assert_array_equal(alone[0], together[index])


@given(st.floats(-3, 9), st.floats(-3, 9))
def test_beta_rises_with_the_probability_and_mirrors(log_a, log_b):
    a, b, tails = 10**log_a, 10**log_b, [1e-15, 1e-4, 0.3, 0.5, 0.7, 1 - 1e-9]
    lower = at_rows(beta_quantile, [(a, b, tail, 0) for tail in tails])
    upper = at_rows(beta_quantile, [(b, a, tail, 1) for tail in tails])
    assert (np.diff(lower) >= 0).all()
    assert_allclose(lower + upper, 1, rtol=1e-11)
