"""Who may read a document. The check itself is the SQL function `kp.may_read`, which every query for a caller uses."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, column

Groups = tuple[str, ...] | None  # a caller's; None is the operator, who may read everything


@dataclass(frozen=True, slots=True)
class Visibility:
    """Whether a library has searchable documents that a caller may not read, and any that the caller may."""

    hides_some: bool
    shows_some: bool


def as_parameter(names: Sequence[str] | None) -> list[str] | None:
    return None if names is None else list(names)


def readable(db: Db, document_ids: Collection[int], groups: Groups) -> set[int]:
    """Return those of the versions that the groups may read."""
    query = "SELECT id FROM kp.documents WHERE id = ANY(%s) AND kp.may_read(readers, %s::text[])"
    return set(column(db.execute(query, [list(document_ids), as_parameter(groups)])))


def visibility(db: Db, library_id: int, groups: Groups) -> Visibility:
    query = """
        WITH searchable AS NOT MATERIALIZED (
            SELECT readers, kp.may_read(readers, %s::text[]) AS is_readable
            FROM kp.documents WHERE library_id = %s AND is_current
        )
        SELECT EXISTS (SELECT FROM searchable WHERE readers IS NOT NULL AND NOT is_readable) AS hides_some,
            EXISTS (SELECT FROM searchable WHERE is_readable) AS shows_some
    """
    return all_of(Visibility, db.execute(query, [as_parameter(groups), library_id]))[0]
