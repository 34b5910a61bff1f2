"""Contract tests: each pins one thing that `hosting/internals.py` takes from Dagster's private API."""

import os
import signal
import sys
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import pytest
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.origin import JobPythonOrigin, RepositoryPythonOrigin
from dagster._serdes import pack_value
from dagster._utils.interrupts import raise_interrupts_as

from knowledge_pipeline.defs.events import PartitionEvents
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.hosting import internals


def test_a_commands_instance_captures_no_logs_and_keeps_its_files_in_the_data_folder(store, instance):
    assert type(instance.compute_log_manager).__name__ == internals.NO_COMPUTE_LOGS["class"]
    assert Path(instance.root_directory) == store.settings.data_dir / "dagster"


def test_a_launch_context_is_made_of_a_run_and_a_workspace():
    run = dg.DagsterRun("job")
    context = internals.LaunchRunContext(run, "workspace")
    assert (context.dagster_run, context.workspace) == (run, "workspace")


def test_the_message_that_a_worker_receives_names_its_run():
    code = RepositoryPythonOrigin(sys.executable, ModuleCodePointer("knowledge_pipeline.definitions", "defs", None))
    arguments = internals.ExecuteRunArgs(JobPythonOrigin("index_documents", code), "the-run", None)
    assert internals.run_id_of(pack_value(arguments)) == "the-run"


def test_an_interrupt_is_held_until_dagster_asks_for_it():
    with internals.capture_interrupts():
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.01)
        with pytest.raises(InterruptedError), raise_interrupts_as(InterruptedError):
            pass


def test_a_sent_interrupt_reaches_the_main_thread():
    with internals.capture_interrupts():
        threading.Thread(target=internals.send_interrupt).start()
        with pytest.raises(InterruptedError), raise_interrupts_as(InterruptedError):
            time.sleep(60)


@dg.job(executor_def=dg.in_process_executor)
def job_of_one_step():
    dg.op(name="step")(lambda: None)()


def test_a_launched_run_is_executed_in_this_process():
    code = RepositoryPythonOrigin(sys.executable, ModuleCodePointer(__name__, "job_of_one_step", None))
    with dg.instance_for_test() as instance:
        run = instance.create_run_for_job(job_of_one_step, job_code_origin=JobPythonOrigin("job_of_one_step", code))
        internals.execute_run(instance, run.run_id)
        [started] = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_START)
        assert (instance.get_run_by_id(run.run_id).is_success, started.dagster_event.pid) == (True, os.getpid())


def test_the_event_tables_name_the_asset_and_partition_of_each_row(instance):
    instance.add_dynamic_partitions("documents", ["a"])
    instance.report_runless_asset_event(
        dg.AssetMaterialization("chunks", partition="a", tags={"dagster/data_version": "1"})
    )
    instance.report_runless_asset_event(
        PartitionEvents(instance, "run", Names(), "a").evaluation("chunks", "sound", [])
    )
    with instance.event_log_storage.index_connection() as db:
        event, tag, result, key = (
            db.execute(table.select().order_by(table.c.id)).first()
            for table in (internals.EVENTS, internals.EVENT_TAGS, internals.CHECK_RESULTS, internals.PARTITION_KEYS)
        )
    asset = dg.AssetKey("chunks").to_string()
    assert (event.asset_key, event.partition, event.dagster_event_type) == (asset, "a", "ASSET_MATERIALIZATION")
    assert (tag.event_id, result.asset_key, result.check_name, result.partition) == (event.id, asset, "sound", "a")
    assert (key.partitions_def_name, key.partition) == ("documents", "a")
    assert abs(event.timestamp - datetime.now(UTC).replace(tzinfo=None)) < timedelta(minutes=30), "it is in UTC"
