"""Profile limits: at each, an independent optimiser must find the stated loss of likelihood."""

import jax.numpy as jnp
import numpy as np
import pytest
import statsmodels.api as sm
from dense_profile import DROP, highest, padded
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import estimax as ex

exhaustive = pytest.mark.exhaustive


def check_pair(fit, objective, ranges, row=(), tolerance=1e-6):
    """`ranges` says where to look for each of two parameters; one of positive numbers is logged."""
    peak = objective(*(fit.params[name][row] for name in ranges))
    for index, (name, limits) in enumerate(fit.interval("profile").items()):
        low, high = list(ranges.values())[1 - index]
        back, span = (np.exp, np.log([low, high])) if low > 0 else (float, (low, high))
        lower, upper = (limit[row] for limit in limits)
        assert lower <= fit.params[name][row] <= upper
        for limit in filter(np.isfinite, (lower, upper)):
            order = 1 - 2 * index
            best = highest(lambda x, v=limit, o=order, f=back: objective(*[v, f(x)][::o]), *span)
            assert_allclose(peak - best, DROP, tolerance, err_msg=name)


def weibull_case(seed, n, shape, scale=1.0):
    rng = np.random.default_rng(seed)
    x, censored = scale * rng.weibull(shape, n), (np.arange(n) % 3 == 2) * 1.0
    return x, censored == 1, ex.fit_mle(ex.Weibull, padded(x), censored=padded(censored))


def weibull_loglik(x, censored, shape, scale):
    logs = shape * np.log(x / scale)
    return np.sum(np.where(censored, 0, np.log(shape / x) + logs) - np.exp(logs))


@given(st.integers(0, 1000), st.integers(4, 32), st.floats(0.3, 30), st.integers(-8, 8))
def test_censored_weibull_in_any_unit(seed, n, shape, power):
    x, censored, fit = weibull_case(seed, n, shape, unit := 10.0**power)
    ranges = {
        "shape": (shape / 100, shape * 100),
        "scale": unit * np.exp(np.array([-20, 20]) / shape),
    }
    check_pair(fit, lambda *params: weibull_loglik(x, censored, *params), ranges, 0)


def test_profile_is_the_default_and_failed_fits_give_nan():
    data = padded([1, 2, 4, 7], [3, 3, 3], [0, 2, 3])
    with pytest.warns(ex.EstimationWarning):
        fit = ex.fit_mle(ex.Weibull, data, censored=0 * data)
    frame = fit.to_frame()
    assert_array_equal(frame.upper[::2], fit.interval("profile")["shape"][1])
    assert frame.lower.notna().tolist() == [True, True, False, False, False, False]


def test_a_quantile_and_other_functions_of_the_parameters():
    x, censored, fit = weibull_case(1, 20, 1.5)
    found = fit.derive(lambda p: jnp.array([ex.Weibull(**p).quantile(0.9), -1 / p["shape"]]))
    limits = np.array([found.lower[0], found.upper[0]])
    assert_allclose(limits[:, 1], -1 / np.ravel(fit.interval()["shape"]), 1e-8)
    for q in limits[:, 0]:
        best = highest(
            lambda k, q=q: weibull_loglik(x, censored, k, q / np.log(10) ** (1 / k)), 0.3, 9
        )
        assert_allclose(fit.loglik[0] - best, DROP, 1e-7)
    assert_allclose(found.stderr[0, 1], fit.stderr["shape"][0] / fit.params["shape"][0] ** 2)


@exhaustive
def test_negative_binomial_at_and_near_the_poisson_limit():
    def loglik(x, mu, size):
        rising = sum(np.log1p(np.arange(k) / size).sum() for k in x)
        rest = (
            x * np.log(mu)
            - special.gammaln(x + 1)
            - (min(size, 1e30) + x) * np.log1p(mu / min(size, 1e30))
        )
        return rising + rest.sum()

    datasets = [[3, 4, 4, 5, 4, 3, 5, 4], [1, 7, 3, 0, 4, 2], [0, 0, 19, 1, 40, 3], [2, 6, 3, 7, 2]]
    fit = ex.fit_mle(ex.NegativeBinomial, padded(*datasets, [0, 0, 0]))
    limits = fit.interval()
    assert np.isinf(limits["size"][1]).tolist() == [True, True, False, True, True]
    for row, x in enumerate(map(np.array, datasets)):
        check_pair(
            fit, lambda *p, x=x: loglik(x, *p), {"mu": (0.1, 1e3), "size": (1e-3, 1e12)}, row
        )
    # With a small enough size, any mean gives all zeros.
    assert_array_equal(np.array(list(limits.values()))[..., 4], [[0, np.inf], [0, np.inf]])


@exhaustive
def test_laplace_across_its_kinks():
    datasets = [np.random.default_rng(n).laplace(size=n).round(1) for n in (3, 8, 31)]
    fit = ex.fit_mle(ex.Laplace, padded(*datasets, [2, 2]))
    for row, x in enumerate(datasets):
        ranges = {"loc": (-3, 3), "scale": (0.01, 99)}
        check_pair(fit, lambda *p, x=x: stats.laplace.logpdf(x, *p).sum(), ranges, row)
    assert_array_equal(np.array(list(fit.interval().values()))[..., 3], [[2, 2], [0, 0]])


@exhaustive
def test_a_map_fit_profiles_the_posterior_with_fixed_values_held():
    x = padded([0.3, 2.1, 1.4], [5, 6])
    fit = ex.fit_map(ex.Normal, x, {"mu": ex.Normal(1, 0.5)}, fixed={"sigma": [1, 2]})
    precision = 4 + np.array([3, 2 / 4])
    mean, sd = (4 + np.nansum(x, 1) / [1, 4]) / precision, precision**-0.5
    for level in (0.95, 0.5, 0.2):
        limits = fit.interval("profile", level, side="upper")
        assert list(limits) == ["mu"]
        assert_allclose(limits["mu"], [[-np.inf] * 2, stats.norm.ppf(level, mean, sd)], 1e-10)


@exhaustive
def test_each_coefficient_of_a_logistic_regression():
    rng = np.random.default_rng(3)
    X = np.column_stack([np.ones(40), rng.normal(100, 1, 40), rng.normal(size=40)])
    y = rng.binomial(1, special.expit(X @ [-100, 1, 0.5])) * 1.0
    fit = ex.fit_mle("logistic_regression", y, X=X)
    for (_, j), limit in np.ndenumerate(fit.interval()["coef"]):
        rest = sm.GLM(y, np.delete(X, j, 1), sm.families.Binomial(), offset=limit * X[:, j])
        assert_allclose(fit.loglik - rest.fit(tol=1e-12).llf, DROP, 1e-7)


@exhaustive
def test_shares_under_a_prior_with_an_empty_category():
    counts, alpha = np.array([5.0, 0, 9, 1]), np.array([2.0, 1, 3, 1])
    fit = ex.fit_map(ex.Multinomial, counts[None], ex.Dirichlet(alpha))
    merged = ex.fit_mle(ex.Binomial, counts + alpha - 1, trials=18, axis=())
    assert_allclose(fit.interval("profile")["p"], merged.interval("profile")["p"], 1e-7)


@exhaustive
def test_a_kink_in_the_prior_and_one_under_censoring():
    x = np.array([0.9, -0.7, 0.4, 1.6, -0.2, 0.5, 2.2])
    fit = ex.fit_map(ex.Normal, x, {"mu": ex.Laplace(0, 0.2)})
    ranges = {"mu": (-3, 3), "sigma": (0.1, 9)}
    check_pair(fit, lambda mu, s: stats.norm.logpdf(x, mu, s).sum() - 5 * abs(mu), ranges)
    fit, law = ex.fit_mle(ex.Laplace, x, censored=x < 0.45), stats.laplace

    def loglik(*params):
        return np.where(x < 0.45, law.logsf(x, *params), law.logpdf(x, *params)).sum()

    check_pair(fit, loglik, {"loc": (-3, 5), "scale": (0.01, 99)})


@exhaustive
def test_cauchy_takes_the_higher_of_two_ridges():
    datasets = np.random.default_rng(0).standard_cauchy((60, 5))
    fit = ex.fit_mle(ex.Cauchy, datasets)
    for x, scale, peak in zip(datasets, fit.interval()["scale"][0], fit.loglik, strict=True):
        near = [
            highest(
                lambda m, x=x, s=scale: -np.log(np.pi * s * (1 + ((x - m) / s) ** 2)).sum(),
                c - 2 * scale,
                c + 2 * scale,
            )
            for c in x
        ]
        assert_allclose(peak - max(near), DROP, 1e-6)


@exhaustive
def test_a_users_model_with_an_endless_ridge():
    def log_density(y, top, half, dose):
        return -0.5 * (y - top * dose / (half + dose)) ** 2

    dose = np.arange(1.0, 9)
    y = 30 * dose / (15 + dose) + np.random.default_rng(0).normal(size=8)
    model = ex.CustomModel(log_density, {"top": "real", "half": "positive"})
    fit = ex.fit_mle(model, y, dose=dose, start={"top": 20, "half": 10})
    assert [upper for _, upper in fit.interval().values()] == [np.inf, np.inf]
    check_pair(
        fit, lambda *p: log_density(y, *p, dose).sum(), {"top": (1, 1e3), "half": (0.1, 1e3)}
    )
    assert np.isfinite(fit.interval("sandwich")["half"]).all()


@exhaustive
def test_a_limit_that_cannot_be_found_is_nan_with_one_warning():
    fit = ex.fit_mle(ex.Bernoulli, [[0, 1, 1, 0, 1], [0, 1, 0, 0, 1]])
    with pytest.warns(ex.EstimationWarning, match="2 of 2 datasets") as caught:
        found = fit.derive(lambda p: jnp.sqrt(p["p"] - 0.3))
    assert len(caught) == 1
    assert np.isnan(found.lower).all()
    assert_allclose(found.estimate, np.sqrt([0.3, 0.1]))


@exhaustive
def test_overdispersion_against_the_poisson_limit():
    x = padded([1, 7, 3, 0, 4, 2], [3, 4, 4, 5])
    fit = ex.fit_mle(ex.NegativeBinomial, x)
    test = fit.likelihood_ratio_test({"size": np.inf})
    lost = fit.loglik[0] - np.nansum(stats.poisson.logpmf(x[0], 17 / 6))
    assert_allclose(test.statistic, [2 * lost, 0], 1e-9, 1e-12)
    assert_allclose(test.p_value, [stats.chi2.sf(2 * lost, 1) / 2, 1], 1e-9)
    limits = fit.interval()["size"]
    found = fit.derive(lambda p: jnp.array([p["size"], 1 / p["size"]]))
    assert_allclose(found.lower.T, [limits[0], [0, 0]], 1e-7, 1e-12)
    assert_allclose(found.upper.T, [limits[1], 1 / limits[0]], 1e-7)


@exhaustive
def test_every_reference_profile(reference_cases):
    cases = [case for case in reference_cases if case.get("profile95")]
    assert len(cases) > 60
    for case in cases:
        n, columns = len(case["data"]), {}
        for name in {"data", "trials", "censored", "X"} & case.keys():
            column = np.array(case[name], float)
            column = column if column.ndim else np.full(n, column)
            blank = np.full(((256 if n <= 256 else 8192) - n, *column.shape[1:]), np.nan)
            columns[name] = np.concatenate([column, blank])
        fit = ex.fit_mle(case["family"].replace("lognormal", "log_normal"), **columns)
        limits = fit.interval("profile")
        for name, expected in case["profile95"].items():
            assert_allclose(np.stack(limits[name], -1), expected, 1e-7, err_msg=case["name"])


@exhaustive
def test_a_difference_of_shares_when_one_is_never_seen():
    counts, grid = np.array([[2, 3, 0], [1, 9, 0], [4, 5, 2]]), np.linspace(0, 1, 1001)
    found = ex.fit_mle(ex.Multinomial, counts, axis=()).derive(lambda p: p["p"][0] - p["p"][2])
    first, last = (x[np.add.outer(grid, grid) <= 1] for x in np.meshgrid(grid, grid))
    for row, lower, upper in zip(counts, found.lower, found.upper, strict=True):
        logs = special.xlogy(row, np.c_[first, abs(1 - first - last), last]).sum(1)
        inside = (first - last)[logs > logs.max() - DROP]
        assert_allclose([lower, upper], [inside.min(), inside.max()], atol=0.002)
