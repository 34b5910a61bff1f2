"""Deletes the document of a file that has disappeared. A renamed file's history moves to its new name."""

from knowledge_pipeline.errors import FILE_FAULTS
from knowledge_pipeline.ingest.versions.generations import switch_if_ready
from knowledge_pipeline.ingest.versions.publish import delete_name
from knowledge_pipeline.store.catalog import documents, libraries, names
from knowledge_pipeline.store.catalog.documents import DocumentRow, newest_live
from knowledge_pipeline.store.database import Store
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline.store.intake.seen import SeenFile
from knowledge_pipeline.store.upkeep import questions


def delete_if_from(store: Store, library: str, file: SeenFile, is_mirrored: bool, is_inbox: bool) -> DocumentRow | None:
    """Delete the document of a file that is gone, unless its newest version came from somewhere else.

    Without mirroring, only the old name of a renamed file is deleted. The inbox also deletes a document whose file
    could not be read, if no version of it was ever published.
    """
    with store.transaction() as db:
        target = libraries.find(db, library, lock="share")
        if target is None or not documents.versions(db, target.id, file.name):
            return None
        successors = [file.moved_to] if file.moved_to else []
        for name in sorted([file.name, *(each.name for each in documents.by_ids(db, successors))]):
            documents.lock_name(db, target.id, name)
        history = documents.versions(db, target.id, file.name)
        old = newest_live(history)
        if old is None or old.source != file.uri:
            return None
        new = next(
            (each for each in documents.by_ids(db, successors) if each.id > old.id and not each.is_deleted), None
        )
        is_unreadable = (
            old.text_state == "failed" and old.error and old.error.code in FILE_FAULTS and not old.error.retryable
        )
        if not (new or is_mirrored or (is_inbox and is_unreadable and not any(each.published_at for each in history))):
            return None
        delete_name(db, old)
        if new:
            documents.undelete(db, documents.get(db, old.id))
            documents.move_history(db, old, new)
            questions.follow_rename(db, old.name_id, new.name_id)
            names.save_labels(db, old.name_id, None)  # another file under the old name has nothing to do with it
        seen.forget_everywhere(db, target.id, file.name)  # another place that still has this name offers it again
    switch_if_ready(store, library)
    return old
