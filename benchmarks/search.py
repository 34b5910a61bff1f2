"""Each search leg against an exact scan of the same rows.

The rows are synthetic: each blends the vectors and terms of three real chunks of the corpus's BEIR sets. The queries
are real. Scan pages and their queries are synthetic altogether.
"""

import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar
from uuid import UUID, uuid4

import numpy as np

from benchmarks.harness import Result, scratch_store
from knowledge_pipeline.analysis.terms import query_terms, term_counts
from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.document import Chunk
from knowledge_pipeline.embedding.dense import dense_encoder
from knowledge_pipeline.embedding.visual import max_sim
from knowledge_pipeline.evaluation.beir import read_beir
from knowledge_pipeline.ingest.stages.encoding import encode_passages
from knowledge_pipeline.ingest.versions.generations import generation_key
from knowledge_pipeline.retrieval import bm25
from knowledge_pipeline.retrieval.candidates import visual_scores
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.caches.vectors import Vector
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import bulk, generations, visual
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.indexing.index import IndexEntry
from knowledge_pipeline.store.search.filters import Filter
from knowledge_pipeline.store.search.legs import Rows, Scores
from knowledge_pipeline.store.search.max_score import best_rows

TOP = 10
BATCH = 10_000
GOAL_ROWS = 100_000
GRAPH_KB_PER_ROW = 3  # a graph that does not fit in memory takes many times as long to build
REAL_CHUNKS = 2_000
QUERIES, VISUAL_QUERIES = 100, 20
SETTINGS = LibrarySettings()
TERM_SHARES = np.array([0.5, 0.25, 0.25])  # that a row takes of each of its three real chunks
VECTOR_WEIGHTS = np.sqrt(TERM_SHARES)  # their squares add up to 1, so the real vectors' covariance is kept
PATCHES, VISUAL_DIMENSION = 875, 128  # as colSmol gives them
VISUAL_MODEL = "synthetic"

Asked = TypeVar("Asked")


@dataclass(frozen=True, slots=True)
class RealSet:
    vectors: Vector
    texts: list[str]
    terms: list[list[tuple[int, int]]]
    queries: list[str]


def results(corpus: Path, sizes: Sequence[int] = (10_000, GOAL_ROWS), pages: int = 1_000) -> Iterator[Result]:
    with scratch_store() as store:
        sets = real_sets(store, corpus, REAL_CHUNKS, QUERIES)
        texts = [query for each in sets for query in each.queries]
        vectors = list(dense_encoder(SETTINGS.embedding_profile, store.settings).encode_queries(texts))
        for size in sizes:
            yield from _text_legs(store, sets, size, texts, vectors)
        if pages:
            yield _visual_leg(store, pages, VISUAL_QUERIES)


def real_sets(store: Store, corpus: Path, chunks: int, queries: int) -> list[RealSet]:
    """Chunks in proportion to each set's size, and as many queries from each."""
    collections = [read_beir(path.parent, None, store.settings) for path in sorted(corpus.rglob("corpus.jsonl"))]
    if not collections:
        raise SystemExit(f"there is no corpus.jsonl in or below {corpus}")
    cut = [[c for d in each.corpus for c in chunk_document(d.parsed, SETTINGS).chunks] for each in collections]
    share, draw, sets = min(1, chunks / sum(map(len, cut))), random.Random(0), []
    for collection, all_chunks in zip(collections, cut, strict=True):
        passages = [chunk.passage for chunk in draw.sample(all_chunks, max(1, round(share * len(all_chunks))))]
        encoded = encode_passages(store, SETTINGS.embedding_profile, passages, None, lambda *progress: None)
        asked = draw.choices(collection.questions, k=max(1, queries // len(collections)))
        terms = [list(term_counts(passage.text).items()) for passage in passages]
        sets.append(
            RealSet(np.array(encoded.vectors), [each.text for each in passages], terms, [each.query for each in asked])
        )
    return sets


def blended_entries(sets: Sequence[RealSet], count: int) -> Iterator[IndexEntry]:
    draw = np.random.default_rng(0)
    sizes = np.array([len(each.terms) for each in sets])
    means = [each.vectors.mean(axis=0) for each in sets]
    for number, which in enumerate(draw.choice(len(sets), count, p=sizes / sizes.sum())):
        real, sources = sets[which], draw.integers(sizes[which], size=len(TERM_SHARES))
        vector = means[which] + VECTOR_WEIGHTS @ (real.vectors[sources] - means[which])
        terms = {}
        for source, share in zip(sources, TERM_SHARES, strict=True):
            held = real.terms[source]
            terms.update(held[position] for position in np.flatnonzero(draw.random(len(held)) < share).tolist())
        yield IndexEntry(UUID(int=number), Chunk(f"{real.texts[sources[0]]} {number}", 1, 1), b"", _unit(vector), terms)


class SyntheticScans:
    """A page has blank patches, and words that each cover a few patches, tinted by the page's look.

    Half of its words are common and half belong to its subject. A query has some words of one page, and padding.
    """

    def __init__(self, subjects: int = 20, words_each: int = 300) -> None:
        self._draw = np.random.default_rng(0)
        self._blanks = self._noise(4)
        shared = self._noise(1) / 2 + np.repeat(self._noise(1 + subjects), words_each, axis=0) / 2
        self._words = _unit(self._noise(len(shared)) + shared).reshape(1 + subjects, words_each, -1)
        self._zipf = 1 / np.arange(1, words_each + 1)
        self._zipf /= self._zipf.sum()

    def page_and_query(self) -> tuple[Vector, Vector]:
        draw, subject = self._draw, self._draw.integers(1, len(self._words))
        common, own = (self._words[group, draw.choice(len(self._zipf), 100, p=self._zipf)] for group in (0, subject))
        written = np.repeat(draw.permutation(np.vstack([common, own])), 3, axis=0)
        patches = np.vstack([written, draw.choice(self._blanks, PATCHES - len(written))])
        asked = np.vstack([common[:4], own[:6]])
        tokens = np.vstack([asked, np.tile(_unit(asked.mean(axis=0)), (10, 1))])
        return _unit(patches + self._noise(1) / 3 + self._noise(PATCHES) / 2), _unit(tokens + self._noise(20) / 2)

    def _noise(self, count: int) -> Vector:
        return _unit(self._draw.standard_normal((count, VISUAL_DIMENSION), dtype=np.float32))


def add_scans(db: Db, generation: Generation, name: str, pages: Sequence[Vector]) -> list[UUID]:
    document = bulk.add_document(db, generation, name, [])
    for number, patches in enumerate(pages, 1):
        visual.save_page(db, document.blob_sha, VISUAL_MODEL, number, patches)
    ids = [uuid4() for _ in pages]
    visual.publish(db, document, VISUAL_MODEL, dict(enumerate(ids, 1)))
    return ids


def _text_legs(
    store: Store, sets: Sequence[RealSet], size: int, texts: Sequence[str], vectors: Sequence[Vector]
) -> Iterator[Result]:
    with bulk.scratch(store) as db:
        generation, entries = _library(db, len(vectors[0])), blended_entries(sets, size)
        db.execute(f"SET LOCAL maintenance_work_mem = '{max(size * GRAPH_KB_PER_ROW, 65_536)}kB'")
        with bulk.indexed_afterwards(db, generation):
            while batch := list(islice(entries, BATCH)):
                bulk.add_document(db, generation, str(batch[0].id), batch)
        [generation] = generations.of_library(db, generation.library_id)
        rows = Rows(generation)
        yield _compare(
            "dense", size, vectors, lambda q: rows.dense(db, q, TOP), lambda q: rows.dense_exactly(db, q, TOP)
        )
        yield _compare(
            "sparse",
            size,
            [query_terms(text) for text in texts],
            lambda terms: best_rows(db, rows, bm25.weigh(db, [rows], terms).bm25, TOP, TOP),
            lambda terms: rows.sparse(db, bm25.weigh(db, [rows], terms).bm25, TOP),
        )


def _visual_leg(store: Store, count: int, queries: int) -> Result:
    scans, ids, asked = SyntheticScans(), [], []
    with bulk.scratch(store) as db:
        generation = _library(db, 1)
        for start in range(0, count, 50):
            pages, tokens = zip(*(scans.page_and_query() for _ in range(min(50, count - start))), strict=True)
            ids.append(add_scans(db, generation, str(start), pages))
            asked += tokens

        def scan(tokens: Vector) -> Scores:
            return {page: max_sim(tokens, found) for some in ids for page, found in visual.patches(db, some).items()}

        def shortlist(tokens: Vector) -> Scores:
            return visual_scores(db, generation.library_id, VISUAL_MODEL, tokens, Filter(), TOP)

        return _compare("visual", count, asked[:queries], shortlist, scan)


def _library(db: Db, dimension: int) -> Generation:
    db.execute("SET LOCAL max_parallel_workers = 0")  # both sides get one core
    return bulk.create_library(db, f"~benchmark-{uuid4()}", SETTINGS, generation_key(SETTINGS), dimension)


def _compare(
    leg: str,
    size: int,
    queries: Sequence[Asked],
    ours: Callable[[Asked], Scores],
    exact: Callable[[Asked], Scores],
) -> Result:
    exact(queries[0])  # reads the rows into memory
    (slow, truths), (fast, finds) = (_timed(search, queries) for search in (exact, ours))
    pairs = [(found, truth) for found, truth in zip(finds, truths, strict=True) if truth]
    recall = np.mean([len(set(found) & set(truth)) / len(truth) for found, truth in pairs])
    p50, p95 = slow / fast
    figures = (
        f"p50 {p50:.1f}× as fast ({fast[0]:.1f} ms against {slow[0]:.1f}), "
        f"p95 {p95:.1f}× ({fast[1]:.1f} against {slow[1]:.1f}); recall@10 {recall:.3f}"
    )
    goal = ("5×, 0.95", bool(min(p50, p95) >= 5 and recall >= 0.95)) if size == GOAL_ROWS else ()
    return Result(f"{leg.capitalize()} leg, {size:,} rows", figures, *goal)


def _timed(search: Callable[[Asked], Scores], queries: Sequence[Asked]) -> tuple[Vector, list[list[UUID]]]:
    """Milliseconds at p50 and p95, and each query's best rows."""
    spent, rankings = [], []
    for query in queries:
        started = time.perf_counter()
        scores = search(query)
        spent.append((time.perf_counter() - started) * 1_000)
        rankings.append(sorted(scores, key=lambda row: -scores[row])[:TOP])
    return np.percentile(spent, [50, 95]), rankings


def _unit(vectors: Vector) -> Vector:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)
