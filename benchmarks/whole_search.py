"""A whole search at 100,000 chunks, from the query's text to cited hits, for callers who may read more or less.

The rows are those of `search`, arranged in documents and pages.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import Result, scratch_store
from benchmarks.search import GRAPH_KB_PER_ROW, REAL_CHUNKS, SETTINGS, RealSet, blended_entries, real_sets
from knowledge_pipeline.analysis.subject import subject_of
from knowledge_pipeline.analysis.terms import label_terms
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.document import PageKind
from knowledge_pipeline.embedding.dense import dense_encoder
from knowledge_pipeline.ingest.versions.generations import generation_key
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.indexing import bulk, generations
from knowledge_pipeline.store.indexing.bulk import ReadyDocument
from knowledge_pipeline.store.indexing.context import Context, Field, Placing
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.search.filters import Filter
from knowledge_pipeline.store.search.legs import Rows

LIBRARY = "benchmark"
QUERIES = 60
CHUNKS_PER_DOCUMENT, CHUNKS_PER_PAGE = 200, 8
SHARES = (90, 50, 10, 1)  # the group `N` may read N% of the documents


def results(corpus: Path, size: int = 100_000) -> Iterator[Result]:
    with scratch_store() as store:
        sets = real_sets(store, corpus, REAL_CHUNKS, QUERIES)
        yield from measure(store, load(store, sets, size), [query for each in sets for query in each.queries])


def measure(store: Store, generation: Generation, queries: Sequence[str]) -> Iterator[Result]:
    library = Library(store, LIBRARY)

    def seconds(query: str, groups: list[str] | None) -> float:
        started = time.perf_counter()
        library.search(query, groups=groups)
        return time.perf_counter() - started

    callers = [None, *([str(share)] for share in SHARES)]
    for _ in range(2):  # the first round loads the model and reads the rows into memory
        spent = np.array([[seconds(query, groups) for groups in callers] for query in queries])
    plain, *with_readers = np.median(spent, axis=0) * 1_000
    yield Result(f"A search of {generation.row_count:,} chunks", f"p50 {plain:.0f} ms")
    for share, taken in zip(SHARES, with_readers, strict=True):
        recall = _recall(store, generation, queries, str(share))
        figures = f"{taken / plain:.2f}× the time without (p50 {taken:.0f} ms); dense recall@10 {recall:.3f}"
        is_met = taken <= 1.3 * plain and recall >= 0.95
        yield Result(f"For a caller who may read {share}% of them", figures, "1.3×, 0.95", is_met)


def load(store: Store, sets: Sequence[RealSet], size: int) -> Generation:
    with store.transaction() as db:
        generation = bulk.create_library(db, LIBRARY, SETTINGS, generation_key(SETTINGS), sets[0].vectors.shape[1])
        db.execute(f"SET LOCAL maintenance_work_mem = '{max(size * GRAPH_KB_PER_ROW, 65_536)}kB'")
        with bulk.indexed_afterwards(db, generation):
            bulk.add_documents(db, generation, _documents(sets, size))
        readers = "ARRAY(SELECT share::text FROM unnest(%s::integer[]) AS share WHERE id %% 100 < share)"
        db.execute(f"UPDATE kp.documents SET readers = {readers}", [list(SHARES)])
        db.execute("UPDATE kp.libraries SET settings = '{}'")  # the defaults
        db.execute("ANALYZE")
        return generations.of_library(db, generation.library_id)[0]


def _documents(sets: Sequence[RealSet], size: int) -> Iterator[ReadyDocument]:
    """A document is named after a few real words, so that some queries name it."""
    entries = blended_entries(sets, size)
    while own := list(islice(entries, CHUNKS_PER_DOCUMENT)):
        pages = [number // CHUNKS_PER_PAGE for number in range(len(own))]
        own = [
            replace(entry, chunk=replace(entry.chunk, page_from=page + 1, page_to=page + 1))
            for entry, page in zip(own, pages, strict=True)
        ]
        name = f"{own[0].chunk.content[:24]} {own[0].id.int}.pdf"
        identity = {Field.LABEL: label_terms(name, {}), Field.OPENING: subject_of(e.chunk.content for e in own).names}
        yield ReadyDocument(name, own, {}, Context(identity, [Placing()] * len(own)), PageKind.PAGE, pages[-1] + 1)


def _recall(store: Store, generation: Generation, queries: Sequence[str], group: str) -> float:
    rows = Rows(generation, Filter(groups=(group,)))
    vectors = dense_encoder(SETTINGS.embedding_profile, store.settings).encode_queries(queries)
    with store.snapshot() as db:
        truths = [set(map(str, rows.dense_exactly(db, vector, 10))) for vector in vectors]
    found = [
        [hit.chunk_id for hit in Library(store, LIBRARY).search(query, mode="dense", groups=[group])]
        for query in queries
    ]
    return float(np.mean([len(truth.intersection(hits)) / 10 for truth, hits in zip(truths, found, strict=True)]))
