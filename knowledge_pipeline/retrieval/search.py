"""One search: legs, fusion, citations and, if asked, reranking. It sees the store at a single moment."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from uuid import UUID

from psycopg.errors import UndefinedTable

from knowledge_pipeline.embedding.rerank import rerank
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.retrieval.candidates import Candidates, Shelf, gather, prepare, shelf_of
from knowledge_pipeline.retrieval.fusion import CANDIDATES, fuse
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.settings import Limits, SearchSettings, Settings
from knowledge_pipeline.store import citations
from knowledge_pipeline.store.citations import Citation
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.filters import Filter
from knowledge_pipeline.store.legs import Scores
from knowledge_pipeline.store.workspaces import Binding

RERANKED = 30  # candidates that the cross-encoder reads, unless more results are asked for
WIDENING = 4


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit(Citation):
    """`score` orders the hits, unless they were reranked. The others are each leg's own, where it ran and had one."""

    score: float
    vector_score: float | None = None
    sparse_score: float | None = None
    visual_score: float | None = None
    rerank_score: float | None = None


@dataclass(frozen=True, slots=True)
class Answer:
    """`note` says why there are no hits."""

    hits: list[Hit]
    note: str | None = None


def search(store: Store, scope: Sequence[Binding], query: Query, settings: SearchSettings, keep: Filter) -> Answer:
    check_top_k(settings, store.settings)
    floor = settings.min_priority
    names = [b.library for b in sorted(scope, key=lambda b: -b.priority) if floor is None or b.priority >= floor]
    with store.transaction() as db:
        shelves = [shelf_of(db, name) for name in names]
    prepare(query, shelves, settings.mode)  # outside the snapshot, since a model may have to load

    def at_one_moment() -> list[Hit]:
        with store.snapshot() as db:
            return best_hits(db, [shelf_of(db, name) for name in names], query, settings, keep)

    try:
        hits = at_one_moment()
    except UndefinedTable:  # a library switched to its next generation meanwhile
        hits = at_one_moment()
    if settings.rerank:
        hits = reranked(hits, query, store.settings)
    return Answer(hits[: settings.top_k], None if hits else _why_nothing(shelves, query, settings, keep))


def check_top_k(settings: SearchSettings, limits: Limits) -> None:
    if settings.top_k > limits.max_top_k:
        raise UsageError(f"top_k is over {limits.max_top_k}; ask for fewer, or raise KP_MAX_TOP_K")


def best_hits(db: Db, shelves: Sequence[Shelf], query: Query, settings: SearchSettings, keep: Filter) -> list[Hit]:
    """The hits to show, or to rerank. Of libraries that tie, the first wins."""
    wanted = max(settings.top_k, RERANKED) if settings.rerank else settings.top_k
    names = [shelf.library.name for shelf in shelves]
    certain = wanted
    while True:
        limit = max(certain, CANDIDATES) if settings.mode == "hybrid" else certain
        found = gather(db, shelves, query, keep, settings.mode, limit, certain)
        scores = _scores(found, settings)
        hits = list(_first_of_each_parent(_hits(db, names, found, scores, certain)))
        if len(hits) >= wanted or len(scores) < certain:
            return hits[:wanted]
        certain *= WIDENING  # children of one parent took the places


def reranked(hits: Sequence[Hit], query: Query, settings: Settings) -> list[Hit]:
    """A scan page has no text to read, so it keeps its place while the others are sorted around it."""
    readable = [hit for hit in hits if hit.content]
    texts = ["\n".join(filter(None, (hit.section_title, hit.content))) for hit in readable]
    scores = rerank(query.text, texts, settings)
    scored = (replace(hit, rerank_score=score) for hit, score in zip(readable, scores, strict=True))
    ordered = iter(sorted(scored, key=lambda hit: -(hit.rerank_score or 0.0)))
    return [next(ordered) if hit.content else hit for hit in hits]


def _scores(found: Candidates, settings: SearchSettings) -> Scores:
    if settings.mode == "hybrid":
        return fuse(found.legs, settings.fusion, sparse_ceiling=found.sparse_ceiling)
    return found.legs.get(settings.mode, {})


def _hits(db: Db, names: Sequence[str], found: Candidates, scores: Scores, count: int) -> list[Hit]:
    ranked = sorted(scores, key=lambda chunk: -scores[chunk])
    # Whatever ties with the last place is read too, so that priority decides who gets it.
    best = ranked[:count] + [chunk for chunk in ranked[count:] if scores[chunk] == scores[ranked[count - 1]]]
    cited = citations.by_ids(db, names, best)
    best.sort(key=lambda chunk: (-scores[chunk], names.index(cited[chunk].library), chunk))
    return [_hit(cited[chunk], chunk, scores[chunk], found) for chunk in best[:count]]


def _hit(citation: Citation, chunk: UUID, score: float, found: Candidates) -> Hit:
    return Hit(
        **{field.name: getattr(citation, field.name) for field in fields(Citation)},
        score=score,
        vector_score=found.cosines.get(chunk),
        sparse_score=found.legs.get("sparse", {}).get(chunk),
        visual_score=found.legs.get("visual", {}).get(chunk),
    )


def _first_of_each_parent(hits: Sequence[Hit]) -> Iterator[Hit]:
    seen = set()
    for hit in hits:
        parent = (hit.document_id, hit.parent_text or hit.chunk_id)
        if parent not in seen:
            seen.add(parent)
            yield hit


def _why_nothing(shelves: Sequence[Shelf], query: Query, settings: SearchSettings, keep: Filter) -> str:
    if not shelves:
        return "no library is in scope; bind one, or lower min_priority"
    if settings.mode == "visual" and not any(shelf.visual_models for shelf in shelves):
        return "no scan page has been encoded; set visual=true on the library and run `kp backfill`"
    if not any(shelf.generation or shelf.visual_models for shelf in shelves):
        return "nothing is searchable yet; `kp documents` shows how far each document is"
    if settings.mode == "sparse" and not query.terms:
        return "the query holds only stop words and punctuation; add a more telling word, or use another mode"
    return "nothing matches the query" if keep == Filter() else "nothing matches the query and the filters"
