"""Reading columns from a file of any supported format."""

import re
import sys
from io import BytesIO
from pathlib import Path

import pyarrow as pa

from estimax.tables.arrays import read_array
from estimax.tables.columns import Columns, Request
from estimax.tables.delimited import read_delimited
from estimax.tables.stata import read_stata

STANDARD_INPUT = "-"

_STATA = re.compile(rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01")
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an .xls or an encrypted workbook: save it as plain xlsx",
    b"$FL2": "an SPSS file: export it as CSV or Stata",
    b"$FL3": "an SPSS file: export it as CSV or Stata",
    bytes(12) + b"\xc2\xea\x81\x60": "a SAS file: export it as CSV or Stata",
    b"ARROW1\0": "an Arrow or Feather file: export it as Parquet",
    b"\x1f\x8b": "compressed. If it is text, end its name with .gz. Export R's data as CSV",
}


def read_columns(path: str | Path, request: Request) -> Columns:
    """Read some columns of a text, Parquet, xlsx, Stata or `.npy` file; `-` is standard input.

    The format is told by the file's first bytes, so its name does not matter, except that a text
    file whose name ends in `.gz`, `.bz2` or `.zst` is decompressed. A folder holds Parquet files.
    """
    file, source = Path(path), str(path)
    if source == STANDARD_INPUT:
        source = "standard input"
        columns = _read_file(sys.stdin.buffer.read(), source, request)
    elif file.is_dir():
        from estimax.tables.parquet import read_parquet_folder

        columns = read_parquet_folder(file, source, request)
    else:  # A pipe is read only once.
        columns = _read_file(file if file.is_file() else file.read_bytes(), source, request)
    if len(columns) == 0:
        raise ValueError(f"{source} has a header but no rows of data")
    return columns


def _read_file(file: Path | bytes, source: str, request: Request) -> Columns:
    """The readers of Parquet and xlsx are slow to import, so each waits until it is needed."""

    def open_bytes() -> pa.NativeFile:
        return pa.input_stream(file) if isinstance(file, Path) else pa.BufferReader(file)

    with open_bytes() as stream:
        start = stream.read(16)
        if start.startswith(b"PAR1" if source.endswith(".parquet") else b"PAR1\x15"):
            from estimax.tables.parquet import read_parquet

            return read_parquet(stream, source, request)
        if start.startswith(b"\x93NUMPY"):
            return read_array(file if isinstance(file, Path) else BytesIO(file), source, request)
        if _STATA.match(start):
            return read_stata(start + stream.read(), source, request)
        if start.startswith(b"PK\x03\x04"):
            from estimax.tables.workbook import read_workbook

            return read_workbook(stream, source, request)
    for signature, description in _NOT_READ.items():
        if start.startswith(signature):
            raise ValueError(f"{source} is {description}")
    try:
        return read_delimited(open_bytes, source, request)
    except UnicodeDecodeError as error:
        raise ValueError(
            f"{source} is not {error.encoding} text ({error.reason}). Name its encoding, as in "
            "--encoding windows-1252, or save it as CSV UTF-8"
        ) from None
