"""The cache of dense vectors, by embedding profile and exact text. They are stored in half precision."""

from collections.abc import Mapping, Sequence
from weakref import WeakSet

import numpy as np
from numpy.typing import NDArray
from pgvector.psycopg import register_vector

from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import scalar

Vector = NDArray[np.float32]
_registered: WeakSet[Db] = WeakSet()


def with_vectors(db: Db) -> Db:
    """Register pgvector's types on a connection. This waits until needed, so that most commands skip NumPy."""
    if db not in _registered:
        register_vector(db)
        _registered.add(db)
    return db


def load(db: Db, profile: str, passages: Sequence[bytes]) -> dict[bytes, Vector]:
    query = "SELECT passage, embedding FROM kp.vectors WHERE profile = %s AND passage = ANY(%b)"
    rows = with_vectors(db).execute(query, [profile, list(passages)], binary=True)
    return {row["passage"]: row["embedding"].to_numpy().astype(np.float32) for row in rows}


def dimension(db: Db, profile: str) -> int | None:
    query = "SELECT vector_dims(embedding) FROM kp.vectors WHERE profile = %s LIMIT 1"
    found: int | None = scalar(db.execute(query, [profile]))
    return found


def as_stored(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    """Round vectors as saving does, so that a new vector equals its cached copy."""
    return vectors.astype(np.float16).astype(np.float32)


def save(db: Db, profile: str, name_id: int | None, vectors: Mapping[bytes, Vector]) -> None:
    # Rows are written in key order, so that two workers with passages in common cannot deadlock.
    rows = [(profile, passage, name_id, vectors[passage]) for passage in sorted(vectors)]
    query = """
        INSERT INTO kp.vectors VALUES (%s, %b, %s, %b)
        ON CONFLICT (profile, passage) DO UPDATE SET embedding = excluded.embedding
    """
    with_vectors(db).cursor().executemany(query, rows)
