"""An ingest that mirrors folders: it reads only the files that have changed, and deletes the documents of lost ones."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from knowledge_pipeline.api.ingest import Offer, ingest
from knowledge_pipeline.api.records import IngestResult
from knowledge_pipeline.api.waiter import Waiter
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.folders import files_below, path_of, signature_of
from knowledge_pipeline.ingest.intake.names import normal_name, prefixed, printable
from knowledge_pipeline.ingest.intake.sources.sweep import delete_if_from, suddenly_empty
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.store import documents, seen
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.seen import SeenFile

ORIGIN = "sync"


def sync_folders(
    waiter: Waiter, library: str, folders: Sequence[Path], prefix: str, offers: Sequence[Offer]
) -> list[IngestResult]:
    """`offers` are the folders' files. Deletions come last, so that a renamed file is never missing from search."""
    for folder in folders:
        if not folder.is_dir():
            raise UsageError(f"--sync takes folders, and {printable(str(folder))} is none; nothing was deleted")
    store = waiter.store
    library_id = ensure_library(store, library).id
    states = dict(_states(offers))
    with store.transaction() as db:
        live = {document.name: document for document in documents.live(db, library_id)}
        known = seen.named(db, library, ORIGIN, states)
    results = ingest(
        waiter,
        library,
        [
            IngestResult.of(live[offer.name], "skipped")
            if isinstance(offer, Upload) and _is_settled(offer, live.get(offer.name), known.get(offer.name), states)
            else offer
            for offer in offers
        ],
    )
    with store.transaction() as db:
        for document in documents.by_ids(db, [result.document_id for result in results if result.document_id]):
            file = SeenFile(document.name, states.get(document.name, ""), document.source, document.blob_sha)
            if file != known.get(document.name):
                seen.record(db, library, ORIGIN, file)
    offered = {offer.name for offer in offers}
    missing = [document for name, document in live.items() if name not in offered]
    return [*results, *(result for folder in folders for result in _mirror(store, folder, prefix, missing))]


def _states(offers: Sequence[Offer]) -> Iterator[tuple[str, str]]:
    """Taken before any file is read, so that one which changes meanwhile is read again next time."""
    for offer in offers:
        if isinstance(offer, Upload) and offer.source and offer.name == printable(offer.name):
            with suppress(OSError):
                yield offer.name, signature_of(path_of(offer.source).stat())


def _is_settled(upload: Upload, document: DocumentRow | None, before: SeenFile | None, states: dict[str, str]) -> bool:
    """Whether admitting the file would change nothing, as far as can be told without reading it."""
    return (
        document is not None
        and before == SeenFile(upload.name, states.get(upload.name, "?"), upload.source, document.blob_sha)
        and document.source == upload.source
        and upload.contents is None
        and upload.metadata in (None, document.metadata)
        and {document.text_state, document.visual_state} <= {"done", None}
    )


def _mirror(store: Store, folder: Path, prefix: str, missing: Sequence[DocumentRow]) -> Iterator[IngestResult]:
    gone = [document for document in missing if _came_from(document, folder, prefix)]
    if not gone:
        return
    unlisted: list[OSError] = []  # the ingest has reported these
    has_files = bool(list(files_below(folder, unlisted.append)))
    if unlisted:
        return
    if not has_files:
        name = printable(str(folder))
        yield IngestResult(name=name, status="failed", error=suddenly_empty(name).fault)
        return
    for document in gone:
        if deleted := delete_if_from(store, document.library, document.name, document.source):
            yield IngestResult.of(deleted, "deleted")


def _came_from(document: DocumentRow, folder: Path, prefix: str) -> bool:
    """Whether an ingest of this folder, however it was spelt, under this prefix gave the document its name."""
    head = prefixed(prefix, "")
    if not (document.source and document.source.startswith("file://") and document.name.startswith(head)):
        return False
    relative = document.name.removeprefix(head).split("/")
    parts = path_of(document.source).parts
    root, tail = parts[: -len(relative)], parts[-len(relative) :]
    return list(map(normal_name, tail)) == relative and os.path.realpath(Path(*root)) == os.path.realpath(folder)
