"""Finds documents by their recipe, without scanning the documents that have other recipes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import LiteralString

from knowledge_pipeline.store.catalog.documents import Recipe
from knowledge_pipeline.store.catalog.readers import Groups, as_parameter
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, column, jsonb, scalar

# This selects the current documents of a row `r` of `kp.recipes`. It compares hashes so that the index applies.
OF_RECIPE: LiteralString = """
    FROM kp.documents WHERE library_id = r.library_id AND is_current
    AND jsonb_hash_extended(recipe, 0) = jsonb_hash_extended(r.recipe, 0)
"""


@dataclass(frozen=True, slots=True)
class RecipeUse:
    """How many current documents have a recipe, and how many chunks they have."""

    recipe: Recipe
    documents: int
    chunks: int


def stale_ids(db: Db, library_id: int, wanted: Recipe, limit: int | None = None) -> list[int]:
    """Return the current documents whose recipe is not part of `wanted`."""
    query = f"""
        SELECT id FROM kp.recipes r, LATERAL (SELECT id {OF_RECIPE} ORDER BY reported_stale, id LIMIT %(limit)s) d
        WHERE library_id = %(library)s AND NOT recipe <@ %(wanted)s ORDER BY id LIMIT %(limit)s
    """
    return column(db.execute(query, {"library": library_id, "wanted": jsonb(wanted), "limit": limit}))


def in_use(db: Db, library_id: int) -> list[RecipeUse]:
    return all_of(RecipeUse, db.execute("SELECT * FROM kp.recipes WHERE library_id = %s", [library_id]))


def failed_refreshes(db: Db, library_id: int, groups: Groups, limit: int) -> list[str]:
    """Name the documents that were searchable once, and that could not be brought up to date."""
    query = """
        SELECT name FROM kp.tasks t JOIN kp.documents d ON d.id = document_id
        WHERE t.library_id = %s AND kind = 'text' AND state = 'failed' AND is_current
          AND kp.may_read(readers, %s::text[]) ORDER BY shown_name LIMIT %s
    """
    return column(db.execute(query, [library_id, as_parameter(groups), limit]))


def misreported(db: Db, library_id: int, wanted: Recipe, limit: int) -> list[str]:
    """Return the keys of documents that have turned stale or fresh since Dagster was last told."""
    query = f"""
        SELECT partition_key, id FROM kp.recipes r, LATERAL (
            SELECT partition_key, id {OF_RECIPE} AND reported_stale = (r.recipe <@ %(wanted)s)
            ORDER BY id LIMIT %(limit)s
        ) d WHERE library_id = %(library)s
        UNION ALL SELECT partition_key, id FROM kp.documents
        WHERE library_id = %(library)s AND reported_stale AND NOT is_current
        ORDER BY id LIMIT %(limit)s
    """
    rows = db.execute(query, {"library": library_id, "wanted": jsonb(wanted), "limit": limit})
    return [row["partition_key"] for row in rows]


def record_reported(db: Db, partition_key: str, stale: bool) -> None:
    query = "UPDATE kp.documents SET reported_stale = %s WHERE partition_key = %s AND reported_stale <> %s"
    db.execute(query, [stale, partition_key, stale])


def mark_misreported(db: Db, library_id: int, wanted: Recipe, keys: Collection[str]) -> None:
    """Flag those keys that are in this library, so that `misreported` returns them."""
    query = """
        UPDATE kp.documents SET reported_stale = NOT coalesce(is_current AND NOT recipe <@ %s, false)
        WHERE library_id = %s AND partition_key = ANY(%s)
    """
    db.execute(query, [jsonb(wanted), library_id, list(keys)])


def count_stale(db: Db, library_id: int, wanted: Recipe) -> int:
    query = "SELECT coalesce(sum(documents), 0) FROM kp.recipes WHERE library_id = %s AND NOT recipe <@ %s"
    return int(scalar(db.execute(query, [library_id, jsonb(wanted)])))
