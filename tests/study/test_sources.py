"""The datasets that a study draws, seen without fitting anything."""

import jax
import numpy as np
import pytest
from scipy import stats

import estimax as ex
from estimax.study import grid
from estimax.study.choosing import layout_with_observations
from estimax.study.data_table import parse_data, with_sample_size
from estimax.study.packing import pack, unpack
from estimax.study.simulated import chance_of
from estimax.study.source import Replication

pytestmark = pytest.mark.usefixtures("x64")


def draw(table, padding=0):
    """The observations and true values of 4,000 replications."""
    data = with_sample_size(next(grid.points(parse_data(table))).value)
    layout = layout_with_observations(data)
    layout = layout._replace(size=layout.size + padding, padded=bool(padding))
    chance = chance_of(data, np.array([[1, 2], [3, 4]], np.uint32), layout)
    pack(data, numbers := [])

    def one(numbers, index):
        replication = Replication(unpack(data, numbers), layout, chance, index)
        drawn = {k: v for k, v in replication.values.items() if isinstance(v, jax.Array)}
        return replication.observations, drawn

    many = jax.jit(jax.vmap(one, (None, 0)))(np.array(numbers, float), np.arange(4000))
    return jax.tree.map(np.asarray, many)


def assert_follows(x, distribution):
    u = distribution.cdf(x)
    if hasattr(distribution.dist, "pmf"):
        u = u - np.random.default_rng(0).random(u.shape) * distribution.pmf(x)
    assert stats.kstest(u.ravel(), "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("table", "distribution"),
    [
        ({"family": "binomial", "trials": 6, "p": 0.3}, stats.binom(6, 0.3)),
        ({"family": "poisson", "exposure": 2, "rate": 1.5}, stats.poisson(3)),
        ({"family": "geometric", "p": 0.2}, stats.nbinom(1, 0.2)),
        ({"family": "categorical", "p": [0.25, 0.5, 0.25]}, stats.binom(2, 0.5)),
        ({"family": "exponential", "rate": 2}, stats.expon(0, 0.5)),
        ({"family": "log_normal", "mu": 0, "sigma": 2}, stats.lognorm(2)),
    ],
)
def test_data_drawn_statistic_first_are_independent_draws(table, distribution):
    x = draw(table | {"n": 3}, padding=2)[0].values[:, :3]
    for column in x.T:
        assert_follows(column, distribution)
    assert np.abs(stats.spearmanr(x).statistic - np.eye(3)).max() < 0.06


def test_contamination_and_censoring_and_no_effect_of_padding():
    table = {"family": "normal", "n": 5, "mu": 0, "sigma": 1, "censor_at": 100}
    table["contamination"] = {"share": 0.2, "family": "normal", "mu": 100, "sigma": 1}
    data, _ = draw(table)
    assert_follows(data.values[data.values < 50], stats.norm())
    assert data.censored.mean() == pytest.approx(0.1, abs=0.008)
    assert np.all(data.censored == (data.values == 100))
    np.testing.assert_allclose(draw(table, padding=3)[0].values[:, :5], data.values, rtol=1e-14)


def test_regression_with_fixed_covariates_and_drawn_coefficients():
    covariates = {"z": ex.Bernoulli(0.5), "a": ex.Normal(10, 1)}
    table = {"family": "linear_regression", "n": 8, "sigma": 2, "covariates": covariates}
    table |= {"coef": ex.Normal([1, 2, 3], 1), "fixed_covariates": True, "offset": [[0, 5]]}
    data, truth = draw(table)
    X = data.known["X"]
    assert np.all(X[0] == X)
    assert np.all((X[..., 0] == 1) & np.isin(X[..., 1], [0, 1]) & (X[..., 2] > 5))
    assert_follows(truth["coef"] - [1, 2, 3], stats.norm())
    assert_follows(data.values - truth["coef"] @ X[0].T - [0, 5] * 4, stats.norm(0, 2))


def test_a_joint_prior_draws_the_truth():
    _, truth = draw({"family": "normal", "n": 2, "prior": ex.NormalInverseGamma(1, 4, 3, 2)})
    assert_follows(truth["sigma"] ** 2, stats.invgamma(3, scale=2))
    assert_follows((truth["mu"] - 1) * 2 / truth["sigma"], stats.norm())
