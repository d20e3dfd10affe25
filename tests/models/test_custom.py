"""Users' own models against SciPy's optimisers and the built-in families."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.special import gammaln
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, stats

import estimax as ex
from estimax import Status

pytestmark = pytest.mark.filterwarnings("ignore::estimax.EstimationWarning")


def zero_inflated_poisson(y, zeros, rate):
    poisson = jnp.log1p(-zeros) + y * jnp.log(rate) - rate - gammaln(y + 1)
    return jnp.where(y == 0, jnp.logaddexp(jnp.log(zeros), poisson), poisson)


def test_a_zero_inflated_poisson_gets_estimates_limits_and_statuses():
    rng = np.random.default_rng(0)
    y = rng.poisson(3, (5, 80)) * (rng.random((5, 80)) > 0.3) * 1.0
    y[1], y[2, 0], y[3], y[4, :30] = y[1] + 1, -1, np.nan, np.nan
    parameters = {"zeros": "probability", "rate": "positive"}
    fit = ex.fit_mle(ex.CustomModel(zero_inflated_poisson, parameters, support="counts"), y)
    assert_array_equal(fit.status, [0, Status.BOUNDARY, Status.INVALID_DATA, Status.NO_ESTIMATE, 0])
    assert_allclose([fit.params["zeros"][1], fit.params["rate"][1]], [0, y[1].mean()], 1e-7)
    for i in (0, 4):
        # The rate is that of a zero-truncated Poisson with the positive counts' mean.
        mean = y[i][y[i] > 0].mean()
        rate = optimize.brentq(lambda r, mean=mean: r / -np.expm1(-r) - mean, 0.1, 20, xtol=1e-14)
        assert_allclose(fit.params["rate"][i], rate, 1e-7)
        assert_allclose(fit.params["zeros"][i], 1 - np.nanmean(y[i]) / rate, 1e-7)


def dose_response(y, dose, top, ed50, sigma):
    return jax.scipy.stats.norm.logpdf(y, top * dose / (ed50 + dose), sigma)


def test_a_curve_is_found_in_any_units_with_no_start():
    rng, dose = np.random.default_rng(1), np.geomspace(0.1, 30, 24)
    y = rng.normal(8 * dose / (2 + dose), 0.4)
    (top, ed50), _ = optimize.curve_fit(
        lambda x, a, b: a * x / (b + x), dose, y, xtol=1e-14, ftol=1e-14
    )
    y_units, dose_units = np.array([[1, 1e-6, 1e6, 1e4], [1, 1e5, 1e-6, 1e4]])
    model = ex.CustomModel(dose_response, {"top": "real", "ed50": "positive", "sigma": "positive"})
    fit = ex.fit_mle(model, np.outer(y_units, y), dose=np.outer(dose_units, dose))
    assert_allclose(fit.params["top"] / y_units, top, 1e-6)
    assert_allclose(fit.params["ed50"] / dose_units, ed50, 1e-6)


WAITING = ex.CustomModel(
    lambda y, rate: jnp.log(rate) - rate * y,
    {"rate": "positive"},
    support="non_negative",
    log_survival=lambda y, rate: -rate * y,
    sample=lambda key, rate: jax.random.exponential(key) / rate,
)
TIMES = np.array([0.3, 2.0, 1.1, 0.7, 4.2, 0.1])


@pytest.mark.exhaustive
def test_censoring_priors_and_posteriors_agree_with_the_closed_form():
    censored, prior = TIMES > 1.5, lambda params: jnp.log(params["rate"]) - params["rate"]
    exact = stats.gamma(2 + (~censored).sum(), scale=1 / (1 + TIMES.sum()))
    post = ex.posterior(WAITING, TIMES, prior, censored=censored)
    assert_allclose(post.interval()["rate"], exact.interval(0.95), 1e-4)
    assert_allclose(post.mode()["rate"], 5 / (1 + TIMES.sum()), 1e-7)


def test_a_study_of_an_own_model_has_the_known_bias():
    data = {"family": WAITING, "n": 10, "rate": 2.0}
    study = {"replications": 20_000, "data": data, "methods": {"mle": {"interval": "wald"}}}
    bias = ex.run_study(study).summary.set_index("measure").loc["bias"]
    assert abs(bias["value"] - 2 / 9) < 4 * bias["mcse"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"zeros": "share", "rate": "positive"}, "must be one of"),
        ({"zeros": "probability", "mean": "positive"}, "no argument for the parameter 'mean'"),
        ({"zeros": "simplex", "rate": "positive"}, "needs a length"),
    ],
)
def test_a_malformed_model_names_the_cause(parameters, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ex.CustomModel(zero_inflated_poisson, parameters)
