"""The samplers against SciPy's distributions. Each kernel is compiled once and shared."""

from functools import cache

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from estimax.numerics import random
from estimax.numerics.random.streams import splitmix64

pytestmark = pytest.mark.usefixtures("x64")
REPLICATIONS, LENGTH = 2000, 100


@cache
def kernel(sampler):
    def tile(seed, *params):
        keys = random.child_key(jax.random.key(seed), np.arange(REPLICATIONS))
        return jax.vmap(lambda key: sampler(key, *params, (LENGTH,)))(keys)

    return jax.jit(tile)


def draws(sampler, *params, seed=1):
    return np.asarray(kernel(sampler)(seed, *(np.asarray(value, float) for value in params)))


def assert_uniform(u):
    counts, _ = np.histogram(u, 200, (0, 1))
    assert counts.sum() == u.size
    assert stats.chisquare(counts).pvalue > 1e-4


def assert_counts_follow(counts, distribution):
    edges = np.unique(distribution.ppf([1e-4, 1e-3, *np.linspace(0.01, 0.99, 50), 0.999, 0.9999]))
    expected = np.diff([0, *distribution.cdf(edges), 1]) * counts.size
    observed = np.bincount(np.searchsorted(edges, counts.ravel()), minlength=len(expected))
    assert observed[expected == 0].sum() == 0
    assert stats.chisquare(observed[expected > 0], expected[expected > 0]).pvalue > 1e-4


def test_splitmix_matches_integer_arithmetic():
    state, expected = 1234567, []
    for _ in range(3):
        z = state = (state + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        expected.append(z ^ z >> 31)
    assert splitmix64(np.uint64(1234567), np.arange(3)).tolist() == expected
    assert expected[0] == 6457827717110365317


def test_uniform_draws_are_independent_along_draws_replications_and_seeds():
    u = draws(random.uniform)
    assert 0 < u.min() < u.max() < 1
    for other in (np.roll(u, 1, 0), np.roll(u, 1, 1), draws(random.uniform, seed=2)):
        assert_uniform((np.floor(u * 10) + other) / 10)


def test_normal_and_exponential():
    assert_uniform(special.ndtr(draws(random.normal)))
    assert_uniform(np.exp(-draws(random.exponential)))


@pytest.mark.parametrize("a", [0.05, 0.5, 1, 2.5, 40, 1e5])
def test_gamma(a):
    assert_uniform(special.gammainc(a, np.exp(draws(random.log_gamma, a))))


def test_gamma_at_extreme_shapes():
    assert_uniform(np.exp(1e-6 * draws(random.log_gamma, 1e-6)))
    assert_uniform(special.ndtr((draws(random.log_gamma, 1e15) - np.log(1e15)) * 1e15**0.5))


@pytest.mark.parametrize("rate", [0.01, 1, 9.5, 31.9, 32, 100.5, 1e4, 1e8])
def test_poisson(rate):
    assert_counts_follow(draws(random.poisson, rate), stats.poisson(rate))


def test_huge_counts_keep_their_spread_and_their_last_digit():
    for counts, mean, variance in [
        (draws(random.poisson, 1e15), 1e15, 1e15),
        (draws(random.binomial, 1e15, 0.25), 2.5e14, 1.875e14),
    ]:
        assert_uniform(special.ndtr((counts - mean) / variance**0.5))
        assert np.mean(counts % 2) == pytest.approx(0.5, abs=0.005)


@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.3), (20, 0.95), (63, 0.5), (64, 0.5), (500, 0.7), (1e9, 1e-8), (3e9, 0.4)]
)
def test_binomial(n, p):
    assert_counts_follow(draws(random.binomial, n, p), stats.binom(int(n), p))


@given(st.integers(0, 10**12), st.floats(0, 1))
def test_binomial_stays_in_its_support(n, p):
    counts = draws(random.binomial, n, p)
    assert np.all((counts >= 0) & (counts <= n) & (counts % 1 == 0))


def test_multinomial():
    p = [0.2, 0, 0.5, 0.3, 0]
    counts = draws(random.multinomial, 200, p)
    assert np.all(counts.sum(-1) == 200)
    assert not counts[..., [1, 4]].any()
    assert_counts_follow(counts[..., 3], stats.binom(200, 0.3))
    assert_counts_follow(counts[..., 0] + counts[..., 3], stats.binom(200, 0.5))
    assert np.isnan(draws(random.multinomial, 200, [0.2, 0.2, 0.2, 0.2, 0.3])).all()


def test_degenerate_and_invalid_parameters():
    assert not draws(random.poisson, 0).any()
    assert not draws(random.binomial, 7, 0).any()
    assert np.all(draws(random.binomial, 7, 1) == 7)
    for bad in (-1, np.nan, np.inf):
        assert np.isnan(draws(random.poisson, bad)).all()
        assert np.isnan(draws(random.log_gamma, bad)).all()
        assert np.isnan(draws(random.binomial, bad, 0.5)).all()
        assert np.isnan(draws(random.binomial, 5, bad)).all()
    assert np.isnan(draws(random.binomial, 1.5, 0.5)).all()


@pytest.mark.parametrize("sampler", [random.poisson, random.log_gamma])
def test_a_draw_ignores_the_shape_and_its_neighbours(sampler):
    key = random.child_key(jax.random.key(1), 17)
    alone = jax.jit(sampler, static_argnums=2)(key, np.array([3, 50, np.nan, 3]), (4,))
    expected = [draws(sampler, 3)[17, 0], draws(sampler, 50)[17, 1], draws(sampler, 3)[17, 3]]
    np.testing.assert_allclose(np.asarray(alone)[[0, 1, 3]], expected, rtol=1e-13)


def test_keys():
    children = jax.random.key_data(random.child_key(jax.random.key(0), np.array([5, 2**32 + 5])))
    assert children[0].tolist() != children[1].tolist()
    assert random.uniform(jax.random.PRNGKey(3)) == random.uniform(jax.random.key(3))
    with jax.enable_x64(False), pytest.raises(RuntimeError, match="64-bit"):
        random.uniform(jax.random.key(0))
