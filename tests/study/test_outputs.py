"""Each output of a method is measured on its own, and none is lost."""

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from studies import assert_near, coins, pick

import estimax as ex

NORMAL = {"family": "normal", "n": 4, "mu": 0, "sigma": 1}


def run(methods, data=NORMAL, replications=4000, **more):
    return ex.run_study({"replications": replications, "data": data, "methods": methods} | more)


@pytest.fixture(scope="module")
def partly_failing():
    def estimator(x):
        mean, first = x.mean(), x[0] - x.mean()  # independent of each other
        return {
            "mu": mean,
            "sigma": jnp.where(mean > 0, jnp.nan, x.std()),
            "pair": jnp.array([jnp.where(first > 0, jnp.nan, mean), mean]),
            "extra": {"estimate": mean, "stderr": 0.5},
        }

    return run({"own": {"estimator": estimator, "truth": {"pair": [0, 0]}}})


def test_a_nan_fails_only_its_own_parameter(partly_failing):
    for parameter, failed in {"mu": 0, "sigma": 2000, "pair[0]": 2000, "pair[1]": 0}.items():
        assert_near(partly_failing, "failed", failed, parameter=parameter)
    assert_near(partly_failing, "bias", 0, parameter="mu")


def test_the_table_of_failures_counts_replications_with_any_failure(partly_failing):
    sample, failures = partly_failing.sample, partly_failing.failures
    assert failures["count"].sum() == pytest.approx(3000, abs=110)
    assert failures["first_failed"][0] == sample["replication"][sample["status"] != "OK"].min()


def test_an_output_with_no_truth_has_the_measures_that_need_none(partly_failing):
    rows = partly_failing.summary.query("parameter == 'extra'").dropna(subset="value")
    assert set(rows["measure"]) == {"model_se", "width", "power", "valid", "failed"}
    assert_near(partly_failing, "power", 0.05, parameter="extra")


@pytest.mark.exhaustive
def test_such_a_study_has_a_report(partly_failing, tmp_path):
    from estimax.report.page import write_report

    assert "extra" in write_report(partly_failing, tmp_path).read_text()


@pytest.mark.parametrize("name", ["sgima", "Sigma", "sigm"])
def test_a_misspelt_output_is_refused(name):
    with pytest.raises(ValueError, match=f"returns '{name}'.*Did you mean 'sigma'"):
        run({"own": lambda x: {"mu": x.mean(), name: x.std()}})


@pytest.mark.exhaustive
def test_an_exact_study_keeps_failures_and_outputs_apart():
    def estimator(x):
        return {"p": x.mean(), "odds": jnp.where(x.all(), jnp.nan, x.mean() / (1 - x.mean()))}

    results = run({"own": estimator}, {"family": "bernoulli", "n": 2, "p": 0.5}, "exact")
    assert pick(results, "bias", parameter="p")[0] == pytest.approx(0)
    assert pick(results, "failed", parameter="odds")[0] == pytest.approx(0.25)
    assert results.failures["count"].sum() == pytest.approx(0.25)


@pytest.mark.exhaustive
def test_model_se_is_that_of_the_methods_interval():
    bootstrap = {"interval": "bootstrap", "resamples": 99, "kind": "percentile"}
    results = run({"exact": {}, "wald": {"interval": "wald"}, "bootstrap": bootstrap})
    for method, variance in {"exact": 1, "wald": 0.75, "bootstrap": 0.75}.items():
        assert_near(results, "model_se", np.sqrt(variance / 4), method=method, parameter="mu")
    rows = results.sample.query("method == 'exact' and parameter == 'mu'")
    np.testing.assert_allclose(rows.upper - rows.estimate, stats.t.ppf(0.975, 3) * rows.stderr)


def test_with_no_interval_the_target_is_for_the_bias():
    methods, data = {"mle": {"interval": "none"}}, {"n": 20, "p": 0.3}
    results = ex.run_study(coins(data=data, methods=methods, replications=10**6, target_mcse=1e-3))
    assert pick(results, "bias")[1] <= 1e-3
    assert pick(results, "valid")[0] == pytest.approx(0.3 * 0.7 / 20 / 1e-6, rel=0.15)


@pytest.mark.exhaustive
def test_an_axis_of_priors_for_a_vector():
    data = {"family": "linear_regression", "n": 8, "coef": [1, 2, 3], "sigma": 1}
    prior = {"family": "normal", "mu": 0, "sigma": [[0.001], [1000]]}
    results = run({"m": {"estimator": "posterior", "prior": prior, "fixed": {"sigma": 1}}}, data)
    biases = results.summary.query("measure == 'bias'")["value"]
    assert biases.tolist() == pytest.approx([-1, -2, -3, 0, 0, 0], abs=0.04)
