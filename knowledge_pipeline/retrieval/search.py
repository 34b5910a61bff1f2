"""Runs one search on one snapshot of the store: analyse, retrieve, compute features, score, diversify, present."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import count
from typing import Any

import numpy as np
from psycopg.errors import UndefinedTable

from knowledge_pipeline.analysis.near_misses import corrected_in
from knowledge_pipeline.analysis.typos import Corrections
from knowledge_pipeline.embedding.rerank import SUREST_LOGIT, rerank, verdict
from knowledge_pipeline.retrieval.candidates import LibraryIndex, Retrieved, index_of, prepare, retrieve
from knowledge_pipeline.retrieval.features import features_of
from knowledge_pipeline.retrieval.precedence import precedence_parts
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.ranking import diversified, score_parts
from knowledge_pipeline.retrieval.relevance import NEAR_MISS, Lacks, relevances
from knowledge_pipeline.settings import SearchSettings, Settings
from knowledge_pipeline.store.catalog.readers import Groups
from knowledge_pipeline.store.catalog.workspaces import Binding
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.search import citations
from knowledge_pipeline.store.search.citations import Citation, Copy, Neighbour
from knowledge_pipeline.store.search.evidence import ChunkEvidence, DocumentEvidence, Reader
from knowledge_pipeline.store.search.filters import Filter

RERANKED = 30  # the cross-encoder reads this many candidates, or `top_k` if that is more
WIDENING = 4
COPIES_NAMED = 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit(Citation):
    """A chunk that a search found, with its citation and scores.

    Attributes:
        score: Orders the hits of one search.
        relevance: How likely the chunk is to answer, from 0 to 1. It can be compared across searches.
        vector_score: The cosine to the query, if dense search ran.
        sparse_score: The BM25 score, if a keyword matched.
        visual_score: A scan page's MaxSim score.
        rerank_score: The cross-encoder's score from 0 to 1, if it ran.
        missing: The query's names, numbers and periods that neither the chunk nor its document has.
        date: The document's own date.
        superseded_by: The edition in force, if that is another document.
        amended_by: The documents that amend this one.
        priority: The library's priority in the workspace.
        copies: Up to 20 other documents that have the same passage.
        newer_version: A later version that is not searchable, because it failed or is still in progress.
        newer_status: That version's status, or `rejected` if a newer file was refused.
        neighbours: The chunks around this one, if the search asked for `context`.
        explanation: The parts whose sum is `score`, if the search asked to `explain`.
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

    `refused` is the note to show if `min_relevance` left no hit.
    """

    hits: list[Hit]
    passages: Sequence[str] = ()
    corrected: Corrections = field(default_factory=dict)
    refused: str | None = None


def search(
    store: Store,
    scope: Sequence[Binding],
    query: Query,
    settings: SearchSettings,
    keep: Filter,
    groups_in: Callable[[str], Groups] = lambda library: None,
) -> Answer:
    """Search the libraries in `scope`. `groups_in` gives the caller's groups in each library."""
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
    corrections = dict(pair for hit in hits[::-1] for pair in corrected_in(hit.content, found.corrected))
    notes = [f"{typed!r} was not found, so {shown!r} was searched for" for typed, shown in corrections.items()]
    notes += [] if hits else [found.refused or _why_nothing(indexes, query, settings, keep)]
    return Answer(hits, "; ".join([*notes, *query.failures.values()]) or None)


def libraries_in_scope(scope: Sequence[Binding], settings: SearchSettings) -> list[str]:
    """Return the bound libraries that `min_priority` lets in, the highest priority first."""
    floor = settings.min_priority
    return [b.library for b in sorted(scope, key=lambda b: -b.priority) if floor is None or b.priority >= floor]


def shortlist(db: Db, indexes: Sequence[LibraryIndex], query: Query, settings: SearchSettings) -> Shortlist:
    wanted, least = max(settings.top_k, RERANKED * settings.rerank), settings.min_relevance or 0.0
    readers = [Reader(db, index.generation, index.filter) for index in indexes if index.generation]
    for widened in count():  # copies of one passage, or children of one parent, may take the places
        found = retrieve(db, indexes, query, settings, wanted * WIDENING**widened)
        if not (candidates := found.candidates):
            return Shortlist([])
        features = features_of(found, query)
        parts, relevance = score_parts(candidates, features, settings), relevances(found, features, query)
        scores = np.sum(list(parts.values()), axis=0)
        lacks = Lacks(readers, found, query, np.argsort(-scores)[:wanted].tolist())
        series = len(candidates) if least else 2 * wanted
        parts |= precedence_parts(found, scores, features["held"], relevance, lacks, series, settings.is_weighted)
        scores = np.sum(list(parts.values()), axis=0)
        order = diversified(candidates, scores, settings)
        if len(order) >= wanted or found.is_complete:
            break

    nearest = max(order, key=relevance.__getitem__)
    lacking = lacks([row for row in order if relevance[row] >= least or row == nearest] if least else order[:wanted])
    relevance[[row for row, words in lacking.items() if words]] *= NEAR_MISS
    rows = [row for row in lacking if relevance[row] >= least][:wanted]
    hits = [
        Hit(
            **cited,
            score=float(scores[row]),
            relevance=float(relevance[row]),
            sparse_score=float(features["bm25"][row]) or None,
            missing=lacking[row],
            explanation={name: float(p[row]) for name, p in parts.items() if p[row]} if settings.explain else None,
        )
        for row, cited in zip(rows, _cited(db, indexes, found, rows, settings.context), strict=True)
    ]
    passages = [_passage(candidates[row].chunk, found.documents) for row in rows if settings.rerank]
    refused = f"nothing is relevant enough: the nearest passage has {relevance[nearest]:.2f}, below min_relevance"
    refused += f", and lacks {', '.join(lacking[nearest])}" if lacking.get(nearest) else ""
    return Shortlist(hits, passages, found.corrections, refused if least else None)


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
    ordered = sorted((hits[n] for n in prose), key=lambda hit: -hit.score - weight * verdict(hit.rerank_score or 0))
    for place, hit in zip(prose, ordered, strict=True):
        score = found.hits[place].score  # so that the scores still fall
        explanation = hit.explanation and hit.explanation | {"rerank": score - hit.score}
        hits[place] = replace(hit, score=score, explanation=explanation)
    return hits[: settings.top_k]


def _cited(
    db: Db, indexes: Sequence[LibraryIndex], found: Retrieved, rows: Sequence[int], context: int
) -> Iterator[dict[str, Any]]:
    """Give the fields of these candidates' hits that do not depend on the ranking."""
    best, texts = [found.candidates[row] for row in rows], [(i.generation, i) for i in indexes if i.generation]
    cited = {each.chunk.id: each.citation for each in best if each.citation}
    cited |= citations.by_ids(db, [its.id for its, _ in texts], [each.chunk.id for each in best if not each.citation])
    passages = [citation for citation in cited.values() if citation.content]
    copies = {i.library.name: citations.copies(db, g, i.filter, passages, COPIES_NAMED) for g, i in texts}
    newer = citations.newer_versions(db, {citation.document_id for citation in cited.values()})
    for each in best:
        citation, name = cited[each.chunk.id], each.chunk.name_id
        others = [Copy(library, name) for library, by_id in copies.items() for name in by_id.get(citation.chunk_id, ())]
        document = found.documents.get(name, DocumentEvidence("", 0))
        yield {field.name: getattr(citation, field.name) for field in fields(Citation)} | {
            "vector_score": each.chunk.cosine,
            "visual_score": each.max_sim,
            "date": document.date,
            "is_draft": document.is_draft,
            "superseded_by": found.editions.superseded_by(name),
            "amended_by": found.editions.amended_by(name),
            "priority": each.priority,
            "copies": tuple(others[:COPIES_NAMED]),
            **dict(zip(("newer_version", "newer_status"), newer.get(citation.document_id, ()), strict=False)),
            "neighbours": tuple(citations.neighbours(db, citation, context)) if context else None,
        }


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
