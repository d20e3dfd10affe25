"""Lines whose cells are set off by spaces, as from R's `write.table` or NumPy's `savetxt`."""

import re

SPACE = " "
"""Exactly one space stands between cells, so two in a row hold an empty cell."""

ALIGNED = "  "
"""Any run of spaces and tabs stands between cells."""

_QUOTED = r'"((?:\\"|""|[^"])*)"'
_WORD = re.compile(rf"{_QUOTED}(?![^ \t])|([^ \t]+)")
_PHRASE = re.compile(rf"{_QUOTED}(?! ?[^ \t])|([^ \t]+(?: [^ \t]+)*)")
_BETWEEN_SPACES = re.compile(rf"(?:^| )(?:{_QUOTED}(?![^ ])|([^ ]*))")


def words(line: str) -> list[str]:
    """The cells, where every space outside quotes ends one."""
    return _split(_WORD, line)


def phrases(line: str) -> list[str]:
    """The cells, where it takes two spaces or a tab to end one."""
    return _split(_PHRASE, line)


def single_spaced(line: str) -> list[str]:
    """The cells, with an empty one between any two spaces."""
    return _split(_BETWEEN_SPACES, line)


def cells(line: str, delimiter: str, width: int) -> list[str]:
    """The cells of a row of data, split so that there are `width` if the line allows it."""
    if is_comment(line):
        return []
    if len(row := words(line)) == width or not row or width == 1:
        return row
    other = single_spaced(line) if delimiter == SPACE and len(row) < width else phrases(line)
    return other if len(other) == width else row


def is_comment(line: str) -> bool:
    """`# note` is a comment, and `#1` is a label."""
    return line.startswith("#") and not line[1:2].strip()


def _split(pattern: re.Pattern[str], line: str) -> list[str]:
    return [
        bare or quoted.replace('\\"', '"').replace('""', '"')
        for quoted, bare in pattern.findall(line.rstrip("\r\n"))
    ]
