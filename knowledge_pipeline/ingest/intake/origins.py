"""Tracks which file a document came from. A document's name belongs to that file for as long as the file exists."""

import os
from typing import Final

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.names import normal_name, path_of, printable
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.intake import seen

INBOX: Final = "inbox"  # the origin of the inbox's files in `seen`, and its folder in the data folder


def describe_source(source: str | None) -> str:
    if source is None:
        return "an upload"
    return printable(str(path_of(source))) if source.startswith("file://") else source


def is_same_file(document: DocumentRow, source: str | None) -> bool:
    """Tell whether a document came from this file, however its path is spelt.

    Inbox files are compared by their path below the inbox, since a restored store may be in another folder.
    """
    if not (source and document.source and source.startswith("file://") and document.source.startswith("file://")):
        return source == document.source
    paths = (path_of(source), path_of(document.source))
    first, second = (normal_name(str(path)).partition(f"/{INBOX}/{document.library}/")[2] for path in paths)
    return first == second != "" or os.path.realpath(paths[0]) == os.path.realpath(paths[1])


def is_still_there(db: Db, document: DocumentRow) -> bool:
    """Tell whether a document's file still exists. A remote file does if its source's last listing showed it."""
    if document.source is None:
        return False
    if not document.source.startswith("file://"):
        return document.source in seen.uris(db, document.library_id, document.name)
    try:
        path_of(document.source).lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    except OSError:  # we are not allowed to look, so assume that it is
        return True
    return True


def keeps_name(db: Db, existing: DocumentRow, source: str | None) -> bool:
    """Tell whether a file from `source` must not replace this document.

    An uploaded document is always protected, since the store has its only copy.
    """
    return not is_same_file(existing, source) and (existing.source is None or is_still_there(db, existing))


def name_taken(existing: DocumentRow, source: str | None) -> IngestError:
    reason = (
        f"{describe_source(source)} would replace {existing.name}, which came from {describe_source(existing.source)}"
    )
    remedy = "give it another name with --prefix, or make it the next version with --replace"
    return IngestError(ErrorCode.NAME_TAKEN, f"{reason}; {remedy}")
