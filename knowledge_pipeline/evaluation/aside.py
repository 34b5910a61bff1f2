"""Builds a trial index under other settings, with the real stages, in a transaction that is rolled back.

The stages cache their outputs and vectors as usual, so a later backfill finds them.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from uuid import uuid4

import numpy as np

from knowledge_pipeline.embedding.dense import passage_key
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.evaluation.progress import Reporter
from knowledge_pipeline.evaluation.questions import Document
from knowledge_pipeline.evaluation.runner import Target
from knowledge_pipeline.ingest.queue.runs import Attempt, Run
from knowledge_pipeline.ingest.stages.chunks import chunks
from knowledge_pipeline.ingest.stages.dense_embeddings import dense_embeddings
from knowledge_pipeline.ingest.stages.encoding import Encoded, encode_passages
from knowledge_pipeline.ingest.stages.index import context_in_index, entries_of
from knowledge_pipeline.ingest.stages.stage import Output
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.ingest.stages.work import Work
from knowledge_pipeline.ingest.versions.generations import generation_key
from knowledge_pipeline.retrieval.candidates import index_of
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import bulk, generations, index
from knowledge_pipeline.store.queue.tasks import Task
from knowledge_pipeline.store.search.filters import Filter

BATCH_SIZE = 200  # a labelled set's documents are encoded in batches, since most are one chunk
PLACEHOLDER = np.ones(1, dtype=np.float32)  # this fills the vector column when no search mode reads it
NO_TASK = Task(0, "text", "processing", None, False, 0, 0, 0, None, {})


class _Trial(Attempt):
    """An attempt that has no task, and so leaves the queue and the document's status alone."""

    def record_saved(self, db: Db, encoded: int) -> None:
        pass

    def advance(self, db: Db, step: str, done: int = 0, total: int = 0) -> None:
        pass


def trial(store: Store, library: LibraryRow, document: DocumentRow) -> Work:
    """Return the work of a document under the settings that `library` holds, which need not be the stored ones."""
    return Work(STAGES, _Trial(Run(store, 0, ()), NO_TASK, document, library))


@contextmanager
def library_aside(store: Store, library: LibraryRow, with_vectors: bool, report: Reporter) -> Iterator[Target]:
    """Build the index inside the library itself, so that it has the live names, tags, editions and scan pages."""

    def works(ids: Sequence[int], step: str) -> Iterator[Work]:
        for done, document_id in enumerate(ids, 1):
            with store.transaction() as db:
                rows = documents.by_ids(db, [document_id])
            yield from (trial(store, library, row) for row in rows if row.is_current)
            report(step, done, len(ids))

    with store.transaction() as db:
        ids = documents.live_ids(db, library.id)
    for work in works(ids, "chunks"):  # the slow part, before the transaction opens
        _run_stages(work, with_vectors)
    with bulk.scratch(store) as db:
        yield _build_index(store, db, library, works(bulk.hold_documents(db, library.id), "index"), with_vectors)


@contextmanager
def corpus_aside(
    store: Store, corpus: Sequence[Document], settings: LibrarySettings, with_vectors: bool, report: Reporter
) -> Iterator[Target]:
    """Build a scratch library from a labelled set's parsed documents, under a name that no user's library can have."""

    def works(rows: Sequence[DocumentRow]) -> Iterator[Work]:
        for start in range(0, len(rows), BATCH_SIZE):
            # The name is blanked, since a query never refers to a labelled set's document by its id.
            batch = [trial(store, library, replace(row, name="")) for row in rows[start : start + BATCH_SIZE]]
            for work, document in zip(batch, corpus[start:], strict=False):
                work.outputs["pages"] = Output(document.parsed, {}, work.document.blob_sha)
            passages = [chunk.passage for work in batch for chunk in work.value(chunks).cut.chunks if with_vectors]
            encode_passages(store, settings.embedding_profile, passages, None, lambda _, *n: report("vectors", *n[1:]))
            yield from batch
            report("index", start + len(batch), len(rows))

    with bulk.scratch(store) as db:
        name = f"~evaluation-{uuid4()}"
        empty = bulk.create_library(db, name, settings, name, len(PLACEHOLDER))
        library = libraries.get(db, name)
        ready = (bulk.ReadyDocument(each.id, [], page_kind=each.parsed.page_kind) for each in corpus)
        target = _build_index(store, db, library, works(bulk.add_documents(db, empty, ready)), with_vectors)
        libraries.activate(db, library.id, target.index.generation.id if target.index.generation else None)
        yield replace(target, corpus={each.id: each for each in corpus})


def _build_index(store: Store, db: Db, library: LibraryRow, works: Iterator[Work], with_vectors: bool) -> Target:
    settings, fallbacks, change = library.settings, Counter[str](), index.StatisticsDelta()
    ready = (work for work in works if _run_stages(work, with_vectors))
    if (first := next(ready, None)) is None:
        raise IngestError(ErrorCode.EMPTY, "none of the documents holds any text")
    key, is_late = f"{generation_key(settings)}:{uuid4()}", settings.chunk_strategy == "late"
    generation = generations.create(db, library.id, key, settings.embedding_profile, is_late)
    generation = generations.create_table(db, generation, len(first.value(dense_embeddings).vectors[0]))
    with bulk.indexed_afterwards(db, generation, ("gin", "hnsw") if with_vectors else ("gin",)):
        for work in chain([first], ready):
            row, entries, cut = work.document, entries_of(work), work.value(chunks).cut
            context = context_in_index(work, row, entries)
            change.add(index.write_entries(db, generation, row.name_id, row.id, entries, context))
            if cut.strategy != settings.chunk_strategy:
                fallbacks["; ".join(note.message for note in cut.notes)] += 1
        index.update_statistics(db, generation, change)
    live = index_of(db, library.name, Filter())
    return Target(store, db, replace(live, library=library, generation=generations.get(db, generation.id)), fallbacks)


def _run_stages(work: Work, with_vectors: bool) -> bool:
    """Run the stages, and return whether they gave any chunk."""
    passages = [chunk.passage for chunk in work.value(chunks).cut.chunks]
    if not with_vectors:
        unread = Encoded(list(map(passage_key, passages)), [PLACEHOLDER] * len(passages), 0)
        work.outputs["dense_embeddings"] = Output(unread, {})
    return bool(passages and work.value(dense_embeddings))
