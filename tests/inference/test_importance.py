"""Importance sampling, and the numerical posteriors of regressions and users' own models."""

import jax.numpy as jnp
import numpy as np
import pytest
from dense_posterior import Dense, line
from scipy import special, stats

import estimax as ex

exhaustive = pytest.mark.exhaustive
RNG = np.random.default_rng(7)
X = np.column_stack([np.ones(15), RNG.normal(1, 1, (15, 2))])
Y = np.array([RNG.random(15) < 0.5, X[:, 1] > 1, np.full(15, np.nan), np.full(15, 2)], float)
LOGISTIC = ex.Regression(ex.Bernoulli)


def dense_logistic(y, design, count):
    def log_density(*coef):
        logs = sum(stats.norm(0, 2).logpdf(c) for c in coef)
        for row, value in zip(design, y, strict=True):
            logs = logs + special.log_expit((2 * value - 1) * sum(map(np.multiply, row, coef)))
        return logs

    return Dense(log_density, **{str(i): line(0, 2, 12, count) for i in range(design.shape[1])})


def check_coefficients(post, index, dense, tolerance):
    sd = np.array([dense.std(name) for name in dense.edges])
    expected = [
        [dense.mean(k), dense.std(k), *dense.quantile(k, [0.025, 0.975])] for k in dense.edges
    ]
    found = np.array([post.mean()["coef"], post.std()["coef"], *post.interval()["coef"]])[:, index]
    np.testing.assert_allclose((found - np.transpose(expected)) / sd, 0, 0, tolerance)


@pytest.fixture(scope="module")
def logistic():
    with pytest.warns(ex.EstimationWarning, match="1 INVALID_DATA"):
        return ex.posterior(LOGISTIC, Y, {"coef": ex.Normal(0, 2)}, X=X)


@pytest.mark.parametrize("index", [0, 1], ids=["ordinary", "separated"])
def test_logistic_regression_matches_dense_integration(logistic, index):
    dense = dense_logistic(Y[index], X, 100)
    assert logistic.method == "importance" and logistic.effective_draws[index] > 4000
    assert logistic.log_evidence[index] == pytest.approx(dense.log_evidence, abs=0.005)
    check_coefficients(logistic, index, dense, 0.04)


def test_no_observations_leave_the_prior(logistic):
    assert logistic.log_evidence[2] == 0 and np.isnan(logistic.mean()["coef"][3]).all()
    np.testing.assert_allclose(logistic.std()["coef"][2], 2, 0.005)


@exhaustive
def test_predictions_draws_and_hpd_limits(logistic):
    dense = dense_logistic(Y[0], X, 100)
    chance = [
        dense.expect(lambda *c, r=r: special.expit(sum(map(np.multiply, r, c)))) for r in X[:2]
    ]
    np.testing.assert_allclose(
        np.exp(logistic.predictive.log_prob(1, X=X[:2]))[0], chance, 0, 0.002
    )
    parts = logistic.uncertainty(X=X[:2])
    np.testing.assert_allclose(
        parts.total[0], np.multiply(chance, np.subtract(1, chance)), 0, 0.002
    )
    simulated = logistic.predictive.sample(1, 2000, X=X[:2])
    np.testing.assert_allclose(simulated[:, 0].mean(0), chance, 0, 0.04)
    draws = logistic.sample(1, 4000)["coef"]
    np.testing.assert_allclose(draws[:, 0].std(0), logistic.std()["coef"][0], 0.05)
    shortest = np.array(logistic.interval("hpd")["coef"])[:, 0, 1]
    np.testing.assert_allclose(shortest, dense.hpd("1", 0.95), 0, 0.1 * dense.std("1"))


@exhaustive
def test_what_cannot_be_trusted_fails():
    with pytest.warns(ex.EstimationWarning, match="2 NO_ESTIMATE"):
        flat = ex.posterior(LOGISTIC, Y[:3], {}, X=X)
    assert flat.status[0] == ex.Status.OK
    with pytest.raises(ValueError, match="no proper prior"):
        ex.bayes_factor(flat, flat)

    def thin_shell(coef):
        return -((jnp.sqrt(jnp.sum(coef**2) + 1e-9) - 3) ** 2) / 2e-4

    with pytest.warns(ex.EstimationWarning):
        post = ex.posterior(LOGISTIC, Y[0], {"coef": thin_shell}, X=X)
    assert post.status == ex.Status.NOT_CONVERGED and np.isnan(post.log_evidence)


@exhaustive
def test_shares_agree_with_the_dirichlet_and_the_seed_matters():
    counts, prior = [[3, 0, 5, 1, 9]], ex.Dirichlet([1, 0.7, 2, 1, 1])
    exact = ex.posterior(ex.Multinomial, counts, prior)
    first, second = (
        ex.posterior(ex.Multinomial, counts, prior, method="numerical", seed=k) for k in (0, 1)
    )
    assert 0 < abs(first.log_evidence - second.log_evidence) < 0.02
    assert first.log_evidence == pytest.approx(exact.log_evidence, abs=0.01)
    misses = np.subtract(first.interval()["p"], exact.interval()["p"]) / exact.std()["p"]
    np.testing.assert_allclose(misses, 0, 0, 0.08)


@exhaustive
def test_two_coefficients_are_integrated_and_can_be_updated():
    design = X[:, :2] + [0, 3]
    post = ex.posterior(LOGISTIC, Y[:2, :9], {"coef": ex.Normal(0, 2)}, X=design[:9])
    post = post.update(Y[:2, 9:], X=design[9:])
    assert post.method == "quadrature"
    for index in range(2):
        dense = dense_logistic(Y[index], design, 1200)
        assert post.log_evidence[index] == pytest.approx(dense.log_evidence, abs=1e-4)
        check_coefficients(post, index, dense, 0.002)


@exhaustive
def test_a_users_model_with_two_mirrored_peaks_in_groups():
    def squared_mean(y, root):
        return -((y - root**2) ** 2) / 0.02 - np.log(2 * np.pi * 0.01) / 2

    def log_density(root):
        return stats.norm(1, 3).logpdf(root) + sum(squared_mean(y, root) for y in (4.1, 3.9, 4.0))

    post = ex.posterior(
        ex.CustomModel(squared_mean, {"root": "real"}),
        [4.1, 1, 3.9],
        ex.Normal(1, 3),
        groups=["a", "b", "a"],
    )
    post = post.update([4.0], groups=["a"])
    dense = Dense(log_density, root=np.linspace(-3, 3, 200_001))
    dense.check(post, 0)
    expected = dense.expect(lambda root: np.exp(squared_mean(4.2, root)))
    assert post.predictive.log_prob(4.2)[0] == pytest.approx(np.log(expected), abs=1e-4)
