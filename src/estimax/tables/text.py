"""Users' text, made fit to show."""


def printable(text: object) -> str:
    """The text with line breaks and control characters spelled out, so no terminal obeys them."""
    return "".join(c if c.isprintable() or c == "\xa0" else repr(c)[1:-1] for c in str(text))
