"""The command that writes a library out as files."""

from pathlib import Path
from typing import Annotated

import typer

from knowledge_pipeline.api.json_form import as_json as record_json
from knowledge_pipeline.cli.options import DEFAULT_LIBRARY, Json, LibraryName, store
from knowledge_pipeline.cli.output import print_stderr, show_one

app = typer.Typer()
WHERE = "By default libraries/<library>/ in the data folder. Your own files in it are left alone."


@app.command(epilog="Example: kp export -l handbook out/handbook")
def export(
    folder: Annotated[Path | None, typer.Argument(help=WHERE)] = None,
    library: LibraryName = DEFAULT_LIBRARY,
    as_json: Json = False,
) -> None:
    """Write a library's originals to source/, and its manifest and chunks to parsed/."""
    from knowledge_pipeline.api.admin.reports import export_library

    done = export_library(store(), library, folder)
    show_one(done if as_json else record_json(done) | {"errors": len(done.errors)}, as_json)
    for error in done.errors:
        print_stderr(f"Error: {error.message}")
    raise typer.Exit(int(bool(done.errors)))
