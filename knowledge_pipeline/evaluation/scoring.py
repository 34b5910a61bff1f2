"""Runs a collection's queries against each strategy's index, in each mode, and averages the measures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from knowledge_pipeline.document import Passage
from knowledge_pipeline.embedding.dense import dense_encoder, passage_key, profile_key
from knowledge_pipeline.evaluation import metrics
from knowledge_pipeline.evaluation.collection import Collection, LabelledQuery, Labels
from knowledge_pipeline.evaluation.indexing import Candidate, Indexer
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.retrieval.candidates import Shelf, shelf_of
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.search import best_hits, reranked
from knowledge_pipeline.settings import LibrarySettings, SearchSettings
from knowledge_pipeline.store import bulk, vectors
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.filters import Filter

DEPTHS = (10, 100, 1_000)  # hits asked for, until they come from enough documents


@dataclass(frozen=True, slots=True, kw_only=True)
class Score:
    """Means over the queries. `fell_back` counts the documents that were chunked recursively instead."""

    strategy: str
    mode: str
    fusion: str | None
    ndcg_at_10: float
    recall_at_10: float
    mrr: float
    span_recall_at_5: float | None
    characters_at_5: int
    queries: int
    documents: int
    chunks: int
    fell_back: int
    labels: Labels
    notes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Result:
    """A query's first hits, and the documents in the order of their best chunks."""

    labelled: LabelledQuery
    hits: Sequence[Candidate]
    ranking: Sequence[str]


def score_strategy(
    store: Store,
    collection: Collection,
    settings: LibrarySettings,
    searches: Sequence[SearchSettings],
    report: Reporter,
) -> Iterator[Score]:
    queries = [Query(query.text[: store.settings.max_query_length], store.settings) for query in collection.queries]
    indexer = Indexer(store, settings, any(search.mode != "sparse" for search in searches), report)
    indexer.prepare(collection.documents)
    if indexer.with_vectors:
        _encode(store, settings, collection, queries)
    candidates = {str(candidate.id): candidate for candidate in indexer.candidates}
    with bulk.scratch(store) as db:
        shelf = shelf_of(db, indexer.load(db))
        for search in searches:
            results = []
            for labelled, query in zip(collection.queries, queries, strict=True):
                results.append(_result(labelled, _searcher(store, db, shelf, query, search, candidates)))
                report(f"{search.mode} search", len(results), len(queries))
            yield _score(collection, indexer, search, results)


def _encode(store: Store, settings: LibrarySettings, collection: Collection, queries: Sequence[Query]) -> None:
    """All at once, and through the cache, so that a second evaluation loads no model."""
    profile, late = settings.embedding_profile, settings.chunk_strategy == "late"
    # No chunk holds a NUL, so no chunk's vector has one of these keys.
    keys = [passage_key(Passage(f"\0{profile.query_prompt!r} {late} {query.text}")) for query in queries]
    with store.transaction() as db:
        known = vectors.load(db, profile_key(profile), keys)
    if missing := {key: query.text for key, query in zip(keys, queries, strict=True) if key not in known}:
        encoder = dense_encoder(profile, store.settings)
        encoded = encoder.encode_queries(list(missing.values()), late=late and encoder.supports_late)
        known |= zip(missing, encoded, strict=True)
        if collection.labels == "given":  # a question on a user's document must not outlive a purge of it
            with store.transaction() as db:
                vectors.save(db, profile_key(profile), None, {key: known[key] for key in missing})
    for key, query in zip(keys, queries, strict=True):
        query.vectors[profile, late] = known[key]


def _searcher(
    store: Store, db: Db, shelf: Shelf, query: Query, search: SearchSettings, candidates: Mapping[str, Candidate]
) -> Callable[[int], list[Candidate]]:
    def find(depth: int) -> list[Candidate]:
        hits = best_hits(db, [shelf], query, search.changed({"top_k": depth}), Filter())
        return [candidates[hit.chunk_id] for hit in (reranked(hits, query, store.settings) if search.rerank else hits)]

    return find


def _result(labelled: LabelledQuery, find: Callable[[int], list[Candidate]]) -> _Result:
    """A deeper search only adds documents at the end, and is spared once it could change no measure."""
    first: list[Candidate] = []
    ranking: dict[str, None] = {}
    for depth in DEPTHS:
        hits = find(depth)
        first = first or hits[: metrics.HITS]
        ranking |= dict.fromkeys(hit.document.id for hit in hits)
        if len(hits) < depth or len(ranking) >= metrics.DOCUMENTS or labelled.gains.keys() <= ranking.keys():
            break
    return _Result(labelled, first, list(ranking))


def _score(collection: Collection, indexer: Indexer, search: SearchSettings, results: Sequence[_Result]) -> Score:
    def mean(measure: Callable[[Sequence[str], Mapping[str, float]], float]) -> float:
        return fmean(measure(result.ranking, result.labelled.gains) for result in results)

    span_recalls = [
        metrics.span_recall((span for hit in result.hits for span in hit.shown), result.labelled.spans)
        for result in results
        if result.labelled.spans
    ]
    characters = sum(len(hit.chunk.parent_text or hit.chunk.content) for result in results for hit in result.hits)
    documents = len(collection.documents)
    fallbacks = (f"in {count} of {documents} documents, {reason}" for reason, count in indexer.fallbacks.items())
    return Score(
        strategy=indexer.settings.chunk_strategy,
        mode=search.mode,
        fusion=search.fusion if search.mode == "hybrid" else None,
        ndcg_at_10=mean(metrics.ndcg),
        recall_at_10=mean(metrics.recall),
        mrr=mean(metrics.reciprocal_rank),
        span_recall_at_5=fmean(span_recalls) if span_recalls else None,
        characters_at_5=round(characters / len(results)),
        queries=len(results),
        documents=documents,
        chunks=len(indexer.candidates),
        fell_back=indexer.fallbacks.total(),
        labels=collection.labels,
        notes=(*collection.notes, *fallbacks),
    )
