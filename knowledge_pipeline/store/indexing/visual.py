"""Stores scan pages' multi-vectors. Pages are saved one by one, and a document's pages are published together."""

from collections.abc import Mapping, Sequence
from uuid import UUID

import numpy as np
from pgvector import HalfVector

from knowledge_pipeline.store.caches.vectors import Vector, with_vectors
from knowledge_pipeline.store.catalog.documents import DocumentRow
from knowledge_pipeline.store.database import Db
from knowledge_pipeline.store.rows import column

POOLED_VECTORS = 32  # a page has about 900 patches
POOLING_ROUNDS = 8
ARRAY_HEADER_BYTES, ELEMENT_HEADER_HALVES = 20, 4  # Postgres's binary format for a halfvec[]


def saved_pages(db: Db, blob_sha: str, model: str) -> set[int]:
    query = "SELECT page FROM kp.page_vectors WHERE blob_sha = %s AND model = %s"
    return set(column(db.execute(query, [blob_sha, model])))


def save_page(db: Db, blob_sha: str, model: str, page: int, patches: Vector) -> None:
    query = """
        INSERT INTO kp.page_vectors VALUES (%s, %s, %s, %b, %b)
        ON CONFLICT (blob_sha, model, page) DO UPDATE SET patches = excluded.patches, pooled = excluded.pooled
    """
    with_vectors(db).execute(
        query, [blob_sha, model, page, half_vectors(patches), half_vectors(_cluster_patches(patches))]
    )


def publish(db: Db, document: DocumentRow, model: str, ids: Mapping[int, UUID]) -> None:
    withdraw(db, document.name_id)
    place = (document.library_id, document.name_id, document.id, document.blob_sha, model)
    rows = [(page_id, *place, page) for page, page_id in ids.items()]
    db.cursor().executemany("INSERT INTO kp.visual_pages VALUES (%s, %s, %s, %s, %s, %s, %s)", rows)


def withdraw(db: Db, name_id: int) -> None:
    db.execute("DELETE FROM kp.visual_pages WHERE name_id = %s", [name_id])


def models(db: Db, library_id: int) -> list[str]:
    """Return the models that a library's searchable pages were encoded with."""
    return column(db.execute("SELECT DISTINCT model FROM kp.visual_pages WHERE library_id = %s", [library_id]))


def patches(db: Db, ids: Sequence[UUID]) -> dict[UUID, Vector]:
    """Load pages' patches as raw bytes, since an object for each of 900 patches would take longer than the search."""
    query = """
        SELECT id, cardinality(patches) AS count, array_send(patches) AS sent
        FROM kp.visual_pages JOIN kp.page_vectors USING (blob_sha, model, page) WHERE id = ANY(%s)
    """
    return {row["id"]: _matrix(row["sent"], row["count"]) for row in db.execute(query, [list(ids)], binary=True)}


def _matrix(sent: bytes, count: int) -> Vector:
    halves = np.frombuffer(sent, dtype=">f2", offset=ARRAY_HEADER_BYTES).reshape(count, -1)
    return halves[:, ELEMENT_HEADER_HALVES:].astype(np.float32)


def half_vectors(matrix: Vector) -> list[HalfVector]:
    return [HalfVector(row) for row in matrix]


def _cluster_patches(patches: Vector) -> Vector:
    """Cluster a page's patches by spherical k-means. MaxSim over the centres is close to MaxSim over all patches."""
    centres = patches[:: max(1, len(patches) // POOLED_VECTORS)][:POOLED_VECTORS]
    for _ in range(POOLING_ROUNDS):
        nearest = (patches @ centres.T).argmax(axis=1)
        sums = np.array([patches[nearest == centre].sum(axis=0) for centre in np.unique(nearest)])
        centres = sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)
    return centres
