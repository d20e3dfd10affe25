"""A limit is where the best of all fits has lost z²/2, whichever peak that fit belongs to."""

import functools

import jax.numpy as jnp
import numpy as np
import pytest
from dense_profile import DROP, highest
from numpy.testing import assert_allclose
from scipy import special, stats

import estimax as ex

exhaustive = pytest.mark.exhaustive


@functools.cache
def profile_limits(fit):
    return fit.interval("profile")


def check_hull(fit, name, profile, grid, row=(), element=()):
    """The limits have lost z²/2, and so has every value of `grid` beyond them."""
    lower, upper = (limit[row][element] for limit in profile_limits(fit)[name])
    floor = profile(fit.params[name][row][element]) - DROP
    assert lower < upper
    for limit in (x for x in (lower, upper) if 0 < abs(x) < np.inf):
        assert_allclose(profile(limit), floor, rtol=0, atol=1e-6, err_msg=f"{name} {row}")
    assert all(profile(x) < floor + 1e-6 for x in grid if not lower <= x <= upper)


def negative_binomial_loglik(x, mean, size):
    """SciPy's own loses digits near the Poisson limit."""
    size = np.minimum(size, 1e14)[..., None]
    rising = special.gammaln(x + 1e-300) - special.betaln(size, x + 1e-300)
    terms = rising - x * np.log1p(size / mean) - size * np.log1p(mean / size)
    return np.sum(terms - special.gammaln(x + 1), -1)


def firth_profile(x, y, slope):
    def penalised(intercept):
        eta = np.add.outer(intercept, slope * x)
        w = special.expit(eta) * special.expit(-eta)
        determinant = (w[..., None] * w[..., None, :] * np.subtract.outer(x, x) ** 2).sum((-1, -2))
        return special.log_expit((2 * y - 1) * eta).sum(-1) + np.log(determinant / 2) / 2

    ends = np.sort(-slope * np.array([x.min(), x.max()]))
    return highest(penalised, ends[0] - 5, ends[1] + 5, vectorized=True)


@exhaustive
def test_firths_penalty_with_a_ridge_on_each_side_of_a_gap():
    rng, y = np.random.default_rng(0), np.repeat([0.0, 1], 5)
    xs = np.sort(rng.uniform(0, 1.2, (12, 10))) + np.outer(rng.uniform(0, 3, 12), y)
    xs[0] = 1, 1.2, 1.3, 1.5, 1.6, 4, 4.4, 4.7, 5, 5.1
    X = np.stack([np.ones_like(xs), xs], -1)
    fit = ex.fit_map("logistic_regression", y + 0 * xs, "firth", X=X)
    upper = fit.interval("profile")["coef"][1][:, 1]
    assert_allclose(upper[0], 3.6332665, 1e-7)
    for x, slope, limit in zip(xs, fit.params["coef"][:, 1], upper, strict=True):
        assert_allclose(firth_profile(x, y, slope) - firth_profile(x, y, limit), DROP, 1e-6)


@exhaustive
def test_a_null_fit_takes_the_higher_of_firths_ridges():
    x, y = np.array([1, 1.2, 1.3, 1.5, 1.6, 4, 4.4, 4.7, 5, 5.1]), np.repeat([0.0, 1], 5)
    fit = ex.fit_map("logistic_regression", y, "firth", X=np.column_stack([np.ones(10), x]))
    for slope in (0, 2.5, 3.6332665, 6, 15):
        lost = firth_profile(x, y, fit.params["coef"][1]) - firth_profile(x, y, slope)
        assert_allclose(fit.likelihood_ratio_test({"coef[1]": slope}).statistic, 2 * lost, 1e-7)


@exhaustive
def test_cauchy_with_a_small_fixed_scale_has_a_peak_at_each_cluster():
    x = np.array([-0.2, 0, 0.2, 9.9, 10.1, 10.35])
    fit = ex.fit_mle(ex.Cauchy, x, fixed={"scale": 0.5})
    check_hull(fit, "loc", lambda m: stats.cauchy.logpdf(x, m, 0.5).sum(), np.arange(-3, 13, 0.1))


@exhaustive
def test_a_prior_in_conflict_with_the_data():
    x = np.array([4.1, 5.3, 4.8, 5.9, 5.0]) + np.linspace(-3, 1, 9)[:, None]
    fit = ex.fit_map(ex.Normal, x, {"mu": ex.Cauchy(0, 0.01)})
    for row, values in enumerate(x):

        def height(mu, sigma, values=values):
            misfit = values.var() + (values.mean() - mu) ** 2
            return -5 * np.log(sigma) - 2.5 * misfit / sigma**2 - np.log1p((mu / 0.01) ** 2)

        def of_mu(mu, values=values, height=height):
            return height(mu, np.sqrt(np.mean((values - mu) ** 2)))

        def of_sigma(sigma, height=height):
            peaks = [(-0.1, 0.1), (0.1, 8)]
            return max(highest(lambda m: height(m, sigma), *x, vectorized=True) for x in peaks)

        check_hull(fit, "mu", of_mu, np.arange(-1, 8, 0.05), row)
        check_hull(fit, "sigma", of_sigma, np.geomspace(0.2, 20, 30), row)


@exhaustive
def test_a_users_model_with_mirrored_peaks():
    def log_density(y, a, sigma):
        return -jnp.log(sigma) - 0.5 * ((y - a**2) / sigma) ** 2

    y = np.tile([3.0, 5], 15)
    fit = ex.fit_mle(ex.CustomModel(log_density, {"a": "real", "sigma": "positive"}), y)
    limits = np.sqrt(4 + np.array([-1, 1]) * np.sqrt(np.expm1(2 * DROP / 30)))
    assert_allclose(np.sort(np.sign(fit.params["a"]) * np.array(fit.interval()["a"])), limits, 1e-7)

    def tilted(y, a, sigma):
        return log_density(y, a, sigma) + 0.005 * a

    fit = ex.fit_mle(ex.CustomModel(tilted, {"a": "real", "sigma": "positive"}), y)
    lower, upper = fit.interval()["a"]
    assert lower < -2 < 2 < upper


@exhaustive
def test_negative_binomial_with_uneven_exposures():
    rng = np.random.default_rng(1)
    exposure = np.column_stack([rng.uniform(1, 3, (24, 4)), rng.uniform(100, 1000, 24)])
    rates = np.column_stack([rng.gamma(0.8, 2.5, (24, 4)), np.full(24, 2)])
    counts = rng.poisson(rates * exposure)
    counts[0], exposure[0] = [0, 9, 0, 14, 1000], [2, 2, 3, 3, 500]
    fit = ex.fit_mle(ex.NegativeBinomial, counts, exposure=exposure)
    for row, (x, t) in enumerate(zip(counts, exposure, strict=True)):

        def loglik(mu, size, x=x, t=t):
            return negative_binomial_loglik(x, np.multiply.outer(mu, t), size)

        def of_mu(mu, loglik=loglik):
            interior = highest(lambda u: loglik(mu, np.exp(u)), -6, 14, vectorized=True)
            return max(interior, loglik(mu, np.inf))

        def of_size(size, loglik=loglik):
            return highest(lambda u: loglik(np.exp(u), size), -2, 4, vectorized=True)

        check_hull(fit, "mu", of_mu, np.geomspace(0.3, 20, 20), row)
        check_hull(fit, "size", of_size, np.geomspace(0.05, 1e8, 20), row)


@exhaustive
def test_negative_binomial_regression_with_a_peak_for_each_group():
    rng, group = np.random.default_rng(2), np.repeat([0.0, 1], 3)
    y = np.hstack([rng.poisson(650, (8, 3)), rng.negative_binomial(3, 0.15, (8, 3))])
    y[0] = 665, 691, 604, 10, 31, 10
    fit = ex.fit_mle("negative_binomial_regression", y, X=np.column_stack([np.ones(6), group]))
    for row, counts in enumerate(y):
        means = np.repeat(counts.reshape(2, 3).mean(1), 3)

        def loglik(size, means=means, counts=counts):
            return negative_binomial_loglik(counts, means, size)

        def of_intercept(value, means=means, loglik=loglik):
            held = np.where(group, means, np.exp(value))
            interior = highest(lambda u: loglik(np.exp(u), held), -3, 16, vectorized=True)
            return max(interior, loglik(np.inf, held))

        check_hull(fit, "size", loglik, np.geomspace(0.3, 1e7, 60), row)
        check_hull(fit, "coef", of_intercept, np.linspace(5.5, 7.5, 21), row, 0)


@exhaustive
def test_beta_binomial_with_uneven_trials():
    rng, trials = np.random.default_rng(3), np.array([10, 10, 10, 10, 1000, 2000])
    shares = np.column_stack([rng.beta(1.5, 1.5, (24, 4)), np.full((24, 2), 0.5)])
    counts = rng.binomial(trials, shares)
    fit = ex.fit_mle(ex.BetaBinomial, counts, trials=trials + 0 * counts)
    for row, x in enumerate(counts):

        def of_a(a, x=x):
            if a == np.inf:
                return stats.binom.logpmf(x, trials, x.sum() / trials.sum()).sum()

            def loglik(log_odds):
                return stats.betabinom.logpmf(x, trials, a, a * np.exp(log_odds)[..., None]).sum(-1)

            return highest(loglik, -3, 3, vectorized=True)

        check_hull(fit, "a", of_a, np.geomspace(0.1, 1e6, 30), row)
