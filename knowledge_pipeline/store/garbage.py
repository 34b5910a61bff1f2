"""Finds and frees what nothing refers to."""

from collections.abc import Collection

from psycopg import sql

from knowledge_pipeline.store import generations
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import column

# What was derived for these may not be published yet, and a retry counts on finding it.
UNFINISHED = sql.SQL(
    """
    SELECT d.blob_sha, d.name_id FROM kp.documents d JOIN kp.tasks t ON t.document_id = d.id
    WHERE d.retired_at IS NULL AND t.state <> 'done' AND t.kind <> 'preview'
    """
)


def deleted_versions(db: Db) -> list[int]:
    """Those whose name nobody is restoring at this moment."""
    query = (
        "SELECT d.id FROM kp.documents d JOIN kp.names n ON n.id = d.name_id WHERE is_deleted FOR UPDATE SKIP LOCKED"
    )
    return column(db.execute(query))


def clear_library(db: Db, library_id: int) -> list[int]:
    """Remove a library's visual pages, and give the ids of its versions."""
    db.execute("DELETE FROM kp.visual_pages WHERE library_id = %s", [library_id])
    return column(db.execute("SELECT id FROM kp.documents WHERE library_id = %s", [library_id]))


def unused_blobs(db: Db, files: Collection[str]) -> list[str]:
    """Blobs with no reference, and files with no row, which an admission leaves if it dies before its commit."""
    query = """
        SELECT sha FROM kp.blobs WHERE ref_count = 0
        UNION SELECT sha FROM unnest(%s::text[]) AS file(sha)
        WHERE NOT EXISTS (SELECT FROM kp.blobs WHERE sha = file.sha)
    """
    return column(db.execute(query, [list(files)]))


def take_blob(db: Db, sha: str) -> bool:
    """Delete a blob's row, and its artefacts with it, unless it is in use. An admission of it waits for the commit."""
    db.execute("INSERT INTO kp.blobs VALUES (%s, 0, 0) ON CONFLICT DO NOTHING", [sha])
    return bool(db.execute("DELETE FROM kp.blobs WHERE sha = %s AND ref_count = 0", [sha]).rowcount)


def free_artefacts(db: Db) -> int:
    stale_outputs = sql.SQL(
        """
        WITH live AS (SELECT * FROM kp.documents WHERE retired_at IS NULL)
        DELETE FROM kp.artefacts a
        WHERE a.blob_sha NOT IN (SELECT blob_sha FROM ({unfinished}) u)
          AND NOT EXISTS (SELECT FROM live, jsonb_each_text(summary -> 'artefacts') kept WHERE kept.value = a.key)
          AND NOT (a.kind LIKE 'preview%' AND a.blob_sha IN (SELECT blob_sha FROM live))
          -- An LLM's sentences outlive the version that they were written for: the next edit reuses most of them.
          AND NOT (a.kind = 'context' AND a.blob_sha IN (
              SELECT d.blob_sha FROM kp.documents d JOIN live USING (name_id)
              WHERE live.recipe ->> 'chunk_strategy' = 'contextual'
          ))
        """
    )
    unpublished_pages = sql.SQL(
        """
        DELETE FROM kp.page_vectors p
        WHERE p.blob_sha NOT IN (SELECT blob_sha FROM ({unfinished}) u)
          AND (p.blob_sha, p.model, p.page) NOT IN (SELECT blob_sha, model, page FROM kp.visual_pages)
        """
    )
    return sum(db.execute(query.format(unfinished=UNFINISHED)).rowcount for query in (stale_outputs, unpublished_pages))


def free_vectors(db: Db, name_id: int | None = None) -> int:
    """Cached vectors that no search row has; with `name_id`, only those that were encoded for that name."""
    unused = [
        sql.SQL(" AND NOT EXISTS (SELECT FROM {} s WHERE s.passage = v.passage AND v.profile = {})").format(
            generation.table, generation.profile_key
        )
        for generation in generations.every(db)
        if generation.dimension
    ]
    query = sql.SQL(
        """
        DELETE FROM kp.vectors v
        WHERE (%(name_id)s::bigint IS NULL OR v.name_id = %(name_id)s)
          AND NOT EXISTS (SELECT FROM ({unfinished}) u WHERE u.name_id = v.name_id) {unused}
        """
    )
    return db.execute(query.format(unfinished=UNFINISHED, unused=sql.Composed(unused)), {"name_id": name_id}).rowcount
