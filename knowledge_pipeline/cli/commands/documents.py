"""Commands on the documents that a library holds."""

from typing import Annotated

import typer

from knowledge_pipeline.cli.options import DEFAULT_LIBRARY, Json, LibraryName, store
from knowledge_pipeline.cli.output import show

app = typer.Typer()
Name = Annotated[str, typer.Argument(help="The document's name, as `kp documents` shows it.")]


@app.command(epilog="Example: kp documents -l handbook --all-versions")
def documents(
    library: LibraryName = DEFAULT_LIBRARY,
    all_versions: Annotated[bool, typer.Option("--all-versions", help="Also earlier and deleted versions.")] = False,
    deleted: Annotated[bool, typer.Option("--deleted", help="The deleted documents that can be restored.")] = False,
    as_json: Json = False,
) -> None:
    """List each document's newest version."""
    from knowledge_pipeline.api.documents import list_deleted, list_documents

    if deleted:
        shown = ("name", "version", "deleted_at", "restorable_until")
        show(list_deleted(store(), library), shown, as_json, f"{library} holds no deleted documents.")
        return
    columns = ("name", "version", "is_current", "status", "chunk_strategy", "pages", "unread_pages", "chunks", "error")
    show(list_documents(store(), library, all_versions), columns, as_json, f"{library} holds no documents.")


@app.command(epilog="Example: kp backfill -l handbook --dry-run")
def backfill(
    library: LibraryName = DEFAULT_LIBRARY,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be recomputed.")] = False,
    force: Annotated[
        list[str] | None,
        typer.Option(metavar="STAGE", help="Compute this stage again for every document, in spite of its cache."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Bring a library's stale documents up to date, and wait."""
    from knowledge_pipeline.api import ingest
    from knowledge_pipeline.cli.progress import finish, watched

    nothing = f"Every document of {library} is up to date."
    if dry_run:
        plan = ingest.backfill_plan(store(), library, force or ())
        show(plan, ("name", "version", "status", "changed", "recompute"), as_json, nothing)
        return
    with watched() as waiter:
        results = ingest.backfill(waiter, library, force or ())
    finish(results, as_json, nothing)


@app.command(epilog="Example: kp retry report.pdf -l handbook")
def retry(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these documents.")] = None,
    library: LibraryName = DEFAULT_LIBRARY,
    as_json: Json = False,
) -> None:
    """Retry failed documents, and wait."""
    from knowledge_pipeline.api import ingest
    from knowledge_pipeline.cli.progress import finish, watched

    with watched() as waiter:
        results = ingest.retry(waiter, library, names or ())
    finish(results, as_json, "Nothing has failed.")


@app.command(epilog="Example: kp restore leave.md --version 1 -l handbook")
def restore(
    name: Name,
    version: Annotated[
        int | None, typer.Option(help="The version to bring back; a deleted document's last by default.")
    ] = None,
    library: LibraryName = DEFAULT_LIBRARY,
    as_json: Json = False,
) -> None:
    """Bring back a deleted document, or make an earlier version the next one."""
    from knowledge_pipeline.api import ingest
    from knowledge_pipeline.cli.progress import finish, watched

    with watched() as waiter:
        result = ingest.restore_version(waiter, library, name, version)
    finish([result], as_json)


@app.command(epilog="Example: kp delete leave.md -l handbook")
def delete(
    name: Name,
    library: LibraryName = DEFAULT_LIBRARY,
    purge: Annotated[bool, typer.Option("--purge", help="Remove every version and all derived from it, now.")] = False,
    as_json: Json = False,
) -> None:
    """Take a document out of search. `kp restore` brings it back for KP_KEEP_DELETED_DAYS."""
    from knowledge_pipeline.api.documents import delete_document
    from knowledge_pipeline.cli.progress import finish

    finish([delete_document(store(), library, name, purge)], as_json)


@app.command(epilog="Example: kp discard leave.md -l handbook")
def discard(name: Name, library: LibraryName = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """Discard a document's newest version, which failed. The version that answers searches stays."""
    from knowledge_pipeline.api.documents import discard_version
    from knowledge_pipeline.cli.progress import finish

    finish([discard_version(store(), library, name)], as_json)
