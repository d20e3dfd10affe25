"""CSV, TSV and their relatives.

pyarrow parses a regular file, in which each line is one row of the header's width. Any other file
is parsed line by line, which is slower but knows the line of every row.
"""

from __future__ import annotations

import csv
import io
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
import webencodings

from estimax.tables import header as headers
from estimax.tables import spaces
from estimax.tables.arrow import compute
from estimax.tables.columns import Column, Columns, Request
from estimax.tables.layout import DELIMITERS, Layout, find_layout
from estimax.tables.text import quoted

BLOCK_BYTES = 1 << 22
BLOCK_ROWS = 1 << 16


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
        return io.TextIOWrapper(open_utf8(), "utf-8-sig", newline="")

    with open_text() as file:
        head = file.readlines(BLOCK_BYTES)[: headers.HEAD_ROWS]
    if any("\0" in line for line in head[:1]):
        raise ValueError(f"{source} is not text, Parquet, xlsx, Stata or .npy; see --encoding")
    layout = find_layout(head, source, request)
    places = headers.positions(layout.header, request, source)
    wanted = headers.places_to_read(layout.header, places, request)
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
    return Columns(columns, request, last_row).without_empty_rows(cells.values())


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
    if layout.delimiter == spaces.ALIGNED:
        return None
    wanted = sorted({0, *wanted}) if layout.is_spaced else wanted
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
    if layout.is_spaced and _has_comment_or_escape(table):
        return None
    return dict(zip(wanted, table.columns, strict=True))


def _has_comment_or_escape(table: pa.Table) -> bool:
    escapes = (compute.match_substring(cells, "\\") for cells in table.columns)
    return any(compute.any(found).as_py() for found in (compute.equal(table[0], "#"), *escapes))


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
            chunks[place].append(pa.array(cells, pa.string()))
    cells = {place: pa.chunked_array(arrays, pa.string()) for place, arrays in chunks.items()}
    return cells, np.concatenate(lines)


def _records(
    file: io.TextIOWrapper, layout: Layout, wanted: list[int], source: str
) -> Iterator[tuple[Any, ...]]:
    """The line number and wanted cells of each row that is not empty."""
    width, named = len(layout.header), headers.named_places(layout.header).stop
    for line, row in _rows(islice(file, layout.skipped, None), layout, source):
        if len(row) == width or (len(row) >= named and not "".join(row[width:]).strip()):
            yield line, *(row[place] for place in wanted)
        elif "".join(row).strip():
            raise ValueError(f"{source}, row {line}: {_wrong_width(row, layout)}")


def _rows(lines: Iterator[str], layout: Layout, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, after the number of the line on which it starts."""
    line = layout.skipped + 1
    if layout.is_spaced:
        width = len(layout.header)
        yield from enumerate((spaces.cells(text, layout.delimiter, width) for text in lines), line)
        return
    reader = csv.reader(lines, delimiter=layout.delimiter, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            yield line, row
            line = layout.skipped + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"{source}, row {line}: a quoted cell does not end at a separator ({error}). "
            "Close its quote, and double any quote inside it"
        ) from None


def _wrong_width(row: list[str], layout: Layout) -> str:
    text, width = quoted(layout.delimiter[0].join(row)), len(layout.header)
    problem = f"{text} has {len(row)} cell{'s' * (len(row) > 1)}, but the header has {width}"
    if layout.is_spaced:
        advice = (
            "Write NA in an empty cell" if len(row) < width else "Quote a cell that has a space"
        )
        return f"{problem}. {advice}"
    if len(row) < width:
        column = quoted(layout.header[len(row)].strip())
        return f"{problem}, so column {column} has none. Complete the row"
    example = ", such as a number with a decimal comma," * (layout.delimiter == ",")
    return f"{problem}. A cell that holds {quoted(layout.delimiter)}{example} needs quotes"
