"""Loads a stored document's pages, and cuts its Markdown into parts that can be read alone."""

import re
from contextlib import suppress

from knowledge_pipeline.api.pages import parsed_summary
from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.stages.values import load_pages
from knowledge_pipeline.parsing.dispatch import parse_isolated
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Store

PARSING_SECONDS = 120  # someone is waiting
TABLE_HEADER = re.compile(r"\|.*\n(?:\| --- )+\|\n")


def stored_pages(store: Store, document: DocumentRow) -> ParsedDocument:
    """Return a version's pages, masked if its library masks."""
    parsed_summary(document)
    with suppress(NotFoundError):  # `kp gc` keeps the original of an earlier version, but not its pages
        return load_pages(store, document)
    with store.transaction() as db:
        settings = libraries.get(db, document.library).settings
    with store.blobs.local_path(document.blob_sha) as path:
        request = ParseRequest.for_library(path, store.settings.limits.within(PARSING_SECONDS), settings)
        parsed = parse_isolated(document.name, request)
    return mask_document(parsed) if settings.pii_mask else parsed


def part_of(markdown: str, offset: int, size: int) -> tuple[str, int | None]:
    """Return about `size` characters from `offset`, and the next part's offset.

    A part ends with a line, so no row is cut. One that begins within a table repeats the table's header.
    """
    header, end = _header_at(markdown, offset), offset + size
    if header and offset < len(markdown):
        offset = max(markdown.rfind("\n", 0, offset) + 1, header.end())
    if end < len(markdown):
        line = markdown.rfind("\n", 0, end) + 1
        if (table := _header_at(markdown, line)) and line <= table.end():  # a header stays with its first row
            line = table.start()
        if line > offset:
            end = line
        elif table:  # the row is longer than a part
            end = markdown.find("\n", max(end, offset, table.end())) + 1
        else:
            end = markdown.rfind(" ", offset + size // 2, end) + 1 or end
    text = (header[0] if header and offset < len(markdown) else "") + markdown[offset : end or None]
    return text, end if 0 < end < len(markdown) else None


def _header_at(markdown: str, offset: int) -> re.Match[str] | None:
    """Return the header of the table that contains this offset."""
    gap = markdown.rfind("\n\n", 0, offset + 1)
    return TABLE_HEADER.match(markdown, gap + 2 if gap >= 0 else 0) if gap + 1 != offset or gap < 0 else None
