"""Lists and counts a library's documents for a caller, who sees only those that the caller's groups may read."""

from collections.abc import Sequence
from dataclasses import dataclass

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.documents import Recipe
from knowledge_pipeline.store.readers import Groups, as_parameter
from knowledge_pipeline.store.rows import all_of, column, jsonb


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


def document_ids(
    db: Db, library_id: int, groups: Groups, all_versions: bool, name_part: str, live_only: bool
) -> list[int]:
    """Return each name's newest version, or every version, for the names that contain `name_part` in any case."""
    query = """
        SELECT id FROM kp.document_states
        WHERE library_id = %s AND (%s OR is_newest) AND strpos(lower(name), lower(%s)) > 0
          AND (retired_at IS NULL OR NOT %s) AND kp.may_read(readers, %s::text[])
        ORDER BY name, version
    """
    return column(db.execute(query, [library_id, all_versions, name_part, live_only, as_parameter(groups)]))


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


def answering_versions(db: Db, name_ids: Sequence[int], groups: Groups) -> dict[int, int]:
    """Return the number of the version that answers searches, for each of these names that has one."""
    query = """
        SELECT name_id, version FROM kp.documents
        WHERE name_id = ANY(%s) AND is_current AND kp.may_read(readers, %s::text[])
    """
    return {row["name_id"]: row["version"] for row in db.execute(query, [list(name_ids), as_parameter(groups)])}


def counts(db: Db, library_id: int, groups: Groups, wanted: Recipe) -> Counts:
    query = """
        SELECT count(DISTINCT name_id) FILTER (WHERE is_readable) AS documents,
            count(*) FILTER (WHERE is_readable AND is_current AND NOT recipe <@ %s) AS stale,
            count(*) FILTER (WHERE is_readable AND state IN ('pending', 'processing')) AS queued,
            CASE WHEN NOT bool_and(is_readable) THEN coalesce(sum((summary -> 'chunks')::integer) FILTER (
                WHERE is_readable AND is_current AND NOT recipe @> '{"index": "withdrawn"}'
            ), 0) END AS chunks
        FROM kp.documents JOIN kp.tasks ON document_id = id AND kind = 'text',
            kp.may_read(readers, %s::text[]) AS is_readable
        WHERE library_id = %s AND retired_at IS NULL
    """
    return all_of(Counts, db.execute(query, [jsonb(wanted), as_parameter(groups), library_id]))[0]


def gaps(db: Db, library: str, groups: Groups) -> Gaps:
    query = """
        SELECT count(*) FILTER (WHERE awaits_masking) AS awaiting_masking,
            coalesce(sum(jsonb_array_length(unread_pages)), 0) AS unread_pages,
            coalesce(bool_and(recipe @> '{"ocr": true}') FILTER (WHERE unread_pages <> '[]'), false) AS ocr_ran
        FROM kp.document_states WHERE library = %s AND kp.may_read(readers, %s::text[])
          AND is_current AND (recipe @> '{"index": "withdrawn"}' OR summary -> 'unread_pages' <> '[]')
    """
    return all_of(Gaps, db.execute(query, [library, as_parameter(groups)]))[0]
