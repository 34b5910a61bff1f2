"""Recognizes a renamed or copied file by its content, so that its labels, contents and deletion follow it."""

import os
import posixpath
from dataclasses import dataclass, replace

from knowledge_pipeline.ingest.intake.names import normal_name, path_of, printable
from knowledge_pipeline.ingest.intake.origins import is_same_file, is_still_there
from knowledge_pipeline.ingest.intake.upload import SweptPlace, Upload
from knowledge_pipeline.ingest.labels.changes import relabel
from knowledge_pipeline.parsing.archives import archive_above
from knowledge_pipeline.store.catalog import documents, names
from knowledge_pipeline.store.catalog.documents import DocumentRow, last_of, newest_live
from knowledge_pipeline.store.catalog.labels import Labels, narrowed
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline.store.intake.seen import SeenFile

MAX_COMPARED = 10  # a library may hold thousands of copies of one form


@dataclass(frozen=True, slots=True)
class Original:
    """A stored version that has the same content as a new file, under another name.

    If its file `is_gone`, the new file was moved; otherwise it is a copy. If it `is_renamed`, the sweep will move its
    history to the new name.
    """

    document: DocumentRow
    is_gone: bool
    is_renamed: bool = False


def find_original(db: Db, library: LibraryRow, upload: Upload, sha: str) -> Original | None:
    """Find a document with the same content: one from the place being swept, or any whose file has disappeared."""
    if upload.source is None and upload.sweep is None:
        return None
    twins = documents.with_content(db, library.id, sha, upload.name, MAX_COMPARED)
    twin_names = [twin.name for twin in twins]
    files = seen.named(db, library.name, upload.sweep.origin, twin_names) if upload.sweep and twins else {}
    copied = None
    for twin in twins:
        file = files.get(twin.name)
        if not (file and upload.sweep):
            if twin.source and not is_still_there(db, twin):
                return Original(twin, is_gone=True)
        elif upload.sweep.has(file):
            copied = copied or Original(twin, is_gone=False)
        elif file.moved_to is None:
            return Original(twin, is_gone=True, is_renamed=twin.source == file.uri and twin.is_newest)
    return copied


def restrict_old_name(db: Db, old: DocumentRow, ruled: Labels | None) -> None:
    """Apply the rule of a moved file's new path to its old document too, so that no open copy stays behind."""
    if ruled and ruled.readers is not None:
        documents.lock_name(db, old.library_id, old.name)
        history = documents.versions(db, old.library_id, old.name)
        moved = Labels(old.ruled.tags, narrowed(ruled.readers, old.ruled.readers), "rule")
        relabel(db, history, [replace(each, ruled=moved) for each in history if each.id == old.id])


def link_target(db: Db, library_id: int, upload: Upload) -> DocumentRow | None:
    """Return the document of the file that an upload is a link to, if that lies in the same folder tree."""
    if not (upload.source and upload.source.startswith("file://") and (link := path_of(upload.source)).is_symlink()):
        return None
    relative = os.path.relpath(os.path.realpath(link), os.path.realpath(link.parent))
    name = normal_name(posixpath.normpath(posixpath.join(posixpath.dirname(upload.name), relative)))
    target = last_of(documents.versions(db, library_id, printable(name)))
    return target if target and is_same_file(target, upload.source) else None


def stays_deleted(db: Db, library: LibraryRow, upload: Upload, sha: str, restores_deleted: bool) -> bool:
    """Tell whether a swept file must stay out because a person deleted its content, under this name or an earlier one.

    A member of an archive always stays out. A renamed file does unless the sweep `restores_deleted` files. Either way,
    the new name gets the readers of the old one.
    """
    deleted, sweep = names.deleted_with_content(db, library.id, upload.name, sha), upload.sweep
    is_member = upload.part_of is not None
    if not (deleted and sweep) or newest_live(documents.versions(db, library.id, upload.name)):
        return False
    known = seen.named(db, library.name, sweep.origin, [each.name for each in deleted])
    for old in sorted(deleted, key=lambda each: each.name != upload.name):
        file = known.get(old.name) or SeenFile(old.name, "", archive=archive_above(old.name))
        if old.name == upload.name:
            is_that_file = is_member
        else:
            was_here = old.name in known or restores_deleted or (is_member and file.archive is not None)
            is_that_file = was_here and not sweep.has(file)
        if is_that_file:
            name_id, _ = documents.lock_name(db, library.id, upload.name)
            names.save_labels(db, name_id, old.labels)
            if stays_out := is_member or not restores_deleted:
                names.withhold(db, name_id, sha)
            return stays_out
    return False


def follow_renamed_archive(db: Db, library_id: int, archive: str, members: list[str], sweep: SweptPlace) -> None:
    """Give a new archive the labels of a restricted one that has disappeared, if they share a member's path."""
    if names.labels_of(db, library_id, archive) is None:
        for old in names.restricted_archives(db, library_id, sweep.origin, members):
            if not sweep.has(SeenFile(old.name, "")):
                return names.save_labels(db, documents.lock_name(db, library_id, archive)[0], old.labels)
    return None
