"""Users' text, made fit to show."""

from collections.abc import Sequence
from unicodedata import normalize


def printable(text: object) -> str:
    """The text with line breaks and control characters spelled out, so no terminal obeys them."""
    return "".join(c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in str(text))


def quoted(text: object) -> str:
    """The text in quotes for a message, cut short if it is long."""
    shown = str(text)
    return f"'{printable(shown if len(shown) <= 60 else shown[:57] + '...')}'"


def listed(names: Sequence[object], most: int = 20) -> str:
    """The names in quotes, with a count in place of the end of a long list."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(quoted, names[:most])) + more


def folded(name: str) -> str:
    """The form in which names are compared: letter case and stray spaces do not count."""
    return " ".join(normalize("NFKC", name).replace("\ufeff", "").casefold().split())
