"""Has a module for each group of commands, each with a Typer `app`."""
