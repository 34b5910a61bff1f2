"""Finds where the tables disagree with each other, and repairs the counts that they keep."""

from collections.abc import Sequence

from psycopg import sql

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.queue.activity import Mark
from knowledge_pipeline.store.rows import column, scalar

NOT_UNIT_LENGTH = sql.SQL("abs(vector_norm(embedding::vector) - 1) > 0.01")
REFERENCES = sql.SQL("(SELECT count(*) FROM kp.documents WHERE blob_sha = blobs.sha)")


def miscounted_blobs(db: Db) -> list[str]:
    return column(db.execute(sql.SQL("SELECT sha FROM kp.blobs WHERE ref_count <> {}").format(REFERENCES)))


def recount_blob(db: Db, sha: str) -> None:
    db.execute("SELECT FROM kp.blobs WHERE sha = %s FOR UPDATE", [sha])  # so that the count sees every admission
    db.execute(sql.SQL("UPDATE kp.blobs SET ref_count = {} WHERE sha = %s").format(REFERENCES), [sha])


def incomplete_documents(db: Db, generation: Generation) -> list[int]:
    """Return the current documents that have missing, surplus or corrupt chunks or search rows in this generation."""
    query = """
        SELECT id FROM kp.documents d WHERE is_current AND recipe -> 'index' = to_jsonb(%(id)s::bigint)
        AND (summary -> 'chunks')::integer
            <> (SELECT count(*) FROM kp.chunks WHERE generation_id = %(id)s AND document_id = d.id)
    """
    found = set(column(db.execute(query, {"id": generation.id})))
    if generation.dimension:
        unmatched = sql.SQL(
            """
            SELECT DISTINCT d.id FROM (SELECT id, name_id FROM kp.chunks WHERE generation_id = %s) c
            FULL JOIN {} s ON s.chunk_id = c.id
            JOIN kp.documents d ON d.name_id = coalesce(c.name_id, s.name_id) AND d.is_current
            WHERE c.id IS NULL OR s.chunk_id IS NULL OR {}
            """
        )
        found.update(column(db.execute(unmatched.format(generation.table, NOT_UNIT_LENGTH), [generation.id])))
    return sorted(found)


def count_strays(db: Db, generation: Generation) -> int:
    """Count the chunks and search rows that belong to no current document."""
    return sum(
        scalar(db.execute(sql.SQL("SELECT count(*) FROM {}").format(rows))) for rows in _stray_row_clauses(generation)
    )


def remove_strays(db: Db, generation: Generation) -> None:
    for rows in _stray_row_clauses(generation):
        db.execute(sql.SQL("DELETE FROM {}").format(rows))


def remove_corrupt_vectors(db: Db, generation: Generation, name_id: int) -> None:
    if generation.dimension:
        query = sql.SQL("DELETE FROM {} WHERE name_id = %s AND {}")
        db.execute(query.format(generation.table, NOT_UNIT_LENGTH), [name_id])


def has_correct_statistics(db: Db, generation: Generation) -> bool:
    query = sql.SQL(
        """
        SELECT (SELECT (count(*), coalesce(sum(length), 0)) FROM {table})
                = (SELECT (row_count, total_length) FROM kp.generations WHERE id = %(id)s)
            AND NOT EXISTS (
                SELECT FROM (SELECT unnest(term_ids) AS term_id, count(*) FROM {table} GROUP BY 1) found
                FULL JOIN (SELECT term_id, row_count FROM kp.terms WHERE generation_id = %(id)s) kept USING (term_id)
                WHERE found.count IS DISTINCT FROM kept.row_count
            )
        """
    )
    return bool(scalar(db.execute(query.format(table=generation.table), {"id": generation.id})))


def recount_statistics(db: Db, generation: Generation) -> None:
    statements = sql.SQL(
        """
        SELECT FROM kp.generations WHERE id = {id} FOR NO KEY UPDATE;
        UPDATE kp.generations SET (row_count, total_length) = (SELECT count(*), coalesce(sum(length), 0) FROM {table})
        WHERE id = {id};
        DELETE FROM kp.terms WHERE generation_id = {id};
        INSERT INTO kp.terms SELECT {id}, unnest(term_ids), count(*) FROM {table} GROUP BY 2;
        """
    )
    db.execute(statements.format(table=generation.table, id=generation.id))


def incomplete_scans(db: Db) -> list[int]:
    query = """
        SELECT id FROM kp.document_states d WHERE is_current AND visual_state = 'done' AND recipe @> '{"visual": true}'
        AND jsonb_array_length(summary -> 'scan_pages')
            <> (SELECT count(*) FROM kp.visual_pages WHERE document_id = d.id)
    """
    return column(db.execute(query))


def abandoned_documents(db: Db) -> list[int]:
    query = """
        SELECT DISTINCT document_id FROM kp.tasks
        WHERE state = 'processing' AND holder NOT IN (SELECT token FROM kp.live_leases) ORDER BY 1
    """
    return column(db.execute(query))


def _stray_row_clauses(generation: Generation) -> list[sql.Composed]:
    # An inactive generation may still hold an earlier version of a name, until it is activated again or dropped.
    chunks = sql.SQL(
        """
        kp.chunks WHERE generation_id = {id} AND (
            name_id NOT IN (SELECT name_id FROM kp.documents WHERE is_current)
            OR {id} IN (SELECT active_generation_id FROM kp.libraries)
                AND document_id NOT IN (SELECT id FROM kp.documents WHERE is_current)
        )
        """
    ).format(id=generation.id)
    unnamed = sql.SQL("name_id NOT IN (SELECT name_id FROM kp.documents WHERE is_current)")
    identity = sql.SQL("kp.identity_terms WHERE generation_id = {} AND {}").format(generation.id, unnamed)
    rows = [sql.SQL("{} WHERE {}").format(generation.table, unnamed)] if generation.dimension else []
    return [chunks, identity, *rows]


def task_states(
    db: Db, keys: Sequence[str], kind: str, stage: str, watermark: Mark
) -> dict[str, tuple[str, str | None]]:
    """Return the task state and the data version of `stage` for each live document among `keys`.

    The state is `owed` (queued or running), `failed`, `done`, or `settled` (done before the `watermark`).
    """
    query = """
        SELECT d.partition_key, t.reports -> %s ->> 'data_version' AS version, CASE
            WHEN t.is_owed THEN 'owed' WHEN t.state = 'done' AND (since, document_id) <= (%s, %s) THEN 'settled'
            ELSE t.state
        END AS state
        FROM kp.documents d, LATERAL (SELECT * FROM kp.tasks WHERE document_id = d.id AND kind = %s LIMIT 1) t
        WHERE d.partition_key = ANY(%s) AND d.retired_at IS NULL
    """
    rows = db.execute(query, [stage, *watermark, kind, list(keys)], prepare=False)
    return {row["partition_key"]: (row["state"], row["version"]) for row in rows}


def index_state(db: Db, library_id: int) -> tuple[str, bool]:
    """Return a value that changes whenever the searchable content does, and whether text work is still queued."""
    query = """
        SELECT (SELECT coalesce(sum(changes), 0)::text FROM kp.tallies WHERE library_id = %(library)s) AS changes,
            EXISTS (SELECT FROM kp.tasks WHERE is_owed AND kind = 'text' AND library_id = %(library)s) AS is_owed
    """
    [row] = db.execute(query, {"library": library_id})
    return row["changes"], row["is_owed"]
