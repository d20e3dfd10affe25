"""A study's report: one HTML page that needs no other file and no network."""

from __future__ import annotations

import json
import math
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from estimax.report import canvas, cells, curves, design, digest, replicates
from estimax.tables.atomic import atomic_file

if TYPE_CHECKING:
    from estimax.study.results import StudyResults

MOST_TABLE_ROWS = 5_000
FEW_LINES = 30


def write_report(results: StudyResults, folder: str | Path) -> Path:
    """Write `report.html` and, if the study has coverage, `coverage.png`. Returns the page."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    figures = []
    for title, caption, figure in _figures(results):
        image = canvas.render(figure, "png")
        if title == "Coverage":
            with atomic_file(folder / "coverage.png") as file:
                file.write(image)
        source = f"data:image/png;base64,{b64encode(image).decode()}"
        width = round(110 * figure.get_figwidth())
        figures.append({"title": title, "caption": caption, "source": source, "width": width})

    keys = digest.row_keys(results)
    measures = design.levels(results.summary, "measure")
    failed = digest.failure_table(results, [key for key in keys if key != "parameter"], True)
    if len(failed.rows) > MOST_TABLE_ROWS:
        note = f"These are the worst {MOST_TABLE_ROWS:,} of {len(failed.rows):,} rows."
        failed = replace(failed, rows=failed.rows[:MOST_TABLE_ROWS], note=note)
    environment = Environment(
        loader=PackageLoader("estimax.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        name=folder.resolve().name,
        exact=digest.is_exact(results),
        cells=math.prod(results.summary[axis].nunique() for axis in results.axes),
        settings=_entries(results.config, skip=("data", "methods")),
        data=_entries(results.config["data"]),
        methods=_entries(results.config["methods"]),
        headline=digest.headline_table(results),
        figures=figures,
        failures=digest.failure_table(results, ["method"], False),
        failed_cells=failed,
        measures=digest.measure_table(results.summary, keys, measures, MOST_TABLE_ROWS),
        config=json.dumps(results.config, ensure_ascii=False, default=str),
        provenance=_entries(results.provenance),
    )
    with atomic_file(folder / "report.html") as file:
        file.write(page.encode())
    return folder / "report.html"


def _figures(results: StudyResults) -> Iterator[tuple[str, str, Figure]]:
    """The title, caption and figure of each plot that suits the study."""
    summary = design.without_rounding(results.summary)
    defined = set(summary["measure"][np.isfinite(summary["value"])].unique())
    if not summary["value"][summary["measure"] == "bias"].any():
        defined.discard("bias")
    measures = [measure for measure in ("coverage", "bias", "rmse") if measure in defined]
    axes = design.varying(summary, results.axes)
    sizes = [summary[axis].nunique() for axis in axes]
    lines = len(summary[digest.row_keys(results)].drop_duplicates())
    error = "" if digest.is_exact(results) else " {} are 1.96 Monte Carlo standard errors each way."

    if lines <= FEW_LINES and max(sizes, default=1) < 3:
        caption = "Stems start at the ideal value." + error.format("Ticks")
        if "coverage" in measures:
            yield "Coverage", caption, cells.lollipop_plot(results, "coverage")
        if others := tuple(m for m in ("bias", "rmse", "width") if m in defined):
            yield "Accuracy and width", caption, cells.lollipop_plot(results, others)
    else:
        for measure in measures:
            caption = "Where methods agree, the later one's line is on top."
            caption += " The dashed line is the ideal value." * (measure != "rmse")
            figure = curves.measure_plot(results, measure)
            yield design.measure_name(measure), caption + error.format("Bands"), figure

    if measures and len(axes) > 1 and lines > FEW_LINES and math.prod(sizes) <= design.MOST_CELLS:
        name = design.measure_name(measures[0])
        if len(axes) == 2 or math.prod(sizes) > 200:
            caption = "Red is below the ideal value and blue above. Grey cells have no value."
            yield f"{name} in every cell", caption, cells.heat_map(results, measures[0])
        if len(axes) > 2 and math.prod(sizes) <= 2_000:
            caption = "The staircases give each cell's design values."
            figure = curves.nested_loop_plot(results, measures[0])
            yield f"{name} as a nested loop", caption, figure

    sample = results.sample
    if sample is not None and len(sample.dropna(subset=["truth", "lower", "upper"])):
        caption = (
            "The first replications' intervals, ranked by how near they come to missing. "
            "With nominal coverage, the misses begin at the dashed line."
        )
        yield "Zip plot", caption, replicates.zip_plot(results)
    if results.ranks is not None and len(results.ranks):
        caption = "For a calibrated posterior, 99 bars in 100 end in the grey band."
        yield "Calibration", caption, replicates.rank_histogram(results)


def _entries(table: dict[str, Any], skip: tuple[str, ...] = ()) -> dict[str, str]:
    return {k: _text(v) for k, v in table.items() if v is not None and k not in skip}


def _text(value: Any, nested: bool = False) -> str:
    """A config value as one line, with the middle of a long list left out."""
    if isinstance(value, dict):
        text = ", ".join(f"{k} = {_text(v, True)}" for k, v in value.items() if v is not None)
        return f"{{{text}}}" if nested else text
    if isinstance(value, list | tuple):
        if len(value) > 12:
            return f"{_text([*value[:3], '…', value[-1]])} ({len(value):,} values)"
        return f"[{', '.join(_text(item, True) for item in value)}]"
    return design.show(value)
