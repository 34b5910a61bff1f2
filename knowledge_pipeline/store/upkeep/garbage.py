"""Finds and frees what nothing refers to."""

from collections.abc import Collection
from datetime import timedelta

from psycopg import sql

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.rows import column
from knowledge_pipeline.store.upkeep.changes import KEPT_FOR

# These documents' outputs may not be published yet, and a retry expects to find them in the cache.
UNFINISHED = sql.SQL(
    """
    SELECT d.blob_sha, d.name_id FROM kp.documents d JOIN kp.tasks t ON t.document_id = d.id
    WHERE d.retired_at IS NULL AND t.state <> 'done' AND t.kind <> 'preview'
    """
)
# `kp gc` also spares the documents whose earlier outputs a rollback may need.
SPARED = UNFINISHED + sql.SQL(
    """
    UNION ALL SELECT blob_sha, name_id FROM kp.documents WHERE is_current AND library_id IN (
        SELECT library_id FROM kp.changes
        WHERE is_gated AND (state = 'pending' OR ended_at > now() - {})
        UNION SELECT library_id FROM kp.alarms WHERE kind = 'change'
    )
    """
).format(KEPT_FOR)


def expired_versions(db: Db, kept_for: timedelta) -> list[int]:
    """Return the versions that were deleted long enough ago, unless their name is being restored at this moment."""
    query = """
        SELECT d.id FROM kp.documents d JOIN kp.names n ON n.id = d.name_id
        WHERE deleted_at <= now() - %s FOR UPDATE SKIP LOCKED
    """
    return column(db.execute(query, [kept_for]))


def clear_library(db: Db, library_id: int) -> list[int]:
    """Remove a library's visual pages, and return the ids of its versions."""
    db.execute("DELETE FROM kp.visual_pages WHERE library_id = %s", [library_id])
    return column(db.execute("SELECT id FROM kp.documents WHERE library_id = %s", [library_id]))


def unused_blobs(db: Db, files: Collection[str]) -> list[str]:
    """Return the blobs that nothing refers to, and the files without a row, which an interrupted admission leaves."""
    query = """
        SELECT sha FROM kp.blobs WHERE ref_count = 0
        UNION SELECT sha FROM unnest(%s::text[]) AS file(sha)
        WHERE NOT EXISTS (SELECT FROM kp.blobs WHERE sha = file.sha)
    """
    return column(db.execute(query, [list(files)]))


def delete_blob_if_unused(db: Db, sha: str) -> bool:
    """Delete a blob's row and artefacts, unless it is in use. A new upload of the same file waits for the commit."""
    db.execute("INSERT INTO kp.blobs VALUES (%s, 0, 0) ON CONFLICT DO NOTHING", [sha])
    return bool(db.execute("DELETE FROM kp.blobs WHERE sha = %s AND ref_count = 0", [sha]).rowcount)


def free_artefacts(db: Db, shas: Collection[str] | None = None) -> int:
    """Delete the cached outputs that no live version uses: all of them, or those of these blobs."""
    stale_outputs = sql.SQL(
        """
        DELETE FROM kp.artefacts a
        WHERE {chosen} AND NOT EXISTS (SELECT FROM ({unfinished}) u WHERE u.blob_sha = a.blob_sha)
          AND NOT EXISTS (
              SELECT FROM kp.documents d WHERE d.blob_sha = a.blob_sha AND d.retired_at IS NULL AND (
                  a.kind IN ('preview', 'preview_boxes')
                  OR a.key IN (SELECT value FROM jsonb_each_text(d.summary -> 'artefacts'))
              )
          )
          -- An LLM's sentences outlive the version that they were written for: the next edit reuses most of them.
          AND NOT (a.kind = 'context' AND EXISTS (
              SELECT FROM kp.documents d JOIN kp.documents live USING (name_id)
              WHERE d.blob_sha = a.blob_sha AND live.retired_at IS NULL
                AND live.recipe ->> 'chunk_strategy' = 'contextual'
          ))
        """
    )
    unpublished_pages = sql.SQL(
        """
        DELETE FROM kp.page_vectors a
        WHERE {chosen} AND NOT EXISTS (SELECT FROM ({unfinished}) u WHERE u.blob_sha = a.blob_sha)
          AND NOT EXISTS (
              SELECT FROM kp.visual_pages v WHERE (v.blob_sha, v.model, v.page) = (a.blob_sha, a.model, a.page)
          )
        """
    )
    chosen = sql.SQL("true") if shas is None else sql.SQL("a.blob_sha = ANY({})").format(list(shas))
    spared = SPARED if shas is None else UNFINISHED
    queries = (query.format(chosen=chosen, unfinished=spared) for query in (stale_outputs, unpublished_pages))
    return sum(db.execute(query).rowcount for query in queries)


def free_text_outputs(db: Db, shas: Collection[str]) -> None:
    """Delete what was derived from these blobs' pages, unless a document in some library's index uses it."""
    query = """
        DELETE FROM kp.artefacts a
        WHERE blob_sha = ANY(%s) AND kind NOT IN ('pages', 'preview', 'preview_boxes') AND NOT EXISTS (
            SELECT FROM kp.document_states d, jsonb_each_text(d.summary -> 'artefacts') used
            WHERE d.blob_sha = a.blob_sha AND d.is_current AND NOT d.awaits_masking AND used.value = a.key
        )
    """
    db.execute(query, [list(shas)])


def free_vectors(db: Db, orphans_only: bool = False) -> int:
    """Delete the cached vectors that no search row has. An orphan was encoded for a name that has no live version."""
    unused = [
        sql.SQL(" AND NOT EXISTS (SELECT FROM {} s WHERE s.passage = v.passage AND v.profile = {})").format(
            generation.table, generation.profile_key
        )
        for generation in generations.hold_all(db)
        if generation.dimension
    ]
    query = sql.SQL(
        """
        DELETE FROM kp.vectors v
        WHERE (NOT %s OR v.name_id IS NOT NULL AND NOT EXISTS (
                SELECT FROM kp.documents d WHERE d.name_id = v.name_id AND d.retired_at IS NULL
            ))
          AND NOT EXISTS (SELECT FROM ({unfinished}) u WHERE u.name_id = v.name_id) {unused}
        """
    )
    spared = UNFINISHED if orphans_only else SPARED
    return db.execute(query.format(unfinished=spared, unused=sql.Composed(unused)), [orphans_only]).rowcount


def free_vectors_of(db: Db, name_id: int, but: Collection[bytes]) -> None:
    """Delete the cached vectors of a name, except `but`. Search rows have their own copies, so search is unaffected."""
    query = "DELETE FROM kp.vectors WHERE name_id = %s AND passage NOT IN (SELECT unnest(%b::bytea[]))"
    db.execute(query, [name_id, list(but)])
