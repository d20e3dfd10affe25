"""Exact, Wald and sandwich limits, and likelihood-ratio tests."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import estimax as ex
from estimax.intervals.methods import choose_method
from estimax.models.lookup import as_model

rng = np.random.default_rng(0)
SIZES = np.array([2, 5, 30])
X = np.where(np.arange(30) < SIZES[:, None], rng.gamma(2, size=(3, 30)), np.nan)
MEAN, SD = np.nanmean(X, 1), np.nanstd(X, 1, ddof=1)
DESIGN = np.column_stack([np.ones(30), rng.normal(3, 1, 30), rng.normal(size=30)])
Y = DESIGN @ [1, 0.5, 0] + rng.normal(size=30) * DESIGN[:, 1]


@pytest.mark.parametrize("copies", [1, 1000])
def test_exact_is_the_default_for_normal_samples(copies):
    limits = ex.fit_mle(ex.Normal, np.tile(X, (copies, 1))).interval(level=0.9)
    df = SIZES - 1
    mu = stats.t.interval(0.9, df, MEAN, SD / np.sqrt(SIZES))
    sigma = SD * np.sqrt(df / np.array(stats.chi2.interval(0.9, df))[::-1])
    assert_allclose(limits["mu"], np.tile(mu, copies), 1e-10)
    assert_allclose(limits["sigma"], np.tile(sigma, copies), 1e-10)


def test_one_observation_says_nothing_about_the_spread():
    fit = ex.fit_mle(ex.Normal, np.where(np.arange(30) < 1, X, np.nan))
    limits = fit.interval()
    assert_array_equal(
        np.array([limits["mu"], limits["sigma"]])[..., 0], [[-np.inf, np.inf], [0, np.inf]]
    )
    with pytest.warns(ex.EstimationWarning, match="3 of 3 datasets .* sandwich"):
        assert np.isnan(fit.interval("sandwich")["mu"]).all()


def test_exact_with_a_known_sigma():
    limits = ex.fit_mle(ex.Normal, X, fixed={"sigma": 2}).interval()
    assert list(limits) == ["mu"]
    assert_allclose(limits["mu"], stats.norm.interval(0.95, MEAN, 2 / np.sqrt(SIZES)), 1e-12)


def test_censoring_rules_out_exact():

    assert choose_method(None, as_model("normal"), censored=True) == "profile"
    with pytest.raises(ValueError, match="censored normal"):
        choose_method("exact", as_model("normal"), censored=True)


def test_wald_family_for_a_normal_sigma():
    fit, z = ex.fit_mle(ex.Normal, X), np.array([[-1], [1]]) * stats.norm.ppf(0.975)
    sigma = np.nanstd(X, 1)
    assert_allclose(fit.interval("wald")["sigma"], sigma * (1 + z / np.sqrt(2 * SIZES)))
    on_log = sigma * np.exp(z / np.sqrt(2 * SIZES))
    assert_allclose(fit.interval("transformed_wald")["sigma"], on_log)
    robust = np.nanstd((X - MEAN[:, None]) ** 2, 1) / (2 * sigma * np.sqrt(SIZES))
    assert_allclose(fit.interval("sandwich")["sigma"], sigma + z * robust)


def test_linear_regression_matches_statsmodels():
    fit, theirs = ex.fit_mle("linear_regression", Y, X=DESIGN), sm.OLS(Y, DESIGN)
    limits = fit.interval()
    assert_allclose(limits["coef"], theirs.fit().conf_int().T, 1e-10)
    chi_square = stats.chi2.ppf([0.975, 0.025], 27)
    assert_allclose(limits["sigma"], np.sqrt(theirs.fit().ssr / chi_square), 1e-10)
    robust = theirs.fit(cov_type="HC0").conf_int().T
    assert_allclose(fit.interval("sandwich")["coef"], robust, 1e-9)


def test_likelihood_ratio_of_a_mean_for_each_dataset():
    null = np.array([1.0, MEAN[1], 2.5])
    test = ex.fit_mle(ex.Normal, X).likelihood_ratio_test({"mu": null})
    expected = SIZES * np.log1p((MEAN - null) ** 2 / np.nanvar(X, 1))
    assert_allclose(test.statistic, expected, 1e-10, 1e-12)
    assert_allclose(test.p_value, stats.chi2.sf(expected, 1), 1e-9)


@pytest.mark.exhaustive
def test_likelihood_ratio_of_two_coefficients():
    fit = ex.fit_mle("linear_regression", Y, X=DESIGN)
    test = fit.likelihood_ratio_test({"coef[0]": 2, "coef[2]": 0})
    expected = 2 * (sm.OLS(Y, DESIGN).fit().llf - sm.OLS(Y - 2, DESIGN[:, 1]).fit().llf)
    assert_allclose(test, [expected, 2, stats.chi2.sf(expected, 2)], 1e-9)
    for null, message in [
        ({"coef[3]": 0}, "no element"),
        ({"mu": 0}, "not a free"),
        ({"sigma": -1}, "takes"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.likelihood_ratio_test(null)


def test_likelihood_ratio_of_shares_is_the_g_test():
    counts, shares = np.array([12.0, 0, 30]), np.array([0.3, 0.1, 0.6])
    test = ex.pure.likelihood_ratio_test(ex.Multinomial, counts[None], {"p": shares})
    theirs = stats.power_divergence(counts, 42 * shares, lambda_="log-likelihood")
    assert_allclose(np.array(test), [theirs.statistic, 2, theirs.pvalue], 1e-10)
