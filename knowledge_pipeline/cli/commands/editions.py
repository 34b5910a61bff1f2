"""The command that lists series of editions."""

import typer

from knowledge_pipeline.cli.options import DEFAULT_LIBRARY, AsGroups, Json, LibraryName, grant_for, store
from knowledge_pipeline.cli.output import say, show, show_notes

app = typer.Typer()
COLUMNS = ("name", "status", "date", "date_from", "version", "amends")


@app.command(epilog="Example: kp editions -l handbook")
def editions(library: LibraryName = DEFAULT_LIBRARY, groups: AsGroups = None, as_json: Json = False) -> None:
    """List the documents that are editions of one another, and which of them is in force."""
    from knowledge_pipeline.api.editions import list_series

    found = list_series(store(), library, grant_for(groups))
    if as_json or not found:
        show(found, (), as_json, f"No documents of {library} are editions of one another.")
        return
    for number, series in enumerate(found):
        say("\n" * bool(number) + f"{series.name}: joined by {series.reason}")
        show(series.editions, COLUMNS, as_json)
    show_notes(found, as_json)
