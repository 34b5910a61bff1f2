"""Finds the documents that are unfinished, failed or recently finished, without scanning all the finished ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from knowledge_pipeline.store.catalog.documents import Recipe
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, column, jsonb, scalar


class Mark(NamedTuple):
    """A watermark: a position in the order in which tasks ended."""

    since: datetime
    document_id: int


START = Mark(datetime.fromtimestamp(0, UTC), 0)


@dataclass(frozen=True, slots=True)
class DocumentActivity:
    """The state of a live document. `is_held` says that a command or a run has reserved work on it."""

    partition_key: str
    has_failed: bool
    is_owed: bool
    is_held: bool
    is_stale: bool
    is_misreported: bool
    is_recent: bool


def count_live(db: Db, library_id: int | None = None) -> int:
    """Count the live versions of one library, or of all libraries."""
    query = """
        SELECT coalesce(sum(live), 0) FROM kp.tallies
        WHERE library_id = ANY(ARRAY(SELECT id FROM kp.libraries WHERE id = coalesce(%s, id)))
    """
    return int(scalar(db.execute(query, [library_id])))


def ended_after(db: Db, mark: Mark, limit: int | None, offset: int = 0) -> list[tuple[str, Mark]]:
    """Return the partition key and mark of each live document's task that ended after `mark`, oldest first."""
    query = """
        SELECT partition_key, since, document_id FROM kp.tasks, LATERAL (
            SELECT partition_key FROM kp.documents WHERE id = document_id AND retired_at IS NULL LIMIT 1
        ) d WHERE NOT is_owed AND (since, document_id) > (%s, %s) ORDER BY since, document_id LIMIT %s OFFSET %s
    """
    rows = db.execute(query, [*mark, limit, offset])
    return [(row["partition_key"], Mark(row["since"], row["document_id"])) for row in rows]


def failed_keys(db: Db) -> list[str]:
    query = """
        SELECT partition_key FROM kp.documents
        WHERE id = ANY(ARRAY(SELECT document_id FROM kp.tasks WHERE state = 'failed')) AND retired_at IS NULL
        ORDER BY id
    """
    return column(db.execute(query))


def describe(db: Db, keys: Sequence[str], wanted: Mapping[int, Recipe], mark: Mark) -> list[DocumentActivity]:
    """Describe the live documents among `keys`, oldest first. `wanted` has the recipe of each library, by its id."""
    query = """
        SELECT partition_key, t.*, is_stale, is_stale <> reported_stale AS is_misreported
        FROM kp.documents d JOIN (SELECT key::bigint AS library_id, value FROM jsonb_each(%s)) w USING (library_id),
        LATERAL (SELECT coalesce(is_current AND NOT recipe <@ w.value, false)) s(is_stale),
        LATERAL (
            SELECT bool_or(state = 'failed') AS has_failed, bool_or(is_owed) AS is_owed,
                bool_or(is_owed AND holder IS NOT NULL) AS is_held,
                bool_or(NOT is_owed AND (since, document_id) > (%s, %s)) AS is_recent
            FROM kp.tasks WHERE document_id = d.id
        ) t
        WHERE partition_key = ANY(%s) AND retired_at IS NULL ORDER BY d.id
    """
    recipes = jsonb({str(library_id): recipe for library_id, recipe in wanted.items()})
    return all_of(DocumentActivity, db.execute(query, [recipes, *mark, list(keys)], prepare=False))


def unfinished_ids(db: Db, library_id: int, limit: int | None = None) -> list[int]:
    """Return the library's live documents that have work queued or have failed."""
    query = """
        SELECT id FROM kp.documents WHERE retired_at IS NULL AND id = ANY(ARRAY(
            (SELECT document_id FROM kp.tasks WHERE state = 'failed' AND library_id = %(library)s)
            UNION ALL (SELECT document_id FROM kp.tasks WHERE is_owed AND library_id = %(library)s LIMIT %(limit)s)
        )) ORDER BY id
    """
    return column(db.execute(query, {"library": library_id, "limit": limit}))


def latest_ids(db: Db, library_id: int, limit: int) -> list[int]:
    """Return the library's most recently finished documents."""
    query = """
        SELECT document_id FROM kp.tasks WHERE library_id = %s AND NOT is_owed
        ORDER BY since DESC, document_id DESC LIMIT %s
    """
    return column(db.execute(query, [library_id, limit]))
