import json
import logging
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dagster as dg
import pytest

from knowledge_pipeline import build_defs
from knowledge_pipeline.defs.names import OUR_RUN, Names
from knowledge_pipeline.defs.runs import end_orphans
from knowledge_pipeline.hosting.commands import QUIET
from knowledge_pipeline.reports import webhook
from knowledge_pipeline_tests.defs.ui import evaluate, run_job, run_requested
from knowledge_pipeline_tests.installation import KP, eventually, free_port, offer, prose, put, rows, write

SECRET = "s3cr3t-token"
NO_SUCH_LIBRARY = {"ops": {"queue_stale_documents": {"config": {"library": "absent"}}}}


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if (status := self.server.statuses.pop(0) if self.server.statuses else 204) == "stall":
            self.rfile.read()  # until the client gives up
            return
        self.send_response(status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hook(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.notices, server.statuses = [], []
        server.url = f"http://127.0.0.1:{server.server_port}/{SECRET}"
        monkeypatch.setenv("KP_WEBHOOK_URL", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def tick(instance):
    """The sensor, already started, as the daemon would evaluate it."""
    defs, cursors = build_defs(), [None]
    sensor = defs.resolve_sensor_def("failure_webhook")
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING

    def tick():
        with dg.build_sensor_context(instance, cursors[-1], definitions=defs, resources=defs.resources) as context:
            result = sensor.evaluate_tick(context)
        cursors.append(result.cursor)
        return result

    tick()
    return tick


def test_a_failed_ingest_is_posted_once_with_only_the_documents_that_failed(
    quick_library, embedding_server, hook, tick, tmp_path
):
    embedding_server.fail_next(3, 503)  # the first attempt at a.md fails, and its second succeeds
    quick_library.ingest(write(tmp_path / "in", {"a.md": prose("pump"), "坏, <!here>@v2.json": "{not json"}))
    tick()
    tick()

    [notice] = hook.notices
    [document] = notice["documents"]
    assert (notice["event"], notice["run"]["job"]) == ("run_failed", "index_documents")
    assert document.items() >= {"library": "default", "name": "坏, <!here>@v2.json", "version": 1}.items()
    assert document["error"]["code"] == "corrupt"
    assert document["error"]["message"] in notice["run"]["error"]
    assert "corrupt" in notice["text"]
    assert "<" not in notice["text"]


def test_a_run_that_died_is_posted_with_the_documents_that_it_had_not_finished(
    store, quick_library, embedding_server, instance, hook, tick, tmp_path
):
    put(store, {"known.md": prose("pump")})  # so that a.md needs no encoding
    embedding_server.stall()
    folder = write(tmp_path / "in", {"a.md": prose("pump"), "b.md": prose("valve"), "c.md": prose("tank")})
    with subprocess.Popen([KP, "ingest", folder], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as command:
        eventually(lambda: embedding_server.stalled.is_set() or command.poll() is not None)
        command.kill()
    embedding_server.resume()
    [run_id] = eventually(lambda: end_orphans(instance, store, Names()))
    tick()

    [notice] = hook.notices
    causes = [(document["name"], document["error"]["code"]) for document in notice["documents"]]
    assert causes == [("b.md", "run_killed"), ("c.md", "run_killed")]
    assert notice["run"]["id"] == run_id
    assert "died" in notice["run"]["error"]


def test_only_our_own_runs_are_posted_and_only_while_there_is_a_url(instance, hook, tick, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delenv("KP_WEBHOOK_URL")
        run_job(instance, "refresh_library", NO_SUCH_LIBRARY)
        tick()

    @dg.asset
    def theirs():
        raise ValueError

    dg.materialize([theirs], QUIET, instance, raise_on_error=False)
    prefixed = build_defs("kb").resolve_job_def("kb_check_settings")
    instance.report_run_failed(instance.create_run_for_job(prefixed, tags=prefixed.run_tags))
    ours = run_job(instance, "refresh_library", NO_SUCH_LIBRARY)
    for _ in range(3):
        tick()

    [notice] = hook.notices
    assert (notice["run"]["id"], notice["documents"]) == (ours.run_id, [])
    assert "there is no library 'absent'" in notice["text"]


def test_a_notice_that_is_refused_is_recorded_in_the_run_without_the_url(instance, hook, tick, caplog):
    hook.statuses = [404]
    run = run_job(instance, "refresh_library", NO_SUCH_LIBRARY)
    with caplog.at_level(logging.DEBUG):
        skipped = tick().skip_message

    log = [entry.message or entry.dagster_event.message for entry in instance.all_logs(run.run_id)]
    assert "status 404" in skipped
    assert skipped in log
    assert SECRET not in skipped + caplog.text


@pytest.fixture
def later(monkeypatch):
    """A function that moves the clock on by some seconds."""
    now, ahead = time.time, []
    monkeypatch.setattr(time, "time", lambda: now() + sum(ahead))
    return ahead.append


def test_notices_wait_for_a_receiver_that_is_down_and_then_arrive_in_order(instance, hook, tick, later):
    hook.statuses = [503, 429]
    runs = [run_job(instance, "refresh_library", NO_SUCH_LIBRARY).run_id for _ in range(2)]
    for _ in range(2):
        later(600)
        assert ["sent again" in tick().skip_message for _ in range(2)] == [True, True]
    assert len(hook.notices) == 2  # not at every tick
    later(600)
    for _ in range(3):
        tick()
    assert [notice["run"]["id"] for notice in hook.notices[2:]] == runs

    hook.statuses = [500]
    run_job(instance, "refresh_library", NO_SUCH_LIBRARY)
    later(25 * 3_600)
    assert "was not told" in tick().skip_message


def test_the_sensor_goes_on_from_the_cursor_of_the_first_release(instance, hook):
    run_job(instance, "refresh_library", NO_SUCH_LIBRARY)
    [posted] = instance.fetch_run_status_changes(dg.DagsterEventType.RUN_FAILURE, 1).records
    unposted = run_job(instance, "refresh_library", NO_SUCH_LIBRARY)
    cursor = {"__class__": "RunStatusSensorCursor", "record_id": posted.storage_id, "record_timestamp": None}
    evaluate(instance, "failure_webhook", cursor=json.dumps(cursor))
    assert [notice["run"]["id"] for notice in hook.notices] == [unposted.run_id]


def test_an_automatic_retry_that_fails_alike_is_no_news(store, quick_library, embedding_server, instance, hook, tick):
    def retry_and_tick():
        rows(store, "UPDATE kp.tasks SET retry_at = now() WHERE retry_at IS NOT NULL RETURNING 1")
        for result in run_requested(instance):
            assert not result.success
            tick()
        return len(hook.notices)

    embedding_server.status = 503
    offer(store, {"a.md": prose("pump")})
    assert [retry_and_tick(), retry_and_tick()] == [1, 1]
    offer(store, {"b.md": prose("valve")})
    assert (retry_and_tick(), len(instance.get_runs())) == (2, 4)


def test_runs_that_fail_before_any_work_come_ever_later_and_raise_one_alarm(
    store, quick_library, instance, hook, tick, later
):
    offer(store, {"a.md": prose("pump")})
    job, waits = build_defs().resolve_job_def("index_documents"), []
    for _ in range(5):
        waits.append(0)
        while not (result := evaluate(instance, "documents_sensor")).run_requests:
            assert "failed before they did any work" in result.skip_message
            waits[-1] += 30
            later(30)
        [request] = result.run_requests
        run = instance.create_run_for_job(job, tags={**job.run_tags, **request.tags})
        instance.report_run_failed(run, "No module named 'torch'")
        tick()

    assert waits == [0, 0, 30, 60, 120]
    [notice] = hook.notices
    assert "The last 3 runs failed before they did any work" in notice["text"]
    assert "No module named 'torch'" in notice["text"]
    later(240)
    assert [result.success for result in run_requested(instance)] == [True]


@pytest.mark.parametrize(
    ("status", "may_pass"), [(503, True), (429, True), ("stall", True), (404, False), (302, False)]
)
def test_a_refusal_says_whether_it_may_pass(hook, monkeypatch, status, may_pass):
    hook.statuses = [status]
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 1 if status == "stall" else 10)
    assert (webhook.post(hook.url, {}).is_retryable, len(hook.notices)) == (may_pass, 1)


@pytest.mark.usefixtures("hook")
@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:{port}/{secret}", "127.0.0.1/{secret}", "http://127.0.0.1:x/{secret}"]
)
def test_a_url_that_leads_nowhere_gives_a_reason_that_does_not_quote_it(url):
    assert SECRET not in webhook.post(url.format(port=free_port(), secret=SECRET), {}).reason


def test_every_jobs_tag_gives_its_name_so_that_the_sensor_knows_it_for_ours():
    jobs = [job for job in build_defs("kb").resolve_all_job_defs() if not job.name.startswith("__")]
    assert [job.name for job in jobs] == [f"kb_{job.run_tags[OUR_RUN]}" for job in jobs]
