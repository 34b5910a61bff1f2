"""Reads what search shows: current chunks and scan pages, with the documents that they come from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

from psycopg import sql

from knowledge_pipeline.document import Box, Hyperlink, PageKind, Table, TablePart
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.rows import adapter, all_of
from knowledge_pipeline.store.search.filters import SCAN_CHUNK_TYPE, Filter

# This query cites a whole scan page. `{pages}` supplies `chunk_id`, `document_id` and the physical `page`.
SCAN_PAGE = sql.SQL(
    """
    SELECT l.name AS library, d.name AS document_name, d.id AS document_id, d.version, d.source, d.metadata,
        chunk_id::text, {scan} AS chunk_type, {scan} AS kind, d.summary ->> 'page_kind' AS page_kind,
        printed AS page_from, printed AS page_to,
        CASE WHEN printed >= 1 THEN printed::text ELSE page || ' of the file' END AS page_label,
        '' AS content, d.name_id, d.published_at AS updated_at,
        jsonb_build_array(jsonb_build_object('page', page, 'bbox', ARRAY[0, 0, 1, 1])) AS boxes
    FROM ({pages}) scans
    JOIN kp.documents d ON d.id = document_id
    JOIN kp.libraries l ON l.id = d.library_id,
    coalesce(page - (d.contents -> 'page_offset')::integer, page) AS printed
    """
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Citation:
    """A chunk, and its place in a document.

    Attributes:
        source: The URI of the file that the document came from.
        metadata: The document's tags.
        chunk_id: Stays the same as long as the document's name and the chunk's text do.
        chunk_type: The type that confirmed contents give the chunk's section, or else its `kind`.
        kind: `text`, `table`, `code` or `scan`.
        page_kind: What the page numbers count: a `page`, `slide`, `sheet` or `topic`, or the whole `document`.
        page_from: The first physical page, minus the `page_offset` of confirmed contents.
        page_to: The last page, counted in the same way.
        page_label: The pages as a reader would give them: `xii`, `14-15`, or `2 of the file` if they have no number.
        section_title: The nearest heading.
        content: The document's own words, not escaped, so show them as text. Empty for a `scan`.
        table_json: A table's `header` and `rows`.
        boxes: Rectangles around the chunk's lines or cells.
        parent_text: The enclosing section or page, under the strategy `parent_child`.
        ocr: Whether OCR read the text.
        updated_at: When this version became searchable.
        chunk_index: The chunk's position in its document, from 0.
        url: The address at which people open the document, if it is known.
        links: The hyperlinks in the chunk.
        table_part: Which rows of which table the chunk shows.
    """

    library: str
    document_name: str
    document_id: int
    version: int
    source: str | None
    metadata: dict[str, str]
    chunk_id: str
    chunk_type: str
    kind: str
    page_kind: PageKind
    page_from: int
    page_to: int
    page_label: str
    section_title: str | None = None
    content: str
    table_json: Table | None = None
    boxes: tuple[Box, ...]
    parent_text: str | None = None
    ocr: bool = False
    updated_at: datetime
    chunk_index: int | None = None
    url: str | None = None
    links: tuple[Hyperlink, ...] = ()
    table_part: TablePart | None = None


@dataclass(frozen=True, slots=True)
class Copy:
    """Another document that has the same passage."""

    library: str
    document_name: str


@dataclass(frozen=True, slots=True)
class Neighbour:
    """A chunk near a hit in its document. An `offset` of -1 is the one just before."""

    offset: int
    chunk_id: str
    page_label: str
    section_title: str | None
    content: str


def by_ids(db: Db, generation_ids: Sequence[int | None], ids: Sequence[UUID]) -> dict[UUID, Citation]:
    chunks = """
        SELECT *, chunk_id::text FROM kp.cited_chunks
        WHERE generation_id = ANY(%s::bigint[]) AND chunk_id = ANY(%b::uuid[])
    """
    found = all_of(Citation, db.execute(chunks, [list(generation_ids), list(ids)], prepare=False))
    if len(found) < len(ids):
        pages = sql.SQL("SELECT id AS chunk_id, document_id, page FROM kp.visual_pages WHERE id = ANY(%s)")
        found += all_of(Citation, db.execute(SCAN_PAGE.format(scan=SCAN_CHUNK_TYPE, pages=pages), [list(ids)]))
    return {UUID(citation.chunk_id): citation for citation in found}


def textless_pages(
    db: Db, names: Collection[int], numbers: Sequence[int], positions: Sequence[int]
) -> list[tuple[int, Citation]]:
    """Cite the scan pages that have no chunk and that a query names, each with the `name_id` of its document."""
    pages = sql.SQL(
        """
        SELECT coalesce(v.id, md5(d.id || ' ' || scan.page)::uuid) AS chunk_id, d.id AS document_id, scan.page
        FROM kp.documents d
        CROSS JOIN coalesce((d.contents -> 'page_offset')::integer, 0) AS shift
        CROSS JOIN LATERAL (SELECT jsonb_array_elements(summary -> 'scan_pages')::integer AS page) scan
        LEFT JOIN kp.visual_pages v ON v.name_id = d.name_id AND v.page = scan.page
        WHERE d.name_id = ANY(%(names)s::bigint[]) AND is_current AND (
            scan.page - shift = ANY(%(numbers)s::integer[])
            OR ARRAY[scan.page, scan.page - (summary -> 'pages')::integer - 1] && %(positions)s::integer[]
        ) AND NOT EXISTS (
            SELECT FROM kp.chunks WHERE document_id = d.id AND scan.page - shift BETWEEN page_from AND page_to
        )
        """
    )
    values = {"names": list(names), "numbers": list(numbers), "positions": list(positions)}
    rows = db.execute(SCAN_PAGE.format(scan=SCAN_CHUNK_TYPE, pages=pages), values)
    return [(row["name_id"], adapter(Citation).validate_python(row)) for row in rows]


def copies(
    db: Db, generation: Generation, keep: Filter, passages: Sequence[Citation], at_most: int
) -> dict[str, list[str]]:
    """Return, by chunk id, the names of the other documents that have the same passage and pass the filter.

    `OFFSET 0` forces a lookup by digest. Otherwise the planner would scan a generation that has no statistics yet.
    """
    query = sql.SQL(
        """
        SELECT chunk_id, array(
            SELECT name FROM kp.documents WHERE id IN (
                SELECT DISTINCT document_id FROM (
                    SELECT generation_id, document_id, name_id FROM kp.chunks
                    WHERE kp.digest(content) = kp.digest(passage) OFFSET 0
                ) alike WHERE generation_id = %(generation)s AND document_id <> own AND {}
                LIMIT %(at_most)s
            ) ORDER BY name
        ) AS names
        FROM unnest(%(ids)s::text[], %(documents_of)s::bigint[], %(passages)s::text[]) AS given(chunk_id, own, passage)
        """
    ).format(keep.on_documents())
    values = {
        "generation": generation.id,
        "at_most": at_most,
        "ids": [passage.chunk_id for passage in passages],
        "documents_of": [passage.document_id for passage in passages],
        "passages": [passage.content for passage in passages],
    }
    rows = db.execute(query, values | keep.parameters(generation.library_id), prepare=False)
    return {row["chunk_id"]: row["names"] for row in rows}


def neighbours(db: Db, hit: Citation, reach: int) -> list[Neighbour]:
    """Return up to `reach` chunks on each side of a hit, in order."""
    query = """
        WITH own AS (SELECT chunk_index FROM current_chunks WHERE document_id = %(document)s AND chunk_id = %(chunk)s)
        SELECT c.chunk_index - own.chunk_index AS "offset", chunk_id::text, page_label, section_title, content
        FROM current_chunks c, own
        WHERE document_id = %(document)s AND abs(c.chunk_index - own.chunk_index) BETWEEN 1 AND %(reach)s ORDER BY 1
    """
    return all_of(Neighbour, db.execute(query, {"document": hit.document_id, "chunk": hit.chunk_id, "reach": reach}))


def newer_versions(db: Db, document_ids: Collection[int]) -> Mapping[int, tuple[int | None, str]]:
    """Return the number and status of the newest live version, for each of these versions that has a newer one.

    If a newer file was refused, alone or with its archive, the number is None.
    """
    query = r"""
        SELECT d.id, (
            SELECT id FROM kp.documents WHERE name_id = d.name_id AND version > d.version AND retired_at IS NULL
            ORDER BY version DESC LIMIT 1
        ) AS newer_id, EXISTS (
            SELECT FROM kp.seen_files f
            WHERE f.library_id = d.library_id
              AND f.name IN (d.name, substring(d.name, '(?i)^(.*?\.zip)/'), substring(d.name, '(?i)^(.*mbox)/'))
              AND f.error IS NOT NULL AND f.uri = d.source AND (f.name <> d.name OR f.sha = d.blob_sha)
        ) AS is_refused
        FROM kp.documents d WHERE d.id = ANY(%s)
    """
    found = db.execute(query, [list(document_ids)]).fetchall()
    above = {row["newer_id"]: row["id"] for row in found if row["newer_id"]}
    query = "SELECT id, version, status FROM kp.document_states WHERE id = ANY(%s)"
    rows = db.execute(query, [list(above)]).fetchall() if above else []
    refused = {row["id"]: (None, "rejected") for row in found if row["is_refused"]}
    return {**refused, **{above[row["id"]]: (row["version"], row["status"]) for row in rows}}
