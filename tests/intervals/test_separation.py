"""Separated regressions have no estimate, but they have tests and profile limits."""

import warnings

import jax.numpy as jnp
import numpy as np
import pytest
from dense_profile import DROP
from numpy.testing import assert_allclose, assert_array_equal
from regressions import design, draw
from scipy import optimize, special, stats

import estimax as ex

COUNTS = np.array([3.0, 5, 2, 4, 0, 0, 0, 0])
GROUPS = np.column_stack([np.ones(8), np.arange(8) > 3])


def quiet_fit(*arguments, **keywords):
    with warnings.catch_warnings(action="ignore", category=ex.EstimationWarning):
        return ex.fit_mle(*arguments, **keywords)


def is_endless(X, can_fall, can_rise, target):
    """Whether a direction with some of `target` in it lowers no term, by a linear program."""
    rows = np.vstack([X[~can_rise], -X[~can_fall]])
    return -optimize.linprog(-target, rows, np.zeros(len(rows)), bounds=(-1, 1)).fun > 1e-7


def supremum(name, y, X, offset=0.0):
    """By BFGS, begun again until it gains nothing. Constants are left out."""
    trials = 2 if name == "binomial" else 1

    def loss(coef):
        eta = X @ coef + offset
        if name == "poisson":
            return np.sum(np.exp(eta) - y * eta), (np.exp(eta) - y) @ X
        both, counts = np.array([eta, -eta]), np.array([y, trials - y])
        if name == "probit":
            logs = special.log_ndtr(both)
            slopes = np.exp(-(both**2) / 2 - logs) / np.sqrt(2 * np.pi)
        else:
            logs, slopes = special.log_expit(both), special.expit(-both)
        return -np.sum(counts * logs), [-1, 1] @ (counts * slopes) @ X

    coef, best = -np.linalg.lstsq(X, offset + 0 * y)[0], np.inf
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        while loss(coef)[0] < best - 1e-10:
            best = loss(coef)[0]
            coef = optimize.minimize(loss, coef, jac=True, options={"gtol": 1e-10}).x
    return -best


def poisson_slope_limit():
    """With the intercept profiled out, the loss is 14 log(1 + exp(slope))."""
    return np.log(np.expm1(DROP / 14))


def test_a_group_of_zero_counts_beside_other_datasets():
    y = np.array([COUNTS, COUNTS + 1, COUNTS, np.nan * COUNTS, -COUNTS])
    X = np.array([GROUPS, GROUPS, np.ones((8, 2)), GROUPS, GROUPS])
    fit = quiet_fit("poisson_regression", y, X=X)
    assert fit.status[0] == ex.Status.NO_ESTIMATE
    frame = fit.to_frame()
    assert frame.estimate.notna().tolist() == [False] * 2 + [True] * 2 + [False] * 6
    assert frame.lower.notna().tolist() == frame.upper.notna().tolist() == [True] * 4 + [False] * 6
    assert_allclose([frame.lower[1], frame.upper[1]], [-np.inf, poisson_slope_limit()], 1e-7)
    for intercept in (frame.lower[0], frame.upper[0]):
        lost = 14 * (np.log(3.5) - intercept - 1) + 4 * np.exp(intercept)
        assert_allclose(lost, DROP, 1e-7)
    statistic = fit.likelihood_ratio_test({"coef[1]": 0}).statistic
    assert_allclose(statistic[0], 28 * np.log(2), 1e-9)
    assert np.isnan(statistic[2:]).all()


@pytest.mark.exhaustive
def test_the_pure_functions_under_separation():
    model = "poisson_regression"
    lower, upper = ex.pure.interval(model, COUNTS, X=GROUPS)["coef"]
    assert_allclose([lower[1], upper[1]], [-np.inf, poisson_slope_limit()], 1e-7)
    test = ex.pure.likelihood_ratio_test(model, COUNTS, {"coef": np.log([1.75, 1])}, X=GROUPS)
    assert_allclose(test.statistic, 28 * np.log(2), 1e-9)


@pytest.mark.exhaustive
def test_functions_of_separated_coefficients():
    def functions(params):
        intercept, slope = params["coef"]
        return jnp.array([jnp.exp(slope), -slope, jnp.exp(intercept + slope), intercept])

    fit = quiet_fit("poisson_regression", COUNTS, X=GROUPS)
    found, slope = fit.derive(functions), poisson_slope_limit()
    assert np.isnan([found.estimate, found.stderr]).all()
    lower, upper = np.array(fit.interval()["coef"])[:, 0]
    assert_allclose(found.lower, [0, -slope, 0, lower], 1e-6)
    assert_allclose(found.upper, [np.exp(slope), np.inf, DROP / 4, upper], 1e-6)


@pytest.mark.exhaustive
def test_negative_binomial_with_a_group_of_zeros():
    y = np.array([COUNTS, [1, 15, 0, 7, 0, 0, 0, 0], np.zeros(8)])
    fit = quiet_fit("negative_binomial_regression", y, X=GROUPS)
    limits, statistic = fit.interval(), fit.likelihood_ratio_test({"size": np.inf}).statistic
    alone = ex.fit_mle(ex.NegativeBinomial, y[:2, :4])
    poisson = stats.poisson.logpmf(y[:2, :4], alone.params["mu"][:, None]).sum(1)
    assert_allclose(statistic[:2], 2 * (alone.loglik - poisson), atol=1e-7)
    coef, size = np.array(limits["coef"]), np.array(limits["size"])
    assert_allclose(size[:, :2], alone.interval()["size"], 1e-6)
    assert_allclose(np.exp(coef[:, :2, 0]), alone.interval()["mu"], 1e-6)
    assert_array_equal(coef[0, :, 1], -np.inf)
    # With a small enough size, any mean gives all zeros.
    assert_array_equal(coef[:, 2].T, [[-np.inf, np.inf]] * 2)
    assert_array_equal(size[:, 2], [0, np.inf])


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["logistic", "probit", "binomial", "poisson"])
def test_random_separated_data(name):
    rng, count = np.random.default_rng(4), 32
    X = design(rng, count, 12, 3)
    X[..., 2] = np.arange(12) % 4 == 0
    X[::2, :, 1] = X[::2, :, 1].round()
    y = draw(rng, name, X @ [-0.5, 2 if name == "poisson" else 3, -2.5], trials=2)
    fit = quiet_fit(f"{name}_regression", y, X=X, **{"trials": 2} if name == "binomial" else {})
    limits = np.array(fit.interval()["coef"])
    statistics = fit.likelihood_ratio_test({"coef[2]": 0.5}).statistic
    separated = np.flatnonzero(fit.status == ex.Status.NO_ESTIMATE)
    assert len(separated) > 10
    most = {"poisson": np.inf, "binomial": 2}.get(name, 1)
    for i in separated:
        peak = supremum(name, y[i], X[i])

        def lost(j, value, i=i, peak=peak):
            return peak - supremum(name, y[i], np.delete(X[i], j, 1), value * X[i, :, j])

        assert_allclose(statistics[i], 2 * lost(2, 0.5), atol=1e-6)
        for (side, j), limit in np.ndenumerate(limits[:, i]):
            sign = 2 * side - 1
            if is_endless(X[i], y[i] == 0, y[i] == most, sign * np.eye(3)[j]):
                assert limit == sign * np.inf
            else:
                assert_allclose(lost(j, limit), DROP, atol=1e-6)
        assert (limits[0, i] < limits[1, i]).all()
