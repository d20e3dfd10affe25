"""Excel workbooks."""

from __future__ import annotations

import re
import warnings
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime, time
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError, iterparse
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa
from openpyxl import load_workbook
from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

from estimax.tables import header as headers
from estimax.tables.columns import Column, Columns, Request
from estimax.tables.text import folded, listed, quoted

MOST_UNPACKED_BYTES = 4 << 30


def read_workbook(file: Any, source: str, request: Request) -> Columns:
    """Read the requested columns from the one sheet that has them."""
    try:
        with ZipFile(file) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise ValueError(f"{source} unpacks to over 4 GiB: save it as CSV or Parquet")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # About styles and extensions.
            with closing(load_workbook(file, read_only=True, data_only=True)) as workbook:
                return _read_sheet(*_choose_sheet(workbook, source, request), source, request)
    except (BadZipFile, KeyError, ParseError) as error:
        raise ValueError(f"{source} is damaged, or is not an xlsx workbook: {error}") from error


def _choose_sheet(workbook: Any, source: str, request: Request) -> tuple[Any, headers.Header]:
    """The sheet with the required columns, and its header."""
    sheets = workbook.worksheets
    if request.sheet is not None:
        titles = [sheet.title for sheet in sheets]
        sheets = [sheet for sheet in sheets if folded(sheet.title) == folded(request.sheet)]
        if not sheets:
            raise ValueError(
                f"{source} has no sheet {quoted(request.sheet)}, only {listed(titles)}"
            )
    found, all_rows = [], []
    for sheet in sheets:
        sheet.reset_dimensions()  # Some programs state a wrong size, which would hide rows.
        head = [list(map(_text, row)) for row in islice(sheet.iter_rows(), headers.HEAD_ROWS)]
        width = max(map(len, head), default=0)
        head = [row + [""] * (width - len(row)) for row in head]
        header = headers.find_header(head, request, f"{source}, sheet {quoted(sheet.title)}")
        if header is None and len(sheets) == 1:
            header = headers.sole_header(head, request)
        if header is not None:
            found.append((sheet, header))
        all_rows += head
    if len(found) > 1:
        titles = listed([sheet.title for sheet, _ in found])
        raise ValueError(f"{source}: sheets {titles} all have these columns. Choose with --sheet")
    if not found:
        raise headers.missing_column(all_rows, request, source)
    return found[0]


def _read_sheet(sheet: Any, found: headers.Header, source: str, request: Request) -> Columns:
    header, skipped = found.names, found.skipped
    source = f"{source}, sheet {quoted(sheet.title)}"
    places = headers.positions(header, request, source)
    texts: dict[int, list[str]] = {
        place: [] for place in headers.places_to_read(header, places, request)
    }
    stored: dict[int, list[float]] = {place: [] for place in texts}
    last_row: Any = ()
    for row in sheet.iter_rows(min_row=skipped + 1, max_col=len(header)):
        for place, cells in texts.items():
            value = row[place].value
            cells.append(_text(row[place]))
            stored[place].append(value if type(value) in (int, float) else np.nan)
            last_row = row if cells[-1] else last_row
    if any("" in cells for cells in texts.values()):
        _explain_blanks(sheet, header, skipped, source, texts)

    columns = {}
    for name, place in places.items():
        cells, numbers = texts[place], np.array(stored[place], float)
        columns[name] = Column(
            header[place].strip(),
            pa.chunked_array([cells], pa.string()),
            source,
            range(skipped + 1, skipped + 1 + len(cells)),
            usual_mark=None,  # A number stored as text may come from any locale.
            stored=numbers,
        )
    read = (pa.chunked_array([cells], pa.string()) for cells in texts.values())
    return Columns(columns, request, " ".join(map(_text, last_row))).without_empty_rows(read)


def _text(cell: Any) -> str:
    """A cell as a label: a date has no midnight, and 7 in the format 000 is 007."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and re.fullmatch("00+", cell.number_format):
        return str(value).zfill(len(cell.number_format))
    return "" if value is None else str(value)


def _explain_blanks(
    sheet: Any, header: Sequence[str], skipped: int, source: str, texts: dict[int, list[str]]
) -> None:
    """Two kinds of cell look blank but are not missing, and openpyxl's stream shows neither.

    Cells merged down a column get the text that the sheet shows across them. A formula that was
    saved without its result is refused.
    """
    with sheet._get_source() as xml:
        for _, element in iterparse(xml):
            tag, place = element.tag.rpartition("}")[2], element.get("r")
            if tag == "c" and place and element.find("{*}f") is not None:
                row, column = coordinate_to_tuple(place)
                has_result = element.findtext("{*}v") or element.get("t") == "str"
                if not has_result and row > skipped and column - 1 in texts:
                    raise ValueError(
                        f"{source}, row {row}, column {quoted(header[column - 1])}: the formula "
                        "has no stored result. Open the workbook in a spreadsheet and save it"
                    )
            elif tag == "mergeCell":
                column, top, _, bottom = (n or 0 for n in range_boundaries(element.attrib["ref"]))
                if top > skipped and (cells := texts.get(column - 1)):
                    span = range(top - skipped - 1, min(bottom - skipped, len(cells)))
                    for index in span[1:]:
                        cells[index] = cells[span[0]]
            elif tag == "row":
                element.clear()
