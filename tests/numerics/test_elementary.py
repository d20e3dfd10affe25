import jax
import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from precise import derivatives, gradient_and_hessian, precisely
from scipy import special

from estimax.numerics import elementary

pytestmark = pytest.mark.usefixtures("x64")

SIZES = np.concatenate([np.geomspace(1e-20, 300, 30), np.linspace(0.05, 2.5, 30)])
SIGNED = np.concatenate([SIZES, -SIZES])
CASES = {
    "log": (mpmath.log, np.append(SIZES, [1 - 1e-12, 1 + 1e-12])),
    "log1p": (mpmath.log1p, SIGNED[SIGNED > -1]),
    "log1p_minus_x": (lambda x: mpmath.log1p(x) - x, SIGNED[SIGNED > -1]),
    "expm1": (mpmath.expm1, SIGNED[SIGNED > -100]),
    "softplus": (lambda x: mpmath.log1p(mpmath.exp(x)), SIGNED[SIGNED < 100]),
    "log1mexp": (lambda x: mpmath.log1p(-mpmath.exp(x)), -SIZES),
}
EDGES = np.array([0, -0.0, 1, -1, -2, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("name", CASES)
def test_value_and_two_derivatives(name):
    reference, x = CASES[name]
    for order, actual in enumerate(derivatives(getattr(elementary, name), x, 2)):
        assert_allclose(actual, precisely(reference, x, orders=[order]), rtol=3e-15)


@pytest.mark.parametrize("name", ["log", "log1p", "expm1"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_edges_and_type_match_numpy(name, dtype):
    actual = jax.jit(getattr(elementary, name))(EDGES.astype(dtype))
    assert actual.dtype == dtype
    with np.errstate(all="ignore"):
        assert_allclose(actual, getattr(np, name)(EDGES), rtol=3 * np.finfo(dtype).eps)


compiled_logs = jax.jit(
    lambda x, y: (elementary.log(x), elementary.log1p(x), elementary.log_ratio(x, y))
)
positive = st.floats(1e-307, 1.7e308)


@given(positive, positive)
def test_logs_over_the_whole_range(x, y):
    actual = compiled_logs(x, y)
    ratio = precisely(lambda x, y: mpmath.log(x / y), [x], [y])[0]
    assert_allclose(actual, [np.log(x), np.log1p(x), ratio], rtol=1e-15)


def test_log_ratio_of_neighbours():
    assert_allclose(compiled_logs(1e9 + 1, 1e9)[2], np.log1p(1e-9), rtol=1e-15)


@pytest.mark.parametrize(("name", "pole"), [("xlogy", 0.0), ("xlog1py", -1.0)])
def test_zero_times_a_logarithm(name, pole):
    function = getattr(elementary, name)
    x, y = np.meshgrid([0, 2, -2, np.nan], [pole, 0.5, np.inf, np.nan])
    assert_allclose(function(x, y), getattr(special, name)(x, y), rtol=1e-15)

    gradient, hessian = gradient_and_hessian(function, [0.0, 0.0], [pole, pole + 2])
    assert_array_equal(gradient[0], 0)
    assert_array_equal(hessian[0], 0)
    assert_allclose(gradient[1], [np.log(2), 0])
