"""No result changes because an array was changed after the call."""

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import estimax as ex
from estimax.batch import datasets
from estimax.batch.checksum import checksum
from estimax.models.observations import Observations

exhaustive = pytest.mark.exhaustive
CHECKSUM = jax.jit(checksum)


@pytest.fixture
def read_in_place(monkeypatch):
    """Small arrays are treated as large ones are."""
    monkeypatch.setattr(datasets, "MOST_COPIED_BYTES", 0)


def overwrite(*trees):
    for array in jax.tree.leaves(trees):
        array[...] = 3


def regression():
    rng = np.random.default_rng(0)
    return rng.normal(size=12), np.column_stack([np.ones(12), rng.normal(size=12)])


def test_editing_what_a_fit_hands_out_changes_nothing_later():
    x = np.array([1.0, 2, 6])
    fit = ex.fit_mle(ex.Normal, x)
    overwrite(fit.params, fit.stderr, fit.loglik, fit.n, fit.status)
    assert fit.params["sigma"] == 3
    assert fit.distribution.sigma == fit.predict().sigma == pytest.approx(x.std())
    assert_allclose(fit.interval()["mu"], stats.t.interval(0.95, 2, 3, stats.sem(x)))
    assert fit.aic == pytest.approx(4 - 2 * stats.norm.logpdf(x, 3, x.std()).sum())


def test_editing_a_posteriors_inputs_or_results_changes_nothing_later():
    mu, sigma, x = np.zeros(2), np.ones(2), np.array([[2.0], [4]])
    prior = ex.Normal(mu, 1)
    overwrite(mu)
    post = ex.posterior(ex.Normal, x, prior, fixed={"sigma": sigma})
    overwrite(prior, sigma, x, post.distribution, post.log_evidence, post.n, post.status)
    assert_allclose(post.predictive.mean(), [1, 2])
    later = post.update([[1], [2]])
    assert_allclose(later.mean()["mu"], [1, 2])
    assert_array_equal(later.n, 2)
    joint = stats.multivariate_normal([0, 0], np.eye(2) + 1)
    assert_allclose(later.log_evidence, joint.logpdf([[2, 1], [4, 2]]))


@exhaustive
def test_a_numerical_posterior_and_a_map_keep_their_prior():
    prior = {"rate": ex.Gamma(np.array([2.0]), 1)}
    post = ex.posterior(ex.Poisson, [4, 6], prior, method="numerical")
    fit, unedited = (ex.fit_map(ex.Poisson, [4, 6], x) for x in (prior, ex.Gamma([2], 1)))
    overwrite(prior)
    prior["rate"] = ex.Gamma(50, 1)
    assert_allclose(post.mode()["rate"], 11 / 3)
    assert_allclose(post.update([8]).mean()["rate"], 20 / 4, 1e-4)
    assert_array_equal(fit.interval("profile")["rate"], unedited.interval("profile")["rate"])


def test_small_data_are_copied():
    y, X = regression()
    expected = X @ np.linalg.lstsq(X, y)[0]
    fit = ex.fit_mle("linear_regression", y, X=X)
    overwrite(y, X)
    assert_allclose(fit.distribution.mean(), expected)


@exhaustive
def test_a_changed_large_design_is_an_error(read_in_place):
    y, X = regression()
    fit = ex.fit_mle("linear_regression", y, X=X)
    X[5, 1] = np.nextafter(X[5, 1], 9)
    for later in (lambda: fit.distribution, lambda: fit.interval("sandwich")):
        with pytest.raises(RuntimeError, match="changed after the fit"):
            later()


@exhaustive
def test_shuffled_groups_and_their_design_may_be_reused(read_in_place):
    (y, X), groups = regression(), np.arange(12) % 2
    expected = np.empty(12)
    for rows in (groups == 0, groups == 1):
        expected[rows] = X[rows] @ np.linalg.lstsq(X[rows], y[rows])[0]
    fit = ex.fit_mle("linear_regression", y, X=X, groups=groups)
    overwrite(y, X, groups)
    assert_allclose(fit.distribution.mean(), expected)


@pytest.mark.parametrize(
    ("before", "after"),
    [([1, 3, 2], [2, 2, 2]), ([1, 3, 2], [3, 1, 2]), ([0, 0, 0], [0, 0, 1])],
    ids=["the same sum", "another order", "a boundary"],
)
def test_any_change_to_large_data_is_an_error(read_in_place, before, after):
    x = np.array(before, float)
    fit = ex.fit_mle(ex.Poisson, x)
    x[:] = after
    with pytest.raises(RuntimeError, match="changed after the fit"):
        fit.interval("sandwich")


@pytest.mark.parametrize("dtype", [bool, np.int8, np.int64, np.float32, float])
@given(st.lists(st.lists(st.integers(-2, 2), min_size=8, max_size=8), min_size=2, max_size=2))
def test_only_equal_data_have_equal_checksums(dtype, rows):
    first, second = np.array(rows).astype(dtype)
    for other in (second, first[::-1], np.where(first, -1.0 * first, 0).astype(dtype)):
        with jax.enable_x64():
            sums = [int(CHECKSUM(Observations(x[:4], x[4:]))) for x in (first, other)]
        assert (sums[0] == sums[1]) == np.array_equal(first, other)
