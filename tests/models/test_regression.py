"""Regressions against statsmodels, SciPy, linear programming and reference fits."""

import numpy as np
import pytest
import regressions
from numpy.testing import assert_allclose, assert_array_equal
from regressions import NAMES, design, draw, is_separated, log_terms, statsmodels_fit
from scipy import optimize, special, stats

import estimax as ex
from estimax import Status

pytestmark = pytest.mark.filterwarnings("ignore::estimax.EstimationWarning")
slow = pytest.mark.exhaustive
QUICK = {("linear", True), ("logistic", False), ("gamma", True), ("negative_binomial", True)}
COEF, N = np.array([0.4, 0.5, -0.3]), 60


def fit(name, y, X, prior=None, **options):
    model, options = f"{name}_regression", options | ({"trials": 7} if name == "binomial" else {})
    if prior is None:
        return ex.fit_mle(model, y, X=X, **options)
    return ex.fit_map(model, y, prior, X=X, **options)


def other_parameter(result, index):
    return next((value[index] for key, value in result.params.items() if key != "coef"), None)


@pytest.mark.parametrize(
    ("name", "is_shared"),
    [
        pytest.param(name, is_shared, marks=() if (name, is_shared) in QUICK else slow)
        for name in NAMES
        for is_shared in (True, False)
    ],
)
def test_fits_match_statsmodels_and_ignore_missing_rows(name, is_shared):
    rng = np.random.default_rng(1)
    X, offset = design(rng, *[4] * (not is_shared), N, 3), rng.normal(0, 0.3, N)
    y = draw(rng, name, np.broadcast_to(X @ COEF + offset, (4, N)))
    y[1, :9], y[3, 5] = np.nan, np.inf
    result = fit(name, y, X, offset=offset)
    assert_array_equal(result.status, [Status.OK] * 3 + [Status.INVALID_DATA])
    for i in range(3):
        used, other = ~np.isnan(y[i]), other_parameter(result, i)
        rows = np.broadcast_to(X, (4, N, 3))[i, used]
        coef, stderr = statsmodels_fit(name, y[i, used], rows, other, offset=offset[used])

        def loglik(other, i=i, used=used, eta=rows @ coef + offset[used]):
            return log_terms(name, y[i, used], eta, other).sum()

        assert_allclose(result.params["coef"][i], coef, 1e-7, 1e-9)
        assert_allclose(result.loglik[i], loglik(other), 1e-10)
        assert result.n[i] == used.sum()
        if other is not None:
            assert loglik(other) > max(loglik(other * 0.9999), loglik(other * 1.0001))
        if name != "negative_binomial":  # whose observed information couples size and coef
            dispersion = {"linear": other, "gamma": other and other**-0.5}.get(name, 1)
            assert_allclose(result.stderr["coef"][i], stderr * dispersion, 1e-6)


def reference_regressions(cases):
    return [case for case in cases if case["kind"] == "fit" and "X" in case]


@pytest.mark.parametrize("family", ["linear", "logistic", "others"])
def test_reference_fits(family, reference_cases):
    cases = [
        case
        for case in reference_regressions(reference_cases)
        if case["family"].startswith(family)
        or (family == "others" and not case["family"].startswith(("linear", "logistic")))
    ]
    assert cases
    for case in cases:
        result = ex.fit_mle(case["family"], case["data"], X=case["X"], trials=case.get("trials"))
        assert_allclose(result.loglik, case["loglik"], 1e-8, err_msg=case["name"])
        for key, value in case["estimate"].items():
            # Nine digits are promised for the ill-conditioned Longley design.
            tolerance = 1e-9 if "Longley" in case["name"] else 1e-7
            assert_allclose(result.params[key], value, tolerance, err_msg=case["name"])
            assert_allclose(result.stderr[key], case["stderr"][key], 1e-5, err_msg=case["name"])


def small_logistic_problems(count):
    """Many are separated, some only partly, by the binary column."""
    rng = np.random.default_rng(2)
    X = design(rng, count, 12, 3)
    X[..., 2] = X[..., 2] > 0.3
    X[:, :2, 2] = [0, 1]
    return draw(rng, "logistic", X @ [0.0, 1.5, 1.0]), X


def test_no_estimate_exactly_where_a_linear_program_finds_separation():
    y, X = small_logistic_problems(300)
    separated = np.array([is_separated(x, row == 0, row == 1) for row, x in zip(y, X, strict=True)])
    assert 50 < separated.sum() < 250
    # Dataset 240 has a maximum, but one flat to rounding: in 60 digits its stderr is 3e9.
    expected = np.where(separated | (np.arange(300) == 240), Status.NO_ESTIMATE, Status.OK)
    assert_array_equal(fit("logistic", y, X).status, expected)


def firth_penalty(coef, X):
    p = special.expit(X @ coef)
    return np.linalg.slogdet(X.T @ (X * (p * (1 - p))[:, None]))[1] / 2


@pytest.mark.parametrize(
    ("prior", "log_prior"),
    [
        ("firth", firth_penalty),
        pytest.param(
            ex.Cauchy(0, 2.5), lambda b, _: stats.cauchy(0, 2.5).logpdf(b).sum(), marks=slow
        ),
        pytest.param(ex.Normal(0, 3), lambda b, _: stats.norm(0, 3).logpdf(b).sum(), marks=slow),
        pytest.param(
            ex.StudentT(4, 0, 2), lambda b, _: stats.t(4, 0, 2).logpdf(b).sum(), marks=slow
        ),
        pytest.param(
            ex.MultivariateNormal(0, np.eye(3) + 2),
            lambda b, _: stats.multivariate_normal(cov=np.eye(3) + 2).logpdf(b),
            marks=slow,
        ),
    ],
    ids=["firth", "cauchy", "normal", "student_t", "multivariate_normal"],
)
def test_priors_give_finite_estimates_under_separation(prior, log_prior):
    y, X = small_logistic_problems(300)
    result = fit("logistic", y, X, prior)
    assert_array_equal(result.status, Status.OK)
    for row, x, coef in zip(y[:8], X, result.params["coef"], strict=False):

        def loss(b, row=row, x=x):
            return -log_terms("logistic", row, x @ b).sum() - log_prior(b, x)

        assert_allclose(coef, optimize.minimize(loss, coef + 0.05, tol=1e-10).x, 1e-4, 1e-4)


def test_least_squares_is_unmoved_by_units_and_refuses_collinear_columns():
    rng = np.random.default_rng(3)
    X = np.repeat(design(rng, 1, N, 3), 5, 0)
    y = np.repeat(draw(rng, "linear", X[:1] @ COEF), 5, 0)
    units = np.array([1e-8, 1e9, 1])
    X[1] *= units
    X[2, :, 2] = 2 * X[2, :, 1] - 1
    y[3], y[4, 2:] = X[3] @ COEF, np.nan
    result = fit("linear", y, X)
    assert_array_equal(
        result.status, [0, 0, Status.NO_ESTIMATE, Status.BOUNDARY, Status.NO_ESTIMATE]
    )
    assert_allclose(result.params["coef"][1] * units, np.linalg.lstsq(X[0], y[0])[0], 1e-11)
    assert result.params["sigma"][3] == 0


@slow
def test_weights_equal_repetition_and_predictions_follow_the_link():
    rng = np.random.default_rng(4)
    X, weights = design(rng, 20, 3), rng.integers(0, 4, 20)
    y = draw(rng, "poisson", X @ COEF)
    result = fit("poisson", y, X, weights=weights)
    coef, stderr = statsmodels_fit("poisson", y.repeat(weights), X.repeat(weights, 0))
    assert_allclose([result.params["coef"], result.stderr["coef"]], [coef, stderr], 1e-7)
    assert_allclose(result.predict(X=X[:2], exposure=3).mean(), 3 * np.exp(X[:2] @ coef), 1e-7)
    assert_allclose(result.distribution.mean(), np.exp(X @ coef), 1e-7)


@slow
def test_fifty_coefficients():
    rng = np.random.default_rng(5)
    X = design(rng, 600, 50)
    y = draw(rng, "logistic", X @ np.linspace(-0.2, 0.2, 50))
    result = fit("logistic", y, X)
    expected = regressions.statsmodels_fit("logistic", y, X)
    assert_allclose([result.params["coef"], result.stderr["coef"]], expected, 1e-7, 1e-10)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ex.Regression(ex.Weibull), "one of the families"),
        (lambda: ex.Regression(ex.Poisson, "probit"), "link must be"),
        (lambda: ex.fit_mle("linear_regression", np.ones(5)), "needs `X=`"),
        (lambda: ex.fit_mle("linear_regression", np.ones(5), X=np.ones((4, 2))), "X has shape"),
    ],
)
def test_malformed_calls_name_the_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_positive_prior_on_the_coefficients():
    """The mode solves XᵀX coef = Xᵀy − 1."""
    X, y = np.c_[np.ones(5), np.arange(5.0)], np.ones(5)
    result = fit("linear", y, X, ex.Exponential(1), fixed={"sigma": 1.0})
    assert_allclose(result.params["coef"], np.linalg.solve(X.T @ X, X.T @ y - 1), 1e-7)
