"""Commands that manage libraries."""

from typing import Annotated

import typer

from knowledge_pipeline.cli.options import (
    DEFAULT_LIBRARY,
    Changes,
    Json,
    LibraryName,
    empty_without_store,
    group,
    pairs,
    store,
)
from knowledge_pipeline.cli.output import confirm, describe_changes, print_stderr, show, show_one
from knowledge_pipeline.errors import ErrorCode, IngestError

app = group("library", "List, show, set and delete libraries.", "kp library list")


@app.command("list", epilog="Example: kp library list")
def list_libraries(as_json: Json = False) -> None:
    """List the libraries."""
    from knowledge_pipeline.api.libraries import library_infos

    columns = ("name", "documents", "chunks", "chunk_strategy", "stale_strategy_docs", "rule_set", "purpose")
    with empty_without_store():
        show((info.as_json() for info in library_infos(store())), columns, as_json, "There is no library yet.")


@app.command("show", epilog="Example: kp library show handbook")
def show_library(name: Annotated[str, typer.Argument()] = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """Show a library's settings and counts."""
    from knowledge_pipeline.api.libraries import library_info

    show_one(library_info(store(), name).as_json(), as_json)


@app.command("set", epilog="Example: kp library set handbook chunk_strategy=parent_child chunk_size=400")
def set_library(name: str, changes: Changes = None, as_json: Json = False) -> None:
    """Change a library's settings, creating it if it is new. No stored document is touched."""
    from knowledge_pipeline.api import libraries

    info, notes = libraries.set_library(store(), name, pairs(changes))
    show_one(info.as_json() | ({"notes": notes} if as_json else {}), as_json)
    for note in notes:
        print_stderr(note)


@app.command(epilog="Example: kp library history handbook")
def history(
    name: Annotated[str | None, typer.Argument()] = None, library: LibraryName = DEFAULT_LIBRARY, as_json: Json = False
) -> None:
    """List each change of settings with its time, its state and its scores before and after."""
    from knowledge_pipeline.api import changes

    found = changes.history(store(), name or library)
    rows = [
        {
            "time": f"{each.time.astimezone():%Y-%m-%d %H:%M}",
            "state": ", ".join([each.state, *["a rollback"] * each.is_rollback, *["undone"] * each.is_undone]),
            "changes": describe_changes(each.changes) or "an upgrade",
            "scores": [f"{leg} {score.before:.3f} -> {score.after:.3f}" for leg, score in each.scores.items()],
        }
        for each in found
    ]
    show(found if as_json else rows, ("time", "state", "changes", "scores"), as_json, "No setting has been changed.")


@app.command("delete", epilog="Example: kp library delete drafts --yes")
def delete_library(
    name: str,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, even if it holds documents.")] = False,
    as_json: Json = False,
) -> None:
    """Delete a library with all its documents, for good. `kp gc` then frees their originals."""
    from knowledge_pipeline.api import libraries

    try:
        notes = libraries.delete_library(store(), name, confirmed=yes)
    except IngestError as error:
        if error.code is not ErrorCode.NOT_EMPTY:
            raise
        if not confirm(f"{error.message}. Delete it?"):
            raise IngestError(error.code, f"{error.message}, so it was kept; --yes deletes it") from None
        notes = libraries.delete_library(store(), name, confirmed=True)
    show_one({"name": name, "status": "deleted"} | ({"notes": notes} if notes else {}), as_json)
