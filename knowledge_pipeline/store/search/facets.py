"""Counts the tags, folders, formats and chunk types of the searchable documents that pass a filter."""

from collections.abc import Collection
from typing import LiteralString

from psycopg import sql

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import column, scalar
from knowledge_pipeline.store.search.filters import NAMING_TAGS, SCAN_CHUNK_TYPE, Filter

PASSING: LiteralString = """
    WITH passing AS (
        SELECT id, metadata - %(hidden_tags)s::text[] AS metadata, summary,
            CASE WHEN %(by_shown_name)s THEN shown_name ELSE name END AS name
        FROM kp.documents WHERE library_id = %(library_id)s AND is_current AND {}
    )
"""
# Each of these queries returns a `value` and its `count`.
COUNTED: dict[str, LiteralString] = {
    "tags": "SELECT value, count(*) FROM passing, jsonb_object_keys(metadata) AS value GROUP BY 1",
    "folders": """
        SELECT array_to_string(parts[:depth], '/') AS value, count(*)
        FROM passing, string_to_array(name, '/') AS parts,
            generate_series(1, cardinality(parts) - 1) AS depth GROUP BY 1
    """,
    "formats": r"SELECT lower(substring(name, '\.([^./]+)$')) AS value, count(*) FROM passing GROUP BY 1",
    "chunk_types": f"""
        SELECT value, count(DISTINCT id) FROM (
            SELECT DISTINCT p.id, chunk_type, kind FROM passing p JOIN kp.chunks c ON c.document_id = p.id
            UNION ALL SELECT id, '{SCAN_CHUNK_TYPE}', NULL FROM passing WHERE summary -> 'scan_pages' <> '[]'
        ) types, unnest(ARRAY[chunk_type, kind]) AS value GROUP BY 1
    """,
}


def _query(text: LiteralString, keep: Filter) -> sql.Composed:
    return sql.SQL(PASSING + text).format(keep.on_versions())


def _parameters(library_id: int, keep: Filter, **more: object) -> dict[str, object]:
    shown = {"by_shown_name": keep.is_restricted, "hidden_tags": [*NAMING_TAGS] * keep.is_restricted}
    return keep.parameters(library_id) | shown | more


def count(db: Db, library_id: int, keep: Filter, at_most: int | None = None) -> int:
    query = _query("SELECT count(*) FROM (SELECT FROM passing LIMIT %(at_most)s) some_", keep)
    return int(scalar(db.execute(query, _parameters(library_id, keep, at_most=at_most), prepare=False)))


def counts(db: Db, library_id: int, keep: Filter, facet: str, at_most: int) -> tuple[dict[str, int], int]:
    """Return the most common values of a facet with their counts of documents, and how many values it has."""
    text: LiteralString = f"""
        SELECT value, count, count(*) OVER () AS total FROM ({COUNTED[facet]}) counted
        WHERE value IS NOT NULL ORDER BY count DESC, value LIMIT %(at_most)s
    """
    rows = db.execute(_query(text, keep), _parameters(library_id, keep, at_most=at_most), prepare=False).fetchall()
    return {row["value"]: row["count"] for row in rows}, rows[0]["total"] if rows else 0


def tag_values(
    db: Db, library_id: int, keep: Filter, keys: Collection[str], at_most: int
) -> dict[str, tuple[dict[str, int], int]]:
    """Return the same as `counts`, for the values of each of these tags."""
    text = """
        SELECT * FROM (
            SELECT key, value, count(*), count(*) OVER (PARTITION BY key) AS total,
                row_number() OVER (PARTITION BY key ORDER BY count(*) DESC, value) AS place
            FROM passing, jsonb_each_text(metadata) WHERE key = ANY(%(keys)s) GROUP BY 1, 2
        ) ranked WHERE place <= %(at_most)s ORDER BY key, place
    """
    found: dict[str, tuple[dict[str, int], int]] = {}
    parameters = _parameters(library_id, keep, keys=list(keys), at_most=at_most)
    for row in db.execute(_query(text, keep), parameters, prepare=False):
        found.setdefault(row["key"], ({}, row["total"]))[0][row["value"]] = row["count"]
    return found


def passing_ids(db: Db, library_id: int, keep: Filter, ids: Collection[int]) -> set[int]:
    """Return those of these versions that pass the filter, whether or not they are searchable."""
    query = sql.SQL("SELECT id FROM kp.documents WHERE id = ANY(%(ids)s) AND {}").format(keep.on_versions())
    return set(column(db.execute(query, keep.parameters(library_id) | {"ids": list(ids)}, prepare=False)))
