from dataclasses import replace
from uuid import UUID

import numpy as np
import pytest

from knowledge_pipeline.document import Chunk
from knowledge_pipeline.retrieval.candidates import index_of
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.search import shortlist
from knowledge_pipeline.settings import EmbeddingProfile, SearchSettings
from knowledge_pipeline.store.indexing import bulk, generations
from knowledge_pipeline.store.indexing.index import IndexEntry
from knowledge_pipeline.store.search import legs
from knowledge_pipeline.store.search.filters import Filter, TagMatch
from knowledge_pipeline.store.search.legs import Rows
from knowledge_pipeline_tests.retrieval.libraries import entries, new_library, scans_of, unit


def test_a_filter_that_keeps_a_hundredth_of_50_000_chunks_still_gives_top_k(store):
    """What passes lies furthest from the query, where the graph never gets to."""
    vectors = unit(np.random.default_rng(0).normal(size=(50_000, 4)))
    vectors = vectors[np.argsort(vectors[:, 0])]
    towards = np.array([1, 0, 0, 0], np.float32)
    kinds = ["table"] * 500 + ["code"] * 19_500 + ["text"] * 30_000
    chunks = [Chunk(f"pump {n}", 1, 1, chunk_type=kind) for n, kind in enumerate(kinds)]
    terms = entries("", ["pump"])[0].terms
    held = [IndexEntry(UUID(int=n), chunks[n], b"", vector, terms) for n, vector in enumerate(vectors)]
    with store.transaction() as db:
        generation = new_library(db, "large", 4)
        with bulk.indexed_afterwards(db, generation, ["gin"]):
            # The nearest come first, or their position would count against them. The sparse leg takes the lowest ids.
            bulk.add_document(db, generation, "rare", held[499::-1], {"team": "rare"})
            bulk.add_document(db, generation, "usual", held[500:])
        # A thinner graph than the product's, which is quick to build.
        graph = "CREATE INDEX ON {} USING hnsw (embedding halfvec_ip_ops) WITH (m = 6, ef_construction = 12)"
        db.execute(graph.format(generation.table.as_string(db)))
        query = Query("pump", store)
        space = (EmbeddingProfile(), False)
        query.vectors[space, "pump"], query.unrelated[space] = towards, np.zeros((1, len(towards)))

        def found(keep, mode):
            hits = shortlist(db, [index_of(db, "large", keep)], query, SearchSettings(mode=mode, top_k=25)).hits
            return [UUID(hit.chunk_id).int for hit in hits]

        def nearest(rows):
            return sorted(rows, key=lambda n: -np.float16(vectors[n, 0]))[:25]

        for keep in (
            Filter(conditions=[[TagMatch("team", ("rare",))]]),
            Filter(documents=["rare"]),
            Filter(chunk_types=["table"]),
        ):
            assert found(keep, "dense") == nearest(range(500))
            assert len(set(found(keep, "hybrid")) & set(nearest(range(500)))) >= 20  # context moves the last few
            assert len(set(found(keep, "hybrid")) & set(range(500))) == 25
            assert found(keep, "sparse") == list(range(25))
        # Too many to scan at once, so the graph is tried first, and gives up.
        before = scans_of(db, generation, "hnsw")
        assert found(Filter(chunk_types=["code"]), "dense") == nearest(range(500, 20_000))
        assert scans_of(db, generation, "hnsw") == before + 1
        assert min(found(Filter(), "dense")) > 49_900


@pytest.mark.parametrize("dimension", [384, 2_560, 4_096])
def test_vectors_of_any_length_are_found_through_their_index_with_exact_scores(store, monkeypatch, dimension):
    monkeypatch.setattr(legs, "EXACT_ROWS", 100)
    draw = np.random.default_rng(dimension)
    vectors = unit(draw.normal(size=(301, 16)) @ draw.normal(size=(16, dimension)))
    query, held = vectors[0], entries("d", [f"chunk {n}" for n in range(300)], vectors[1:])
    with store.transaction() as db:
        generation = new_library(db, "wide", dimension)
        with bulk.indexed_afterwards(db, generation):
            bulk.add_document(db, generation, "d", held)
        found = Rows(generations.get(db, generation.id)).dense(db, query, 10)
        assert scans_of(db, generation, "hnsw") == 1
    nearest = sorted(held, key=lambda entry: -entry.vector @ query)[:10]
    assert list(found) == [entry.id for entry in nearest]
    assert list(found.values()) == pytest.approx(
        [entry.vector @ query for entry in nearest], abs=2e-4
    )  # half precision


@pytest.mark.parametrize(("rows", "candidates"), [(50_000, "200"), (300_000, "600"), (5_000_000, "1000")])
def test_a_larger_graph_is_searched_more_widely(store, rows, candidates):
    vectors = unit(np.random.default_rng(0).normal(size=(3, 4)))
    with store.transaction() as db:
        generation = new_library(db, "large", 4)
        bulk.add_document(db, generation, "d", entries("d", ["a", "b", "c"], vectors))
        assert len(Rows(replace(generation, row_count=rows)).dense(db, vectors[0], 2)) == 2
        assert db.execute("SHOW hnsw.ef_search").fetchone() == {"hnsw.ef_search": candidates}
