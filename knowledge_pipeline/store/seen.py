"""The files of a followed place as they were when last dealt with, and how far its listing has come.

An `origin` tells a library's places apart: its inbox folder, each source, and each folder of `kp ingest --sync`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from knowledge_pipeline.errors import Fault
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import adapter, all_of, column, jsonb, scalar

# A deleted library keeps its rows, so that files which have not changed do not bring it back.
OF_ORIGIN = " library_id = (SELECT id FROM kp.libraries WHERE name = %s) AND origin = %s "


@dataclass(frozen=True, slots=True)
class SeenFile:
    """`signature` is what a listing shows of the file, such as size and time. `error` is why it was refused."""

    name: str
    signature: str
    uri: str | None = None
    sha: str | None = None
    error: Fault | None = None


@dataclass(slots=True)
class Listing:
    """One walk over a place, which may take many sweeps."""

    started_at: datetime
    cursor: str | None = None
    has_files: bool = False
    is_complete: bool = False
    error: Fault | None = None


def named(db: Db, library: str, origin: str, names: Collection[str]) -> dict[str, SeenFile]:
    query = "SELECT * FROM kp.seen_files WHERE" + OF_ORIGIN + "AND name = ANY(%s)"
    return {file.name: file for file in all_of(SeenFile, db.execute(query, [library, origin, list(names)]))}


def uris(db: Db, library_id: int, name: str) -> list[str]:
    """Return the files that the library's followed places have under this name."""
    query = "SELECT uri FROM kp.seen_files WHERE library_id = %s AND name = %s AND uri IS NOT NULL"
    return column(db.execute(query, [library_id, name]))


def refused(db: Db, library_id: int) -> list[SeenFile]:
    query = "SELECT * FROM kp.seen_files WHERE library_id = %s AND error IS NOT NULL ORDER BY name"
    return all_of(SeenFile, db.execute(query, [library_id]))


def unlisted(db: Db, library: str, origin: str, since: datetime, but: Collection[str], limit: int) -> list[SeenFile]:
    """The files that no listing has shown since then, other than those named in `but`."""
    query = "SELECT * FROM kp.seen_files WHERE" + OF_ORIGIN + "AND listed_at < %s AND name <> ALL(%s) LIMIT %s"
    # Unprepared, so that Postgres sees the names and hashes them.
    return all_of(SeenFile, db.execute(query, [library, origin, since, list(but), limit], prepare=False))


def record(db: Db, library: str, origin: str, file: SeenFile) -> None:
    db.execute(
        """
        INSERT INTO kp.seen_files (library_id, origin, name, signature, uri, sha, error)
        SELECT id, %s, %s, %s, %s, %s, %s FROM kp.libraries WHERE name = %s
        ON CONFLICT (library_id, origin, name) DO UPDATE
        SET signature = excluded.signature, uri = excluded.uri, sha = excluded.sha, error = excluded.error,
            listed_at = now()
        """,
        [origin, file.name, file.signature, file.uri, file.sha, jsonb(file.error), library],
    )


def forget(db: Db, library: str, origin: str, name: str) -> None:
    db.execute("DELETE FROM kp.seen_files WHERE" + OF_ORIGIN + "AND name = %s", [library, origin, name])


def forget_everywhere(db: Db, library_id: int, name: str) -> None:
    db.execute("DELETE FROM kp.seen_files WHERE library_id = %s AND name = %s", [library_id, name])


def forget_refused(db: Db, library: str, origin: str) -> None:
    """Have the refused files judged anew. One that had an admitted version keeps its row, to mirror its removal."""
    db.execute("DELETE FROM kp.seen_files WHERE" + OF_ORIGIN + "AND sha IS NULL", [library, origin])
    query = "UPDATE kp.seen_files SET signature = '', error = NULL WHERE" + OF_ORIGIN + "AND error IS NOT NULL"
    db.execute(query, [library, origin])


def forget_origin(db: Db, library: str, origin: str, but: Collection[str] = ()) -> None:
    query = "DELETE FROM kp.seen_files WHERE" + OF_ORIGIN + "AND name <> ALL(%s)"
    db.execute(query, [library, origin, list(but)], prepare=False)
    end_listing(db, library, origin)


def libraries_with(db: Db, origin: str) -> set[str]:
    query = """
        SELECT name FROM kp.libraries l WHERE EXISTS (SELECT FROM kp.seen_files WHERE library_id = l.id AND origin = %s)
    """
    return {row["name"] for row in db.execute(query, [origin])}


def listing_of(db: Db, library: str, origin: str) -> Listing:
    """The unfinished listing, or else a new one."""
    query = "SELECT progress FROM kp.listings WHERE library = %s AND origin = %s"
    progress = scalar(db.execute(query, [library, origin]))
    return adapter(Listing).validate_python(progress) if progress else Listing(scalar(db.execute("SELECT now()")))


def suspend_listing(db: Db, library: str, origin: str, listing: Listing, shown: Collection[str]) -> None:
    """Keep a listing for the next sweep, with the names that it has shown in this one."""
    query = "UPDATE kp.seen_files SET listed_at = now() WHERE" + OF_ORIGIN + "AND name = ANY(%s)"
    db.execute(query, [library, origin, list(shown)])
    db.execute(
        """
        INSERT INTO kp.listings VALUES (%s, %s, %s)
        ON CONFLICT (library, origin) DO UPDATE SET progress = excluded.progress
        """,
        [library, origin, jsonb(listing)],
    )


def end_listing(db: Db, library: str, origin: str) -> None:
    db.execute("DELETE FROM kp.listings WHERE library = %s AND origin = %s", [library, origin])
