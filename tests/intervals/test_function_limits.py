"""Profile limits of functions that saturate, span many orders, turn back or have a pole."""

import jax.numpy as jnp
import numpy as np
import pytest
from dense_profile import DROP, highest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import estimax as ex

HOURS = np.array([18.0, 33, 51, 58, 30, 60, 75, 90])
CENSORED = np.arange(8) > 3
WEIGHTS = np.array([1.0, 1, 1, 1, 80, 500, 700, 120])


def cumulative_hazard_limits(fit, row, weights, time):
    def excess(log_hazard):
        def loglik(shape):
            logs = log_hazard + np.multiply.outer(shape, np.log(HOURS / time))
            densities = np.log(np.divide.outer(shape, HOURS)) + logs
            return (np.where(CENSORED, 0, densities) - np.exp(logs)) @ weights

        return highest(loglik, 0.02, 12, vectorized=True) - fit.loglik[row] + DROP

    centre = fit.params["shape"][row] * np.log(time / fit.params["scale"][row])
    reach = 5 + 4 * abs(np.log(time / 80))
    return np.exp([optimize.brentq(excess, centre, centre + side * reach) for side in (-1, 1)])


@pytest.mark.exhaustive
def test_survival_and_failure_probabilities_far_in_the_tails():
    times = np.array([700, 1e-3, 300, 3000, 1e5, 1e8])
    weights = WEIGHTS * np.where(CENSORED, np.random.default_rng(0).lognormal(0, 1, (4, 8)), 1)
    weights[0] = WEIGHTS
    fit = ex.fit_mle(ex.Weibull, HOURS + 0 * weights, censored=CENSORED, weights=weights)

    def tails(params):
        hazard = (times / params["scale"]) ** params["shape"]
        return jnp.array([jnp.exp(-hazard), -jnp.expm1(-hazard), hazard])

    found = fit.derive(tails)
    limits = np.stack([found.lower, found.upper], -1)
    assert_allclose(limits[0, 0, 0], [0.00089962636, 0.99368028], 1e-7)
    for row in range(len(weights)):
        hazards = np.array([cumulative_hazard_limits(fit, row, weights[row], t) for t in times])
        expected = [np.exp(-hazards[:, ::-1]), -np.expm1(-hazards), hazards]
        assert_allclose(limits[row], expected, 1e-6, 1e-300)


def test_a_function_that_turns_back():
    fit = ex.fit_mle(ex.Bernoulli, [[0, 1, 1, 0, 1], [0, 1, 0, 0, 0], [0, 0, 0, 0, 0]])
    found = fit.derive(lambda p: p["p"] * (1 - p["p"]))
    ends = np.array(fit.interval("profile")["p"])
    assert_allclose(found.lower, (ends * (1 - ends)).min(0), 1e-7)
    assert_allclose(found.upper, [0.25, 0.25, ends[1, 2] * (1 - ends[1, 2])], 1e-7)


@pytest.mark.exhaustive
def test_a_ratio_has_fiellers_limits_or_the_whole_line():
    rng, x = np.random.default_rng(0), np.linspace(0, 3, 8)
    X, y = np.column_stack([np.ones(8), x]), rng.normal(x - 1, 1, (40, 8))
    fit = ex.fit_mle("linear_regression", y, X=X, fixed={"sigma": 1})
    found = fit.derive(lambda p: -p["coef"][0] / p["coef"][1])
    forms = [
        np.outer(coef, coef) - 2 * DROP * np.linalg.inv(X.T @ X) for coef in fit.params["coef"]
    ]
    is_bounded = np.array([form[1, 1] > 0 for form in forms])
    assert 5 < is_bounded.sum() < 35
    for form, lower, upper in zip(forms, found.lower, found.upper, strict=True):
        if form[1, 1] > 0:
            roots = np.roots([form[1, 1], 2 * form[0, 1], form[0, 0]])
            assert_allclose([lower, upper], np.sort(roots), 1e-6)
        else:
            assert_array_equal([lower, upper], [-np.inf, np.inf])
