"""The one way into a library, for the command line, the inbox, sources and HTTP."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from knowledge_pipeline.document import Contents
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.names import UNSTORABLE, partition_key
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import read_screened, screen
from knowledge_pipeline.store import documents, libraries, tasks
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.documents import DocumentRow, NewVersion
from knowledge_pipeline.store.libraries import LibraryRow


@dataclass(frozen=True, slots=True)
class Admission:
    """`skipped` says that the library had this content under this name, and owes it nothing."""

    document_id: int
    skipped: bool


def admit(store: Store, library: str, uploads: Sequence[Upload], holder: int | None = None) -> list[Admission]:
    """Store all of the files or, if one is refused, none.

    `holder` is the lease of a command that will run the work itself. Without it, the sensor does.
    """
    for upload in uploads:
        screen(upload, store.settings)
        _check_metadata(upload.metadata or {})
    with store.transaction() as db:
        target = libraries.get(db, library, lock="share")
        for name in sorted(upload.name for upload in uploads):  # in one order, or two requests could deadlock
            documents.lock_name(db, target.id, name)
        return [_admit_one(store, db, target, upload, holder) for upload in uploads]


def restore(store: Store, library: str, name: str, version: int, holder: int | None = None) -> Admission:
    """Make an earlier or deleted version's content the name's next version."""
    with store.transaction() as db:
        target = libraries.get(db, library, lock="share")
        history = locked_versions(db, target, name)
        old = next((document for document in history if document.version == version), None)
        if old is None:
            known = ", ".join(str(document.version) for document in reversed(history))
            raise NotFoundError(f"{name} has no version {version}; it has {known}")
        return _enter(db, target, name, old.blob_sha, old.source, old.metadata, old.contents, holder)


def locked_versions(db: Db, library: LibraryRow, name: str) -> list[DocumentRow]:
    """A name's versions, newest first, which stay as they are until the transaction ends."""
    if not UNSTORABLE.search(name) and documents.versions(db, library.id, name):
        documents.lock_name(db, library.id, name)
        if history := documents.versions(db, library.id, name):
            return history
    raise NotFoundError(f"there is no document {name!r} in {library.name}; `kp documents` shows those there are")


def take_up(db: Db, document: DocumentRow, holder: int | None) -> bool:
    """Ask again for whatever keeps a document from being searchable in full. Says whether there was any."""
    if document.text_state != "done":
        tasks.request(db, document.id, "text", holder)
    elif document.visual_state not in (None, "done"):
        tasks.request(db, document.id, "visual", holder)
    else:
        return False
    return True


def _admit_one(store: Store, db: Db, library: LibraryRow, upload: Upload, holder: int | None) -> Admission:
    data = read_screened(upload, store.settings)
    sha = hashlib.sha256(data).hexdigest()
    documents.lock_blob(db, sha, len(data))
    store.blobs.put(sha, data)  # also for a file that is skipped, which mends a lost original
    return _enter(db, library, upload.name, sha, upload.source, upload.metadata, upload.contents, holder)


def _enter(
    db: Db,
    library: LibraryRow,
    name: str,
    sha: str,
    source: str | None,
    metadata: Mapping[str, str] | None,
    contents: Contents | None,
    holder: int | None,
) -> Admission:
    name_id, last_version = documents.lock_name(db, library.id, name)
    newest = next((document for document in documents.versions(db, library.id, name) if document.is_live), None)
    if metadata is None:
        metadata = newest.metadata if newest else {}

    if newest and newest.blob_sha == sha:
        labels = (source or newest.source, metadata, contents or newest.contents)
        if labels != (newest.source, newest.metadata, newest.contents):
            documents.relabel(db, newest.id, *labels)
        if contents not in (None, newest.contents):
            tasks.request(db, newest.id, "text", holder)
            return Admission(newest.id, skipped=False)
        return Admission(newest.id, skipped=not take_up(db, newest, holder))

    version = last_version + 1
    key = partition_key(library.name, name, version)
    document_id = documents.add(
        db, NewVersion(library.id, name_id, name, version, key, sha, source, metadata, contents)
    )
    tasks.request(db, document_id, "text", holder)
    return Admission(document_id, skipped=False)


def _check_metadata(metadata: Mapping[str, str]) -> None:
    for key, value in metadata.items():
        if not (isinstance(key, str) and isinstance(value, str) and key) or UNSTORABLE.search(key + value):
            raise UsageError(f"metadata must be text, with a key that is not empty; {key!r} is not")
