"""A whole search at 100,000 chunks, from the query's text to cited hits: against the first release, and with readers.

The rows are those of `search`, arranged in documents and pages. Both releases search the same tables, query by query.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import HERE, Result, environment_of, scratch_store
from benchmarks.peers import Done, first_release, working
from benchmarks.search import GRAPH_KB_PER_ROW, REAL_CHUNKS, SETTINGS, RealSet, blended_entries, real_sets
from knowledge_pipeline.analysis.subject import subject_of
from knowledge_pipeline.analysis.terms import label_terms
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

Ask = Callable[..., Done]


def results(corpus: Path, size: int = 100_000) -> Iterator[Result]:
    with scratch_store() as store:
        sets = real_sets(store, corpus, REAL_CHUNKS, QUERIES)
        yield from measure(store, load(store, sets, size), [query for each in sets for query in each.queries])


def measure(store: Store, generation: Generation, queries: Sequence[str]) -> Iterator[Result]:
    with _searching(store, HERE.parent) as ours, _searching(store, first_release()) as released:
        ways = [(released, {}), (ours, {}), *((ours, {"groups": [str(share)]}) for share in SHARES)]
        for _ in range(2):  # the first round loads the model and reads the rows into memory
            spent = np.array([[ask(query=query, **options).seconds for ask, options in ways] for query in queries])
        before, now, *with_readers = np.median(spent, axis=0) * 1_000
        figures = f"{now / before:.2f}× the first release's time (p50 {now:.0f} ms against {before:.0f})"
        yield Result(f"A search of {generation.row_count:,} chunks", figures, "1.5×", now <= 1.5 * before)
        for share, taken in zip(SHARES, with_readers, strict=True):
            recall = _recall(store, generation, ours, queries, str(share))
            figures = f"{taken / now:.2f}× the time without (p50 {taken:.0f} ms); dense recall@10 {recall:.3f}"
            is_met = taken <= 1.3 * now and recall >= 0.95
            yield Result(f"For a caller who may read {share}% of them", figures, "1.3×, 0.95", is_met)


def load(store: Store, sets: Sequence[RealSet], size: int) -> Generation:
    with store.transaction() as db:
        generation = bulk.create_library(db, LIBRARY, SETTINGS, generation_key(SETTINGS), sets[0].vectors.shape[1])
        db.execute(f"SET LOCAL maintenance_work_mem = '{max(size * GRAPH_KB_PER_ROW, 65_536)}kB'")
        with bulk.indexed_afterwards(db, generation):
            bulk.add_documents(db, generation, _documents(sets, size))
        readers = "ARRAY(SELECT share::text FROM unnest(%s::integer[]) AS share WHERE id %% 100 < share)"
        db.execute(f"UPDATE kp.documents SET readers = {readers}", [list(SHARES)])
        db.execute("UPDATE kp.libraries SET settings = '{}'")  # the defaults, in a form that both releases read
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


def _recall(store: Store, generation: Generation, ask: Ask, queries: Sequence[str], group: str) -> float:
    rows = Rows(generation, Filter(groups=(group,)))
    vectors = dense_encoder(SETTINGS.embedding_profile, store.settings).encode_queries(queries)
    with store.snapshot() as db:
        truths = [set(map(str, rows.dense_exactly(db, vector, 10))) for vector in vectors]
    found = [ask(query=query, mode="dense", groups=[group]).value for query in queries]
    return float(np.mean([len(truth.intersection(hits)) / 10 for truth, hits in zip(truths, found, strict=True)]))


@contextmanager
def _searching(store: Store, release: Path) -> Iterator[Ask]:
    with working(release, environment_of(store)) as call:
        yield partial(call, "search", library=LIBRARY)
