"""A document that fails holds no library back, and a model that fails takes over no library."""

import pytest

from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline.reports.tables import build_report
from knowledge_pipeline_tests.ingest.test_backfill import refresh
from knowledge_pipeline_tests.installation import kp_here, prose, put, rows, work_off
from knowledge_pipeline_tests.server.service import browser_page, needs_chromium, open_as_owner

FILES = {"a.md": prose("pump"), "b.md": prose("valve"), "c.md": prose("tank")}


def spoil(store, name):
    """Lose a document's original and its parsed pages, so that it fails for good."""
    [row] = rows(store, "SELECT blob_sha FROM kp.documents WHERE name = %s AND is_current", name)
    rows(store, "DELETE FROM kp.artefacts WHERE blob_sha = %s RETURNING 1", row["blob_sha"])
    store.blobs.remove(row["blob_sha"])


def refresh_to_the_end(store):
    refresh(store)
    while work_off(store):
        pass


def first(library, query, mode):
    return library.search(query, mode=mode)[0].document_name


def state(store):
    info = library_info(store, "default")
    return info.index_model, info.failed_refreshes


@pytest.fixture
def moving(store, quick_library, embedding_server):
    put(store, FILES)
    quick_library.configure(embedding_profile=embedding_server.profile(model="another"))
    return quick_library


@pytest.mark.slow
def test_a_document_that_fails_moves_with_its_stored_chunks_and_is_named(store, moving):
    before = rows(store, "SELECT * FROM current_chunks ORDER BY chunk_id")
    spoil(store, "b.md")
    results = {each.name: each for each in moving.backfill()}

    assert state(store) == ("another", ("b.md",))
    assert (results["b.md"].status, results["b.md"].error.code) == ("failed", "blob_missing")
    assert results["b.md"].notes[0].startswith("kept_chunks")
    assert rows(store, "SELECT * FROM current_chunks ORDER BY chunk_id") == before
    assert [first(moving, "valve", mode) for mode in ("dense", "sparse")] == ["b.md"] * 2
    assert "b.md" in kp_here("library", "show").stdout
    assert build_report(store, "default").worst["name"].iloc[0] == "b.md"
    assert [flaw.fault for flaw in find_flaws(store)] == ["blob_missing"]

    put(store, {"b.md": FILES["b.md"]})
    assert (state(store)[1], moving.documents()[1].notes) == ((), ())
    assert library_info(store, "default").stale_strategy_docs == 0


@pytest.mark.slow
@needs_chromium
def test_the_inspector_names_a_document_whose_refresh_failed(store, moving, service):
    spoil(store, "b.md")
    refresh(store)
    with browser_page() as page:
        open_as_owner(service, page)
        assert page.locator(".facts").get_by_text("refresh failed").inner_text() == "refresh failed for b.md"


def test_a_document_that_the_new_model_refuses_is_still_found_by_its_words(store, moving, embedding_server):
    embedding_server.refuses = lambda request: request["model"] == "another" and "valve" in str(request["input"])
    refresh_to_the_end(store)
    assert state(store) == ("another", ("b.md",))
    assert [each.status for each in moving.documents()] == ["ready", "partial", "ready"]
    embedding_server.refuses = lambda request: False
    assert [first(moving, "valve", mode) for mode in ("hybrid", "sparse")] == ["b.md"] * 2
    assert find_flaws(store) == []

    refresh_to_the_end(store)
    assert (state(store)[1], first(moving, "valve", "dense")) == ((), "b.md")


@pytest.mark.parametrize("refused", ["", "log"], ids=["an outage", "only the documents"])
def test_a_model_that_encodes_no_document_takes_over_no_library(store, moving, embedding_server, refused):
    embedding_server.refuses = lambda request: request["model"] == "another" and refused in str(request["input"])
    refresh_to_the_end(store)
    assert state(store) == ("bag-of-words", tuple(FILES))
    assert first(moving, "valve", "dense") == "b.md"

    embedding_server.refuses = lambda request: False
    refresh_to_the_end(store)
    assert (state(store), first(moving, "valve", "dense"), find_flaws(store)) == (("another", ()), "b.md", [])


def test_a_document_that_fails_while_it_awaits_masking_stays_out_and_holds_nothing_back(store, moving):
    put(store, {"d.md": "Write to ann@example.org about the boiler."})
    moving.configure(pii_mask=True)
    spoil(store, "d.md")
    refresh_to_the_end(store)
    assert (state(store), moving.search("boiler", mode="sparse")) == (("another", ("d.md",)), [])
