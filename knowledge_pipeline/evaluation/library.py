"""Reads a library's current documents back from their stored pages."""

from collections.abc import Iterator
from dataclasses import replace

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.evaluation.collection import Document, check_size
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline.store import artefacts, documents
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.libraries import LibraryRow


def each_document(store: Store, library: LibraryRow) -> Iterator[Document]:
    """Yield one document at a time, masked if the library masks."""
    with store.snapshot() as db:
        for row in documents.current(db, library.id):
            if parsed := row.summary and artefacts.load(db, row.summary.artefacts["pages"], ParsedDocument):
                parsed = mask_document(parsed) if library.settings.pii_mask else replace(parsed, layouts={})
                yield Document(row.name, parsed, row.name_id, row.blob_sha)


def all_documents(store: Store, library: LibraryRow) -> tuple[Document, ...]:
    """Return every document, unless they are too large to hold in memory."""
    found, size = [], 0
    for document in each_document(store, library):
        size += sum(len(block.content.encode()) for block in document.parsed.blocks())
        check_size(f"the library {library.name}", size, store.settings)
        found.append(document)
    return tuple(found)
