"""Finding one's way in a study's tables: which columns vary, and which rows make a panel."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from estimax.study.results import StudyResults

Where = Mapping[str, Any]
MOST_PANELS = 12
MOST_CELLS = 100_000

MEASURE_NAMES = {
    "empirical_se": "Empirical SE",
    "model_se": "Model SE",
    "relative_error_se_pct": "Error of model SE, %",
    "relative_precision_pct": "Relative precision, %",
    "mse": "MSE",
    "rmse": "RMSE",
    "calibration_p_value": "Calibration p-value",
}


def measure_name(measure: str) -> str:
    return MEASURE_NAMES.get(measure, measure.replace("_", " ").capitalize())


def show(value: Any) -> str:
    """A design value as short text. A setting that a method lacks is blank."""
    if pd.isna(value):
        return ""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def describe(cell: Where) -> str:
    """Text such as `wald, n = 10, p = 0.5`."""
    return ", ".join(
        show(value) if name in ("method", "parameter") else f"{name} = {show(value)}"
        for name, value in cell.items()
        if not pd.isna(value)
    )


def levels(rows: Any, column: str) -> list[Any]:
    """The column's distinct values: numbers in ascending order, text in the study's order."""
    values = rows[column].dropna().unique().tolist()
    return sorted(values) if is_numeric(rows, column) else values


def is_numeric(rows: Any, column: str) -> bool:
    """Whether the column's values have places on a number line."""
    return rows[column].dtype.kind in "iuf" and not np.isinf(rows[column]).any()


def varying(rows: Any, columns: Iterable[str]) -> list[str]:
    """Those columns that hold several values, the one with the fewest first."""
    counts = {column: rows[column].nunique() for column in columns}
    return sorted((column for column in counts if counts[column] > 1), key=counts.__getitem__)


def select(rows: Any, where: Where | None) -> Any:
    """The rows with these values. A method that lacks a setting matches any value of it."""
    keep = np.ones(len(rows), bool)
    for column, value in (where or {}).items():
        if column not in rows:
            raise ValueError(f"`where` names {column!r}; choose from {', '.join(rows.columns)}")
        keep &= (rows[column].isin(np.atleast_1d(value)) | rows[column].isna()).to_numpy()
    return rows[keep]


def without_rounding(summary: Any) -> Any:
    """An exact study finds a bias of zero as 1e-17, which is not to be shown as a finding."""
    bias, rmse = (np.flatnonzero(summary["measure"] == name) for name in ("bias", "rmse"))
    value = summary["value"].to_numpy(float, copy=True)
    if len(bias) == len(rmse):
        value[bias[abs(value[bias]) < 1e-11 * value[rmse]]] = 0
    return summary.assign(value=value)


def measure_rows(results: StudyResults, measure: str, where: Where | None) -> Any:
    """The summary's rows for one measure, without the methods for which it is never defined."""
    summary = without_rounding(results.summary) if measure == "bias" else results.summary
    rows = select(summary, {"measure": measure, **(where or {})})
    rows = rows[rows["method"].isin(rows["method"][np.isfinite(rows["value"])].unique())]
    if rows.empty:
        known = ", ".join(results.summary["measure"].unique())
        there = f" where {dict(where)}" if where else ""
        raise ValueError(f"the study has no value of {measure!r}{there}; its measures: {known}")
    return rows


def main_axis(results: StudyResults, rows: Any, chosen: str | None) -> str:
    """The design column to plot against: by default the numeric one with the most values."""
    if chosen is None:
        return max(
            results.axes or ["parameter"],
            key=lambda a: (rows[a].nunique() > 1, is_numeric(rows, a), rows[a].nunique()),
        )
    if chosen not in results.axes:
        raise ValueError(f"`x` is {chosen!r}; choose from {', '.join(results.axes)}")
    return chosen


def facets(rows: Any, columns: Sequence[str]) -> tuple[list[dict[str, Any]], int | None, str]:
    """Split the rows into panels by those of the columns that vary.

    Returns each panel's values, the number of panels in a row, and a note. When there would be too
    many panels, the longest columns are thinned to evenly spaced values, and the note says so.
    """
    options = {column: levels(rows, column) for column in columns if rows[column].nunique() > 1}
    sizes = {column: len(values) for column, values in options.items()}
    total = math.prod(sizes.values())
    while math.prod(sizes.values()) > MOST_PANELS:
        thinnable = [c for c in sizes if sizes[c] > 1 and c not in ("method", "parameter")]
        sizes[max(thinnable or sizes, key=sizes.__getitem__)] -= 1
    cells: list[dict[str, Any]] = [{}]
    for column, values in options.items():
        places = np.linspace(0, len(values) - 1, sizes[column]).round().astype(int)
        cells = [{**cell, column: values[place]} for cell in cells for place in places]
    spans = [size for size in sizes.values() if size > 1]
    per_row = spans[-1] if len(spans) > 1 and spans[-1] <= 5 and len(cells) > 4 else None
    per_row = 4 if per_row == 2 and len(cells) > 6 else per_row
    note = f"  ({len(cells)} of {total:,} panels shown)" if len(cells) < total else ""
    return cells, per_row, note


def method_names(results: StudyResults) -> list[str]:
    return levels(results.summary, "method")


def ideal_values(results: StudyResults, rows: Any, measure: str) -> np.ndarray:
    """Row by row, what the measure would be for a perfect method; NaN where there is no ideal."""
    if measure in ("bias", "relative_bias", "relative_error_se_pct"):
        return np.zeros(len(rows))
    if measure not in ("coverage", "coverage_with_failures", "miss_below", "miss_above"):
        return np.full(len(rows), np.nan)
    config = results.config
    stated = {name: method.get("level") for name, method in config["methods"].items()}
    stated = {name: level or config.get("level", 0.95) for name, level in stated.items()}
    level = pd.to_numeric(rows["method"].astype(object).map(stated), errors="coerce")
    level = np.asarray(rows["level"].fillna(level) if "level" in rows else level, float)
    return level if measure.startswith("coverage") else (1 - level) / 2


def full_grid(rows: Any, columns: Sequence[str]) -> Any:
    """Every combination of the columns' values, the last column changing fastest."""
    options = [levels(rows, column) for column in columns]
    if (size := math.prod(map(len, options))) > MOST_CELLS:
        raise ValueError(f"{size:,} cells are more than {MOST_CELLS:,}: choose some with `where`")
    return pd.MultiIndex.from_product(options, names=columns).to_frame(index=False)


def on_grid(cells: Any, rows: Any) -> np.ndarray:
    """One method's value in each cell, repeated along settings that it lacks; NaN if not finite."""
    known = [column for column in cells if rows[column].notna().any()]
    if not known:
        return np.full(len(cells), rows["value"].mean())
    table = rows[[*known, "value"]].drop_duplicates(known)
    values = cells.merge(table, "left", on=known)["value"].to_numpy(float)
    return np.where(np.isfinite(values), values, np.nan)
