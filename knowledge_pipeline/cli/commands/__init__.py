"""A module per group of commands, each with a Typer `app`."""
