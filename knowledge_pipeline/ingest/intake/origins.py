"""The files that documents came from. A document's name belongs to its file for as long as that file exists."""

import os
from typing import Final

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.ingest.intake.names import normal_name, path_of, printable
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.intake import seen

INBOX: Final = "inbox"  # the origin of the inbox's files in `seen`, and its folder in the data folder


def shown(source: str | None) -> str:
    if source is None:
        return "an upload"
    return printable(str(path_of(source))) if source.startswith("file://") else source


def is_same_file(document: DocumentRow, source: str | None) -> bool:
    """Tell whether a document came from this file, however its path is spelt. The inbox may be of a restored store."""
    if not (source and document.source and source.startswith("file://") and document.source.startswith("file://")):
        return source == document.source
    paths = (path_of(source), path_of(document.source))
    first, second = (normal_name(str(path)).partition(f"/{INBOX}/{document.library}/")[2] for path in paths)
    return first == second != "" or os.path.realpath(paths[0]) == os.path.realpath(paths[1])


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


def keeps_name(db: Db, existing: DocumentRow, source: str | None) -> bool:
    """Tell whether a document keeps its name against a file from `source`. An upload does: ours is its only copy."""
    return not is_same_file(existing, source) and (existing.source is None or is_still_there(db, existing))


def name_taken(existing: DocumentRow, source: str | None) -> IngestError:
    reason = f"{shown(source)} would replace {existing.name}, which came from {shown(existing.source)}"
    remedy = "give it another name with --prefix, or make it the next version with --replace"
    return IngestError(ErrorCode.NAME_TAKEN, f"{reason}; {remedy}")
