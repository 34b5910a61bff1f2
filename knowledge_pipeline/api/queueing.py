"""Asking for work without waiting for it. The sensor of `kp up` takes it over."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from knowledge_pipeline.api.ingest import Offer, admit_offer
from knowledge_pipeline.api.records import IngestResult
from knowledge_pipeline.contents import apply_contents, check_mappable
from knowledge_pipeline.document import Contents
from knowledge_pipeline.errors import ErrorCode, IngestError, UsageError
from knowledge_pipeline.ingest.intake.admission import Admission, admit, locked_versions, restore, take_up
from knowledge_pipeline.ingest.intake.chats import admit_chat, slices_of
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.store import documents, libraries
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow


def queue_uploads(store: Store, library: str, uploads: Sequence[Upload]) -> list[IngestResult]:
    """All of them or, if one is refused, none."""
    for name, uses in Counter(upload.name for upload in uploads).items():
        if uses > 1:
            raise IngestError(ErrorCode.DUPLICATE_NAME, f"{uses} files are named {name}; give each its own name")
    return _queued(store, admit(store, library, uploads))


def queue_chat(store: Store, library: str, log: Upload, may_drop: bool = False) -> list[IngestResult]:
    """The folders in the log's name are the prefix of its documents."""
    folder, _, name = log.name.rpartition("/")
    slices = slices_of(replace(log, name=name), store.settings, folder, log.metadata)
    admissions, leftover = admit_chat(store, library, slices, may_drop)
    return _queued(store, admissions) + [IngestResult.of(document, "deleted") for document in leftover]


def queue_each(store: Store, library: str, offers: Iterable[Offer]) -> list[IngestResult]:
    """Admit each file by itself, so that one refusal stops no other. The library is created if it is new."""
    ensure_library(store, library)
    entered = [admit_offer(store, library, offer) for offer in offers]
    return [
        result for each in entered for result in (_queued(store, [each]) if isinstance(each, Admission) else [each])
    ]


def queue_restore(store: Store, document: DocumentRow) -> list[IngestResult]:
    return _queued(store, [restore(store, document.library, document.name, document.version)])


def queue_retry(store: Store, document: DocumentRow) -> list[IngestResult]:
    with store.transaction() as db:
        history = locked_versions(db, libraries.get(db, document.library, lock="share"), document.name)
        _check_newest(document, history)
        is_owed = take_up(db, documents.get(db, document.id), None)
    return _queued(store, [Admission(document.id, skipped=not is_owed)])


def queue_contents(store: Store, document: DocumentRow, contents: Contents) -> list[IngestResult]:
    """Put a stored document under another table of contents, which parses and encodes nothing."""
    check_mappable(document.name)
    with store.transaction() as db:
        _check_newest(document, documents.versions(db, document.library_id, document.name))
    if document.summary:  # its pages are known, so a mapping that leaves them can be refused now
        apply_contents((), contents, document.summary.pages)
    upload = Upload.of_bytes(document.name, store.blobs.read(document.blob_sha))
    return queue_uploads(store, document.library, [replace(upload, contents=contents)])


def queue_backfill(store: Store, library: str) -> list[IngestResult]:
    return _queued(store, request_refresh(store, library))


def _check_newest(document: DocumentRow, history: Sequence[DocumentRow]) -> None:
    if not any(each.id == document.id and each.is_newest for each in history):
        raise UsageError(f"version {document.version} of {document.name} was replaced or deleted; restore it first")


def _queued(store: Store, admissions: Sequence[Admission]) -> list[IngestResult]:
    with store.transaction() as db:
        rows = {row.id: row for row in documents.by_ids(db, [admission.document_id for admission in admissions])}
    return [
        IngestResult.of_admission(admission, rows[admission.document_id], "pending")
        for admission in admissions
        if admission.document_id in rows  # unless it was purged meanwhile
    ]
