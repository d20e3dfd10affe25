"""The forms that data come in, and the calls that are malformed."""

import decimal

import hypothesis.extra.numpy as npst
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import estimax as ex

X = np.random.default_rng(0).normal(3, 2, (4, 3, 5))


@pytest.mark.parametrize("axis", [-1, 0, 1, (0, 2), ()])
def test_any_axis_holds_the_observations(axis):
    fit = ex.fit_mle(ex.Normal, X, axis=axis)
    assert_allclose(fit.params["mu"], X.mean(axis))
    assert_allclose(fit.params["sigma"], X.std(axis))
    for array in (fit.params["mu"], fit.stderr["sigma"], fit.loglik, fit.aic, fit.bic):
        assert (type(array), array.dtype, array.shape) == (
            np.ndarray,
            np.float64,
            X.mean(axis).shape,
        )


@pytest.mark.parametrize(
    "data",
    [
        [1, 2, None, 6],
        (1.0, 2.0, np.nan, 6.0),
        jnp.array([1, 2, np.nan, 6]),
        np.array([1, 2, np.nan, 6], ">f8"),
        np.ma.array([1, 2, -99, 6], mask=[0, 0, 1, 0]),
        [np.ma.array([1, 2, -99, 6], mask=[0, 0, 1, 0])],
        pd.Series([1, 2, pd.NA, 6], dtype="Int64"),
        pd.Series([1, 2, None, 6], dtype="float64[pyarrow]"),
        [decimal.Decimal(1), decimal.Decimal(2), None, decimal.Decimal(6)],
    ],
    ids=lambda data: type(data).__name__,
)
def test_containers_and_their_missing_values(data):
    fit = ex.fit_mle("Normal", data)
    assert (fit.params["mu"], fit.n) == (3, 3)


def test_polars_columns():
    frame = pl.DataFrame({"x": [True, None, False, True], "arm": ["b", "a", "a", None]})
    fit = ex.fit_mle(ex.Bernoulli, frame["x"], groups=frame["arm"])
    assert fit.groups.name == "arm"
    assert_array_equal(fit.params["p"], [0, 1, 1])


def test_float64_is_the_default():
    assert ex.fit_mle(ex.Normal, 1e9 + np.array([-1, 1, -1, 1])).params["sigma"] == 1
    assert (
        ex.fit_mle(ex.Poisson, np.array([3_000_000_000, 3_000_000_002])).params["rate"] == 3e9 + 1
    )
    assert jnp.zeros(1).dtype == jnp.float32


def test_keywords_broadcast_over_the_batch():
    k = np.array([[1, 2, 3], [4, 5, 6]])
    for trials in (10, [10, 20, 30], [[10], [20]], 3 * k):
        expected = k.sum(1) / np.broadcast_to(trials, k.shape).sum(1)
        assert_allclose(ex.fit_mle(ex.Binomial, k, trials=trials).params["p"], expected)
    resampled = ex.fit_mle(ex.Normal, [1.0, 2, 6], weights=k)
    assert_allclose(resampled.params["mu"], k @ [1, 2, 6] / k.sum(1))
    assert_array_equal(resampled.n, [6, 15])


def test_empty_batches_and_empty_datasets():
    assert ex.fit_mle(ex.Normal, np.zeros((0, 5))).to_frame("wald").shape == (0, 8)
    with pytest.warns(ex.EstimationWarning, match="2 of 2 datasets failed: 2 NO_ESTIMATE"):
        assert_array_equal(ex.fit_mle(ex.Normal, np.zeros((2, 0))).n, [0, 0])


def test_failures_warn_once_with_counts():
    with pytest.warns(ex.EstimationWarning, match="1 NO_ESTIMATE, 3 INVALID_DATA") as caught:
        fit = ex.fit_mle(ex.Binomial, [1.5, -1, 11, np.nan, 3], trials=10, axis=())
    assert [warning.filename for warning in caught] == [__file__]
    assert fit.params["p"][-1] == 0.3


def test_information_criteria_and_fitted_distribution():
    fit = ex.fit_mle(ex.Multinomial, [[1, 2, 3], [3, 2, 1]])
    assert_allclose([fit.aic, fit.bic], [4 - 2 * fit.loglik, 2 * np.log(2) - 2 * fit.loglik])
    assert fit.distribution.log_prob([[1, 2, 3], [3, 2, 1]]).sum() == pytest.approx(fit.loglik)
    assert_allclose(fit.cov, (np.eye(3) / 3 - 1 / 9) / 12)
    assert ex.fit_mle(ex.Binomial, [3, 5], trials=10).distribution.mean() == 4


@pytest.mark.parametrize(
    ("data", "categories"),
    [
        ([2, 0, 2, 2], None),
        (["c", "a", None, "c", "c"], ["a", "b", "c"]),
        ([30, 10, 30, 30], [10, 20, 30]),
        (pd.Series(list("xzxx"), dtype=pd.CategoricalDtype(list("zyx"))), None),
    ],
)
def test_labels_of_categories(data, categories):
    assert_allclose(
        ex.fit_mle(ex.Categorical, data, categories=categories).params["p"], [0.25, 0, 0.75]
    )


def test_a_label_out_of_range_spoils_only_its_dataset():
    with pytest.warns(ex.EstimationWarning):
        fit = ex.fit_mle(ex.Categorical, [[0, 19, 19], [0, 20, 1], [np.inf, 0, 0]], categories=20)
    assert fit.status.tolist() == [ex.Status.BOUNDARY] + [ex.Status.INVALID_DATA] * 2
    assert fit.params["p"][0, 19] == 2 / 3


@pytest.mark.parametrize(
    ("data", "categories"),
    [
        ([True, False, True, True], None),
        (["Yes", "no", "yes", None, "YES "], None),
        (list("abaa"), ["b", "a"]),
    ],
)
def test_labels_of_flips(data, categories):
    assert ex.fit_mle(ex.Bernoulli, data, categories=categories).params["p"] == 0.75


@given(
    st.lists(npst.arrays(float, st.integers(1, 8), elements=st.floats(-9, 9)), min_size=2),
    st.randoms(),
)
def test_lists_and_shuffled_groups_give_each_datasets_own_fit(datasets, random):
    rows = [(f"g{i:03}", x) for i, data in enumerate(datasets) for x in data]
    random.shuffle(rows)
    labels, values = zip(*rows, strict=True)
    for fit in (
        ex.fit_mle(ex.Normal, [*datasets, np.ones(9)]),
        ex.fit_mle(ex.Normal, values, groups=labels),
    ):
        assert_allclose(
            fit.params["sigma"][: len(datasets)], [x.std() for x in datasets], atol=1e-12
        )
        assert_array_equal(fit.n[: len(datasets)], [len(x) for x in datasets])


def test_very_uneven_groups_need_few_kernels_and_little_padding():
    rng = np.random.default_rng(1)
    groups = rng.permutation(np.r_[np.repeat(np.arange(100_000), 5), np.full(1_000_000, 100_000)])
    x = rng.exponential(size=len(groups))
    fit = ex.fit_mle(ex.Exponential, x, groups=groups)
    assert_allclose(fit.params["rate"], np.bincount(groups) / np.bincount(groups, x))
    buckets = fit._job.buckets
    assert len(buckets) == 2
    assert sum(len(datasets) * width for datasets, width in buckets) < 1.5 * len(x)


def test_a_tidy_frame_has_the_group_labels():
    frame = pd.DataFrame(
        {
            "site": list("bbaab"),
            "year": [2, 2, 1, 1, 1],
            "k": [1, 2, 3, 4, 5],
            "m": [5, 5, 9, 11, 5],
        }
    )
    fit = ex.fit_mle(ex.Binomial, frame.k, trials=frame.m, groups=frame[["site", "year"]])
    table = fit.to_frame()
    assert list(table) == [
        "site",
        "year",
        "parameter",
        "estimate",
        "stderr",
        "lower",
        "upper",
        "n",
        "status",
    ]
    assert table[["site", "year", "estimate", "n", "status"]].to_numpy().tolist() == [
        ["a", 1, 0.35, 2, "OK"],
        ["b", 1, 1.0, 1, "BOUNDARY"],
        ["b", 2, 0.3, 2, "OK"],
    ]
    assert "2 OK, 1 BOUNDARY" in repr(fit)
    assert "0.35 ± 0.11" in repr(fit)


@pytest.mark.parametrize(
    ("model", "data", "options", "message"),
    [
        ("gama", [1], {}, "Did you mean 'gamma'"),
        (ex.Gamma(1, 1), [1], {}, "not an instance"),
        (ex.Binomial, [1], {}, "needs `trials=`"),
        (ex.Normal, [1], {"trials": 3}, "takes no `trials`"),
        (ex.Poisson, [1], {"censored": [True]}, "takes no `censored`"),
        (ex.Binomial, np.ones((2, 3)), {"trials": [5, 5]}, r"trials\[..., None\]"),
        (ex.Normal, X, {"axis": 3}, "axis=3"),
        (ex.Normal, X, {"fixed": {"sd": 1}}, "Choose from"),
        (ex.Normal, X, {"fixed": {"sigma": -1}}, r"fixed\['sigma'\] takes"),
        (ex.Normal, X, {"fixed": {"sigma": [1, 2]}}, "fixed is given for a batch"),
        (ex.Normal, X, {"dtype": "float16"}, "dtype must be"),
        (ex.Normal, X, {"optimizer": "adam"}, "optax optimizer"),
        (ex.Normal, ["1", "x"], {}, "must hold numbers"),
        (ex.Normal, [1j], {}, "real numbers"),
        (ex.Normal, [1, 2], {"groups": [1, 2, 3]}, "one row for each"),
        (ex.Normal, [[1, 2], [3]], {"weights": [[1, 1, 1], [1]]}, r"weights\[0\] has length 3"),
        (ex.Bernoulli, ["cat", "dog"], {}, "categories="),
        (ex.Categorical, [0, 1e12], {}, "the limit is 100,000"),
    ],
)
def test_a_malformed_call_names_the_argument_and_the_remedy(model, data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ex.fit_mle(model, data, **options)
