"""What a load balancer, a monitor and a careless client meet."""

import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.server import throttling
from knowledge_pipeline.settings import load_settings
from knowledge_pipeline_tests.installation import PATIENCE_SECONDS, free_port, offer, put, rows, with_settings
from knowledge_pipeline_tests.llm_servers import Reply
from knowledge_pipeline_tests.server.service import KB, refusal, serving


def test_a_server_without_its_store_is_alive_but_not_ready(service, monkeypatch):
    assert service.client().get("/ready").status_code == 200
    with serving(with_settings(monkeypatch, KP_DATABASE_URL=f"postgresql://kp@127.0.0.1:{free_port()}/kb")) as cut_off:
        alive, ready = map(cut_off.client().get, ("/health", "/ready"))
    assert (alive.status_code, ready.status_code, "127.0.0.1" in ready.text) == (200, 503, False)


def test_metrics_give_the_owner_the_backlog_failures_throughput_and_latency(service, quick_library):
    def figures():
        families = text_string_to_metric_families(service.owner().get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return {each.name: each.value for each in samples if each.labels in ({}, {"kind": "text"})}

    before = figures()
    put(service.store, {"a.md": "Tides.", "b.md": "Buoys.", "c.md": "Quays.", "bad.pdf": "%PDF-1.7\nbroken"})
    offer(service.store, {"d.md": "Docks.", "e.md": "Locks."})
    rows(service.store, "UPDATE kp.tasks SET since = since - interval '1 h' WHERE is_owed RETURNING 1")
    service.reader().post(f"{KB}/search", json={"query": "tides"})
    now = figures()
    assert (now["kp_backlog_documents"], now["kp_failed_documents"]) == (2, 1)
    assert (before["kp_backlog_oldest_seconds"], now["kp_backlog_oldest_seconds"] >= 3_600) == (0, True)
    assert now["kp_finished_documents_per_second"] == pytest.approx(3 / 300)
    assert now["kp_search_seconds_count"] == before["kp_search_seconds_count"] + 1
    quick_library.delete("bad.pdf")
    assert figures()["kp_failed_documents"] == 0
    assert service.writer().get("/metrics").status_code == 403


def test_a_token_over_its_rate_is_told_how_long_to_wait_and_others_go_on(quick_library, monkeypatch):
    with serving(with_settings(monkeypatch, KP_RATE_LIMIT=3)) as service:
        busy, other, owner = service.reader(), service.reader(), service.owner()
        *allowed, refused = (busy.get(KB) for _ in range(4))
        assert {reply.status_code for reply in (*allowed, other.get(KB), *(owner.get(KB) for _ in range(4)))} == {200}
    assert (refusal(refused), refused.json()["error"]["retryable"]) == ((429, "limit_exceeded"), True)
    assert 1 <= int(refused.headers["Retry-After"]) <= 60


@pytest.mark.parametrize("sent", ["", "GET /health HTTP/1.1\r\nHo", "POST {}\r\nContent-Length: 99\r\n\r\n{{"])
def test_a_connection_that_stalls_is_closed(service, monkeypatch, sent):
    monkeypatch.setattr(throttling, "STALL_SECONDS", 0.2)
    with socket.create_connection(("127.0.0.1", service.port), PATIENCE_SECONDS) as client:
        client.sendall(sent.format(f"{KB}/search HTTP/1.1\r\nAuthorization: Bearer {service.secret}").encode())
        assert client.recv(1) == b""


def test_a_slow_answer_is_no_stall(quick_library, canned_llm, monkeypatch):
    monkeypatch.setattr(throttling, "STALL_SECONDS", 0.5)
    canned_llm.default = Reply("tides", delay=1.5)
    with serving(with_settings(monkeypatch, **canned_llm.env)) as service:
        assert service.owner().post(f"{KB}/search", json={"query": "Tides?", "rewrite": True}).status_code == 200
    assert canned_llm.requests


def test_a_short_secret_for_the_owner_is_refused_and_not_repeated(monkeypatch):
    monkeypatch.setenv("KP_OWNER_SECRET", "hunter2")
    with pytest.raises(UsageError, match="owner_secret: give 32 or more") as caught:
        load_settings()
    assert "hunter2" not in caught.value.message
