"""Stores document names and their versions, and counts the versions that refer to each blob."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, LiteralString

from knowledge_pipeline.document import Contents, Note, PageKind, Quality
from knowledge_pipeline.errors import ErrorCode, Fault, NotFoundError
from knowledge_pipeline.store.catalog import relabelling
from knowledge_pipeline.store.catalog.labels import Labels, Readers
from knowledge_pipeline.store.catalog.readers import Groups, as_parameter
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import adapter, all_of, column, jsonb, scalar

Recipe = dict[str, Any]
State = Literal["pending", "processing", "done", "failed"]
WITH_DATING: LiteralString = "SELECT *, (SELECT dating FROM kp.documents WHERE id = d.id) FROM kp.document_states d "


@dataclass(frozen=True, slots=True)
class Summary:
    """What the pipeline made of a version. `artefacts` holds the cache key of each stage's output."""

    page_kind: PageKind
    pages: int
    scan_pages: tuple[int, ...]
    chunks: int
    chunk_strategy: str
    embedding_model: str
    notes: tuple[Note, ...]
    quality: Quality
    artefacts: dict[str, str]
    unread_pages: tuple[int, ...] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)  # the tags that the file states, such as its sender
    url: str = ""  # the address that the file gives as its own


@dataclass(frozen=True, slots=True)
class DocumentRow:
    """One version of a named document, with the state of its tasks.

    `own` has the labels that a person set, and `ruled` those from a source's rules. `metadata` and `readers` are the
    labels in effect, derived from both. `shown_name` is the name that everyone but the operator sees.
    """

    id: int
    library_id: int
    library: str
    name_id: int
    name: str
    shown_name: str
    version: int
    partition_key: str
    blob_sha: str
    size: int
    source: str | None
    metadata: dict[str, str]
    readers: Readers
    own: Labels
    ruled: Labels
    contents: Contents | None
    created_at: datetime
    is_current: bool
    published_at: datetime | None
    retired_at: datetime | None
    deleted_at: datetime | None
    is_deleted: bool
    is_newest: bool
    awaits_masking: bool
    unread_pages: tuple[int, ...]
    summary: Summary | None
    recipe: Recipe | None
    status: str
    error: Fault | None
    text_state: State
    visual_state: State | None
    preview_state: State | None
    preview_error: Fault | None
    step: str | None
    done: int
    total: int
    encoded: int
    retry_at: datetime | None = None
    dating: dict[str, Any] | None = None  # a `Dating`, once the version has been published

    @property
    def name_in_ids(self) -> str:
        """Return the name from which chunk ids derive.

        The real name of a masked document is not used, since a reader could then test guesses against the ids.
        """
        return self.name if self.shown_name == self.name else f"{self.shown_name}#{self.name_id}"

    @property
    def is_live(self) -> bool:
        """Whether this version answers searches, or is queued to."""
        return self.retired_at is None

    @property
    def is_indexed(self) -> bool:
        """Whether its chunks are in the active index."""
        return self.is_current and not self.awaits_masking

    @property
    def is_owed(self) -> bool:
        """Whether its text or its scan pages are queued or being processed."""
        return bool({self.text_state, self.visual_state} & {"pending", "processing"})

    @property
    def given(self) -> Labels:
        """Return the labels given to this version, before later versions narrowed its readers."""
        return self.own.over(self.ruled)

    @property
    def page_offset(self) -> int:
        return self.contents.page_offset if self.contents else 0


@dataclass(frozen=True, slots=True)
class NewVersion:
    library_id: int
    name_id: int
    name: str
    version: int
    partition_key: str
    blob_sha: str
    source: str | None
    contents: Contents | None = None
    own: Labels = field(default_factory=Labels)
    ruled: Labels = field(default_factory=Labels)


def newest_live(history: Sequence[DocumentRow]) -> DocumentRow | None:
    """Return a name's newest live version, or None if the name is deleted."""
    return next((document for document in history if document.is_newest), None)


def last_of(history: Sequence[DocumentRow]) -> DocumentRow | None:
    """Return a name's newest live version or, if the name is deleted, the version that was deleted last."""
    deleted = (document for document in history if document.deleted_at)
    return newest_live(history) or max(deleted, key=lambda each: (each.deleted_at, each.version), default=None)


def _select(db: Db, clauses: LiteralString, *parameters: object) -> list[DocumentRow]:
    return all_of(DocumentRow, db.execute(WITH_DATING + clauses, parameters))


def get(db: Db, document_id: int) -> DocumentRow:
    for document in by_ids(db, [document_id]):
        return document
    raise NotFoundError(f"there is no document {document_id}")


def by_ids(db: Db, ids: Sequence[int]) -> list[DocumentRow]:
    return _select(db, "WHERE id = ANY(%s) ORDER BY id", list(ids))


def by_keys(db: Db, keys: Sequence[str]) -> list[DocumentRow]:
    return _select(db, "WHERE partition_key = ANY(%s) ORDER BY id", list(keys))


def by_key(db: Db, key: str) -> DocumentRow | None:
    return next(iter(by_keys(db, [key])), None)


def versions(db: Db, library_id: int, name: str) -> list[DocumentRow]:
    """Return a name's versions, newest first."""
    return _select(db, "WHERE library_id = %s AND name = %s ORDER BY version DESC", library_id, name)


def listed(db: Db, library_id: int, all_versions: bool = False) -> list[DocumentRow]:
    """Return each name's newest version that is not deleted, or else every version."""
    return _select(db, "WHERE library_id = %s AND (%s OR is_newest) ORDER BY name, version", library_id, all_versions)


def in_folder(db: Db, library_id: int, folder: str) -> list[DocumentRow]:
    """Return the last version of each name below a folder, deleted names included."""
    clauses = """
        WHERE id IN (
            SELECT DISTINCT ON (name_id) id FROM kp.documents WHERE library_id = %s AND name ^@ %s
            ORDER BY name_id, retired_at IS NULL DESC, deleted_at DESC, version DESC
        ) ORDER BY name
    """
    return _select(db, clauses, library_id, folder)


def with_content(db: Db, library_id: int, sha: str, except_name: str, limit: int) -> list[DocumentRow]:
    """Return versions of other names that have this content: the restricted ones first, and then the latest."""
    order: LiteralString = "ORDER BY readers IS NULL, id DESC"
    query = f"SELECT id FROM kp.documents WHERE blob_sha = %s AND library_id = %s AND name <> %s {order} LIMIT %s"
    ids = column(db.execute(query, [sha, library_id, except_name, limit]))
    return _select(db, "WHERE id = ANY(%s) " + order, ids) if ids else []


def restricted_by_hand(db: Db, library_id: int, origin: str, size: int, limit: int) -> list[DocumentRow]:
    """Return the live versions from an origin that a person restricted, up to `limit` that are nearest to `size`.

    A file that is already known to be renamed is left out.
    """
    query = """
        SELECT d.id FROM kp.documents d JOIN kp.blobs b ON b.sha = d.blob_sha
        WHERE d.library_id = %s AND own_labels @> '{"readers_by": "person"}' AND d.readers IS NOT NULL
          AND source IS NOT NULL AND own_labels -> 'readers' <> 'null' AND retired_at IS NULL AND (
            SELECT moved_to IS NULL FROM kp.seen_files WHERE (library_id, origin, name) = (d.library_id, %s, d.name)
        ) ORDER BY abs(b.size - %s) LIMIT %s
    """
    ids = column(db.execute(query, [library_id, origin, size, limit]))
    return by_ids(db, ids) if ids else []


def searchable_names(db: Db, library_id: int, names: Collection[str], groups: Groups) -> set[str]:
    query = """
        SELECT name FROM kp.documents
        WHERE library_id = %s AND name = ANY(%s) AND is_current AND kp.may_read(readers, %s::text[])
    """
    return set(column(db.execute(query, [library_id, list(names), as_parameter(groups)])))


def names_from(db: Db, library_id: int, sources: Sequence[str]) -> list[str]:
    """Return the names that have a version whose source starts with one of these."""
    query = "SELECT DISTINCT name FROM kp.documents WHERE library_id = %s AND source ^@ ANY(%s) ORDER BY name"
    return column(db.execute(query, [library_id, list(sources)]))


def deleted(db: Db, library_id: int) -> list[DocumentRow]:
    """Return a version for each deleted name: the last one that was published, or else the newest."""
    clauses = """
        WHERE id IN (
            SELECT DISTINCT ON (name_id) id FROM kp.documents g WHERE library_id = %s AND is_deleted
              AND NOT EXISTS (SELECT FROM kp.documents WHERE name_id = g.name_id AND retired_at IS NULL)
            ORDER BY name_id, published_at DESC NULLS LAST, version DESC
        ) ORDER BY name
    """
    return _select(db, clauses, library_id)


def current(db: Db, library_id: int) -> list[DocumentRow]:
    return _select(db, "WHERE library_id = %s AND is_current ORDER BY name", library_id)


@contextmanager
def each_current(db: Db, library_id: int) -> Iterator[Iterator[DocumentRow]]:
    """Read the current documents a few at a time, in the order in which their names first arrived."""
    query = "SELECT * FROM kp.document_states WHERE library_id = %s AND is_current ORDER BY name_id"
    with db.cursor("current_documents") as cursor:
        yield map(adapter(DocumentRow).validate_python, cursor.execute(query, [library_id]))


def live_ids(db: Db, library_id: int) -> list[int]:
    query = "SELECT id FROM kp.documents WHERE library_id = %s AND retired_at IS NULL ORDER BY id"
    return column(db.execute(query, [library_id]))


def live(db: Db, library_id: int) -> list[DocumentRow]:
    return _select(db, "WHERE library_id = %s AND retired_at IS NULL ORDER BY id", library_id)


def newest_blobs(db: Db, limit: int) -> list[str]:
    return column(db.execute("SELECT blob_sha FROM kp.documents ORDER BY id DESC LIMIT %s", [limit]))


def lock_name(db: Db, library_id: int, name: str) -> tuple[int, int]:
    """Lock a name until the transaction ends, adding it if it is new. Return its id and its last version."""
    db.execute("INSERT INTO kp.names (library_id, name) VALUES (%s, %s) ON CONFLICT DO NOTHING", [library_id, name])
    query = "SELECT id, last_version FROM kp.names WHERE library_id = %s AND name = %s FOR NO KEY UPDATE"
    name_id, last_version = column(db.execute(query, [library_id, name]))
    return name_id, last_version


def lock_blob(db: Db, sha: str, size: int) -> None:
    """Lock a blob's row, so that garbage collection cannot remove its file before a version refers to it."""
    query = "INSERT INTO kp.blobs VALUES (%s, %s, 0) ON CONFLICT (sha) DO UPDATE SET size = excluded.size"
    db.execute(query, [sha, size])


def add(db: Db, new: NewVersion) -> int:
    """Add a version, and retire any earlier one that was never published. The caller holds the name's lock."""
    overtaken = Fault(ErrorCode.SUPERSEDED, f"version {new.version} of {new.name} arrived before this one was indexed")
    _retire(db, "name_id = %s AND NOT is_current", [new.name_id], overtaken)
    query = "UPDATE kp.names SET last_version = %s, withheld_sha = NULL, labels = NULL WHERE id = %s"
    db.execute(query, [new.version, new.name_id])
    db.execute("UPDATE kp.blobs SET ref_count = ref_count + 1 WHERE sha = %s", [new.blob_sha])
    inserted = db.execute(
        """
        INSERT INTO kp.documents (
            library_id, name_id, name, version, partition_key, blob_sha, source, contents, own_labels, rule_labels,
            metadata
        ) VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, '{}') RETURNING id
        """,
        [
            *(new.library_id, new.name_id, new.name, new.version, new.partition_key, new.blob_sha, new.source),
            *(jsonb(new.contents), jsonb(new.own), jsonb(new.ruled)),
        ],
    )
    document_id = int(scalar(inserted))
    relabelling.derive(db, new.name_id)
    return document_id


def save_source(db: Db, document_id: int, source: str) -> None:
    db.execute("UPDATE kp.documents SET source = %s WHERE id = %s", [source, document_id])


def save_contents(db: Db, document_id: int, contents: Contents | None) -> None:
    db.execute("UPDATE kp.documents SET contents = %s WHERE id = %s", [jsonb(contents), document_id])


def save_summary(db: Db, document_id: int, summary: Summary, recipe: Recipe) -> None:
    """Store a version's summary and recipe, and add the tags that its file states to its metadata."""
    query = "UPDATE kp.documents SET summary = %s, recipe = %s WHERE id = %s RETURNING name_id"
    relabelling.derive(db, scalar(db.execute(query, [jsonb(summary), jsonb(recipe), document_id])))


def drop_stated_tags(db: Db, document_ids: Sequence[int]) -> None:
    query = """
        UPDATE kp.documents SET summary = summary - 'metadata'
        WHERE id = ANY(%s) AND summary -> 'metadata' <> '{}' RETURNING name_id
    """
    for name_id in set(column(db.execute(query, [list(document_ids)]))):
        relabelling.derive(db, name_id)


def make_current(db: Db, document: DocumentRow) -> None:
    """Make this the current version and retire the earlier ones.

    A backfill leaves `published_at` alone, since users see it as the date of the last update.
    """
    _retire(db, "name_id = %s AND version < %s", [document.name_id, document.version], None)
    query = "UPDATE kp.documents SET is_current = true, published_at = coalesce(published_at, now()) WHERE id = %s"
    db.execute(query, [document.id])


def mark_deleted(db: Db, name_id: int, version: int | None = None) -> None:
    """Delete all versions of a name, or one."""
    which: LiteralString = "name_id = %s AND version = coalesce(%s, version)"
    _retire(db, which, [name_id, version], None)
    db.execute("UPDATE kp.documents SET deleted_at = now() WHERE NOT is_deleted AND " + which, [name_id, version])
    relabelling.derive(db, name_id)


def undelete(db: Db, document: DocumentRow) -> None:
    """Make the versions that were deleted together with this one part of its name's history again."""
    query = "UPDATE kp.documents SET deleted_at = NULL WHERE name_id = %s AND deleted_at = %s"
    db.execute(query, [document.name_id, document.deleted_at])


def move_history(db: Db, old: DocumentRow, new: DocumentRow) -> None:
    """Replace `old` with `new`, its renamed file, and move the earlier versions to the new name.

    The caller holds both names' locks. The versions keep their partition keys, since Dagster's history uses them.
    """
    query = """
        UPDATE kp.documents SET name_id = %s, name = %s, masked_name = nullif(%s, %s), version = version + %s
        WHERE name_id = %s AND version < %s
    """
    names = (new.name, new.shown_name, new.name)
    db.execute(query, [new.name_id, *names, new.version - old.version, old.name_id, old.version])
    forget(db, [old.id])
    relabelling.derive(db, new.name_id)


def _retire(db: Db, which: LiteralString, parameters: Sequence[object], reason: Fault | None) -> None:
    """Retire versions and cancel their tasks. Raising `attempt` fences off any attempt that is still running."""
    query = "UPDATE kp.documents SET is_current = false, retired_at = now() WHERE retired_at IS NULL AND "
    if retired := column(db.execute(query + which + " RETURNING id", parameters)):
        db.execute(
            """
            UPDATE kp.tasks SET state = 'done', step = NULL, attempt = attempt + 1, error = %s, unreported = false
            WHERE document_id = ANY(%s) AND is_owed
            """,
            [jsonb(reason), retired],
        )


def forget(db: Db, ids: Sequence[int]) -> set[str]:
    """Remove versions permanently, and return the blobs that they referred to."""
    shas = column(db.execute("DELETE FROM kp.documents WHERE id = ANY(%s) RETURNING blob_sha", [list(ids)]))
    db.cursor().executemany("UPDATE kp.blobs SET ref_count = ref_count - 1 WHERE sha = %s", [[s] for s in sorted(shas)])
    return set(shas)
