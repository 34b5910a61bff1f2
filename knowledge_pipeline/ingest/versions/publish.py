"""Holds the transactions that change what search sees: publishing a version, and withdrawing a name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from knowledge_pipeline.ingest.queue.runs import Attempt
from knowledge_pipeline.store.catalog import documents, editions, libraries, names
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing import generations, index, visual
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline.store.queue.tasks import OvertakenError


@contextmanager
def publishing(attempt: Attempt) -> Iterator[tuple[Db, LibraryRow, DocumentRow]]:
    """Lock the name, and check again for a deletion, a newer version, a later attempt and changed settings."""
    with attempt.store.transaction() as db:
        library = libraries.find(db, attempt.library.name, lock="share")
        documents.lock_name(db, attempt.library.id, attempt.document.name)
        tasks.advance(db, attempt.task, "publishing")
        document = documents.get(db, attempt.document.id)
        started_with = (attempt.library.settings, attempt.document.contents)
        if library is None or (library.settings, document.contents) != started_with:
            raise OvertakenError
        yield db, library, document


def delete_name(db: Db, document: DocumentRow) -> None:
    """Take a name out of search and mark its versions deleted. The caller holds its lock."""
    withdraw(db, document)
    documents.mark_deleted(db, document.name_id)
    keep_readers(db, document)


def keep_readers(db: Db, document: DocumentRow) -> None:
    """Store a restriction with the name, so that it still applies if the file comes back after a purge."""
    if document.given.readers is not None:
        names.save_labels(db, document.name_id, replace(document.given, tags={}))


def withdraw(db: Db, document: DocumentRow) -> None:
    """Take a name out of search, in every generation. The caller holds its lock."""
    withdraw_text(db, document)
    visual.withdraw(db, document.name_id)
    editions.remove(db, [document.name_id])


def withdraw_text(db: Db, document: DocumentRow) -> None:
    for generation in generations.of_library(db, document.library_id):
        index.replace_entries(db, generation, document.name_id, document.id, [])
