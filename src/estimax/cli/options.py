"""Options that the commands which read a table have in common."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, metavar: str, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, rich_help_panel=panel)


def column_option(text: str, panel: str | None = None, *names: str) -> Any:
    return option(text, "COLUMN", panel, *names)


READING = "Reading the file"

File = Annotated[
    Path,
    typer.Argument(
        metavar="FILE",
        help="A text, Parquet, xlsx, Stata or .npy file, a Parquet folder, or - for stdin.",
        allow_dash=True,
    ),
]
By = Annotated[
    list[str] | None, column_option("A column that tells groups apart. Repeat it for several.")
]
Out = Annotated[
    Path | None,
    option("Write a .csv, .tsv, .parquet or .xlsx file, or CSV to standard output for -.", "FILE"),
]
Level = Annotated[float, option("The level of the intervals.", "NUMBER")]
Device = Annotated[
    str | None, option("cpu, gpu, or one such as gpu:1; by default any GPUs.", "NAME")
]
Sheet = Annotated[str | None, option("The sheet of a workbook.", "NAME", READING)]
Encoding = Annotated[str, option("The encoding of a text file.", "NAME", READING)]
Separator = Annotated[
    str | None, option("space, tab, ',', ';' or '|', where it is in doubt.", "NAME", READING)
]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether a row names the columns, where it is in doubt. If not, they are 0, 1, ...",
        rich_help_panel=READING,
        show_default=False,
    ),
]
Decimal = Annotated[
    str | None,
    option("The decimal mark, where 1.234 or 1,234 leaves it in doubt.", "MARK", READING),
]
Missing = Annotated[
    list[str] | None, option("Another spelling of a missing value, such as -999.", "TEXT", READING)
]


def check_level(level: float) -> None:
    if not 0 < level < 1:
        raise ValueError(f"--level is {level:g}; give a share between 0 and 1, such as 0.95")
