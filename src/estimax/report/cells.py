"""Plots that give each cell a mark of its own: the heat map and the lollipop plot."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from estimax.report import canvas, design
from estimax.report.curves import Z_95, draw_ideals, method_styles
from estimax.report.design import Where

if TYPE_CHECKING:
    from estimax.study.results import StudyResults

MOST_LOLLIPOPS = 120


def heat_map(
    results: StudyResults,
    measure: str = "coverage",
    x: str | None = None,
    where: Where | None = None,
) -> Figure:
    """A measure as colour, with `x` across, the other design columns down, and a panel per method.

    Where the measure has an ideal, the colour is the distance from it: red below, blue above.
    Grey cells have no value.
    """
    rows = design.measure_rows(results, measure, where)
    x = design.main_axis(results, rows, x)
    down = [column for column in design.varying(rows, results.axes) if column != x]
    ideal = design.ideal_values(results, rows, measure)
    centred = bool(np.isfinite(ideal).all())
    rows = rows.assign(value=rows["value"] - ideal) if centred else rows
    norm, extend = _colour_scale(rows["value"].to_numpy(float), centred, measure)
    colours = colormaps["RdBu" if centred else "viridis"].with_extremes(bad="#BBBBBB")

    cells = design.full_grid(rows, [*down, x])
    across = [design.show(value) for value in design.levels(rows, x)]
    lines = cells[down].iloc[:: len(across)].to_numpy(object)
    names = [", ".join(map(design.show, line)) for line in lines]
    facets, per_row, note = design.facets(rows, ["parameter", "method"])
    if len(across) > 8 * len(names) and len(facets) <= 6:
        per_row, size = 1, (7.6, 0.35 + 0.17 * len(names))
    else:
        size = (2.8, min(3.2, 0.9 + 0.2 * len(names)))
    figure, grid = canvas.panels(len(facets), per_row, size, sharex=True, sharey=True)

    images = []
    for axes, facet in zip(grid, facets, strict=True):
        part = design.select(rows, facet)
        values = design.on_grid(cells, part).reshape(len(names), len(across))
        image = axes.imshow(values, colours, norm, aspect="auto", interpolation="none")
        images.append(image)
        canvas.set_title(axes, design.describe(facet))
        canvas.name_ticks(axes.xaxis, across, 15 if per_row == 1 else 6)
        axes.spines[:].set_visible(False)
    canvas.name_ticks(grid[0].yaxis, names, 14)
    canvas.set_labels(figure, canvas.literal(x) + note, canvas.literal(", ".join(down)))
    label = design.measure_name(measure)
    bar = figure.colorbar(images[0], ax=grid, extend=extend, shrink=0.8, aspect=25, pad=0.02)
    bar.set_label(f"{label} minus nominal" if ideal.any() and centred else label, size=9)
    bar.ax.tick_params(labelsize=canvas.FONT_SIZE - 1)
    return figure


def lollipop_plot(
    results: StudyResults,
    measures: str | tuple[str, ...] = ("bias", "rmse", "coverage"),
    where: Where | None = None,
) -> Figure:
    """Each method in each cell as a dot on a stem from the ideal, with a panel per measure.

    The brackets are 1.96 Monte Carlo standard errors on each side of the dot.
    """
    measures = (measures,) if isinstance(measures, str) else measures
    parts = [design.measure_rows(results, measure, where) for measure in measures]
    rows = design.select(results.summary, {"measure": list(measures), **(where or {})})
    keys = [*design.varying(rows, ["parameter"]), *design.varying(rows, results.axes), "method"]
    lines = rows[keys].drop_duplicates()
    if len(lines) > MOST_LOLLIPOPS:
        raise ValueError(
            f"{len(lines):,} lollipops are more than {MOST_LOLLIPOPS}: choose some with `where`"
        )
    # Blocks of methods, one per parameter and cell, with a gap between them.
    lines = lines.iloc[np.argsort(pd.factorize(rows["parameter"][lines.index])[0], kind="stable")]
    block = lines.groupby(keys[:-1] or np.zeros(len(lines)), sort=False, dropna=False).ngroup()
    lines = lines.iloc[np.argsort(block, kind="stable")]
    lines = lines.assign(place=np.arange(len(lines)) + 0.7 * np.sort(block))

    names = [design.describe(line) for line in lines[keys].to_dict("records")]
    figure, grid = canvas.panels(len(parts), len(parts), (2.3, 1), sharey=True)
    width = 2.3 * len(parts) + 0.065 * min(60, max(map(len, names))) + 0.4
    figure.set_size_inches(max(width, 5.5), 0.9 + 0.19 * lines["place"].max())
    styles = method_styles(results, rows)
    for axes, measure, part in zip(grid, measures, parts, strict=True):
        part = part[np.isfinite(part["value"])].merge(lines, on=keys)
        ideal = design.ideal_values(results, part, measure)
        value, place, reach = part["value"], part["place"], Z_95 * part["mcse"]
        colours = np.array([styles[method]["color"] for method in part["method"]])
        axes.hlines(place, np.nan_to_num(ideal), value, colors=list(colours), linewidth=1)
        axes.scatter(value, place, s=22, c=colours, zorder=3)
        random = (np.isfinite(reach) & (reach > 0)).to_numpy()
        for limit in (value - reach, value + reach):
            axes.scatter(limit[random], place[random], s=40, c=colours[random], marker="|", lw=0.9)
        draw_ideals(axes.axvline, ideal)
        axes.set_xlabel(design.measure_name(measure))
        axes.locator_params("x", nbins=4)
        axes.tick_params("y", length=0)
    grid[0].set_yticks(lines["place"], [canvas.literal(name) for name in names])
    grid[0].set_ylim(lines["place"].max() + 0.8, lines["place"].min() - 0.8)
    return figure


def _colour_scale(values: np.ndarray, centred: bool, measure: str) -> tuple[Normalize, Any]:
    """The range of the colours, which a few extreme cells do not set, and the ends it cuts off."""
    values = values[np.isfinite(values)]
    low, high = np.quantile(values, [0.02, 0.98])
    if centred:
        reach = max(abs(low), abs(high), 1e-12)
        reach = min(reach, max(0.05, high)) if measure.startswith("coverage") else reach
        low, high = -reach, reach
    cut_off = int(values.min() < low) + 2 * int(values.max() > high)
    return Normalize(low, high), ("neither", "min", "max", "both")[cut_off]
