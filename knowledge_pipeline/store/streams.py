"""Reads a whole library out, a document at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from psycopg.rows import DictRow

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import DocumentRow
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.rows import adapter


@contextmanager
def current_documents(db: Db, library: LibraryRow) -> Iterator[Iterator[DocumentRow]]:
    """In the order in which their names first arrived."""
    with db.cursor("current_documents") as cursor:
        cursor.execute(
            "SELECT * FROM kp.document_states WHERE library_id = %s AND is_current ORDER BY name_id", [library.id]
        )
        yield map(adapter(DocumentRow).validate_python, cursor)


def chunks(db: Db, library: LibraryRow, document: DocumentRow) -> list[DictRow]:
    """A document's chunks in order, as search has them."""
    query = """
        SELECT id::text, ordinal, chunk_type, coalesce(kind, chunk_type) AS kind, content,
            section_title, page_from, page_to, parent_text, table_json,
            boxes, ocr
        FROM kp.chunks WHERE document_id = %s AND generation_id = %s ORDER BY ordinal
    """
    return db.execute(query, [document.id, library.active_generation_id]).fetchall()
