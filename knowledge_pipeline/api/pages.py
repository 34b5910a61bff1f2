"""Shows one page of a document with its chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from uuid import UUID

from knowledge_pipeline.analysis.terms import term_counts
from knowledge_pipeline.api.references import with_references
from knowledge_pipeline.document import PageKind
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.stages.office_preview import preview_page_count
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.catalog.documents import DocumentRow, Summary
from knowledge_pipeline.store.database import Db, Store
from knowledge_pipeline.store.search import citations
from knowledge_pipeline.store.search.chunks import ChunkPlace, chunk_places
from knowledge_pipeline.store.search.citations import Citation

CHUNKS_AT_ONCE = 100  # a sheet or a text file is one page however long it is


@dataclass(frozen=True, slots=True, kw_only=True)
class PageView:
    """`page` of `pages` is physical; with `is_preview` both count the pages of an Office file's preview.

    `chunks` are those from `offset` on, of the `total` on this page. Only a current version has any.
    """

    page: int
    pages: int
    printed_page: int
    page_kind: PageKind
    has_image: bool
    is_preview: bool
    awaits_preview: bool
    offset: int
    total: int
    chunks: list[Citation]


def parsed_summary(document: DocumentRow) -> Summary:
    if document.is_deleted:
        raise NotFoundError(f"{document.name} is deleted; restore it first")
    if document.summary is None:
        raise NotFoundError(f"{document.name} has no pages to show, since its status is {document.status}")
    return document.summary


def view_page(
    store: Store,
    document: DocumentRow,
    page: int | None = None,
    *,
    chunk_id: UUID | None = None,
    offset: int | None = None,
    limit: int = CHUNKS_AT_ONCE,
    use_preview: bool = False,
) -> PageView:
    """Return a page with its chunks. By default the page and the offset are those that show `chunk_id`."""
    summary = parsed_summary(document)
    with store.snapshot() as db:
        preview_pages = preview_page_count(db, summary) if use_preview else None
        places = chunk_places(db, document.id)
        pages_by_chunk = _on_preview(places) if preview_pages else _on_own_pages(places, document.page_offset)
        if page is None:
            page = _first_page(pages_by_chunk, chunk_id, document)
        pages = preview_pages or summary.pages
        if not 1 <= page <= pages:
            raise NotFoundError(f"{document.name} has no page {page}; its pages are 1 to {pages}")
        here = [chunk for chunk, own in pages_by_chunk.items() if page in own]
        if offset is None:
            offset = here.index(chunk_id) // limit * limit if chunk_id is not None and chunk_id in here else 0
        return PageView(
            page=page,
            pages=pages,
            printed_page=page if preview_pages else page - document.page_offset,
            page_kind=summary.page_kind,
            has_image=bool(preview_pages) or summary.page_kind is PageKind.PAGE,
            is_preview=bool(preview_pages),
            awaits_preview=document.is_current and document.preview_state in ("pending", "processing"),
            offset=offset,
            total=len(here),
            chunks=_cited(db, document, here[offset : offset + limit]),
        )


def page_with_words(chunk: Citation, query: str) -> int | None:
    """Return the first of a chunk's pages that shows most of the query's words, or None if it has only one."""
    texts: dict[int, list[str]] = {}
    for box, following in zip_longest(chunk.boxes, chunk.boxes[1:]):
        if box.offset is not None:
            end = following.offset if following else None
            texts.setdefault(box.page, []).append(chunk.content[box.offset : end])
        elif box.row and box.col is not None and chunk.table_json:
            texts.setdefault(box.page, []).append(chunk.table_json.all_rows[box.row][box.col])
    if len(texts) < 2:
        return None
    asked = term_counts(query).keys()
    return max(sorted(texts), key=lambda page: len(asked & term_counts("\n".join(texts[page])).keys()))


def _on_own_pages(places: Sequence[ChunkPlace], offset: int) -> dict[UUID, Sequence[int]]:
    return {place.chunk_id: range(place.page_from + offset, place.page_to + offset + 1) for place in places}


def _on_preview(places: Sequence[ChunkPlace]) -> dict[UUID, Sequence[int]]:
    """A chunk that was not found on the preview is listed beside the one before it."""
    pages: Sequence[int] = (1,)
    return {place.chunk_id: (pages := place.box_pages or pages[-1:]) for place in places}


def _first_page(pages_by_chunk: dict[UUID, Sequence[int]], chunk_id: UUID | None, document: DocumentRow) -> int:
    if chunk_id is None:
        return 1
    if chunk_id not in pages_by_chunk:
        raise NotFoundError(f"version {document.version} of {document.name} has no chunk {chunk_id}")
    return pages_by_chunk[chunk_id][0]


def _cited(db: Db, document: DocumentRow, ids: Sequence[UUID]) -> list[Citation]:
    found = citations.by_ids(db, [libraries.get(db, document.library).active_generation_id], ids)
    return with_references(db, [found[chunk] for chunk in ids])
