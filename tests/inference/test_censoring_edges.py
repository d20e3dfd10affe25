"""Censored data at the edges: no failures at all, and censoring below the support."""

import jax
import numpy as np
import pytest
from families import CONTINUOUS, TWINS
from numpy.testing import assert_allclose
from scipy import optimize, stats

import estimax as ex
from estimax import Status
from estimax.distributions.registry import FAMILIES

pytestmark = pytest.mark.filterwarnings("ignore::estimax.EstimationWarning")
slow = pytest.mark.exhaustive

HOURS = np.array([800.0, 950, 1200, 1200, 1500])
PROFILE_DROP = stats.norm.ppf(0.975) ** 2 / 2


def test_an_exponential_with_no_failures_has_the_exact_bound():
    censored = np.array([[1] * 5, [0, 0, 1, 1, 1]])
    fit, total = ex.fit_mle(ex.Exponential, [HOURS, HOURS], censored=censored), HOURS.sum()
    expected = [-np.log(0.05), stats.chi2.ppf(0.95, 6) / 2]
    assert_allclose(fit.interval(side="upper")["rate"][1] * total, expected)
    assert fit.interval()["rate"][1][0] == pytest.approx(-np.log(0.025) / total)
    _, upper = ex.pure.interval(ex.Exponential, HOURS, censored=True, side="upper")["rate"]
    assert float(upper) == pytest.approx(expected[0] / total)


@slow
def test_a_function_of_a_rate_with_no_failures():
    fit, total = ex.fit_mle(ex.Exponential, HOURS, censored=True), HOURS.sum()
    life = fit.derive(lambda p: 1 / p["rate"], side="lower")
    assert_allclose([life.lower, life.upper], [total / -np.log(0.05), np.inf])
    assert fit.derive(lambda p: 1 / p["rate"], "profile").lower == pytest.approx(
        total / PROFILE_DROP
    )
    assert np.isnan(fit.derive(lambda p: ex.Exponential(p["rate"]).log_prob(1e4)).upper)


def test_a_weibull_of_known_shape_with_no_failures():
    censored = np.array([[1] * 5, [0, 0, 1, 1, 1]])
    fit = ex.fit_mle(ex.Weibull, [HOURS, HOURS], censored=censored, fixed={"shape": 2})
    assert fit.status.tolist() == [Status.BOUNDARY, Status.OK]
    assert (fit.params["scale"][0], fit.stderr["scale"][0], fit.loglik[0]) == (np.inf, np.inf, 0)
    assert fit.distribution.cdf(1e300)[0] == 0
    profile, default = np.array(fit.interval("profile")["scale"]), np.array(fit.interval()["scale"])
    assert_allclose(profile[:, 0], [1863.851, np.inf], 1e-6)
    assert_allclose(default[:, 0], [np.sqrt((HOURS**2).sum() / -np.log(0.025)), np.inf])
    assert_allclose(default[:, 1], profile[:, 1])


@slow
@pytest.mark.parametrize(
    ("name", "free", "edge", "fixed"),
    [
        ("gamma", "rate", 0, {"shape": 2.5}),
        ("log_normal", "mu", np.inf, {"sigma": 0.5}),
        ("normal", "mu", np.inf, {"sigma": 0.1}),
        ("laplace", "loc", np.inf, {"scale": 0.1}),
    ],
)
@pytest.mark.parametrize("unit", [2000, 50])
def test_no_failures_in_each_family(name, free, edge, fixed, unit):
    x = HOURS / unit
    fit = ex.fit_mle(name, x, censored=True, fixed=fixed)
    assert (fit.status, fit.params[free], fit.loglik) == (Status.BOUNDARY, edge, 0)

    def no_failure(value):
        return TWINS[name].scipy(**fixed, **{free: value}).sf(x).prod()

    bound = optimize.brentq(
        lambda value: no_failure(value) - 0.025, -5 * (free in "loc mu") + 1e-9, 50
    )
    assert_allclose(fit.interval()[free], sorted([bound, edge]), 1e-8)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_survival_rises_to_one_toward_each_endless_limit(name):
    twin = TWINS[name]
    member = {k: v[0] for k, v in twin.members(np.random.default_rng(0), 1).items()}
    for free, edge in FAMILIES[name].endless_limits.items():
        path = np.linspace(-9, 300) if free in ("loc", "mu") else np.geomspace(1e-9, 1e9)
        path = path if edge else path[::-1]
        with np.errstate(over="ignore"):
            survival = twin.scipy(**member | {free: path}).sf(0.5)
        assert (np.diff(survival) > -1e-15).all()
        assert survival[-1] == pytest.approx(1, 0.01)


def test_censoring_at_zero():
    x, censored = [[0, 12, 30, 41, 55]] * 2, [[1, 0, 0, 0, 1], [0, 0, 0, 0, 1]]
    fit = ex.fit_mle(ex.Weibull, x, censored=censored)
    assert fit.status.tolist() == [Status.OK, Status.INVALID_DATA]
    assert_allclose([fit.params["shape"][0], fit.params["scale"][0]], [1.7687018, 43.791286], 1e-7)


@slow
@pytest.mark.parametrize("name", ["exponential", "weibull", "log_normal", "logistic"])
def test_censoring_below_the_support_carries_no_information(name):
    rng, twin, edge = np.random.default_rng(3), TWINS[name], FAMILIES[name].support.lower
    x = twin.member(twin.members(rng, 1), 0).rvs(30, rng)
    censored = np.r_[1, 1, rng.random(30) < 0.2]
    data = [np.r_[edge, edge - 1, x], np.r_[np.nan, np.nan, x], np.full(32, edge)]
    fit = ex.fit_mle(name, np.array(data), censored=np.array([censored, censored, np.ones(32)]))
    assert fit.status[1] <= Status.BOUNDARY
    assert fit.status.tolist() == [fit.status[1], fit.status[1], Status.NO_ESTIMATE]
    assert fit.n[:2].tolist() == [32, 30]
    for result in jax.tree.leaves((fit.params, fit.stderr, fit.loglik)):
        assert result[0] == pytest.approx(result[1], 1e-7)
    if name == "weibull":
        for limit in jax.tree.leaves(fit.interval("sandwich")):
            assert limit[0] == pytest.approx(limit[1], 1e-7)


@slow
@pytest.mark.parametrize("name", ["normal", "log_normal", "logistic", "weibull"])
def test_constant_data_with_censored_ties(name):
    x = np.array([[2, 2, 2], [2, 2, 1], [1e9] * 3, [0.1] * 3])
    fit, plain = ex.fit_mle(name, x, censored=[0, 0, 1]), ex.fit_mle(name, x[:, :2])
    assert fit.status.tolist() == plain.status.tolist()
    for parameter, values in plain.params.items():
        assert_allclose(fit.params[parameter], values, 1e-9)
