"""Runs one search as a line of steps: analyse, retrieve, compute features, score, diversify and present.

It sees the store at a single moment.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import partial

import numpy as np
from psycopg.errors import UndefinedTable

from knowledge_pipeline.analysis.dates import period_of
from knowledge_pipeline.analysis.specifics import Specific
from knowledge_pipeline.embedding.rerank import rerank
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.retrieval.candidates import Candidate, LibraryIndex, Retrieved, index_of, prepare, retrieve
from knowledge_pipeline.retrieval.features import features_of
from knowledge_pipeline.retrieval.precedence import precedence_parts
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.ranking import diversified, score_parts
from knowledge_pipeline.retrieval.relevance import (
    NEAR_MISS,
    Corrected,
    corrections_in,
    missing,
    relevances,
    specifics_of,
)
from knowledge_pipeline.settings import Limits, SearchSettings, Settings
from knowledge_pipeline.store import citations
from knowledge_pipeline.store.citations import Citation, Copy, Neighbour
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.evidence import ChunkEvidence, DocumentEvidence, Reader
from knowledge_pipeline.store.filters import Filter
from knowledge_pipeline.store.readers import Groups
from knowledge_pipeline.store.workspaces import Binding

RERANKED = 30  # candidates that the cross-encoder reads, unless more results are asked for
SUREST_LOGIT = 6.0  # of the cross-encoder
WIDENING = 4
READ_FOR_NAMES = 3  # best passages
COPIES_NAMED = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit(Citation):
    """`score` orders the hits of one search. `relevance`, from 0 to 1, compares across searches.

    The other scores are each leg's own, where it ran and had one. `copies` are other documents with this passage.
    `missing` are the query's names, numbers and periods that the passage and its document lack.
    `newer_version` is a later version of the document that does not answer, with its `newer_status`. A newer file
    that was refused has only the status. With `explain`, `explanation` has the parts whose sum is the score.
    `date` is the document's own. `superseded_by` names the edition in force, if that is another, and `amended_by` the
    documents that amend this one. `priority` is that of its library's binding.
    `neighbours` are the chunks around it, if the search asked for `context`.
    """

    score: float
    relevance: float
    vector_score: float | None = None
    sparse_score: float | None = None
    visual_score: float | None = None
    rerank_score: float | None = None
    missing: tuple[str, ...] = ()
    date: str | None = None
    is_draft: bool = False
    superseded_by: str | None = None
    amended_by: tuple[str, ...] = ()
    priority: int = 0
    copies: tuple[Copy, ...] = ()
    newer_version: int | None = None
    newer_status: str | None = None
    neighbours: tuple[Neighbour, ...] | None = None
    explanation: dict[str, float] | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """`note` says why there are no hits, that a leg could not run, or that a spelling was corrected."""

    hits: list[Hit]
    note: str | None = None


@dataclass(frozen=True, slots=True)
class Shortlist:
    """The hits to show or to rerank. `passages` are what the cross-encoder reads, and are empty for scan pages.

    `refused` says how near the best candidate came, if `min_relevance` was applied to any.
    """

    hits: list[Hit]
    passages: Sequence[str] = ()
    corrected: Corrected = field(default_factory=dict)
    refused: str | None = None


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
    priorities = {binding.library: binding.priority for binding in scope}
    asked = [
        (name, replace(keep, groups=groups_in(name)), priorities[name]) for name in libraries_in_scope(scope, settings)
    ]
    with store.transaction() as db:
        indexes = [index_of(db, *each) for each in asked]
    prepare(query, indexes, settings.mode)  # outside the snapshot, since a model may have to load

    def at_one_moment() -> Shortlist:
        with store.snapshot() as db:
            return shortlist(db, [index_of(db, *each) for each in asked], query, settings)

    try:
        found = at_one_moment()
    except UndefinedTable:  # a library switched to its next generation meanwhile
        found = at_one_moment()
    hits = final_hits(found, query, settings, store.settings)
    corrections = dict(pair for hit in hits[::-1] for pair in corrections_in(query, hit.content, found.corrected))
    notes = [f"{typed!r} was not found, so {shown!r} was searched for" for typed, shown in corrections.items()]
    notes += [] if hits else [found.refused or _why_nothing(indexes, query, settings, keep)]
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
        found = retrieve(db, indexes, query, settings, certain)
        if not (candidates := found.candidates):
            return Shortlist([])
        features = features_of(found, query)
        parts = score_parts(candidates, features, settings)
        relevance = relevances(candidates, features, query, bool(found.sparse)).tolist()
        priorities, scores = [index.priority for index in indexes], np.sum(list(parts.values()), axis=0)
        specifics = specifics_of(query, (candidates[row].chunk.content for row in np.argsort(-scores)[:READ_FOR_NAMES]))
        lacked = partial(_missing, db, indexes, found, query, specifics)
        parts |= precedence_parts(found, scores, features["held"], relevance, lacked, priorities, settings.is_weighted)
        scores = np.sum(list(parts.values()), axis=0)
        order = diversified(candidates, scores, settings)
        if len(order) >= wanted or found.is_complete:
            break
        certain *= WIDENING  # copies of one passage, or children of one parent, took the places

    least, corrected = settings.min_relevance or 0.0, found.sparse.corrected if found.sparse else {}
    nearest = max(order, key=relevance.__getitem__)
    rows = [row for row in order if relevance[row] >= least or row == nearest] if least else order[:wanted]
    lacking = lacked(rows)
    relevance = [each * NEAR_MISS if lacking.get(row) else each for row, each in enumerate(relevance)]
    rows = [row for row in rows if relevance[row] >= least][:wanted]
    hits = [
        replace(
            hit,
            score=float(scores[row]),
            relevance=relevance[row],
            sparse_score=float(features["bm25"][row]) or None,
            missing=lacking[row],
            priority=indexes[candidates[row].library].priority,
            **asdict(found.editions[candidates[row].library].standing(candidates[row].chunk.name_id)),
            explanation={name: float(p[row]) for name, p in parts.items() if p[row]} if settings.explain else None,
        )
        for row, hit in zip(rows, _cited(db, indexes, [candidates[row] for row in rows], settings.context), strict=True)
    ]
    passages = [_passage(candidates[row].chunk, found.documents) for row in rows if settings.rerank]
    refused = f"nothing is relevant enough: the nearest passage has {relevance[nearest]:.2f}, below min_relevance"
    lacks = f", and lacks {', '.join(lacking[nearest])}" if lacking.get(nearest) else ""
    return Shortlist(hits, passages, corrected, refused + lacks if least else None)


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
    # The model's scores are logits too. In other scores, the surest verdict is worth half of the best.
    weight = SUREST_LOGIT if settings.is_weighted else max((abs(hit.score) for hit in hits), default=1.0) / 2
    ordered = sorted((hits[n] for n in prose), key=lambda hit: -hit.score - weight * _verdict(hit.rerank_score or 0))
    for place, hit in zip(prose, ordered, strict=True):
        score = found.hits[place].score  # so that the scores still fall
        explanation = hit.explanation and hit.explanation | {"rerank": score - hit.score}
        hits[place] = replace(hit, score=score, explanation=explanation)
    return hits[: settings.top_k]


def _verdict(probability: float) -> float:
    """Scale a positive logit from 0 to 1. Among passages that the model thinks do not answer, its order is noise."""
    probability = min(max(probability, 0.5), 1 / (1 + math.exp(-SUREST_LOGIT)))
    return math.log(probability / (1 - probability)) / SUREST_LOGIT


def _missing(
    db: Db,
    indexes: Sequence[LibraryIndex],
    found: Retrieved,
    query: Query,
    specifics: Sequence[Specific],
    rows: Sequence[int],
) -> dict[int, tuple[str, ...]]:
    """A scan page may show any word, so it lacks none. An edition does not lack a time in which it was in force."""
    shown, corrected = [found.candidates[row] for row in rows], found.sparse.corrected if found.sparse else {}
    terms = {term for each in specifics for term in each.terms}
    held = defaultdict(set)
    for library, index in enumerate(indexes):
        names = {each.chunk.name_id for each in shown if each.library == library and each.chunk.content}
        for name, term in Reader(db, index.generation, index.filter).held(names, terms) if index.generation else ():
            held[name].add(term)
    lacking = {}
    for row, (chunk, library, *_) in zip(rows, shown, strict=True):
        words = missing(query, specifics, chunk.content, held[chunk.name_id], corrected) if chunk.content else ()
        is_of_the_time = chunk.name_id in found.editions[library].named
        lacking[row] = tuple(word for word in words if not (is_of_the_time and period_of(word)))
    return lacking


def _cited(db: Db, indexes: Sequence[LibraryIndex], best: Sequence[Candidate], context: int) -> list[Hit]:
    """Return the candidates as hits that are not yet scored."""
    cited = {each.chunk.id: each.citation for each in best if each.citation}
    generation_ids = [index.generation.id for index in indexes if index.generation]
    cited |= citations.by_ids(db, generation_ids, [each.chunk.id for each in best if not each.citation])
    passages = [citation for citation in cited.values() if citation.content]
    copies = [
        (index.library.name, citations.copies(db, index.generation, index.filter, passages, COPIES_NAMED))
        for index in indexes
        if index.generation and passages
    ]
    newer = citations.newer_versions(db, {citation.document_id for citation in cited.values()})
    hits = []
    for each in best:
        citation = cited[each.chunk.id]
        newer_version, newer_status = newer.get(citation.document_id, (None, None))
        others = (Copy(library, name) for library, by_id in copies for name in by_id.get(citation.chunk_id, ()))
        hit = Hit(
            **{field.name: getattr(citation, field.name) for field in fields(Citation)},
            score=0.0,
            relevance=0.0,
            vector_score=each.chunk.cosine,
            visual_score=each.max_sim,
            copies=tuple(others)[:COPIES_NAMED],
            newer_version=newer_version,
            newer_status=newer_status,
            neighbours=tuple(citations.neighbours(db, citation, context)) if context else None,
        )
        hits.append(hit)
    return hits


def _passage(chunk: ChunkEvidence, documents: Mapping[int, DocumentEvidence]) -> str:
    """Give the cross-encoder the context that the first stage had: the document's name and the headings."""
    return chunk.content and "\n".join(filter(None, (documents[chunk.name_id].name, chunk.headings, chunk.content)))


def _why_nothing(indexes: Sequence[LibraryIndex], query: Query, settings: SearchSettings, keep: Filter) -> str:
    if not indexes:
        return "no library is in scope; bind one, or lower min_priority"
    if settings.mode == "visual" and not any(index.visual_models for index in indexes):
        return "no scan page has been encoded; set visual=true on the library and run `kp backfill`"
    if not any(index.generation or index.visual_models for index in indexes):
        return "nothing is searchable yet; `kp documents` shows how far each document is"
    if settings.mode == "sparse" and not query.terms.weights:
        return "the query holds only stop words and punctuation; add a more telling word, or use another mode"
    return "nothing matches the query" if keep == Filter() else "nothing matches the query and the filters"
