"""Data against a fitted distribution: a histogram under the density, and a Q-Q plot."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from estimax.batch.arrays import as_floats
from estimax.distributions.base import Distribution
from estimax.distributions.normal import Normal
from estimax.labels.tables import Table
from estimax.report import canvas
from estimax.report.curves import IDEAL_LINE

STANDARD_NORMAL = Normal(0, 1)  # pyright: ignore[reportArgumentType]
MOST_BARS = 80
MOST_POINTS = 2_000


def fit_plot(
    distribution: Distribution,
    data: Any,
    *,
    weights: Any = None,
    censored: Any = None,
    name: str = "Value",
) -> Figure:
    """One dataset against the distribution fitted to it, with a Q-Q plot. NaN is left out.

    Censored data are shown by their Kaplan-Meier estimate. If the distribution differs from one
    observation to the next, as with `trials` or a regression, the plot shows quantile residuals
    (Dunn and Smyth 1996), which are standard normal when the model is right.
    """
    table = Table.of(data, as_floats, 0)
    x = table.values
    if distribution.support.rank or x.ndim != 1 or distribution.batch_shape not in ((), x.shape):
        raise ValueError(
            "fit_plot takes one dataset of single numbers, and its one distribution; "
            "for several datasets or for vectors, use forest_plot"
        )
    weights = np.broadcast_to(
        table.keyword("weights", 1 if weights is None else weights, as_floats, 0), x.shape
    )
    censored = table.keyword("censored", False if censored is None else censored, as_floats, 0)
    censored = np.broadcast_to(censored.astype(bool), x.shape)
    curve = (
        "Standard normal" if distribution.batch_shape else f"Fitted {distribution.family_name()}"
    )
    if distribution.batch_shape:
        x, distribution, name = _residuals(distribution, x), STANDARD_NORMAL, "Quantile residual"
    used = np.isfinite(x) & (weights > 0)
    values, masses = _masses(x[used], weights[used], censored[used])
    if len(values) == 0 or np.isnan(distribution.quantile(0.5)):
        raise ValueError("there is nothing to plot: the dataset has no estimate")

    figure, (left, right) = canvas.panels(2, size=(3.6, 3.0))
    draw = _draw_counts if distribution.support.integer else _draw_density
    draw(left, distribution, values, masses, weights[used].sum())
    left.set_xlabel(canvas.literal(name))
    left.set_ylim(bottom=0)
    _draw_quantiles(right, distribution, values, masses)
    seen = "Data (Kaplan-Meier)" if censored[used].any() else "Data"
    entries = {
        seen: {"color": canvas.SKY, "linewidth": 6},
        curve: {"color": canvas.RED},
    }
    canvas.add_legend(figure, entries)
    return figure


def _residuals(distribution: Distribution, x: np.ndarray) -> np.ndarray:
    """Normal scores of the CDF. A count's score is spread over its step by a seeded draw."""
    share = distribution.cdf(x)
    if distribution.support.integer:
        step = share - distribution.cdf(x - 1)
        share = share - step * np.random.default_rng(0).random(len(x))
    return np.where(np.isnan(x), np.nan, STANDARD_NORMAL.quantile(np.clip(share, 1e-16, 1 - 1e-16)))


def _masses(x: np.ndarray, weights: np.ndarray, censored: np.ndarray) -> tuple[Any, Any]:
    """The distinct values seen, and their Kaplan-Meier masses: without censoring, their shares."""
    values, index = np.unique(x, return_inverse=True)
    events = np.bincount(index, weights * ~censored, len(values))
    at_risk = np.cumsum(np.bincount(index, weights, len(values))[::-1])[::-1]
    masses = -np.diff(np.cumprod(1 - events / at_risk), prepend=1)
    return values[events > 0], masses[events > 0]


def _bulk(values: np.ndarray, masses: np.ndarray) -> tuple[float, float, float]:
    """The data's range without outliers that would squeeze the rest, and their quartile range."""
    shares = np.cumsum(masses) / masses.sum()
    first, lower, upper, last = values[np.searchsorted(shares, [0.05, 0.25, 0.75, 0.95])]
    reach = 2 * (last - first) or np.inf
    kept = values[(values >= first - reach) & (values <= last + reach)]
    return kept[0], kept[-1], upper - lower


def _draw_density(
    axes: Axes, distribution: Distribution, values: Any, masses: Any, n: float
) -> None:
    low, high, spread = _bulk(values, masses)
    bars = (high - low) * n ** (1 / 3) / (2 * spread) if spread else 10  # Freedman and Diaconis.
    edges = np.histogram_bin_edges([low, high], int(np.clip(bars, 5, MOST_BARS)))
    heights = np.histogram(values, edges, weights=masses)[0] / np.diff(edges)
    axes.stairs(heights, edges, fill=True, color=canvas.SKY)
    margin = 0.08 * (edges[-1] - edges[0])
    support = distribution.support
    grid = np.linspace(
        max(edges[0] - margin, support.lower), min(edges[-1] + margin, support.upper), 402
    )
    density = np.exp(distribution.log_prob(grid[1:-1]))
    axes.plot(grid[1:-1], density, color=canvas.RED)
    axes.set_ylabel("Density")
    axes.set_ylim(0, 1.08 * np.clip(np.nan_to_num(density).max(), heights.max(), 2 * heights.max()))
    _note_outliers(axes, values, masses, low, high)


def _draw_counts(
    axes: Axes, distribution: Distribution, values: Any, masses: Any, _: float
) -> None:
    low, high, _ = _bulk(values, masses)
    step = np.ceil((high - low + 1) / MOST_BARS)
    edges = np.arange(max(0, low - step), high + step + 1, step)
    centres = edges[:-1] + (step - 1) / 2
    axes.bar(
        centres, np.histogram(values, edges - 0.5, weights=masses)[0], 0.85 * step, color=canvas.SKY
    )
    axes.plot(centres, np.diff(distribution.cdf(edges - 1)), "o-", color=canvas.RED, ms=3.5, lw=0.8)
    axes.locator_params("x", integer=True)
    axes.set_ylabel("Probability")
    _note_outliers(axes, values, masses, low, high)


def _note_outliers(axes: Axes, values: Any, masses: Any, low: float, high: float) -> None:
    if beyond := masses[(values < low) | (values > high)].sum():
        canvas.set_title(axes, f"{100 * beyond:.2g}% of the data lie beyond the axis")


def _draw_quantiles(axes: Axes, distribution: Distribution, values: Any, masses: Any) -> None:
    """Each value against the fitted quantile at the middle of its mass."""
    shares = np.cumsum(masses) - masses / 2
    if len(values) > MOST_POINTS:  # Thin the middle, and keep the tails.
        odds = np.linspace(-1, 1, MOST_POINTS) * np.log(len(values))
        kept = np.unique(np.round((len(values) - 1) / (1 + np.exp(odds))).astype(int))
        kept = np.union1d(kept, [0, len(values) - 1])
        values, shares = values[kept], shares[kept]
    axes.plot(distribution.quantile(shares), values, "o", color=canvas.BLUE, ms=3, alpha=0.8, mew=0)
    axes.axline((values[0], values[0]), slope=1, **IDEAL_LINE)
    axes.set(xlabel="Fitted quantile", ylabel="Observed quantile")
