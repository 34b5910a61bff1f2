"""Deletes the documents of files that have left a mirrored place, unless too many have left at once."""

from knowledge_pipeline.errors import ErrorCode, Fault
from knowledge_pipeline.ingest.intake.sources.listing import Place
from knowledge_pipeline.ingest.versions.generations import switch_if_ready
from knowledge_pipeline.ingest.versions.publish import delete_name
from knowledge_pipeline.store import documents, libraries, seen
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.documents import DocumentRow, newest_live

# An unmounted disk, a half-finished copy or a mistyped prefix looks just like a place whose files were removed.
MOST_DELETED_SHARE = 0.5
FEWEST_HELD = 5  # fewer are quickly restored, and are most of any small folder


def held_deletions(db: Db, library: str, origin: str, place: Place, confirmation: str) -> Fault | None:
    """Return why the listing's deletions must wait for the user's `confirmation`, if they must."""
    lost, total = seen.count_lost(db, library, origin)
    if lost < FEWEST_HELD or lost <= total * MOST_DELETED_SHARE:
        return None
    reason = f"{place} has lost the files of {lost} of its {total} documents, so nothing was deleted"
    return Fault(ErrorCode.DELETIONS_HELD, f"{reason}; if that is meant, {confirmation}")


def suddenly_empty(place: Place, confirmation: str) -> Fault:
    reason = f"{place} shows no file any more, so nothing was deleted; if that is meant, {confirmation}"
    return Fault(ErrorCode.UNREADABLE, reason, retryable=True)


def delete_if_from(store: Store, library: str, name: str, uri: str | None) -> DocumentRow | None:
    """Delete a document whose file is gone, unless its newest version came from somewhere else."""
    with store.transaction() as db:
        target = libraries.find(db, library, lock="share")
        if target is None or not documents.versions(db, target.id, name):
            return None
        documents.lock_name(db, target.id, name)
        newest = newest_live(documents.versions(db, target.id, name))
        if newest is None or uri is None or newest.source != uri:
            return None
        delete_name(db, newest)
        seen.forget_everywhere(db, target.id, name)  # another place that still has this name offers it again
    switch_if_ready(store, library)
    return newest
