import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.ingest.queue.attempts import work_on
from knowledge_pipeline.ingest.queue.runs import Run
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.store.queue.leases import lease
from knowledge_pipeline_tests.installation import pdf_of, prose, put, with_settings, work_off, write

pytestmark = pytest.mark.slow


@pytest.fixture
def seeing(quick_library, visual_model, monkeypatch):
    """A store and its library with `visual=true`, on a real colpali-engine model."""
    store = with_settings(monkeypatch, KP_VISUAL_MODEL=visual_model)
    quick_library.configure(visual=True)
    return store, Library(store, "default")


def statuses(library):
    return [document.status for document in library.documents()]


def test_without_visual_a_scan_is_ready_at_once_with_a_note(store, quick_library):
    put(store, {"scan.pdf": pdf_of(None, None)})
    [document] = quick_library.documents()
    assert (document.status, document.chunks, document.scan_pages) == ("ready", 0, (1, 2))
    assert document.unread_pages == (1, 2)
    assert any("cannot be found" in note and "ocr=true" in note for note in document.notes)


def test_a_pure_scan_is_pending_and_the_old_version_answers_until_its_pages_have_vectors(seeing):
    store, library = seeing
    put(store, {"ledger.pdf": pdf_of(prose("pump", 1))})
    put(store, {"ledger.pdf": pdf_of(None, None)})
    assert (statuses(library), [hit.version for hit in library.search("pump")]) == (["pending"], [1])

    work_off(store, "visual")
    assert (statuses(library), library.documents()[0].unread_pages) == (["ready"], ())
    hits = library.search("pump")
    assert sorted((hit.version, hit.page_from, hit.boxes[0].page) for hit in hits) == [(2, 1, 1), (2, 2, 2)]


def test_a_mixed_document_is_partial_meanwhile_and_its_scan_joins_the_fused_list(seeing):
    store, library = seeing
    put(store, {"mixed.pdf": pdf_of(prose("pump", 1), None)})
    assert (statuses(library), [hit.page_from for hit in library.search("pump")]) == (["partial"], [1])
    work_off(store, "visual")
    assert statuses(library) == ["ready"]
    assert {(hit.page_from, hit.chunk_type) for hit in library.search("pump")} == {(1, "text"), (2, "scan")}
    assert [hit.page_from for hit in library.search("pump", mode="visual")] == [2]

    library.configure(chunk_size=200)
    request_refresh(store, "default")
    work_off(store)
    assert (statuses(library), len(library.search("pump", mode="visual"))) == (["ready"], 1)
    library.delete("mixed.pdf")
    assert library.search("pump") == []


def test_too_many_scan_pages_fail_a_pure_scan_and_leave_a_mixed_document_partial(seeing, tmp_path):
    _, library = seeing
    library.configure(max_scan_pages=1)
    files = {"mixed.pdf": pdf_of(prose("pump", 1), None, None), "scan.pdf": pdf_of(None, None)}
    results = library.ingest(write(tmp_path / "in", files))
    assert [(r.status, r.error.code, r.error.retryable) for r in results] == [
        ("partial", "too_many_scan_pages", False),
        ("failed", "too_many_scan_pages", False),
    ]
    library.configure(max_scan_pages=2)
    assert [(result.status, result.error) for result in library.backfill()] == [("ready", None)] * 2


def test_an_interrupted_scan_resumes_with_the_pages_that_it_lacks(seeing):
    store, library = seeing
    put(store, {"scan.pdf": pdf_of(None, None, None)})

    def interrupt(progress):
        if progress.done == 2:
            raise KeyboardInterrupt

    with lease(store, "first") as lease_token, pytest.raises(KeyboardInterrupt):
        list(
            work_on(
                Run(store, lease_token, ["visual_embeddings"], on_progress=interrupt), "visual", "default/scan.pdf@v1"
            )
        )
    assert library.search("ledger") == []
    facts = work_off(store, "visual")[0].report.facts
    assert (facts["encoded"], facts["reused"], statuses(library)) == (2, 1, ["ready"])


def test_turning_visual_off_releases_a_scan_that_was_waiting(seeing):
    store, library = seeing
    put(store, {"scan.pdf": pdf_of(None)})
    library.configure(visual=False)
    work_off(store, "visual")
    work_off(store)
    assert statuses(library) == ["ready"]


def test_with_ocr_a_scan_is_found_by_its_words(store, quick_library):
    put(store, {"mixed.pdf": pdf_of(prose("pump", 1), None)})
    assert quick_library.search("ledger", mode="sparse") == []
    quick_library.configure(ocr=True)
    request_refresh(store, "default")
    work_off(store)
    [hit] = quick_library.search("ledger", mode="sparse")
    assert (hit.page_to, hit.ocr, hit.boxes[-1].page) == (2, True, 2)
