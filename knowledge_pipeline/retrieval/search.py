"""Runs one search: candidates, ranking, citations and, if asked, reranking. It sees the store at a single moment."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from uuid import UUID

from psycopg.errors import UndefinedTable

from knowledge_pipeline.embedding.rerank import rerank
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.retrieval.candidates import LibraryIndex, gather, index_of, prepare
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.ranking import Candidate, ranked
from knowledge_pipeline.retrieval.relevance import relevance
from knowledge_pipeline.settings import Limits, SearchSettings, Settings
from knowledge_pipeline.store import citations
from knowledge_pipeline.store.citations import Citation, Copy, Neighbour
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.evidence import ChunkText
from knowledge_pipeline.store.filters import Filter
from knowledge_pipeline.store.readers import Groups
from knowledge_pipeline.store.workspaces import Binding

RERANKED = 30  # candidates that the cross-encoder reads, unless more results are asked for
RERANK_WEIGHT = 0.5  # of the cross-encoder's verdict, from 0 to 1, beside a fused score, which runs to about 1
SUREST_LOGIT = 6.0
WIDENING = 4
COPIES_NAMED = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit(Citation):
    """`score` orders the hits of one search. `relevance`, from 0 to 1, compares across searches.

    The other scores are each leg's own, where it ran and had one. `copies` are other documents with this passage.
    `newer_version` is a later version of the document that does not answer, with its `newer_status`.
    `neighbours` are the chunks around it, if the search asked for `context`.
    """

    score: float
    relevance: float
    vector_score: float | None = None
    sparse_score: float | None = None
    visual_score: float | None = None
    rerank_score: float | None = None
    copies: tuple[Copy, ...] = ()
    newer_version: int | None = None
    newer_status: str | None = None
    neighbours: tuple[Neighbour, ...] | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """`note` says why there are no hits, or that a leg could not run."""

    hits: list[Hit]
    note: str | None = None


@dataclass(frozen=True, slots=True)
class Shortlist:
    """The hits to show or to rerank. `passages` are what the cross-encoder reads, and are empty for scan pages.

    `best_relevance` is that of the best candidate before `min_relevance` was applied, if there was one.
    """

    hits: list[Hit]
    passages: list[str]
    best_relevance: float | None


def search(
    store: Store,
    scope: Sequence[Binding],
    query: Query,
    settings: SearchSettings,
    keep: Filter,
    groups_in: Callable[[str], Groups] = lambda library: None,
) -> Answer:
    """`groups_in` gives the caller's groups in each library."""
    check_top_k(settings, store.settings)
    filters = {name: replace(keep, groups=groups_in(name)) for name in libraries_in_scope(scope, settings)}
    with store.transaction() as db:
        indexes = [index_of(db, *each) for each in filters.items()]
    prepare(query, indexes, settings.mode)  # outside the snapshot, since a model may have to load

    def at_one_moment() -> Shortlist:
        with store.snapshot() as db:
            return shortlist(db, [index_of(db, *each) for each in filters.items()], query, settings)

    try:
        found = at_one_moment()
    except UndefinedTable:  # a library switched to its next generation meanwhile
        found = at_one_moment()
    hits = final_hits(found, query, settings, store.settings)
    notes = [] if hits else [_why_nothing(indexes, query, settings, keep, found.best_relevance)]
    return Answer(hits, "; ".join([*notes, *query.failures.values()]) or None)


def libraries_in_scope(scope: Sequence[Binding], settings: SearchSettings) -> list[str]:
    """Return the bound libraries that `min_priority` lets in, the highest priority first."""
    floor = settings.min_priority
    return [b.library for b in sorted(scope, key=lambda b: -b.priority) if floor is None or b.priority >= floor]


def check_top_k(settings: SearchSettings, limits: Limits) -> None:
    if settings.top_k > limits.max_top_k:
        raise UsageError(f"top_k is over {limits.max_top_k}; ask for fewer, or raise KP_MAX_TOP_K")


def shortlist(db: Db, indexes: Sequence[LibraryIndex], query: Query, settings: SearchSettings) -> Shortlist:
    wanted = max(settings.top_k, RERANKED) if settings.rerank else settings.top_k
    certain = wanted
    while True:
        found = gather(db, indexes, query, settings, certain)
        candidates = ranked(found, query, settings)
        if len(candidates) >= wanted or all(each.is_complete for each in found):
            break
        certain *= WIDENING  # copies of one passage, or children of one parent, took the places
    best_relevance = None
    if settings.min_relevance:
        relevances = [relevance(each, query) for each in candidates]
        best_relevance = max(relevances, default=None)
        candidates = [each for each, its in zip(candidates, relevances, strict=True) if its >= settings.min_relevance]
    best = candidates[:wanted]
    hits = _hits(db, indexes, best, query, settings.context)
    return Shortlist(hits, _passages(best) if settings.rerank else [], best_relevance)


def final_hits(found: Shortlist, query: Query, settings: SearchSettings, models: Settings) -> list[Hit]:
    """Return the best `top_k` hits, after reranking if that is asked for.

    The cross-encoder adds to the first stage's score and does not replace it, since it knows nothing of pages, places
    or rare identifiers. It was trained on prose and ranks tables poorly, so they and scan pages keep their places.
    """
    if not settings.rerank:
        return found.hits
    hits, readable = list(found.hits), [place for place, text in enumerate(found.passages) if text]
    for place, score in zip(readable, rerank(query.text, [found.passages[n] for n in readable], models), strict=True):
        hits[place] = replace(hits[place], rerank_score=score)
    prose = [place for place in readable if not hits[place].table_json]
    weight = RERANK_WEIGHT * (1.0 if settings.is_weighted else max((abs(hit.score) for hit in hits), default=1.0))
    ordered = sorted((hits[n] for n in prose), key=lambda hit: -hit.score - weight * _verdict(hit.rerank_score or 0))
    for place, hit in zip(prose, ordered, strict=True):
        hits[place] = replace(hit, score=found.hits[place].score)  # so that the scores still fall
    return hits[: settings.top_k]


def _verdict(probability: float) -> float:
    """Scale a positive logit from 0 to 1. Among passages that the model thinks do not answer, its order is noise."""
    probability = min(max(probability, 0.5), 1 / (1 + math.exp(-SUREST_LOGIT)))
    return math.log(probability / (1 - probability)) / SUREST_LOGIT


def _hits(db: Db, indexes: Sequence[LibraryIndex], best: Sequence[Candidate], query: Query, context: int) -> list[Hit]:
    cited = {each.id: each.found.textless[each.id][1] for each in best if each.id in each.found.textless}
    names = [index.library.name for index in indexes]
    cited |= citations.by_ids(db, names, [each.id for each in best if each.id not in cited])
    passages = [citation for citation in cited.values() if citation.content]
    copies = [
        (index.library.name, citations.copies(db, index.generation, index.filter, passages, COPIES_NAMED))
        for index in indexes
        if index.generation and passages
    ]
    newer = citations.newer_versions(db, {citation.document_id for citation in cited.values()})
    hits = []
    for each in best:
        citation = cited[each.id]
        newer_version, newer_status = newer.get(citation.document_id, (None, None))
        others = (Copy(library, name) for library, by_id in copies for name in by_id.get(citation.chunk_id, ()))
        hit = Hit(
            **{field.name: getattr(citation, field.name) for field in fields(Citation)},
            score=each.score,
            relevance=relevance(each, query),
            vector_score=each.cosine,
            sparse_score=each.bm25,
            visual_score=each.max_sim,
            copies=tuple(others)[:COPIES_NAMED],
            newer_version=newer_version,
            newer_status=newer_status,
            neighbours=tuple(citations.neighbours(db, citation, context)) if context else None,
        )
        hits.append(hit)
    return hits


def _passages(candidates: Sequence[Candidate]) -> list[str]:
    """Give each candidate's text with the context that the first stage had: its document's name and its headings."""
    texts: dict[UUID, ChunkText] = {}
    for found in {id(each.found): each.found for each in candidates}.values():
        if found.reader:
            texts |= found.reader.texts([each.id for each in candidates if each.found is found])
    return ["\n".join(filter(None, texts.get(each.id, ()))) for each in candidates]


def _why_nothing(
    indexes: Sequence[LibraryIndex], query: Query, settings: SearchSettings, keep: Filter, best_relevance: float | None
) -> str:
    if not indexes:
        return "no library is in scope; bind one, or lower min_priority"
    if best_relevance is not None:
        return f"nothing is relevant enough: the best passage has {best_relevance:.2f}, below min_relevance"
    if settings.mode == "visual" and not any(index.visual_models for index in indexes):
        return "no scan page has been encoded; set visual=true on the library and run `kp backfill`"
    if not any(index.generation or index.visual_models for index in indexes):
        return "nothing is searchable yet; `kp documents` shows how far each document is"
    if settings.mode == "sparse" and not query.terms.weights:
        return "the query holds only stop words and punctuation; add a more telling word, or use another mode"
    return "nothing matches the query" if keep == Filter() else "nothing matches the query and the filters"
