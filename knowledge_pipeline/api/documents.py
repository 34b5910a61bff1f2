"""A library's documents and their versions: listing, deleting and discarding them."""

from dataclasses import replace

from knowledge_pipeline.api.records import DocumentInfo, IngestResult, refusal_info
from knowledge_pipeline.document import Contents
from knowledge_pipeline.ingest.intake.names import normal_name, printable
from knowledge_pipeline.ingest.versions import deletion
from knowledge_pipeline.ingest.versions.garbage import collect_garbage as collect_garbage
from knowledge_pipeline.ingest.versions.masking import masked_contents
from knowledge_pipeline.reports.refresh import refresh_export_and_report
from knowledge_pipeline.store import browsing, documents, libraries, seen
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow


def list_documents(store: Store, library: str, all_versions: bool = False) -> list[DocumentInfo]:
    """Return the documents, followed by the files of the inbox and the sources that were refused."""
    with store.snapshot() as db:
        library_id = libraries.get(db, library).id
        stored = map(DocumentInfo.of, documents.listed(db, library_id, all_versions))
        return [*stored, *map(refusal_info, seen.refused(db, library_id))]


def documents_part(
    store: Store,
    library: str,
    offset: int,
    limit: int,
    all_versions: bool = False,
    name_part: str = "",
    live_only: bool = False,
) -> tuple[list[DocumentInfo], int]:
    """Return a slice of what `list_documents` gives, and the length of the whole list."""
    wanted = printable(normal_name(name_part))
    with store.snapshot() as db:
        library_id = libraries.get(db, library).id
        ids = browsing.document_ids(db, library_id, all_versions, wanted, live_only)
        refused = [file for file in seen.refused(db, library_id) if wanted.lower() in file.name.lower()]
        rows = {row.id: row for row in documents.by_ids(db, ids[offset : offset + limit])}
    part = [
        DocumentInfo.of(rows[entry]) if isinstance(entry, int) else refusal_info(entry)
        for entry in (ids + refused)[offset : offset + limit]
    ]
    return part, len(ids) + len(refused)


def find_document(store: Store, document_id: int) -> DocumentRow | None:
    with store.transaction() as db:
        return next(iter(documents.by_ids(db, [document_id])), None)


def versions_of(store: Store, library: str, name: str) -> list[DocumentRow]:
    """Return a name's versions, newest first."""
    with store.transaction() as db:
        return documents.versions(db, libraries.get(db, library).id, printable(normal_name(name)))


def list_deleted(store: Store, library: str) -> list[DocumentInfo]:
    """Return the deleted documents that can be restored, each by the version that a restore would bring back."""
    with store.snapshot() as db:
        deleted = documents.deleted(db, libraries.get(db, library).id)
    kept_for = store.settings.keep_deleted
    return [
        replace(DocumentInfo.of(each), restorable_until=each.deleted_at and each.deleted_at + kept_for)
        for each in deleted
    ]


def delete_document(store: Store, library: str, name: str, purge: bool = False) -> IngestResult:
    """Take a document out of search. A purge removes it for good, and names its files that are not ours to remove."""
    if not purge:
        return IngestResult.of(deletion.delete_document(store, library, normal_name(name)), "deleted")
    purged, files = deletion.purge_document(store, library, normal_name(name))
    refresh_export_and_report(store, library)
    notes = (f"still_in_source: {file} still exists, and may be ingested again; remove it there" for file in files)
    return replace(IngestResult.of(purged, "deleted"), notes=tuple(notes))


def discard_version(store: Store, library: str, name: str, version: int | None = None) -> IngestResult:
    """Delete a version that failed, the newest by default. The version that answers searches stays."""
    return IngestResult.of(deletion.discard_version(store, library, normal_name(name), version), "discarded")


def contents_of(store: Store, document: DocumentRow) -> Contents:
    """Return a version's confirmed table of contents, masked if its library masks."""
    with store.transaction() as db:
        is_masked = libraries.get(db, document.library).settings.pii_mask
    contents = document.contents or Contents()
    return masked_contents(contents) if is_masked else contents
