"""One `kp up` serves all of these, each of which brings a new edition of the same files."""

import itertools
import random
import time
from contextlib import suppress

import dagster as dg
import httpx
import psutil
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.defs.runs import active_runs
from knowledge_pipeline.hosting.instance import open_instance
from knowledge_pipeline_tests.defs.ui import check_results, partition_statuses
from knowledge_pipeline_tests.embedding_servers import serving_embeddings
from knowledge_pipeline_tests.faults.invariants import (
    TEXT_STAGES,
    assert_recovered,
    assert_whole,
    await_stage,
    edition,
    is_settled,
)
from knowledge_pipeline_tests.installation import PATIENCE_SECONDS, eventually, fresh_store, kp_up, offer, pdf_of, prose

pytestmark = pytest.mark.slow

PROXY = "dagster.example.org"
EDITIONS = itertools.count()
BACKFILL = """
mutation ($keys: [String!], $assets: [AssetKeyInput!]) {
  launchPartitionBackfill(backfillParams: {partitionNames: $keys, assetSelection: $assets}) {
    ... on LaunchBackfillSuccess { backfillId }
    ... on PythonError { message }
  }
}
"""


class Installation:
    def __init__(self, store, instance, served, embedding_server):
        self.store, self.instance, self.served, self.embedding_server = store, instance, served, embedding_server
        self.library = self.open("default")

    def open(self, name):
        library = Library(self.store, name)
        library.configure(visual=False, embedding_profile=self.embedding_server.profile())
        return library

    def stall_next_edition(self):
        """Gives the files, and the run that is held at the first one's first batch."""
        files = edition(next(EDITIONS))
        self.embedding_server.stall()
        offer(self.store, files)
        assert self.embedding_server.stalled.wait(PATIENCE_SECONDS)
        [run] = self.instance.get_runs(
            dg.RunsFilter(job_name="index_documents", statuses=[dg.DagsterRunStatus.STARTED])
        )
        return files, run

    def worker_of(self, run):
        [started] = self.instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_START)
        return psutil.Process(started.dagster_event.pid)

    def await_rest(self, library):
        eventually(lambda: is_settled(library) and not active_runs(self.instance), "every document and run to end")

    def await_recovery(self, files):
        self.await_rest(self.library)
        assert_recovered(self.store, self.library, files, self.embedding_server)


@pytest.fixture(scope="module")
def up(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("up")
    with (
        fresh_store(cluster, folder / "data") as store,
        open_instance(store.settings) as instance,
        serving_embeddings() as embedding_server,
        kp_up(folder, KP_UI_HOSTS=PROXY) as served,
    ):
        yield Installation(store, instance, served, embedding_server)


def kill_in_mid_run(up, kills, victim_of):
    chance = random.Random(11)
    stages = chance.sample(TEXT_STAGES, len(TEXT_STAGES))
    for number in range(max(kills, 1)):
        files, run = up.stall_next_edition()
        victim = victim_of(run)
        up.embedding_server.resume()
        await_stage(up.store, "log1.md", stages[number % len(stages)])
        time.sleep(chance.uniform(0, 0.02))
        victim.kill()
        killed_at = time.monotonic()
        assert_whole(up.store)
        up.await_recovery(files)
        print(f"recovered {time.monotonic() - killed_at:.0f} s after a kill in {stages[number % len(stages)]}")
        yield up.instance.get_run_by_id(run.run_id)


def test_the_ui_refuses_a_foreign_host_or_origin_and_no_other_port_leads_to_it(up):
    url, question = f"{up.served.ui_url}/graphql", {"query": "{ version }"}

    def status(**headers):
        return httpx.post(url, params=question, headers={"Content-Type": "text/plain", **headers}).status_code

    assert [status(), status(Origin=up.served.ui_url), status(Host=PROXY, Origin=f"https://{PROXY}")] == [200] * 3
    assert [status(Host="other.example"), status(Origin="http://other.example")] == [403] * 2
    with connect(url.replace("http", "ws"), origin=up.served.ui_url, subprotocols=["graphql-ws"], proxy=None) as socket:
        socket.send('{"type": "connection_init"}')
        assert "connection_ack" in socket.recv()
    with pytest.raises(InvalidStatus, match="403"):
        connect(url.replace("http", "ws"), origin="http://other.example", subprotocols=["graphql-ws"], proxy=None)

    root, listening = psutil.Process(up.served.process.pid), set()
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            listening |= {each.laddr.port for each in process.net_connections("tcp") if each.status == "LISTEN"}
    assert listening == {httpx.URL(each).port for each in (up.served.ui_url, up.served.api_url)}


def test_a_killed_ui_comes_back_on_its_port_with_its_guard(up):
    children = psutil.Process(up.served.process.pid).children()
    [ui] = [child for child in children if "knowledge_pipeline.hosting.webserver" in child.cmdline()]
    ui.kill()
    eventually(up.served.is_up, "the UI")
    assert httpx.get(up.served.ui_url, headers={"Host": "other.example"}).status_code == 403


def test_runs_share_a_process_and_one_that_died_between_runs_is_replaced(up):
    def worker_of_next_run():
        files, run = up.stall_next_edition()
        up.embedding_server.resume()
        up.await_recovery(files)
        assert up.instance.get_run_by_id(run.run_id).is_success
        return up.worker_of(run)

    first = worker_of_next_run()
    assert worker_of_next_run() == first
    first.kill()
    assert worker_of_next_run() != first


def test_a_tick_waits_for_work_and_a_stopped_sensor_starts_nothing(up):
    selector = {"repositoryLocationName": "knowledge_pipeline", "repositoryName": "__repository__"}
    selector["sensorName"] = "documents_sensor"
    [state] = [each for each in up.instance.all_instigator_state() if each.instigator_name == "documents_sensor"]

    def ticks():
        return up.instance.get_ticks(state.instigator_origin_id, state.selector_id, limit=1)

    def is_waiting():
        [tick] = ticks()
        return tick.status.name == "STARTED" and time.time() - tick.timestamp > 6

    eventually(is_waiting, "a tick that outlasts the sensor's interval")
    identifier = f"{state.instigator_origin_id}::{state.selector_id}"
    up.served.graphql("mutation ($id: String!) { stopSensor(id: $id) { __typename } }", id=identifier)
    runs, files = up.instance.get_runs_count(dg.RunsFilter(job_name="index_documents")), edition(next(EDITIONS))
    offer(up.store, files)
    eventually(lambda: ticks()[0].status.name == "SKIPPED", "the tick to end")
    assert up.instance.get_runs_count(dg.RunsFilter(job_name="index_documents")) == runs
    up.served.graphql(
        "mutation ($it: SensorSelector!) { startSensor(sensorSelector: $it) { __typename } }", it=selector
    )
    up.await_recovery(files)


def test_a_killed_workers_run_is_failed_and_its_documents_are_finished(up, request):
    for run in kill_in_mid_run(up, request.config.getoption("kills") // 5, up.worker_of):
        assert run.status == dg.DagsterRunStatus.FAILURE


@pytest.mark.parametrize("name", ["dagster-daemon", "dagster"], ids=["daemon", "code server"])
def test_a_killed_service_is_started_again(up, request, name):
    def service(run):
        [found] = [child for child in psutil.Process(up.served.process.pid).children() if child.name() == name]
        return found

    for run in kill_in_mid_run(up, request.config.getoption("kills") // 10, service):
        assert run.is_finished


def test_a_run_cancelled_in_the_ui_leaves_nothing_stuck(up):
    files, run = up.stall_next_edition()
    up.served.graphql("mutation ($id: String!) { terminateRun(runId: $id) { __typename } }", id=run.run_id)
    eventually(lambda: up.instance.get_run_by_id(run.run_id).is_finished)
    up.embedding_server.resume()
    assert up.instance.get_run_by_id(run.run_id).status == dg.DagsterRunStatus.CANCELED
    up.await_recovery(files)


def test_a_backfill_in_the_ui_pays_the_debt_and_turns_only_a_corrupt_file_red(up):
    library = up.open("mixed")
    offer(
        up.store,
        {"stale.md": prose("pump"), "old.md": prose("valve"), "gone.md": prose("tank"), "scan.pdf": pdf_of(None)},
        "mixed",
    )
    offer(up.store, {"old.md": prose("boiler"), "bad.pdf": "%PDF-1.7\nbroken"}, "mixed")
    up.instance.add_dynamic_partitions("documents", ["mixed/old.md@v1"])
    up.await_rest(library)
    library.delete("gone.md")
    library.configure(chunk_strategy="fixed")
    keys = [key for key in up.instance.get_dynamic_partitions("documents") if key.startswith("mixed/")]
    stale = {"mixed/stale.md@v1", "mixed/old.md@v2", "mixed/scan.pdf@v1"}

    def failing_the_check():
        return {key for key, passed in check_results(up.instance, "chunks", "settings_current").items() if not passed}

    def backfill(keys, assets):
        reply = up.served.graphql(BACKFILL, keys=keys, assets=[{"path": [asset]} for asset in assets])
        identifier = reply["launchPartitionBackfill"]["backfillId"]
        eventually(lambda: up.instance.get_backfill(identifier).backfill_end_timestamp, "the backfill to end")
        return up.instance.get_backfill(identifier).status.name

    eventually(lambda: failing_the_check() >= stale, "settings_current to fail")
    assert backfill(keys, TEXT_STAGES) == "COMPLETED_FAILED"
    green, red = partition_statuses(up.instance, "index")
    assert (green & set(keys), red & set(keys)) == (set(keys) - {"mixed/bad.pdf@v1"}, {"mixed/bad.pdf@v1"})
    assert (library_info(up.store, "mixed").stale_strategy_docs, failing_the_check() & stale) == (0, set())

    sound = [key for key in keys if key != "mixed/bad.pdf@v1"]
    assert backfill(sound, [*TEXT_STAGES, "visual_embeddings", "visual_index"]) == "COMPLETED_SUCCESS"
