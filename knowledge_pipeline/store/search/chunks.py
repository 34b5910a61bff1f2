"""Reads a current document's chunks in order, either whole or as page numbers only."""

from dataclasses import dataclass
from uuid import UUID

from psycopg.rows import DictRow

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of


@dataclass(frozen=True, slots=True)
class ChunkPlace:
    """A chunk's printed pages, and the physical pages of its boxes. A table's repeated header does not count."""

    chunk_id: UUID
    page_from: int
    page_to: int
    box_pages: tuple[int, ...]


def chunk_rows(db: Db, document_id: int) -> list[DictRow]:
    query = "SELECT *, chunk_id::text AS id FROM current_chunks WHERE document_id = %s ORDER BY chunk_index"
    return db.execute(query, [document_id]).fetchall()


def chunk_places(db: Db, document_id: int) -> list[ChunkPlace]:
    query = """
        SELECT chunk_id, page_from, page_to, array(
            SELECT DISTINCT (box -> 'page')::integer FROM jsonb_array_elements(boxes) AS box
            WHERE box ->> 'row' IS DISTINCT FROM '0' OR NOT boxes @? '$[*] ? (@.row > 0)' ORDER BY 1
        ) AS box_pages
        FROM current_chunks WHERE document_id = %s ORDER BY chunk_index
    """
    return all_of(ChunkPlace, db.execute(query, [document_id]))
