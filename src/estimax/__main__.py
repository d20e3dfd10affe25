"""`python -m estimax` is the `estimax` command."""

from estimax.cli.app import app

app(prog_name="estimax")
