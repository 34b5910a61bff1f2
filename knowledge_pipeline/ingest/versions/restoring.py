"""Locks a name's versions, and restores one of them as the next version."""

import io

from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.admission import Admission, add_version
from knowledge_pipeline.ingest.intake.names import UNSTORABLE
from knowledge_pipeline.ingest.intake.origins import is_still_there
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.labels.inheritance import labels_of_restored
from knowledge_pipeline.store.catalog import documents, libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow, last_of
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db, Store


def locked_versions(db: Db, library: LibraryRow, name: str) -> list[DocumentRow]:
    """Return a name's versions, newest first. They cannot change until the transaction ends."""
    if not UNSTORABLE.search(name) and documents.versions(db, library.id, name):
        documents.lock_name(db, library.id, name)
        if history := documents.versions(db, library.id, name):
            return history
    raise NotFoundError(f"there is no document {name!r} in {library.name}; `kp documents` shows those there are")


def restore(store: Store, library: str, name: str, version: int | None, lease_token: int | None = None) -> Admission:
    """Make a version's content the name's next version. A deleted name gets back its last published one and history."""
    with store.transaction() as db:
        target = libraries.get(db, library, lock="share")
        history = locked_versions(db, target, name)
        last, known = last_of(history) or history[0], ", ".join(str(document.version) for document in reversed(history))
        if version is None:
            if last.is_live:
                raise UsageError(f"{name} is not deleted; choose one of its versions with --version: {known}")
            version = next((document for document in history if document.published_at), last).version
        old = next((document for document in history if document.version == version), None)
        if old is None:
            raise NotFoundError(f"{name} has no version {version}; it has {known}")
        # The file may have moved since, and a sweep finds its document by the source.
        source = old.source if old.source is None or is_still_there(db, old) else last.source
        again = Upload(name, old.size, io.BytesIO, source, contents=old.contents)
        admission = add_version(db, target, old.blob_sha, again, labels_of_restored(old, last), last.ruled, lease_token)
        if last.is_deleted:
            documents.undelete(db, old if old.published_at else last)
        return admission
