"""What the first lines of a text file show: its delimiter, its header and its decimal mark."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from estimax.tables import header as headers
from estimax.tables import spaces
from estimax.tables.columns import SEPARATORS, Request
from estimax.tables.header import Header, Rows, is_number, usual_width
from estimax.tables.numbers import MISSING, usual_mark
from estimax.tables.spaces import ALIGNED, SPACE
from estimax.tables.text import folded, quoted

# Where several fit, there is one column, and a comma in it is more likely a decimal mark.
DELIMITERS = "\t;|,"
SAMPLE_ROWS = 20
_UNIT = re.compile(r"[(\[].*[)\]]")
_SPACED_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}( \d{3})+(\.\d+)?")


@dataclass(frozen=True)
class Layout:
    """The data start after `skipped` lines. A column of row names has an empty name."""

    delimiter: str
    header: Sequence[str]
    skipped: int
    usual_mark: str | None

    @property
    def is_spaced(self) -> bool:
        return self.delimiter in (SPACE, ALIGNED)


def find_layout(head: list[str], source: str, request: Request) -> Layout:
    """Choose the delimiter and the row that give the fullest header with the required names."""
    splits = _splits(head, request)
    likeliest = _likeliest(splits)
    rows, marks = splits[likeliest[0]], list(splits)
    if request.header is False or headers.asks_by_position(rows, request):
        if len(likeliest) > 1:
            raise _unclear_separator(head, likeliest, source)
        marks = likeliest
    found = {mark: headers.find_header(splits[mark], request, source) for mark in marks}
    is_table = _is_table(rows, likeliest[0], request)
    if not is_table and not any(found.values()):
        mark = ALIGNED if request.separator == "space" else next(iter(splits))
        found = {mark: headers.sole_header(splits[mark], request)}
    layouts = [_layout(head, mark, splits, header) for mark, header in found.items() if header]
    if request.separator is None:
        layouts = [x for x in layouts if not x.is_spaced or _suits_spaces(x, head, layouts)]
    if not layouts:
        raise headers.missing_column(rows if is_table else _most_named(splits), request, source)
    if spaced := [layout for layout in layouts if layout.is_spaced]:
        return min(spaced, key=lambda layout: _misfits(layout, head))
    layout = max(layouts, key=lambda layout: len(layout.header))
    if len(layout.header) == 1 and request.separator is None:
        return _one_column(layout, head, splits, source, request)
    return layout


def _splits(head: list[str], request: Request) -> dict[str, Rows]:
    """The lines as each possible delimiter splits them."""
    marks = SEPARATORS[request.separator] if request.separator else DELIMITERS + SPACE
    # A row is read from each line on, so that a stray quote in a title cannot swallow the header.
    splits: dict[str, Rows] = {
        mark: [_first_row(head[at:], mark) for at in range(len(head))]
        for mark in marks.replace(SPACE, "")
    }
    if SPACE in marks:
        splits[ALIGNED] = [spaces.phrases(line) for line in head]
        splits[SPACE] = [spaces.words(line) for line in head]
    return splits


def _first_row(lines: list[str], delimiter: str) -> list[str]:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:  # With the wrong delimiter, a long line is one overlong cell.
        return []


def _likeliest(splits: dict[str, Rows]) -> list[str]:
    """The delimiter that the data suggest without a header's help, or those that tie.

    A space or a comma may be part of a cell, so the one that sets off more numbers is chosen.
    """
    for mark, rows in splits.items():
        if mark in "\t;|" and usual_width(rows) > 1:
            return [mark]
    wide = {mark: rows for mark, rows in splits.items() if usual_width(rows) > 1}
    if SPACE in wide and ALIGNED in wide:
        even = (ALIGNED, SPACE)[_unevenness(wide[SPACE]) <= _unevenness(wide[ALIGNED])]
        wide = {mark: rows for mark, rows in wide.items() if mark in (",", even)}
    scores = {mark: _score(rows) for mark, rows in (wide or splits).items()}
    best = [mark for mark, score in scores.items() if score == max(scores.values())]
    return best if wide and scores[best[0]][0] else best[:1]


def _score(rows: Rows) -> tuple[int, bool]:
    """How many numbers the usual row has, and whether it has nothing else."""
    width = usual_width(rows)
    sample = [row for row in rows if len(row) == width][-SAMPLE_ROWS:]
    numbers = usual_width([list(filter(is_number, row)) for row in sample])
    return numbers, numbers == width


def _unevenness(rows: Rows) -> int:
    width = usual_width(rows)
    return sum(1 for row in rows if row and len(row) != width)


def _is_table(rows: Rows, mark: str, request: Request) -> bool:
    """Whether the delimiter gives several columns, and does not just cut one column's cells."""
    width = usual_width(rows)
    if width < 2 or mark in "\t;|":
        return width > 1
    first, *below = [row for row in rows if row and not spaces.is_comment(row[0])] or [[]]
    if request.separator:
        return len(first) > 1
    is_named = not headers.is_meant_as_number(mark.join(first))
    if 2 * sum(_is_one_number(mark.join(row)) for row in below) >= len(below) > 0:
        return mark == "," and is_named and len(first) > 1
    if not is_named and _is_one_number(mark.join(first)):
        return False
    return mark == "," or (len(first) > 1 and _score(rows)[0] > 0)


def _is_one_number(text: str) -> bool:
    is_spaced = _SPACED_THOUSANDS.fullmatch(text.replace(",", "."))
    return is_number(text) or bool(is_spaced) or folded(text) in MISSING


def _most_named(splits: dict[str, Rows]) -> Rows:
    marks = [mark for mark in splits if mark in DELIMITERS] or splits
    return max(
        (splits[mark] for mark in marks),
        key=lambda rows: max(map(headers.name_count, rows), default=0),
    )


def _layout(head: list[str], mark: str, splits: dict[str, Rows], header: Header) -> Layout:
    names = list(header.names)
    skipped = header.skipped + "".join(names).count("\n")
    lines, rows = head[skipped:], splits[mark][skipped:]
    if mark == "\t" and _has_row_names(lines, rows, len(names)):
        names = ["", *names]
    elif mark in (SPACE, ALIGNED):
        if names[0] == "#" and usual_width(rows) < len(names):
            names = names[1:]
        is_indented = head[skipped - 1].startswith(SPACE)
        is_aligned = usual_width(splits[ALIGNED][skipped:]) == len(names) > 1
        wider = _spaced_rows(lines, len(names) + 1)
        if (is_indented or not is_aligned) and _has_row_names(lines, wider, len(names)):
            names = ["", *names]
        mark, rows = _spacing(lines, len(names)), _spaced_rows(lines, len(names))
    return Layout(mark, names, skipped, usual_mark([cell for row in rows for cell in row], mark))


def _spaced_rows(lines: list[str], width: int) -> Rows:
    delimiter = _spacing(lines, width)
    return [spaces.cells(line, delimiter, width) for line in lines]


def _misfits(layout: Layout, head: list[str]) -> int:
    rows = _spaced_rows(head[layout.skipped :], len(layout.header))
    return sum(1 for row in rows if row and len(row) != len(layout.header))


def _spacing(lines: list[str], width: int) -> str:
    data = (line for line in lines if line.strip() and not spaces.is_comment(line))
    return SPACE if all(len(spaces.single_spaced(line)) == width for line in data) else ALIGNED


def _has_row_names(lines: list[str], rows: Rows, width: int) -> bool:
    """R and pandas start each row with a name of its own, for which the header has no cell."""
    filled = [(line, row) for line, row in zip(lines, rows, strict=True) if "".join(row).strip()]
    names = [row[0] for _, row in filled]
    return (
        all(len(row) == width + 1 for _, row in filled)
        and any(row[-1].strip() for _, row in filled)
        and len(set(names)) == len(names)
        and all(line.startswith('"') or row[0].isdigit() for line, row in filled)
    )


def _suits_spaces(layout: Layout, head: list[str], others: list[Layout]) -> bool:
    """Spaces also stand between words, so they are delimiters only where nothing else is."""
    width, delimited = len(layout.header), [x for x in others if not x.is_spaced]
    rows = _spaced_rows(head[layout.skipped :], width)
    if any(len(other.header) > 1 for other in delimited) or width < 2:
        return False
    if delimited:  # The name has a line to itself: a title, or the header of a lone column.
        is_title = all(other.skipped < layout.skipped for other in delimited)
        return is_title and usual_width(rows) == width and _score(rows)[0] > 0
    return usual_width(rows) != 1


def _one_column(
    layout: Layout, head: list[str], splits: dict[str, Rows], source: str, request: Request
) -> Layout:
    """A lone column may have row names before it, or be two that look like thousands."""
    lines = [line.strip() for line in head[layout.skipped :] if line.strip()]
    if not (rows := list(map(spaces.words, lines))):
        return layout
    firsts = [int(row[0]) for row in rows if row[0].isdecimal()]
    is_counted = len(firsts) == len(rows) > 1 and all(b == a + 1 for a, b in pairwise(firsts))
    if all(map(_SPACED_THOUSANDS.fullmatch, lines)):
        name = layout.header[0]
        words = len(_UNIT.sub("", name).split()) if layout.skipped else len(rows[0])
        is_named = folded(name) in set(map(folded, request.required)) - {headers.SOLE_COLUMN}
        could_be_columns = not is_named and usual_width(rows) == words and not _unevenness(rows)
        if could_be_columns or (words == 1 and is_counted and _has_row_names(lines, rows, 1)):
            raise _unclear_separator(lines, [SPACE], source)
    elif _has_row_names(lines, rows, 1) and not all(map(_is_one_number, lines)):
        has_numbers = all(headers.is_meant_as_number(row[1]) for row in rows)
        if all(line.startswith('"') for line in lines) or (is_counted and has_numbers):
            return _layout(head, SPACE, splits, Header(layout.header, layout.skipped))
    return layout


def _unclear_separator(lines: list[str], marks: list[str], source: str) -> ValueError:
    example = quoted(next(line.strip() for line in reversed(lines) if line.strip()))
    other = "',' if its commas do" if "," in marks else "tab if each row is one number"
    return ValueError(
        f"{source}: a row such as {example} can be split in two ways. Add --separator space if "
        f"its spaces set off columns, or --separator {other}"
    )
