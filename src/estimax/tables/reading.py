"""Reading columns from a file of any supported format."""

import sys
from io import BytesIO
from pathlib import Path
from typing import Any

import pyarrow as pa

from estimax.tables.binary import read_array, read_parquet
from estimax.tables.columns import Columns, Request
from estimax.tables.delimited import read_delimited

STANDARD_INPUT = "-"


def read_columns(path: str | Path, request: Request) -> Columns:
    """Read some columns of a CSV, TSV, Parquet, xlsx or `.npy` file; `-` is standard input.

    The format is told by the file's first bytes, so its name does not matter, except that a text
    file whose name ends in `.gz`, `.bz2` or `.zst` is decompressed.
    """
    file = Path(path)
    source = "standard input" if str(path) == STANDARD_INPUT else str(path)
    if str(path) == STANDARD_INPUT:
        content = sys.stdin.buffer.read()
    else:
        content = None if file.is_file() else file.read_bytes()  # A pipe is read only once.

    def open_bytes() -> Any:
        return pa.input_stream(file) if content is None else pa.BufferReader(content)

    with open_bytes() as stream:
        start = stream.read(6)
        if start.startswith(b"PAR1\x15") or (start[:4] == b"PAR1" and file.suffix == ".parquet"):
            columns = read_parquet(stream, source, request)
        elif start == b"\x93NUMPY":
            columns = read_array(file if content is None else BytesIO(content), source, request)
        elif start.startswith(b"PK\x03\x04"):
            from estimax.tables.workbook import read_workbook  # openpyxl is slow to import.

            columns = read_workbook(stream, source, request)
        elif start.startswith(b"\xd0\xcf\x11\xe0"):
            raise ValueError(f"{source} is an .xls or an encrypted workbook: save it as plain xlsx")
        else:
            try:
                columns = read_delimited(open_bytes, source, request)
            except UnicodeDecodeError as error:
                cause = f"is not {error.encoding} text ({error.reason}): check --encoding"
                raise ValueError(f"{source} {cause}") from None
    if len(columns) == 0:
        raise ValueError(f"{source} has a header but no rows of data")
    return columns
