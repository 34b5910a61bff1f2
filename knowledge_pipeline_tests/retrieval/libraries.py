"""Libraries made of ready entries, for tests in which parsing and encoding are not the point."""

import numpy as np

from knowledge_pipeline.analysis.terms import term_counts
from knowledge_pipeline.document import Chunk
from knowledge_pipeline.embedding.dense import dense_encoder, passage_key
from knowledge_pipeline.ingest.intake.names import chunk_ids
from knowledge_pipeline.ingest.versions.generations import generation_key
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.indexing import bulk
from knowledge_pipeline.store.indexing.index import IndexEntry


def unit(vectors):
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)


def new_library(db, name, dimension, **settings):
    settings = LibrarySettings(**settings)
    return bulk.create_library(db, name, settings, generation_key(settings), dimension)


def entries(document, chunks, vectors=None):
    """`chunks` may be plain texts."""
    chunks = [Chunk(chunk, 1, 1) if isinstance(chunk, str) else chunk for chunk in chunks]
    ids = chunk_ids("test", document, (chunk.content for chunk in chunks))
    vectors = np.ones((len(chunks), 1), np.float32) if vectors is None else vectors
    return [
        IndexEntry(chunk_id, chunk, passage_key(chunk.passage), vector, term_counts(chunk.indexed_text))
        for chunk_id, chunk, vector in zip(ids, chunks, vectors, strict=True)
    ]


def shelve(store, name, profile, chunks):
    """A library of one document, encoded by the profile."""
    chunks = [Chunk(chunk, 1, 1) if isinstance(chunk, str) else chunk for chunk in chunks]
    vectors = dense_encoder(profile, store.settings).encode([chunk.passage for chunk in chunks])
    with store.transaction() as db:
        generation = new_library(db, name, vectors.shape[1], embedding_profile=profile)
        bulk.add_document(db, generation, f"{name}.md", entries(name, chunks, vectors))


def scans_of(db, generation, method):
    """How often this connection has lately used the generation's index of that method."""
    query = """
        SELECT pg_stat_get_xact_numscans(indexrelid) AS scans FROM pg_index
        JOIN pg_class c ON c.oid = indexrelid JOIN pg_am a ON a.oid = relam
        WHERE indrelid = %s::regclass AND amname = %s
    """
    return db.execute(query, [generation.table.as_string(db), method]).fetchone()["scans"]
