"""Reads what a citation needs beside its text: the parts of its chunk, and its document's address."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from knowledge_pipeline.document import BlockPart
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import adapter, all_of


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a document came from. `stated` is the address in the file. `base_url` and `prefix` are its source's."""

    id: int
    name: str
    generation_id: int | None
    is_masked: bool
    stated: str | None
    base_url: str | None
    prefix: str | None


def origins(db: Db, document_ids: Collection[int]) -> dict[int, Origin]:
    query = """
        SELECT d.id, d.name, l.active_generation_id AS generation_id, l.settings @> '{"pii_mask": true}' AS is_masked,
            d.summary ->> 'url' AS stated, s.options ->> 'base_url' AS base_url, s.options ->> 'prefix' AS prefix
        FROM kp.documents d JOIN kp.libraries l ON l.id = d.library_id
        LEFT JOIN LATERAL (
            SELECT options FROM kp.sources s
            WHERE s.library_id = l.id AND options ->> 'base_url' <> '' AND EXISTS (
                SELECT FROM kp.seen_files f
                WHERE f.library_id = l.id AND f.origin = 'source:' || s.id AND f.uri = d.source
                  AND f.name IN (d.name, substring(d.name, '(?i)^(.*?\\.zip)/'))
            ) ORDER BY s.id LIMIT 1
        ) s ON true
        WHERE d.id = ANY(%s)
    """
    return {origin.id: origin for origin in all_of(Origin, db.execute(query, [list(document_ids)]))}


def parts_of(db: Db, chunks: Sequence[tuple[int | None, str]]) -> dict[str, tuple[BlockPart, ...]]:
    """Return the parts of each chunk, which is given by its generation and its id."""
    query = """
        SELECT id::text, parts FROM kp.chunks
        WHERE (generation_id, id) IN (SELECT * FROM unnest(%s::bigint[], %s::uuid[]))
    """
    rows = db.execute(query, [[generation for generation, _ in chunks], [chunk for _, chunk in chunks]])
    return {row["id"]: adapter(tuple[BlockPart, ...]).validate_python(row["parts"]) for row in rows}


def children(db: Db, generation_id: int | None, document_id: int, parent_text: str) -> list[str]:
    """Return the ids of the chunks of one parent that have links."""
    query = """
        SELECT id::text FROM kp.chunks
        WHERE document_id = %s AND generation_id = %s AND parent_text = %s AND parts @? '$[*].links[0]' ORDER BY ordinal
    """
    return [row["id"] for row in db.execute(query, [document_id, generation_id, parent_text])]
