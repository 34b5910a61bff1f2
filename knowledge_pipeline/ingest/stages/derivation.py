"""Everything that is derived from one document under one library's settings, each part at most once.

A part is loaded if it was stored under its key, and otherwise computed from the parts before it and stored.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from knowledge_pipeline.background import usable_cores
from knowledge_pipeline.chunking import CHUNKING_VERSION, ChunkTools, chunk_document
from knowledge_pipeline.contents import apply_contents
from knowledge_pipeline.document import Chunk, Chunking, ParsedDocument, Passage, Quality
from knowledge_pipeline.embedding.dense import dense_encoder, profile_key
from knowledge_pipeline.embedding.sparse import TOKENIZER_VERSION, term_counts
from knowledge_pipeline.ingest.intake.names import chunk_ids
from knowledge_pipeline.ingest.queue.attempts import Attempt
from knowledge_pipeline.ingest.queue.prefetch import pages_key, parse_original
from knowledge_pipeline.ingest.stages.cache import Artefacts, StoredContexts
from knowledge_pipeline.ingest.stages.encoding import Encoded, encode_passages
from knowledge_pipeline.llm import Llm
from knowledge_pipeline.quality import MASK_VERSION, assess, mask_document, mask_text
from knowledge_pipeline.settings import ChunkSettings, LibrarySettings
from knowledge_pipeline.store import tasks
from knowledge_pipeline.store.artefacts import key_of
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.index import Entry
from knowledge_pipeline.store.vectors import Vector

QUALITY_VERSION = "1"


class Derivation:
    def __init__(self, attempt: Attempt, settings: LibrarySettings | None = None) -> None:
        self.attempt = attempt
        self.document = attempt.document
        self.store = attempt.store
        self.settings = settings or attempt.library.settings
        self.stored = Artefacts(attempt.store, attempt.document.blob_sha)
        self.was_parsed = False

    @cached_property
    def pages_key(self) -> str:
        return pages_key(self.document, self.settings)

    @cached_property
    def parsed(self) -> ParsedDocument:
        encoder = dense_encoder(self.settings.embedding_profile, self.store.settings)
        self.was_parsed = self.attempt.run.parsed_ahead(self.document.partition_key, self.pages_key, encoder.warm_up)
        return self.stored.remember(self.pages_key, "pages", ParsedDocument, self._parse)

    @cached_property
    def chunking(self) -> Chunking:
        if found := self.stored.load(self._lasting_chunks_key, Chunking):
            return found
        parsed = mask_document(self.parsed) if self.settings.pii_mask else self.parsed
        encoder = dense_encoder(self.settings.embedding_profile, self.store.settings)
        tools = ChunkTools(encoder, self._encode_sentences, self._llm, StoredContexts(self.stored))
        chunking = chunk_document(parsed, self.settings, tools)
        return chunking if chunking.provisional else self.stored.save(self._lasting_chunks_key, "chunks", chunking)

    @cached_property
    def chunks_key(self) -> str:
        return key_of("fallback", self._lasting_chunks_key) if self.chunking.provisional else self._lasting_chunks_key

    @cached_property
    def chunks(self) -> tuple[Chunk, ...]:
        """The chunks under the document's confirmed table of contents, if it has one."""
        contents = self.document.contents
        if contents is None:
            return self.chunking.chunks
        if self.settings.pii_mask:
            sections = tuple(replace(section, title=mask_text(section.title)) for section in contents.sections)
            contents = replace(contents, sections=sections)
        return apply_contents(self.chunking.chunks, contents, len(self.parsed.pages))

    @cached_property
    def quality_key(self) -> str:
        return key_of("quality", self.chunks_key, QUALITY_VERSION, MASK_VERSION)

    @cached_property
    def quality(self) -> Quality:
        return self.stored.remember(self.quality_key, "quality", Quality, lambda: assess(self.parsed, self.chunking))

    @cached_property
    def dense(self) -> Encoded:
        def on_batch(db: Db, size: int, done: int, total: int) -> None:
            tasks.record_saved(db, self.attempt.task, size)
            self.attempt.advance(db, "dense_embeddings", done, total)

        passages = [chunk.passage for chunk in self.chunking.chunks]
        return encode_passages(self.store, self.settings.embedding_profile, passages, self.document.name_id, on_batch)

    @cached_property
    def terms_key(self) -> str:
        return key_of("terms", self.chunks_key, TOKENIZER_VERSION)

    @cached_property
    def terms(self) -> list[dict[int, int]]:
        def count() -> list[dict[int, int]]:
            return [term_counts(chunk.indexed_text) for chunk in self.chunking.chunks]

        return self.stored.remember(self.terms_key, "terms", list[dict[int, int]], count)

    @cached_property
    def entries(self) -> list[Entry]:
        ids = chunk_ids(self.document.library, self.document.name, (chunk.content for chunk in self.chunks))
        return list(map(Entry, ids, self.chunks, self.dense.keys, self.dense.vectors, self.terms))

    @property
    def keys(self) -> dict[str, str]:
        return {
            "pages": self.pages_key,
            "chunks": self.chunks_key,
            "quality": self.quality_key,
            "terms": self.terms_key,
        }

    @cached_property
    def _lasting_chunks_key(self) -> str:
        cutting = self.settings.model_dump(include=set(ChunkSettings.model_fields))
        tools = (profile_key(self.settings.embedding_profile), self._llm and self._llm.model)
        return key_of(
            "chunks", self.pages_key, CHUNKING_VERSION, cutting, self.settings.pii_mask and MASK_VERSION, tools
        )

    @cached_property
    def _llm(self) -> Llm | None:
        return Llm.from_settings(self.store.settings) if self.settings.chunk_strategy == "contextual" else None

    def _parse(self) -> ParsedDocument:
        self.was_parsed = True
        return parse_original(self.store, self.document, self.settings, usable_cores())

    def _encode_sentences(self, texts: Sequence[str]) -> Vector:
        def on_batch(db: Db, size: int, done: int, total: int) -> None:
            tasks.record_saved(db, self.attempt.task, 0)
            self.attempt.advance(db, "chunks", done, total)

        profile, passages = self.settings.embedding_profile, [Passage(text) for text in texts]
        return np.array(encode_passages(self.store, profile, passages, self.document.name_id, on_batch).vectors)
