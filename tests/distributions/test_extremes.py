"""Densities and samplers where the textbook formulas lose their digits."""

import jax
import mpmath
import numpy as np
import pytest
from scipy import stats

import estimax as ex

mp = mpmath.mp.clone()
mp.dps = 50
LG, F = mp.loggamma, mp.mpf


def test_negative_binomial_at_the_poisson_limit():
    result = ex.NegativeBinomial(2.5, [1e13, np.inf]).log_prob(6)
    np.testing.assert_allclose(result, [-3.581506820764858, stats.poisson.logpmf(6, 2.5)], 1e-13)


@pytest.mark.parametrize(
    ("distribution", "x", "exact"),
    [
        (ex.Poisson(3e9), 3e9 + 1e4, F(3e9 + 1e4) * mp.log(3e9) - 3e9 - LG(3e9 + 1e4 + 1)),
        (ex.Binomial(0.5, 4e9), 2e9, LG(4e9 + 1) - 2 * LG(2e9 + 1) - 4e9 * mp.log(2)),
        (
            ex.Gamma(1e14, 1),
            1e14 + 1e7,
            (F(1e14) - 1) * mp.log(1e14 + 1e7) - (1e14 + 1e7) - LG(1e14),
        ),
        (
            ex.Gamma(1e-3, 1e-8),
            1e-299,
            F(1e-3) * mp.log(F(1e-8) * 1e-299) - mp.log(1e-299) - LG(1e-3),
        ),
        (ex.Beta(1e12, 1e12), 0.5, LG(2e12) - 2 * LG(1e12) - (2e12 - 2) * mp.log(2)),
        (ex.StudentT(1e18), 1.5, -F(1.125) - mp.log(2 * mp.pi) / 2),
        (ex.GEV(0, 1, 1e-14), 1.0, -1 - mp.exp(-1)),
    ],
    ids=repr,
)
def test_log_prob_keeps_its_digits(distribution, x, exact):
    assert distribution.log_prob(x) == pytest.approx(float(exact), rel=1e-12)


def test_densities_on_the_edge_of_the_support():
    shapes = np.array([0.5, 1, 2])
    np.testing.assert_allclose(ex.Gamma(shapes, 3).log_prob(0), [np.inf, np.log(3), -np.inf])
    np.testing.assert_allclose(ex.Beta(3, shapes).log_prob(1), [np.inf, np.log(3), -np.inf])
    np.testing.assert_allclose(ex.Binomial([0, 1], 5).log_prob(5), [-np.inf, 0], atol=1e-15)


@pytest.mark.parametrize(
    ("distribution", "cdf"),
    [
        (ex.Gamma(0.02, 1e-8), stats.gamma(0.02, 0, 1e8).cdf),
        (ex.Gamma(1e12, 1), stats.norm(1e12, 1e6).cdf),
        (ex.Beta(0.02, 1e6), stats.beta(0.02, 1e6).cdf),
        (ex.StudentT(0.1), stats.t(0.1).cdf),
        (ex.StudentT(np.inf), stats.norm.cdf),
        (ex.Poisson(1e8), stats.norm(1e8, 1e4).cdf),
        (ex.Binomial(0.3, 1e12), stats.norm(3e11, 0.21e12**0.5).cdf),
        (ex.NegativeBinomial(1e8, np.inf), stats.norm(1e8, 1e4).cdf),
        (ex.Geometric(1e-12), stats.expon(0, 1e12).cdf),
    ],
    ids=lambda value: repr(value) if isinstance(value, ex.Distribution) else "",
)
def test_samplers_at_extreme_parameters(distribution, cdf):
    assert stats.kstest(distribution.sample(jax.random.key(3), 20_000), cdf).pvalue > 1e-3


def test_a_seed_keeps_all_its_bits():
    assert ex.Normal(0, 1).sample(5) != ex.Normal(0, 1).sample(2**32 + 5)


def test_known_values_can_be_given_to_a_method():
    assert ex.Binomial(0.3).log_prob(4, trials=10) == pytest.approx(stats.binom.logpmf(4, 10, 0.3))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ex.Beta(0, 1),
        lambda: ex.Normal(0, -1),
        lambda: ex.Categorical([0.5, 0.6]),
        lambda: ex.Dirichlet(1),
        lambda: ex.Binomial(0.5, 2.5),
    ],
)
def test_impossible_parameters_are_refused(make):
    with pytest.raises(ValueError, match=r"takes|must be"):
        make()


def test_more_draws_leave_the_earlier_ones_unchanged():
    few, many = (ex.Poisson([3, 1e8]).sample(1, count) for count in (10, 5000))
    np.testing.assert_array_equal(few, many[:10])
    assert len(np.unique(many[:, 1])) > 4000
