"""What outlasts the members of an archive: the labels that it was given, and the content that a person took out."""

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.labels import Labels
from knowledge_pipeline.store.rows import adapter, jsonb, scalar


def labels_of(db: Db, name_id: int) -> Labels | None:
    stored = scalar(db.execute("SELECT folder_labels FROM kp.names WHERE id = %s", [name_id]))
    return None if stored is None else adapter(Labels).validate_python(stored)


def save_labels(db: Db, name_id: int, labels: Labels) -> None:
    db.execute("UPDATE kp.names SET folder_labels = %s WHERE id = %s", [jsonb(labels), name_id])


def withhold(db: Db, name_id: int, sha: str) -> None:
    """Keep a deleted or purged document out while an archive offers this content under its name."""
    db.execute("UPDATE kp.names SET withheld_sha = %s WHERE id = %s", [sha, name_id])


def is_withheld(db: Db, library: str, name: str, sha: str) -> bool:
    """An empty hash stands for a member that an earlier release purged. Its content is the first that is offered."""
    query = """
        UPDATE kp.names SET withheld_sha = %(sha)s
        WHERE library_id = (SELECT id FROM kp.libraries WHERE name = %(library)s) AND name = %(name)s
          AND withheld_sha IN (%(sha)s, '')
    """
    return bool(db.execute(query, {"library": library, "name": name, "sha": sha}).rowcount)


def stop_withholding(db: Db, library_id: int, folder: str) -> None:
    query = "UPDATE kp.names SET withheld_sha = NULL WHERE library_id = %s AND name ^@ %s AND withheld_sha IS NOT NULL"
    db.execute(query, [library_id, folder])


def forget_all(db: Db, library_id: int) -> None:
    db.execute("UPDATE kp.names SET folder_labels = NULL, withheld_sha = NULL WHERE library_id = %s", [library_id])
