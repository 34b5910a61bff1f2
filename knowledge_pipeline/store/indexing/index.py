"""Writes a document's chunks and search rows into a generation, and keeps the term statistics up to date."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from uuid import UUID

from pgvector import HalfVector
from psycopg import sql

from knowledge_pipeline.document import BlockPart, Box, Chunk
from knowledge_pipeline.store.caches.vectors import Vector, with_vectors
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing.context import Context, Placing, add_identity, clear
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.rows import all_of, jsonb

MAX_TERM_COUNT = 2**15 - 1
CHUNK_COLUMN_TYPES = (
    *("int8", "uuid", "int8", "int8", "int4"),
    *("text", "text", "text", "int4", "int4"),
    *("text", "jsonb", "jsonb", "jsonb", "bool", "text", "text"),
    *("text[]", "bool", "int8[]"),
)


@dataclass(frozen=True, slots=True)
class IndexEntry:
    """A chunk with its vector and term counts. `passage` is the vector's cache key."""

    id: UUID
    chunk: Chunk
    passage: bytes
    vector: Vector
    terms: Mapping[int, int]


@dataclass(frozen=True, slots=True)
class ChunkParts:
    """A stored chunk, and the blocks that it was cut from."""

    generation_id: int
    id: UUID
    parts: tuple[BlockPart, ...]


@dataclass(slots=True)
class StatisticsDelta:
    """A change to a generation's BM25 statistics: its row count, total length and document frequencies."""

    rows: int = 0
    length: int = 0
    frequencies: Counter[int] = field(default_factory=Counter)

    def add(self, other: "StatisticsDelta") -> None:
        self.rows += other.rows
        self.length += other.length
        self.frequencies.update(other.frequencies)


def replace_entries(
    db: Db,
    generation: Generation,
    name_id: int,
    document_id: int,
    entries: Sequence[IndexEntry],
    context: Context | None = None,
) -> None:
    """Replace a name's entries and update the statistics. An empty list removes the name from the generation."""
    update_statistics(db, generation, write_entries(db, generation, name_id, document_id, entries, context))


def write_entries(
    db: Db,
    generation: Generation,
    name_id: int,
    document_id: int,
    entries: Sequence[IndexEntry],
    context: Context | None,
) -> StatisticsDelta:
    """Replace a name's rows, and return the change that the caller must make to the statistics.

    Unchanged search rows are left alone, because inserting into the HNSW graph is the costly part.
    """
    db.execute("DELETE FROM kp.chunks WHERE generation_id = %s AND name_id = %s", [generation.id, name_id])
    clear(db, generation.id, name_id)
    if generation.dimension is None:
        return StatisticsDelta()
    context = context or Context({}, [Placing()] * len(entries))
    if entries:
        _copy_chunks(db, generation, name_id, document_id, list(zip(entries, context.placings, strict=True)))

    query = sql.SQL("SELECT chunk_id, passage, chunk_type, kind FROM {} WHERE name_id = %s").format(generation.table)
    stored = {tuple(row.values()) for row in db.execute(query, [name_id])}
    wanted = {(entry.id, entry.passage, entry.chunk.chunk_type, entry.chunk.kind): entry for entry in entries}
    query = sql.SQL("DELETE FROM {} WHERE chunk_id = ANY(%s) RETURNING term_ids, length").format(generation.table)
    removed = db.execute(query, [[identity[0] for identity in stored - wanted.keys()]]).fetchall()
    added = [entry for identity, entry in wanted.items() if identity not in stored]
    _copy_search_rows(db, generation, name_id, added)
    if entries:
        add_identity(db, generation, name_id, context.identity)

    frequencies = Counter(term for entry in added for term in entry.terms)
    frequencies.subtract(term for row in removed for term in row["term_ids"])
    length = sum(sum(entry.terms.values()) for entry in added) - sum(row["length"] for row in removed)
    return StatisticsDelta(len(added) - len(removed), length, frequencies)


def _copy_chunks(
    db: Db, generation: Generation, name_id: int, document_id: int, placed: Sequence[tuple[IndexEntry, Placing]]
) -> None:
    with db.cursor().copy("COPY kp.chunks FROM STDIN (FORMAT BINARY)") as copy:
        copy.set_types(CHUNK_COLUMN_TYPES)
        for ordinal, (entry, placing) in enumerate(placed):
            chunk = entry.chunk
            keys = (generation.id, entry.id, name_id, document_id, ordinal)
            citation = (chunk.chunk_type, chunk.content, chunk.section_title, chunk.page_from, chunk.page_to)
            structure = (chunk.parent_text, jsonb(chunk.table), jsonb(chunk.boxes), jsonb(chunk.parts), chunk.ocr)
            place = ([*placing.page_labels], placing.is_minor, [*placing.heading])
            copy.write_row((*keys, *citation, *structure, chunk.kind, chunk.preamble, *place))


def _copy_search_rows(db: Db, generation: Generation, name_id: int, entries: Sequence[IndexEntry]) -> None:
    with with_vectors(db).cursor().copy(sql.SQL("COPY {} FROM STDIN (FORMAT BINARY)").format(generation.table)) as copy:
        copy.set_types(["uuid", "int8", "int4", "text", "bytea", "int8[]", "int2[]", "halfvec", "text"])
        for entry in entries:
            chunk, vector = entry.chunk, HalfVector(entry.vector)
            keys = (entry.id, name_id, sum(entry.terms.values()), chunk.chunk_type, entry.passage)
            ids = sorted(entry.terms)  # scoring looks a term up by bisection
            counts = [min(entry.terms[term], MAX_TERM_COUNT) for term in ids]
            copy.write_row((*keys, ids, counts, vector, chunk.kind))


def update_statistics(db: Db, generation: Generation, change: StatisticsDelta) -> None:
    if generation.dimension is None:
        return
    # The generation's row is updated first. Its lock serializes publishers, so they cannot deadlock on shared terms.
    query = "UPDATE kp.generations SET row_count = row_count + %s, total_length = total_length + %s WHERE id = %s"
    db.execute(query, [change.rows, change.length, generation.id])
    changed = {term: shift for term, shift in change.frequencies.items() if shift}
    db.execute(
        """
        INSERT INTO kp.terms SELECT %s, * FROM unnest(%b::bigint[], %b::integer[])
        ON CONFLICT (generation_id, term_id) DO UPDATE SET row_count = terms.row_count + excluded.row_count
        """,
        [generation.id, list(changed), list(changed.values())],
    )
    if rarer := [term for term, shift in changed.items() if shift < 0]:
        query = "DELETE FROM kp.terms WHERE generation_id = %s AND term_id = ANY(%b::bigint[]) AND row_count = 0"
        db.execute(query, [generation.id, rarer])


def parts_by_chunk(db: Db, document_id: int) -> list[ChunkParts]:
    query = "SELECT generation_id, id, parts FROM kp.chunks WHERE document_id = %s"
    return all_of(ChunkParts, db.execute(query, [document_id]))


def set_boxes(db: Db, boxes: Mapping[ChunkParts, Sequence[Box]]) -> None:
    rows = [(jsonb(found), chunk.generation_id, chunk.id) for chunk, found in boxes.items()]
    db.cursor().executemany("UPDATE kp.chunks SET boxes = %s WHERE generation_id = %s AND id = %s", rows)
