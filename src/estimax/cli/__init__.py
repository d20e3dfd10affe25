"""The `estimax` command."""
