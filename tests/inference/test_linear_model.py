"""Bayesian linear regression against the textbook formulas, in 50 digits where it matters."""

import chex
import mpmath
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from regressions import design
from scipy import stats

import estimax as ex

LINEAR = ex.Regression(ex.Normal)
RNG = np.random.default_rng(0)
X = design(RNG, 12, 3)
Y = RNG.normal(X @ [1, -2, 0.5], 0.7, (2, 12))
MU, COV = np.array([0.5, 0, -1]), np.diag([4, 1, 2]) + 0.5
PRIOR = ex.MultivariateNormalInverseGamma(MU, COV, 3, 2)


def textbook(y, X, mu, cov, shape, scale):
    with mpmath.workdps(50):
        y, X, mu, precision = *map(mpmath.matrix, (y, X, mu)), mpmath.matrix(cov) ** -1
        cov = (precision + X.T * X) ** -1
        mean = cov * (precision * mu + X.T * y)
        squares = (y.T * y + mu.T * precision * mu - mean.T * cov**-1 * mean)[0]
    mean, cov = (np.array(matrix.tolist(), float) for matrix in (mean, cov))
    return mean[:, 0], cov, shape + len(y) / 2, scale + float(squares) / 2


def test_the_posterior_evidence_and_predictive_match_the_textbook():
    post = ex.posterior(LINEAR, Y, PRIOR, X=X)
    assert post.method == "conjugate"
    for i, y in enumerate(Y):
        mean, cov, shape, scale = textbook(y, X, MU, COV, 3, 2)
        assert_allclose(post.distribution.cov[i], cov, 1e-11)
        coef = stats.t(2 * shape, mean, np.sqrt(np.diag(cov) * scale / shape))
        assert_allclose(np.array(post.interval()["coef"])[:, i], coef.interval(0.95), 1e-10)
        marginal = stats.multivariate_t(X @ MU, (np.eye(12) + X @ COV @ X.T) * 2 / 3, 6)
        assert_allclose(post.log_evidence[i], marginal.logpdf(y), 1e-11)
        spread = np.sqrt((1 + np.sum(X[:2] @ cov * X[:2], 1)) * scale / shape)
        new = stats.t(2 * shape, X[:2] @ mean + 3, spread)
        assert_allclose(post.predictive.log_prob(1.0, X=X[:2], offset=3)[i], new.logpdf(1), 1e-10)
        assert_allclose(post.uncertainty(X=X[:2]).total[i], new.var(), 1e-10)
    draws = post.sample(0, 20_000)
    assert_allclose(np.cov(draws["coef"][:, -1].T), cov * scale / (shape - 1), atol=2e-3)


@pytest.mark.exhaustive
def test_one_update_equals_many_and_none_leaves_the_prior():
    first, rest = (np.where(part, Y, np.nan) for part in (np.arange(12) < 2, np.arange(12) >= 2))
    whole, empty = (ex.posterior(LINEAR, y, PRIOR, X=X) for y in (Y, Y * np.nan))
    in_two = ex.posterior(LINEAR, first, PRIOR, X=X).update(rest, X=X)
    chex.assert_trees_all_close(in_two.distribution, whole.distribution, rtol=1e-11)
    assert_allclose(in_two.log_evidence, whole.log_evidence, 1e-12)
    assert_allclose(empty.distribution.cov[0], COV, 1e-12)
    assert (empty.log_evidence == 0).all()
    path = ex.posterior_path(LINEAR, Y, PRIOR, X=X)
    assert_allclose(path.mean()["coef"][:, -1], whole.mean()["coef"], 1e-10)


@pytest.mark.parametrize("kappa", [1e-9, 1.0])
@pytest.mark.parametrize("kind", ["polynomial", "collinear"])
def test_an_ill_conditioned_design_keeps_its_accuracy(kind, kappa):
    years = np.arange(1990.0, 2002)
    hard = np.vander(years, 3) if kind == "polynomial" else np.c_[X[:, :2], X[:, 1]]
    found = ex.posterior(LINEAR, Y, ex.NormalInverseGamma(0, kappa, 3, 2), X=hard).distribution
    mean, cov, _, scale = textbook(Y[0], hard, np.zeros(3), np.eye(3) / kappa, 3, 2)
    assert_allclose((found.mu[0] - mean) / np.sqrt(np.diag(cov)), 0, atol=1e-7)
    assert_allclose(np.diag(found.cov[0]), np.diag(cov), 1e-5 if kind == "collinear" else 1e-8)
    assert_allclose(found.scale[0], scale, 1e-9)


def test_a_known_sigma_gives_a_normal_posterior():
    post = ex.posterior(LINEAR, Y[0], ex.Normal(MU, 2), X=X, fixed={"sigma": 0.7})
    mean, cov, *_ = textbook(Y[0], X, MU, np.eye(3) * (2 / 0.7) ** 2, 0, 0)
    assert_allclose(post.distribution.mu, mean, 1e-11)
    assert_allclose(post.distribution.cov, 0.7**2 * cov, 1e-11)
    marginal = stats.multivariate_normal(X @ MU, 0.7**2 * np.eye(12) + 4 * X @ X.T)
    assert_allclose(post.log_evidence, marginal.logpdf(Y[0]), 1e-11)


@pytest.mark.parametrize(
    ("prior", "fixed"),
    [
        (PRIOR, None),
        (ex.MultivariateNormal(MU, COV), {"sigma": 0.7}),
    ],
)
@pytest.mark.exhaustive
def test_the_closed_form_map_equals_the_ascent(prior, fixed):
    exact, found = (
        ex.pure.fit_map(LINEAR, Y[0], prior, X=X, fixed=fixed, optimizer=optimizer)
        for optimizer in (None, optax.adam(0.1))
    )
    chex.assert_trees_all_close(found, exact, rtol=1e-7, atol=1e-10)


def test_the_multivariate_normal_matches_scipy_and_refuses_a_bad_covariance():
    prior = ex.MultivariateNormal(MU, COV)
    assert_allclose(prior.log_prob(X), stats.multivariate_normal(MU, COV).logpdf(X), 1e-12)
    assert_allclose(np.cov(prior.sample(0, 100_000).T), COV, atol=0.05)
    for cov in (-COV, np.triu(COV), np.ones(3)):
        with pytest.raises(ValueError, match="positive definite"):
            ex.MultivariateNormal(MU, cov)
