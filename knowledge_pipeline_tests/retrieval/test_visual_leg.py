from uuid import UUID

import numpy as np
import pytest

from benchmarks.search import VISUAL_MODEL, SyntheticScans, add_scans
from knowledge_pipeline.embedding.visual import max_sim
from knowledge_pipeline.retrieval.candidates import visual_scores
from knowledge_pipeline.retrieval.query import Query
from knowledge_pipeline.retrieval.search import search
from knowledge_pipeline.settings import SearchSettings
from knowledge_pipeline.store.catalog import libraries
from knowledge_pipeline.store.catalog.workspaces import Binding
from knowledge_pipeline.store.indexing import generations
from knowledge_pipeline.store.search.filters import Filter
from knowledge_pipeline_tests.retrieval.libraries import new_library, shelve


def test_the_shortlist_and_exact_max_sim_agree_with_a_scan_of_all_pages(store):
    scans = SyntheticScans(subjects=4)
    pages, queries = zip(*(scans.page_and_query() for _ in range(200)), strict=True)
    recalls = []
    with store.transaction() as db:
        generation = new_library(db, "scans", 1)
        ids = add_scans(db, generation, "book.pdf", pages)
        for tokens in queries[:12]:
            exact = {page: max_sim(tokens, patches) for page, patches in zip(ids, pages, strict=True)}
            found = visual_scores(db, generation.library_id, VISUAL_MODEL, tokens, Filter(), 10)
            assert len(found) == 50
            assert found == pytest.approx({page: exact[page] for page in found}, abs=0.005)  # stored as halves
            assert max(found, key=found.get) == max(exact, key=exact.get)
            recalls.append(np.mean([page in found for page in sorted(exact, key=exact.get)[-10:]]))
    assert np.mean(recalls) >= 0.95


def test_a_scan_page_is_cited_joins_the_fused_list_and_obeys_filters(store, embedding_server, monkeypatch):
    scans = SyntheticScans()
    pages, queries = zip(*(scans.page_and_query() for _ in range(4)), strict=True)
    shelve(store, "mixed", embedding_server.profile(), ["The pump is primed.", "Gates open at nine."])
    with store.transaction() as db:
        generation = generations.get(db, libraries.get(db, "mixed").active_generation_id)
        ids = add_scans(db, generation, "book.pdf", pages[:3])
        add_scans(db, generation, "other.pdf", pages[3:])
    monkeypatch.setattr(Query, "patches", lambda query, model: queries[1])

    def hits(mode, **keep):
        query = Query("pump", store)
        return search(store, [Binding("mixed")], query, SearchSettings(mode=mode), Filter(**keep)).hits

    best = hits("visual")[0]
    assert (best.document_name, best.page_from, best.boxes[0].page, UUID(best.chunk_id)) == ("book.pdf", 2, 2, ids[1])
    assert best.score == best.visual_score
    assert [hit.content or hit.chunk_id for hit in hits("hybrid")[:2]] == ["The pump is primed.", best.chunk_id]
    assert [hit.document_name for hit in hits("visual", documents=["other.pdf"])] == ["other.pdf"]
    assert {hit.chunk_type for hit in hits("hybrid", chunk_types=["text"])} == {"text"}
    assert {hit.chunk_type for hit in hits("hybrid", chunk_types=["scan"])} == {"scan"}
