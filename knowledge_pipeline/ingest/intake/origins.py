"""The files that documents came from. A document's name belongs to its file for as long as that file exists."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Final

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.folders import path_of
from knowledge_pipeline.ingest.intake.names import printable
from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store import seen
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import DocumentRow

INBOX: Final = "inbox"  # the origin of the inbox's files in `seen`, and its folder in the data folder


def shown(source: str | None) -> str:
    if source is None:
        return "an upload"
    return printable(str(path_of(source))) if source.startswith("file://") else source


def is_same_file(source: str | None, other: str | None) -> bool:
    """Compare two sources, however a local path was spelt."""
    if source and other and source.startswith("file://") and other.startswith("file://"):
        return os.path.realpath(path_of(source)) == os.path.realpath(path_of(other))
    return source == other


def is_still_there(db: Db, document: DocumentRow) -> bool:
    """A remote file counts as there if its source's last listing showed it."""
    if document.source is None:
        return False
    if not document.source.startswith("file://"):
        return document.source in seen.uris(db, document.library_id, document.name)
    try:
        path_of(document.source).lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:  # we may not look, so it may be there
        return True
    return True


def keeps_name(db: Db, holder: DocumentRow, source: str | None) -> bool:
    """Tell whether a document keeps its name against a file from `source`. An upload does: ours is its only copy."""
    return not is_same_file(holder.source, source) and (holder.source is None or is_still_there(db, holder))


def name_taken(holder: DocumentRow, source: str | None) -> IngestError:
    reason = f"{shown(source)} would replace {holder.name}, which came from {shown(holder.source)}"
    remedy = "give it another name with --prefix, or make it the next version with --replace"
    return IngestError(ErrorCode.NAME_TAKEN, f"{reason}; {remedy}")


def files_still_there(db: Db, history: Sequence[DocumentRow]) -> list[str]:
    """Return the files that a name's versions came from, or that a source offers under it, and that still exist."""
    own = (document.source for document in history if is_still_there(db, document))
    offered = seen.uris(db, history[0].library_id, history[0].name)
    copies = (uri for uri in offered if is_still_there(db, replace(history[0], source=uri)))
    return sorted({shown(source) for source in (*own, *copies)})


def remove_from_inbox(db: Db, settings: Settings, history: Sequence[DocumentRow]) -> None:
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
            reason = f"{shown(path.as_uri())} cannot be removed: {error.strerror}"
            raise IngestError(ErrorCode.UNREADABLE, f"{name} was not purged, because {reason}") from error
