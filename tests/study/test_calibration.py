"""A posterior under its own prior is calibrated, however close to an edge the truths are drawn."""

import pytest
from studies import assert_near, pick

import estimax as ex


def run(data, **methods):
    return ex.run_study({"replications": 40_000, "data": data, "methods": methods})


def under(prior, **settings):
    return {"estimator": "posterior", "prior": prior, **settings}


def assert_calibrated(results, **where):
    assert pick(results, "calibration_p_value", **where)[0] > 0.001
    assert_near(results, "coverage", 0.95, **where)


def test_a_vague_gamma_prior_passes():
    prior = ex.Gamma(0.001, 0.001)
    results = run({"family": "poisson", "n": 10, "rate": prior}, own=under(prior, interval="none"))
    assert pick(results, "calibration_p_value")[0] > 0.001


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("family", "name", "prior"),
    [
        ("poisson", "rate", ex.Gamma(0.001, 0.001)),
        ("bernoulli", "p", ex.Beta(0.05, 0.05)),
        ("categorical", "p", ex.Dirichlet([0.01, 0.02, 0.001])),
        ("normal", "prior", ex.NormalInverseGamma(0, 1, 0.01, 0.01)),
    ],
)
def test_truths_that_round_to_an_edge(family, name, prior):
    results = run({"family": family, "n": 10, name: prior}, own=under(prior))
    for parameter in results.summary["parameter"].unique():
        assert_calibrated(results, parameter=parameter)
        assert_near(results, "miss_above", 0.025, parameter=parameter)


@pytest.mark.exhaustive
def test_other_intervals_at_an_edge_and_a_wrong_prior():
    prior = ex.Beta(0.05, 0.05)
    results = run(
        {"family": "bernoulli", "n": 10, "p": prior},
        hpd=under(prior, interval="hpd"),
        bound=under(prior, side="lower"),
        wrong=under(ex.Beta(0.08, 0.08), interval="none"),
    )
    assert_calibrated(results, method="hpd")
    assert_calibrated(results, method="bound")
    assert pick(results, "calibration_p_value", method="wrong")[0] < 1e-6


@pytest.mark.exhaustive
def test_a_discrete_posterior():
    def observe(key, n, state):
        return ex.Normal(state, 1).sample(key, n)

    def update(x, shift):
        return {"state": ex.Bernoulli(ex.Logistic(0, 1).cdf((x - 0.5).sum() + shift))}

    data = {"generator": observe, "n": 2, "state": ex.Bernoulli(0.5)}
    results = run(data, own={"estimator": update, "settings": {"shift": [0, 0.3]}})
    assert pick(results, "calibration_p_value", **{"settings.shift": 0})[0] > 0.001
    assert pick(results, "calibration_p_value", **{"settings.shift": 0.3})[0] < 1e-6
