"""The command that writes a library's report."""

from pathlib import Path
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import DEFAULT_LIBRARY, Json, LibraryName, store
from knowledge_pipeline.cli.output import show_one

app = typer.Typer()
WHERE = "A folder, or the name of the .html or .csv file. By default libraries/<library>/ in the data folder."


@app.command(epilog="Example: kp report -l handbook out/handbook.html")
def report(
    path: Annotated[Path | None, typer.Argument(help=WHERE)] = None,
    library: LibraryName = DEFAULT_LIBRARY,
    is_whole: Annotated[bool, typer.Option("--all", help="Cover every document, even past KP_MAX_PARTITIONS.")] = False,
    as_json: Json = False,
) -> None:
    """Write a library's quality report, as one HTML page with charts and as CSV."""
    from knowledge_pipeline.api.admin import reports

    show_one(reports.report(store(), library, path, is_whole), as_json)
