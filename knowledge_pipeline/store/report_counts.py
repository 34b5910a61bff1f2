"""Counts a library for its report. No query here returns a document's text, or a row per chunk."""

from psycopg.rows import DictRow

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import Recipe
from knowledge_pipeline.store.libraries import LibraryRow
from knowledge_pipeline.store.rows import jsonb

SHARED_SHARE = 0.5  # of the shorter document's chunks: more than this is most of them
FEWEST_SHARED = 2  # one chunk in common is a disclaimer or a letterhead


def names(db: Db, library: LibraryRow, wanted: Recipe) -> list[DictRow]:
    """Return a row per name, with the status of its newest version and the counts of its searchable one.

    A followed file that was refused shows in its document's row, or has a row of its own.
    """
    query = """
        WITH refused AS NOT MATERIALIZED (
            SELECT * FROM kp.seen_files WHERE library_id = %(library)s AND error IS NOT NULL
        )
        SELECT d.id AS document_id, d.name, d.version, c.version AS searchable_version, d.size AS bytes,
            CASE WHEN refusal IS NULL THEN d.status ELSE 'rejected' END AS status,
            fault ->> 'code' AS cause, fault ->> 'message' AS error,
            (c.summary -> 'pages')::integer AS pages,
            jsonb_array_length(c.summary -> 'scan_pages') AS scan_pages,
            jsonb_array_length(c.unread_pages) AS unread_pages,
            (c.summary -> 'chunks')::integer AS chunks,
            c.summary ->> 'chunk_strategy' AS chunk_strategy,
            coalesce(c.summary #> '{quality,findings}', '[]') AS findings,
            coalesce(c.summary #> '{quality,pii}', '{}') AS pii,
            ARRAY(
                SELECT key FROM jsonb_each(c.recipe) WHERE value IS DISTINCT FROM %(wanted)s -> key ORDER BY key
            ) AS changed
        FROM kp.document_states d
        LEFT JOIN kp.document_states c ON c.name_id = d.name_id AND c.is_current,
        LATERAL (SELECT (SELECT error FROM refused WHERE name = d.name AND uri = d.source LIMIT 1)) r(refusal),
        LATERAL (
            SELECT coalesce(refusal, CASE WHEN 'failed' IN (d.status, d.text_state, d.visual_state) THEN d.error END)
        ) f(fault)
        WHERE d.library_id = %(library)s AND d.is_newest
        UNION ALL
        SELECT NULL, name, NULL, NULL, NULL, 'rejected', error ->> 'code', error ->> 'message',
            NULL, NULL, NULL, NULL, NULL, '[]', '{}', '{}'
        FROM refused f WHERE NOT EXISTS (
            SELECT FROM kp.document_states
            WHERE library_id = %(library)s AND name = f.name AND source = f.uri AND is_newest
        )
    """
    return db.execute(query, {"library": library.id, "wanted": jsonb(wanted)}).fetchall()


def chunk_lengths(db: Db, library: LibraryRow) -> list[DictRow]:
    """Count the `chunks` of each `length`, shortest first."""
    query = """
        SELECT char_length(content) AS length, count(*) AS chunks
        FROM kp.chunks WHERE generation_id = %s GROUP BY 1 ORDER BY 1
    """
    return db.execute(query, [library.active_generation_id]).fetchall()


def identical_files(db: Db, library: LibraryRow) -> list[DictRow]:
    """Find each `name` whose file came earlier under another name, `duplicate_of`."""
    query = """
        SELECT name, duplicate_of FROM (
            SELECT d.name, first_value(d.name) OVER (PARTITION BY d.blob_sha ORDER BY d.id) AS duplicate_of
            FROM kp.document_states d WHERE d.library_id = %s AND d.is_newest
        ) copies WHERE name <> duplicate_of
    """
    return db.execute(query, [library.id]).fetchall()


def shared_chunks(db: Db, library: LibraryRow) -> list[DictRow]:
    """Find each `name` that has most of its chunks in a longer document, `duplicate_of`, with that `share`.

    A chunk is credited to the longest document that has it, so the work is a sort, however many documents share it.
    """
    query = """
        WITH files AS (
            SELECT DISTINCT ON (blob_sha) id, (summary -> 'chunks')::integer AS chunks
            FROM kp.documents WHERE library_id = %(library)s AND is_current ORDER BY blob_sha, id
        ), credited AS (
            SELECT f.id, f.chunks, first_value(f.id) OVER same_text AS host
            FROM kp.chunks c JOIN files f ON f.id = c.document_id WHERE c.generation_id = %(generation)s
            WINDOW same_text AS (PARTITION BY hashtextextended(c.content, 0) ORDER BY f.chunks DESC, f.id)
        ), pairs AS (
            SELECT id, host, least(count(*)::float / chunks, 1) AS share FROM credited WHERE id <> host
            GROUP BY id, host, chunks HAVING count(*) >= %(fewest)s
        )
        SELECT d.name, h.name AS duplicate_of, share
        FROM pairs JOIN kp.documents d ON d.id = pairs.id JOIN kp.documents h ON h.id = pairs.host
        WHERE share > %(share)s
    """
    scope = {"library": library.id, "generation": library.active_generation_id}
    return db.execute(query, scope | {"fewest": FEWEST_SHARED, "share": SHARED_SHARE}).fetchall()
