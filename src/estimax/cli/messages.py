"""How mistakes and warnings reach the person at the terminal."""

import os
import warnings
from typing import Any

import typer
from typer.core import TyperGroup

from estimax.tables.text import printable


class PlainMessages(TyperGroup):
    """Runs every command, and turns a mistake or a warning into one message on standard error.

    With the environment variable `ESTIMAX_TRACEBACK` set, an error keeps its traceback.
    """

    def invoke(self, ctx: Any) -> Any:
        with warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # As in `estimax fit ... | head`, which typer ends quietly.
            except (ValueError, TypeError, OSError, MemoryError) as error:
                if os.environ.get("ESTIMAX_TRACEBACK"):
                    raise
                tell(f"Error: {_cause(error)}")
                raise typer.Exit(1) from None


def tell(message: str) -> None:
    """Print a message on standard error, which keeps standard output for results."""
    typer.echo("\n".join(map(printable, message.split("\n"))), err=True)


def _cause(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, OSError) and error.strerror:
        path = error.filename2 or error.filename
        return f"{path}: {error.strerror}" if path else error.strerror
    return str(error)
