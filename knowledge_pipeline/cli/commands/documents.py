"""Commands on the documents that a library holds."""

from dataclasses import asdict
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import (
    DEFAULT_LIBRARY,
    AsGroups,
    Json,
    LibraryName,
    Meta,
    Pages,
    Readers,
    grant_for,
    pairs,
    store,
)
from knowledge_pipeline.cli.output import print_stderr, say, show, show_notes
from knowledge_pipeline.errors import UsageError

app = typer.Typer()
Name = Annotated[str, typer.Argument(help="The document's name, as `kp documents` shows it.")]
Where = Annotated[list[str] | None, typer.Option(metavar="CONDITION", help="On tags, as in `kp search`. May repeat.")]
Folders = Annotated[list[str] | None, typer.Option("--folder", metavar="PREFIX", help="Only below it. May repeat.")]


@app.command(epilog="Example: kp documents -l handbook --start policies/ --limit 100")
def documents(
    library: LibraryName = DEFAULT_LIBRARY,
    all_versions: Annotated[bool, typer.Option("--all-versions", help="Also earlier and deleted versions.")] = False,
    deleted: Annotated[bool, typer.Option("--deleted", help="The deleted documents that can be restored.")] = False,
    where: Where = None,
    folders: Folders = None,
    start: Annotated[str, typer.Option(metavar="NAME", help="Begin at this name.")] = "",
    limit: Annotated[int | None, typer.Option(min=1, help="List at most this many.")] = None,
    groups: AsGroups = None,
    as_json: Json = False,
) -> None:
    """List each document's newest version."""
    from knowledge_pipeline.api.documents import documents_part, list_deleted, listing_note
    from knowledge_pipeline.api.filters import filter_of

    grant, keep = grant_for(groups), filter_of(where, folders)
    if deleted:
        shown = ("name", "version", "deleted_at", "restorable_until")
        found = [info for info in list_deleted(store(), library, grant, keep) if info.name >= start]
        show(found[:limit], shown, as_json, f"{library} holds no deleted documents.")
        return
    columns = ("name", "version", "is_current", "status", "chunk_strategy", "pages", "unread_pages", "chunks")
    listed, total = documents_part(store(), library, 0, limit, all_versions, grant=grant, start=start, keep=keep)
    restricted = ("readers",) if any(info.readers is not None for info in listed) else ()
    tagged = ("metadata",) if any(info.metadata for info in listed) else ()
    nothing = "No document matches." if where or folders else f"{library} holds no documents."
    show(listed, (*columns, *tagged, *restricted, "error"), as_json, "" if total else nothing)
    if note := listing_note(store(), [library], keep, total, grant):
        print_stderr(f"Note: {note}.")
    if len(listed) < total:
        print_stderr(f"{len(listed):,} of {total:,} are shown.")


@app.command(epilog="Example: kp facets -l handbook --folder contracts")
def facets(
    library: LibraryName = DEFAULT_LIBRARY,
    where: Where = None,
    folders: Folders = None,
    limit: Annotated[int, typer.Option(min=1, help="Show this many values of each, the most common first.")] = 50,
    groups: AsGroups = None,
    as_json: Json = False,
) -> None:
    """Count the searchable documents by tag, folder, format and chunk type."""
    from knowledge_pipeline.api.facets import list_facets
    from knowledge_pipeline.api.filters import filter_of

    found = list_facets(store(), library, filter_of(where, folders), grant_for(groups), limit)
    counted = (asdict(each) | {"counts": [f"{value} ({n})" for value, n in each.counts.items()]} for each in found)
    show(
        found if as_json else counted,
        ("facet", "key", "distinct", "counts"),
        as_json,
        "No searchable document is there.",
    )


@app.command(epilog="Example: kp markdown travel.pdf -l handbook --pages 2-3")
def markdown(
    name: Name,
    library: LibraryName = DEFAULT_LIBRARY,
    pages: Pages = None,
    section: Annotated[str | None, typer.Option(help="Only this section: its title, its number, or #POSITION.")] = None,
    version: Annotated[int | None, typer.Option(help="By default, the version that answers searches.")] = None,
    groups: AsGroups = None,
) -> None:
    """Print a stored document as Markdown."""
    from knowledge_pipeline.api.contents import page_range
    from knowledge_pipeline.api.documents import get_version
    from knowledge_pipeline.api.outline import excerpt

    document = get_version(store(), library, name, version, grant_for(groups))
    first, last = page_range(pages) if pages else (None, None)
    say(excerpt(store(), document, first, last, section).markdown.rstrip("\n"))


@app.command(epilog="Example: kp outline travel.pdf -l handbook")
def outline(name: Name, library: LibraryName = DEFAULT_LIBRARY, groups: AsGroups = None, as_json: Json = False) -> None:
    """List a document's sections, with their pages and sizes."""
    from knowledge_pipeline.api.documents import get_version
    from knowledge_pipeline.api.outline import outline

    entries = outline(store(), get_version(store(), library, name, None, grant_for(groups)))
    shown = ("position", "level", "section_title", "page_from", "page_to", "characters")
    show(entries, shown, as_json, "It has no headings and no confirmed contents.")


@app.command(epilog="Example: kp update salaries.xlsx -l handbook --reader hr --meta year=2026")
def update(
    name: Annotated[str, typer.Argument(help="A document's name, an archive's, or a folder's with a final slash.")],
    library: LibraryName = DEFAULT_LIBRARY,
    meta: Meta = None,
    unset: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Remove this tag. May repeat.")] = None,
    readers: Readers = None,
    no_readers: Annotated[bool, typer.Option("--no-readers", help="Open it to all of its library.")] = False,
    from_source: Annotated[
        bool, typer.Option("--readers-from-source", help="Hand its readers back to its source's rules.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Change a document's tags or readers, at once and without a new version."""
    from knowledge_pipeline.api.labels import update_documents

    if readers and no_readers:
        raise UsageError("give --reader or --no-readers, not both")
    tags = dict.fromkeys(unset or ()) | pairs(meta)
    updated = update_documents(store(), library, name, tags, () if no_readers else readers or None, from_source)
    show(updated, ("name", "version", "metadata", "readers"), as_json)
    show_notes(updated, as_json)


@app.command(epilog="Example: kp backfill -l handbook --dry-run")
def backfill(
    library: LibraryName = DEFAULT_LIBRARY,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be recomputed.")] = False,
    force: Annotated[
        list[str] | None,
        typer.Option(metavar="STAGE", help="Compute this stage again for every document, in spite of its cache."),
    ] = None,
    accept: Annotated[bool, typer.Option("--accept", help="Accept the change even if its score has fallen.")] = False,
    as_json: Json = False,
) -> None:
    """Bring a library's stale documents up to date, and wait. Exit with 1 if its score has clearly fallen."""
    from knowledge_pipeline.api import changes, ingest
    from knowledge_pipeline.cli.progress import finish_backfill, waiter_with_progress

    nothing = f"Every document of {library} is up to date."
    if dry_run:
        plan = ingest.backfill_plan(store(), library, force or ())
        show(plan, ("name", "version", "status", "changed", "recompute"), as_json, nothing)
        return
    with waiter_with_progress() as waiter:
        results = ingest.backfill(waiter.store, library, force or (), waiter=waiter)
    if accept and changes.accept(store(), library):
        changes.show_in_dagster(store())
        print_stderr(f"Accepted: {library} answers under its present settings.")
    finish_backfill(library, results, as_json, nothing)


@app.command(epilog="Example: kp retry report.pdf -l handbook")
def retry(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...", help="Only these documents.")] = None,
    library: LibraryName = DEFAULT_LIBRARY,
    as_json: Json = False,
) -> None:
    """Retry failed documents, and wait."""
    from knowledge_pipeline.api import ingest
    from knowledge_pipeline.cli.progress import finish, waiter_with_progress

    with waiter_with_progress() as waiter:
        results = ingest.retry(waiter.store, library, names or (), waiter=waiter)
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
    from knowledge_pipeline.cli.progress import finish, waiter_with_progress

    with waiter_with_progress() as waiter:
        results = ingest.restore_version(waiter.store, library, name, version, waiter=waiter)
    finish(results, as_json)


@app.command(epilog="Example: kp delete leave.md -l handbook")
def delete(
    name: Annotated[str | None, typer.Argument(help="The name of a document or of an archive.")] = None,
    library: LibraryName = DEFAULT_LIBRARY,
    folder: Annotated[str | None, typer.Option(metavar="PREFIX", help="Every document below this folder.")] = None,
    source: Annotated[str | None, typer.Option(metavar="URL", help="Every document from this folder or URL.")] = None,
    purge: Annotated[bool, typer.Option("--purge", help="Remove every version and all derived from it, now.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what --folder or --source covers.")] = False,
    as_json: Json = False,
) -> None:
    """Take documents out of search. `kp restore` brings one back for KP_KEEP_DELETED_DAYS."""
    from knowledge_pipeline.api.documents import delete_below, delete_document
    from knowledge_pipeline.cli.progress import finish

    if name is None:
        finish(delete_below(store(), library, folder, source, purge, dry_run), as_json, "No document is there.")
    elif dry_run or folder is not None or source is not None:
        raise UsageError("--folder, --source and --dry-run are given in place of a document's name")
    else:
        finish(delete_document(store(), library, name, purge), as_json)


@app.command(epilog="Example: kp discard leave.md -l handbook")
def discard(name: Name, library: LibraryName = DEFAULT_LIBRARY, as_json: Json = False) -> None:
    """Discard a document's newest version, which failed. The version that answers searches stays."""
    from knowledge_pipeline.api.documents import discard_version
    from knowledge_pipeline.cli.progress import finish

    finish([discard_version(store(), library, name)], as_json)
