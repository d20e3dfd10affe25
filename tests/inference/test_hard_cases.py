"""Inputs that have broken other estimators."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import estimax as ex
from estimax import Status

pytestmark = pytest.mark.filterwarnings("ignore::estimax.EstimationWarning")


def test_weibull_at_zero_is_invalid():
    assert ex.fit_mle(ex.Weibull, [0, 2, 3, 3, 7]).status == Status.INVALID_DATA


def test_underdispersed_counts_are_poisson():
    fit = ex.fit_mle(ex.NegativeBinomial, [[3, 4, 4, 5, 4, 3, 5, 4], [0] * 8])
    assert (fit.status == Status.BOUNDARY).all()
    assert_allclose(fit.params["mu"], [4, 0])
    assert (fit.params["size"] == np.inf).all()
    assert_allclose(fit.loglik, [-13.509298189575485, 0], 1e-13, 1e-20)
    assert fit.stderr["mu"][0] == pytest.approx(np.sqrt(4 / 8))


@pytest.mark.exhaustive
def test_the_solver_finds_a_limiting_family_unaided():
    fit = ex.fit_mle(ex.NegativeBinomial, [3, 4, 4, 5, 4, 3, 5, 4], start={"mu": 1, "size": 1})
    assert (fit.status, fit.params["size"]) == (Status.BOUNDARY, np.inf)
    assert_allclose([fit.params["mu"], fit.loglik], [4, -13.509298189575485], 1e-9)


def test_the_limits_of_the_beta_binomial():
    x = np.array([[5, 5, 4, 6], [0, 10, 10, 10], [0, 0, 0, 0], [0, 1, 1, 0]])
    fit = ex.fit_mle(ex.BetaBinomial, x, trials=[[10], [10], [10], [1]])
    assert fit.status.tolist() == [Status.BOUNDARY] * 3 + [Status.NO_ESTIMATE]
    assert_allclose(fit.params["a"][:3], [np.inf, 0, 0])
    expected = [stats.binom.logpmf(x[0], 10, 0.5).sum(), np.log(0.25 * 0.75**3), 0]
    assert_allclose(fit.loglik[:3], expected, atol=1e-12)


def test_a_category_never_observed():
    fit = ex.fit_mle(ex.Categorical, [0, 0, 2, 2], categories=3)
    assert fit.status == Status.BOUNDARY
    assert_allclose(fit.params["p"], [0.5, 0, 0.5])
    assert fit.loglik == pytest.approx(4 * np.log(0.5))


def test_cauchy_with_ties_or_two_points():
    fit = ex.fit_mle(ex.Cauchy, [[1, 1, 1, 2], [1, 1, 2, 3], [1, 2], [0.3, 7.1], [4, 4, 9, 9]])
    assert fit.status.tolist() == [Status.NO_ESTIMATE, Status.BOUNDARY] + [Status.NO_ESTIMATE] * 3


def test_light_tails_make_student_t_normal():
    x = np.linspace(0, 1, 30)
    fit = ex.fit_mle(ex.StudentT, x)
    assert (fit.status, fit.params["df"]) == (Status.BOUNDARY, np.inf)
    assert fit.loglik == pytest.approx(stats.norm.logpdf(x, x.mean(), x.std()).sum())


@pytest.mark.parametrize("family", [ex.Weibull, ex.Normal])
def test_censoring_that_leaves_nothing_to_estimate(family):
    x = [[1, 2, 3], [1, 2, 3]]
    fit = ex.fit_mle(family, x, censored=[[True, True, True], [True, True, False]])
    assert fit.status[0] == Status.NO_ESTIMATE
    assert fit.status[1] == (Status.BOUNDARY if family is ex.Normal else Status.NO_ESTIMATE)


def test_a_prior_in_conflict_gives_the_higher_of_two_peaks():
    means = np.linspace(1, 8, 15)
    fit = ex.fit_map(ex.Normal, means[:, None], {"mu": ex.Cauchy(0, 0.02)}, fixed={"sigma": 1})
    grid = np.linspace(-1, 9, 200_001)
    heights = stats.norm.logpdf(means[:, None], grid) + stats.cauchy.logpdf(grid, 0, 0.02)
    assert_allclose(fit.params["mu"], grid[heights.argmax(1)], atol=1e-4)


@pytest.mark.exhaustive
def test_a_prior_gives_an_estimate_where_the_data_alone_do_not():
    prior = {"shape": ex.LogNormal(0, 1), "scale": ex.Gamma(2, 0.5)}
    fit = ex.fit_map(ex.Weibull, [[1, 2, 4], [np.nan] * 3, [3e-8, 1e-8, 2e-8]], prior)

    def loss(theta, x):
        shape, scale = np.exp(theta)
        prior = stats.lognorm.logpdf(shape, 1) + stats.gamma.logpdf(scale, 2, 0, 2)
        return -prior - stats.weibull_min.logpdf(x, shape, 0, scale).sum()

    for i, x in enumerate([[1, 2, 4], [], [3e-8, 1e-8, 2e-8]]):
        found = np.log([fit.params["shape"][i], fit.params["scale"][i]])
        for start in ([0, 0], [0, -17]):
            other = optimize.minimize(loss, start, (x,), "Nelder-Mead", tol=1e-10)
            assert loss(found, x) <= other.fun + 1e-10


def test_a_logit_normal_prior_on_a_probability():
    fit = ex.fit_map(ex.Binomial, [0, 7, 10], ex.LogitNormal(0, 1), trials=10, axis=())
    for k, p in zip([0, 7, 10], fit.params["p"], strict=True):
        logit = np.log(p / (1 - p))
        assert (k - 1) * (1 - p) - (10 - k - 1) * p - logit == pytest.approx(0, abs=1e-10)


@pytest.mark.exhaustive
def test_priors_with_an_edge_or_a_kink():
    x = np.array([[-1.0, -2], [0.1, 0.3], [2, 4]])
    bounded = ex.fit_map(ex.Normal, x, {"mu": ex.Exponential(1)}, fixed={"sigma": 1})
    assert_allclose(bounded.params["mu"], [0, 0, 2.5])
    assert bounded.status.tolist() == [Status.BOUNDARY, Status.BOUNDARY, Status.OK]
    lasso = ex.fit_map(ex.Normal, x, {"mu": ex.Laplace(0, 1)}, fixed={"sigma": 1})
    assert_allclose(lasso.params["mu"], [-1, 0, 2.5], atol=1e-9)


def test_a_flat_prior_gives_the_mle():
    x = [[0.5, 1.5, 4.0, 2.5]]
    flat, mle = ex.fit_map(ex.Gamma, x, lambda params: 0.0), ex.fit_mle(ex.Gamma, x)
    chex.assert_trees_all_close(
        (flat.params, flat.stderr, flat.loglik), (mle.params, mle.stderr, mle.loglik), rtol=1e-7
    )


@pytest.mark.parametrize(
    "options", [{"optimizer": optax.sgd(1e-12), "max_steps": 50}, {"max_steps": 2}]
)
def test_a_solver_that_stops_short_says_so(options):
    fit = ex.fit_mle(ex.Logistic, [1.0, 2, 4, 9], start={"loc": 30, "scale": 1}, **options)
    assert fit.status == Status.NOT_CONVERGED
    assert np.isnan(fit.params["loc"])


@pytest.mark.exhaustive
def test_covariance_is_the_inverse_information(x64):
    x = np.array([0.5, 1.5, 4.0, 2.5, 0.7])
    fit = ex.fit_mle(ex.Weibull, x)
    loss = lambda theta: -ex.log_likelihood(ex.Weibull(*theta), x)  # noqa: E731
    information = jax.jit(jax.hessian(loss))(jnp.array(list(fit.params.values())))
    assert_allclose(fit.cov, np.linalg.inv(information), 1e-7)


def test_the_log_likelihood_of_huge_counts_keeps_its_digits():
    x = np.array([[2, 5], [3e9, 3e9 + 2]])
    assert_allclose(
        ex.fit_mle(ex.Poisson, x).loglik,
        [stats.poisson.logpmf([2, 5], 3.5).sum(), -np.log(2 * np.pi * (3e9 + 1))],
        1e-10,
    )
    fit = ex.fit_mle(ex.Binomial, x, trials=[[9], [6e9 + 2]])
    expected = [stats.binom.logpmf([2, 5], 9, 7 / 18).sum(), -np.log(np.pi * (3e9 + 1))]
    assert_allclose(fit.loglik, expected, 1e-10)


def test_constant_data_put_all_the_mass_on_their_value():
    fit = ex.fit_mle(ex.Normal, [2.0, 2.0])
    assert fit.status == ex.Status.BOUNDARY
    assert fit.distribution.log_prob([2, 1]).tolist() == [np.inf, -np.inf]


def test_a_start_that_the_prior_rules_out_is_moved():
    prior = {"mu": lambda mu: jnp.where(mu > 4, -((mu - 9) ** 2) / 2, -jnp.inf)}
    fit = ex.fit_map(ex.Normal, [1, 2, 3], prior, fixed={"sigma": 3})
    assert fit.params["mu"] == pytest.approx((9 + 6 / 9) / (1 + 3 / 9))


def test_a_censored_gumbel_with_one_event():
    fit = ex.fit_mle(ex.Gumbel, [2, 3, 4], censored=[0, 1, 1])
    expected = stats.gumbel_r.fit(stats.CensoredData([2], right=[3, 4]))
    np.testing.assert_allclose(list(fit.params.values()), expected, 1e-4)
