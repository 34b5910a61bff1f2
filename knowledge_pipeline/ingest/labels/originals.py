"""Tells a renamed or copied file by its content, so that its labels and confirmed contents follow it."""

from dataclasses import dataclass, replace

from knowledge_pipeline.ingest.intake.origins import is_still_there
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.labels.changes import relabel
from knowledge_pipeline.store import documents, seen
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import DocumentRow, newest_live
from knowledge_pipeline.store.labels import Labels, narrowed
from knowledge_pipeline.store.libraries import LibraryRow

MOST_COMPARED = 10  # a library may hold thousands of copies of one form


@dataclass(frozen=True, slots=True)
class Original:
    """A version that has a new file's content under another name.

    Its file `is_gone`, or else the new one is a copy. If it `is_renamed`, the sweep will pass its history on.
    """

    document: DocumentRow
    is_gone: bool
    is_renamed: bool = False


def find_original(db: Db, library: LibraryRow, upload: Upload, sha: str) -> Original | None:
    """Look among the files of the place that is swept, and among those that are gone from anywhere."""
    if upload.source is None and upload.sweep is None:
        return None
    twins = documents.with_content(db, library.id, sha, upload.name, MOST_COMPARED)
    names = [twin.name for twin in twins]
    files = seen.named(db, library.name, upload.sweep.origin, names) if upload.sweep and twins else {}
    copied = None
    for twin in twins:
        file = files.get(twin.name)
        if not (file and upload.sweep):
            if twin.source and not is_still_there(db, twin):
                return Original(twin, is_gone=True)
        elif upload.sweep.has(file):
            copied = copied or Original(twin, is_gone=False)
        elif file.moved_to is None:
            return Original(twin, is_gone=True, is_renamed=twin.source == file.uri and _is_all_that_answers(db, twin))
    return copied


def restrict_old_name(db: Db, old: DocumentRow, ruled: Labels | None) -> None:
    """Put the document of a file that has moved under the rule of its new path, so that no open copy stays behind."""
    if ruled and ruled.readers is not None:
        documents.lock_name(db, old.library_id, old.name)
        history = documents.versions(db, old.library_id, old.name)
        moved = Labels(old.ruled.tags, narrowed(ruled.readers, old.ruled.readers), "rule")
        relabel(db, history, [replace(each, ruled=moved) for each in history if each.id == old.id])


def _is_all_that_answers(db: Db, document: DocumentRow) -> bool:
    """An earlier version that answers in place of a failed one would leave search with the old name."""
    history = documents.versions(db, document.library_id, document.name)
    return newest_live(history) == document and not any(each.is_live for each in history if each != document)
