"""Copies a document whose refresh failed into its library's next index, so that it does not block the switch."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from knowledge_pipeline.document import PARTIAL, Note, Passage, Window
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.queue.runs import Run
from knowledge_pipeline.ingest.stages.encoding import Encoded, encode_passages, encoder_of
from knowledge_pipeline.ingest.stages.inputs import INDEX, KEPT, KEYWORDS
from knowledge_pipeline.ingest.versions.generations import (
    generation_key,
    open_generation,
    switch_if_ready,
    wanted_generation_id,
)
from knowledge_pipeline.ingest.versions.republish import republish
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.indexing import stored_chunks
from knowledge_pipeline.store.queue.tasks import OvertakenError

NOTES = {
    "chunks": Note("kept_chunks", "its refresh failed, so its earlier chunks answer, encoded with the new model"),
    KEYWORDS: Note(PARTIAL, "the new model could not encode it, so only its words find it; `kp retry` tries again"),
}
# Every search row needs a vector. The vector of a meaningless text is far from every question.
BLANK_TEXT = "-"


def carry_to_next_index(run: Run, partition_key: str) -> None:
    """Carry a document over if its library is moving to a new index. If the new model is down, the old index stays."""
    with suppress(IngestError, OvertakenError):  # the document has its own error, and is carried when it next fails
        with run.store.snapshot() as db:
            document = documents.by_key(db, partition_key)
            library = libraries.find(db, document.library) if document else None
            if not (document and library):
                return
            recipe = document.recipe or {}
            has_moved = recipe.get(INDEX) == wanted_generation_id(db, library) and recipe.get(KEPT) != KEYWORDS
            must_move = document.is_indexed and not has_moved
            stored = stored_chunks.load(db, library.active_generation_id, document.id) if must_move else []
        if must_move:
            _carry(run, library, document, stored)
        switch_if_ready(run.store, library.name)


def _carry(run: Run, library: LibraryRow, document: DocumentRow, stored: Sequence[stored_chunks.StoredChunk]) -> None:
    try:
        kept, dense = "chunks", _encode_texts(run, library, document, [each.chunk.indexed_text for each in stored])
    except IngestError:  # the blank text bypasses the cache, so encoding it also shows whether the model is up
        kept, dense = KEYWORDS, _encode_texts(run, library, document, [BLANK_TEXT] * len(stored), is_forced=True)
    dimension = len(dense.vectors[0]) if stored else None
    generation = open_generation(run.store, library, generation_key(library.settings), dimension)
    with run.store.transaction() as db:
        library_now = libraries.find(db, library.name, lock="share")
        documents.lock_name(db, library.id, document.name)
        now = documents.get(db, document.id)
        if not (library_now == library and now.is_indexed and now.recipe == document.recipe and now.summary):
            raise OvertakenError
        vectors = list(zip(dense.keys, dense.vectors, strict=True))
        republish(db, generation, now, stored, vectors, library.settings.pii_mask)
        notes = (*(note for note in now.summary.notes if note not in NOTES.values()), NOTES[kept])
        summary = replace(now.summary, notes=notes, embedding_model=generation.profile.model)
        documents.save_summary(db, now.id, summary, {**(now.recipe or {}), INDEX: generation.id, KEPT: kept})


def _encode_texts(
    run: Run, library: LibraryRow, document: DocumentRow, texts: Sequence[str], is_forced: bool = False
) -> Encoded:
    profile, is_late = library.settings.embedding_profile, library.settings.chunk_strategy == "late"
    passages = [Passage(text, Window(text, 0, len(text)) if is_late else None) for text in texts]
    with run.breaker.guard(encoder_of(run.store, profile)):
        return encode_passages(run.store, profile, passages, document.name_id, lambda *progress: None, is_forced)
