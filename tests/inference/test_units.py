"""Results do not depend on the data's unit, out to the ends of the range of floats."""

import numpy as np
import pytest
from families import TWINS
from numpy.testing import assert_allclose

import estimax as ex
from estimax import Status

UNITS = np.array([1, 1e-300, 1e-160, 1e-110, 1e-31, 1e31, 1e110, 1e160, 1e300])
slow = pytest.mark.exhaustive


def assert_equivariant(results, powers, rtol=1e-6):
    """Row i of each result, or of each of its limits, is row 0 times UNITS[i] to its power."""
    for name in results.keys() & powers.keys():
        plain = np.array(results[name]) / UNITS ** powers[name]
        assert np.isfinite(plain).all(), name
        assert_allclose(plain, np.broadcast_to(plain[..., :1], plain.shape), rtol, err_msg=name)


def in_each_unit(name):
    twin, rng = TWINS[name], np.random.default_rng(2)
    x = twin.member(twin.members(rng, 1), 0).rvs(40, rng)
    return UNITS[:, None] * x, twin.powers


def assert_same_fit(fit, powers, exact=40):
    assert (fit.status == Status.OK).all(), fit.status
    assert_equivariant(fit.params, powers)
    assert_equivariant(fit.stderr, powers)
    assert_allclose(fit.loglik + exact * np.log(UNITS), fit.loglik[0], 1e-7)


@pytest.mark.parametrize(
    "name",
    [pytest.param(k, marks=[] if k == "normal" else slow) for k, t in TWINS.items() if t.powers],
)
def test_each_family(name):
    x, powers = in_each_unit(name)
    fit = ex.fit_mle(name, x)
    assert_same_fit(fit, powers)


@slow
@pytest.mark.parametrize("name", ["normal", "gumbel"])
def test_censored_data(name):
    x, powers = in_each_unit(name)
    assert_same_fit(ex.fit_mle(name, x, censored=np.arange(40) < 5), powers, exact=35)


@slow
@pytest.mark.parametrize(
    ("name", "method"),
    [
        *(("normal", method) for method in ("exact", "sandwich", "bootstrap", "profile")),
        ("weibull", "profile"),
        ("weibull", "sandwich"),
        ("exponential", "transformed_wald"),
    ],
)
def test_intervals(name, method):
    x, powers = in_each_unit(name)
    limits = ex.fit_mle(name, x).interval(method)
    # Each dataset has resamples of its own.
    assert_equivariant(limits, powers, 0.2 if method == "bootstrap" else 1e-6)


@slow
def test_functions_of_the_parameters():
    fit = ex.fit_mle(ex.Normal, in_each_unit("normal")[0])
    top = fit.derive(lambda p: p["mu"] + 2 * p["sigma"], "wald")
    assert_equivariant({"top": top, "std": fit.distribution.std()}, {"top": 1, "std": 1})
    assert_allclose(fit.cov[3, 0, 0], fit.stderr["mu"][3] ** 2)


def test_a_mean_of_zero_or_constant_data():
    fit = ex.fit_mle(ex.Normal, [[1e200, -1e200], [1e-200, -1e-200], [1e200] * 2, [1e-200] * 2])
    assert_allclose(fit.params["sigma"], [1e200, 1e-200, 0, 0])
    assert fit.status.tolist() == [Status.OK] * 2 + [Status.BOUNDARY] * 2


@slow
def test_conjugate_posteriors_and_their_modes():
    x = in_each_unit("exponential")[0]
    for model, prior, fixed, powers in [
        (ex.Exponential, ex.Gamma(2, UNITS), {}, {"rate": -1}),
        (ex.Normal, {"mu": ex.Normal(0, UNITS)}, {"sigma": UNITS}, {"mu": 1}),
    ]:
        posterior = ex.posterior(model, x, prior, fixed=fixed)
        for result in (posterior.mean(), posterior.std(), posterior.interval()):
            assert_equivariant(result, powers)
        assert_same_fit(ex.fit_map(model, x, prior, fixed=fixed), powers)


@slow
def test_a_numerical_map():
    prior = {"mu": ex.Cauchy(0, UNITS), "sigma": ex.Gamma(2, 1 / UNITS)}
    x, powers = in_each_unit("normal")
    assert_same_fit(ex.fit_map(ex.Normal, x, prior), powers)


@slow
def test_the_bound_from_no_failures():
    x, powers = in_each_unit("weibull")
    fit = ex.fit_mle(ex.Weibull, x, censored=True, fixed={"shape": 2})
    assert_equivariant({"scale": fit.interval()["scale"][0]}, powers)


@slow
def test_a_result_beyond_the_range_of_floats_is_not_ok():
    x, prior = np.array([1.0, 2, 4, 3]), ex.NormalInverseGamma(0, 1, 2, 1)
    with pytest.warns(ex.EstimationWarning, match="1 NOT_CONVERGED"):
        ex.posterior(ex.Normal, x * 1e160, prior)
    with pytest.warns(ex.EstimationWarning, match="1 NOT_CONVERGED"):
        ex.fit_map(ex.Normal, x * 1e160, prior)


def regression_data(family):
    rng = np.random.default_rng(4)
    X = np.column_stack([np.ones(40), rng.normal(size=40)])
    mean = np.exp(X @ [1, 0.5])
    return X, rng.poisson(mean) if family is ex.Poisson else rng.gamma(5, mean / 5)


def slope_of(results):
    return {"slope": np.array(results["coef"])[..., 1]}


@slow
@pytest.mark.parametrize("family", [ex.Normal, ex.Poisson])
def test_a_covariate_in_any_unit(family):
    X, y = regression_data(family)
    scaled = X * np.column_stack([np.ones_like(UNITS), UNITS])[:, None]
    fit = ex.fit_mle(ex.Regression(family), np.tile(y, (len(UNITS), 1)), X=scaled)
    assert (fit.status == Status.OK).all()
    for results in (fit.params, fit.stderr, fit.interval()):
        assert_equivariant(slope_of(results), {"slope": -1})


@slow
def test_a_response_in_any_unit():
    X, y = regression_data(ex.Normal)
    fit = ex.fit_mle(ex.Regression(ex.Normal), UNITS[:, None] * y, X=X)
    assert_same_fit(fit, {"sigma": 1})
    for results in (fit.params, fit.stderr, fit.interval("sandwich"), fit.interval("profile")):
        assert_equivariant(slope_of(results), {"slope": 1})


@slow
def test_a_slope_beyond_the_range_of_floats_is_not_ok():
    (X, y), units = regression_data(ex.Normal), np.array([1e-200, 1e200])
    with pytest.warns(ex.EstimationWarning, match="2 NOT_CONVERGED"):
        ex.fit_mle(ex.Regression(ex.Normal), units[:, None] * y, X=X / units[:, None, None])


@slow
@pytest.mark.parametrize("method", ["quadrature", "importance"])
def test_a_numerical_posterior(method):
    prior = {"mu": ex.Cauchy(0, UNITS), "sigma": ex.Gamma(2, 1 / UNITS)}
    x, powers = in_each_unit("normal")
    posterior = ex.posterior(ex.Normal, x, prior, method=method)
    assert (posterior.status == Status.OK).all(), posterior.status
    for result in (posterior.mean(), posterior.std(), posterior.interval()):
        assert_equivariant(result, powers, 1e-4)
    if method == "quadrature":
        assert_equivariant({"next": posterior.predictive.std()}, {"next": 1}, 1e-3)
