"""Reads a document's chunks back from the index, so that they can be published again without its original."""

from dataclasses import dataclass
from uuid import UUID

import numpy as np
from psycopg import sql

from knowledge_pipeline.document import Chunk
from knowledge_pipeline.store.caches.vectors import Vector, with_vectors
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.indexing.generations import Generation
from knowledge_pipeline.store.rows import adapter, column


@dataclass(frozen=True, slots=True)
class StoredChunk:
    id: UUID
    chunk: Chunk
    page_labels: tuple[str | None, ...]
    is_minor: bool


def document_ids(db: Db, generation: Generation) -> list[int]:
    query = "SELECT DISTINCT document_id FROM kp.chunks WHERE generation_id = %s ORDER BY 1"
    return column(db.execute(query, [generation.id]))


def load(db: Db, generation_id: int | None, document_id: int) -> list[StoredChunk]:
    query = "SELECT * FROM kp.chunks WHERE document_id = %s AND generation_id = %s ORDER BY ordinal"
    return [
        StoredChunk(
            row["id"],
            adapter(Chunk).validate_python(row | {"table": row["table_json"], "preamble": row["preamble"] or ""}),
            tuple(row["page_labels"] or ()),
            row["is_minor"],
        )
        for row in db.execute(query, [document_id, generation_id])
    ]


def vectors(db: Db, generation: Generation, name_id: int) -> dict[UUID, tuple[bytes, Vector]]:
    """Return the key and the vector of each of a name's chunks."""
    query = sql.SQL("SELECT chunk_id, passage, embedding FROM {} WHERE name_id = %s").format(generation.table)
    rows = with_vectors(db).execute(query, [name_id], binary=True)
    return {row["chunk_id"]: (row["passage"], row["embedding"].to_numpy().astype(np.float32)) for row in rows}


def sample(db: Db, generation: Generation, count: int) -> list[tuple[str, bytes, Vector]]:
    """Return the encoded text, cache key and vector of some chunks. Ids are hashes, so the sample is random."""
    query = sql.SQL(
        """
        SELECT concat_ws(E'\\n', nullif(c.preamble, ''), c.content) AS text, s.passage, s.embedding
        FROM (SELECT * FROM {} ORDER BY chunk_id LIMIT %s) s
        JOIN kp.chunks c ON c.id = s.chunk_id AND c.generation_id = %s
        """
    )
    rows = with_vectors(db).execute(query.format(generation.table), [count, generation.id], binary=True)
    return [(row["text"], row["passage"], row["embedding"].to_numpy().astype(np.float32)) for row in rows]
