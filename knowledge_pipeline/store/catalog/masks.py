"""Stores a masking library's masker version, its masked names, and the secret key for the tags in those names."""

from collections.abc import Mapping

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import column, scalar

MASKING = """FROM kp.libraries WHERE deleted_at IS NULL AND settings @> '{"pii_mask": true}'"""


def name_keys(db: Db) -> dict[str, bytes]:
    """Return the key of each library that masks, by its name."""
    return {row["name"]: row["name_key"].bytes for row in db.execute(f"SELECT name, name_key {MASKING}")}


def masked_by_older(db: Db, masker: int) -> list[str]:
    """Return the masking libraries that were last masked by an older version than `masker`."""
    return column(db.execute(f"SELECT name {MASKING} AND masker < %s ORDER BY id", [masker]))


def record_masker(db: Db, library_id: int, masker: int) -> None:
    db.execute("UPDATE kp.libraries SET masker = %s WHERE id = %s", [masker, library_id])


def names(db: Db, library_id: int) -> list[str]:
    return column(db.execute("SELECT DISTINCT name FROM kp.documents WHERE library_id = %s", [library_id]))


def save_shown_names(db: Db, library_id: int, shown: Mapping[str, str]) -> list[int]:
    """Store each name's masked form, and return the ids of the versions that this changed."""
    query = """
        UPDATE kp.documents d SET masked_name = nullif(shown, given.name)
        FROM unnest(%s::text[], %s::text[]) AS given(name, shown)
        WHERE library_id = %s AND d.name = given.name AND shown_name <> shown RETURNING id
    """
    return column(db.execute(query, [list(shown), list(shown.values()), library_id], prepare=False))


def name_shown_as(db: Db, library_id: int, path: str) -> str | None:
    """Return the real name of a document whose masked name is this path or lies below it."""
    query = """
        SELECT name FROM kp.documents
        WHERE library_id = %(library)s AND (shown_name = %(path)s OR shown_name ^@ (%(path)s || '/')) LIMIT 1
    """
    found: str | None = scalar(db.execute(query, {"library": library_id, "path": path}, prepare=False))
    return found
