"""CSV, TSV and their relatives.

pyarrow parses a regular file, in which each line is one row of the header's width. Any other file
goes through the `csv` module, which is slower but knows the line of every row.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import webencodings

from estimax.tables import header as headers
from estimax.tables.arrow import compute
from estimax.tables.columns import Column, Columns, Request
from estimax.tables.numbers import usual_mark
from estimax.tables.text import quoted

# Where several fit, there is one column, and a comma in it is more likely a decimal mark.
DELIMITERS = "\t;|,"
BLOCK_BYTES = 1 << 22
BLOCK_ROWS = 1 << 16
_NOT_UTF8 = (
    "is not UTF-8. Name the file's encoding, as in --encoding windows-1252, or save it as CSV UTF-8"
)


@dataclass(frozen=True)
class Layout:
    """What a file's first lines show. The data start after `skipped` lines."""

    delimiter: str
    header: Sequence[str]
    skipped: int
    usual_mark: str | None


def read_delimited(open_bytes: Callable[[], Any], source: str, request: Request) -> Columns:
    """Read the requested columns as text. `open_bytes` opens the file anew on each call."""
    if webencodings.lookup(request.encoding) is None:
        raise ValueError(
            f"--encoding is {quoted(request.encoding)}; choose one such as utf-8, windows-1252, "
            "windows-1251, macintosh, shift_jis, gbk or utf-16"
        )
    with open_bytes() as file:
        encoding = webencodings.decode(file.read(4), request.encoding)[1].codec_info.name

    def open_utf8() -> Any:
        return pa.transcoding_input_stream(open_bytes(), encoding, "utf-8")

    def open_text() -> io.TextIOWrapper:
        return io.TextIOWrapper(open_utf8(), "utf-8-sig", "surrogateescape", newline="")

    with open_text() as file:
        layout = _find_layout(file.readlines(BLOCK_BYTES)[: headers.HEAD_ROWS], source, request)
    places = headers.positions(layout.header, request, source)
    wanted = sorted(set(places.values()))
    lines, last_row = _count_lines(open_utf8)
    rows: Any = range(layout.skipped + 1, lines + 1)
    cells = _parse_regular(open_utf8, layout, wanted)
    if cells is None or len(cells[wanted[0]]) != len(rows):
        with open_text() as file:
            cells, rows = _parse_line_by_line(file, layout, wanted, source)
    columns = {
        name: Column(layout.header[at].strip(), cells[at], source, rows, layout.usual_mark)
        for name, at in places.items()
    }
    return Columns(columns, request, last_row).without_empty_rows()


def _find_layout(head: list[str], source: str, request: Request) -> Layout:
    """Choose the delimiter and the row that give the fullest header with the required names."""
    if any("\0" in line for line in head[:1]):
        raise ValueError(f"{source} is not UTF-8 text, Parquet, xlsx or .npy; see --encoding")
    # A row is read from each line on, so that a stray quote in a title cannot swallow the header.
    splits = {mark: [_first_row(head[at:], mark) for at in range(len(head))] for mark in DELIMITERS}
    found = {mark: headers.find_header(rows, request) for mark, rows in splits.items()}
    layouts = [(mark, splits[mark][at], at + 1) for mark, at in found.items() if at is not None]
    if not layouts:
        widest = max(
            splits.values(), key=lambda rows: max(map(headers.name_count, rows), default=0)
        )
        at = headers.sole_header(widest, request)
        if at is None:
            error = headers.missing_column(widest, request, source)
            is_garbled = re.search("[\udc80-\udcff]", "".join(head))
            raise ValueError(f"{error} The file {_NOT_UTF8}") if is_garbled else error
        layouts = [("\t", widest[at] if at >= 0 else [headers.SOLE_COLUMN], at + 1)]
    delimiter, header, skipped = max(layouts, key=lambda layout: len(layout[1]))
    skipped += "".join(header).count("\n")
    cells = [cell for row in splits[delimiter][skipped:] for cell in row]
    return Layout(delimiter, header, skipped, usual_mark(cells, delimiter))


def _first_row(lines: list[str], delimiter: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # With the wrong delimiter, a long line is one overlong cell.
        return []


def _count_lines(open_utf8: Callable[[], Any]) -> tuple[int, str]:
    """The number of lines, and the last one that holds more than separators."""
    count, tail = 0, b""
    with open_utf8() as file:
        while block := file.read(BLOCK_BYTES):
            count += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            tail = (tail + block[-BLOCK_ROWS:])[-BLOCK_ROWS:]
    last = tail.rstrip(b'\r\n "' + DELIMITERS.encode()).splitlines()[-1:]
    return count + (not tail.endswith(b"\n")), b"".join(last).decode(errors="replace")


def _parse_regular(
    open_utf8: Callable[[], Any], layout: Layout, wanted: list[int]
) -> dict[int, pa.ChunkedArray] | None:
    """The wanted columns, or None if the file is not regular."""
    names = [str(place) for place in range(len(layout.header))]
    kept = [names[place] for place in wanted]
    try:
        with open_utf8() as file:
            table = pyarrow.csv.read_csv(
                file,
                pyarrow.csv.ReadOptions(
                    skip_rows=layout.skipped, column_names=names, block_size=BLOCK_BYTES
                ),
                pyarrow.csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=kept, column_types=dict.fromkeys(kept, pa.string())
                ),
            )
    except pa.ArrowInvalid:
        return None
    # pyarrow does not see a quote that follows a space.
    if any(compute.any(compute.starts_with(cells, ' "')).as_py() for cells in table.columns):
        return None
    return dict(zip(wanted, table.columns, strict=True))


def _parse_line_by_line(
    file: io.TextIOWrapper, layout: Layout, wanted: list[int], source: str
) -> tuple[dict[int, pa.ChunkedArray], np.ndarray]:
    """The wanted columns, and the line on which each row starts."""
    records = _records(file, layout, wanted, source)
    chunks: dict[int, list[pa.Array]] = {place: [] for place in wanted}
    lines = [np.zeros(0, int)]
    while block := list(islice(records, BLOCK_ROWS)):
        numbers, *columns = zip(*block, strict=True)
        lines.append(np.array(numbers))
        for place, cells in zip(wanted, columns, strict=True):
            try:
                chunks[place].append(pa.array(cells, pa.string()))
            except UnicodeEncodeError as error:
                raise ValueError(
                    f"{source}, row {numbers[cells.index(error.object)]}, column "
                    f"{quoted(layout.header[place])}: the text {_NOT_UTF8}"
                ) from None
    cells = {place: pa.chunked_array(arrays, pa.string()) for place, arrays in chunks.items()}
    return cells, np.concatenate(lines)


def _records(
    file: io.TextIOWrapper, layout: Layout, wanted: list[int], source: str
) -> Iterator[tuple[Any, ...]]:
    """The line number and wanted cells of each row that is not empty."""
    width = len(layout.header)
    named = max(place + 1 for place, name in enumerate(layout.header) if name.strip())
    lines = islice(file, layout.skipped, None)
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    line = layout.skipped + 1
    try:
        for row in reader:
            if len(row) == width or (len(row) >= named and not "".join(row[width:]).strip()):
                yield line, *(row[place] for place in wanted)
            elif "".join(row).strip():
                raise ValueError(f"{source}, row {line}: {_wrong_width(row, layout)}")
            line = layout.skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{source}, row {line}: a quoted cell does not end at a separator ({error}). "
            "Close its quote, and double any quote inside it"
        ) from None


def _wrong_width(row: list[str], layout: Layout) -> str:
    text, width = quoted(layout.delimiter.join(row)), len(layout.header)
    problem = f"{text} has {len(row)} cell{'s' * (len(row) > 1)}, but the header has {width}"
    if len(row) < width:
        column = quoted(layout.header[len(row)].strip())
        return f"{problem}, so column {column} has none. Complete the row or remove it"
    example = ", such as a number with a decimal comma," * (layout.delimiter == ",")
    return f"{problem}. A cell that holds {quoted(layout.delimiter)}{example} needs quotes"
