"""The pure layer, under the caller's own transformations."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import estimax as ex

X = np.random.default_rng(0).weibull(1.5, (3, 12))
X[1, 4] = np.nan


class TestVariants(chex.TestCase):
    @chex.variants(with_jit=True, without_jit=True)
    def test_a_batch_equals_a_loop(self):
        batch = ex.fit_mle(ex.Weibull, X)
        with jax.enable_x64():
            fit = self.variant(lambda x: ex.pure.fit_mle(ex.Weibull, x))
            loop = jax.tree.map(lambda *rows: np.stack(rows), *map(fit, X))
            chex.assert_type([fit(X[0]).loglik, fit(X[0]).status], [jnp.float64, jnp.int8])
        chex.assert_shape(loop.cov, (3, 2, 2))
        chex.assert_trees_all_close(
            (loop.params, loop.stderr, loop.loglik, loop.n, loop.status),
            (batch.params, batch.stderr, batch.loglik, batch.n, batch.status),
            rtol=1e-7,
        )

    @chex.variants(with_jit=True, without_jit=True)
    def test_log_likelihood_and_log_posterior(self):
        prior = {"mu": ex.Cauchy(0, 2), "sigma": lambda sigma: -jnp.log(sigma)}
        mu = np.array([0.0, 1, 2])
        with jax.enable_x64():
            likelihood = self.variant(lambda mu: ex.log_likelihood(ex.Normal(mu, 2), X))(mu)
            posterior = self.variant(lambda mu: ex.log_posterior(ex.Normal(mu, 2), X, prior))(mu)
        expected = np.nansum(stats.norm.logpdf(X, mu[:, None], 2), 1)
        assert_allclose(likelihood, expected, 1e-13)
        assert_allclose(posterior, expected + stats.cauchy.logpdf(mu, 0, 2) - np.log(2), 1e-13)


def test_estimators_compose_with_vmap(x64):
    fit = jax.vmap(lambda k: ex.pure.fit_map(ex.Binomial, k, ex.Beta(5, 5), trials=10))
    assert_allclose(fit(jnp.array([[7.0], [0.0]])).params["p"], [11 / 18, 4 / 18])


def test_an_estimator_refuses_a_32_bit_trace():
    with pytest.raises(RuntimeError, match="64-bit mode"):
        jax.jit(lambda x: ex.pure.fit_mle(ex.Normal, x))(X[0])
    with pytest.raises(TypeError, match=r"use estimax\.pure"):
        jax.jit(lambda x: ex.fit_mle(ex.Normal, x))(X[0])


def test_the_log_likelihood_works_in_the_callers_precision():
    score = jax.jit(jax.grad(lambda p: ex.log_likelihood(ex.Bernoulli(p), jnp.array([1, 1, 0]))))(
        0.5
    )
    assert (score, score.dtype) == (pytest.approx(2), jnp.float32)
    assert ex.log_likelihood(ex.Normal(1e9, 1), [1e9 + 1]) == stats.norm.logpdf(1)


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda t: ex.Bernoulli(t * 0), [0, 0]),
        (lambda t: ex.Poisson(t * 0), [0, 0]),
        (lambda t: ex.Gumbel(1000 + t, 1), [1000, 1001]),
        (lambda t: ex.Gamma(t, 1), [1, 2]),
    ],
)
def test_gradients_stay_finite_at_edges_and_beside_missing_values(make, data, x64):
    score = jax.jit(jax.grad(lambda t, x: ex.log_likelihood(make(t), x)))
    assert np.isfinite(score(1.0, jnp.array(data, float)))
    assert score(1.0, jnp.array([*data, np.nan])) == pytest.approx(
        score(1.0, jnp.array(data, float))
    )


def test_data_keywords():
    x, weights, censored = np.array([1.0, 2, 3]), np.array([2, 0, 1]), [False, False, True]
    result = ex.log_likelihood(ex.Exponential(2), x, weights=weights, censored=censored)
    assert result == pytest.approx(2 * (np.log(2) - 2) - 6)
    result = ex.log_likelihood(ex.Binomial(0.3), x, trials=[3, 4, 5])
    assert result == pytest.approx(stats.binom.logpmf(x, [3, 4, 5], 0.3).sum())


@pytest.mark.parametrize(
    ("family", "keywords"),
    [
        (ex.Exponential, {"censored": [0, np.nan, 1]}),
        (ex.Exponential, {"weights": [2, np.nan, 0.5]}),
        (ex.Poisson, {"exposure": [2, np.nan, 3]}),
        (ex.Binomial, {"trials": [[4, np.nan, 3], [np.nan, 5, 5]]}),
    ],
)
def test_the_log_likelihood_skips_what_a_fit_skips(family, keywords, x64):
    x = [1.0, 2, 3]
    fit = ex.fit_mle(family, x, **keywords)
    (estimate,) = fit.params.values()
    total = jax.value_and_grad(lambda t: ex.log_likelihood(family(t), x, **keywords).sum())
    assert_allclose(jax.jit(total)(estimate)[0], fit.loglik.sum())
    assert_allclose(jax.jit(total)(estimate)[1], 0, atol=1e-12)


def test_the_log_likelihood_of_an_impossible_weight_or_flag_is_nan():
    weights, censored = [[1, -1], [1, 1], [1, 1]], [[0, 0], [0, 2], [1, 0]]
    result = ex.log_likelihood(ex.Weibull(2, 1), [0, 2], weights=weights, censored=censored)
    assert_allclose(result, [np.nan, np.nan, np.log(4) - 4])
