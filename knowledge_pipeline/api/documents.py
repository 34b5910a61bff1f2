"""Listing a library's documents and their versions."""

from knowledge_pipeline.api.records import DocumentInfo, refusal_info
from knowledge_pipeline.ingest.intake.names import normal_name, printable
from knowledge_pipeline.store import browsing, documents, libraries, seen
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow


def list_documents(store: Store, library: str, all_versions: bool = False) -> list[DocumentInfo]:
    """With the files that the inbox or a source offered and that were refused."""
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
    """A part of what `list_documents` gives, and the length of the whole."""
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
    """Newest first."""
    with store.transaction() as db:
        return documents.versions(db, libraries.get(db, library).id, printable(normal_name(name)))
