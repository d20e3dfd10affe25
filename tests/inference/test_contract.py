"""What every family promises as a model. One compiled kernel per family serves most tests."""

import functools
import warnings

import jax
import numpy as np
import optax
import pytest
from families import CONTINUOUS, TWINS, log_prob
from numpy.testing import assert_allclose, assert_array_equal

import estimax as ex
from estimax.distributions.registry import FAMILIES

DATASETS, N, WIDTH = 6, 150, 320
CLOSED_FORMS = [
    "bernoulli",
    "binomial",
    "geometric",
    "categorical",
    "multinomial",
    "poisson",
    "normal",
    "log_normal",
    "exponential",
]
NO_SPREAD_NO_ESTIMATE = [
    "gamma",
    "inverse_gamma",
    "weibull",
    "beta",
    "dirichlet",
    "student_t",
    "gev",
]
NO_SPREAD_IS_A_LIMIT = ["normal", "log_normal", "cauchy", "logistic", "laplace", "gumbel"]
exhaustive = functools.partial(pytest.param, marks=pytest.mark.exhaustive)


@functools.cache
def data(name):
    twin = TWINS[name]
    truth = FAMILIES[name](**twin.members(np.random.default_rng(4), DATASETS), **twin.known)
    return np.moveaxis(truth.sample(jax.random.key(4), N), 0, 1)


def padded(x, fill=np.nan):
    return np.pad(
        x, [(0, 0), (0, WIDTH - x.shape[1])] + [(0, 0)] * (x.ndim - 2), constant_values=fill
    )


def fit(name, x, weights=None, **options):
    weights = np.ones(x.shape[:2]) if weights is None else weights
    known = {} if x.ndim == 3 else TWINS[name].known
    options |= {"categories": 3} if name == "categorical" else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ex.EstimationWarning)
        return ex.fit_mle(name, padded(x), weights=padded(weights, 1), **known, **options)


def assert_same(fit, other, rtol=1e-9):
    assert_array_equal(fit.status, other.status)
    assert_allclose(fit.loglik, other.loglik, rtol)
    for key, value in fit.params.items():
        assert_allclose(value, other.params[key], rtol, 1e-12)
        assert_allclose(fit.stderr[key], other.stderr[key], max(rtol, 1e-7))


def assert_is_peak(name, result, loglik, free):
    """By SciPy's likelihood: the same height, no slope, and lower in every direction."""
    assert (result.status == ex.Status.OK).all()
    for i in range(DATASETS):
        best = {key: value[i] for key, value in result.params.items()}
        top = loglik(TWINS[name].scipy(**best, **TWINS[name].known), i)
        assert result.loglik[i] == pytest.approx(top, rel=1e-9)
        for key in free:
            for step in np.diag(np.atleast_1d(result.stderr[key][i])) * 1e-3:
                step = step.reshape(np.shape(best[key]))
                step = step - step.mean() if key == "p" and step.ndim else step
                up, down = (
                    loglik(
                        TWINS[name].scipy(
                            **best | {key: best[key] + sign * step}, **TWINS[name].known
                        ),
                        i,
                    )
                    for sign in (1, -1)
                )
                assert max(up, down) <= top + 1e-8
                assert name == "laplace" or abs(up - down) < 1e-3 * (2 * top - up - down) + 2e-9


@pytest.mark.parametrize("name", FAMILIES)
class TestEveryFamily:
    def test_the_estimate_is_a_peak_of_scipys_likelihood(self, name):
        x = data(name)
        assert_is_peak(
            name, fit(name, x), lambda twin, i: log_prob(twin, x[i]).sum(), TWINS[name].ranges
        )

    @pytest.mark.exhaustive
    def test_the_kernel_without_weights_agrees(self, name):
        x = data(name).copy()
        x[0], x[1, 3], x[2, ::2] = np.nan, np.inf, np.nan
        options = {"categories": 3} if name == "categorical" else TWINS[name].known
        for table in (data(name), x):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ex.EstimationWarning)
                plain = ex.fit_mle(name, table, **options if table.ndim == 2 else {})
            assert_same(plain, fit(name, table))

    def test_missing_values_change_nothing(self, name):
        x = data(name)
        gappy = np.repeat(x, 2, 1)
        gappy[:, ::2] = np.nan
        assert_same(fit(name, gappy), fit(name, x))
        assert (fit(name, gappy).n == N).all()

    def test_weights_equal_repetition(self, name):
        x, times = data(name), np.arange(N) % 3
        weighted = fit(name, x, np.tile(times * 1.0, (DATASETS, 1)))
        assert_same(weighted, fit(name, np.repeat(x, times, 1)))

    def test_bad_datasets_get_their_status_and_leave_the_rest_alone(self, name):
        x = data(name).copy()
        x[0], x[1, 3] = np.nan, np.inf
        x[2, 3] = (
            1.5
            if FAMILIES[name].support.integer
            else -np.inf
            if FAMILIES[name].support.is_real_line
            else -1
        )
        result, clean = fit(name, x), fit(name, data(name))
        assert (
            result.status.tolist()
            == [ex.Status.NO_ESTIMATE] + [ex.Status.INVALID_DATA] * 2 + [ex.Status.OK] * 3
        )
        for key, value in result.params.items():
            assert np.isnan(value[:3]).all()
            assert_array_equal(value[3:], clean.params[key][3:])

    def test_constant_data(self, name):
        result = fit(name, np.repeat(data(name)[:, :1], 7, 1))
        if name in NO_SPREAD_NO_ESTIMATE:
            assert (result.status == ex.Status.NO_ESTIMATE).all()
        elif name in NO_SPREAD_IS_A_LIMIT:
            assert (result.status == ex.Status.BOUNDARY).all()
            assert (list(result.params.values())[1] == 0).all()
        else:
            assert (result.status <= ex.Status.BOUNDARY).all()
            assert np.isfinite(result.loglik).all()

    @pytest.mark.parametrize("unit", [1e-8, 1e9])
    def test_rescaled_data_give_rescaled_estimates(self, name, unit):
        if TWINS[name].powers is None:
            assert FAMILIES[name].support.integer or FAMILIES[name].support.upper == 1
            return
        plain, scaled = fit(name, data(name)), fit(name, data(name) * unit)
        assert_allclose(scaled.loglik, plain.loglik - N * np.log(unit), 1e-10)
        for key, power in TWINS[name].powers.items():
            assert_allclose(scaled.params[key], plain.params[key] * unit**power, 1e-9)
            assert_allclose(scaled.stderr[key], plain.stderr[key] * unit**power, 1e-7)


@pytest.mark.parametrize(
    "name", ["normal", "cauchy", "student_t", "logistic", "laplace", "gumbel", "gev"]
)
def test_a_tiny_spread_around_a_large_mean(name):
    shifted = data(name) + 1e9
    plain, far = fit(name, shifted - 1e9), fit(name, shifted)
    assert (far.status == ex.Status.OK).all()
    for key in plain.params.keys() - {"loc", "mu"}:
        assert_allclose(far.params[key], plain.params[key], 1e-7)


@pytest.mark.parametrize(
    ("name", "limit"),
    [
        ("gamma", "normal"),
        ("inverse_gamma", "normal"),
        ("log_normal", "normal"),
        ("weibull", "gumbel"),
    ],
)
def test_a_positive_family_with_a_tiny_spread_tends_to_its_limit(name, limit):
    shifted = data("logistic") + 1e9
    result = fit(name, shifted)
    assert (result.status == ex.Status.OK).all()
    assert_allclose(result.loglik, fit(limit, 1e9 - shifted).loglik, atol=1e-3)


@pytest.mark.parametrize(
    "name", [n if n in ("categorical", "normal") else exhaustive(n) for n in CLOSED_FORMS]
)
def test_ascent_from_afar_finds_the_closed_form(name):
    exact = fit(name, data(name))
    start = {key: np.roll(value, 1, 0) * 0.2 + 0.8 * value for key, value in exact.params.items()}
    climbed = fit(name, data(name), optimizer=optax.adam(0.1), start=start)
    assert (exact.method, climbed.method) == ("closed_form", "optax")
    assert_same(climbed, exact, 1e-8)


@pytest.mark.parametrize(
    "name",
    [
        n if n in ("exponential", "weibull", "normal", "laplace") else exhaustive(n)
        for n in CONTINUOUS
    ],
)
def test_right_censoring(name):
    limit = np.quantile(data(name), np.linspace(0.4, 0.95, N), 1).T
    x, censored = np.minimum(data(name), limit), data(name) > limit

    def loglik(twin, i):
        return np.where(censored[i], twin.logsf(x[i]), twin.logpdf(x[i])).sum()

    assert_is_peak(name, fit(name, x, censored=padded(censored, False)), loglik, TWINS[name].ranges)


PAIRS = [(name, key) for name, twin in TWINS.items() if len(twin.ranges) > 1 for key in twin.ranges]
QUICK_PAIRS = [
    ("normal", "mu"),
    ("gamma", "shape"),
    ("gamma", "rate"),
    ("laplace", "loc"),
    ("cauchy", "scale"),
]


@pytest.mark.parametrize(
    ("name", "key"), [p if p in QUICK_PAIRS else exhaustive(*p) for p in PAIRS]
)
def test_a_fixed_parameter_with_one_value_per_dataset(name, key):
    x, free = data(name), fit(name, data(name))
    value = free.params[key] + free.stderr[key]
    result = fit(name, x, fixed={key: value})
    assert_array_equal(result.params[key], value)
    assert (result.stderr[key] == 0).all()
    assert_is_peak(
        name, result, lambda twin, i: log_prob(twin, x[i]).sum(), TWINS[name].ranges.keys() - {key}
    )
