"""Commands that manage libraries."""

from typing import Annotated

import typer

from knowledge_pipeline.cli.options import DEFAULT_LIBRARY, Changes, Json, pairs, store
from knowledge_pipeline.cli.output import remark, show, show_one

app = typer.Typer(
    name="library",
    help="List, show, set and delete libraries.",
    epilog="Example: kp library list",
    no_args_is_help=True,
)


@app.command("list", epilog="Example: kp library list")
def list_libraries(as_json: Json = False) -> None:
    """List the libraries."""
    from knowledge_pipeline.api.libraries import library_infos

    columns = ("name", "documents", "chunks", "chunk_strategy", "stale_strategy_docs", "rule_set", "purpose")
    show((info.as_json() for info in library_infos(store())), columns, as_json, "There is no library yet.")


@app.command("show", epilog="Example: kp library show handbook")
def show_library(name: Annotated[str, typer.Argument()] = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """Show a library's settings and counts."""
    from knowledge_pipeline.api.libraries import library_info

    show_one(library_info(store(), name).as_json(), as_json)


@app.command("set", epilog="Example: kp library set handbook chunk_strategy=parent_child chunk_size=400")
def set_library(name: str, changes: Changes = None, as_json: Json = False) -> None:
    """Change a library's settings, creating it if it is new. No stored document is touched."""
    from knowledge_pipeline.api.libraries import consequences, library_info
    from knowledge_pipeline.ingest.libraries import configure_library

    changed = pairs(changes)
    configure_library(store(), name, changed)
    info = library_info(store(), name)
    notes = consequences(info, changed)
    show_one(info.as_json() | ({"notes": notes} if as_json else {}), as_json)
    for note in notes:
        remark(note)


@app.command("delete", epilog="Example: kp library delete drafts")
def delete_library(name: str, as_json: Json = False) -> None:
    """Delete a library with all its documents. `kp gc` then frees their originals."""
    from knowledge_pipeline.api import library

    library.delete_library(store(), name)
    show_one({"name": name, "status": "deleted"}, as_json)
