"""Frees expired deletions, and the originals and cached outputs that nothing refers to."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.upkeep import garbage


@dataclass(frozen=True, slots=True)
class Freed:
    """Counts what was freed. `documents` has the partition keys of the `deleted_versions`."""

    deleted_versions: int
    blobs: int
    artefacts: int
    vectors: int
    documents: tuple[str, ...]


def collect_garbage(store: Store, dry_run: bool = False) -> Freed:
    """Free what nothing uses. This is safe during uploads and runs: blobs are locked first, and the rest are caches."""
    if not dry_run:
        with store.transaction() as db:
            generations.drop_leftovers(db)
        return _collect(store, store.transaction, store.blobs.remove)
    with store.transaction() as db, db.transaction(force_rollback=True):
        return _collect(store, lambda: nullcontext(db), lambda sha: None)


def _collect(
    store: Store, transaction: Callable[[], AbstractContextManager[Db]], remove_file: Callable[[str], None]
) -> Freed:
    files, blobs = store.blobs.shas(), 0
    with transaction() as db:
        expired = documents.by_ids(db, garbage.expired_versions(db, store.settings.keep_deleted))
        documents.forget(db, [document.id for document in expired])
        unused = garbage.unused_blobs(db, files)
    for sha in unused:
        with transaction() as db:
            if garbage.delete_blob_if_unused(db, sha):
                remove_file(sha)
                blobs += 1
    with transaction() as db:
        keys = tuple(document.partition_key for document in expired)
        return Freed(len(keys), blobs, garbage.free_artefacts(db), garbage.free_vectors(db), keys)
