"""Reads what search shows: current chunks and scan pages, with the documents that they come from."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from knowledge_pipeline.document import Box, PageKind, Table
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.filters import SCAN_CHUNK_TYPE
from knowledge_pipeline.store.rows import all_of


@dataclass(frozen=True, slots=True, kw_only=True)
class Citation:
    """A chunk and where it stands. Pages are printed ones, counted as `page_kind` says; a box's page is physical."""

    library: str
    document_name: str
    document_id: int
    version: int
    source: str | None
    metadata: dict[str, str]
    chunk_id: str
    chunk_type: str
    page_kind: PageKind
    page_from: int
    page_to: int
    section_title: str | None = None
    content: str
    table_json: Table | None = None
    boxes: tuple[Box, ...]
    parent_text: str | None = None
    ocr: bool = False
    updated_at: datetime


def by_ids(db: Db, libraries: Sequence[str], ids: Sequence[UUID]) -> dict[UUID, Citation]:
    chunks = "SELECT *, chunk_id::text FROM current_chunks WHERE library = ANY(%s) AND chunk_id = ANY(%b::uuid[])"
    found = all_of(Citation, db.execute(chunks, [list(libraries), list(ids)], prepare=False))
    if len(found) < len(ids):
        found += _scan_pages(db, ids)
    return {UUID(citation.chunk_id): citation for citation in found}


def _scan_pages(db: Db, ids: Sequence[UUID]) -> list[Citation]:
    query = """
        SELECT l.name AS library, d.name AS document_name, d.id AS document_id, d.version, d.source, d.metadata,
            v.id::text AS chunk_id, %s AS chunk_type, 'page' AS page_kind, printed AS page_from, printed AS page_to,
            '' AS content, d.published_at AS updated_at,
            jsonb_build_array(jsonb_build_object('page', v.page, 'bbox', ARRAY[0, 0, 1, 1])) AS boxes
        FROM kp.visual_pages v
        JOIN kp.documents d ON d.id = v.document_id
        JOIN kp.libraries l ON l.id = d.library_id,
        coalesce(v.page - (d.contents -> 'page_offset')::integer, v.page) AS printed
        WHERE v.id = ANY(%s)
    """
    return all_of(Citation, db.execute(query, [SCAN_CHUNK_TYPE, list(ids)]))
