"""Work that meets a passing fault comes back by itself, and holds nothing else up."""

from datetime import timedelta

import pytest

from knowledge_pipeline import endpoint
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.ingest.queue.breaker import FAILURES_IN_A_ROW
from knowledge_pipeline.retries import ATTEMPTS, DOCUMENT_BACKOFF
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline_tests.installation import offer, prose, put, rows, with_settings, work_off
from knowledge_pipeline_tests.llm_servers import Reply


@pytest.fixture(autouse=True)
def no_pause_between_requests(monkeypatch):
    monkeypatch.setattr(endpoint, "PAUSE_SECONDS", 0)


def delay(store):
    [row] = rows(store, "SELECT retry_at - now() AS delay FROM kp.tasks")
    return row["delay"]


def tick(store, later=timedelta(0)):
    """Move the tasks' clock on, and do what the sensor would."""
    rows(
        store,
        "UPDATE kp.tasks SET retry_at = retry_at - %s, failing_since = failing_since - %s RETURNING 1",
        later,
        later,
    )
    with store.transaction() as db:
        tasks.revive_due(db, "text")
    return work_off(store)


def fail_in_a_run(store, embedding_server, status=503):
    embedding_server.status = status
    offer(store, {"a.md": prose("pump", 1)})
    for _ in range(ATTEMPTS):
        work_off(store)


@pytest.mark.parametrize("status", [429, 503])
def test_a_failed_document_comes_back_when_its_delay_has_passed(store, quick_library, embedding_server, status):
    fail_in_a_run(store, embedding_server, status)
    [document] = quick_library.documents()
    assert (document.status, document.retry_at is not None) == ("failed", True)
    embedding_server.status = 200
    rows(store, "UPDATE kp.tasks SET retry_at = retry_at + interval '1 hour' RETURNING 1")
    assert tick(store) == []
    tick(store, delay(store))
    assert [(each.status, each.error, each.retry_at) for each in quick_library.documents()] == [("ready", None, None)]


def test_the_delays_grow_and_end_after_a_day(store, quick_library, embedding_server):
    fail_in_a_run(store, embedding_server)
    delays = []
    while (next_delay := delay(store)) is not None:
        delays.append(next_delay)
        assert tick(store, next_delay)[-1].is_final  # one attempt each time
    seconds = [delay.total_seconds() for delay in delays]
    assert seconds[0] <= DOCUMENT_BACKOFF.shortest < seconds[3] < seconds[5] < max(seconds) <= DOCUMENT_BACKOFF.longest
    assert timedelta(hours=23) < sum(delays, timedelta()) < timedelta(hours=25)
    assert quick_library.documents()[0].status == "failed"


def test_a_lasting_fault_and_a_deleted_document_do_not_come_back(store, quick_library, embedding_server):
    fail_in_a_run(store, embedding_server)
    quick_library.delete("a.md")
    embedding_server.status = 401
    put(store, {"b.md": prose("valve", 1)})
    assert tick(store, timedelta(hours=2)) == []


def test_a_fallback_for_a_passing_reason_comes_back_too(store, quick_library, canned_llm, monkeypatch):
    store = with_settings(monkeypatch, **canned_llm.env)
    quick_library.configure(chunk_strategy="contextual")
    canned_llm.default = Reply(status=429)
    put(store, {"a.md": prose("pump", 1)})
    canned_llm.default = "It concerns the waterworks."
    tick(store, delay(store))
    assert [(each.chunk_strategy, each.retry_at) for each in quick_library.documents()] == [("contextual", None)]


def test_a_run_stops_asking_an_endpoint_that_is_down_and_serves_other_libraries(store, quick_library, embedding_server):
    Library(store, "other").configure(embedding_profile=embedding_server.profile(model="another"), ocr=False)
    offer(store, {f"{number}.md": prose(f"pump{number}", 1) for number in range(12)})
    offer(store, {"z.md": prose("valve", 1)}, "other")
    embedding_server.refuses = lambda request: request["model"] != "another"
    work_off(store)
    asked = {request["input"][0] for request in embedding_server.requests if request["model"] != "another"}
    assert len(asked) == FAILURES_IN_A_ROW + 1
    assert {(each.status, each.error.code) for each in quick_library.documents()} == {("pending", "embedding_failed")}
    assert Library(store, "other").documents()[0].status == "ready"


def test_documents_that_the_endpoint_chokes_on_do_not_stop_the_others(store, quick_library, embedding_server):
    offer(store, {**{f"{number}.md": prose(f"poison{number}", 1) for number in range(4)}, "z.md": prose("valve", 1)})
    embedding_server.refuses = lambda request: "poison" in request["input"][0]
    work_off(store)
    assert [each.status for each in quick_library.documents()] == ["pending"] * 4 + ["ready"]
