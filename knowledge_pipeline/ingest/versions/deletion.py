"""Deleting documents and libraries, and freeing what nothing refers to any more."""

from dataclasses import dataclass

from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.intake.admission import locked_versions
from knowledge_pipeline.ingest.versions.generations import switch_if_ready
from knowledge_pipeline.ingest.versions.publish import withdraw
from knowledge_pipeline.store import documents, garbage, generations, libraries, sources
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow


@dataclass(frozen=True, slots=True)
class Freed:
    deleted_versions: int
    blobs: int
    artefacts: int
    vectors: int


def delete_document(store: Store, library: str, name: str, purge: bool = False) -> DocumentRow:
    """Take a name out of search, and give its newest version as it was.

    Its versions can be restored until garbage is next collected. A purge removes them, and all that was derived
    from them, at once.
    """
    with store.transaction() as db:
        history = locked_versions(db, libraries.get(db, library, lock="share"), name)
        newest = history[0]
        if newest.is_deleted and not purge:
            raise NotFoundError(f"{name} is already deleted; `kp restore` brings it back, and --purge removes it")
        withdraw(db, newest)
        documents.mark_deleted(db, newest.name_id)
        shas = documents.forget(db, [document.id for document in history]) if purge else set()
    if purge:
        for sha in shas:
            _free_blob(store, sha)
        with store.transaction() as db:
            garbage.free_vectors(db, newest.name_id)
    switch_if_ready(store, library)
    return newest


def delete_library(store: Store, name: str) -> None:
    with store.transaction() as db:
        library = libraries.get(db, name, lock="alone")
        for generation in generations.of_library(db, library.id):
            generations.drop(db, generation)
        documents.forget(db, garbage.clear_library(db, library.id))
        sources.remove_all(db, library.id)
        libraries.mark_deleted(db, library.id)


def collect_garbage(store: Store) -> Freed:
    """Safe beside uploads and runs: a blob is taken under its row's lock, and the rest are caches."""
    files = store.blobs.shas()
    with store.transaction() as db:
        deleted = garbage.deleted_versions(db)
        documents.forget(db, deleted)
    with store.transaction() as db:
        unused = garbage.unused_blobs(db, files)
    blobs = sum(_free_blob(store, sha) for sha in unused)
    with store.transaction() as db:
        return Freed(len(deleted), blobs, garbage.free_artefacts(db), garbage.free_vectors(db))


def _free_blob(store: Store, sha: str) -> bool:
    with store.transaction() as db:
        is_free = garbage.take_blob(db, sha)
        if is_free:
            store.blobs.remove(sha)
        return is_free
