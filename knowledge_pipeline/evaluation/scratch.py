"""A temporary index of some documents under one library's settings, and searches of it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from knowledge_pipeline.document import Passage, Window
from knowledge_pipeline.embedding.dense import dense_encoder, passage_key, profile_key
from knowledge_pipeline.evaluation.collection import Document
from knowledge_pipeline.evaluation.indexing import Candidate, Indexer
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.ingest.stages.encoding import encode_passages
from knowledge_pipeline.retrieval.candidates import index_of
from knowledge_pipeline.retrieval.query import UNRELATED, Query
from knowledge_pipeline.retrieval.search import final_hits, shortlist
from knowledge_pipeline.settings import LibrarySettings, SearchSettings
from knowledge_pipeline.store import bulk, vectors
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.filters import Filter


@dataclass(frozen=True, slots=True)
class ScratchIndex:
    """`fell_back` counts the documents that were chunked recursively instead, and `notes` says why."""

    store: Store
    db: Db
    library: str
    queries: Sequence[Query]
    candidates: Mapping[str, Candidate]
    fell_back: int
    notes: tuple[str, ...]

    def find(self, number: int, search: SearchSettings, depth: int, keep: Filter) -> list[Candidate]:
        """Return the best chunks for the query with this number."""
        query = self.queries[number]
        settings = search.changed({"top_k": depth})
        found = shortlist(self.db, [index_of(self.db, self.library, keep)], query, settings)
        hits = final_hits(found, query, settings, self.store.settings)
        return [
            replace(self.candidates[hit.chunk_id], copies=tuple(each.document_name for each in hit.copies))
            for hit in hits
        ]


@contextmanager
def scratch_index(
    store: Store,
    documents: Sequence[Document],
    texts: Sequence[str],
    settings: LibrarySettings,
    searches: Sequence[SearchSettings],
    report: Reporter,
) -> Iterator[ScratchIndex]:
    """Build the index in a transaction that is rolled back at the end. `texts` are the queries to be asked."""
    queries = [Query(text[: store.settings.max_query_length], store) for text in texts]
    indexer = Indexer(store, settings, any(search.mode != "sparse" for search in searches), report)
    indexer.prepare(documents)
    if indexer.with_vectors:
        # The vector of a question about a library's document must not outlive a purge of that document.
        _encode(store, settings, queries, cache=all(document.name_id is None for document in documents))
    candidates = {str(candidate.id): candidate for candidate in indexer.candidates}
    notes = tuple(f"in {count} of {len(documents)} documents, {reason}" for reason, count in indexer.fallbacks.items())
    with bulk.scratch(store) as db:
        yield ScratchIndex(store, db, indexer.load(db), queries, candidates, indexer.fallbacks.total(), notes)


def _encode(store: Store, settings: LibrarySettings, queries: Sequence[Query], cache: bool) -> None:
    """Encode all queries at once. Cached vectors are reused, so a second evaluation loads no model."""
    profile, late = settings.embedding_profile, settings.chunk_strategy == "late"
    # No chunk holds a NUL, so no chunk's vector has one of these keys.
    keys = [passage_key(Passage(f"\0{profile.query_prompt!r} {late} {query.text}")) for query in queries]
    with store.transaction() as db:
        known = vectors.load(db, profile_key(profile), keys)
    if missing := {key: query.text for key, query in zip(keys, queries, strict=True) if key not in known}:
        encoder = dense_encoder(profile, store.settings)
        encoded = encoder.encode_queries(list(missing.values()), late=late and encoder.supports_late)
        known |= zip(missing, encoded, strict=True)
        if cache:
            with store.transaction() as db:
                vectors.save(db, profile_key(profile), None, {key: known[key] for key in missing})
    for key, query in zip(keys, queries, strict=True):
        query.vectors[(profile, late), query.text] = known[key]
    if cache:
        passages = [Passage(text, Window(text, 0, len(text)) if late else None) for text in UNRELATED]
        unrelated = np.array(encode_passages(store, profile, passages, None, lambda *progress: None).vectors)
        for query in queries:
            query.unrelated[profile, late] = unrelated
