"""The asset `chunks`: masks the pages if the library asks for it, cuts them, and applies a table of contents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from knowledge_pipeline.chunking import ChunkTools, chunk_document
from knowledge_pipeline.contents import apply_contents
from knowledge_pipeline.document import Chunk, Chunking, Contents, ParsedDocument, Passage
from knowledge_pipeline.ingest.stages.cache import StoredContexts
from knowledge_pipeline.ingest.stages.encoding import encode_passages, encoder_of, warm_up
from knowledge_pipeline.ingest.stages.pages import pages
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.ingest.versions.contents import contents_for
from knowledge_pipeline.ingest.versions.masking import masked_contents
from knowledge_pipeline.llm import Llm
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline.store.caches.artefacts import key_of
from knowledge_pipeline.store.caches.vectors import Vector
from knowledge_pipeline.store.database import Db


@dataclass(frozen=True, slots=True)
class Chunks:
    """`cut` has the strategy's chunks. `mapped` has the same, with the sections, types and pages of the contents."""

    cut: Chunking
    mapped: tuple[Chunk, ...]
    contents: Contents | None


def chunks(work: Work) -> Output[Chunks]:
    """Citable pieces, cut by the library's strategy after any masking of personal data."""
    found = work.cached(chunks, Chunking, lambda: _cut(work), is_final=lambda chunking: not chunking.provisional)
    cut, contents = found.value, contents_for(work.store, work.document, work.value(pages))
    mapped = with_contents_applied(cut, contents, work.value(pages), work.settings.pii_mask)
    facts = {
        "chunks": len(mapped),
        "tables": sum(chunk.table is not None for chunk in mapped),
        "strategy": cut.strategy,
        "notes": [str(note) for note in cut.notes],
    }
    # The pages are part of the version, since the quality report reads them too.
    return Output(
        Chunks(cut, mapped, contents), facts, key_of("chunks", work.data_version(pages), found.digest, contents)
    )


def with_contents_applied(
    cut: Chunking, contents: Contents | None, parsed: ParsedDocument, is_masked: bool
) -> tuple[Chunk, ...]:
    if contents is None:
        return cut.chunks
    shown = masked_contents(contents) if is_masked else contents
    return apply_contents(cut.chunks, shown, len(parsed.pages), parsed.page_kind)


def _cut(work: Work) -> Chunking:
    store, settings = work.store, work.settings

    def on_batch(db: Db, size: int, done: int, total: int) -> None:
        work.attempt.record_saved(db, 0)
        work.attempt.advance(db, "chunks", done, total)

    def encode_sentences(texts: Sequence[str]) -> Vector:
        passages = [Passage(text) for text in texts]
        with work.attempt.run.breaker.guard(encoder):
            encoded = encode_passages(store, settings.embedding_profile, passages, work.document.name_id, on_batch)
        return np.array(encoded.vectors)

    warm_up(store, settings)  # new chunks nearly always need new vectors
    encoder = encoder_of(store, settings.embedding_profile)
    contexts = StoredContexts(work.cache, work.is_forced(chunks))
    return cut_pages(work, ChunkTools(encoder, encode_sentences, Llm.from_settings(store.settings), contexts))


def cut_pages(work: Work, tools: ChunkTools) -> Chunking:
    parsed, settings = work.value(pages), work.settings
    return chunk_document(mask_document(parsed) if settings.pii_mask else parsed, settings, tools)
