import numpy as np
import pandas as pd
import pytest
from scipy import stats

import estimax as ex
from estimax import plots
from estimax.report.canvas import render

FLIPS = [1, 1, 0, 1, 1, 0, 1, 1, 0, 1]


def test_prior_likelihood_and_posterior_are_the_textbook_curves():
    lines = plots.posterior_plot(ex.Bernoulli, FLIPS, ex.Beta(5, 5)).axes[0].lines
    for line, (a, b), tolerance in zip(
        lines, [(5, 5), (8, 4), (12, 8)], [1e-9, 1e-3, 1e-9], strict=True
    ):
        x, y = line.get_data()
        np.testing.assert_allclose(y, stats.beta(a, b).pdf(x), tolerance)


def test_the_likelihood_of_one_parameter_among_two_is_its_profile():
    data, prior = np.array([4.0, 5, 7, 8]), ex.NormalInverseGamma(0, 5, 3, 4)
    figure = plots.posterior_plot(ex.Normal, data, prior, parameters="mu")
    mu, height = figure.axes[0].lines[1].get_data()
    profile = np.mean((data - mu[:, None]) ** 2, 1) ** -2
    np.testing.assert_allclose(height / height.max(), profile / profile.max(), 1e-9)


def test_the_update_follows_the_running_counts():
    densities, path = plots.update_plot(ex.Bernoulli, FLIPS).axes
    heads = np.cumsum([0, *FLIPS])
    medians = stats.beta(1 + heads, 1 + np.arange(11) - heads).median()
    np.testing.assert_allclose(path.lines[0].get_ydata(), medians, 1e-9)
    x, last = densities.lines[-1].get_data()
    np.testing.assert_allclose(last, stats.beta(8, 4).pdf(x), 1e-9)


def test_the_qq_plot_of_censored_data_uses_kaplan_meier():
    x, censored = np.array([1, 2, 3, 4, 5, np.nan]), [0, 1, 0, 0, 1, 0]
    density, quantiles = plots.fit_plot(ex.Exponential(0.5), x, censored=censored).axes
    cdf = stats.ecdf(stats.CensoredData([1, 3, 4], right=[2, 5])).cdf.evaluate([0, 1, 3, 4])
    expected = stats.expon(scale=2).ppf((cdf[1:] + cdf[:-1]) / 2)
    np.testing.assert_allclose(quantiles.lines[0].get_xydata(), np.c_[expected, [1, 3, 4]])
    heights, edges, _ = density.patches[0].get_data()
    assert heights @ np.diff(edges) == pytest.approx(cdf[-1])


def test_a_distribution_per_observation_is_shown_by_its_residuals():
    x, rates = np.array([1.0, 2, 3]), np.array([0.1, 0.2, 1])
    residuals = plots.fit_plot(ex.Exponential(rates), x).axes[1].lines[0].get_ydata()
    np.testing.assert_allclose(residuals, stats.norm.ppf(1 - np.exp(-rates * x)))


def test_the_forest_names_groups_and_marks_failures_and_infinite_limits():
    frame = pd.DataFrame(
        {"g": ["$a$", "007", "c"], "parameter": "size", "estimate": [1, 2, np.nan]}
    )
    frame = frame.assign(lower=[0.5, 1, np.nan], upper=[2, np.inf, np.nan])
    figure = plots.forest_plot(frame.assign(status=["OK", "OK", "NO_ESTIMATE"]))
    image, axes = render(figure, "svg").decode(), figure.axes[0]
    assert all(f">{text}</text>" in image for text in ("$a$", "007", "NO_ESTIMATE"))
    assert axes.collections[0].get_segments()[0].tolist() == [[0.5, 0], [2, 0]]
    assert [line.get_ydata().tolist() for line in axes.lines if line.get_marker() == ">"] == [[1]]


def test_a_large_forest_is_ranked_and_thinned():
    estimate = np.random.default_rng(0).normal(size=10_000)
    frame = pd.DataFrame({"g": range(10_000), "parameter": "mu", "estimate": estimate})
    figure = plots.forest_plot(frame.assign(lower=estimate - 1, upper=estimate + 1))
    values, ranks = figure.axes[0].lines[0].get_data()
    assert len(values) == 2000
    np.testing.assert_array_equal(values, np.sort(estimate)[ranks - 1])
