"""Who may read a document. The check itself is the SQL function `kp.may_read`, which every query for a caller uses."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, column

Groups = tuple[str, ...] | None  # a caller's; None is the operator, who may read everything
Readers = tuple[str, ...] | None  # a version's; None is everyone who may read its library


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


def replace(db: Db, name_id: int, readers: Readers, groups: Groups) -> None:
    """Give these readers to each version of a name that the groups may read. The others can only lose readers."""
    query = "UPDATE kp.documents SET readers = %s WHERE name_id = %s AND kp.may_read(readers, %s::text[])"
    db.execute(query, [as_parameter(readers), name_id, as_parameter(groups)])
    narrow(db, name_id, readers)


def narrow(db: Db, name_id: int, readers: Readers) -> None:
    """Take every other group off a name's versions. No version gains a reader, so a new one exposes no old text."""
    query = """
        UPDATE kp.documents SET readers = ARRAY(
            SELECT reader FROM unnest(%(readers)s::text[]) AS reader WHERE kp.may_read(readers, ARRAY[reader])
        ) WHERE name_id = %(name)s AND %(readers)s::text[] IS NOT NULL
    """
    db.execute(query, {"readers": as_parameter(readers), "name": name_id})
