"""Plots of a measure as lines: against one design column, or through all cells in turn."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from estimax.report import canvas, design
from estimax.report.design import Where

if TYPE_CHECKING:
    from estimax.study.results import StudyResults

Z_95 = 1.96
IDEAL_LINE: dict[str, Any] = {"color": canvas.INK, "linewidth": 0.8, "linestyle": (0, (4, 3))}


def coverage_plot(
    results: StudyResults, x: str | None = None, where: Where | None = None
) -> Figure:
    """Coverage against a design column, with its Monte Carlo band. See `measure_plot`."""
    return measure_plot(results, "coverage", x, where)


def measure_plot(
    results: StudyResults, measure: str, x: str | None = None, where: Where | None = None
) -> Figure:
    """A measure against the design column `x`: a line per method, a panel per other setting.

    The band is 1.96 Monte Carlo standard errors on each side, and the dashed line is the ideal.
    `where` keeps only some rows, as in `{"n": [10, 20], "parameter": "shape"}`.
    """
    rows = design.measure_rows(results, measure, where)
    rows = rows.assign(ideal=design.ideal_values(results, rows, measure))
    x = design.main_axis(results, rows, x)
    values = design.levels(rows, x)
    places = np.array(values, float) if design.is_numeric(rows, x) else np.arange(len(values))
    cells, per_row, note = design.facets(rows, [c for c in ("parameter", *results.axes) if c != x])
    one_scale = measure.startswith("coverage") or rows["parameter"].nunique() == 1
    figure, grid = canvas.panels(len(cells), per_row, sharex=True, sharey=one_scale)
    styles = method_styles(results, rows)

    for axes, cell in zip(grid, cells, strict=True):
        canvas.set_title(axes, design.describe(cell))
        ideals = set()
        for method, line in design.select(rows, cell).groupby("method", sort=False):
            value, mcse, ideal = _along(line, x, values)
            style = styles[method]
            marker = "o" if len(values) <= 15 else ""
            axes.plot(places, value, linewidth=1.1, marker=marker, markersize=3.5, **style)
            band = value - Z_95 * mcse, value + Z_95 * mcse
            if len(values) == 1:
                axes.vlines(places, *band, color=style["color"])
            elif np.any(mcse > 0):
                axes.fill_between(places, *band, color=style["color"], alpha=0.2, linewidth=0)
            if np.isfinite(ideal).all():
                ideals.add(tuple(ideal))
        for ideal in ideals:
            if len(set(ideal)) == 1:
                axes.axhline(ideal[0], **IDEAL_LINE)
            else:
                axes.plot(places, ideal, **IDEAL_LINE)

    _scale_x(grid, values, design.is_numeric(rows, x))
    y_label = design.measure_name(measure) + _scale_y(grid[0], rows, measure)
    canvas.set_labels(figure, canvas.literal(x) + note, y_label)
    canvas.add_legend(figure, styles)
    return figure


def nested_loop_plot(
    results: StudyResults, measure: str = "coverage", where: Where | None = None
) -> Figure:
    """A measure through every cell of the grid in turn (Rücker and Schwarzer 2014).

    The staircases below the lines give each cell's design values.
    """
    rows = design.measure_rows(results, measure, where)
    loops = design.varying(rows, results.axes) or [design.main_axis(results, rows, None)]
    cells = design.full_grid(rows, loops)
    edges = np.arange(len(cells) + 1)
    parameters = design.levels(rows, "parameter")[:4]
    heights = [2.4] * len(parameters) + [0.5 * len(loops)]
    size = (8.4, sum(heights) / len(heights))
    figure, grid = canvas.panels(len(heights), 1, size, sharex=True, height_ratios=heights)
    styles = method_styles(results, rows)

    for axes, parameter in zip(grid, parameters, strict=False):
        part = design.select(rows, {"parameter": parameter})
        for method, line in part.groupby("method", sort=False):
            value = design.on_grid(cells, line)
            axes.plot(edges, [*value, value[-1]], ds="steps-post", linewidth=0.9, **styles[method])
        draw_ideals(axes.axhline, design.ideal_values(results, part, measure))
        name = f"{design.measure_name(measure)} of {canvas.literal(parameter)}"
        axes.set_ylabel(name + _scale_y(axes, part, measure))
    _draw_loops(grid[-1], cells)
    if rows["parameter"].nunique() > len(parameters):
        canvas.set_labels(figure, f"The first {len(parameters)} parameters are shown")
    canvas.add_legend(figure, styles)
    return figure


def method_styles(results: StudyResults, rows: Any) -> dict[str, dict[str, Any]]:
    """The line style of each method in the rows."""
    present = set(rows["method"].unique())
    names = design.method_names(results)
    return {name: canvas.line_style(i) for i, name in enumerate(names) if name in present}


def draw_ideals(draw_line: Any, ideals: np.ndarray) -> None:
    for ideal in np.unique(ideals[np.isfinite(ideals)]):
        draw_line(ideal, **IDEAL_LINE)


def _along(line: Any, x: str, values: list[Any]) -> np.ndarray:
    """Value, Monte Carlo SE and ideal at each x. A method without the setting x is level."""
    found = {value: row for row, value in enumerate(line[x].dropna().tolist())}
    rows = [found.get(value, -1) if found else 0 for value in values]
    columns = [np.append(line[name].to_numpy(float), np.nan) for name in ("value", "mcse", "ideal")]
    table = np.array(columns)[:, rows]
    return np.where(np.isfinite(table), table, np.nan)


def _scale_x(grid: list[Axes], values: list[Any], numeric: bool) -> None:
    """Name text values, and use a log scale for values that are spaced by ratios."""
    gaps = np.diff(values) if numeric and len(values) > 2 else np.ones(1)
    by_ratios = gaps[-1] > 4 * gaps[0] and values[0] > 0 and values[-1] >= 10 * values[0]
    if by_ratios:
        grid[0].set_xscale("log")
        grid[0].xaxis.set_minor_locator(NullLocator())
    if not numeric:
        for axes in grid:
            canvas.name_ticks(axes.xaxis, [design.show(value) for value in values], 12)
    elif by_ratios or len(values) <= 4:
        ticks = values[:: -(-len(values) // 7)]
        grid[0].set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])


def _scale_y(axes: Axes, rows: Any, measure: str) -> str:
    """Keep the top of the coverage scale readable when some values are far below it.

    Returns what to add to the axis label.
    """
    if not measure.startswith("coverage") or not rows["value"].min() < 0.6:
        return ""
    to_scale = lambda share: np.sign(share - 1) * np.sqrt(abs(1 - share))  # noqa: E731
    axes.set_yscale("function", functions=(to_scale, lambda y: 1 + y * abs(y)))
    ticks = [0, 0.25, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1]
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set_ylim(rows["value"].min() - 0.04, 1.0004)
    return " (square-root scale)"


def _draw_loops(axes: Axes, cells: Any) -> None:
    """One staircase per design column, the outermost loop on top."""
    for depth, column in enumerate(cells):
        codes, values = cells[column].factorize()
        steps = 0.45 * codes / max(1, len(values) - 1) - depth
        axes.plot([*steps, steps[-1]], ds="steps-post", color=canvas.GREY, linewidth=0.8)
        shown = [design.show(value) for value in values]
        shown = shown if len(shown) <= 8 else [*shown[:3], "…", shown[-1]]
        label = canvas.literal(f"{column}: {', '.join(shown)}", 120)
        axes.text(0, 0.55 - depth, label, fontsize=canvas.FONT_SIZE - 1)
    axes.set(xlim=(0, len(cells)), ylim=(0.9 - cells.shape[1], 0.95), xticks=[])
    axes.set_axis_off()
