"""Bootstrap limits, against SciPy and against distributions that are known exactly."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import estimax as ex
from estimax.intervals.bootstrap import _order_statistic

X = np.random.default_rng(1).gamma(2, size=(40, 30))
MANY = 39_999


def table(limits):
    return np.array(list(limits.values()))


def assert_near(ours, theirs, share=0.025):
    """Within a share of the interval's width."""
    assert np.all(np.abs(np.subtract(ours, theirs)) < share * np.subtract(theirs[1], theirs[0]))


@pytest.mark.parametrize(("kind", "method"), [("bca", "BCa"), ("percentile", "percentile")])
def test_limits_match_scipy(kind, method):
    limits = ex.fit_mle(ex.Normal, X[:2]).interval("bootstrap", resamples=MANY, kind=kind)
    for name, statistic in [("mu", np.mean), ("sigma", np.std)]:
        theirs = stats.bootstrap(
            (X[:2],), statistic, n_resamples=MANY, axis=1, method=method, rng=0
        )
        assert_near(limits[name], theirs.confidence_interval, 0.04)


@pytest.mark.exhaustive
def test_a_result_depends_on_the_seed_and_its_own_data_alone():
    fit = ex.fit_mle(ex.Normal, X)
    limits = table(fit.interval("bootstrap"))
    assert_array_equal(
        table(ex.fit_mle(ex.Normal, X[:20:-1]).interval("bootstrap")), limits[..., :20:-1]
    )
    assert np.mean(table(fit.interval("bootstrap", seed=2**40)) != limits) > 0.95
    gappy = np.insert(X[:3], [0, 7, 7], np.nan, 1)
    gappy[2, 1] = np.inf
    with pytest.warns(ex.EstimationWarning):
        found = table(ex.fit_mle(ex.Normal, gappy).interval("bootstrap"))
    assert_allclose(found[..., :2], limits[..., :2], 1e-12)
    assert np.isnan(found[..., 2]).all()


@pytest.mark.exhaustive
def test_weights_resample_as_repeated_observations():
    fit = ex.fit_mle(ex.Bernoulli, [1, 0, 1], weights=[20, 70, 10])
    limits = fit.interval("bootstrap", kind="percentile", resamples=MANY)["p"]
    assert_allclose(limits, np.array(stats.binom.interval(0.95, 100, 0.3)) / 100)
    with pytest.raises(TypeError, match="parametric=False"):
        fit.interval("bootstrap", parametric=True)


def test_parametric_bca_is_close_to_the_exact_interval():
    limits = ex.fit_mle(ex.Exponential, X[0]).interval("bootstrap", parametric=True, resamples=MANY)
    assert_near(limits["rate"], np.array(stats.gamma.interval(0.95, 30)) / X[0].sum(), 0.02)


def test_a_single_count_is_resampled_from_the_model():
    fit = ex.fit_mle(ex.Poisson, [400.0], exposure=2)
    limits = fit.interval("bootstrap", kind="percentile", seed=jax.random.key(3))["rate"]
    assert_near(limits, np.array(stats.poisson.interval(0.95, 400)) / 2, 0.05)


def test_failed_resamples_count_against_a_limit(x64):
    values = jnp.array([3, jnp.nan, jnp.inf, 1, 2, 2, -5, jnp.nan, jnp.inf])
    found = jax.vmap(_order_statistic, (None, 0))(values, jnp.arange(1, 10) / 10)
    assert_array_equal(found, [np.nan, np.nan, -5, 1, 2, 2, 3, np.inf, np.inf])


@pytest.mark.exhaustive
def test_functions_by_the_bootstrap_and_the_delta_method():
    fit = ex.fit_mle(ex.Normal, X)
    found = fit.derive(lambda p: p["sigma"] ** 2, "bootstrap")
    assert_allclose([found.lower, found.upper], np.square(fit.interval("bootstrap")["sigma"]), 1e-9)
    for multiple in (1, 2):
        found = fit.derive(lambda p: p["mu"] + multiple * p["sigma"], "wald")  # noqa: B023
        stderr = X.std(1) * np.sqrt((1 + multiple**2 / 2) / 30)
        expected = stats.norm.interval(0.95, X.mean(1) + multiple * X.std(1), stderr)
        assert_allclose([found.lower, found.upper], expected)
    with pytest.raises(TypeError, match=r"keys \['mu', 'sigma'\].*jax.numpy"):
        fit.derive(lambda p: np.exp(p["mu"]))


@pytest.mark.exhaustive
@pytest.mark.parametrize("parametric", [False, True])
@pytest.mark.parametrize("name", ["poisson_regression", "gamma", "multinomial", "categorical"])
def test_large_samples_agree_with_the_sandwich(name, parametric):
    rng, options = np.random.default_rng(0), {}
    if name == "poisson_regression":
        options["X"] = np.column_stack([np.ones(800), rng.uniform(size=800)])
        data = rng.poisson(np.exp(options["X"] @ [1, 0.5]))
    else:
        shares = [0.2, 0.3, 0.5]
        data = {
            "gamma": rng.gamma(3, size=800),
            "multinomial": rng.multinomial(rng.integers(1, 9, 800), shares),
            "categorical": rng.choice(3, 800, p=shares),
        }[name]
    fit = ex.fit_mle(name, data, **options)
    for key, limits in fit.interval("bootstrap", parametric=parametric).items():
        assert_near(limits, fit.interval("sandwich")[key], 0.1)
