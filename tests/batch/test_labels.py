"""Series and frames are matched by label, or refused with the cause."""

import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import estimax as ex

exhaustive = pytest.mark.exhaustive
RNG = np.random.default_rng(0)
LONG = pd.DataFrame(
    {"one": 1.0, "x": RNG.normal(size=12), "w": RNG.integers(1, 5, 12), "arm": list("ab") * 6},
    index=list("lkjihgfedcba"),
).assign(y=lambda frame: 2 + 0.5 * frame.x + RNG.normal(size=12), k=RNG.poisson(5, 12))
DESIGN = LONG[["one", "x"]]
COEF = np.linalg.lstsq(DESIGN, LONG.y)[0]
ARM_SUMS = LONG.groupby("arm").k.sum().to_numpy()
WIDE = pd.DataFrame([[1, 2, 3], [4, 6, 9]], ["north", "south"], ["t0", "t1", "t2"])
COUNTS = pd.DataFrame({"red": [1, 0], "green": [2, 3], "blue": [6, 8]})
BIG = 2**53


def by_arm(a, b):
    """Listed in the reverse of the groups' order."""
    return pd.Series({"b": b, "a": a})


def rates(*arguments, **options):
    return ex.fit_mle(ex.Poisson, *arguments, **options).params["rate"]


def arm_posterior(prior):
    return ex.posterior(ex.Poisson, LONG.k, prior, groups=LONG.arm)


@exhaustive
@settings(max_examples=10)
@given(st.lists(st.permutations(range(12)), min_size=4, max_size=4))
def test_rows_in_any_order_give_the_same_regressions(orders):
    y, X, w, arm = (
        x.iloc[order] for x, order in zip([LONG.y, DESIGN, LONG.w, LONG.arm], orders, strict=True)
    )
    fit = ex.fit_mle("linear_regression", y, X=X, weights=w, groups=arm)
    for coef, (_, part) in zip(fit.params["coef"], LONG.groupby("arm"), strict=True):
        assert_allclose(coef, np.polyfit(part.x, part.y, 1, w=part.w**0.5)[::-1])


def test_identical_indexes_may_repeat():
    twice = pd.concat([LONG, LONG])
    assert_allclose(rates(twice.k, groups=twice.arm), ARM_SUMS / 6)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (LONG.k, {"weights": LONG.w.reset_index(drop=True)}, r"weights .* lacks \['l'"),
        (LONG.k[:6], {"exposure": LONG.w}, r"also has \['f'"),
        (LONG.k, {"groups": LONG.arm.rename({"a": "b"})}, r"groups .* \['b'\] repeat"),
        (LONG.k.to_numpy(), {"weights": LONG.w, "groups": LONG.arm[::-1]}, "have no labels"),
        (LONG.k, {"groups": LONG.arm, "start": {"rate": pd.Series({"a": 1})}}, r"lacks \['b'\]"),
        (pd.DataFrame(np.eye(2)), {"weights": pd.Series([1, 2])}, "could go along"),
        (np.eye(2), {"weights": pl.DataFrame({"w": [1, 2]})}, "could go along"),
        ([[10, 10], [10, 10]], {"exposure": [1, 100]}, "one value per dataset"),
    ],
)
def test_what_cannot_be_matched_is_refused(data, options, cause):
    with pytest.raises(ValueError, match=cause):
        rates(data, **options)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_of_one_column_is_that_column(make):
    k, w = (make({name: LONG[name].to_numpy()}) for name in "kw")
    for data in (k, LONG.k.to_numpy()):
        assert_allclose(rates(data, weights=w), np.average(LONG.k, weights=LONG.w), strict=True)
    assert rates(k, axis=0).shape == (1,)


@exhaustive
def test_a_series_goes_along_the_axis_of_a_frame_that_has_its_labels():
    by_site, by_time = pd.Series({"south": 10, "north": 2}), pd.Series({"t2": 1, "t0": 2, "t1": 3})
    for exposure in (by_site, by_site.to_frame()):
        assert_allclose(rates(WIDE, exposure=exposure), [1, 19 / 30])
        assert_allclose(rates(WIDE.T, exposure=exposure, axis=0), [1, 19 / 30])
    assert_allclose(rates(WIDE, weights=by_time), np.average(WIDE, 1, [2, 3, 1]))
    assert_allclose(rates(WIDE, weights=WIDE.iloc[::-1, ::-1]), (WIDE**2).sum(axis=1) / [6, 19])


def test_a_number_for_each_listed_dataset_means_the_same_at_any_lengths():
    for data in ([[10, 10], [10, 10, 10]], [[10, 10, 10], [10, 10, 10]]):
        for exposure in ([1, 100], [[1], [100]], pd.DataFrame({"t": [1, 100]})):
            assert_allclose(rates(data, exposure=exposure), [10, 0.1])
    assert_allclose(rates([[10, 10], [10, 10]], exposure=[[1, 100]]), [20 / 101] * 2)


@pytest.mark.parametrize("cut", [5, 6])
def test_listed_series_are_matched_in_pairs(cut):
    parts = [LONG[:cut], LONG[cut:]]
    found = rates([part.k for part in parts], weights=[part.w[::-1] for part in parts])
    assert_allclose(found, [np.average(part.k, weights=part.w) for part in parts])


def test_a_series_of_datasets_has_labels():
    datasets = LONG.groupby("arm").k.apply(list)
    assert_allclose(rates(datasets, exposure=by_arm(1, 100)), ARM_SUMS / [6, 600])


def test_each_group_gets_its_own_prior():
    expected = (ARM_SUMS + np.array([1, 50])) / [8, 9]
    shape, rate = by_arm(1, 50), by_arm(2, 3)
    for prior in (
        ex.Gamma(shape, rate),
        ex.Gamma(shape, rate.sort_index()),
        ex.Gamma(shape.to_frame(), [3, 2]),
        ex.Gamma(shape.reindex(["c", "b", "a"], fill_value=7), rate.reindex(list("abc")).fillna(1)),
        ex.Gamma(pd.Series([1, 50]), [2, 3]),
    ):
        assert_allclose(arm_posterior({"rate": prior}).mean()["rate"], expected)
    with pytest.raises(ValueError, match=r"the prior's shape .* lacks \['b'\]"):
        arm_posterior(ex.Gamma(pd.Series({"a": 1, "c": 2}), 1))


def test_datasets_without_labels_take_those_of_their_prior():
    post = ex.posterior(ex.Poisson, WIDE.to_numpy(), ex.Gamma(by_arm(1, 100), 1))
    assert_array_equal(post.update([10], groups=["a"]).distribution.shape, [106, 30])
    with pytest.raises(ValueError, match="have no labels to match"):
        ex.fit_map(
            ex.Poisson,
            WIDE.to_numpy(),
            ex.Gamma(by_arm(1, 2), 1),
            start={"rate": by_arm(1, 2)[::-1]},
        )


def test_a_distribution_matches_its_fields_and_its_points():
    normal = ex.Normal(by_arm(0, 10), by_arm(1, 2).sort_index())
    assert_array_equal(normal.sigma, [2, 1])
    assert_allclose(normal.cdf(by_arm(0, 10).sort_index()), 0.5)


@exhaustive
def test_fixed_values_follow_groups_of_several_columns_and_rows_of_a_frame():
    groups = LONG[["arm"]].assign(half=np.arange(12) // 6)
    sigma = pd.Series([4.0, 3, 2, 1], pd.MultiIndex.from_product([[1, 0], ["b", "a"]]))
    sigma = sigma.rename_axis(["half", "arm"])
    fit = ex.fit_mle(ex.Normal, LONG.y, groups=groups, fixed={"sigma": sigma})
    assert_array_equal(fit.params["sigma"], [1, 3, 2, 4])
    fit = ex.fit_mle(ex.Normal, WIDE, fixed={"sigma": pd.Series({"south": 2, "north": 1})})
    assert_array_equal(fit.params["sigma"], [1, 2])


@exhaustive
def test_null_values_and_bounds_follow_the_groups():
    means = by_arm(*ARM_SUMS / 6)
    test = ex.fit_mle(ex.Poisson, LONG.k, groups=LONG.arm).likelihood_ratio_test({"rate": means})
    assert_allclose(test.statistic, 0, atol=1e-9)
    post = arm_posterior(ex.Gamma(1, 1))
    assert_allclose(post.probability("rate", above=by_arm(0, 1e3)), [1, 0], atol=1e-12)
    assert_array_equal(post.marginals()["rate"].cdf(by_arm(0, np.inf)), [0, 1])
    assert_array_equal(post.predictive.cdf(by_arm(3, 9)), post.predictive.cdf([3, 9]))
    assert_allclose(post.predictive.mean(exposure=by_arm(1, 9)), (ARM_SUMS + 1) / 7 * [1, 9])


def test_predictions_match_columns_and_rows():
    fit = ex.fit_mle("linear_regression", LONG.y, X=DESIGN)
    swapped, expected = DESIGN[["x", "one"]], DESIGN.to_numpy() @ COEF
    for X in (swapped, pl.from_pandas(swapped), pd.DataFrame(DESIGN.to_numpy())):
        assert_allclose(fit.predict(X=X).mean(), expected)
    assert_allclose(fit.predict(X=swapped.iloc[0]).mean(), expected[:1])
    assert_allclose(fit.predict(X=swapped, offset=LONG.w[::-1]).mean(), expected + LONG.w)
    assert_allclose(fit.distribution.cdf((DESIGN @ COEF)[::-1]), 0.5)
    with pytest.raises(ValueError, match=r"X .* lacks \['x'\]"):
        fit.predict(X=LONG[["one", "w"]])


@exhaustive
def test_a_regressions_prior_update_and_predictive_match_coefficients():
    mu, cov = np.array([1.0, -2]), np.array([[2, 0.3], [0.3, 0.1]])
    precision = np.linalg.inv(cov) + DESIGN.T @ DESIGN
    expected = np.linalg.solve(precision, np.linalg.solve(cov, mu) + DESIGN.T @ LONG.y)
    table = pd.DataFrame(cov, DESIGN.columns, DESIGN.columns)
    prior = ex.MultivariateNormal(pd.Series(mu, DESIGN.columns)[::-1], table)
    swapped = DESIGN[["x", "one"]]
    post = ex.posterior("linear_regression", LONG.y[:6], prior, X=DESIGN[:6], fixed={"sigma": 1})
    post = post.update(LONG.y[6:], X=swapped[6:][::-1])
    assert_allclose(post.mean()["coef"], expected)
    assert post.categories == ["one", "x"]
    assert_allclose(np.mean(post.predictive_interval(X=swapped), 0), DESIGN @ expected)


@exhaustive
def test_coefficients_are_matched_in_fixed_values_priors_and_nulls():
    coef = pd.Series(COEF, DESIGN.columns)[::-1]
    fit = ex.fit_mle("linear_regression", LONG.y, X=DESIGN, fixed={"coef": coef})
    assert_array_equal(fit.params["coef"], COEF)
    prior = ex.NormalInverseGamma(coef, pd.Series({"one": 1, "x": 9}), 2, 2)
    post = ex.posterior("linear_regression", LONG.y, prior, X=DESIGN)
    assert_allclose(post.mean()["coef"], COEF)
    fit = ex.fit_mle("linear_regression", LONG.y, X=DESIGN)
    assert fit.likelihood_ratio_test({"coef": coef}).statistic == pytest.approx(0, abs=1e-9)


@exhaustive
def test_the_covariates_of_an_own_model_are_matched():
    model = ex.CustomModel(
        lambda y, X, w, coef: -0.5 * w * (y - X @ coef) ** 2,
        {"coef": ex.vector("X")},
        start={"coef": [0, 0]},
    )
    fit = ex.fit_mle(model, LONG.y, X=DESIGN[::-1], w=LONG.w.sort_values())
    coef = np.polyfit(LONG.x, LONG.y, 1, w=LONG.w**0.5)[::-1]
    assert_allclose(fit.params["coef"], coef, 1e-6)
    later = fit.predict(X=DESIGN[["x", "one"]], w=LONG.w[::-1])
    assert_allclose(later.log_prob(LONG.y[::-1]).sum(), fit.loglik)


@exhaustive
def test_a_frame_of_counts_follows_the_categories():
    order = ["blue", "red", "green"]
    fit = ex.fit_mle(ex.Multinomial, COUNTS, categories=order)
    assert fit.categories == order
    assert_allclose(fit.params["p"], [0.7, 0.05, 0.25])
    assert fit.distribution.log_prob(COUNTS, trials=[9, 11]).sum() == pytest.approx(fit.loglik)
    with pytest.raises(ValueError, match=r"lacks \['pink'\]"):
        ex.fit_mle(ex.Multinomial, COUNTS, categories=["blue", "red", "pink"])


@exhaustive
def test_priors_and_updates_follow_the_categories():
    prior = ex.Dirichlet(pd.Series({"blue": 30, "green": 20, "red": 10}))
    post = ex.posterior(ex.Multinomial, COUNTS, prior).update(COUNTS.iloc[:, ::-1])
    assert_array_equal(post.distribution.alpha, [12, 30, 58])
    post = ex.posterior(ex.Categorical, ["red", "red", "green", "blue"], prior)
    post = post.update(["red", "red"], categories=["red", "green", "blue"])
    assert_array_equal(post.distribution.alpha, [31, 21, 14])


@pytest.mark.parametrize("method", [None, pytest.param("numerical", marks=exhaustive)])
def test_an_update_matches_datasets(method):
    post = ex.posterior(ex.Poisson, WIDE, ex.Gamma(1, 1), method=method)
    post = post.update(WIDE[["t2"]][::-1]).update([100], groups=["south"])
    assert_allclose(post.mean()["rate"], [10 / 5, 129 / 6], 1e-4)


def test_an_update_refuses_labels_that_it_cannot_place():
    with pytest.raises(ValueError, match=r"groups=data\.index"):
        arm_posterior(ex.Gamma(1, 1)).update(by_arm(1, 2))
    with pytest.raises(ValueError, match="which the earlier data did not"):
        ex.posterior(ex.Poisson, WIDE.to_numpy(), ex.Gamma(1, 1)).update([1, 2], groups=["b", "a"])


@exhaustive
def test_evidences_of_datasets_in_another_order_are_refused():
    first, second = (ex.posterior(ex.Poisson, x, ex.Gamma(1, 1)) for x in (WIDE, WIDE[::-1]))
    with pytest.raises(ValueError, match="another order"):
        ex.bayes_factor(first, second)


@exhaustive
def test_the_classifier_matches_features_rows_and_classes():
    words = pd.DataFrame({"win": [1, 1, 1, 0, 0], "dear": [0, 0, 1, 1, 1]})
    kinds = pd.Series(["spam"] * 3 + ["ham"] * 2)
    odds = pd.Series({"spam": 1, "ham": 3})
    classifier = ex.BayesClassifier(ex.Bernoulli, words, kinds[::-1], class_prior=odds)
    joint = np.array([3 * 1 / 4 * 1 / 4, 4 / 5 * 3 / 5])
    new = pd.DataFrame({"dear": [0], "win": [1]})
    assert_allclose(classifier.probabilities(new), [joint / joint.sum()])
    assert classifier.predict(new.iloc[0]) == "spam"
    with pytest.raises(ValueError, match=r"the features: .* lacks \['win'\]"):
        classifier.predict(new.rename(columns={"win": "won"}))


def test_one_hot_rows_are_asked_for():
    rows = np.eye(3)[[2, 0, 2, 2]]
    for call in (
        lambda: ex.fit_mle(ex.Categorical, rows),
        lambda: ex.posterior(ex.Categorical, [0, 1, 2]).update(rows),
        lambda: ex.BayesClassifier(ex.Categorical, rows, list("aabb")),
    ):
        with pytest.raises(ValueError, match=r"one_hot=True.*one_hot=False"):
            call()
    for data in (rows, rows.astype(bool), pd.DataFrame(rows, columns=list("abc"))):
        assert_allclose(ex.fit_mle(ex.Categorical, data, one_hot=True).params["p"], [0.25, 0, 0.75])
    for options in ({"one_hot": False}, {"categories": [0, 1]}):
        fit = ex.fit_mle(ex.Categorical, rows, **options)
        assert_allclose(fit.params["p"], [[2 / 3, 1 / 3]] * 4)


@exhaustive
def test_one_hot_rows_in_the_other_calls():
    frame = pd.get_dummies(pd.Series(list("cacb")))
    post = ex.posterior(ex.Categorical, frame, one_hot=True).update(frame[["c", "b", "a"]])
    assert post.categories == list("abc")
    assert_array_equal(post.update(["a"], one_hot=False).distribution.alpha, [4, 3, 5])
    classifier = ex.BayesClassifier(ex.Categorical, frame, list("xyxy"), one_hot=True)
    assert_array_equal(classifier.predict(frame[["c", "b", "a"]]), list("xyxy"))
    with jax.enable_x64():
        fit = jax.jit(lambda rows: ex.pure.fit_mle(ex.Categorical, rows, one_hot=True))
        assert_allclose(fit(frame.to_numpy(float)).params["p"], [0.25, 0.25, 0.5])
    with pytest.warns(ex.EstimationWarning, match="INVALID_DATA"):
        ex.fit_mle(ex.Categorical, [[1, 1, 0], [0, 0, 1]], one_hot=True)


@exhaustive
def test_the_pure_functions_match_labels():
    fit = ex.pure.fit_mle("linear_regression", LONG[["y"]], X=DESIGN[::-1])
    assert_allclose(fit.params["coef"], COEF)
    prior = ex.Dirichlet(pd.Series({"blue": 30, "green": 20, "red": 10}))
    post = ex.pure.posterior(ex.Multinomial, COUNTS, prior)
    assert_array_equal(post.term.distribution.alpha, [11, 25, 44])
    found = ex.log_likelihood(ex.Exponential(2), LONG.k, weights=LONG.w[::-1])
    assert found == pytest.approx(LONG.w @ (np.log(2) - 2 * LONG.k))
    found = ex.log_likelihood(ex.Exponential(pd.Series({"south": 1, "north": 2})), WIDE)
    assert_allclose(found, [-19, 3 * np.log(2) - 12])


@pytest.mark.parametrize(
    "make",
    [
        list,
        pl.Series,
        pa.array,
        lambda x: pa.chunked_array([x]),
        lambda x: pl.DataFrame({"id": x}),
        lambda x: pd.Series(x, dtype="Int64"),
        lambda x: pd.array(x, dtype="UInt64"),
        lambda x: pd.Series(x, dtype="int64[pyarrow]"),
        lambda x: pd.Series(x, dtype="Int64").astype("category"),
        lambda x: np.ma.masked_equal([label or 0 for label in x], 0),
    ],
)
def test_large_whole_labels_stay_apart_beside_a_missing_one(make):
    labels = make([BIG + 1, BIG, None, BIG + 1])
    post = ex.posterior(ex.Poisson, [1, 2, 4, 8], ex.Gamma(1, 1), groups=labels)
    assert post.groups[:2].tolist() == [BIG, BIG + 1]
    assert_array_equal(post.update([16], groups=[BIG + 1]).distribution.shape, [3, 26, 5])
    fit = ex.fit_mle(ex.Categorical, labels, categories=[BIG, BIG + 1])
    assert_allclose(fit.params["p"], [1 / 3, 2 / 3])
