"""Tables for the terminal."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from estimax.report.digest import TextTable, headline_table
from estimax.tables.text import printable

if TYPE_CHECKING:
    from estimax.study.results import StudyResults


def summary_table(results: StudyResults) -> Table:
    """A study's main measures, averaged over the longest axes when the cells are many."""
    return rich_table(headline_table(results))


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
    """Print on standard output. In a pipe or a file, each row stays on one line."""
    console = Console()
    if not console.is_terminal:
        console.width = 10_000
    console.print(table)
