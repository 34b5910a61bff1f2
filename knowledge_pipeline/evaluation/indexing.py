"""Chunks a collection by one strategy and loads it into a scratch library, through the caches that ingestion uses."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, repeat
from uuid import UUID, uuid4

import numpy as np

from knowledge_pipeline.analysis.terms import term_counts
from knowledge_pipeline.chunking import ChunkTools, chunk_document
from knowledge_pipeline.document import Chunk, Passage
from knowledge_pipeline.embedding.dense import dense_encoder, passage_key
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.evaluation.collection import Document, Span
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.spans import shown_spans
from knowledge_pipeline.ingest.intake.names import chunk_ids
from knowledge_pipeline.ingest.stages.cache import Cache, StoredContexts
from knowledge_pipeline.ingest.stages.context import context_of
from knowledge_pipeline.ingest.stages.encoding import encode_passages
from knowledge_pipeline.ingest.versions.generations import generation_key
from knowledge_pipeline.llm import Llm
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store import bulk
from knowledge_pipeline.store.bulk import ReadyDocument
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.index import Entry
from knowledge_pipeline.store.vectors import Vector

BATCH = 2_000  # chunks whose vectors and terms are in memory at once
PLACEHOLDER = np.ones(1, dtype=np.float32)  # for the vector column, when no mode reads it


@dataclass(frozen=True, slots=True)
class Candidate:
    """A chunk, and the spans of its document that a hit on it shows."""

    id: UUID
    chunk: Chunk
    document: Document
    shown: tuple[Span, ...]
    copies: tuple[str, ...] = ()  # as a hit, the other documents that have this passage


@dataclass(slots=True)
class Indexer:
    """`fallbacks` counts the documents on which the strategy did not run, by the reason."""

    store: Store
    settings: LibrarySettings
    with_vectors: bool
    report: Reporter
    candidates: list[Candidate] = field(default_factory=list)
    fallbacks: Counter[str] = field(default_factory=Counter)

    def prepare(self, documents: Sequence[Document]) -> None:
        """The slow work, whose results are cached for good, and so done before the scratch transaction opens."""
        llm = Llm.from_settings(self.store.settings)
        for done, document in enumerate(documents, 1):
            self.candidates += self._candidates(document, llm)
            self.report("chunks", done, len(documents))
        if not self.candidates:
            raise IngestError(ErrorCode.EMPTY, "none of the documents holds any text")
        for start, batch in self._batches():
            self._vectors(batch, start)

    def load(self, db: Db) -> str:
        """Gives the scratch library's name, which no user's library can have."""
        name, dimension = f"~evaluation-{uuid4()}", len(self._vectors(self.candidates[:1], 0)[0])
        generation = bulk.create_library(db, name, self.settings, generation_key(self.settings), dimension)
        with bulk.indexed_afterwards(db, generation, ("gin", "hnsw") if self.with_vectors else ("gin",)):
            bulk.add_documents(db, generation, self._ready_documents())
        return name

    def _candidates(self, document: Document, llm: Llm | None) -> list[Candidate]:
        tools = ChunkTools(
            dense_encoder(self.settings.embedding_profile, self.store.settings),
            partial(self._encode_sentences, document),
            llm,
            StoredContexts(Cache(self.store, document.blob_sha)) if document.blob_sha else None,
        )
        chunking = chunk_document(document.parsed, self.settings, tools)
        if chunking.strategy != self.settings.chunk_strategy:
            self.fallbacks["; ".join(note.message for note in chunking.notes)] += 1
        ids = chunk_ids("evaluation", document.id, (chunk.content for chunk in chunking.chunks))
        shown = shown_spans(document, chunking.chunks, self.settings.chunk_overlap)
        return list(map(Candidate, ids, chunking.chunks, repeat(document), shown))

    def _ready_documents(self) -> Iterator[ReadyDocument]:
        vectors = (vector for start, batch in self._batches() for vector in self._vectors(batch, start))
        encoded = zip(self.candidates, vectors, strict=True)
        done = 0
        for name, group in groupby(encoded, key=lambda pair: pair[0].document.id):
            pairs = list(group)
            document, entries = pairs[0][0].document, [_entry(*pair) for pair in pairs]
            parsed, chunks = document.parsed, [entry.chunk for entry in entries]
            # The id of a labelled set's document is no name that a query could mean.
            context = context_of(name if document.name_id else "", {}, parsed, chunks)
            yield ReadyDocument(name, entries, {}, context, parsed.page_kind, len(parsed.pages))
            done += len(entries)
            self.report("index", done, len(self.candidates))

    def _batches(self) -> Iterator[tuple[int, list[Candidate]]]:
        return ((start, self.candidates[start : start + BATCH]) for start in range(0, len(self.candidates), BATCH))

    def _vectors(self, batch: Sequence[Candidate], start: int) -> list[Vector]:
        if not self.with_vectors:
            return [PLACEHOLDER] * len(batch)
        vectors: list[Vector] = []

        def on_batch(db: Db, size: int, done: int, total: int) -> None:
            self.report("dense_embeddings", start + len(vectors) + done, len(self.candidates))

        for name_id, owned in groupby(batch, key=lambda candidate: candidate.document.name_id):
            passages = [candidate.chunk.passage for candidate in owned]
            vectors += encode_passages(self.store, self.settings.embedding_profile, passages, name_id, on_batch).vectors
        return vectors

    def _encode_sentences(self, document: Document, texts: Sequence[str]) -> Vector:
        def on_batch(db: Db, size: int, done: int, total: int) -> None:
            self.report("sentences", done, total)

        profile, passages = self.settings.embedding_profile, [Passage(text) for text in texts]
        return np.array(encode_passages(self.store, profile, passages, document.name_id, on_batch).vectors)


def _entry(candidate: Candidate, vector: Vector) -> Entry:
    chunk = candidate.chunk
    return Entry(candidate.id, chunk, passage_key(chunk.passage), vector, term_counts(chunk.indexed_text))
