"""Runs the legs over the libraries in scope, and gathers each leg's scores into one list."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from knowledge_pipeline.embedding.dense import profile_key
from knowledge_pipeline.embedding.visual import max_sim
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.retrieval import bm25
from knowledge_pipeline.retrieval.query import Query, Space
from knowledge_pipeline.settings import Mode
from knowledge_pipeline.store import generations, legs, libraries, visual
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.filters import Filter
from knowledge_pipeline.store.generations import Generation
from knowledge_pipeline.store.legs import Rows, Scores
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.vectors import Vector

VISUAL_SHORTLIST = 50  # pages whose 900 patches are read and scored exactly
LEAST_RANGE = 0.01  # of cosines, should a model find all texts alike


@dataclass(frozen=True, slots=True)
class Shelf:
    """A library as search finds it. `generation` is None until it has text."""

    library: LibraryRow
    generation: Generation | None
    visual_models: tuple[str, ...]

    def space(self, generation: Generation) -> Space:
        """A new query prompt applies at once, since no stored vector depends on it."""
        profile = self.library.settings.embedding_profile
        return profile if profile_key(profile) == generation.profile_key else generation.profile, generation.late


@dataclass(frozen=True, slots=True)
class Candidates:
    """`cosines` are the models' own, while those of the dense leg may have been brought to one scale."""

    legs: dict[str, Scores]
    cosines: Scores
    sparse_ceiling: float | None


def shelf_of(db: Db, name: str) -> Shelf:
    library = libraries.get(db, name)
    generation = generations.get(db, library.active_generation_id)
    has_text = generation is not None and generation.row_count > 0
    return Shelf(library, generation if has_text else None, tuple(visual.models(db, library.id)))


def prepare(query: Query, shelves: Sequence[Shelf], mode: Mode) -> None:
    """Encode the query with the models that the scope needs, and no others."""
    for shelf in shelves:
        if shelf.generation and mode in ("hybrid", "dense"):
            query.vector(shelf.space(shelf.generation))
        for model in shelf.visual_models if mode in ("hybrid", "visual") else ():
            query.patches(model)


def gather(
    db: Db, shelves: Sequence[Shelf], query: Query, keep: Filter, mode: Mode, limit: int, certain: int
) -> Candidates:
    """Up to `limit` rows from each leg of each library, and never fewer than `certain` if that many match."""
    texts = [(shelf, shelf.generation) for shelf in shelves if shelf.generation and mode != "visual"]
    sparse_query = bm25.weigh(db, [generation for _, generation in texts], query.terms) if mode != "dense" else None
    by_space: dict[Space, Scores] = defaultdict(dict)
    sparse: Scores = {}
    for shelf, generation in texts:
        rows, space = Rows(generation, keep), shelf.space(generation)
        vector = _checked(query.vector(space), generation) if mode != "sparse" else None
        near = rows.dense(db, vector, limit) if vector is not None else {}
        matching = bm25.best_rows(db, rows, sparse_query, limit, certain) if sparse_query else {}
        if vector is not None and sparse_query:  # each leg scores the other's finds too, so none counts as a zero
            only_near, only_matching = near.keys() - matching, matching.keys() - near
            near |= rows.dense_exactly(db, vector, limit, among=only_matching)
            matching |= rows.sparse(db, sparse_query.bm25, limit, among=only_near)
        by_space[space] |= near
        sparse |= matching

    pages: Scores = {}
    for shelf in shelves if mode in ("hybrid", "visual") else ():
        for model in shelf.visual_models:
            pages |= visual_scores(db, shelf.library.id, model, query.patches(model), keep, certain)
    cosines = {chunk: score for scores in by_space.values() for chunk, score in scores.items()}
    found = {
        "dense": _on_one_scale({space: scores for space, scores in by_space.items() if scores}, query),
        "sparse": sparse,
        "visual": pages,
    }
    ceiling = sparse_query.ceiling if sparse_query else None
    return Candidates({leg: scores for leg, scores in found.items() if scores}, cosines, ceiling)


def visual_scores(db: Db, library_id: int, model: str, tokens: Vector, keep: Filter, at_least: int) -> Scores:
    """The exact MaxSim of each page on the shortlist."""
    shortlist = legs.visual_shortlist(db, library_id, model, tokens, keep, max(VISUAL_SHORTLIST, at_least))
    return {page: max_sim(tokens, patches) for page, patches in visual.patches(db, shortlist).items()}


def _checked(vector: Vector, generation: Generation) -> Vector:
    if len(vector) != generation.dimension:
        reason = f"{generation.profile.model} gave {len(vector)} dimensions, where the index has {generation.dimension}"
        raise IngestError(ErrorCode.EMBEDDING_FAILED, f"{reason}; `--mode sparse` works without it")
    return vector


def _on_one_scale(by_space: Mapping[Space, Scores], query: Query) -> Scores:
    """Unrelated texts have a cosine of 0.7 under one model and 0 under another, so that level is taken for zero.

    It is no property of a library: the best chunk of a library with nothing to say stays low.
    """
    if len(by_space) <= 1:
        return dict(*by_space.values())
    merged: Scores = {}
    for space, cosines in by_space.items():
        level = min(query.unrelated_cosine(space), 1 - LEAST_RANGE)
        merged |= {chunk: (cosine - level) / (1 - level) for chunk, cosine in cosines.items()}
    return merged
