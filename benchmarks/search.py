"""Each search leg against an exact scan of the same rows, in the database that `KP_*` variables name.

    python benchmarks/search.py CORPUS [--chunks 10000 100000] [--pages 1000] [--real 2000] [--queries 40]

CORPUS is a BEIR folder, or has some below it. The rows are synthetic: each blends the vectors and terms of three real
chunks. The queries are real. Scan pages and their queries are synthetic altogether. Nothing is left in the database
but the real chunks' cached vectors.
"""

import argparse
import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar
from uuid import UUID, uuid4

import numpy as np

from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.document import Chunk
from knowledge_pipeline.embedding.dense import dense_encoder
from knowledge_pipeline.embedding.sparse import query_terms, term_counts
from knowledge_pipeline.embedding.visual import max_sim
from knowledge_pipeline.evaluation.beir import read_beir
from knowledge_pipeline.ingest.encoding import encode_passages
from knowledge_pipeline.ingest.recipe import generation_key
from knowledge_pipeline.retrieval import bm25
from knowledge_pipeline.retrieval.candidates import visual_scores
from knowledge_pipeline.settings import LibrarySettings, load_settings
from knowledge_pipeline.store import bulk, generations, visual
from knowledge_pipeline.store.database import Db, Store, open_store
from knowledge_pipeline.store.generations import Generation
from knowledge_pipeline.store.index import Entry
from knowledge_pipeline.store.legs import Filter, Rows, Scores
from knowledge_pipeline.store.vectors import Vector

TOP = 10
BATCH = 10_000
SETTINGS = LibrarySettings()
TERM_SHARES = np.array([0.5, 0.25, 0.25])  # that a row takes of each of its three real chunks
VECTOR_WEIGHTS = np.sqrt(TERM_SHARES)  # their squares add up to 1, so the real vectors' covariance is kept
PATCHES, VISUAL_DIMENSION = 875, 128  # as colSmol gives them
VISUAL_MODEL = "synthetic"

Asked = TypeVar("Asked")


@dataclass(frozen=True, slots=True)
class Latency:
    """Milliseconds a query, as p50 and p95. `cpu` is this process's and its server's, if that runs on this Linux."""

    wall: tuple[float, float]
    cpu: tuple[float, float] | None


@dataclass(frozen=True, slots=True)
class LegFigures:
    """`speedup` is at p50 and p95, by CPU time where that is known."""

    leg: str
    rows: int
    ours: Latency
    exact: Latency
    speedup: tuple[float, float]
    recall_at_10: float
    same_first: float


@dataclass(frozen=True, slots=True)
class RealSet:
    vectors: Vector
    terms: list[list[tuple[int, int]]]
    queries: list[str]


def measure(
    corpus: Path, chunks: Sequence[int] = (10_000, 100_000), pages: int = 1_000, real: int = 2_000, queries: int = 40
) -> list[LegFigures]:
    store = open_store(load_settings())
    sets = real_sets(store, corpus, real, queries)
    texts = [query for each in sets for query in each.queries]
    vectors = list(dense_encoder(SETTINGS.embedding_profile, store.settings).encode_queries(texts))
    figures = [leg for size in chunks for leg in _text_legs(store, sets, size, texts, vectors)]
    return [*figures, _visual_leg(store, pages, queries // 2)] if pages else figures


def real_sets(store: Store, corpus: Path, chunks: int, queries: int) -> list[RealSet]:
    """Chunks in proportion to each set's size, and as many queries from each."""
    collections = [read_beir(path.parent, None, store.settings) for path in sorted(corpus.rglob("corpus.jsonl"))]
    if not collections:
        raise SystemExit(f"there is no corpus.jsonl in or below {corpus}")
    cut = [[c for d in each.documents for c in chunk_document(d.parsed, SETTINGS).chunks] for each in collections]
    share, draw, sets = min(1, chunks / sum(map(len, cut))), random.Random(0), []
    for collection, all_chunks in zip(collections, cut, strict=True):
        passages = [chunk.passage for chunk in draw.sample(all_chunks, max(1, round(share * len(all_chunks))))]
        encoded = encode_passages(store, SETTINGS.embedding_profile, passages, None, lambda *progress: None)
        asked = draw.choices(collection.queries, k=max(1, queries // len(collections)))
        terms = [list(term_counts(passage.text).items()) for passage in passages]
        sets.append(RealSet(np.array(encoded.vectors), terms, [query.text for query in asked]))
    return sets


def blended_entries(sets: Sequence[RealSet], count: int) -> Iterator[Entry]:
    draw, chunk = np.random.default_rng(0), Chunk("", 1, 1)
    sizes = np.array([len(each.terms) for each in sets])
    means = [each.vectors.mean(axis=0) for each in sets]
    for number, which in enumerate(draw.choice(len(sets), count, p=sizes / sizes.sum())):
        real, sources = sets[which], draw.integers(sizes[which], size=len(TERM_SHARES))
        vector = means[which] + VECTOR_WEIGHTS @ (real.vectors[sources] - means[which])
        terms = {}
        for source, share in zip(sources, TERM_SHARES, strict=True):
            held = real.terms[source]
            terms.update(held[position] for position in np.flatnonzero(draw.random(len(held)) < share).tolist())
        yield Entry(UUID(int=number), chunk, b"", _unit(vector), terms)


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
) -> Iterator[LegFigures]:
    with bulk.scratch(store) as db:
        generation, entries = _library(db, len(vectors[0])), blended_entries(sets, size)
        with bulk.indexed_afterwards(db, generation):
            while batch := list(islice(entries, BATCH)):
                bulk.add_document(db, generation, str(batch[0].id), batch)
        [generation] = generations.of_library(db, generation.library_id)
        rows = Rows(generation)
        yield _compare(
            db, "dense", size, vectors, lambda q: rows.dense(db, q, TOP), lambda q: rows.dense_exactly(db, q, TOP)
        )
        yield _compare(
            db,
            "sparse",
            size,
            [query_terms(text) for text in texts],
            lambda terms: bm25.best_rows(db, rows, bm25.weigh(db, [generation], terms), TOP, TOP),
            lambda terms: rows.sparse(db, bm25.weigh(db, [generation], terms).bm25, TOP),
        )


def _visual_leg(store: Store, count: int, queries: int) -> LegFigures:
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

        return _compare(db, "visual", count, asked[:queries], shortlist, scan)


def _library(db: Db, dimension: int) -> Generation:
    db.execute("SET LOCAL max_parallel_workers_per_gather = 0")  # both sides get one core
    return bulk.create_library(db, f"~benchmark-{uuid4()}", SETTINGS, generation_key(SETTINGS), dimension)


def _compare(
    db: Db,
    leg: str,
    size: int,
    queries: Sequence[Asked],
    ours: Callable[[Asked], Scores],
    exact: Callable[[Asked], Scores],
) -> LegFigures:
    exact(queries[0])  # reads the rows into memory
    (slow, truths), (fast, finds) = (_timed(db, search, queries) for search in (exact, ours))
    pairs = [(found, truth) for found, truth in zip(finds, truths, strict=True) if truth]
    recall = np.mean([len(set(found) & set(truth)) / len(truth) for found, truth in pairs])
    same_first = np.mean([found[:1] == truth[:1] for found, truth in pairs])
    p50, p95 = np.divide(slow.cpu or slow.wall, fast.cpu or fast.wall).round(1).tolist()
    return LegFigures(leg, size, fast, slow, (p50, p95), round(float(recall), 3), round(float(same_first), 3))


def _timed(db: Db, search: Callable[[Asked], Scores], queries: Sequence[Asked]) -> tuple[Latency, list[list[UUID]]]:
    server = Path(f"/proc/{db.info.backend_pid}/schedstat")
    is_local = db.info.host.startswith("/") and server.exists()

    def clocks() -> Vector:
        served = int(server.read_text().split()[0]) / 1e9 if is_local else 0
        return np.array([time.perf_counter(), time.thread_time() + served]) * 1_000

    spent, rankings = [], []
    for query in queries:
        before = clocks()
        scores = search(query)
        spent.append(clocks() - before)
        rankings.append(sorted(scores, key=lambda row: -scores[row])[:TOP])
    wall, cpu = map(tuple, np.percentile(spent, [50, 95], axis=0).T.round(1).tolist())
    return Latency(wall, cpu if is_local else None), rankings


def _unit(vectors: Vector) -> Vector:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--chunks", type=int, nargs="*", default=[10_000, 100_000])
    parser.add_argument("--pages", type=int, default=1_000)
    parser.add_argument("--real", type=int, default=2_000, help="chunks to encode and blend")
    parser.add_argument("--queries", type=int, default=40)
    for figures in measure(**vars(parser.parse_args())):
        print(json.dumps(asdict(figures)))


if __name__ == "__main__":
    main()
