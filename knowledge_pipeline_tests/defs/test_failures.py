import json
import logging
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dagster as dg
import pytest

from knowledge_pipeline.defs import build_defs
from knowledge_pipeline.defs.names import OUR_RUN, Names
from knowledge_pipeline.defs.runtime.launch import QUIET
from knowledge_pipeline.defs.runtime.runs import end_orphans
from knowledge_pipeline.reports import webhook
from knowledge_pipeline_tests.defs.ui import run_job
from knowledge_pipeline_tests.installation import KP, eventually, free_port, prose, put, write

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
        monkeypatch.setattr(webhook._send.retry, "sleep", lambda seconds: None)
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
        assert not result.dagster_run_reactions, "the sensor raised"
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


@pytest.mark.parametrize(
    ("statuses", "tries", "refusal"),
    [([503, 429], 3, None), (["stall"], 2, None), ([500] * 9, 3, "status 500"), ([302], 1, "status 302")],
)
def test_a_fault_that_may_pass_is_tried_three_times(hook, monkeypatch, statuses, tries, refusal):
    hook.statuses = list(statuses)
    if "stall" in statuses:
        monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 1)
    assert webhook.post(hook.url, {}) == (refusal and f"it answered with {refusal}")
    assert len(hook.notices) == tries


@pytest.mark.usefixtures("hook")
@pytest.mark.parametrize(
    "url", ["http://127.0.0.1:{port}/{secret}", "127.0.0.1/{secret}", "http://127.0.0.1:x/{secret}"]
)
def test_a_url_that_leads_nowhere_gives_a_reason_that_does_not_quote_it(url):
    assert SECRET not in webhook.post(url.format(port=free_port(), secret=SECRET), {})


def test_every_jobs_tag_gives_its_name_so_that_the_sensor_knows_it_for_ours():
    jobs = [job for job in build_defs("kb").resolve_all_job_defs() if not job.name.startswith("__")]
    assert [job.name for job in jobs] == [f"kb_{job.run_tags[OUR_RUN]}" for job in jobs]
