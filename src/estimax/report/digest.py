"""A study's long summary as wide tables of text, for the terminal and the page alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from estimax.report import design

if TYPE_CHECKING:
    from estimax.study.results import StudyResults

HEADLINE = ("bias", "rmse", "coverage", "width", "calibration_p_value", "failed")
MOST_HEADLINE_ROWS = 40
ERRORS_NOTE = "Monte Carlo standard errors are in brackets."
COUNTS = ("valid", "failed")


@dataclass(frozen=True)
class TextTable:
    """Rows of text. The first `labels` columns say what a row is, and the others hold numbers."""

    header: list[str]
    rows: list[Sequence[str]]
    labels: int
    note: str = ""


def number(value: float, digits: int = 4) -> str:
    """The value to so many significant digits. NaN is a dash."""
    return "–" if math.isnan(value) else f"{value:#.{digits}g}".removesuffix(".") if value else "0"


def count(value: float) -> str:
    """A count, which in an exact study is a probability."""
    return f"{value:,.0f}" if float(value).is_integer() else number(value)


def with_error(value: float, mcse: float) -> str:
    """`value (mcse)`, both rounded where the error has one or two significant digits."""
    if not (math.isfinite(value) and 0 < mcse < math.inf):
        return number(value)
    decimals = max(0, -math.floor(math.log10(mcse / 3)))
    if decimals > 7 or max(abs(value), mcse) >= 1e7:
        return f"{value:.4g} ({mcse:.1g})"
    return f"{value:z.{decimals}f} ({mcse:.{decimals}f})"


def measure_table(
    summary: Any, keys: Sequence[str], measures: Sequence[str], most_rows: int | None = None
) -> TextTable:
    """A row per value of the keys, and a column per measure that has any value."""
    defined = set(summary["measure"][summary["value"].notna()].unique())
    measures = [measure for measure in measures if measure in defined]
    line, labels = _lines(summary, keys)
    shown = labels[:most_rows]
    columns = []
    for measure in measures:
        chosen = (summary["measure"] == measure).to_numpy()
        numbers = np.full((len(labels), 2), np.nan)
        numbers[line[chosen]] = summary[["value", "mcse"]].to_numpy(float)[chosen]
        pairs = numbers[:most_rows].tolist()
        columns.append([count(v) if measure in COUNTS else with_error(v, e) for v, e in pairs])
    notes = [ERRORS_NOTE] * bool((summary["mcse"] > 0).any())
    if len(shown) < len(labels):
        notes.append(f"These are the first {len(shown):,} of {len(labels):,} rows.")
    rows = [[*label, *cells] for label, *cells in zip(shown, *columns, strict=True)]
    header = [*keys, *map(design.measure_name, measures)]
    return TextTable(header, list(rows), len(keys), " ".join(notes))


def row_keys(results: StudyResults) -> list[str]:
    """The columns that tell the summary's rows apart."""
    several = design.varying(results.summary, ["parameter", *results.axes])
    return [*(c for c in ("parameter", *results.axes) if c in several), "method"]


def headline_table(results: StudyResults) -> TextTable:
    """The main measures on one screen: the longest axes are averaged over until they fit."""
    summary = design.without_rounding(design.select(results.summary, {"measure": HEADLINE}))
    keys = row_keys(results)
    axes, pooled = design.varying(summary, results.axes), []
    while axes and len(summary[keys].drop_duplicates()) > MOST_HEADLINE_ROWS:
        pooled.append(axes.pop())
        keys.remove(pooled[-1])
    if not pooled:
        return measure_table(summary, keys, HEADLINE)

    line, labels = _lines(summary, keys)
    header, columns = list(keys), []
    for name, measure, statistic, style in (
        ("Mean |bias|", "bias", "mean", number),
        ("Mean RMSE", "rmse", "mean", number),
        ("Mean coverage", "coverage", "mean", number),
        ("Lowest coverage", "coverage", "min", number),
        ("Mean width", "width", "mean", number),
        ("Lowest calibration p", "calibration_p_value", "min", number),
        ("Failed", "failed", "mean" if is_exact(results) else "sum", count),
    ):
        chosen = (summary["measure"] == measure).to_numpy()
        values = summary["value"][chosen].abs()
        if values.notna().any():
            pooled_values = values.groupby(line[chosen]).agg(statistic).reindex(range(len(labels)))
            header.append(name)
            columns.append([style(value) for value in pooled_values])
    over = " and ".join(f"{summary[axis].nunique():,} values of {axis}" for axis in pooled)
    rows = [[*label, *cells] for label, *cells in zip(labels, *columns, strict=True)]
    return TextTable(header, list(rows), len(keys), f"Each row is taken over {over}.")


def failure_table(results: StudyResults, keys: Sequence[str], only_failed: bool) -> TextTable:
    """Failures by status for each value of the keys: a total, or an exact study's mean chance."""
    failures = results.failures
    line, labels = _lines(failures, keys)
    grouped = failures["count"].groupby([line, failures["status"].to_numpy()], sort=False)
    counts = grouped.agg("mean" if is_exact(results) else "sum").unstack(sort=False).fillna(0)
    if only_failed:
        totals: Any = counts.sum(axis=1)
        counts = counts.loc[totals[totals > 0].sort_values(ascending=False, kind="stable").index]
    rows = [[*labels[index], *map(count, values)] for index, *values in counts.itertuples()]
    return TextTable([*keys, *counts.columns], list(rows), len(keys))


def is_exact(results: StudyResults) -> bool:
    return results.config.get("replications") == "exact"


def _lines(rows: Any, keys: Sequence[str]) -> tuple[np.ndarray, list[list[str]]]:
    """Number the distinct values of the keys. Returns each row's number and each number's labels.

    They are in the order of their first appearance, but with each parameter's lines together.
    """
    if not keys:
        return np.zeros(len(rows), int), [[]]
    line = rows.groupby(list(keys), sort=False, dropna=False).ngroup().to_numpy()
    first = rows[list(keys)].iloc[np.unique(line, return_index=True)[1]]
    order = np.arange(len(first))
    if "parameter" in keys:
        order = np.argsort(first["parameter"].factorize()[0], kind="stable")
    labels = [list(map(design.show, label)) for label in first.iloc[order].to_numpy(object)]
    return np.argsort(order)[line], labels
