"""Records the files that each followed folder or bucket had at its last sweep, and any unfinished listing.

An `origin` tells a library's locations apart: its inbox folder, each source, and each folder or archive that a person
gave to a command.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from knowledge_pipeline.errors import Fault
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.catalog.labels import Readers
from knowledge_pipeline.store.catalog.readers import Groups, as_parameter
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import adapter, all_of, column, jsonb, scalar

OF_ORIGIN = " library_id = (SELECT id FROM kp.libraries WHERE name = %s) AND origin = %s "
# This begins the origin of a location that only a command sweeps. The command reports its refusals itself.
GIVEN = "sync:"
# For many names, one JSON parameter is several times faster than an array.
EACH_NAME = "SELECT jsonb_array_elements_text(%s)"


@dataclass(frozen=True, slots=True)
class SeenFile:
    """`signature` is what a listing shows of the file, such as size and time. `error` is why it was refused.

    A member of an archive names its `archive`, and `has_left` it once the archive was read without it. `moved_to` is
    the version that a renamed file became under its new name.
    """

    name: str
    signature: str
    uri: str | None = None
    sha: str | None = None
    error: Fault | None = None
    readers: Readers = None
    archive: str | None = None
    has_left: bool = False
    moved_to: int | None = None


@dataclass(slots=True)
class ListingProgress:
    """One walk over a location, which may take many sweeps."""

    started_at: datetime
    cursor: str | None = None
    has_files: bool = False
    has_growing_files: bool = False
    is_complete: bool = False
    error: Fault | None = None


def named(db: Db, library: str, origin: str, names: Collection[str]) -> dict[str, SeenFile]:
    query = "SELECT * FROM kp.seen_files WHERE" + OF_ORIGIN + "AND name = ANY(%s)"
    return {file.name: file for file in all_of(SeenFile, db.execute(query, [library, origin, list(names)]))}


def admitted_signatures(db: Db, library: str, origin: str, names: Collection[str]) -> dict[str, str]:
    """Return the signature of each of these files that needs nothing while it stays the same. No archive is one."""
    query = f"""
        SELECT json_object_agg(name, signature) FROM kp.seen_files
        WHERE {OF_ORIGIN} AND name = ANY(ARRAY({EACH_NAME})) AND error IS NULL AND sha IS NOT NULL
    """
    return scalar(db.execute(query, [library, origin, jsonb(list(names))])) or {}


def refused_members(db: Db, library: str, origin: str, archives: Collection[str]) -> list[SeenFile]:
    query = "SELECT * FROM kp.seen_files WHERE" + OF_ORIGIN + "AND error IS NOT NULL AND archive = ANY(%s)"
    return all_of(SeenFile, db.execute(query + " AND NOT has_left ORDER BY name", [library, origin, list(archives)]))


def present_names(db: Db, library: str, origin: str) -> list[str]:
    query = "SELECT name FROM kp.seen_files WHERE" + OF_ORIGIN + "AND missed_at IS NULL"
    return column(db.execute(query, [library, origin]))


def uris(db: Db, library_id: int, name: str) -> list[str]:
    """Return the files that the library's followed locations have under this name."""
    query = "SELECT uri FROM kp.seen_files WHERE library_id = %s AND name = %s AND uri IS NOT NULL"
    return column(db.execute(query, [library_id, name]))


def refused(db: Db, library_id: int, groups: Groups = None) -> list[SeenFile]:
    """Return the refused files, unless the groups may not read one, its archive or the document with its name."""
    query = """
        SELECT * FROM kp.seen_files f WHERE library_id = %(library)s AND error IS NOT NULL
          AND NOT origin ^@ %(given)s AND kp.may_read(readers, %(groups)s::text[]) AND NOT EXISTS (
            SELECT FROM kp.documents
            WHERE library_id = f.library_id AND name = f.name AND NOT kp.may_read(readers, %(groups)s::text[])
        ) AND NOT EXISTS (
            SELECT FROM kp.names WHERE library_id = f.library_id AND name IN (f.name, f.archive) AND last_version = 0
              AND labels -> 'readers' <> 'null' AND NOT labels -> 'readers' ?| %(groups)s::text[]
        ) ORDER BY name
    """
    return all_of(SeenFile, db.execute(query, {"library": library_id, "given": GIVEN, "groups": as_parameter(groups)}))


def mark_left(db: Db, library: str, origin: str, archive: str, members: Collection[str]) -> None:
    """Mark the files that an archive had, and that are not among its `members` now. Unmark those that are back."""
    query = "UPDATE kp.seen_files SET has_left = NOT has_left WHERE" + OF_ORIGIN
    query += "AND archive = %s AND has_left = (name = ANY(%s))"
    db.execute(query, [library, origin, archive, list(members)], prepare=False)


def mark_moved(db: Db, origin: str, old: DocumentRow, new_id: int) -> None:
    """Record the version that a renamed file became, also for a name that it had before that."""
    query = "UPDATE kp.seen_files SET moved_to = %s WHERE" + OF_ORIGIN + "AND (name = %s OR moved_to = %s)"
    db.execute(query, [new_id, old.library, origin, old.name, old.id])


def mark_missing(db: Db, library: str, origin: str, since: datetime, but: Collection[str]) -> None:
    """Mark the files that no listing has shown since then, except those in `but`. Unmark those that are back.

    A listed archive stands for all of its members.
    """
    query = (
        "UPDATE kp.seen_files SET missed_at = CASE WHEN missed_at IS NULL THEN %s END WHERE"
        + OF_ORIGIN
        + f"AND (missed_at IS NULL) = (has_left OR listed_at < %s AND coalesce(archive, name) NOT IN ({EACH_NAME}))"
    )
    db.execute(query, [since, library, origin, since, jsonb(list(but))])


def missing(db: Db, library: str, origin: str, since: datetime | None) -> list[SeenFile]:
    """Return the missing files: all, or those that have been so since then or longer."""
    query = "SELECT * FROM kp.seen_files WHERE" + OF_ORIGIN + "AND missed_at <= coalesce(%s, missed_at) ORDER BY name"
    return all_of(SeenFile, db.execute(query, [library, origin, since]))


def awaiting_new_name(db: Db, library: str, origin: str) -> set[str]:
    """Return the renamed files that answer searches under their old names, and not yet under their new ones."""
    query = (
        "SELECT f.name FROM (SELECT * FROM kp.seen_files WHERE"
        + OF_ORIGIN
        + """) f JOIN kp.documents new ON new.id = f.moved_to AND NOT new.is_deleted
        WHERE NOT EXISTS (SELECT FROM kp.documents WHERE name_id = new.name_id AND is_current)
          AND EXISTS (SELECT FROM kp.documents WHERE (library_id, name) = (f.library_id, f.name) AND is_current)
        """
    )
    return set(column(db.execute(query, [library, origin])))


def unfinished(db: Db, library: str, origin: str) -> list[int]:
    """Return the versions of this location's files that are still on their way to search."""
    query = (
        "SELECT d.id FROM (SELECT * FROM kp.seen_files WHERE"
        + OF_ORIGIN
        + """) f JOIN kp.document_states d USING (library_id, name)
        WHERE d.is_newest AND d.blob_sha = f.sha AND d.status IN ('pending', 'processing')
        """
    )
    return column(db.execute(query, [library, origin]))


def lost(db: Db, library: str, origin: str) -> tuple[set[str], int]:
    """Return the documents whose content is gone, and how many the location had when the first went missing.

    A renamed file does not count as lost, and files that have arrived since do not make a loss look small.
    """
    query = (
        "WITH files AS (SELECT * FROM kp.seen_files WHERE"
        + OF_ORIGIN
        + """), own AS (
            SELECT name, f.missed_at, d.blob_sha,
                (SELECT min(created_at) FROM kp.documents WHERE name_id = d.name_id) AS since
            FROM files f JOIN kp.document_states d USING (library_id, name) WHERE d.is_newest AND d.source = f.uri
        )
        SELECT array(
            SELECT name FROM own WHERE missed_at IS NOT NULL
            AND NOT EXISTS (SELECT FROM files WHERE missed_at IS NULL AND sha = own.blob_sha)
        ) AS names, (
            SELECT count(*) FROM own WHERE missed_at IS NOT NULL OR since < (SELECT min(missed_at) FROM own)
        ) AS total
        """
    )
    names, total = column(db.execute(query, [library, origin]))
    return set(names), total


def record(db: Db, library: str, origin: str, file: SeenFile) -> None:
    """Store a file that is there."""
    db.execute(
        """
        INSERT INTO kp.seen_files (library_id, origin, name, signature, uri, sha, error, readers, archive)
        SELECT id, %s, %s, %s, %s, %s, %s, %s, %s FROM kp.libraries WHERE name = %s
        ON CONFLICT (library_id, origin, name) DO UPDATE
        SET signature = excluded.signature, uri = excluded.uri, sha = excluded.sha, error = excluded.error,
            readers = excluded.readers, archive = excluded.archive, has_left = false, moved_to = NULL, listed_at = now()
        """,
        [
            *(origin, file.name, file.signature, file.uri, file.sha, jsonb(file.error)),
            *(as_parameter(file.readers), file.archive, library),
        ],
    )


def forget(db: Db, library: str, origin: str, name: str) -> None:
    db.execute("DELETE FROM kp.seen_files WHERE" + OF_ORIGIN + "AND name = %s", [library, origin, name])


def forget_everywhere(db: Db, library_id: int, name: str) -> None:
    db.execute("DELETE FROM kp.seen_files WHERE library_id = %s AND name = %s", [library_id, name])


def forget_all(db: Db, library_id: int) -> None:
    db.execute("DELETE FROM kp.seen_files WHERE library_id = %s", [library_id])


def forget_copies(db: Db, document: DocumentRow) -> None:
    """Forget the other files that have this version's name and content."""
    query = "DELETE FROM kp.seen_files WHERE library_id = %s AND name = %s AND sha = %s AND uri <> %s"
    db.execute(query, [document.library_id, document.name, document.blob_sha, document.source])


def forget_refused(db: Db, library: str, origin: str) -> None:
    """Have the refused files checked again, and the archives listed again, whose rows have no hash either.

    A file that has a stored version keeps its row, to mirror its removal.
    """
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


def listing_of(db: Db, library: str, origin: str) -> ListingProgress:
    """Return the unfinished listing, or else a new one."""
    query = "SELECT progress FROM kp.listings WHERE library = %s AND origin = %s"
    progress = scalar(db.execute(query, [library, origin]))
    return (
        adapter(ListingProgress).validate_python(progress)
        if progress
        else ListingProgress(scalar(db.execute("SELECT now()")))
    )


def suspend_listing(db: Db, library: str, origin: str, listing: ListingProgress, shown: Collection[str]) -> None:
    """Keep a listing for the next sweep, with the names that it has shown in this one."""
    query = "UPDATE kp.seen_files SET listed_at = now() WHERE" + OF_ORIGIN + "AND coalesce(archive, name) = ANY(%s)"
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
