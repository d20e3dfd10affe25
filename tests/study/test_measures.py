"""Tallies, measures and `summarize`, against direct formulas and published figures."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import estimax as ex
from estimax.study.calibration import uniformity_p_value
from estimax.study.measures import measures
from estimax.study.tally import Outcomes, merge, tally


def by_measure(table):
    return table.set_index("measure")[["value", "mcse"]]


def test_measures_follow_their_formulas():
    rng = np.random.default_rng(0)
    t, s = rng.gamma(4, 0.5, 500), rng.uniform(0.5, 1.5, 500)
    found = by_measure(ex.summarize({"estimate": t, "stderr": s}, 1.8, level=0.9))
    lower, upper = stats.norm.interval(0.9, t, s)
    sd, model, root = t.std(ddof=1), np.sqrt(np.mean(s**2)), np.sqrt(500)
    noise, v = (stats.kurtosis(t, fisher=False) - 1) / 2000, np.var(s**2, ddof=1) / 2000
    expected = {
        "empirical_se": (sd, sd * np.sqrt(noise)),
        "model_se": (model, np.sqrt(v) / model),
        "relative_error_se_pct": (
            100 * (model / sd - 1),
            100 * model / sd * np.sqrt(v / model**4 + noise),
        ),
    }
    means = {"bias": t - 1.8, "relative_bias": t / 1.8 - 1, "mse": (t - 1.8) ** 2}
    for name, values in (means | {"width": upper - lower}).items():
        expected[name] = (values.mean(), stats.sem(values))
    rmse = np.sqrt(expected["mse"][0])
    expected["rmse"] = (rmse, expected["mse"][1] / (2 * rmse))
    shares = {"miss_below": upper < 1.8, "miss_above": lower > 1.8, "power": lower * upper > 0}
    for name, events in shares.items():
        expected[name] = (events.mean(), events.std() / root)
    for name, pair in expected.items():
        np.testing.assert_allclose(found.loc[name], pair, rtol=1e-11, err_msg=name)


@given(st.lists(st.integers(0, 300), max_size=6), st.sampled_from([0, 1e3, 1e6]))
def test_merged_parts_equal_the_whole_however_large_the_bias(cuts, bias):
    rng = np.random.default_rng(1)
    t, s = bias + rng.normal(size=300), rng.random(300)
    columns = np.array([np.ones(300), t, s, t - s, t + s, rng.choice([0, 1, 2, 4], 300), s])
    parts = [tally(Outcomes(*part), True, 0) for part in np.split(columns, sorted(cuts), axis=1)]
    whole = tally(Outcomes(*columns), 1.0, 0)
    np.testing.assert_allclose(merge(np.array(parts)), whole, rtol=1e-7)
    spread = measures(merge(np.array(parts)))["empirical_se"][0]
    assert spread == pytest.approx(t[columns[5] < 2].std(ddof=1), rel=1e-10)


def test_an_infinite_estimate_gives_an_infinite_bias():
    ones = np.ones(2)
    parts = [Outcomes(ones, np.array(t), ones, ones, ones, ones) for t in ([1, np.inf], [1.0, 2])]
    found = measures(merge(np.array([tally(part, 1.0, 0) for part in parts])))
    assert found["bias"][0] == found["rmse"][0] == np.inf


def test_failures_are_counted_not_dropped():
    frame = {"b": [1.1, 0.9, 1.3, 1.2, 0.7], "se": [0.1, 0.1, 0.1, 0.2, None]}
    found = by_measure(ex.summarize(frame, truth=1, estimate="b", stderr="se")).value
    wanted = ["valid", "failed", "coverage", "coverage_with_failures"]
    assert found[wanted].tolist() == [4, 1, 0.75, 0.6]


def test_limits_alone_and_closed_intervals():
    frame = {"lo": [1, 2.1, 0, 1.5, 2], "hi": [3, 4, 1.9, 2.5, 2.2]}
    found = by_measure(ex.summarize(frame, truth=2, lower="lo", upper="hi"))
    assert found.loc["coverage"].tolist() == pytest.approx([0.6, 0.21908902300206645])
    assert found.loc[["bias", "model_se"]].isna().all(axis=None)


def test_estimates_alone_have_no_coverage():
    found = by_measure(ex.summarize({"estimate": [1.0, 3.0], "theta": [0, 1]}, "theta")).value
    assert found["bias"] == 1.5
    assert np.isnan(found["coverage"])


def test_misim_matches_rsimsum(reference_dir):
    frame = pd.read_csv(reference_dir / "tables" / "MIsim.csv").sample(frac=1, random_state=0)
    expected = json.loads((reference_dir / "MIsim_summary.json").read_text())["recomputed"]
    table = ex.summarize(
        frame, 0.5, estimate="b", stderr="se", by="method", reference="CC", replication="dataset"
    )
    assert list(table) == ["method", "measure", "value", "mcse"]
    table = table.set_index(["method", "measure"])
    for method, published in expected.items():
        for name, figures in published.items():
            value, mcse = table.loc[method, name]
            assert value == pytest.approx(figures["value"], rel=1e-9, abs=1e-12), name
            if name not in ("empirical_se", "relative_error_se_pct"):
                assert mcse == pytest.approx(figures["mcse"], rel=1e-9, abs=1e-5 * (mcse == 0)), (
                    name
                )


def test_the_reference_is_found_within_each_design():
    frame = pd.DataFrame({"n": np.repeat([5, None], 6), "m": list("aaabbb") * 2})
    frame["estimate"] = [0, 2, 4, 0, 2, 1, 0, 1, 2, 0, 4, 2]
    table = ex.summarize(frame, 1, by=["n", "m"], reference="a")
    gains = table[table.measure == "relative_precision_pct"].value
    assert gains.tolist() == pytest.approx([0, 300, 0, -75])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimate": "B"}, "estimate: 'B' must name exactly one of the columns b, m, s"),
        ({"estimate": "m"}, "must hold numbers"),
        ({"estimate": "b", "stderr": "s"}, "stderr is negative in row 1"),
        ({"estimate": "b", "lower": "s"}, "both lower and upper"),
        ({"estimate": "b", "level": 95}, "such as 0.95"),
        ({"estimate": "b", "by": "m", "reference": "z"}, "reference: 'z'"),
        ({"estimate": "b", "by": "m", "reference": "x"}, "cannot be paired"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        ex.summarize({"b": [1, 2, 3], "m": ["x", "y", "y"], "s": [1, -1, 1]}, 1, **arguments)


def test_uniformity_test_matches_scipy():
    counts = np.random.default_rng(2).poisson(50 + np.outer([0, 1, 3], np.arange(20)))
    expected = stats.chisquare(counts, axis=1).pvalue
    np.testing.assert_allclose(uniformity_p_value(counts), expected, rtol=1e-11)


def test_a_series_of_truths_is_matched_by_label():
    frame = pd.DataFrame({"estimate": [1.0, 2, 3]})
    table = ex.summarize(frame, pd.Series([3.0, 2, 1], index=[2, 1, 0]))
    assert by_measure(table)["value"]["mse"] == 0
    with pytest.raises(ValueError, match="labels of truth"):
        ex.summarize(frame, pd.Series([3.0, 2, 1], index=[5, 1, 0]))
