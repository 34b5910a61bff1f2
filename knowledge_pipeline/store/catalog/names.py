"""Stores what outlasts a name's versions: its last readers, and the hash of content that a person deleted.

For an archive or a chat log, the name also stores the labels that were given to the file as a whole.
"""

from dataclasses import dataclass

from knowledge_pipeline.store.catalog.labels import Labels
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import adapter, all_of, jsonb, scalar


@dataclass(frozen=True, slots=True)
class LabelledName:
    name: str
    labels: Labels | None


def labels_of(db: Db, library_id: int, name: str) -> Labels | None:
    stored = scalar(db.execute("SELECT labels FROM kp.names WHERE library_id = %s AND name = %s", [library_id, name]))
    return None if stored is None else adapter(Labels).validate_python(stored)


def save_labels(db: Db, name_id: int, labels: Labels | None) -> None:
    db.execute("UPDATE kp.names SET labels = %s WHERE id = %s", [jsonb(labels), name_id])


def restricted_archives(db: Db, library_id: int, origin: str, members: list[str]) -> list[LabelledName]:
    """Return the restricted archives of an origin that had a member with one of these paths."""
    query = """
        SELECT name, labels FROM kp.names n WHERE library_id = %s AND labels -> 'readers' <> 'null' AND EXISTS (
            SELECT FROM kp.seen_files f WHERE (f.library_id, origin, archive) = (n.library_id, %s, n.name)
              AND substr(f.name, length(archive) + 2) = ANY(%s)
        ) ORDER BY id DESC
    """
    return all_of(LabelledName, db.execute(query, [library_id, origin, members], prepare=False))


def withhold(db: Db, name_id: int, sha: str) -> None:
    """Record the content that a person deleted, so that a sweep does not bring it back."""
    db.execute("UPDATE kp.names SET withheld_sha = %s WHERE id = %s", [sha, name_id])


def deleted_with_content(db: Db, library_id: int, name: str, sha: str) -> list[LabelledName]:
    """Return the names that a person deleted with this content.

    Earlier releases recorded no hash on a purge, so `name` is also returned if it was purged by one of them.
    """
    query = "SELECT name, labels FROM kp.names WHERE library_id = %s AND withheld_sha IN (%s, '')"
    return all_of(LabelledName, db.execute(query + " AND (withheld_sha <> '' OR name = %s)", [library_id, sha, name]))


def stop_withholding(db: Db, library_id: int, folder: str) -> None:
    query = "UPDATE kp.names SET withheld_sha = NULL WHERE library_id = %s AND name ^@ %s AND withheld_sha IS NOT NULL"
    db.execute(query, [library_id, folder])


def forget_all(db: Db, library_id: int) -> None:
    db.execute("UPDATE kp.names SET labels = NULL, withheld_sha = NULL WHERE library_id = %s", [library_id])
