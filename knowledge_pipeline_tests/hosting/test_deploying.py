"""A project's own assets under `kp up`, and replicas of `kp serve` beside a Dagster that runs elsewhere."""

import runpy
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import dagster as dg
import httpx
import pytest
import yaml

from knowledge_pipeline.settings import Settings
from knowledge_pipeline.store.postgres.cluster import Cluster
from knowledge_pipeline_tests.defs.ui import latest_metadata, run_requested
from knowledge_pipeline_tests.installation import KP, eventually, free_port, kp, kp_here, kp_up, offer, prose, write
from knowledge_pipeline_tests.shared_servers import running

ROOT = Path(__file__).parents[2]
SECRET = "s" * 32
OWNER = {"Authorization": f"Bearer {SECRET}"}
PROJECT = """
import dagster as dg

from knowledge_pipeline import Chunk, document_partitions


@dg.asset(partitions_def=document_partitions())
def counted(chunks: list[Chunk]) -> dg.MaterializeResult:
    return dg.MaterializeResult(metadata={"chunks": len(chunks)})


count = dg.define_asset_job("count", [counted], executor_def=dg.in_process_executor)


@dg.asset_sensor(
    dg.AssetKey("index"), job=count, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING
)
def on_index(context, event):
    return dg.RunRequest(partition_key=event.dagster_event.partition)


defs = dg.Definitions([counted], sensors=[on_index])
"""


def upload(url, name, text):
    reply = httpx.post(f"{url}/api/v1/kb/default/documents", headers=OWNER, files={"files": (name, text)}, timeout=120)
    assert reply.status_code == 202, reply.text


def answers(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/ready").is_success


def test_a_projects_asset_follows_an_upload_in_the_instance_of_kp_up(quick_library, instance, tmp_path):
    project = write(tmp_path / "project", {"ours.py": PROJECT}) / "ours.py"
    with kp_up(tmp_path, "--definitions", project, KP_OWNER_SECRET=SECRET) as served:
        upload(served.api_url, "a.md", prose("pump"))
        assert eventually(lambda: latest_metadata(instance, "counted")) == {"default/a.md@v1": {"chunks": 3}}


def test_definitions_that_cannot_be_loaded_stop_kp_up_with_the_cause(store, tmp_path):
    project = write(tmp_path, {"ours.py": "assets = []"}) / "ours.py"
    command = [KP, "up", "--definitions", project, "--port", str(free_port()), "--ui-port", str(free_port())]
    with running(command, tmp_path / "log") as process:
        assert process.wait(300) == 2
    assert "ours.py has no `defs`" in (tmp_path / "log").read_text()
    project.unlink()
    assert kp(*command[1:]).stderr.splitlines()[-1] == f"Error: there is no file {project} to load definitions from"


@pytest.mark.parametrize("where", [str(ROOT / "examples/merged_project.py"), "handbook.definitions"])
def test_a_project_that_has_the_pipeline_does_not_get_a_second(where, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(ROOT / "examples/dg-project/src"), *sys.path])
    monkeypatch.setenv("KP_DEFINITIONS", where)
    defs = runpy.run_module("knowledge_pipeline.integration.project")["defs"]
    for name in [name for name in sys.modules if name.partition(".")[0] == "handbook"]:
        del sys.modules[name]
    assert [key for key in defs.resolve_all_asset_keys() if key.path[-1] == "blob"] == [dg.AssetKey(["kb", "blob"])]


def test_a_file_in_a_package_may_import_its_neighbours(monkeypatch, tmp_path):
    own = "import dagster as dg\nfrom .assets import tides\n\ndefs = dg.Definitions([tides])"
    assets = "import dagster as dg\n\ntides = dg.AssetSpec('tides')"
    write(tmp_path / "src/harbour", {"__init__.py": "", "definitions.py": own, "assets.py": assets})
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("KP_DEFINITIONS", str(tmp_path / "src/harbour/definitions.py"))
    defs = runpy.run_module("knowledge_pipeline.integration.project")["defs"]
    assert {dg.AssetKey("tides"), dg.AssetKey("index")} <= set(defs.resolve_all_asset_keys())


def test_an_upload_to_one_replica_is_run_elsewhere_and_found_by_the_other(quick_library, instance, tmp_path):
    urls = []
    with ExitStack() as stack:
        for port in (free_port(), free_port()):
            command, log = [KP, "serve", "--port", str(port)], tmp_path / f"{port}.log"
            stack.enter_context(running(command, log, KP_OWNER_SECRET=SECRET))
            urls.append(f"http://127.0.0.1:{port}")
        eventually(lambda: all(map(answers, urls)), "both replicas")
        upload(urls[0], "a.md", prose("pump"))
        assert instance.get_runs() == []
        run_requested(instance)
        reply = httpx.post(f"{urls[1]}/api/v1/kb/default/search", headers=OWNER, json={"query": "pump"}, timeout=120)
        assert "a.md" in reply.raise_for_status().text
    assert "where the runs of your Dagster must find them too" in log.read_text()


def test_kp_down_leaves_the_private_postgres_to_the_last_replica(tmp_path, monkeypatch):
    monkeypatch.setenv("KP_DATA_DIR", str(tmp_path / "data"))
    cluster = Cluster(Settings())
    with ExitStack() as stack:
        stack.callback(cluster.stop)
        ports = [free_port(), free_port()]
        replicas = [stack.enter_context(running([KP, "serve", "--port", port], tmp_path / "log")) for port in ports]
        eventually(lambda: all(answers(f"http://127.0.0.1:{port}") for port in ports), "both replicas")
        postgres = cluster.postmaster().pid
        for replica in replicas:
            refused = kp("down")
            assert (refused.status, cluster.postmaster().pid) == (1, postgres)
            assert "`kp serve` still uses the private Postgres" in refused.stderr
            replica.kill()
            replica.wait()
        assert (kp("down").stdout, cluster.postmaster()) == ("Stopped postgres.\n", None)


def test_a_process_that_does_not_see_the_originals_says_what_to_share(
    store, quick_library, instance, monkeypatch, tmp_path
):
    offer(store, {"a.md": prose("pump")})
    with monkeypatch.context() as pod:
        pod.setenv("KP_DATA_DIR", str(tmp_path / "pod"))
        run_requested(instance)
        refused = kp("serve", "--port", free_port())
    [document] = quick_library.documents()
    assert refused.status == 2
    for message in (document.error.message, refused.stderr):
        assert str(tmp_path / "pod" / "blobs") in message
        assert "give each the same KP_BLOB_URL" in message
    assert [line["status"] for line in kp_here("retry", "--json").lines] == ["ready"]


def test_compose_passes_the_whole_env_file_to_kp_up_and_to_workers():
    services = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
    for service in (services["kp"], services["worker"]):
        assert [entry["path"] for entry in service["env_file"]] == [".env"]
        assert service["environment"]["KP_BLOB_URL"].startswith("${KP_BLOB_URL:-")
