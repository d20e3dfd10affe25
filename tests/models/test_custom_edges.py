"""Users' own models with observations on the edge of the support."""

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import estimax as ex

POSITIVE = {"shape": "positive", "scale": "positive"}
LOWER, UPPER = np.array([2.0, 1, 0, 3, 4]), np.array([3.0, 4, 2, 5, 9])


def test_a_model_that_calls_a_cdf_at_zero():
    def between(lower, shape, scale, upper):
        life = ex.Weibull(shape, scale)
        return jnp.log(life.cdf(upper) - life.cdf(lower))

    model = ex.CustomModel(between, POSITIVE, start={"shape": 1, "scale": 3})
    fit = ex.fit_mle(model, LOWER, upper=UPPER)
    shape, _, scale = stats.weibull_min.fit(
        stats.CensoredData.interval_censored(LOWER, UPPER), floc=0
    )
    assert_allclose([fit.params["shape"], fit.params["scale"]], [shape, scale], 1e-4)


@pytest.mark.exhaustive
def test_the_warning_names_an_observation_without_a_derivative():
    def between(lower, shape, scale, upper):
        return jnp.log(jnp.exp(-((lower / scale) ** shape)) - jnp.exp(-((upper / scale) ** shape)))

    model = ex.CustomModel(between, POSITIVE, start={"shape": 1, "scale": 3})
    with pytest.warns(ex.EstimationWarning, match=r"observation 2 of dataset 1 .* is 0\.0"):
        fit = ex.fit_mle(model, np.array([LOWER + 0.1, LOWER]), upper=UPPER)
    assert fit.status.tolist() == [ex.Status.OK, ex.Status.NOT_CONVERGED]


@pytest.mark.exhaustive
def test_censoring_at_zero():
    def log_survival(t, shape, scale):
        return -((t / scale) ** shape)

    def log_density(t, shape, scale):
        return jnp.log(shape / t) + shape * jnp.log(t / scale) + log_survival(t, shape, scale)

    model = ex.CustomModel(log_density, POSITIVE, support="positive", log_survival=log_survival)
    fit = ex.fit_mle(model, [0, 12, 30, 41, 55], censored=[1, 0, 0, 0, 1])
    assert_allclose([fit.params["shape"], fit.params["scale"]], [1.7687018, 43.791286], 1e-7)
