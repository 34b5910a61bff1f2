"""Runs a collection's queries against each strategy's index, in each mode, and averages the measures."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from knowledge_pipeline.evaluation import metrics
from knowledge_pipeline.evaluation.collection import Collection, LabelledQuery, Labels
from knowledge_pipeline.evaluation.indexing import Candidate
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.scratch import ScratchIndex, scratch_index
from knowledge_pipeline.settings import LibrarySettings, SearchSettings
from knowledge_pipeline.store.database import Store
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
    texts = [query.text for query in collection.queries]
    with scratch_index(store, collection.documents, texts, settings, searches, report) as index:
        for search in searches:
            results = []
            for number, labelled in enumerate(collection.queries):
                results.append(_result(labelled, partial(index.find, number, search, keep=Filter())))
                report(f"{search.mode} search", len(results), len(texts))
            yield _score(collection, index, settings.chunk_strategy, search, results)


def _result(labelled: LabelledQuery, find: Callable[[int], list[Candidate]]) -> _Result:
    """A deeper search only adds documents at the end, and is spared once it could change no measure."""
    first: list[Candidate] = []
    ranking: dict[str, None] = {}
    for depth in DEPTHS:
        hits = find(depth)
        first = first or hits[: metrics.HITS]
        ranking |= dict.fromkeys(name for hit in hits for name in (hit.document.id, *hit.copies))
        if len(hits) < depth or len(ranking) >= metrics.DOCUMENTS or labelled.gains.keys() <= ranking.keys():
            break
    return _Result(labelled, first, list(ranking))


def _score(
    collection: Collection, index: ScratchIndex, strategy: str, search: SearchSettings, results: Sequence[_Result]
) -> Score:
    def mean(measure: Callable[[Sequence[str], Mapping[str, float]], float]) -> float:
        return fmean(measure(result.ranking, result.labelled.gains) for result in results)

    span_recalls = [
        metrics.span_recall((span for hit in result.hits for span in hit.shown), result.labelled.spans)
        for result in results
        if result.labelled.spans
    ]
    characters = sum(len(hit.chunk.parent_text or hit.chunk.content) for result in results for hit in result.hits)
    return Score(
        strategy=strategy,
        mode=search.mode,
        fusion=search.fusion if search.mode == "hybrid" else None,
        ndcg_at_10=mean(metrics.ndcg),
        recall_at_10=mean(metrics.recall),
        mrr=mean(metrics.reciprocal_rank),
        span_recall_at_5=fmean(span_recalls) if span_recalls else None,
        characters_at_5=round(characters / len(results)),
        queries=len(results),
        documents=len(collection.documents),
        chunks=len(index.candidates),
        fell_back=index.fell_back,
        labels=collection.labels,
        notes=(*collection.notes, *index.notes),
    )
