"""A backfill of more documents than there may be partitions, under a real daemon that is killed on the way."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dagster as dg
import psutil
import pytest

from knowledge_pipeline.api.admin.verify import verify
from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.waiter import waiting
from knowledge_pipeline.defs.partitions import keys_of
from knowledge_pipeline.defs.runs import active_runs
from knowledge_pipeline.hosting.instance import write_home
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline_tests.defs.ui import latest_metadata
from knowledge_pipeline_tests.faults import eager_project
from knowledge_pipeline_tests.installation import PATIENCE_SECONDS, eventually, prose, with_settings, write

pytestmark = pytest.mark.slow

LIMIT = 8
FILES = {f"{number:02}.md": prose(f"pump{number}") for number in range(14)}


@contextmanager
def daemon(store):
    command = [Path(sys.executable).with_name("dagster-daemon"), "run", "-m", eager_project.__name__, "-a", "defs"]
    environment = os.environ | {"DAGSTER_HOME": str(write_home(store.settings))}
    with subprocess.Popen(command, env=environment, start_new_session=True) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def has_looked(instance):
    states = [state for state in instance.all_instigator_state() if state.instigator_name == "eager"]
    return any(state.sensor_instigator_data.cursor for state in states)


def test_every_document_and_its_downstream_asset_are_made_again(
    quick_library, embedding_server, instance, monkeypatch, tmp_path
):
    store, most = with_settings(monkeypatch, KP_MAX_PARTITIONS=LIMIT), 0
    library = Library(store, "default")
    library.ingest(write(tmp_path / "in", FILES))

    def stale():
        nonlocal most
        most = max(most, len(instance.get_dynamic_partitions("documents")))
        return library_info(store, "default").stale_strategy_docs

    def digested():
        return {key for key, metadata in latest_metadata(instance, "digest").items() if metadata == {"chunks": 1}}

    def is_downstream_at_rest(run):
        """Dagster itself does not repeat a downstream run that a kill has hit."""
        fresh = {f"default/{each.name}@v1" for each in library.documents() if each.chunks == 1}
        ended = fresh - keys_of([run], instance.get_dynamic_partitions("documents"))
        return ended <= digested() and {each.job_name for each in active_runs(instance)} == {run.job_name}

    with ExitStack() as stack:
        stack.callback(store.close)
        first = stack.enter_context(daemon(store))
        eventually(lambda: has_looked(instance), "the downstream sensor's first tick")
        library.configure(chunk_size=2_000)
        request_refresh(store, "default")
        eventually(lambda: stale() < len(FILES) - 2, "the first wave")
        embedding_server.stall()
        assert embedding_server.stalled.wait(PATIENCE_SECONDS)
        [run] = instance.get_runs(dg.RunsFilter(job_name="index_documents", statuses=[dg.DagsterRunStatus.STARTED]))
        eventually(lambda: is_downstream_at_rest(run), "the first wave's downstream runs")
        [started] = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_START)
        first.kill()
        psutil.Process(started.dagster_event.pid).kill()
        embedding_server.resume()

        stack.enter_context(daemon(store))
        eventually(lambda: not stale() and len(digested()) == len(FILES), "the last wave")
        assert most <= LIMIT
        assert instance.get_run_by_id(run.run_id).is_failure
        assert [(each.status, each.chunks) for each in library.documents()] == [("ready", 1)] * len(FILES)
        with waiting(store) as waiter:
            assert verify(waiter) == []
