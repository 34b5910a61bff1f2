"""Deletes documents, failed versions and libraries. A deletion can be undone for some days; a purge cannot."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from knowledge_pipeline.errors import ErrorCode, IngestError, NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.names import normal_name, path_of
from knowledge_pipeline.ingest.intake.origins import INBOX, describe_source, is_still_there
from knowledge_pipeline.ingest.versions.generations import switch_if_ready
from knowledge_pipeline.ingest.versions.publish import delete_name, keep_readers, withdraw
from knowledge_pipeline.ingest.versions.restoring import locked_versions
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.catalog import documents, libraries, names
from knowledge_pipeline.store.catalog.documents import DocumentRow, last_of, newest_live
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.intake import seen, sources
from knowledge_pipeline.store.upkeep import garbage, questions


def delete_document(store: Store, library: str, name: str, withhold: bool = True) -> DocumentRow:
    """Delete a document, and return its newest version as it was.

    With `withhold`, a sweep does not bring an archive's member back until the member's own content changes.
    """
    with store.transaction() as db:
        newest = newest_live(locked_versions(db, libraries.get(db, library, lock="share"), name))
        if newest is None:
            raise NotFoundError(f"{name} is already deleted; `kp restore` brings it back, and --purge removes it")
        delete_name(db, newest)
        if withhold:
            names.withhold(db, newest.name_id, newest.blob_sha)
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


def purge_document(store: Store, library: str, name: str, withhold: bool = True) -> tuple[DocumentRow, Sequence[str]]:
    """Remove every version of a name, all that was derived from it, and its file in the inbox.

    Return its newest version as it was, and the source files that still exist elsewhere. Files are removed as the last
    step of the one transaction, so after any error the document is still there to be purged again.
    """
    with store.transaction() as db:
        history = locked_versions(db, libraries.get(db, library, lock="share"), name)
        last = last_of(history) or history[0]
        withdraw(db, last)
        questions.remove_about(db, last.name_id)
        keep_readers(db, last)
        if withhold:
            names.withhold(db, last.name_id, last.blob_sha)
        shas = sorted(documents.forget(db, [each.id for each in history]))
        unused = [sha for sha in shas if garbage.delete_blob_if_unused(db, sha)]
        garbage.free_vectors(db, orphans_only=True)
        _remove_from_inbox(db, store.settings, history)
        elsewhere = _files_still_there(db, history)
        for sha in unused:
            store.blobs.remove(sha)
    switch_if_ready(store, library)
    return last, elsewhere


def delete_library(store: Store, name: str) -> Path | None:
    """Delete a library. Return where the files of its inbox folder were put, if there were any."""
    with store.transaction() as db:
        library = libraries.get(db, name, lock="exclusive")
        for generation in generations.of_library(db, library.id):
            generations.drop(db, generation)
        documents.forget(db, garbage.clear_library(db, library.id))
        sources.remove_all(db, library.id)
        names.forget_all(db, library.id)
        seen.forget_all(db, library.id)
        libraries.mark_deleted(db, library.id)
        return _set_inbox_aside(store.settings, name)


def _set_inbox_aside(settings: Settings, library: str) -> Path | None:
    """Move a library's inbox folder to where no sweep looks. It may hold the only copies of its files."""
    inbox = settings.data_dir / INBOX
    folder = next((each for each in inbox.glob("*") if normal_name(each.name) == library and each.is_dir()), None)
    try:
        if folder is None or folder.is_symlink():
            return None
        if not any(folder.iterdir()):
            folder.rmdir()
            return None
        aside = inbox / ".deleted" / f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}"
        aside.mkdir(parents=True)
        return folder.rename(aside / folder.name)
    except OSError as error:
        reason = f"its inbox folder {folder} cannot be moved away: {error.strerror}"
        raise IngestError(ErrorCode.UNREADABLE, f"{library} was not deleted, because {reason}") from error


def _files_still_there(db: Db, history: Sequence[DocumentRow]) -> list[str]:
    """Return the files that a name's versions came from, or that a source offers under it, and that still exist."""
    own = (document.source for document in history if is_still_there(db, document))
    offered = seen.uris(db, history[0].library_id, history[0].name)
    copies = (uri for uri in offered if is_still_there(db, replace(history[0], source=uri)))
    return sorted({describe_source(source) for source in (*own, *copies)})


def _remove_from_inbox(db: Db, settings: Settings, history: Sequence[DocumentRow]) -> None:
    """Remove the inbox's copy of a name's versions. A file with other content is new, and stays to be admitted."""
    library, name = history[0].library, history[0].name
    inbox, shas = (settings.data_dir / INBOX).resolve(), {document.blob_sha for document in history}
    uris = {each.source for each in history} | {file.uri for file in seen.named(db, library, INBOX, [name]).values()}
    paths = (path_of(uri) for uri in uris if uri and uri.startswith("file://"))
    for path in (path for path in paths if path.parent.resolve().is_relative_to(inbox) and path.is_file()):
        try:
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() in shas:
                    path.unlink()
                    seen.forget(db, library, INBOX, name)
        except OSError as error:
            reason = f"{describe_source(path.as_uri())} cannot be removed: {error.strerror}"
            raise IngestError(ErrorCode.UNREADABLE, f"{name} was not purged, because {reason}") from error
