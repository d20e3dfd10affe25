"""Finding the header below any title, and the wanted columns in it."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from estimax.tables.columns import Request
from estimax.tables.numbers import MISSING
from estimax.tables.text import folded, listed, quoted

HEAD_ROWS = 500
"""The header is looked for in this many rows."""

SOLE_COLUMN = "value"
"""The name that a file's only column answers to, whatever its header, and even with none."""

_NUMBER = re.compile(r"\s*[-+−]?[\d.,]+([eE][-+]?\d+)?\s*")
_MEANT_AS_NUMBER = re.compile(r"[-+−<>≤≥~$€£\s]*([.,]?\d|inf(inity)?$)")


def name_count(row: Sequence[str]) -> int:
    """How many cells hold text other than a number. A header has more than a title or data do."""
    return sum(1 for cell in row if cell.strip() and not _NUMBER.fullmatch(cell))


def find_header(rows: Sequence[Sequence[str]], request: Request) -> int | None:
    """The index of the row that has all required names; of several, the most like a header."""
    wanted = set(map(folded, request.required))
    known = wanted or set(map(folded, request.optional))
    names = (set(map(folded, row)) for row in rows)
    found = [index for index, row in enumerate(names) if wanted <= row and known & row]
    return max(found, key=lambda index: name_count(rows[index]), default=None)


def sole_header(rows: Sequence[Sequence[str]], request: Request) -> int | None:
    """Where a file of just one column has its header, or -1 if it starts with a number."""
    filled = [index for index, row in enumerate(rows) if "".join(row).strip()]
    if not filled or list(request.required) != [SOLE_COLUMN] or max(map(len, rows)) > 1:
        return None
    first, *below = (folded(rows[index][0]) for index in filled)
    if _MEANT_AS_NUMBER.match(first):
        return -1
    # With text below it too, the first row may be a label and not a name.
    second = next((cell for cell in below if cell not in MISSING), "")
    return filled[0] if _MEANT_AS_NUMBER.match(second) else None


def positions(header: Sequence[str], request: Request, source: str) -> dict[str, int]:
    """Where each wanted column is. An exact spelling settles a choice such as `T` or `t`."""
    if len(header) == 1 and list(request.required) == [SOLE_COLUMN]:
        return {SOLE_COLUMN: 0}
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
    if request.counts_blanks:  # The other columns, under names that no one can ask for, show them.
        width = max(place + 1 for place, cell in enumerate(header) if cell.strip())
        found |= {f"\0{place}": place for place in range(width) if place not in found.values()}
    return found


def missing_column(rows: Sequence[Sequence[str]], request: Request, source: str) -> ValueError:
    """The error for rows of which none has all required names."""
    wanted = set(map(folded, request.required))
    rows = [row for row in rows if "".join(row).strip()]
    if not rows:
        return ValueError(f"{source} is empty")
    header = max(rows, key=lambda row: (len(wanted & set(map(folded, row))), name_count(row)))
    names = {folded(cell): cell.strip() for cell in header if cell.strip()}
    absent = next(
        name for name in (*request.required, *request.optional) if folded(name) not in names
    )
    message = f"{source} has no column {quoted(absent)}."
    if len(rows) > 1 and name_count(header) == 0:
        return ValueError(f"{message} It has only numbers: add a first row that names the columns.")
    if set(map(folded, absent.split(","))) <= set(names):
        return ValueError(f"{message} Give the option once for each column.")
    if absent == SOLE_COLUMN:
        message += " Name the column of observations with --value."
    elif close := get_close_matches(folded(absent), list(names), n=1):
        message += f" Did you mean {quoted(names[close[0]])}?"
    return ValueError(f"{message} Its columns are {listed(list(names.values()))}.")
