"""Stores the sources that libraries follow, such as folders and buckets."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import LiteralString

from knowledge_pipeline.errors import Fault
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.intake import seen
from knowledge_pipeline.store.rows import all_of, jsonb

# Changing one of these options does not change the labels of any stored document.
NON_LABEL_OPTIONS = ["include", "exclude", "mirror_deletions", "every", "base_url"]


@dataclass(frozen=True, slots=True)
class SourceOptions:
    """How a source is followed. Patterns are written as in `.gitignore`.

    `every` is the pause between listings, in seconds. Each of `readers` is a rule, `GROUP` or `PATTERN=GROUP`.
    `folder_tags` are the tag keys whose values come from a file's folder names.
    """

    prefix: str = ""
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    mirror_deletions: bool = False
    every: int = 0
    readers: tuple[str, ...] = ()
    metadata: dict[str, str] = field(default_factory=dict)
    folder_tags: tuple[str, ...] = ()
    base_url: str = ""  # where people open its files; a hit's `url` is this with the file's path


@dataclass(frozen=True, slots=True)
class SourceRow:
    """A source. `are_rules_applied` is False until the stored documents have the labels that its options give."""

    id: int
    library: str
    url: str
    options: SourceOptions
    swept_at: datetime | None
    error: Fault | None
    is_listing: bool
    are_rules_applied: bool

    @property
    def origin(self) -> str:
        return f"source:{self.id}"


def _select(db: Db, clauses: LiteralString, *parameters: object) -> list[SourceRow]:
    query = """
        SELECT s.*, l.name AS library, p.origin IS NOT NULL AS is_listing
        FROM kp.sources s JOIN kp.libraries l ON l.id = s.library_id AND l.deleted_at IS NULL
        LEFT JOIN kp.listings p ON p.library = l.name AND p.origin = 'source:' || s.id
    """
    return all_of(SourceRow, db.execute(query + clauses, parameters))


def of_library(db: Db, library_id: int) -> list[SourceRow]:
    return _select(db, "WHERE l.id = %s ORDER BY s.id", library_id)


def due(db: Db) -> list[SourceRow]:
    """Return the sources to sweep, longest waiting first, so that a large source holds up no other."""
    clauses = """
        WHERE swept_at IS NULL OR p.origin IS NOT NULL
           OR swept_at <= now() - make_interval(secs => (options ->> 'every')::integer)
        ORDER BY swept_at NULLS FIRST, s.id
    """
    return _select(db, clauses)


def save(db: Db, library_id: int, url: str, options: SourceOptions) -> SourceRow:
    db.execute(
        """
        INSERT INTO kp.sources (library_id, url, options) VALUES (%s, %s, %s)
        ON CONFLICT (library_id, url) DO UPDATE SET options = excluded.options, swept_at = NULL, error = NULL,
            are_rules_applied = sources.are_rules_applied
                AND sources.options - %s::text[] = excluded.options - %s::text[]
        """,
        [library_id, url, jsonb(options), NON_LABEL_OPTIONS, NON_LABEL_OPTIONS],
    )
    return _select(db, "WHERE l.id = %s AND url = %s", library_id, url)[0]


def mark_rules_applied(db: Db, source: SourceRow) -> None:
    db.execute("UPDATE kp.sources SET are_rules_applied = true WHERE id = %s", [source.id])


def record_sweep(db: Db, source: SourceRow, error: Fault | None) -> None:
    db.execute("UPDATE kp.sources SET swept_at = now(), error = %s WHERE id = %s", [jsonb(error), source.id])


def remove(db: Db, source: SourceRow) -> None:
    seen.forget_origin(db, source.library, source.origin)
    db.execute("DELETE FROM kp.sources WHERE id = %s", [source.id])


def remove_all(db: Db, library_id: int) -> None:
    for source in of_library(db, library_id):
        remove(db, source)
