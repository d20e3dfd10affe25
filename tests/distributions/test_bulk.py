"""Large arrays, which are shared among the cores, give what small ones do."""

import jax
import numpy as np
from scipy import stats

import estimax as ex


def test_a_large_sample_starts_with_a_small_one_and_equals_a_traced_one():
    source = ex.Normal([0, 5, 9], 2)
    large = source.sample(3, (20_001, 7))
    assert large.shape == (20_001, 7, 3)
    assert len(np.unique(large)) == large.size
    np.testing.assert_allclose(large[:5], source.sample(3, (5, 7)), 1e-13, 1e-13)
    with jax.enable_x64():
        traced = jax.jit(lambda seed: source.sample(seed, (20_001, 7)))(3)
    np.testing.assert_allclose(large, traced, 1e-13, 1e-13)


def test_large_arguments_broadcast():
    shapes, levels = np.geomspace(0.1, 1e4, 70_001), np.array([[0.01], [0.9]])
    found = ex.Gamma(shapes, 2).quantile(levels)
    np.testing.assert_allclose(found, stats.gamma.ppf(levels, shapes) / 2, 1e-10)
