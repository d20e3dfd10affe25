"""Plots of a study's single replications: the zip plot and the rank histogram."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from estimax.report import canvas, design
from estimax.report.curves import IDEAL_LINE, draw_ideals
from estimax.report.design import Where

if TYPE_CHECKING:
    from estimax.study.results import StudyResults

Z_99 = 2.576


def zip_plot(results: StudyResults, where: Where | None = None) -> Figure:
    """The first replications' intervals, ranked by how near they come to missing the truth.

    For an interval that has the right coverage, the misses begin at the dashed line (Morris,
    White and Crowther 2019). The rank is that of the error over the distance from the estimate to
    the limit on the truth's side, which for a Wald interval is the rank of |z|.
    """
    if results.sample is None:
        raise ValueError("a zip plot needs replications: an exact or many-celled study keeps none")
    rows = design.select(results.sample, where).dropna(subset=["truth", "lower", "upper"])
    figure, parts, note = _panels(results, rows, (2.5, 2.3), sharey=True)
    for axes, part in parts:
        lower, upper, error = (
            (part[column] - part["truth"]).to_numpy() for column in ("lower", "upper", "estimate")
        )
        misses = (lower > 0) | (upper < 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            nearness = np.nan_to_num(abs(error / (error - np.where(error > 0, lower, upper))))
        order = np.lexsort((nearness, misses))
        limits = np.concatenate([lower, upper, [0]])
        reach = 1.1 * np.quantile(abs(limits[np.isfinite(limits)]), 0.99) or 1
        lower, upper = np.clip([lower[order], upper[order]], -reach, reach)
        centile = 100 * (np.arange(len(part)) + 0.5) / len(part)
        colours = np.where(misses[order], canvas.RED, canvas.SKY).tolist()
        thickness = np.clip(120 / len(part), 0.4, 2)
        axes.hlines(centile, lower, upper, colours, linewidth=thickness, rasterized=True)
        axes.axvline(0, color=canvas.INK, linewidth=0.8)
        draw_ideals(axes.axhline, 100 * design.ideal_values(results, part[:1], "coverage"))
        axes.set(xlim=(-reach, reach), ylim=(0, 100.5))
    canvas.set_labels(figure, f"Interval minus truth{note}", "Centile")
    canvas.add_legend(figure, {"Covers": {"color": canvas.SKY}, "Misses": {"color": canvas.RED}})
    return figure


def rank_histogram(results: StudyResults, where: Where | None = None) -> Figure:
    """Where the truth falls in its posterior, over replications with the truth drawn from a prior.

    For a calibrated posterior the histogram is flat, and each bar ends in the grey band with
    probability 0.99 (Talts and others 2018).
    """
    if results.ranks is None:
        raise ValueError("a rank histogram needs a posterior, and a truth drawn from a prior")
    figure, parts, note = _panels(results, design.select(results.ranks, where), (2.5, 2.0))
    for axes, part in parts:
        counts = part.groupby("bin")["count"].sum().to_numpy()
        expected = counts.mean()
        reach = Z_99 * np.sqrt(expected * (1 - 1 / len(counts)))
        edges = np.linspace(0, 1, len(counts) + 1)
        axes.stairs(counts, edges, fill=True, color=canvas.SKY)
        axes.stairs(counts, edges, color=canvas.BLUE, linewidth=0.8)
        axes.axhspan(max(0, expected - reach), expected + reach, color=canvas.INK, alpha=0.15, lw=0)
        axes.axhline(expected, **IDEAL_LINE)
        axes.set(xlim=(0, 1), ylim=(0, None))
    canvas.set_labels(figure, f"Posterior quantile of the truth{note}", "Replications")
    return figure


def _panels(
    results: StudyResults, rows: Any, size: tuple[float, float], **sharing: bool
) -> tuple[Figure, list[tuple[Axes, Any]], str]:
    """A titled panel for each cell, parameter and method that has rows, with those rows."""
    if rows.empty:
        raise ValueError("there are no replications to plot: check `where`")
    cells, per_row, note = design.facets(rows, ["parameter", *results.axes, "method"])
    # A method that lacks a setting has the same rows for each of its values.
    selections = ((cell, design.select(rows, cell)) for cell in cells)
    parts = list({part.index[0]: (cell, part) for cell, part in selections if len(part)}.values())
    parts = parts or [({}, rows.merge(rows[["parameter", *results.axes, "method"]][:1]))]
    figure, grid = canvas.panels(
        len(parts), per_row if len(parts) == len(cells) else None, size, **sharing
    )
    for axes, (cell, part) in zip(grid, parts, strict=True):
        setting = {name: part[name].iloc[0] for name in cell if name != "method"}
        canvas.set_title(axes, part["method"].iloc[0], *textwrap.wrap(design.describe(setting), 32))
    return figure, [(axes, part) for axes, (_, part) in zip(grid, parts, strict=True)], note
