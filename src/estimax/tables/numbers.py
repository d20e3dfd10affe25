"""Cells as numbers. A cell is a number, a known spelling of a missing value, or an error."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from estimax.tables.arrow import compute, is_text, matches
from estimax.tables.columns import Column, Columns, Request
from estimax.tables.text import quoted

MISSING = (
    "", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "null", "none", "missing", ".", r"\n",
)  # fmt: skip
TRUE = ("true", "t", "yes", "y")
FALSE = ("false", "f", "no", "n")

_OTHER_MARK = {".": ",", ",": "."}
_GAP = "[ \xa0\u202f\u2009'’]"
# 1.234 or 1,234,567: whole thousands, unless its one mark is a decimal mark.
_THOUSANDS = r"^[-+]?[1-9]\d{0,2}([.,]\d{3})+$"
_TOTAL = re.compile(r"\b(totals?|totale|totaal|sum|summe|somme|suma|gesamt\w*)\b", re.IGNORECASE)


def numbers(columns: Columns, name: str, *, yes_or_no: bool = False) -> np.ndarray:
    """The column as float64, with NaN where a value is missing.

    With `yes_or_no`, words such as TRUE and no are also taken, as 1 and 0.
    """
    column, request = columns[name], columns.request
    cells = column.cells
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if is_text(cells.type):
        values = _parse(column, cells, request, yes_or_no)
    else:
        values = _convert(column, cells)
    mark = request.decimal or column.usual_mark or "."
    precision = np.float32 if cells.type == pa.float32() else np.float64
    for spelling in request.missing:
        with suppress(ValueError):
            code = precision(spelling.replace(mark, "."))
            values = np.where(values == code, np.nan, values)
    if _TOTAL.search(columns.last_row) and len(values) > 2:
        _refuse_total(column, values)
    return values


def flags(columns: Columns, name: str) -> np.ndarray:
    """A column of 1 and 0, true and false, or yes and no, as 1.0, 0.0 and NaN."""
    values = numbers(columns, name, yes_or_no=True)
    if (bad := (values != 0) & (values != 1) & ~np.isnan(values)).any():
        raise columns[name].mistake(bad, "is not 1 or 0, true or false, or yes or no")
    return values


def is_missing(text: Any, request: Request) -> Any:
    """Which of the trimmed cells spell a missing value."""
    spellings = [*MISSING, *(spelling.strip().lower() for spelling in request.missing)]
    return compute.is_in(compute.utf8_lower(text), pa.array(spellings, text.type))


def usual_mark(cells: Sequence[str], delimiter: str) -> str | None:
    """The decimal mark that a sample of a file's cells suggests, or None if it shows both."""
    decimals = (re.fullmatch(r"[-+]?\d+([.,])\d+", cell.strip()) for cell in cells[:20_000])
    marks = {found[1] for found in decimals if found and not re.match(_THOUSANDS, found[0])}
    if len(marks) == 2:
        return "." if delimiter == "," else None
    return marks.pop() if marks else "," if delimiter == ";" else "."


def _convert(column: Column, cells: pa.ChunkedArray) -> np.ndarray:
    kind, types = cells.type, pa.types
    tests = (types.is_floating, types.is_integer, types.is_decimal, types.is_boolean, types.is_null)
    if not any(test(kind) for test in tests):
        raise ValueError(f"{column.place(0)}: {column.shown(0)} is of type {kind}, not a number")
    return _floats(cells)


def _floats(cells: pa.ChunkedArray) -> np.ndarray:
    return cells.cast(pa.float64(), safe=False).to_numpy()


def _parse(column: Column, text: Any, request: Request, yes_or_no: bool) -> np.ndarray:
    if column.stored is not None:
        is_stored = ~np.isnan(column.stored)
        if yes_or_no:  # Stata's code for "no" may be 1, or 2.
            is_stored &= ~matches(text, f"(?i)^({'|'.join(TRUE + FALSE)})$")
        text = compute.if_else(is_stored, None, text)
        return np.where(is_stored, column.stored, _parse_text(column, text, request, yes_or_no))
    return _parse_text(column, text, request, yes_or_no)


def _parse_text(column: Column, text: Any, request: Request, yes_or_no: bool) -> np.ndarray:
    """Try the plain spelling first, and do the work for other spellings only if it fails."""
    expected = request.decimal or column.usual_mark
    if (values := _plain(text, expected)) is not None:
        return values
    text = compute.utf8_trim_whitespace(text)
    text = compute.if_else(is_missing(text, request), None, text)
    if yes_or_no:
        for words, digit in ((TRUE, "1"), (FALSE, "0")):
            is_word = compute.is_in(compute.utf8_lower(text), pa.array(words, text.type))
            text = compute.if_else(is_word, digit, text)
    if (values := _plain(text, expected)) is not None:
        return values

    text = compute.replace_substring(text, "−", "-")
    mark = request.decimal or _decimal_mark(column, text)
    other = _OTHER_MARK[mark]
    whole = rf"(\d+|[1-9]\d{{0,2}}(([{other}]\d{{3}})+|({_GAP}\d{{3}})+))"
    number = rf"(?i)^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
    bad = ~matches(text, number) & np.asarray(text.is_valid())
    if bad.any():
        cell = text[int(bad.argmax())].as_py()
        has_stored = column.stored is not None and not np.isnan(column.stored).all()
        has_numbers = has_stored or bool(matches(text, r"\d").any())
        raise column.mistake(bad, _why_not_a_number(cell, mark, yes_or_no, has_numbers))
    if matches(text, grouping := f"[{other}]|{_GAP}").any():
        text = compute.replace_substring_regex(text, grouping, "")
    return _floats(compute.replace_substring(text, ",", "."))


def _plain(text: Any, mark: str | None) -> np.ndarray | None:
    """The numbers, if each is only digits with the expected decimal mark."""
    if mark == "," and not compute.any(compute.match_substring(text, ".")).as_py():
        text = compute.replace_substring(text, ",", ".")
    elif mark != ".":
        return None
    try:
        return _floats(text)
    except pa.ArrowInvalid:
        return None


def _decimal_mark(column: Column, text: Any) -> str:
    """The column's decimal mark. The other mark sets off thousands only if a cell proves it."""
    holds = {mark: matches(text, f"[{mark}]") for mark in ".,"}
    if not (holds["."].any() or holds[","].any()):
        return "."
    for mark, other in _OTHER_MARK.items():
        proof = rf"^[-+]?[1-9]\d{{0,2}}[{other}]\d{{3}}([{mark}]\d|[{other}]\d{{3}})"
        if holds[other].any() and matches(text, proof).any():
            return mark
    numeric = matches(text, rf"^[-+]?(\d|{_GAP})*[.,]\d*([eE][-+]?\d+)?$")
    holds = {mark: held & numeric for mark, held in holds.items()}
    mark, other = sorted(holds, key=lambda mark: -np.count_nonzero(holds[mark]))
    choose = "Name the decimal mark with --decimal . or --decimal ,"
    if holds[other].any():
        example = int(holds[mark].argmax())
        raise column.mistake(
            holds[other],
            f"has {quoted(other)} where row {column.rows[example]} has {quoted(mark)}, in "
            f"{column.shown(example)}. Correct it or, if one of them sets off thousands: {choose}",
        )
    if (
        mark != column.usual_mark
        and holds[mark].any()
        and matches(text, _THOUSANDS)[holds[mark]].all()
    ):
        cause = f"is ambiguous, as {quoted(mark)} may set off decimals or thousands. {choose}"
        raise column.mistake(holds[mark], cause)
    return mark


def _why_not_a_number(cell: str, mark: str, yes_or_no: bool, has_numbers: bool) -> str:
    """`--missing` drops rows, so it is offered only for a cell that shows no sign of a value."""
    if cell.startswith("#"):
        return "is a spreadsheet error, not a number. Correct it, or clear it if it is missing"
    if re.fullmatch(r"[-+]?[\d.,]+", cell) and re.search(r"\d", cell):
        return f"is not a number with the decimal mark {quoted(mark)}. Correct it, or see --decimal"
    if yes_or_no:
        return "is not 1 or 0, true or false, or yes or no"
    if re.fullmatch(r"\(.*\d.*\)", cell):
        return "is not a number. Remove its brackets, and add a minus sign if they mean negative"
    if re.match("[<>≤≥]", cell):
        return "is a limit, not a number. For a right-censored value, see --censored"
    if any(character.isnumeric() or character == "∞" for character in cell):
        return "is not a number. Write the number alone, in plain digits, with no unit or note"
    if not has_numbers:
        return "is not a number, and nothing else in the column is"
    return f"is not a number. Correct it or, if it means missing, add --missing {quoted(cell)}"


def _refuse_total(column: Column, values: np.ndarray) -> None:
    """A last row that calls itself a total, and is one, would be fitted as an observation."""
    if values[-1] != 0 and np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3, atol=0):
        last = np.arange(len(values)) == len(values) - 1
        raise column.mistake(last, "is the total of the rows above it. Remove the totals row")
