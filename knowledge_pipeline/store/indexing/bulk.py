"""Fills a library with ready-made entries for evaluation and benchmarks, bypassing admission and tasks.

Such a library has no files behind it, so in a user's store it belongs in a `scratch` transaction.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from uuid import uuid4

from psycopg import sql

from knowledge_pipeline.document import PageKind, Quality
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow, NewVersion, Summary
from knowledge_pipeline.store.catalog.labels import Labels
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations, index
from knowledge_pipeline.store.indexing.context import Context
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.indexing.index import IndexEntry
from knowledge_pipeline.store.rows import column


@contextmanager
def scratch(store: Store) -> Iterator[Db]:
    """Open a transaction that is always rolled back. Nobody else sees its writes, and a kill leaves nothing."""
    with store.transaction() as db, db.transaction(force_rollback=True):
        yield db


def hold_documents(db: Db, library_id: int) -> list[int]:
    """Return a library's current documents. None can be purged until the transaction ends."""
    query = "SELECT id FROM kp.documents WHERE library_id = %s AND is_current ORDER BY id FOR KEY SHARE"
    return column(db.execute(query, [library_id]))


def create_library(db: Db, name: str, settings: LibrarySettings, key: str, dimension: int) -> Generation:
    libraries.create(db, name, settings)
    library = libraries.get(db, name)
    generation = generations.create(db, library.id, key, settings.embedding_profile, settings.chunk_strategy == "late")
    libraries.activate(db, library.id, generation.id)
    return generations.create_table(db, generation, dimension)


@dataclass(frozen=True, slots=True)
class ReadyDocument:
    name: str
    entries: Sequence[IndexEntry]
    metadata: Mapping[str, str] = field(default_factory=dict)
    context: Context | None = None
    page_kind: PageKind = PageKind.DOCUMENT
    pages: int = 1


def add_document(
    db: Db, generation: Generation, name: str, entries: Sequence[IndexEntry], metadata: Mapping[str, str] | None = None
) -> DocumentRow:
    return add_documents(db, generation, [ReadyDocument(name, entries, metadata or {})])[0]


def add_documents(db: Db, generation: Generation, ready: Iterable[ReadyDocument]) -> list[DocumentRow]:
    """Add many documents, and update the term statistics once for them all."""
    added, change = [], index.StatisticsDelta()
    for each in ready:
        blob = uuid4().hex  # a unique hash, so that no upload or other evaluation waits for this transaction's lock
        documents.lock_blob(db, blob, 0)
        name_id, _ = documents.lock_name(db, generation.library_id, each.name)
        version = NewVersion(generation.library_id, name_id, each.name, 1, blob, blob, None, own=Labels(each.metadata))
        document_id = documents.add(db, version)
        done = "INSERT INTO kp.tasks (document_id, library_id, kind, state) VALUES (%s, %s, 'text', 'done')"
        db.execute(done, [document_id, generation.library_id])
        model = generation.profile.model
        summary = Summary(each.page_kind, each.pages, (), len(each.entries), "", model, (), Quality(), {})
        documents.save_summary(db, document_id, summary, {})
        added.append(documents.get(db, document_id))
        documents.make_current(db, added[-1])
        change.add(index.write_entries(db, generation, name_id, document_id, each.entries, each.context))
    index.update_statistics(db, generation, change)
    return added


@contextmanager
def indexed_afterwards(db: Db, generation: Generation, methods: Sequence[str] = ("gin", "hnsw")) -> Iterator[None]:
    """Drop the GIN and HNSW indexes during the block, then build those in `methods`. That is several times faster."""
    query = """
        SELECT relname, amname, pg_get_indexdef(indexrelid) AS definition
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
        WHERE indrelid = %s::regclass AND amname IN ('gin', 'hnsw')
    """
    costly = db.execute(query, [generation.table.as_string(db)]).fetchall()
    for found in costly:
        db.execute(sql.SQL("DROP INDEX {}").format(sql.Identifier("kp", found["relname"])))
    yield
    for found in costly:
        if found["amname"] in methods:
            db.execute(found["definition"])
    db.execute(sql.SQL("ANALYZE {}").format(generation.table))
