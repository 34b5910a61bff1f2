"""Lists a library's document ids and a document's chunk positions, for views that show a part at a time."""

from dataclasses import dataclass
from uuid import UUID

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, column


@dataclass(frozen=True, slots=True)
class ChunkPlace:
    """A chunk's printed pages, and the physical ones of its boxes, less those of a table's repeated header."""

    chunk_id: UUID
    page_from: int
    page_to: int
    box_pages: tuple[int, ...]


def document_ids(db: Db, library_id: int, all_versions: bool, name_part: str, live_only: bool) -> list[int]:
    """Return the ids that `documents.listed` would, for the names that contain `name_part` in any case."""
    query = """
        SELECT id FROM kp.document_states
        WHERE library_id = %s AND (%s OR is_newest) AND strpos(lower(name), lower(%s)) > 0
          AND (retired_at IS NULL OR NOT %s)
        ORDER BY name, version
    """
    return column(db.execute(query, [library_id, all_versions, name_part, live_only]))


def chunk_places(db: Db, document_id: int) -> list[ChunkPlace]:
    """Return the pages of a current document's chunks, in order."""
    query = """
        SELECT chunk_id, page_from, page_to, array(
            SELECT DISTINCT page::integer
            FROM jsonb_path_query(boxes, '$[*] ? (@.row == null || @.row > 0).page') AS page ORDER BY 1
        ) AS box_pages
        FROM current_chunks WHERE document_id = %s ORDER BY chunk_index
    """
    return all_of(ChunkPlace, db.execute(query, [document_id]))
