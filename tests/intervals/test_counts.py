"""Intervals for proportions and rates, against SciPy, statsmodels and published values."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from statsmodels.stats.proportion import multinomial_proportions_confint, proportion_confint

import estimax as ex
from estimax.batch.distinct import find_distinct

METHODS = ["wilson", "agresti_coull", "clopper_pearson", "jeffreys", "mid_p", "profile"]
K = np.array([0, 1, 5, 19, 20, 0, 1, 81, 3, 4e8, 1e9 - 2])
M = np.array([20, 20, 20, 20, 20, 1, 1, 263, 1e9, 1e9, 1e9])


def binomial(k, m):
    k, m = np.broadcast_arrays(*np.atleast_1d(np.asarray(k, float), np.asarray(m, float)))
    return ex.fit_mle(ex.Binomial, k, trials=m.copy(), axis=())


def poisson(count, exposure):
    count, exposure = np.atleast_1d(np.asarray(count, float), np.asarray(exposure, float))
    return ex.fit_mle(ex.Poisson, count, exposure=exposure, axis=())


def multinomial(counts):
    return ex.fit_mle(ex.Multinomial, np.array([counts], float))


@pytest.mark.parametrize(
    ("method", "theirs"),
    [("wald", "normal"), ("clopper_pearson", "beta")]
    + [(name, name) for name in ("wilson", "agresti_coull", "jeffreys")],
)
@pytest.mark.parametrize("level", [0.5, 0.95, 0.999])
def test_proportions_match_statsmodels(method, theirs, level):
    lower, upper = proportion_confint(K, M, 1 - level, theirs)
    expected = np.where(K == 0, 0, lower), np.where(K == M, 1, upper)
    assert_allclose(binomial(K, M).interval(method, level)["p"], expected, 1e-7)


@pytest.mark.parametrize("level", [0.1, 0.95, 1 - 1e-12])
def test_mid_p_and_profile_limits_solve_their_equations(level):
    k, m, tail = K[1:-1], M[1:-1], (1 - level) / 2
    fit, some = binomial(k, m), (k > 0) & (k < m)
    lower, upper = fit.interval("mid_p", level)["p"]
    mid_p = stats.binom.sf(k, m, lower) + stats.binom.pmf(k, m, lower) / 2
    assert_allclose(mid_p[k > 0], tail, 1e-8)
    mid_p = stats.binom.cdf(k - 1, m, upper) + stats.binom.pmf(k, m, upper) / 2
    # SciPy rounds 1 − p, which costs it digits at a billion trials.
    assert_allclose(mid_p[upper < 0.999], tail, 1e-7)
    for p in fit.interval("profile", level)["p"]:
        lost = special.kl_div(k, m * p) + special.kl_div(m - k, m * (1 - p))
        assert_allclose(lost[some & (p < 0.999)], stats.norm.isf(tail) ** 2 / 2, 1e-8, 1e-6)


def test_limits_at_no_successes_and_at_all():
    assert_allclose(
        binomial(0, 13).interval("clopper_pearson")["p"], [[0], [0.24705263800047098]], 1e-13
    )
    lower, upper = binomial(40, 40).interval()["p"]
    assert_allclose(lower, 0.9123783988027133, 1e-14)
    assert upper == 1
    level = 1 - 1e-12
    lower, upper = binomial([0, 13], 13).interval("clopper_pearson", level)["p"]
    assert_allclose([1 - upper[0], lower[1]], ((1 - level) / 2) ** (1 / 13), 1e-12)
    lower, upper = binomial([0, 1e9], 1e9).interval("profile")["p"]
    assert_allclose([upper[0], 1 - lower[1]], -np.expm1(-stats.chi2.ppf(0.95, 1) / 2e9), 1e-6)
    assert (lower[0], upper[1]) == (0, 1)


@given(st.integers(1, 10**6), st.floats(0, 1), st.floats(0.5, 0.9999), st.sampled_from(METHODS))
def test_limits_hold_the_estimate_mirror_and_nest(trials, share, level, method):
    k = round(share * trials)
    fit = binomial([k, trials - k], trials)
    (lower, upper), (wider_lower, wider_upper) = (
        fit.interval(method, one)["p"] for one in (level, (1 + level) / 2)
    )
    assert 0 <= wider_lower[0] <= lower[0] <= k / trials <= upper[0] <= wider_upper[0] <= 1
    assert_allclose(lower, 1 - upper[::-1], atol=1e-10)


def test_transformed_wald_uses_the_logit_and_knows_nothing_at_an_edge():
    lower, upper = binomial([5, 0], 20).interval("transformed_wald")["p"]
    ends = special.expit(stats.norm.interval(0.95, np.log(5 / 15), np.sqrt(1 / 5 + 1 / 15)))
    assert_allclose([lower, upper], [[ends[0], 0], [ends[1], 1]], 1e-13)


def test_one_sided_limits_are_those_of_twice_the_tail():
    fit = binomial(K, M)
    lower, upper = fit.interval("wilson", 0.9)["p"]
    assert_allclose(fit.interval("wilson", 0.95, side="lower")["p"], [lower, np.ones_like(K)])
    assert_allclose(fit.interval("wilson", 0.95, side="upper")["p"], [np.zeros_like(K), upper])
    assert_allclose(fit.interval("wilson", 0.05, side="lower")["p"][0][1:4], upper[1:4])


def test_garwood_is_the_default_for_a_rate():
    count, exposure = np.array([0, 1, 15, 1e9]), np.array([2, 1e-8, 400, 3])
    lower = np.nan_to_num(stats.chi2.ppf(0.025, 2 * count))
    expected = np.array([lower, stats.chi2.ppf(0.975, 2 * count + 2)]) / (2 * exposure)
    assert_allclose(poisson(count, exposure).interval()["rate"], expected, 1e-10)


@pytest.mark.exhaustive
def test_categories_one_by_one_and_all_at_once():
    counts = np.array([56, 0, 73, 5, 62, 87, 58])
    fit = multinomial(counts)
    expected = multinomial_proportions_confint(counts, 0.05, "goodman").T
    assert_allclose(fit.interval("goodman")["p"], expected, 1e-12, 1e-16)
    for method in ("wilson", "profile"):
        each = binomial(counts, counts.sum()).interval(method)["p"]
        assert_allclose(fit.interval(method)["p"], each, 1e-10)


def test_repeated_counts_are_looked_up():
    rng = np.random.default_rng(0)
    m = rng.integers(3, 30, 5000).astype(float)
    k = rng.binomial(m.astype(int), 0.3).astype(float)
    k[:3] = [-1, np.nan, 1.5]
    with pytest.warns(ex.EstimationWarning):
        fit = binomial(k, m)
    assert len(find_distinct([k, m - k], fit.status <= 1).examples) < 400
    limits = np.array(fit.interval("clopper_pearson")["p"])
    assert np.isnan(limits[:, :3]).all()
    assert_allclose(limits[:, 3:], proportion_confint(k[3:], m[3:], method="beta"), 1e-10)


@pytest.mark.parametrize("odd", [0.5, 1e12, np.inf])
def test_only_small_whole_numbers_are_looked_up(odd):
    column = np.append(np.arange(5000) % 7, odd)
    assert find_distinct([column], np.full(5001, True)) is None
    distinct = find_distinct([column], column != odd)
    assert_array_equal(distinct.spread(column[distinct.examples]), column)


def test_reference_intervals(reference_cases):
    cases = [c for c in reference_cases if c["kind"] == "interval" and c["method"] != "sison_glaz"]
    assert len(cases) >= 30
    for case in cases:
        if "counts" in case:
            fit = multinomial(case["counts"])
        elif "count" in case:
            fit = poisson(case["count"], case.get("exposure", 1))
        else:
            fit = binomial(case["successes"], case["trials"])
        (limits,) = fit.interval(case["method"], case["level"]).values()
        limits, published = np.squeeze(limits), [case["lower"], case["upper"]]
        assert_allclose(limits, published, 0, 10.0 ** -case["digits"], err_msg=case["name"])
        assert_allclose(limits, case.get("recomputed", limits), 1e-11, 1e-16, err_msg=case["name"])


def test_pure_limits_compose_with_jit_and_vmap(x64):
    def limits(k, level):
        return ex.pure.interval(ex.Binomial, k[None], level=level, trials=20.0)["p"]

    found = jax.jit(jax.vmap(limits, (0, None)))(jnp.arange(21.0), 0.9)
    assert_allclose(found, proportion_confint(np.arange(21), 20, 0.1, "wilson"), atol=1e-14)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"method": "garwood"}, ValueError, "Choose from: wald"),
        ({"level": 95}, ValueError, "level must be"),
        ({"side": "left"}, ValueError, "side must be"),
        ({"resamples": 99}, TypeError, "wilson takes no `resamples`"),
        ({"method": "bootstrap", "n_resamples": 99}, TypeError, "It takes .*'resamples'"),
        ({"method": "bootstrap", "resamples": 10**9}, ValueError, "from 2 to 10,000,000"),
        ({"method": "bootstrap", "level": 0.9999}, ValueError, "resamples=19999"),
        ({"method": "bootstrap", "kind": "basic"}, ValueError, "kind must be"),
        ({"method": "bootstrap", "seed": -1}, ValueError, "seed must be"),
    ],
)
def test_malformed_requests_name_the_argument(options, error, message):
    with pytest.raises(error, match=message):
        binomial(5, 20).interval(**options)
