"""Ingests in two steps: a file is staged while its table of contents is found and corrected, then confirmed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from knowledge_pipeline.api import ingest
from knowledge_pipeline.api.contents import Found, read_isolated
from knowledge_pipeline.api.originals import as_file
from knowledge_pipeline.api.records import IngestResult
from knowledge_pipeline.api.tokens import Grant
from knowledge_pipeline.contents import (
    DetectedContents,
    RejectedRow,
    analyze_contents,
    apply_contents,
    check_mappable,
    classify_sections,
    count_pages,
    detect_contents,
    read_contents,
)
from knowledge_pipeline.contents.llm_requests import MAX_WAIT_SECONDS
from knowledge_pipeline.document import Contents
from knowledge_pipeline.errors import ErrorCode, IngestError, NotFoundError, UsageError
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.intake.validation import read_validated
from knowledge_pipeline.llm import Llm as Llm
from knowledge_pipeline.parsing.formats import format_of
from knowledge_pipeline.store.catalog import unconfirmed
from knowledge_pipeline.store.catalog.unconfirmed import Unconfirmed
from knowledge_pipeline.store.database import Store

LIFETIME = timedelta(hours=2)  # this counts from the last use, and is enough to correct a book's contents
MOST_WAITING = 40  # this limit on each token keeps unconfirmed files from filling the disk


def is_chm(file: Unconfirmed) -> bool:
    return format_of(file.name).container == "chm"


def hold(store: Store, grant: Grant, upload: Upload) -> Unconfirmed:
    check_mappable(upload.name)
    data = read_validated(upload, store.settings)
    token_id = None if grant.is_owner else grant.writers[0].id
    with store.transaction() as db:
        if unconfirmed.count(db, token_id) >= MOST_WAITING:
            reason = f"{MOST_WAITING} uploads are waiting to be confirmed; confirm or discard one first"
            raise IngestError(ErrorCode.LIMIT_EXCEEDED, reason, retryable=True)
        return unconfirmed.add(db, token_id, upload.name, data, LIFETIME)


def held(store: Store, grant: Grant, file_id: str) -> Unconfirmed:
    """Return the staged upload. Only its uploader and the owner may read it."""
    try:
        wanted = UUID(file_id)
    except ValueError:
        raise _gone() from None
    with store.transaction() as db:
        file = unconfirmed.renew(db, wanted, LIFETIME)
        if file is None or not (grant.is_owner or file.token_id in [token.id for token in grant.writers]):
            raise _gone()
        return file


def discard(store: Store, file: Unconfirmed) -> None:
    with store.transaction() as db:
        unconfirmed.remove(db, file.id)


def discard_expired(store: Store) -> None:
    with store.transaction() as db:
        unconfirmed.remove_expired(db)


def detect(store: Store, file: Unconfirmed, pages: tuple[int, int] | None) -> DetectedContents:
    """Find the table of contents. If `pages` is given, this step and the later analysis use those pages."""
    found = _read(store, file, detect_contents, pages=pages)
    with store.transaction() as db:
        unconfirmed.choose_pages(db, file.id, pages)
    return found


def read_unaided(store: Store, file: Unconfirmed) -> Contents:
    """Read the sections without an LLM: from the chosen pages, or else from bookmarks or the printed contents."""
    contents = _read(store, file, read_contents, chosen=file.chosen_pages)
    if not contents.sections:
        raise UsageError(f"no table of contents was found in {file.name}; choose the pages that hold it")
    return contents


def analyze(
    store: Store, file: Unconfirmed, llm: Llm, chunk_types: Sequence[str], toc_text: str | None = None
) -> tuple[Contents, Sequence[RejectedRow]]:
    """Ask the LLM for the sections on a PDF's contents pages, or in `toc_text` if it is given.

    Return them with the rows of its reply that failed a check.
    """
    found = _read(store, file, detect_contents, pages=file.chosen_pages)
    text = found.toc_text if toc_text is None else toc_text
    sections, rejected = analyze_contents(llm, text, chunk_types=chunk_types, timeout=MAX_WAIT_SECONDS)
    return Contents(sections, found.page_offset), rejected


def classify(
    store: Store,
    file: Unconfirmed,
    llm: Llm,
    chunk_types: Sequence[str],
    max_depth: int,
    on_batch: Callable[[int, int], None],
    edited: Contents | None = None,
) -> Contents:
    """Ask the LLM for the types of a CHM file's sections, or of `edited` if it is given."""
    sections = (edited or read_unaided(store, file)).sections
    typed = classify_sections(llm, sections, max_depth, on_batch, chunk_types=chunk_types, timeout=MAX_WAIT_SECONDS)
    return Contents(typed)


def confirm(
    store: Store,
    grant: Grant,
    library: str,
    file: Unconfirmed,
    contents: Contents,
    metadata: Mapping[str, str] | None,
    readers: Sequence[str] | None,
) -> list[IngestResult]:
    """Ingest a staged file. A mapping that does not fit its pages is refused, and the file stays staged."""
    apply_contents((), contents, _read(store, file, count_pages))
    upload = replace(Upload.of_bytes(file.name, _data(store, file)), contents=contents, metadata=metadata)
    upload = replace(upload, readers=readers, groups=grant.groups_in(library))
    results = ingest.upload(store, library, [upload])
    discard(store, file)
    return results


def _read(store: Store, file: Unconfirmed, reader: Callable[..., Found], **options: Any) -> Found:
    with as_file(_data(store, file)) as path:
        return read_isolated(reader, path, file.name, store.settings.limits, **options)


def _data(store: Store, file: Unconfirmed) -> bytes:
    with store.transaction() as db:
        data = unconfirmed.data_of(db, file.id)
    if data is None:
        raise _gone()
    return data


def _gone() -> NotFoundError:
    return NotFoundError("there is no such upload: it has expired, or was confirmed or discarded; upload it again")
