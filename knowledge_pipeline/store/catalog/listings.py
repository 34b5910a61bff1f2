"""Lists and counts a library's documents for a caller, who sees only those that the caller's groups may read."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import LiteralString

from psycopg import sql

from knowledge_pipeline.store.catalog.documents import Recipe
from knowledge_pipeline.store.catalog.labels import Readers
from knowledge_pipeline.store.catalog.readers import Groups, as_parameter
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import all_of, column, jsonb, scalar
from knowledge_pipeline.store.search.filters import Filter

READABLE: LiteralString = "kp.may_read(readers, %(groups)s::text[])"
# The counts of what a caller may not read. Inlined in a union, this could make Postgres start parallel workers.
HIDDEN: LiteralString = f"""hidden AS MATERIALIZED (
    SELECT * FROM kp.restricted_tallies
    WHERE library_id = %(library_id)s AND %(groups)s::text[] IS NOT NULL AND NOT {READABLE}
)"""
MOST_CANDIDATES = 10_000  # from the index on names; for a more common part, reading every name costs about the same
# The planner reduces this to one column, and so can use that column's index.
NAME: LiteralString = "CASE WHEN %(by_shown_name)s THEN shown_name ELSE name END"
LISTED: LiteralString = f"""
    FROM kp.documents d WHERE library_id = %(library_id)s
    AND (%(candidates)s::bigint[] IS NULL OR id = ANY(%(candidates)s::bigint[]))
    AND (%(name_part)s = '' OR strpos(lower({NAME}), lower(%(name_part)s)) > 0)
    AND (retired_at IS NULL OR %(all_versions)s AND NOT %(live_only)s) AND (%(all_versions)s OR NOT EXISTS (
        SELECT FROM kp.documents n WHERE n.name_id = d.name_id AND n.version > d.version AND n.retired_at IS NULL
    ))
"""


@dataclass(frozen=True, slots=True)
class Counts:
    """`chunks` is None if nothing is hidden from the caller, in which case the index has the exact count."""

    documents: int
    stale: int
    queued: int
    chunks: int | None


@dataclass(frozen=True, slots=True)
class Gaps:
    """What a library's searches leave out. `ocr_ran` says that OCR has tried all of the unread pages."""

    awaiting_masking: int
    unread_pages: int
    ocr_ran: bool


@dataclass(frozen=True, slots=True)
class DocumentQuery:
    """Selects each name's newest version, or every version, for the names that contain `name_part` in any case.

    Versions must pass the filter `keep`. `candidates` only saves time; `with_candidates` fills it in.
    """

    library_id: int
    groups: Groups
    all_versions: bool = False
    live_only: bool = False
    name_part: str = ""
    by_shown_name: bool = False
    keep: Filter | None = None
    candidates: list[int] | None = None

    def parameters(self) -> dict[str, object]:
        own = {each.name: getattr(self, each.name) for each in fields(self)} | {"groups": as_parameter(self.groups)}
        return own | (self.keep.parameters(self.library_id) if self.keep else {})

    def filtered(self, query: LiteralString) -> sql.Composed:
        """Substitute the filter for the query's `{}`."""
        return sql.SQL(query).format((self.keep or Filter()).on_versions())


def with_candidates(db: Db, listing: DocumentQuery) -> DocumentQuery:
    """Look `name_part` up in the index on names, so that a listing need not read them all."""
    if not listing.name_part:
        return listing
    query = "SELECT kp.name_candidates(%s, %s, %s)"
    found = scalar(db.execute(query, [listing.library_id, listing.name_part, MOST_CANDIDATES]))
    return listing if found is None or len(found) == MOST_CANDIDATES else replace(listing, candidates=found)


def document_ids(db: Db, listing: DocumentQuery, start: str, offset: int, limit: int | None) -> list[int]:
    """Return a slice of the listing, counted from the name `start`."""
    query = f"""
        SELECT id {LISTED} AND {READABLE} AND {{}} AND {NAME} >= %(start)s
        ORDER BY {NAME}, version OFFSET %(o)s LIMIT %(l)s
    """
    parameters = listing.parameters() | {"start": start, "o": offset, "l": limit}
    return column(db.execute(listing.filtered(query), parameters, prepare=False))


def length(db: Db, listing: DocumentQuery, start: str = "") -> int:
    """Count a listing. A whole one is taken from the tallies, less the documents that its caller may not read."""
    query: LiteralString
    if listing.name_part or start or listing.keep:
        query = f"SELECT count(*) {LISTED} AND {READABLE} AND {{}} AND {NAME} >= %(start)s"
    else:
        query = f"""
            WITH {HIDDEN}
            SELECT coalesce(sum(CASE WHEN %(all_versions)s AND NOT %(live_only)s THEN versions ELSE live END), 0) - (
                -- A name whose next version is on its way has two live ones, and only the later is listed.
                SELECT count(*) FROM kp.documents d
                WHERE NOT %(all_versions)s AND library_id = %(library_id)s AND retired_at IS NULL AND NOT is_current
                  AND (SELECT {READABLE} FROM kp.documents WHERE name_id = d.name_id AND is_current)
            ) FROM (
                SELECT versions, live FROM kp.tallies WHERE library_id = %(library_id)s
                UNION ALL SELECT -versions, -live FROM hidden
            ) readable
        """
    return int(scalar(db.execute(listing.filtered(query), listing.parameters() | {"start": start}, prepare=False)))


def ids_below(db: Db, library_id: int, groups: Groups, folder: str, source: str, with_deleted: bool) -> list[int]:
    """Return the last version of each name that starts with `folder`, if its source starts with `source`."""
    query = """
        SELECT id FROM (
            SELECT DISTINCT ON (name) id, name, source, readers FROM kp.documents
            WHERE library_id = %s AND name ^@ %s AND (%s OR retired_at IS NULL)
            ORDER BY name, retired_at IS NULL DESC, version DESC
        ) last WHERE coalesce(source, '') ^@ %s AND kp.may_read(readers, %s::text[]) ORDER BY name
    """
    return column(db.execute(query, [library_id, folder, with_deleted, source, as_parameter(groups)]))


def answering_versions(db: Db, name_ids: Sequence[int], groups: Groups) -> dict[int, tuple[int, Readers]]:
    """Return the number and the readers of the version that answers searches, for each of these names that has one."""
    query = """
        SELECT name_id, version, readers FROM kp.documents
        WHERE name_id = ANY(%s) AND is_current AND kp.may_read(readers, %s::text[])
    """
    rows = db.execute(query, [list(name_ids), as_parameter(groups)])
    return {row["name_id"]: (row["version"], None if row["readers"] is None else tuple(row["readers"])) for row in rows}


def counts(db: Db, library_id: int, groups: Groups, wanted: Recipe) -> Counts:
    query = f"""
        WITH {HIDDEN}, readable AS (
            SELECT recipe, documents, chunks FROM kp.recipes WHERE library_id = %(library_id)s
            UNION ALL SELECT recipe, -sum(current), -sum(chunks) FROM hidden GROUP BY recipe HAVING sum(current) > 0
        )
        SELECT %(documents)s AS documents, coalesce(sum(documents) FILTER (WHERE NOT recipe <@ %(wanted)s), 0) AS stale,
            (
                SELECT count(*) FROM kp.tasks WHERE is_owed AND kind = 'text' AND library_id = %(library_id)s
                  AND state IN ('pending', 'processing')
                  AND (%(groups)s::text[] IS NULL OR (SELECT {READABLE} FROM kp.documents WHERE id = document_id))
            ) AS queued,
            CASE WHEN bool_or(documents < 0) THEN
                coalesce(sum(chunks) FILTER (WHERE NOT recipe @> '{{"index": "withdrawn"}}'), 0)
            END AS chunks
        FROM readable
    """
    listing = DocumentQuery(library_id, groups)
    parameters = listing.parameters() | {"wanted": jsonb(wanted), "documents": length(db, listing)}
    return all_of(Counts, db.execute(query, parameters, prepare=False))[0]


def gaps(db: Db, library: str, groups: Groups) -> Gaps:
    query = """
        SELECT count(*) FILTER (WHERE awaits_masking) AS awaiting_masking,
            coalesce(sum(jsonb_array_length(unread_pages)), 0) AS unread_pages,
            coalesce(bool_and(recipe @> '{"ocr": true}') FILTER (WHERE unread_pages <> '[]'), false) AS ocr_ran
        FROM kp.document_states WHERE library = %s AND kp.may_read(readers, %s::text[])
          AND is_current AND (recipe @> '{"index": "withdrawn"}' OR summary -> 'unread_pages' <> '[]')
    """
    return all_of(Gaps, db.execute(query, [library, as_parameter(groups)]))[0]
