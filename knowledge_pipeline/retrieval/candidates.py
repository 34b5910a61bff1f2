"""Finds a search's candidates in the libraries in scope: by each leg, by the documents and places that it names."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from uuid import UUID

from knowledge_pipeline.analysis.terms import FOLDING_SINCE, query_terms, term_id, without_terms
from knowledge_pipeline.background import in_background
from knowledge_pipeline.embedding.dense import profile_key
from knowledge_pipeline.embedding.visual import max_sim
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.retrieval import bm25
from knowledge_pipeline.retrieval.bm25 import SparseQuery
from knowledge_pipeline.retrieval.identity import COUNTED_DOCUMENTS, Naming, named_documents
from knowledge_pipeline.retrieval.query import Query, Space
from knowledge_pipeline.retrieval.words import Words
from knowledge_pipeline.search_options import Mode
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store import citations, generations, legs, libraries, readers, visual
from knowledge_pipeline.store.citations import Citation
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.evidence import ChunkEvidence, PageEvidence, Reader, names_in_scope
from knowledge_pipeline.store.filters import Filter
from knowledge_pipeline.store.generations import Generation
from knowledge_pipeline.store.legs import Rows, Scores
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.vectors import Vector

CANDIDATES = 100  # from each leg
VISUAL_SHORTLIST = 50  # pages whose 900 patches are read and scored exactly
CHOSEN_DOCUMENTS = 4  # whose pages are all scored
CHOSEN_SHARE = 0.6  # of the best document's naming
SURELY_NAMED = 0.5  # from this naming on, the words that named the document are taken out of the query's meaning
PAGES_READ = 1_000  # of a chosen document; beyond them it relies on the legs
BEST_PAGES = 12  # of the chosen documents, by words and again by meaning, whose chunks become candidates
POINTED_DOCUMENTS = 10  # in which a page that the query names is looked up
PHYSICAL_READING = 0.8  # "page 14" more likely means the page that bears that number than the fourteenth of the file

DENSE_MODES, VISUAL_MODES = ("hybrid", "dense"), ("hybrid", "visual")
PageKey = tuple[int, int]


@dataclass(frozen=True, slots=True)
class LibraryIndex:
    """A library as one search finds it, with the filter for it. `generation` is None until it has text."""

    library: LibraryRow
    filter: Filter
    generation: Generation | None
    visual_models: tuple[str, ...]

    def space(self, generation: Generation) -> Space:
        """A new query prompt applies at once, since no stored vector depends on it."""
        profile = self.library.settings.embedding_profile
        return profile if profile_key(profile) == generation.profile_key else generation.profile, generation.late


@dataclass(slots=True)
class Found:
    """The candidates of one library, with their evidence.

    `by_legs` are the chunks that the dense and sparse legs found themselves. `pointed` says, from 0 to 1, how surely
    the query names a candidate's page. `scans` are pages with their MaxSim, and `textless` those that are only named.
    """

    index: LibraryIndex
    reader: Reader | None = None
    space: Space | None = None
    words: Words | None = None
    in_scope: Sequence[int] = ()  # the documents that pass the filter, or as many as are counted
    by_legs: set[UUID] = field(default_factory=set)
    chunks: list[ChunkEvidence] = field(default_factory=list)
    pages: dict[PageKey, PageEvidence] = field(default_factory=dict)
    named: dict[int, Naming] = field(default_factory=dict)
    pointed: Scores = field(default_factory=dict)
    scans: Scores = field(default_factory=dict)
    textless: dict[UUID, tuple[int, Citation]] = field(default_factory=dict)
    query_vectors: int = 1  # of the visual model; MaxSim is a sum over them
    is_complete: bool = True  # no leg has more to give


def index_of(db: Db, name: str, keep: Filter) -> LibraryIndex:
    library = libraries.get(db, name)
    if keep.groups is not None:
        visibility = readers.visibility(db, library.id, keep.groups)
        if not visibility.shows_some:
            return LibraryIndex(library, keep, None, ())
        if not visibility.hides_some:
            keep = replace(keep, groups=None)  # which spares every query the check
    generation = generations.get(db, library.active_generation_id)
    has_text = generation is not None and generation.row_count > 0
    return LibraryIndex(library, keep, generation if has_text else None, tuple(visual.models(db, library.id)))


def prepare(query: Query, indexes: Sequence[LibraryIndex], mode: Mode) -> None:
    """Load the models that the scope needs, and no others. A hybrid search goes on without a model that fails."""
    for space in {index.space(index.generation) for index in indexes if index.generation and mode in DENSE_MODES}:
        with query.optional(space, "meaning", mode == "hybrid"):
            query.load_model(space)
    for model in {model for index in indexes for model in index.visual_models if mode in VISUAL_MODES}:
        with query.optional(model, "the looks of scan pages", mode == "hybrid"):
            query.patches(model)


def gather(
    db: Db, indexes: Sequence[LibraryIndex], query: Query, settings: SearchSettings, certain: int
) -> list[Found]:
    """Find each library's candidates: at least `certain` from each leg, if that many match."""
    texts = [Rows(index.generation, index.filter) for index in indexes if index.generation]
    sparse = None
    if settings.mode in ("hybrid", "sparse"):
        is_old = any(rows.generation.tokenizer_version < FOLDING_SINCE for rows in texts)
        sparse = bm25.weigh(db, texts, query_terms(query.text, unfolded_too=True) if is_old else query.terms)
    gatherers = [_Gatherer(db, Found(index), query, index.filter, settings, sparse, certain) for index in indexes]
    namings = [naming for gatherer in gatherers for naming in gatherer.name_documents()]
    best = max(namings, key=lambda naming: naming.score, default=None)
    focus = without_terms(query.text, best.terms) if best and best.terms and best.score >= SURELY_NAMED else None
    return [gatherer.gather(focus) for gatherer in gatherers]


def visual_scores(db: Db, library_id: int, model: str, tokens: Vector, keep: Filter, at_least: int) -> Scores:
    """Return the exact MaxSim of each page on the shortlist."""
    shortlist = legs.visual_shortlist(db, library_id, model, tokens, keep, max(VISUAL_SHORTLIST, at_least))
    return {page: max_sim(tokens, patches) for page, patches in visual.patches(db, shortlist).items()}


@dataclass(frozen=True, slots=True)
class _Gatherer:
    db: Db
    found: Found
    query: Query
    keep: Filter
    settings: SearchSettings
    sparse: SparseQuery | None
    certain: int

    @property
    def uses_context(self) -> bool:
        """Say whether pages and identities count. An index from before they were stored has none."""
        generation = self.found.index.generation
        return self.settings.is_weighted and generation is not None and generation.tokenizer_version >= FOLDING_SINCE

    def name_documents(self) -> Collection[Naming]:
        found, generation = self.found, self.found.index.generation
        if self.sparse:
            found.in_scope = names_in_scope(self.db, found.index.library.id, self.keep, COUNTED_DOCUMENTS)
            found.words = Words(self.sparse)
        if generation:
            patterns = [phrase.pattern for phrase in self.query.phrases if self.sparse]
            found.reader = Reader(self.db, generation, self.keep, found.words.terms if found.words else [], patterns)
        if self.sparse and found.reader and found.reader.terms and self.uses_context:
            found.named = named_documents(found.reader, self.sparse, len(found.in_scope))
        # A search within one document has nothing to choose, and that document's title may be the very question.
        return found.named.values() if len(found.in_scope) > 1 else ()

    def gather(self, focus: str | None) -> Found:
        found, index, places = self.found, self.found.index, self.query.terms.places
        if found.reader and self.settings.mode != "visual":
            self._gather_chunks(found.reader, focus)
        for model in index.visual_models if self.settings.mode in VISUAL_MODES else ():
            if model not in self.query.failures:
                tokens = self.query.patches(model)
                found.query_vectors = len(tokens)
                found.scans |= visual_scores(self.db, index.library.id, model, tokens, self.keep, self.certain)
        if self.sparse and (places.pages or places.positions):
            self._gather_pointed()
        if found.reader and self.uses_context:
            keys = {(chunk.name_id, chunk.page_row or 0) for chunk in found.chunks} - found.pages.keys()
            found.pages |= _by_key(found.reader.pages(keys))
        return found

    def _with_vectors(self, reader: Reader, focus: str | None) -> Reader:
        space = self.found.index.space(reader.generation)
        if self.settings.mode in DENSE_MODES and space not in self.query.failures:
            with self.query.optional(space, "meaning", self.settings.mode == "hybrid"):
                vector, focused = self.query.encode(space, focus)
                reader = replace(reader, vector=_checked(vector, reader.generation), focused=focused)
                self.found.space = space
        return reader

    def _gather_chunks(self, reader: Reader, focus: str | None) -> None:
        found, sparse, rows = self.found, self.sparse, Rows(reader.generation, self.keep)
        limit = max(self.certain, CANDIDATES) if self.settings.mode == "hybrid" else self.certain
        encoding = in_background(partial(self._with_vectors, reader, focus))  # while Postgres runs the sparse leg
        matching = bm25.best_rows(self.db, rows, sparse, limit, self.certain) if sparse else {}
        found.reader = reader = encoding.result()
        near = rows.dense(self.db, reader.vector, limit) if reader.vector is not None else {}
        found.by_legs = near.keys() | matching
        found.is_complete = max(len(near), len(matching)) < self.certain
        ids = set(found.by_legs)
        for phrase in self.query.phrases if sparse else ():
            ids.update(reader.with_phrase(phrase.pattern, phrase.terms, limit))
        if sparse and (parts := sparse.frequencies.keys() & map(term_id, self.query.terms.places.parts)):
            ids.update(rows.sparse(self.db, sparse.bm25, limit, holding=[[list(parts)]]))
        if found.words and reader.terms and self.uses_context:
            ids.update(self._on_best_pages(reader, found.words, _chosen(found.named, found.in_scope)))
        found.chunks = reader.chunks(ids)

    def _on_best_pages(self, reader: Reader, words: Words, chosen: Sequence[int]) -> list[UUID]:
        """Score every page of the chosen documents by the words that tell those pages apart."""
        pages = reader.pages_of(chosen, PAGES_READ)
        if not pages:
            return []
        self.found.pages = _by_key(pages)
        words.weigh_within(pages)
        shares = dict(zip(self.found.pages, words.page_shares(pages, self.found.named), strict=True))
        by_words = sorted(shares, key=lambda key: -shares[key])[:BEST_PAGES]
        by_meaning = sorted(shares, key=lambda key: -(self.found.pages[key].cosine or 0))[:BEST_PAGES]
        return reader.chunks_on({*by_words, *by_meaning})

    def _gather_pointed(self) -> None:
        """Look the pages that the query names up in the documents that it is likeliest to mean."""
        found, places = self.found, self.query.terms.places
        likeliest = sorted(found.chunks, key=lambda chunk: (-sum(map(bool, chunk.counts)), -(chunk.cosine or 0)))
        names = [*_chosen(found.named, found.in_scope), *(chunk.name_id for chunk in likeliest), *found.in_scope]
        names = list(dict.fromkeys(names))[:POINTED_DOCUMENTS]
        if found.reader:
            placed = found.reader.at_pages(names, places.pages, places.positions, max(self.certain, CANDIDATES))
            found.pointed = {chunk: 1.0 if is_likeliest else PHYSICAL_READING for chunk, is_likeliest in placed.items()}
            found.chunks += found.reader.chunks(placed.keys() - {chunk.chunk_id for chunk in found.chunks})
        if self.keep.allows_scans:
            numbers = [int(page) for page in places.pages if page.isdigit()]
            for name, citation in citations.textless_pages(self.db, names, numbers, places.positions):
                found.textless[UUID(citation.chunk_id)] = (name, citation)


def _chosen(named: Mapping[int, Naming], in_scope: Sequence[int]) -> list[int]:
    """Return the documents that the query names best, or all if the scope holds only a few."""
    if len(in_scope) <= CHOSEN_DOCUMENTS:
        return list(in_scope)
    best = max((naming.score for naming in named.values()), default=0.0)
    return [name for name, naming in named.items() if naming.score >= CHOSEN_SHARE * best][:CHOSEN_DOCUMENTS]


def _by_key(pages: Sequence[PageEvidence]) -> dict[PageKey, PageEvidence]:
    return {(page.name_id, page.page_row): page for page in pages}


def _checked(vector: Vector, generation: Generation) -> Vector:
    if len(vector) != generation.dimension:
        reason = f"{generation.profile.model} gave {len(vector)} dimensions, where the index has {generation.dimension}"
        raise IngestError(ErrorCode.EMBEDDING_FAILED, f"{reason}; `--mode sparse` works without it")
    return vector
