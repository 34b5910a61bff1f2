"""Deletes documents, failed versions and libraries. A deletion can be undone for some days; a purge cannot."""

from collections.abc import Sequence

from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.admission import locked_versions
from knowledge_pipeline.ingest.intake.origins import files_still_there, remove_from_inbox
from knowledge_pipeline.ingest.versions.generations import switch_if_ready
from knowledge_pipeline.ingest.versions.publish import delete_name, withdraw
from knowledge_pipeline.store import documents, garbage, generations, libraries, sources
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.documents import DocumentRow, newest_live


def delete_document(store: Store, library: str, name: str) -> DocumentRow:
    """Take a name out of search, and return its newest version as it was."""
    with store.transaction() as db:
        newest = newest_live(locked_versions(db, libraries.get(db, library, lock="share"), name))
        if newest is None:
            raise NotFoundError(f"{name} is already deleted; `kp restore` brings it back, and --purge removes it")
        delete_name(db, newest)
    switch_if_ready(store, library)
    return newest


def discard_version(store: Store, library: str, name: str, version: int | None = None) -> DocumentRow:
    """Delete a name's newest version if it was never published. The version that answers searches stays."""
    with store.transaction() as db:
        history = locked_versions(db, libraries.get(db, library, lock="share"), name)
        chosen = next((each for each in history if each.version == version or (each.is_newest and not version)), None)
        if chosen is None or chosen.is_deleted:
            raise NotFoundError(f"{name} has no version {version}" if version else f"{name} is already deleted")
        if chosen.published_at:
            remedy = "delete the document, or restore an earlier version"
            raise UsageError(f"version {chosen.version} of {name} did not fail, so it cannot be discarded; {remedy}")
        documents.mark_deleted(db, chosen.name_id, chosen.version)
    return chosen


def purge_document(store: Store, library: str, name: str) -> tuple[DocumentRow, Sequence[str]]:
    """Remove every version of a name and all that was derived from it, with its file in the inbox.

    Return its newest version as it was, and the files elsewhere that it came from and that still exist. This is one
    transaction, whose last step removes the files: after any error the document is there to be purged again.
    """
    with store.transaction() as db:
        history = locked_versions(db, libraries.get(db, library, lock="share"), name)
        withdraw(db, history[0])
        unused = [
            sha for sha in sorted(documents.forget(db, [each.id for each in history])) if garbage.take_blob(db, sha)
        ]
        garbage.free_vectors(db, orphans_only=True)
        remove_from_inbox(db, store.settings, history)
        elsewhere = files_still_there(db, history)
        for sha in unused:
            store.blobs.remove(sha)
    switch_if_ready(store, library)
    return newest_live(history) or history[0], elsewhere


def delete_library(store: Store, name: str) -> None:
    with store.transaction() as db:
        library = libraries.get(db, name, lock="alone")
        for generation in generations.of_library(db, library.id):
            generations.drop(db, generation)
        documents.forget(db, garbage.clear_library(db, library.id))
        sources.remove_all(db, library.id)
        libraries.mark_deleted(db, library.id)
