"""Stores a file as a version of a document, and queues its work. Every way into a library goes through here."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from knowledge_pipeline.ingest.intake.names import partition_key
from knowledge_pipeline.ingest.intake.origins import is_same_file, is_still_there, keeps_name, name_taken
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import check_data_file, check_source, read_validated, validate
from knowledge_pipeline.ingest.labels.changes import (
    check_may_replace,
    describe_readers,
    notes_on_change,
    notes_on_earlier,
    relabel,
)
from knowledge_pipeline.ingest.labels.edited_renames import find_restricted_predecessor
from knowledge_pipeline.ingest.labels.inheritance import labels_of_file
from knowledge_pipeline.ingest.labels.originals import find_original, restrict_old_name
from knowledge_pipeline.ingest.labels.rules import rule_labels
from knowledge_pipeline.ingest.versions.masked_names import record_shown_names
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow, NewVersion, last_of, newest_live
from knowledge_pipeline.store.catalog.labels import Labels
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.intake import seen, sources
from knowledge_pipeline.store.queue import tasks


@dataclass(frozen=True, slots=True)
class Admission:
    """The result of admitting a file.

    `skipped` says that the library already had this content under this name. `replaced` is the version from another
    file that had the name. `notes` describe changes of labels, and `meanwhile` those that last only until publication.
    """

    document_id: int
    skipped: bool
    replaced: DocumentRow | None = None
    notes: tuple[str, ...] = ()
    meanwhile: tuple[str, ...] = ()


def admit(store: Store, library: str, uploads: Sequence[Upload], lease_token: int | None = None) -> list[Admission]:
    """Store all of the files or, if one is refused, none.

    `lease_token` identifies a command that will run the work itself. Without it, the sensor starts the work.
    """
    with store.transaction() as db:
        return admit_in(store, db, libraries.get(db, library, lock="share"), uploads, lease_token)


def admit_in(
    store: Store, db: Db, library: LibraryRow, uploads: Sequence[Upload], lease_token: int | None
) -> list[Admission]:
    for upload in uploads:
        check_source(upload, store.settings)
        check_data_file(upload, lambda: library.settings.include_data_files)
        validate(upload, store.settings)
    # Names and then blobs are locked in one order, or two requests could deadlock.
    for name in sorted(upload.name for upload in uploads):
        documents.lock_name(db, library.id, name)
    if len(uploads) > 1:
        digests = {hashlib.sha256(read_validated(each, store.settings)).hexdigest(): each.size for each in uploads}
        for sha in sorted(digests):
            documents.lock_blob(db, sha, digests[sha])
    return [_admit_one(store, db, library, upload, lease_token) for upload in uploads]


def queue_unfinished(db: Db, document: DocumentRow, lease_token: int | None) -> bool:
    """Queue whatever work keeps a document from being searchable in full, and return whether there was any."""
    if document.text_state != "done":
        tasks.request(db, document.id, "text", lease_token)
    elif document.visual_state not in (None, "done"):
        tasks.request(db, document.id, "visual", lease_token)
    else:
        return False
    return True


def add_version(
    db: Db,
    library: LibraryRow,
    sha: str,
    upload: Upload,
    own: Labels,
    ruled: Labels,
    lease_token: int | None,
    gap: int = 0,
) -> Admission:
    """Make stored content the name's next version. If the newest version has that content, only update its labels.

    `gap` version numbers are left free before the new one, for the history of a renamed file.
    """
    name_id, last_version = documents.lock_name(db, library.id, upload.name)
    history = documents.versions(db, library.id, upload.name)
    last, contents = last_of(history), upload.contents
    notes = tuple(notes_on_change(last.given, own.over(ruled))) if last else ()
    meanwhile = notes_on_earlier(history, sha, own.over(ruled).readers)
    if last and last.is_live and last.blob_sha == sha:
        # An earlier version that still answers has another text, so it gets the new tags but not the new readers.
        others = [replace(each, own=Labels(upload.own.tags).over(each.own)) for each in history if each != last]
        relabel(db, history, [replace(last, own=own, ruled=ruled), *others])
        if upload.source not in (None, last.source):
            documents.save_source(db, last.id, upload.source)
        if contents in (None, last.contents):
            return Admission(last.id, not queue_unfinished(db, last, lease_token), notes=notes, meanwhile=meanwhile)
        documents.save_contents(db, last.id, contents)
        document_id = last.id
    else:
        version = last_version + gap + 1
        key = partition_key(library.name, upload.name, version)
        new = NewVersion(library.id, name_id, upload.name, version, key, sha, upload.source, contents, own, ruled)
        document_id = documents.add(db, new)
        if library.settings.pii_mask:
            record_shown_names(db, library, [upload.name])
    tasks.request(db, document_id, "text", lease_token)
    return Admission(document_id, skipped=False, notes=notes, meanwhile=meanwhile)


def _claim_name(db: Db, upload: Upload, sha: str, newest: DocumentRow) -> tuple[Upload, DocumentRow | None]:
    """Check that an upload may have a name that is in use. Return it, and any other file's version that it replaces."""
    if is_same_file(newest, upload.source):
        if newest.blob_sha != sha:  # the old content leaves search, so its copies must be offered again
            seen.forget_copies(db, newest)
        return upload, None
    if newest.blob_sha == sha:  # a copy takes the name over only if the first file is gone
        return replace(upload, source=newest.source) if is_still_there(db, newest) else upload, None
    if not upload.replaces and keeps_name(db, newest, upload.source):
        raise name_taken(newest, upload.source)
    return upload, newest


def _admit_one(store: Store, db: Db, library: LibraryRow, upload: Upload, lease_token: int | None) -> Admission:
    data = read_validated(upload, store.settings)
    sha = hashlib.sha256(data).hexdigest()
    history = documents.versions(db, library.id, upload.name)
    newest, last = newest_live(history), last_of(history)
    check_may_replace([last.readers] if last else [], upload.groups)
    upload, replaced = _claim_name(db, upload, sha, newest) if newest else (upload, None)
    original = None if newest and newest.blob_sha == sha else find_original(db, library, upload, sha)
    ruled = rule_labels(sources.of_library(db, library.id), upload.source, upload.name) if upload.source else None
    if original and original.is_gone:
        restrict_old_name(db, original.document, ruled)
    documents.lock_blob(db, sha, len(data))
    store.blobs.put(sha, data)  # this also restores a lost original when an unchanged file is offered again

    own, ruled, notes = labels_of_file(db, library.id, upload, last, original, ruled)
    is_unexplained = not (newest or original or own.readers_by == "person")
    if is_unexplained and (old := find_restricted_predecessor(store, db, library, upload, data)):
        own = replace(own, readers=old.own.readers, readers_by="person")
        reason = f"as it seems to be {old.name}, renamed and edited; `kp update` changes them"
        notes.append(f"readers_kept: {describe_readers(own.readers)}, {reason}")
    renamed = original.document if original and original.is_renamed and not newest else None
    upload = replace(upload, contents=upload.contents or (original.document.contents if original else None))
    admission = add_version(
        db, library, sha, upload, own, ruled, lease_token, gap=renamed.version - 1 if renamed else 0
    )
    if renamed and upload.sweep:
        seen.mark_moved(db, upload.sweep.origin, renamed, admission.document_id)
        notes.insert(0, f"renamed: it was {renamed.name}")
    return replace(admission, replaced=replaced, notes=(*notes, *admission.notes))
