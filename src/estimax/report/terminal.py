"""Tables for the terminal."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from estimax.report.design import show
from estimax.report.digest import ERRORS_NOTE, TextTable, headline_table
from estimax.tables.text import printable

if TYPE_CHECKING:
    from estimax.study.results import StudyResults

MOST_TERMINAL_ROWS = 200
_UNBOUNDED = 10_000


def summary_table(results: StudyResults, width: int | None = None) -> Table:
    """A study's main measures, averaged over the longest axes when the cells are many.

    Where that is wider than `width`, by default the terminal's, it goes without the Monte Carlo
    errors, and then without its lesser columns.
    """
    console = _console()
    text, room = headline_table(results), width or console.width
    unbounded = console.options.update_width(_UNBOUNDED)
    for lesser in (None, "width", "rmse", "bias"):
        if console.measure(rich_table(text), options=unbounded).maximum <= room:
            break
        text = _narrower(text, lesser)
    return rich_table(text)


def _narrower(text: TextTable, dropped: str | None) -> TextTable:
    kept = [
        place
        for place, name in enumerate(text.header)
        if place < text.labels or dropped is None or dropped not in name.lower()
    ]
    rows = [
        [row[place] if place < text.labels else row[place].partition(" (")[0] for place in kept]
        for row in text.rows
    ]
    note = text.note.replace(ERRORS_NOTE, "Monte Carlo standard errors are in summary.csv.")
    return TextTable([text.header[place] for place in kept], list(rows), text.labels, note)


def rich_table(text: TextTable) -> Table:
    """The table for rich to print. No cell is read as markup, and none is cut short."""
    table = Table(
        box=box.SIMPLE_HEAD,
        caption=Text(printable(text.note)) if text.note else None,
        caption_justify="left",
        pad_edge=False,
        show_edge=False,
        collapse_padding=True,
    )
    for index, name in enumerate(text.header):
        justify = "left" if index < text.labels else "right"
        heading = printable(name) if index < text.labels else "\n".join(name.rsplit(" ", 1))
        table.add_column(Text(heading), justify=justify, overflow="fold")
    for row in text.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table


def print_table(table: Table) -> None:
    _console().print(table)


def _console() -> Console:
    """Standard output. In a pipe or a file, each row stays on one line."""
    console = Console()
    if not console.is_terminal:
        console.width = _UNBOUNDED
    return console


def print_frame(frame: Any, labels: int) -> None:
    """Print a table whose first `labels` columns are labels, with each row on one line.

    A pipe or a file gets every row, and a terminal the first 200.
    """
    shown = frame[:MOST_TERMINAL_ROWS] if sys.stdout.isatty() else frame
    digits = _digits(shown)
    columns = []
    for place, (name, values) in enumerate(shown.items()):
        is_number = place >= labels and values.dtype.kind in "iuf"
        if is_number:
            cells = list(map(_number, values.tolist(), digits))
        else:
            cells = [printable(show(value)) for value in values.tolist()]
        cells = [printable(name), *cells]
        widths = list(map(cell_len, cells))
        widest = min(max(widths), 80)
        pads = [" " * (widest - width) for width in widths]
        columns.append(map(str.__add__, *((pads, cells) if is_number else (cells, pads))))
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if len(shown) < len(frame):
        lines.append(f"... and {len(frame) - len(shown):,} more rows. --out FILE writes them all.")
    text = "\n".join(lines).encode(sys.stdout.encoding, "backslashreplace")
    print(text.decode(sys.stdout.encoding))


def _digits(frame: Any) -> list[int]:
    """Six significant digits, or in a row of very precise estimates enough to tell them apart."""
    if "stderr" not in frame or "estimate" not in frame:
        return [6] * len(frame)
    with np.errstate(all="ignore"):
        needed = np.log10(abs(frame["estimate"].to_numpy() / frame["stderr"].to_numpy())) + 3
    return np.clip(np.nan_to_num(needed, posinf=6), 6, 16).astype(int).tolist()


def _number(value: float, digits: int) -> str:
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e15 else f"{value:.{digits}g}"
