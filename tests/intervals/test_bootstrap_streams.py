"""Each dataset of a batch is resampled with random numbers of its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import estimax as ex
from estimax.batch import bootstraps

RNG = np.random.default_rng(3)
FEW = {"kind": "percentile", "resamples": 39}
COPIES = 2000


def assert_uniform_order_statistic(tails):
    """The least of 39 independent draws leaves a Beta(1, 39) share of their law below it."""
    assert stats.kstest(tails, stats.beta(1, 39).cdf).pvalue > 1e-3


def test_repeated_counts_are_resampled_independently():
    fit = ex.fit_mle(ex.Poisson, np.full(COPIES, 1e6), axis=())
    lower, _ = fit.interval("bootstrap", **FEW)["rate"]
    assert_uniform_order_statistic(stats.poisson.cdf(lower, 1e6))
    assert abs(np.corrcoef(lower[1:], lower[:-1])[0, 1]) < 0.1


@pytest.mark.exhaustive
def test_different_datasets_have_different_parametric_draws():
    x = RNG.normal(size=(COPIES, 5))
    fit = ex.fit_mle(ex.Normal, x)
    lower, _ = fit.interval("bootstrap", parametric=True, **FEW)["mu"]
    assert_uniform_order_statistic(stats.norm.cdf(lower, x.mean(1), x.std(1) / 5**0.5))


@pytest.mark.exhaustive
@pytest.mark.parametrize(("n", "weights"), [(8, None), (60, None), (20, 3)])
def test_the_error_of_sorted_data_averages_out(n, weights):
    x = np.sort(RNG.normal(size=(COPIES, n)))
    fit = ex.fit_mle(ex.Normal, x, weights=weights)
    lower = [fit.interval("bootstrap", seed=seed, **FEW)["mu"][0] for seed in range(30)]
    # Shared random numbers make this share nearly 1.
    assert np.mean(lower, 1).var() < 0.03 * np.var(lower, 0).mean()


@pytest.mark.exhaustive
@pytest.mark.parametrize("parametric", [False, True])
def test_a_result_depends_on_the_dataset_and_its_occurrence_alone(parametric):
    def limits(data):
        found = ex.fit_mle(ex.Exponential, data).interval("bootstrap", parametric=parametric)
        return np.transpose(found["rate"])

    x = RNG.exponential(size=(3, 20))
    first, second = limits(x[[0, 1, 0, 2]]), limits(x[[2, 0, 0, 1]])
    assert_array_equal(first, second[[1, 3, 2, 0]])
    assert (first[0] != first[2]).all()
    pure = ex.pure.interval(ex.Exponential, x[0], "bootstrap", parametric=parametric)
    assert_allclose(np.array(pure["rate"]), first[0], 1e-12)


@pytest.mark.exhaustive
def test_padding_changes_nothing():
    x = [RNG.exponential(size=n) for n in (9, 16, 17, 30)]
    together = np.transpose(ex.fit_mle(ex.Exponential, x).interval("bootstrap")["rate"])
    for index in (1, 2):
        alone = ex.fit_mle(ex.Exponential, x[index]).interval("bootstrap")["rate"]
        assert_allclose(together[index], alone, 1e-12)


@pytest.mark.exhaustive
@pytest.mark.parametrize("parametric", [False, True])
def test_a_bootstrap_in_blocks_gives_the_same_limits(monkeypatch, parametric):
    x = [RNG.exponential(size=n) for n in (20, 23)]
    fit = ex.fit_mle(ex.Normal, [x[0], x[1], x[0]], fixed={"sigma": [1, 2, 1]})

    def limits():
        if parametric:
            return fit.derive(lambda p: p["mu"] * p["sigma"], "bootstrap", parametric=True)
        return fit.interval("bootstrap")["mu"]

    whole = limits()
    monkeypatch.setattr(bootstraps, "_LONG", 0)
    monkeypatch.setattr(bootstraps, "_BLOCK", 2**14)
    assert_allclose(limits(), whole, 1e-12)
