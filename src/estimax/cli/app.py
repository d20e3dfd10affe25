"""The `estimax` command and its subcommands.

A command's module imports JAX, pandas and matplotlib inside the command, so `--help` is instant.
"""

import gc
from typing import Annotated

import typer

from estimax.cli.families import families
from estimax.cli.fit import fit
from estimax.cli.messages import PlainMessages
from estimax.cli.report import report
from estimax.cli.run import example, run, status
from estimax.cli.summarize import summarize

app = typer.Typer(
    cls=PlainMessages,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run)
app.command()(example)
app.command()(status)
app.command()(report)
app.command()(fit)
app.command()(families)
app.command()(summarize)


def _show_version(asked: bool) -> None:
    if asked:
        from estimax.study.provenance import ESTIMAX_VERSION

        typer.echo(f"estimax {ESTIMAX_VERSION}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Estimate distribution parameters for many datasets at once, and run simulation studies."""
    # Importing, tracing and drawing make many lasting objects, which it is no use to scan often.
    gc.set_threshold(100_000)
