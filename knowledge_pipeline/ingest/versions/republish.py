"""Writes a document's stored chunks into an index again, with no parser and no chunker."""

from collections.abc import Sequence
from dataclasses import replace

from knowledge_pipeline.analysis.terms import term_counts
from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.ingest.intake.names import chunk_ids
from knowledge_pipeline.ingest.stages.context import context_of
from knowledge_pipeline.store.caches import artefacts
from knowledge_pipeline.store.caches.vectors import Vector
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.indexing.index import IndexEntry, replace_entries
from knowledge_pipeline.store.indexing.stored_chunks import StoredChunk


def republish(
    db: Db,
    generation: Generation,
    document: DocumentRow,
    stored: Sequence[StoredChunk],
    vectors: Sequence[tuple[bytes, Vector]],
    is_masked: bool,
) -> None:
    """Make these the document's chunks in a generation. `vectors` has a key and a vector for each."""
    assert document.summary, "a document with chunks has been through the pipeline"
    chunks = [each.chunk for each in stored]
    ids = chunk_ids(document.library, document.name_in_ids, (chunk.content for chunk in chunks))
    entries = [
        IndexEntry(chunk_id, chunk, key, vector, term_counts(chunk.indexed_text))
        for chunk_id, chunk, (key, vector) in zip(ids, chunks, vectors, strict=True)
    ]
    parsed = artefacts.load(db, document.summary.artefacts["pages"], ParsedDocument)
    parsed = parsed or ParsedDocument((), document.summary.page_kind)  # only its title is lost
    context = context_of(document.name, document.metadata, parsed, chunks, is_masked=is_masked)
    placings = [
        replace(placing, page_labels=each.page_labels, is_minor=each.is_minor)
        for placing, each in zip(context.placings, stored, strict=True)
    ]
    # Clear first, since an unchanged search row would keep its old terms.
    replace_entries(db, generation, document.name_id, document.id, [])
    replace_entries(db, generation, document.name_id, document.id, entries, replace(context, placings=placings))
