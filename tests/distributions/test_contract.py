"""What every family promises as a distribution, against SciPy."""

import functools

import jax
import numpy as np
import pytest
from families import SCALAR, TWINS, log_prob
from numpy.testing import assert_allclose
from scipy import stats

from estimax.distributions.registry import FAMILIES

MEMBERS, DRAWS = 12, 4000
PROBABILITIES = np.array([1e-9, 0.001, 0.0251, 0.31, 0.503, 0.9, 0.9751, 1 - 1e-6])[:, None]


@functools.cache
def members(name):
    twin = TWINS[name]
    params = twin.members(np.random.default_rng(1), MEMBERS)
    batch = FAMILIES[name](**params, **twin.known)
    return (
        batch,
        [twin.member(params, i) for i in range(MEMBERS)],
        batch.sample(jax.random.key(0), DRAWS),
    )


def each(twins, function):
    return np.stack([function(twin, i) for i, twin in enumerate(twins)], 1)


@pytest.mark.parametrize("name", FAMILIES)
def test_density_moments_and_mode(name):
    batch, twins, draws = members(name)
    ours = batch.log_prob(draws)
    assert ours.dtype == np.float64
    assert_allclose(ours, each(twins, lambda twin, i: log_prob(twin, draws[:, i])), 1e-10, 1e-11)

    variances = [np.diag(twin.cov()) if name == "multinomial" else twin.var() for twin in twins]
    for actual, expected in [
        (batch.mean(), [t.mean() for t in twins]),
        (batch.variance(), variances),
    ]:
        exists = np.isfinite(expected)
        assert_allclose(actual[exists], np.array(expected)[exists], 1e-9)
        assert not np.isfinite(actual[~exists]).any()

    at_mode = batch.log_prob(np.broadcast_to(batch.mode(), draws.shape))[0]
    assert (at_mode >= ours.max(0) - 1e-9).all()


@pytest.mark.parametrize("name", SCALAR)
def test_cdf_and_quantile(name):
    batch, twins, _ = members(name)
    points = batch.quantile(PROBABILITIES)
    assert_allclose(points, each(twins, lambda twin, _: twin.ppf(PROBABILITIES[:, 0])), 1e-9)
    assert_allclose(batch.cdf(points), each(twins, lambda twin, i: twin.cdf(points[:, i])), 1e-9)

    ends = np.resize([-np.inf, np.inf, np.nan], (len(points), 1)) + 0 * points
    assert_allclose(batch.cdf(ends)[:3, 0], [0, 1, np.nan])
    assert np.isnan(batch.quantile(PROBABILITIES + 1)).all()


@pytest.mark.parametrize("name", FAMILIES)
def test_draws_follow_the_distribution(name):
    batch, twins, draws = members(name)
    if batch.support.rank:
        errors = (draws.mean(0) - batch.mean()) / np.sqrt(batch.variance() / DRAWS)
        assert np.abs(errors).max() < 4.5
        assert_allclose(draws.var(0), batch.variance(), 0.2)
        return
    uniform = each(twins, lambda twin, i: _by_distinct_value(twin.cdf, draws[:, i]))
    if batch.support.integer:
        mass = each(twins, lambda twin, i: twin.pmf(draws[:, i]))
        uniform -= mass * np.random.default_rng(2).random(mass.shape)
    assert stats.kstest(uniform.ravel(), "uniform").pvalue > 1e-4


def _by_distinct_value(function, x):
    distinct, places = np.unique(x, return_inverse=True)
    return function(distinct)[places]


@pytest.mark.parametrize("name", FAMILIES)
def test_log_prob_outside_the_support(name):
    batch, _, draws = members(name)
    outside = [np.inf, -np.inf] + [1.5] * batch.support.integer + [-1] * (batch.support.lower == 0)
    x = draws.copy()
    for row, value in enumerate([np.nan, *outside]):
        x[row] = value
    result = batch.log_prob(x)
    assert np.isnan(result[0]).all()
    assert (result[1 : 1 + len(outside)] == -np.inf).all()
