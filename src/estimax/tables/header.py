"""Finding the header below any title, and the wanted columns in it."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from estimax.tables.columns import Request
from estimax.tables.numbers import MISSING
from estimax.tables.spaces import is_comment
from estimax.tables.text import folded, listed, quoted

Rows = Sequence[Sequence[str]]

HEAD_ROWS = 500
"""The header is looked for in this many rows."""

SOLE_COLUMN = "value"
"""The name that a file's only column answers to, whatever its header, and even with none."""

_NUMBER = re.compile(r"\s*[-+−]?(\d+([.,]\d{3})*(\.|[.,]\d+)?|[.,]\d+)([eE][-+]?\d+)?\s*")
_MEANT_AS_NUMBER = re.compile(r"[-+−<>≤≥~$€£(\s]*([.,]?\d|inf(inity)?$)")


@dataclass(frozen=True)
class Header:
    """The columns' names, and the number of rows above the data."""

    names: Sequence[str]
    skipped: int


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_meant_as_number(cell: str) -> bool:
    """Whether the cell starts as a number does, or is a missing value."""
    return bool(_MEANT_AS_NUMBER.match(folded(cell))) or folded(cell) in MISSING


def name_count(row: Sequence[str]) -> int:
    """How many cells hold text other than a number. A header has more than a title or data do."""
    return sum(1 for cell in row if cell.strip() and not is_number(cell))


def usual_width(rows: Rows) -> int:
    """The commonest number of cells in a row that is not empty; of several, the greatest."""
    counts = Counter(len(row) for row in rows if _filled(row))
    return max(counts, key=lambda width: (counts[width], width), default=0)


def asks_by_position(rows: Rows, request: Request) -> bool:
    """Whether the required names are those that the columns would have without a header."""
    wanted = set(map(folded, request.required))
    return bool(wanted) and wanted <= set(_numbered(usual_width(rows)))


def find_header(rows: Rows, request: Request, source: str) -> Header | None:
    """The header that has all required names; of several rows, the most like a header."""
    if request.header is False or asks_by_position(rows, request):
        return _first_row_or_positions(rows, request, source)
    wanted = set(map(folded, request.required))
    known = wanted or set(map(folded, request.optional))
    rows = [_uncommented(row, known) for row in rows]
    names = (set(map(folded, row)) for row in rows)
    found = [index for index, row in enumerate(names) if wanted <= row and known & row]
    if all(map(is_number, known)) and not request.header:  # Data may hold such a name too.
        found = [index for index in found if _is_below_title(rows, index)][:1]
    at = max(found, key=lambda index: name_count(rows[index]), default=None)
    return None if at is None else Header(rows[at], at + 1)


def sole_header(rows: Rows, request: Request) -> Header | None:
    """The header of a file of just one column, which may start with a number."""
    filled = [index for index, row in enumerate(rows) if _filled(row) and not is_comment(row[0])]
    if not filled or list(request.required) != [SOLE_COLUMN]:
        return None
    if any(len(rows[index]) > 1 for index in filled):
        return None
    first, *below = (folded(rows[index][0]) for index in filled)
    if _MEANT_AS_NUMBER.match(first) and not request.header:
        return Header([SOLE_COLUMN], filled[0])
    # With text below it too, the first row may be a label and not a name.
    second = next((cell for cell in below if cell not in MISSING), "")
    is_header = request.header or _MEANT_AS_NUMBER.match(second)
    return Header(rows[filled[0]], filled[0] + 1) if is_header else None


def table_start(rows: Rows) -> int | None:
    """The first row that is not a title or a comment."""
    width = usual_width(rows)
    for index, row in enumerate(rows):
        if _filled(row) and not is_comment(row[0]):
            is_full = len(row) == width and _filled(row) >= min(width, 2)
            if is_full or 2 * name_count(row) <= _filled(row):
                return index
    return None


def positions(header: Sequence[str], request: Request, source: str) -> dict[str, int]:
    """Where each wanted column is. An exact spelling settles a choice such as `T` or `t`."""
    if _filled(header) == 1 and list(request.required) == [SOLE_COLUMN]:
        return {SOLE_COLUMN: named_places(header)[0]}
    found, folded_header = {}, list(map(folded, header))
    for name in (*request.required, *request.optional):
        loose = [index for index, cell in enumerate(folded_header) if cell == folded(name)]
        places = [index for index in loose if header[index].strip() == name.strip()] or loose
        if len(places) > 1:
            numbers = " and ".join(str(place + 1) for place in places[:5])
            raise ValueError(
                f"{source}: columns {numbers} are each named {quoted(name)}: rename one"
            )
        if places:
            found[name] = places[0]
        elif name in request.required:
            raise missing_column([header], request, source)
    if not found:
        raise missing_column([header], request, source)
    return found


def places_to_read(header: Sequence[str], places: dict[str, int], request: Request) -> list[int]:
    """The wanted columns, and any others that it takes to tell a blank row from an empty one."""
    others = range(named_places(header).stop) if request.counts_blanks else ()
    return sorted({*places.values(), *others})


def named_places(header: Sequence[str]) -> range:
    """The columns from the first that has a name to the last."""
    named = [place for place, name in enumerate(header) if name.strip()]
    return range(named[0], named[-1] + 1)


def missing_column(rows: Rows, request: Request, source: str) -> ValueError:
    """The error for rows of which none has all required names."""
    wanted = set(map(folded, request.required))
    rows = [row for row in rows if _filled(row)]
    if not rows:
        return ValueError(f"{source} is empty")
    sought = {name for name in wanted if not is_number(name)}
    start = table_start(rows) or 0
    matching = [row for row in rows if sought & set(map(folded, row))] or rows[start:]
    header = max(matching, key=lambda row: (len(sought & set(map(folded, row))), name_count(row)))
    names = {folded(cell): cell.strip() for cell in header if cell.strip()}
    asked = [*request.required, *request.optional]
    absent = next((name for name in asked if folded(name) not in names), asked[0])
    message = f"{source} has no column {quoted(absent)}."
    if set(map(folded, absent.split(","))) <= set(names) and "," in absent:
        return ValueError(f"{message} Give the option once for each column.")
    if absent == SOLE_COLUMN:
        message += " Name the column of observations with --value."
    if len(rows) > 1 and _looks_like_data(header, rows[start + 1 :]):
        return ValueError(f"{message} It has no header, {_numbering(rows[start])}.")
    if absent.isdigit() and any(map(is_number, header)):
        message += " If its first row is data, add --no-header."
    elif absent != SOLE_COLUMN and (close := get_close_matches(folded(absent), list(names), n=1)):
        message += f" Did you mean {quoted(names[close[0]])}?"
    return ValueError(f"{message} Its columns are {listed(list(names.values()))}.")


def _first_row_or_positions(rows: Rows, request: Request, source: str) -> Header | None:
    """Names such as 0 and 1 may be in the first row, or may number the columns of bare data."""
    if (start := table_start(rows)) is None:
        return None
    first, below = rows[start], rows[start + 1 :]
    width = usual_width(rows)
    numbered = Header(_numbered(width), start)
    if request.header is False:
        if asks_by_position(rows, request):
            return numbered
        if width == 1 and list(request.required) == [SOLE_COLUMN]:
            return Header([SOLE_COLUMN], start)
        raise ValueError(f"{source} is read with --no-header, {_numbering(first)}.")
    has_names = set(map(folded, request.required)) <= set(map(folded, first))
    if request.header or not _looks_like_data(first, below) or _is_from_pandas(first, below):
        return Header(first, start + 1) if has_names else None
    if has_names and all(cell.strip().isdigit() for cell in first if is_number(cell)):
        raise ValueError(
            f"{source}, row {start + 1}: {listed(first)} may be the columns' names or their first "
            "values. Say which with --header or --no-header"
        )
    warnings.warn(f"{source} has no header, {_numbering(first)}.", stacklevel=2)
    return numbered


def _looks_like_data(row: Sequence[str], below: Rows) -> bool:
    """Whether the row has a number, and no name above a column of numbers."""
    for place, cell in enumerate(row):
        column = [other[place] for other in below if len(other) == len(row)]
        if not is_meant_as_number(cell) and 2 * sum(map(is_number, column)) > len(column):
            return False
    return any(map(is_number, row))


def _is_from_pandas(row: Sequence[str], below: Rows) -> bool:
    """pandas heads unnamed columns 0, 1, 2, and its index with nothing."""
    if not row[0]:
        return list(row[1:]) == _numbered(len(row) - 1)
    cells = [cell for other in below for cell in other if is_number(cell)]
    return list(row) == _numbered(len(row)) and not any(cell.isdigit() for cell in cells)


def _is_below_title(rows: Rows, index: int) -> bool:
    """Whether the row is not the next of several of its kind."""
    above = next((row for row in reversed(rows[:index]) if _filled(row)), [])
    if len(rows[index]) == 1:
        return not any(map(is_number, above))
    return len(above) != len(rows[index]) or _filled(above) < _filled(rows[index])


def _uncommented(row: Sequence[str], known: Collection[str]) -> Sequence[str]:
    """NumPy writes `# ` before a header."""
    is_marked = row and row[0].startswith("# ") and folded(row[0]) not in known
    return [row[0][2:], *row[1:]] if is_marked else row


def _numbering(first: Sequence[str]) -> str:
    starts = ", ".join(f"{place} starts {quoted(cell)}" for place, cell in enumerate(first[:5]))
    return f"so its columns go by number: {starts}{' and so on' * (len(first) > 5)}"


def _numbered(width: int) -> list[str]:
    return [str(place) for place in range(width)]


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())
