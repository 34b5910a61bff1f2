"""Counts a library's contents for its report. No query here returns a document's text, or a row per chunk."""

from collections.abc import Sequence
from typing import LiteralString

from psycopg.rows import DictRow

from knowledge_pipeline.store.catalog.documents import Recipe
from knowledge_pipeline.store.catalog.libraries import LibraryRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import column, jsonb

MIN_DUPLICATE_SHARE = 0.5  # a duplicate has more than this share of its chunks in a longer document
MIN_SHARED_CHUNKS = 2  # one chunk in common is a disclaimer or a letterhead
Scope = list[int] | None  # the ids of the names to count, or None for all


def name_ids(db: Db, document_ids: Sequence[int]) -> list[int]:
    return column(db.execute("SELECT DISTINCT name_id FROM kp.documents WHERE id = ANY(%s)", [list(document_ids)]))


def names(db: Db, library: LibraryRow, scope: Scope, wanted: Recipe) -> list[DictRow]:
    """Return a row per name, with the status of its newest version and the counts of its searchable one.

    A source's file that was refused appears in its document's row or, if there is none, in a row of its own.
    """
    query = """
        WITH refused AS (
            SELECT DISTINCT ON (name) name, error FROM kp.seen_files
            WHERE library_id = %(library)s AND error IS NOT NULL ORDER BY name, uri
        )
        SELECT d.id AS document_id, d.name, d.version, c.version AS searchable_version, d.size AS bytes,
            CASE WHEN r.error IS NULL THEN d.status ELSE 'rejected' END AS status,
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
        LEFT JOIN kp.document_states c ON c.name_id = d.name_id AND c.is_current
        LEFT JOIN refused r ON r.name = d.name,
        LATERAL (
            SELECT coalesce(r.error, CASE WHEN 'failed' IN (d.status, d.text_state, d.visual_state) THEN d.error END)
        ) f(fault)
        WHERE d.library_id = %(library)s AND d.is_newest AND (%(all)s OR d.name_id = ANY(%(names)s))
        UNION ALL
        SELECT NULL, name, NULL, NULL, NULL, 'rejected', error ->> 'code', error ->> 'message',
            NULL, NULL, NULL, NULL, NULL, '[]', '{}', '{}'
        FROM refused f WHERE NOT EXISTS (
            SELECT FROM kp.document_states
            WHERE library_id = %(library)s AND name = f.name AND is_newest
        )
    """
    return _rows(db, query, library, scope, wanted=jsonb(wanted))


def chunk_lengths(db: Db, library: LibraryRow, scope: Scope, wide: str, longest: int) -> list[DictRow]:
    """Count the `chunks` of each `length`, shortest first. A character in the ranges `wide` counts as two."""
    query = """
        SELECT char_length(content) + CASE WHEN octet_length(content) = char_length(content) THEN 0
            ELSE char_length(regexp_replace(content, %(narrow)s, '', 'g')) END AS length,
            char_length(content) > %(longest)s AS is_too_long, count(*) AS chunks
        FROM kp.chunks WHERE generation_id = %(generation)s AND (%(all)s OR name_id = ANY(%(names)s))
        GROUP BY 1, 2 ORDER BY 1
    """
    return _rows(db, query, library, scope, narrow=f"[^{wide}]+", longest=longest)


def identical_files(db: Db, library: LibraryRow, scope: Scope) -> list[DictRow]:
    """Find each `name` whose file came earlier under another name, `duplicate_of`."""
    query = """
        SELECT name, duplicate_of FROM (
            SELECT d.name, first_value(d.name) OVER (PARTITION BY d.blob_sha ORDER BY d.id) AS duplicate_of
            FROM kp.document_states d
            WHERE d.library_id = %(library)s AND d.is_newest AND (%(all)s OR d.name_id = ANY(%(names)s))
        ) copies WHERE name <> duplicate_of
    """
    return _rows(db, query, library, scope)


def shared_chunks(db: Db, library: LibraryRow, scope: Scope) -> list[DictRow]:
    """Find each `name` that has most of its chunks (`share`) in a longer document, `duplicate_of`.

    A chunk is credited only to the longest document that has it, so this costs one sort and compares no pairs.
    """
    query = """
        WITH files AS (
            SELECT DISTINCT ON (blob_sha) id, (summary -> 'chunks')::integer AS chunks
            FROM kp.documents WHERE library_id = %(library)s AND is_current AND (%(all)s OR name_id = ANY(%(names)s))
            ORDER BY blob_sha, id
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
    return _rows(db, query, library, scope, fewest=MIN_SHARED_CHUNKS, share=MIN_DUPLICATE_SHARE)


def _rows(db: Db, query: LiteralString, library: LibraryRow, scope: Scope, **more: object) -> list[DictRow]:
    ids = {"library": library.id, "generation": library.active_generation_id}
    more |= {"all": scope is None, "names": scope or []}
    return db.execute(query, ids | more, prepare=False).fetchall()
