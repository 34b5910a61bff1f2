"""Stores a file as a version of a document, and queues its work. Every way into a library goes through here."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass, replace

from knowledge_pipeline.analysis.terms import label_terms
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.labels import check_may_replace, check_metadata, group_names, relabel
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, partition_key
from knowledge_pipeline.ingest.intake.origins import is_same_file, is_still_there, keeps_name, name_taken
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import read_validated, validate
from knowledge_pipeline.store import context, documents, libraries, seen, tasks
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.documents import DocumentRow, NewVersion, newest_live
from knowledge_pipeline.store.libraries import LibraryRow


@dataclass(frozen=True, slots=True)
class Admission:
    """`skipped` says that the library had this content under this name. `replaced` is the version of another file."""

    document_id: int
    skipped: bool
    replaced: DocumentRow | None = None


def admit(store: Store, library: str, uploads: Sequence[Upload], holder: int | None = None) -> list[Admission]:
    """Store all of the files or, if one is refused, none.

    `holder` is the lease of a command that will run the work itself. Without it, the sensor does.
    """
    with store.transaction() as db:
        return admit_in(store, db, libraries.get(db, library, lock="share"), uploads, holder)


def admit_in(
    store: Store, db: Db, library: LibraryRow, uploads: Sequence[Upload], holder: int | None
) -> list[Admission]:
    for upload in uploads:
        validate(upload, store.settings)
        check_metadata(upload.metadata or {})
    # Names and then blobs are locked in one order, or two requests could deadlock.
    for name in sorted(upload.name for upload in uploads):
        documents.lock_name(db, library.id, name)
    if len(uploads) > 1:
        digests = {hashlib.sha256(read_validated(each, store.settings)).hexdigest(): each.size for each in uploads}
        for sha in sorted(digests):
            documents.lock_blob(db, sha, digests[sha])
    return [_admit_one(store, db, library, upload, holder) for upload in uploads]


def restore(store: Store, library: str, name: str, version: int | None, holder: int | None = None) -> Admission:
    """Make a version's content the name's next version. For a deleted name, the default is its last good one."""
    with store.transaction() as db:
        target = libraries.get(db, library, lock="share")
        history = locked_versions(db, target, name)
        known = ", ".join(str(document.version) for document in reversed(history))
        if version is None:
            if newest_live(history):
                raise UsageError(f"{name} is not deleted; choose one of its versions with --version: {known}")
            version = next((document for document in history if document.published_at), history[0]).version
        old = next((document for document in history if document.version == version), None)
        if old is None:
            raise NotFoundError(f"{name} has no version {version}; it has {known}")
        # A version whose readers were all taken off gets the document's.
        again = Upload(name, old.size, io.BytesIO, old.source, old.metadata, old.contents, readers=old.readers or None)
        return _enter(db, target, old.blob_sha, again, holder)


def locked_versions(db: Db, library: LibraryRow, name: str) -> list[DocumentRow]:
    """Return a name's versions, newest first. They cannot change until the transaction ends."""
    if not UNSTORABLE.search(name) and documents.versions(db, library.id, name):
        documents.lock_name(db, library.id, name)
        if history := documents.versions(db, library.id, name):
            return history
    raise NotFoundError(f"there is no document {name!r} in {library.name}; `kp documents` shows those there are")


def take_up(db: Db, document: DocumentRow, holder: int | None) -> bool:
    """Queue whatever work keeps a document from being searchable in full, and return whether there was any."""
    if document.text_state != "done":
        tasks.request(db, document.id, "text", holder)
    elif document.visual_state not in (None, "done"):
        tasks.request(db, document.id, "visual", holder)
    else:
        return False
    return True


def _admit_one(store: Store, db: Db, library: LibraryRow, upload: Upload, holder: int | None) -> Admission:
    data = read_validated(upload, store.settings)
    sha = hashlib.sha256(data).hexdigest()
    history = documents.versions(db, library.id, upload.name)
    newest = newest_live(history)
    check_may_replace(db, [newest] if newest else history[:1], upload.groups)
    rival = newest if newest and not is_same_file(newest.source, upload.source) else None
    source, replaced = upload.source, None
    if rival and rival.blob_sha == sha:
        source = rival.source if is_still_there(db, rival) else source  # a copy does not take the name over
    elif rival:
        if not upload.replaces and keeps_name(db, rival, source):
            raise name_taken(rival, source)
        replaced = rival
    elif newest and newest.blob_sha != sha:
        seen.forget_copies(db, newest)  # their content leaves search, so their places must offer them again
    documents.lock_blob(db, sha, len(data))
    store.blobs.put(sha, data)  # also for a file that is skipped, which mends a lost original
    admission = _enter(db, library, sha, replace(upload, source=source), holder)
    return replace(admission, replaced=replaced)


def _enter(db: Db, library: LibraryRow, sha: str, upload: Upload, holder: int | None) -> Admission:
    """Make stored content the name's next version. If it is the newest one already, only its labels change."""
    name_id, last_version = documents.lock_name(db, library.id, upload.name)
    history = documents.versions(db, library.id, upload.name)
    newest, contents = newest_live(history), upload.contents
    kept = newest.metadata if newest and upload.metadata is None else upload.metadata or {}
    metadata = {**kept, **upload.added_tags}
    # Even a deleted document passes its readers on, or a file that came back would be open to all.
    inherited = (newest or history[0]).readers if history else None
    readers = inherited if upload.readers is None else group_names(upload.readers) or None

    if newest and newest.blob_sha == sha:
        labels = (upload.source or newest.source, metadata, contents or newest.contents)
        if labels != (newest.source, newest.metadata, newest.contents):
            documents.relabel(db, newest.id, *labels)
            context.relabel(db, newest.id, label_terms(upload.name, metadata))
        if readers != newest.readers:
            relabel(db, [newest], {}, readers or (), upload.groups)
        if contents not in (None, newest.contents):
            tasks.request(db, newest.id, "text", holder)
            return Admission(newest.id, skipped=False)
        return Admission(newest.id, skipped=not take_up(db, newest, holder))

    version = last_version + 1
    key = partition_key(library.name, upload.name, version)
    new = NewVersion(library.id, name_id, upload.name, version, key, sha, upload.source, metadata, contents, readers)
    document_id = documents.add(db, new)
    tasks.request(db, document_id, "text", holder)
    return Admission(document_id, skipped=False)
