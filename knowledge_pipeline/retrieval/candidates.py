"""Step 2, retrieve: finds a search's candidates by each leg, and in the documents and places that the query names.

It reads all that the ranking needs, so that features and scores are computed without the database.
"""

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from knowledge_pipeline.analysis.dates import today
from knowledge_pipeline.analysis.places import Places
from knowledge_pipeline.analysis.terms import term_id, without_terms
from knowledge_pipeline.analysis.typos import Corrections
from knowledge_pipeline.background import in_background
from knowledge_pipeline.editions.preference import Editions
from knowledge_pipeline.embedding.dense import profile_key
from knowledge_pipeline.embedding.unrelated import unrelated_cosine
from knowledge_pipeline.embedding.visual import max_sim
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.retrieval.bm25 import SparseQuery, weigh
from knowledge_pipeline.retrieval.naming import COUNTED_DOCUMENTS, Naming, named_documents, with_editions
from knowledge_pipeline.retrieval.query import Query, Space
from knowledge_pipeline.search_options import Mode
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store.caches.vectors import Vector
from knowledge_pipeline.store.catalog import editions, libraries, readers
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing import generations, visual
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.search import citations, legs
from knowledge_pipeline.store.search.citations import Citation
from knowledge_pipeline.store.search.evidence import (
    ChunkEvidence,
    DocumentEvidence,
    Reader,
    documents_of,
    names_in_scope,
)
from knowledge_pipeline.store.search.filters import Filter
from knowledge_pipeline.store.search.legs import Rows, Scores
from knowledge_pipeline.store.search.max_score import best_rows

CANDIDATES = 100  # each leg gives this many, and half as many again from the named documents
FURTHER = 15  # each leg adds this many from an edition or an amendment that has too few
VISUAL_SHORTLIST = 50  # this many pages have their 900 patches read and scored exactly
CHOSEN_DOCUMENTS = 4
SURE = 0.5  # a document that is named this surely gets a search of its own, unless another is of the period asked
POINTED_DOCUMENTS = 10  # a page that the query names is looked up in this many documents
LEADING = 5  # the other editions of a leg's first few candidates are searched too
PHYSICAL_READING = 0.8  # "page 14" more likely means the printed number than the fourteenth page of the file

DENSE_MODES, VISUAL_MODES = ("hybrid", "dense"), ("hybrid", "visual")


@dataclass(frozen=True, slots=True)
class LibraryIndex:
    """A library's index and filter for one search. `generation` is None until the library has text."""

    library: LibraryRow
    filter: Filter
    generation: Generation | None
    visual_models: tuple[str, ...]
    priority: int = 0

    def space(self, generation: Generation) -> Space:
        """Return how to encode the query. A new key applies at once, a new query prompt only after the gate."""
        profile = self.library.settings.embedding_profile
        profile = profile.model_copy(update={"query_prompt": generation.profile.query_prompt})
        return profile if profile_key(profile) == generation.profile_key else generation.profile, generation.late


class Candidate(NamedTuple):
    """A chunk or a scan page. `library` is the position of its library in the scope."""

    chunk: ChunkEvidence
    library: int
    is_near: bool = False  # the dense leg found it
    unrelated: float = 0.0  # the cosine that its library's model gives the query and an unrelated text
    pointed: float = 0.0  # how surely the query names its page
    max_sim: float | None = None
    query_vectors: int = 1  # MaxSim is a sum over this many vectors of the query
    citation: Citation | None = None  # set for a named page that has no text
    priority: int = 0  # the priority of its library's binding


@dataclass(frozen=True, slots=True)
class Retrieved:
    """The candidates of all libraries. `named` and `documents` are by `name_id`."""

    candidates: Sequence[Candidate]
    sparse: SparseQuery | None
    named: Mapping[int, Naming]
    documents: Mapping[int, DocumentEvidence]
    is_complete: bool  # no leg has more to give
    editions: Editions

    @property
    def corrections(self) -> Corrections:
        return self.sparse.corrected if self.sparse else {}


def index_of(db: Db, name: str, keep: Filter, priority: int = 0) -> LibraryIndex:
    library = libraries.get(db, name)
    if keep.groups is not None:
        visibility = readers.visibility(db, library.id, keep.groups)
        if not visibility.shows_some:
            return LibraryIndex(library, keep, None, (), priority)
        if not visibility.hides_some:
            keep = replace(keep, groups=None, by_shown_name=True)  # the caller reads all, so skip the check
    generation = generations.get(db, library.active_generation_id)
    has_text = generation is not None and generation.row_count > 0
    models = tuple(visual.models(db, library.id))
    return LibraryIndex(library, keep, generation if has_text else None, models, priority)


def prepare(query: Query, indexes: Sequence[LibraryIndex], mode: Mode) -> None:
    """Load the models that the scope needs, and no others. A hybrid search goes on without a model that fails."""
    for space in {index.space(index.generation) for index in indexes if index.generation and mode in DENSE_MODES}:
        with query.optional(space, "meaning", mode == "hybrid"):
            query.unrelated_vectors(space)
    for model in {model for index in indexes for model in index.visual_models if mode in VISUAL_MODES}:
        with query.optional(model, "the looks of scan pages", mode == "hybrid"):
            query.patches(model)


def retrieve(
    db: Db, indexes: Sequence[LibraryIndex], query: Query, settings: SearchSettings, certain: int
) -> Retrieved:
    """Find each library's candidates: at least `certain` from each leg, if that many match."""
    texts = [Rows(index.generation, index.filter) for index in indexes if index.generation]
    sparse = weigh(db, texts, query.terms) if settings.mode in ("hybrid", "sparse") else None
    scopes = [names_in_scope(db, each.library.id, each.filter, COUNTED_DOCUMENTS) if sparse else [] for each in indexes]
    # A search within one document has nothing to choose, and that document's title may be the very question.
    count = sum(map(len, scopes))
    named = _named(db, texts, sparse, query, count) if sparse and settings.is_weighted and count > 1 else {}
    sure = {name: naming.share_of(query.periods) for name, naming in named.items() if naming.sureness >= SURE}
    chosen = list(islice((name for name in sure if 2 * sure[name] >= max(sure.values())), CHOSEN_DOCUMENTS))
    names = {term for best in islice(named.values(), 1) for term, share in best.names.items() if share >= SURE}

    finder = _Finder(db, query, settings.mode, certain, sparse, chosen, names, Editions(query.text, today()))
    found = [finder.candidates(library, *each) for library, each in enumerate(zip(indexes, scopes, strict=True))]
    candidates = [candidate for its, _ in found for candidate in its]
    documents = documents_of(db, {each.chunk.name_id for each in candidates})
    asked_about = documents if query.periods else [name for name, naming in named.items() if naming.sureness]
    named = with_editions(named, finder.editions.choices(asked_about), query.periods)
    return Retrieved(candidates, sparse, named, documents, not any(more for _, more in found), finder.editions)


def visual_scores(db: Db, library_id: int, model: str, tokens: Vector, keep: Filter, at_least: int) -> Scores:
    """Return the exact MaxSim of each page on the shortlist."""
    shortlist = legs.visual_shortlist(db, library_id, model, tokens, keep, max(VISUAL_SHORTLIST, at_least))
    return {page: max_sim(tokens, patches) for page, patches in visual.patches(db, shortlist).items()}


def _named(db: Db, texts: Sequence[Rows], sparse: SparseQuery, query: Query, count: int) -> dict[int, Naming]:
    """Find the named documents. If a common term's lookup stopped early, it is looked up in the best of them."""
    every = [Reader(db, rows.generation, rows.filter) for rows in texts]
    found = [row for reader in every for row in reader.identities(sparse.terms, COUNTED_DOCUMENTS)]
    named = named_documents(found, sparse, query, count)
    counts = Counter(row.term_id for row in found)
    if named and (crowded := [term for term in counts if counts[term] >= COUNTED_DOCUMENTS]):
        found += [row for reader in every for row in reader.identities_of(list(islice(named, CANDIDATES)), crowded)]
        named = named_documents(found, sparse, query, count)
    return named


def _leading(chunks: Sequence[ChunkEvidence]) -> set[int]:
    """Return the documents of the few best candidates, by their words and by their meaning."""
    by_words = heapq.nlargest(LEADING, chunks, key=lambda chunk: (sum(map(bool, chunk.counts)), chunk.cosine or 0))
    return {chunk.name_id for chunk in (*by_words, *heapq.nlargest(LEADING, chunks, key=lambda c: c.cosine or 0))}


def _first(names: Sequence[int], others: Sequence[int]) -> list[int]:
    return list(dict.fromkeys([*names, *others]))[:POINTED_DOCUMENTS]


@dataclass(frozen=True, slots=True)
class _Finder:
    """Runs the legs. `chosen` are the best named documents, and `names` are the query's terms that name them."""

    db: Db
    query: Query
    mode: Mode
    certain: int
    sparse: SparseQuery | None
    chosen: Sequence[int]
    names: set[int]
    editions: Editions

    def candidates(self, library: int, index: LibraryIndex, scope: Sequence[int]) -> tuple[list[Candidate], bool]:
        """Return a library's candidates, and whether a leg may have more."""
        found, has_more = [], False
        names = [name for name in self.chosen if name in scope]  # a page is looked up in these first
        if index.generation and self.mode != "visual":
            reader, rows = Reader(self.db, index.generation, index.filter), Rows(index.generation, index.filter)
            limit = max(self.certain, CANDIDATES) if self.mode == "hybrid" else self.certain
            encoding = in_background(partial(self._encode, index, index.generation))  # while the sparse leg runs
            by_words, matching = self._by_words(reader, rows, limit)
            vectors, unrelated = encoding.result()
            by_meaning, near = self._by_meaning(rows, vectors, limit)
            has_more = max(len(near), matching) >= self.certain
            chunks = self._read(reader, by_words | by_meaning, vectors)
            owners = [chunk.name_id for chunk in chunks]
            self.editions.add(editions.around(self.db, index.library.id, set(owners), index.filter))
            further = self._within(rows, self.editions.to_search(owners, _leading(chunks)), vectors)
            chunks += self._read(reader, further - by_words - by_meaning, vectors) if further else []
            pointed: Scores = {}
            if places := self._pages_asked:
                likeliest = sorted(chunks, key=lambda chunk: (-sum(map(bool, chunk.counts)), -(chunk.cosine or 0)))
                names += [chunk.name_id for chunk in likeliest]
                placed = reader.at_pages(_first(names, scope), places.pages, places.positions, max(limit, CANDIDATES))
                pointed = {chunk: 1.0 if is_printed else PHYSICAL_READING for chunk, is_printed in placed.items()}
                chunks += self._read(reader, pointed.keys() - by_words - by_meaning - further, vectors)
            found = [Candidate(c, library, c.id in near, unrelated, pointed.get(c.id, 0.0)) for c in chunks]
        found += self._scans(library, index, _first(names, scope))
        return [each._replace(priority=index.priority) for each in found] if index.priority else found, has_more

    def _within(self, rows: Rows, groups: Iterable[Sequence[int]], vectors: Sequence[Vector | None]) -> set[UUID]:
        """Return the best few chunks of each group of documents, by each leg."""
        ids: set[UUID] = set()
        for within in (replace(rows, names=group) for group in groups):
            if self.sparse:
                ids.update(best_rows(self.db, within, self.sparse.bm25.without(self.names), FURTHER, FURTHER))
            if vectors[1] is not None:
                ids.update(within.dense(self.db, vectors[1], FURTHER))
        return ids

    @property
    def _pages_asked(self) -> Places | None:
        places = self.query.terms.places
        return places if self.sparse and (places.pages or places.positions) else None

    def _scans(self, library: int, index: LibraryIndex, names: Sequence[int]) -> Iterable[Candidate]:
        """Find scan pages by the visual leg, and any page of these documents that the query names and has no text."""
        found = {}
        for model in index.visual_models if self.mode in VISUAL_MODES else ():
            if model not in self.query.failures:
                tokens = self.query.patches(model)
                scores = visual_scores(self.db, index.library.id, model, tokens, index.filter, self.certain)
                for page, score in scores.items():
                    found[page] = Candidate(ChunkEvidence(page), library, max_sim=score, query_vectors=len(tokens))
        if (places := self._pages_asked) and index.filter.allows_scans:
            numbers = [int(page) for page in places.pages if page.isdigit()]
            for name, citation in citations.textless_pages(self.db, names, numbers, places.positions):
                chunk = ChunkEvidence(UUID(citation.chunk_id), name)
                candidate = found.get(chunk.id) or Candidate(chunk, library)
                found[chunk.id] = candidate._replace(chunk=chunk, pointed=1.0, citation=citation)
        return found.values()

    def _encode(self, index: LibraryIndex, generation: Generation) -> tuple[list[Vector | None], float]:
        """Return the query's vector with its focused one, and its cosine to an unrelated text."""
        query, space = self.query, index.space(generation)
        if self.mode in DENSE_MODES and space not in query.failures:
            with query.optional(space, "meaning", self.mode == "hybrid"):
                vector, focused = query.encode(space, without_terms(query.text, self.names) if self.names else None)
                if len(vector) != generation.dimension:
                    reason = f"gave {len(vector)} dimensions, where the index has {generation.dimension}"
                    message = f"{generation.profile.model} {reason}; `--mode sparse` works without it"
                    raise IngestError(ErrorCode.EMBEDDING_FAILED, message)
                return [vector, focused], unrelated_cosine(query.unrelated_vectors(space), vector)
        return [None, None], 0.0

    def _by_words(self, reader: Reader, rows: Rows, limit: int) -> tuple[set[UUID], int]:
        """Return the chunks that the query's words find, and how many of them the sparse leg itself gave."""
        if not (sparse := self.sparse):
            return set(), 0
        matching = best_rows(self.db, rows, sparse.bm25, limit, self.certain)
        ids = set(matching)
        for phrase in self.query.phrases:
            ids.update(reader.with_phrase(phrase.pattern, phrase.terms, limit))
        if parts := sparse.bm25.frequencies.keys() & map(term_id, self.query.terms.places.parts):
            ids.update(rows.sparse(self.db, sparse.bm25, limit, holding=[[list(parts)]]))
        if self.chosen:
            within = replace(rows, names=self.chosen)
            ids.update(best_rows(self.db, within, sparse.bm25.without(self.names), limit // 2, self.certain))
        return ids, len(matching)

    def _by_meaning(self, rows: Rows, vectors: Sequence[Vector | None], limit: int) -> tuple[set[UUID], Scores]:
        """Return the chunks that the query's vectors find, and those of the dense leg itself."""
        vector, focused = vectors
        near = rows.dense(self.db, vector, limit) if vector is not None else {}
        if self.chosen and focused is not None:
            return near.keys() | replace(rows, names=self.chosen).dense(self.db, focused, limit // 2), near
        return set(near), near

    def _read(self, reader: Reader, ids: set[UUID], vectors: Sequence[Vector | None]) -> list[ChunkEvidence]:
        phrases = [phrase.pattern for phrase in self.query.phrases if self.sparse]
        return reader.chunks(ids, self.sparse.terms if self.sparse else [], phrases, vectors)
