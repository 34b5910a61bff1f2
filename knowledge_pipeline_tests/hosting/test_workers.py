"""One `kp up` and real workers, which share nothing but Postgres, Redis and a bucket."""

import signal
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import SimpleNamespace

import dagster as dg
import psutil
import pytest
import redis
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.origin import JobPythonOrigin, RepositoryPythonOrigin

from knowledge_pipeline import build_defs
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.defs.runs import Status, active_runs
from knowledge_pipeline.hosting.instance import forget_default_limits, write_home
from knowledge_pipeline.hosting.workers import count_workers, launcher
from knowledge_pipeline.store.queue.leases import lease
from knowledge_pipeline_tests.embedding_servers import serving_embeddings
from knowledge_pipeline_tests.installation import (
    KP,
    eventually,
    free_port,
    fresh_store,
    kp,
    kp_up,
    offer,
    prose,
    put,
    rows,
    with_settings,
)
from knowledge_pipeline_tests.shared_servers import (
    REDIS_PASSWORD,
    SECRET_KEY,
    running,
    serving_redis,
    serving_s3,
)

QUEUE_TAG = "dagster-celery/queue"


@pytest.fixture(scope="module")
def broker_url(tmp_path_factory):
    with serving_redis(tmp_path_factory.mktemp("redis")) as url:
        yield url


@contextmanager
def worker(folder):
    folder.mkdir()
    with running([KP, "worker"], folder / "worker.log", KP_DATA_DIR=str(folder / "data")) as process:
        yield process


def searchable(store):
    """All that search can return or rank by, but for where and when it came from."""
    (table,) = (f"kp.search_{row['id']}" for row in rows(store, "SELECT id FROM kp.generations"))
    query = f"""
        SELECT document_name, version, chunk_id, chunk_index, content, section_title, boxes,
            length, term_ids, term_counts, embedding::text
        FROM current_chunks FULL JOIN {table} USING (chunk_id) ORDER BY chunk_id
    """
    return rows(store, query), rows(store, "SELECT term_id, row_count FROM kp.terms WHERE row_count > 0 ORDER BY 1")


def found(library, word):
    return {hit.document_name for hit in library.search(word, mode="sparse")}


@dataclass
class Deployment:
    store: object
    library: Library
    instance: dg.DagsterInstance
    embeddings: object
    s3: object
    workers: list
    folder: object

    def text_runs(self, *statuses):
        return self.instance.get_runs(dg.RunsFilter(job_name="index_documents", statuses=list(statuses) or None))

    def is_idle(self):
        return all(d.status == "ready" for d in self.library.documents()) and not active_runs(self.instance)


class TestDeployment:
    @pytest.fixture(scope="class")
    @classmethod
    def deployment(cls, cluster, broker_url, tmp_path_factory):
        folder = tmp_path_factory.mktemp("deployment")
        with ExitStack() as stack:
            s3 = stack.enter_context(serving_s3(tmp_path_factory.mktemp("s3")))
            embeddings = stack.enter_context(serving_embeddings())
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            patch.setenv("KP_BLOB_URL", f"{s3.bucket().url}/blobs")
            patch.setenv("KP_BROKER_URL", broker_url)
            store = stack.enter_context(fresh_store(cluster, folder / "data"))
            library = Library(store, "default")
            library.configure(visual=False, embedding_profile=embeddings.profile())
            workers = [stack.enter_context(worker(folder / name)) for name in ("first", "second")]
            stack.enter_context(kp_up(folder))
            instance = stack.enter_context(dg.DagsterInstance.from_config(str(folder / "data" / "dagster")))

            def both_are_there():
                assert all(each.poll() is None for each in workers), (folder / "first/worker.log").read_text()
                return count_workers(store, "text") == 2

            eventually(both_are_there, "two workers")
            yield Deployment(store, library, instance, embeddings, s3, workers, folder)

    def test_two_workers_of_which_one_is_killed_in_mid_run_give_what_one_process_does(
        self, deployment, cluster, tmp_path
    ):
        files = {f"{topic}.md": prose(topic) for topic in ("boiler", "crane", "dynamo", "filter", "gasket", "hopper")}
        deployment.embeddings.stall()
        offer(deployment.store, files)
        eventually(lambda: len(deployment.embeddings.requests) >= 2, "both workers to be encoding")
        assert len(deployment.text_runs(Status.STARTED)) == 2
        deployment.workers[0].send_signal(signal.SIGKILL)
        held = "SELECT FROM kp.tasks WHERE holder IN (SELECT token FROM kp.live_leases)"
        eventually(lambda: len(rows(deployment.store, held)) == 1, "the killed worker's lease to end")
        deployment.embeddings.resume()
        eventually(deployment.is_idle, "the other worker to finish everything")

        assert len(deployment.text_runs(Status.FAILURE)) == 1
        assert {run.tags[QUEUE_TAG] for run in deployment.text_runs()} == {"kp.text"}
        assert not list(deployment.folder.glob("*/data/blobs"))
        spread = searchable(deployment.store)
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("KP_BLOB_URL")
            with fresh_store(cluster, tmp_path / "alone") as alone:
                Library(alone, "default").configure(visual=False, embedding_profile=deployment.embeddings.profile())
                put(alone, files)
                assert spread == searchable(alone)
        assert len(spread[0]) == 3 * len(files)

    def test_a_file_put_into_changed_in_and_removed_from_a_bucket_does_the_same_in_search(self, deployment):
        bucket, library = deployment.s3.bucket(), deployment.library
        assert kp("source", "add", bucket.url, "--mirror-deletions", "--every", 0).status == 0
        bucket.put({"memo.md": "The walrus sleeps.", "other.md": "So that the bucket is never empty."})
        eventually(lambda: found(library, "walrus") == {"memo.md"}, "the new file")
        assert library.search("walrus", mode="sparse")[0].source == f"{bucket.url}/memo.md"
        bucket.put({"memo.md": "The narwhal wakes."})
        eventually(lambda: found(library, "narwhal") == {"memo.md"}, "the changed file")
        assert found(library, "walrus") == set()
        bucket.remove("memo.md")
        eventually(lambda: not found(library, "narwhal"), "the removal")
        assert [(line["url"], line["error"]) for line in kp("source", "list", "--json").lines] == [(bucket.url, None)]

    def test_a_cancelled_run_ends_and_the_same_process_takes_the_next(self, deployment):
        eventually(deployment.is_idle)
        survivors = [psutil.Process(each.pid) for each in deployment.workers if each.poll() is None]
        children = [each.children() for each in survivors]
        deployment.embeddings.stall()
        offer(deployment.store, {"cancelled.md": prose("lathe")})
        eventually(deployment.embeddings.stalled.is_set, "a worker to be encoding")
        (run,) = deployment.text_runs(Status.STARTED)
        assert deployment.instance.run_launcher.terminate(run.run_id)
        eventually(lambda: deployment.instance.get_run_by_id(run.run_id).is_finished, "the run to end")
        deployment.embeddings.resume()
        eventually(deployment.is_idle, "its document to be taken up again")
        assert deployment.instance.get_run_by_id(run.run_id).status == Status.CANCELED
        assert [each.children() for each in survivors] == children

    def test_no_credentials_are_in_a_log_or_in_dagsters_configuration(self, deployment):
        written = [path for pattern in ("*.log", "*.yaml") for path in deployment.folder.rglob(pattern)]
        events = [str(deployment.instance.all_logs(run.run_id)) for run in deployment.instance.get_runs()]
        assert len(written) >= 6
        for text in (*events, *(path.read_text() for path in written)):
            assert SECRET_KEY not in text
            assert REDIS_PASSWORD not in text


class TestLauncher:
    """With a real broker, and no worker."""

    @pytest.fixture
    def hub(self, store, broker_url, monkeypatch, tmp_path):
        url = broker_url.removesuffix("0") + "1"
        shared = with_settings(monkeypatch, KP_BROKER_URL=url, KP_BLOB_URL=tmp_path / "blobs")
        with (
            dg.DagsterInstance.from_config(str(write_home(shared.settings))) as instance,
            redis.from_url(url) as broker,
        ):
            broker.flushdb()
            yield SimpleNamespace(store=shared, instance=instance, broker=broker)

    def launch(self, hub, job=None, assets=None):
        code = RepositoryPythonOrigin(sys.executable, ModuleCodePointer("knowledge_pipeline.definitions", "defs", None))
        origin = JobPythonOrigin(job or "__ASSET_JOB", code)
        selection = assets and frozenset(map(dg.AssetKey, assets))
        defined = build_defs().resolve_job_def(job or "__ASSET_JOB").get_subset(asset_selection=selection)
        run = hub.instance.create_run_for_job(
            defined, tags=defined.run_tags, asset_selection=selection, job_code_origin=origin
        )
        return hub.instance.launch_run(run.run_id, None).run_id

    def skip_reason(self, hub):
        defs = build_defs()
        with dg.build_sensor_context(instance=hub.instance, definitions=defs, resources=defs.resources) as context:
            return defs.resolve_sensor_def("documents_sensor").evaluate_tick(context).skip_message

    def test_visual_work_has_its_own_queue_also_in_a_backfill_from_the_ui(self, hub):
        self.launch(hub, "index_scans")
        self.launch(hub, assets=["visual_embeddings", "visual_index"])
        self.launch(hub, assets=["chunks", "index"])
        assert [hub.broker.llen(f"kp.{queue}") for queue in ("text", "visual", "preview")] == [1, 2, 0]
        assert REDIS_PASSWORD.encode() not in hub.broker.lindex("kp.text", 0)

    def test_an_export_stays_on_the_machine_that_it_is_written_to(self, hub, monkeypatch):
        local = []
        monkeypatch.setattr(dg.DefaultRunLauncher, "launch_run", lambda _, context: local.append(context.dagster_run))
        run_id = self.launch(hub, assets=["library_export"])
        assert ([run.run_id for run in local], hub.broker.keys("kp.*")) == ([run_id], [])

    def test_a_run_may_wait_in_the_broker_but_one_that_is_lost_there_is_failed(self, hub, monkeypatch):
        for name in ("START_SECONDS", "HANDOVER_SECONDS"):
            monkeypatch.setattr(launcher, name, 0)
        monkeypatch.setattr("knowledge_pipeline.store.queue.leases.RESTART_GRACE_SECONDS", 0)
        assert hub.instance.run_monitoring_start_timeout_seconds > 365 * 86_400
        lost, just_taken = self.launch(hub, "index_documents"), self.launch(hub, "index_documents")
        hub.broker.flushdb()
        waiting = self.launch(hub, "index_scans")
        with lease(hub.store, just_taken):
            self.skip_reason(hub)
        statuses = [hub.instance.get_run_by_id(run_id).status for run_id in (lost, just_taken, waiting)]
        assert statuses == [Status.FAILURE, Status.STARTING, Status.STARTING]

    def test_a_run_that_is_cancelled_while_it_waits_ends_at_once(self, hub):
        run_id = self.launch(hub, "index_documents")
        assert hub.instance.run_launcher.terminate(run_id)
        assert hub.instance.get_run_by_id(run_id).status == Status.CANCELED

    def test_the_sensor_says_when_documents_wait_for_a_worker(self, hub):
        offer(hub.store, {"a.md": "Alpha."})
        assert "kp worker --queue text" in self.skip_reason(hub)

    def test_the_sensor_requests_nothing_while_the_broker_is_away(self, hub, monkeypatch):
        offer(hub.store, {"a.md": "Alpha."})
        monkeypatch.setenv("KP_BROKER_URL", f"redis://:{REDIS_PASSWORD}@127.0.0.1:{free_port()}/0")
        with dg.DagsterInstance.from_config(str(hub.store.settings.data_dir / "dagster")) as hub.instance:
            reason = self.skip_reason(hub)
        assert "the broker is unavailable" in reason
        assert REDIS_PASSWORD not in reason


def test_a_worker_names_the_setting_that_it_lacks(tmp_path):
    settings = {"KP_DATA_DIR": str(tmp_path)}
    for name, value in (
        ("KP_BROKER_URL", "redis://127.0.0.1:1"),
        ("KP_BLOB_URL", str(tmp_path)),
        ("KP_DATABASE_URL", ""),
    ):
        done = kp("worker", **settings)
        assert (done.status, name in done.stderr) == (2, True)
        settings[name] = value


def test_a_pool_takes_a_changed_default_limit_and_keeps_one_that_was_set(store, instance):
    instance.event_log_storage.initialize_concurrency_limit_to_default("text")
    instance.event_log_storage.set_concurrency_slots("visual", 5)
    settings = store.settings.model_copy(update={"concurrent_runs": 3})
    forget_default_limits(settings)
    with dg.DagsterInstance.from_config(str(write_home(settings))) as restarted:
        restarted.event_log_storage.initialize_concurrency_limit_to_default("text")
        limits = {pool.name: pool.limit for pool in restarted.event_log_storage.get_pool_limits()}
    assert limits == {"text": 3, "visual": 5}
