"""Where a command's table goes: the terminal, standard output or a file."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from estimax.cli.messages import tell
from estimax.tables.text import quoted
from estimax.tables.writing import write_delimited, write_table, writer_for

if TYPE_CHECKING:
    import pandas as pd

STANDARD_STREAM = Path("-")


def check_out(out: Path | None, source: Path) -> None:
    """Refuse, before any work, a destination that is the input or has no known format."""
    if out not in (None, STANDARD_STREAM):
        check_not_input(out, source, "--out")
        writer_for(out)


def check_not_input(destination: Path, source: Path, option: str) -> None:
    """Files are compared by identity, which sees through links and a redirected input."""
    is_inside = source.is_dir() and destination.resolve().is_relative_to(source.resolve())
    if is_inside and destination.suffix.lower() == ".parquet":
        raise ValueError(f"{option} {destination} would become part of the input: write elsewhere")
    with suppress(OSError):
        read = os.fstat(sys.stdin.fileno()) if source == STANDARD_STREAM else source.stat()
        if os.path.samestat(read, destination.resolve().stat()):
            raise ValueError(
                f"{option} {destination} would overwrite the input: choose another name"
            )


def check_names(by: Sequence[str], reserved: Sequence[str]) -> None:
    """The `--by` columns head the result, so they must differ from its other columns."""
    for index, name in enumerate(by):
        if name in by[:index]:
            raise ValueError(f"--by names {quoted(name)} twice")
        if name in reserved:
            raise ValueError(
                f"--by {name}: the result has its own column of that name. Letter case does not "
                f"matter in finding a column, so write --by {name.upper()}"
            )


def deliver(frame: pd.DataFrame, out: Path | None, labels: int) -> None:
    """Print the table or write it. Its first `labels` columns are labels."""
    if out is None:
        from estimax.report.terminal import print_frame

        print_frame(_with_labels_in_full(frame, labels), labels)
    elif out == STANDARD_STREAM:
        write_delimited(frame, sys.stdout.buffer)
    else:
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        write_table(frame, out)
        if out.suffix.lower() in (".csv", ".tsv") and _excel_would_change(frame.iloc[:, :labels]):
            tell(
                "Note: Excel shows even a quoted 007 as 7, and rounds a long number. "
                "For Excel, write an .xlsx file."
            )
        tell(f"Wrote {len(frame):,} row{'s' * (len(frame) != 1)} to {out}")


def _with_labels_in_full(frame: pd.DataFrame, labels: int) -> pd.DataFrame:
    """Labels that are floats get as many digits as tell them from any other."""
    floats = [name for name, kind in frame.dtypes.iloc[:labels].items() if kind.kind == "f"]
    return frame.astype(dict.fromkeys(floats, "string[pyarrow]"))


def _excel_would_change(labels: pd.DataFrame) -> bool:
    digits = r"0\d+|-?\d{12,}"
    return any(text.astype("string").str.fullmatch(digits).any() for _, text in labels.items())
