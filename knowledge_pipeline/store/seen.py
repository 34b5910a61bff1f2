"""The files of a followed place, such as the inbox, as they were when last dealt with."""

from collections.abc import Sequence
from dataclasses import dataclass

from knowledge_pipeline.errors import Fault
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, jsonb


@dataclass(frozen=True, slots=True)
class SeenFile:
    """`signature` is what a listing shows of the file, such as size and time. `error` is why it was refused."""

    name: str
    signature: str
    sha: str | None = None
    error: Fault | None = None


def of_origin(db: Db, library: str, origin: str) -> dict[str, SeenFile]:
    """Of a deleted library too, which files that have not changed must not bring back."""
    query = """
        SELECT s.* FROM kp.seen_files s JOIN kp.libraries l ON l.id = s.library_id WHERE l.name = %s AND origin = %s
    """
    return {file.name: file for file in all_of(SeenFile, db.execute(query, [library, origin]))}


def refused(db: Db, library_id: int) -> list[SeenFile]:
    query = "SELECT * FROM kp.seen_files WHERE library_id = %s AND error IS NOT NULL ORDER BY name"
    return all_of(SeenFile, db.execute(query, [library_id]))


def record(db: Db, library: str, origin: str, file: SeenFile) -> None:
    db.execute(
        """
        INSERT INTO kp.seen_files SELECT id, %s, %s, %s, %s, %s FROM kp.libraries WHERE name = %s
        ON CONFLICT (library_id, origin, name) DO UPDATE
        SET signature = excluded.signature, sha = excluded.sha, error = excluded.error
        """,
        [origin, file.name, file.signature, file.sha, jsonb(file.error), library],
    )


def forget(db: Db, library: str, origin: str, names: Sequence[str]) -> None:
    db.execute(
        """
        DELETE FROM kp.seen_files
        WHERE library_id = (SELECT id FROM kp.libraries WHERE name = %s) AND origin = %s AND name = ANY(%s)
        """,
        [library, origin, list(names)],
    )
