"""Likelihoods with several peaks, against known values."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy import stats
from numpy.testing import assert_allclose
from own_models import CASES

import estimax as ex

exhaustive = pytest.mark.exhaustive
pytestmark = pytest.mark.filterwarnings("ignore::estimax.EstimationWarning")


@pytest.mark.parametrize("copies", [1, pytest.param(100, marks=exhaustive)])
def test_the_poisson_limit_loses_to_a_higher_interior_peak(copies):
    counts, exposure = np.tile([[0, 9, 0, 14, 1000], [2, 2, 3, 3, 500]], copies)
    fit = ex.fit_mle(ex.NegativeBinomial, counts, exposure=exposure)
    assert fit.status == ex.Status.OK
    found = fit.params["mu"], fit.params["size"], fit.loglik / copies
    assert_allclose(found, [2.229642, 0.500956, -18.841263], 1e-6)


@exhaustive
def test_the_binomial_limit_loses_to_a_higher_interior_peak():
    k, trials = np.array([[0, 1, 9, 10, 5000], [10, 10, 10, 10, 10000]])
    pair = ex.fit_mle(ex.BetaBinomial, k, trials=trials)
    vector = ex.fit_mle(ex.DirichletMultinomial, np.column_stack([k, trials - k]))
    assert_allclose([*pair.params.values(), *vector.params["alpha"]], 0.370574, 2e-6)
    assert_allclose([pair.loglik, vector.loglik], -17.802183, 1e-7)


@exhaustive
def test_a_fixed_mean_with_huge_counts_reaches_the_poisson_limit():
    counts = 1e6 + np.random.default_rng(0).integers(-300, 300, (200, 6))
    fit = ex.fit_mle(ex.NegativeBinomial, counts, fixed={"mu": 1e6})
    assert (fit.status == ex.Status.BOUNDARY).all()


@exhaustive
def test_a_negative_binomial_regression_finds_its_higher_peak():
    X = np.column_stack([np.ones(6), [0, 0, 0, 1, 1, 1]])
    fit = ex.fit_mle("negative_binomial_regression", [665, 691, 604, 10, 31, 10], X=X)
    assert_allclose([fit.params["size"], fit.loglik], [309.157, -29.616037], 2e-6)


@exhaustive
def test_firths_penalty_lets_a_far_observation_go():
    X = np.column_stack([np.ones(10), [*range(1, 10), 60]])
    fit = ex.fit_map("logistic_regression", [0] * 5 + [1] * 5, "firth", X=X)
    assert_allclose(fit.params["coef"], [-5.4675666, 0.99745846], 1e-7)


def wave(y, t, w):
    return stats.norm.logpdf(y, jnp.sin(w * t), 0.5)


def test_every_frequency_is_recovered():
    w, t = np.arange(0.5, 10, 0.5), np.linspace(0, 20, 200)
    fit = ex.fit_mle(ex.CustomModel(wave, {"w": (0, 10)}), np.sin(np.outer(w, t)), t=t)
    assert_allclose(fit.params["w"], w, 1e-8)


@exhaustive
def test_peaks_too_fine_to_search_are_not_ok_and_a_start_chooses_one():
    t = np.random.default_rng(0).uniform(0, 1e6, 30)
    model, y = ex.CustomModel(wave, {"w": (0, 10)}), np.sin(7.3 * t)
    assert ex.fit_mle(model, y, t=t).status == ex.Status.NOT_CONVERGED
    assert_allclose(ex.fit_mle(model, y, t=t, start={"w": 7.3 + 1e-7}).params["w"], 7.3, 1e-12)


@exhaustive
@pytest.mark.parametrize("name", CASES)
def test_an_own_model_fits_at_least_as_well_as_its_truth(name):
    case = CASES[name]
    with jax.enable_x64():
        truth, y, covariates = case.draw(np.random.default_rng(0), case.count)

        def loglik(params, y):
            return jax.vmap(lambda y, x: case.log_density(y, **params, **x))(y, covariates).sum()

        at_truth = np.asarray(jax.jit(jax.vmap(loglik))(truth, y))
    fit = ex.fit_mle(case.model, y, **covariates)
    assert (fit.status == ex.Status.OK).all()
    assert (fit.loglik > at_truth - 1e-6).all()
    for key in {"w", "period"} & truth.keys():
        assert_allclose(fit.params[key], truth[key], 0.1)


@exhaustive
def test_a_higher_climb_that_fails_leaves_no_lower_peak_ok():
    def prior(mu):
        return jnp.logaddexp(stats.norm.logpdf(mu, 0, 10), jnp.where(abs(mu) < 0.01, 8.0, -jnp.inf))

    fit = ex.fit_map(ex.Normal, np.full(4, 1.0), {"mu": prior}, fixed={"sigma": 1})
    assert fit.status == ex.Status.NOT_CONVERGED or abs(fit.params["mu"]) <= 0.01
