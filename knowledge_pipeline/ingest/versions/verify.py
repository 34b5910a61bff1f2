"""Finds where blobs, rows and vectors disagree, and how to repair each case that can be repaired."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.names import path_of
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.queue.tasks import TaskKind
from knowledge_pipeline.store.upkeep import consistency


@dataclass(frozen=True, slots=True)
class Flaw:
    """An inconsistency. `mend` is None if it cannot be repaired, and may queue work on `document` for the caller."""

    fault: str
    message: str
    document: DocumentRow | None = None
    mend: Callable[[Db], object] | None = None


def find_flaws(store: Store) -> list[Flaw]:
    """Hash every original, and compare the tables in one snapshot, so that runs may go on meanwhile."""
    with store.snapshot() as db:
        flaws = [
            *_flaws_in_catalog(db),
            *(flaw for each in generations.hold_all(db) for flaw in _flaws_in_generation(db, each)),
        ]
        by_blob = defaultdict(list)
        for library in libraries.every(db):
            for document in documents.listed(db, library.id, all_versions=True):
                by_blob[document.blob_sha].append(document)
    return [*(flaw for sha, users in by_blob.items() for flaw in _flaws_in_blob(store, sha, users)), *flaws]


def derive_again(document: DocumentRow, kind: TaskKind, db: Db) -> None:
    tasks.request(db, document.id, kind)


def _flaws_in_blob(store: Store, sha: str, users: Sequence[DocumentRow]) -> Iterator[Flaw]:
    try:
        if hashlib.sha256(store.blobs.read(sha)).hexdigest() == sha:
            return
        fault, state = "blob_corrupt", f"has changed; remove the folder {sha} from the blob store and ingest it again"
    except IngestError as error:
        if error.code is not ErrorCode.BLOB_MISSING:
            raise
        fault, state = "blob_missing", "is missing; ingest it again, or take it from a backup"
    with store.transaction() as db:
        users = documents.by_ids(db, [document.id for document in users])  # a purge since the snapshot is no fault
    intact = next(filter(None, (_intact_source(document) for document in users)), None)

    def put_back(db: Db, data: bytes) -> None:
        documents.lock_blob(db, sha, len(data))
        store.blobs.remove(sha)
        store.blobs.put(sha, data)

    for document in users:
        message = f"the original of {document.name} (version {document.version}) {state}"
        yield Flaw(fault, message, document, partial(put_back, data=intact) if intact else None)


def _intact_source(document: DocumentRow) -> bytes | None:
    """Read the file that the document came from, if it is on this machine and unchanged."""
    source = document.source or ""
    with suppress(OSError):
        if source.startswith("file://") and (path := path_of(source)).stat().st_size == document.size:
            data = path.read_bytes()
            return data if hashlib.sha256(data).hexdigest() == document.blob_sha else None
    return None


def _flaws_in_catalog(db: Db) -> Iterator[Flaw]:
    for sha in consistency.miscounted_blobs(db):
        yield Flaw(
            "reference_count", f"the blob {sha} has a wrong count", mend=partial(consistency.recount_blob, sha=sha)
        )
    for document in documents.by_ids(db, consistency.abandoned_documents(db)):
        message = f"the run that had {document.name} has died"
        # Its task is still queued, so nothing needs mending.
        yield Flaw("abandoned", message, document, lambda db: None)
    for document in documents.by_ids(db, consistency.incomplete_scans(db)):
        message = f"some scan pages of {document.name} are not in the index"
        yield Flaw("scan_pages", message, document, partial(derive_again, document, "visual"))


def _flaws_in_generation(db: Db, generation: Generation) -> Iterator[Flaw]:
    def unless_dropped(mend: Callable[[Db, Generation], None], db: Db) -> None:
        if generations.hold(db, generation):
            mend(db, generation)

    def publish_again(document: DocumentRow, db: Db) -> None:
        unless_dropped(partial(consistency.remove_corrupt_vectors, name_id=document.name_id), db)
        derive_again(document, "text", db)

    for document in documents.by_ids(db, consistency.incomplete_documents(db, generation)):
        message = f"the chunks and search rows of {document.name} are not those that were published"
        yield Flaw("chunks", message, document, partial(publish_again, document))
    if strays := consistency.count_strays(db, generation):
        message = f"{strays} rows of index {generation.id} belong to no current document"
        yield Flaw("stray_rows", message, mend=partial(unless_dropped, consistency.remove_strays))
    if generation.dimension and not consistency.has_correct_statistics(db, generation):
        message = f"the term statistics of index {generation.id} do not match its rows"
        yield Flaw("statistics", message, mend=partial(unless_dropped, consistency.recount_statistics))
