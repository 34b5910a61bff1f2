"""Libraries and their settings."""

from dataclasses import dataclass
from typing import Literal, LiteralString

from knowledge_pipeline.errors import NotFoundError, near_name
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, column, first_of, jsonb, scalar

# A change to a library's documents takes its shared lock. A change to the library itself takes the exclusive one.
Lock = Literal["share", "exclusive"]
LOCKS: dict[Lock | None, LiteralString] = {None: "", "share": " FOR SHARE", "exclusive": " FOR NO KEY UPDATE"}


@dataclass(frozen=True, slots=True)
class LibraryRow:
    id: int
    name: str
    settings: LibrarySettings
    active_generation_id: int | None


def find(db: Db, name: str, lock: Lock | None = None) -> LibraryRow | None:
    if "\x00" in name:
        return None
    query = "SELECT * FROM kp.libraries WHERE name = %s AND deleted_at IS NULL" + LOCKS[lock]
    return first_of(LibraryRow, db.execute(query, [name]))


def get(db: Db, name: str, lock: Lock | None = None) -> LibraryRow:
    library = find(db, name, lock)
    if library is None:
        near = near_name(name, names(db))
        hint = f"did you mean {near}?" if near else "`kp library list` lists the libraries"
        raise NotFoundError(f"there is no library {name!r}; {hint}")
    return library


def was_masking(db: Db, name: str) -> bool:
    """Return whether a library of this name masks, or did when it was deleted."""
    query = """SELECT FROM kp.libraries WHERE name = %s AND settings @> '{"pii_mask": true}'"""
    return bool(db.execute(query, [name]).rowcount)


def names(db: Db) -> list[str]:
    return column(db.execute("SELECT name FROM kp.libraries WHERE deleted_at IS NULL ORDER BY name"))


def every(db: Db) -> list[LibraryRow]:
    return all_of(LibraryRow, db.execute("SELECT * FROM kp.libraries WHERE deleted_at IS NULL ORDER BY name"))


def create(db: Db, name: str, settings: LibrarySettings) -> None:
    """Create a library unless it exists. A deleted library of that name starts afresh."""
    db.execute(
        """
        INSERT INTO kp.libraries (name, settings) VALUES (%s, %s)
        ON CONFLICT (name) DO UPDATE SET settings = excluded.settings, deleted_at = NULL, created_at = now()
        WHERE libraries.deleted_at IS NOT NULL
        """,
        [name, jsonb(settings)],
    )


def save_settings(db: Db, library_id: int, settings: LibrarySettings) -> None:
    db.execute("UPDATE kp.libraries SET settings = %s WHERE id = %s", [jsonb(settings), library_id])


def activate(db: Db, library_id: int, generation_id: int | None) -> None:
    db.execute("UPDATE kp.libraries SET active_generation_id = %s WHERE id = %s", [generation_id, library_id])


def count_documents(db: Db, library_id: int) -> int:
    """Count a library's documents, deleted ones included."""
    query = "SELECT count(DISTINCT name_id) FROM kp.documents WHERE library_id = %s"
    return int(scalar(db.execute(query, [library_id])))


def mark_deleted(db: Db, library_id: int) -> None:
    db.execute("DELETE FROM kp.bindings WHERE library_id = %s", [library_id])
    db.execute("UPDATE kp.libraries SET deleted_at = now() WHERE id = %s", [library_id])
