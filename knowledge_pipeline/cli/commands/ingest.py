"""Commands that put documents into a library."""

from pathlib import Path
from typing import Annotated

import typer

from knowledge_pipeline.cli.options import (
    DEFAULT_LIBRARY,
    ConfirmDeletions,
    Json,
    LibraryName,
    Meta,
    Readers,
    Replace,
    pairs,
    store,
)
from knowledge_pipeline.errors import IngestError, UsageError

app = typer.Typer()
Prefix = Annotated[str, typer.Option(metavar="FOLDER", help="A folder to put before every name.")]


@app.command(epilog="Example: kp ingest policies/ memo.pdf -l handbook --meta team=hr")
def ingest(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files and folders.", readable=False)],
    library: LibraryName = DEFAULT_LIBRARY,
    prefix: Prefix = "",
    meta: Meta = None,
    readers: Readers = None,
    toc: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Contents from `kp toc --json`, for one file.")
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Also make Office previews, which `kp up` does otherwise.")
    ] = False,
    sync: Annotated[
        bool, typer.Option("--sync", help="Also delete the documents whose files have left these folders.")
    ] = False,
    replace: Replace = False,
    confirm_deletions: ConfirmDeletions = False,
    as_json: Json = False,
) -> None:
    """Store files and folders, run the assets in Dagster, and wait."""
    from knowledge_pipeline.api import ingest
    from knowledge_pipeline.api.contents import load_contents
    from knowledge_pipeline.api.sources import Consent, sync_folders
    from knowledge_pipeline.cli.progress import finish, waiter_with_progress

    contents = load_contents(toc) if toc else None
    if sync and toc:
        raise UsageError("--toc is for one file, and --sync for folders")
    store().create()
    with waiter_with_progress(preview) as waiter:
        if sync:
            results = sync_folders(
                waiter.store,
                library,
                paths,
                prefix,
                pairs(meta) or None,
                Consent(replace, confirm_deletions),
                readers or None,
                waiter=waiter,
            )
        else:
            results = ingest.ingest(
                waiter.store,
                library,
                ingest.offers_of(store(), paths, prefix, pairs(meta) or None, contents, replace, readers or None),
                waiter=waiter,
            )
    finish(results, as_json, "No file was found there.")


@app.command(epilog="Example: kp import-chat support.jsonl -l chats")
def import_chat(
    file: Annotated[
        Path,
        typer.Argument(
            help="JSON, JSON Lines or CSV messages with time, sender and text.", dir_okay=False, readable=False
        ),
    ],
    library: LibraryName = DEFAULT_LIBRARY,
    prefix: Prefix = "",
    meta: Meta = None,
    readers: Readers = None,
    replace: Annotated[bool, typer.Option("--replace", help="Drop stored messages that this log lacks.")] = False,
    as_json: Json = False,
) -> None:
    """Ingest a chat log, 50 messages to a document."""
    from knowledge_pipeline.api import ingest
    from knowledge_pipeline.api.records import IngestResult
    from knowledge_pipeline.cli.progress import finish, waiter_with_progress

    store().create()
    with waiter_with_progress() as waiter:
        [log] = ingest.offers_of(store(), [file], prefix, pairs(meta) or None, readers=readers or None)
        try:
            results = (
                [log]
                if isinstance(log, IngestResult)
                else ingest.import_chat(waiter.store, library, log, replace, waiter=waiter)
            )
        except IngestError as error:
            results = [ingest.rejected(log.name, error)]
    finish(results, as_json)
