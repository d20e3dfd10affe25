"""Matching a name as a user typed it to one of a list."""

from collections.abc import Collection
from difflib import get_close_matches
from typing import Any


def letters(name: Any) -> str:
    """What counts in a name: not its letter case, spaces, hyphens or underscores."""
    return "".join(filter(str.isalnum, str(name))).casefold()


def match_name(typed: Any, choices: Collection[str], kind: str) -> str:
    """The choice that `typed` means. If there is none, the error lists them."""
    if isinstance(typed, str) and typed in choices:
        return typed
    by_letters = {letters(choice): choice for choice in choices}
    if isinstance(typed, str) and letters(typed) in by_letters:
        return by_letters[letters(typed)]
    close = get_close_matches(letters(typed), by_letters, 1)
    hint = f" Did you mean {by_letters[close[0]]!r}?" if close else ""
    raise ValueError(f"unknown {kind} {typed!r}.{hint} Choose from: {', '.join(choices)}.")
