"""Stores each document's date, its series of editions, and the keys by which a new edition finds that series."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from psycopg import sql

from knowledge_pipeline.store.catalog.readers import Groups, as_parameter
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.queue.leases import advisory_lock
from knowledge_pipeline.store.rows import all_of, first_of, jsonb
from knowledge_pipeline.store.search.filters import Filter

MAX_DOCUMENTS_PER_KEY = 25  # the text of a template is in thousands of documents
Json = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Links:
    """What a document's tags say: the name of its `series`, and the documents that it `replaces` or `amends`."""

    series: str | None = None
    replaces: tuple[str, ...] = ()
    amends: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class DatedDocument:
    """A document with the evidence that placed it in its series. `found` is its date before any tag applies."""

    name_id: int
    document_id: int
    name: str
    series: int
    links: Links
    found: Json
    fingerprint: Json


@dataclass(frozen=True, slots=True)
class SeriesMember:
    """A document of a series. `reason` says why it joined, and `passes` whether it passes a search's filter."""

    name_id: int
    document_id: int
    name: str
    series: int
    links: Json
    dating: Json
    reason: str | None
    is_brief: bool
    passes: bool = True


def lock(db: Db, library_id: int) -> None:
    """Lock a library's editions, since two that are published at once would each miss the other.

    Take this lock last in a transaction.
    """
    advisory_lock(db, f"editions:{library_id}")


def get(db: Db, name_id: int) -> DatedDocument | None:
    return first_of(DatedDocument, db.execute("SELECT * FROM kp.editions WHERE name_id = %s", [name_id]))


def in_series(db: Db, series: int) -> list[DatedDocument]:
    return all_of(DatedDocument, db.execute("SELECT * FROM kp.editions WHERE series = %s ORDER BY name_id", [series]))


def likely(db: Db, library_id: int, keys: Collection[int], but: int, limit: int) -> list[DatedDocument]:
    """Return the documents that share the most of these keys, except `but`. A rare key counts for more."""
    query = """
        SELECT * FROM kp.editions JOIN (
            SELECT name_id, sum(weight) AS weight FROM unnest(%s::bigint[]) AS wanted, LATERAL (
                SELECT name_id, 1.0 / count(*) OVER () AS weight FROM (
                    SELECT name_id FROM kp.edition_keys WHERE library_id = %s AND key = wanted AND name_id <> %s
                    ORDER BY name_id DESC LIMIT %s
                ) latest
            ) sharing GROUP BY 1 ORDER BY 2 DESC, 1 DESC LIMIT %s
        ) best USING (name_id) ORDER BY weight DESC, name_id DESC
    """
    return all_of(DatedDocument, db.execute(query, [list(keys), library_id, but, MAX_DOCUMENTS_PER_KEY, limit]))


def add(
    db: Db, library_id: int, placed: DatedDocument, keys: Collection[int], joins: Sequence[int], reason: str | None
) -> None:
    """Store a document in the first series of `joins` and merge the others into it, or else start a new series."""
    query = """
        WITH added AS (
            INSERT INTO kp.editions
                (library_id, name_id, document_id, name, series, links, found, fingerprint, reason, amends)
            VALUES (%(library)s, %(name_id)s, %(document)s, %(name)s, coalesce(%(series)s, nextval('kp.series')),
                %(links)s, %(found)s, %(fingerprint)s, %(reason)s, %(amends)s)
        ), merged AS (UPDATE kp.editions SET series = %(series)s WHERE series = ANY(%(others)s::bigint[]))
        INSERT INTO kp.edition_keys SELECT %(library)s, unnest(%(keys)s::bigint[]), %(name_id)s
    """
    values = {"library": library_id, "name_id": placed.name_id, "document": placed.document_id, "name": placed.name}
    values |= {"links": jsonb(placed.links), "found": jsonb(placed.found), "fingerprint": jsonb(placed.fingerprint)}
    series = {"series": joins[0] if joins else None, "others": list(joins[1:])}
    db.execute(query, values | series | {"reason": reason, "amends": list(placed.links.amends), "keys": list(keys)})


def remove(db: Db, name_ids: Collection[int]) -> None:
    db.execute("DELETE FROM kp.editions WHERE name_id = ANY(%s)", [list(name_ids)])


def save_dating(db: Db, document_id: int, dating: object, shown: str | None, start: date | None) -> None:
    query = "UPDATE kp.documents SET dating = %s, date = %s, date_start = %s WHERE id = %s"
    db.execute(query, [jsonb(dating), shown, start, document_id])


def around(db: Db, library_id: int, name_ids: Collection[int], keep: Filter) -> list[SeriesMember]:
    """Return the other editions, the amendments and the amended documents of these documents.

    The result has only what the filter's groups may read.
    """
    query = sql.SQL(
        """
        WITH own AS (SELECT name, series FROM kp.editions WHERE name_id = ANY(%(names)b::bigint[])),
        amending AS (
            SELECT name_id, amends FROM kp.editions WHERE library_id = %(library_id)s AND amends <> '{{}}'
                AND (name_id = ANY(%(names)b::bigint[]) OR amends && ARRAY(SELECT name FROM own))
        ), related AS (
            SELECT unnest(array_agg(name_id)) AS name_id FROM kp.editions
            WHERE series = ANY(ARRAY(SELECT series FROM own)) GROUP BY series HAVING count(*) > 1
            UNION SELECT name_id FROM amending
            UNION SELECT id FROM kp.names
            WHERE library_id = %(library_id)s AND name = ANY(ARRAY(SELECT unnest(amends) FROM amending))
        )
        SELECT name_id, document_id, name, series, links, reason, is_brief, dating, passes
        FROM kp.editions, LATERAL (
            SELECT dating, coalesce({}, false) AS passes FROM kp.documents
            WHERE id = document_id AND is_current AND kp.may_read(readers, %(reading)s::text[])
        ) d WHERE name_id = ANY(ARRAY(SELECT name_id FROM related))
        """
    ).format(keep.on_versions())
    values = keep.parameters(library_id) | {"names": list(name_ids), "reading": as_parameter(keep.groups)}
    return [SeriesMember(**row) for row in db.execute(query, values)]


def listed(db: Db, library_id: int, groups: Groups) -> list[SeriesMember]:
    """Return the readable documents that are drafts, replace or amend another, or share a series."""
    query = """
        SELECT e.name_id, document_id, e.name, series, links, reason, is_brief, dating
        FROM kp.editions e JOIN kp.documents d ON d.id = document_id
        WHERE e.library_id = %(library)s AND is_current AND kp.may_read(readers, %(groups)s::text[]) AND (
            jsonb_array_length(links -> 'replaces') > 0 OR amends <> '{}' OR dating @> '{"is_draft": true}'
            OR series IN (SELECT series FROM kp.editions WHERE library_id = %(library)s GROUP BY 1 HAVING count(*) > 1)
        ) ORDER BY e.name
    """
    return [SeriesMember(**row) for row in db.execute(query, {"library": library_id, "groups": as_parameter(groups)})]


def chunks_of(db: Db, document_id: int) -> list[tuple[str, str]]:
    query = "SELECT chunk_id::text, content FROM current_chunks WHERE document_id = %s ORDER BY chunk_index"
    return [(row["chunk_id"], row["content"]) for row in db.execute(query, [document_id])]
