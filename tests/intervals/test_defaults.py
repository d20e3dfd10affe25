"""A MAP's default interval uses its prior."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from studies import pick

import estimax as ex


def test_ten_heads_under_a_strong_prior():
    flips, prior, posterior = np.ones(10), ex.Beta(50, 50), stats.beta(60, 50)
    mode = 59 / 108
    floor = posterior.logpdf(mode) - stats.chi2.ppf(0.95, 1) / 2
    expected = [optimize.brentq(lambda p: posterior.logpdf(p) - floor, mode, x) for x in (0.1, 0.9)]
    fit = ex.fit_map(ex.Bernoulli, flips, prior)
    assert_allclose(fit.interval()["p"], expected, 1e-7)
    assert_allclose(fit.to_frame()[["lower", "upper"]].iloc[0], expected, 1e-7)
    assert_allclose(ex.pure.interval(ex.Bernoulli, flips, prior=prior)["p"], expected, 1e-7)


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("model", "data", "prior", "keywords"),
    [
        (ex.Poisson, [0, 0, 1], ex.Gamma(200, 20), {}),
        (ex.Categorical, [0, 0, 0, 1], ex.Dirichlet([5, 60, 40]), {}),
        (ex.Normal, [4, 5, 6], {"mu": ex.Normal(0, 0.1)}, {"fixed": {"sigma": 1}}),
        (ex.Exponential, [4, 5, 6], ex.Gamma(200, 20), {"censored": True}),
    ],
)
def test_the_default_interval_surrounds_the_mode(model, data, prior, keywords):
    fit = ex.fit_map(model, data, prior, **keywords)
    for name, limits in fit.interval().items():
        margin = stats.norm.ppf(0.975) * fit.stderr[name]
        expected = fit.params[name] - margin, fit.params[name] + margin
        assert (abs(np.subtract(limits, expected)) < 0.4 * margin).all()


@pytest.mark.exhaustive
def test_a_study_has_the_same_defaults():
    prior = {"family": "gamma", "shape": 200, "rate": 200}
    data = {"family": "exponential", "n": 5, "rate": 1, "censor_at": 0.3}
    methods = {"mle": {}, "map": {"estimator": "map", "prior": prior}}
    results = ex.run_study({"seed": 1, "replications": 400, "data": data, "methods": methods})
    assert pick(results, "width", method="map")[0] == pytest.approx(3.92 / np.sqrt(200), 0.02)
    assert pick(results, "coverage", method="mle")[0] > 0.95
