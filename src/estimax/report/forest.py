"""The forest plot of groups' estimates."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from estimax.report import canvas, design

MOST_NAMED = 60
MOST_DRAWN = 2_000


def forest_plot(estimates: Any, parameters: str | list[str] | None = None) -> Figure:
    """Each group's estimate and interval, with a panel per parameter.

    `estimates` is a fit, a posterior, or a table like their `to_frame()`: columns of labels, then
    `parameter`, with `estimate`, `lower` and `upper`. Up to 60 groups are named, in the table's
    order. More than that are ranked by their estimates. An arrow marks an infinite limit.
    """
    frame = estimates.to_frame() if hasattr(estimates, "to_frame") else estimates
    if absent := {"parameter", "estimate", "lower", "upper"} - set(frame.columns):
        raise ValueError(f"`estimates` lacks the columns {', '.join(sorted(absent))}")
    known = design.levels(frame, "parameter")
    chosen = [parameters] if isinstance(parameters, str) else parameters or known
    if not chosen or not set(chosen) <= set(known):
        raise ValueError(f"`parameters` is {parameters!r}; choose from {', '.join(known)}")
    keys = list(frame.columns[: list(frame.columns).index("parameter")])
    shown = chosen[: design.MOST_PANELS]
    note = f"The first {len(shown)} of {len(chosen):,} parameters. " * (len(shown) < len(chosen))
    parts = {name: frame[frame["parameter"] == name] for name in shown}
    count = len(parts[shown[0]])

    if count == 1:  # The parameters are the rows.
        rows = design.select(frame, {"parameter": chosen[:MOST_NAMED]})
        figure, (axes,) = canvas.panels(size=(5.0, 0.24 * len(rows)))
        _draw_named(axes, rows, list(rows["parameter"]))
        note = f"The first {MOST_NAMED} parameters. " * (len(chosen) > MOST_NAMED)
    elif count <= MOST_NAMED:
        figure, grid = canvas.panels(len(parts), size=(2.6, 0.3 + 0.2 * count), sharey=True)
        for axes, (name, rows) in zip(grid, parts.items(), strict=True):
            labels = [", ".join(map(design.show, row)) for row in rows[keys].to_numpy(object)]
            _draw_named(axes, rows, labels)
            canvas.set_title(axes, name)
        longest = max(len(label.get_text()) for label in grid[0].get_yticklabels())
        figure.set_figwidth(figure.get_figwidth() + 0.065 * longest)
        canvas.set_labels(figure, y=canvas.literal(", ".join(map(str, keys))))
    else:
        figure, grid = canvas.panels(len(parts), size=(3.0, 3.6))
        for axes, (name, rows) in zip(grid, parts.items(), strict=True):
            ranked = rows[np.isfinite(rows["estimate"])].sort_values("estimate")
            _draw_ranked(axes, ranked)
            left_out = count - len(ranked)
            canvas.set_title(axes, name, f"{left_out:,} without a finite estimate" * bool(left_out))
        note += f"{MOST_DRAWN:,} evenly ranked groups are drawn. " * (count > MOST_DRAWN)
        canvas.set_labels(figure, y=f"Rank among {count:,} groups")
    canvas.set_labels(figure, f"{note}Estimate and interval")
    return figure


def _draw_named(axes: Axes, rows: Any, names: list[str]) -> None:
    places = np.arange(len(rows))
    estimate = rows["estimate"].to_numpy(float)
    axes.plot(estimate, places, "o", color=canvas.BLUE, markersize=4.5)
    _draw_intervals(axes, rows, places, canvas.BLUE, 1.3)
    reasons = rows["status"].tolist() if "status" in rows else ["no estimate"] * len(rows)
    for place in places[~np.isfinite(estimate)]:
        text = reasons[place] if np.isnan(estimate[place]) else estimate[place]
        where: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "center"}
        axes.text(0.02, place, canvas.literal(text), color=canvas.GREY, size=7.5, **where)
    axes.set_yticks(places, [canvas.literal(name, 50) for name in names])
    axes.set_ylim(len(rows) - 0.4, -0.6)
    axes.tick_params("y", length=0)
    axes.grid(axis="x", color=canvas.FAINT, linewidth=0.6)
    axes.set_axisbelow(True)


def _draw_ranked(axes: Axes, rows: Any) -> None:
    places = np.linspace(0, len(rows) - 1, min(len(rows), MOST_DRAWN)).round().astype(int)
    rows = rows.iloc[places]
    axes.plot(rows["estimate"], places + 1, ".", color=canvas.BLUE, markersize=2)
    _draw_intervals(axes, rows, places + 1, canvas.SKY, 0.6)


def _draw_intervals(axes: Axes, rows: Any, places: np.ndarray, colour: str, width: float) -> None:
    """Limits that are infinite, or far beyond all the others, run off the edge as arrows."""
    estimate, lower, upper = rows[["estimate", "lower", "upper"]].to_numpy(float).T
    numbers = np.concatenate([estimate, lower, upper])
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) == 0:
        return
    typical = np.concatenate([np.quantile(numbers, [0.1, 0.9]), estimate[np.isfinite(estimate)]])
    reach = 2 * np.ptp(typical) or np.inf
    low, high = max(numbers.min(), typical.min() - reach), min(numbers.max(), typical.max() + reach)
    margin = 0.05 * (high - low or abs(high) or 1)
    low, high = low - margin, high + margin
    axes.hlines(
        places, *np.clip([lower, upper], low, high), color=colour, linewidth=width, zorder=1
    )
    for edge, beyond, marker in ((low, lower < low, "<"), (high, upper > high, ">")):
        axes.plot(np.full(beyond.sum(), edge), places[beyond], marker, color=colour, ms=3 * width)
    axes.set_xlim(low - margin / 2, high + margin / 2)
    axes.locator_params("x", nbins=4)
