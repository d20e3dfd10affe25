"""`estimax report`: write a study's report again."""

from pathlib import Path
from typing import Annotated

import typer


def report(
    folder: Annotated[Path, typer.Argument(help="A folder written by `estimax run`.")],
) -> None:
    """Write report.html and coverage.png again for a stored study."""
    from estimax import load_results
    from estimax.report.page import write_report

    typer.echo(f"Wrote {write_report(load_results(folder), folder)}")
