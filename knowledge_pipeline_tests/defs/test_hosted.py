"""The assets, checks, jobs and sensors on an instance that offers only what the one of Dagster+ does."""

import subprocess
import sys

import dagster as dg
import pytest

from knowledge_pipeline import build_defs
from knowledge_pipeline.defs import internals
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.defs.partitions import range_tags, watermark_of
from knowledge_pipeline.defs.runs import IN_PROCESS
from knowledge_pipeline_tests.defs.downstream_project import defs
from knowledge_pipeline_tests.defs.hosted import hosted
from knowledge_pipeline_tests.defs.test_failures import hook  # noqa: F401
from knowledge_pipeline_tests.defs.test_waves import FILES, LIMIT, keys_in, settle
from knowledge_pipeline_tests.defs.ui import (
    check_results,
    evaluate,
    latest_metadata,
    partition_statuses,
    run_job,
    run_requested,
)
from knowledge_pipeline_tests.installation import eventually, offer, prose, with_settings, write

A, BAD = "default/a.md@v1", "default/bad.pdf@v1"


@pytest.fixture
def plus(instance):
    return hosted(instance)


def test_the_stand_in_refuses_what_dagster_plus_does(plus):
    with pytest.raises(NotImplementedError):
        plus.daemon_cursor_storage.get_cursor_values({"key"})
    with pytest.raises(NotImplementedError):
        plus.event_log_storage.get_asset_check_partition_info([])
    assert not hasattr(plus.event_log_storage, "index_connection")


def test_every_sensor_and_job_does_its_work(store, quick_library, instance, plus, hook):  # noqa: F811
    quick_library.configure(auto_export=True)
    cursor = evaluate(plus, "failure_webhook", defs).cursor
    write(store.settings.data_dir / "inbox", {"default/a.md": prose("pump"), "default/bad.pdf": "%PDF-1.7\nbroken"})
    write(store.settings.data_dir / "inbox", {"stray.md": "Lost."})
    for _ in range(2):
        for sensor in ["inbox_sensor", *(each.name for each in defs.sensors if each.name != "failure_webhook")]:
            run_requested(plus, sensor, defs)
    assert partition_statuses(plus, "index") == ({A}, {BAD})
    assert check_results(instance, "chunks", "has_three") == {A: True}
    assert check_results(instance, "blob", "files_accepted") == {None: False}
    assert latest_metadata(plus, "library_export")[None]["default/documents"] == 1
    evaluate(plus, "failure_webhook", defs, cursor)
    assert [document["name"] for document in hook.notices[0]["documents"]] == ["bad.pdf"]

    quick_library.configure(chunk_size=200)
    job = defs.resolve_job_def("index_documents")
    dead = plus.create_run_for_job(job, tags={**job.run_tags, **range_tags([A]), IN_PROCESS: "true"})
    eventually(lambda: evaluate(plus, "documents_sensor", defs) and plus.get_run_by_id(dead.run_id).is_failure)
    plus.report_run_canceled(plus.create_run_for_job(job, tags=range_tags([A])))
    run_requested(plus, "settings_sensor", defs)
    assert check_results(instance, "chunks", "settings_current")[A] is False

    for name in sorted({job.name for job in build_defs().jobs} - {"index_documents"}):
        partition = {"partition_key": A} if name in ("index_scans", "preview_office_files") else {}
        assert run_job(plus, name, **partition).success, name
    run_requested(plus, defs=defs)
    assert check_results(instance, "chunks", "settings_current")[A] is True
    assert internals.running_sensors(plus) == []


def test_keys_are_retired_in_waves_and_no_event_or_run_is_deleted(store, quick_library, instance, plus, monkeypatch):
    limited = with_settings(monkeypatch, KP_MAX_PARTITIONS=LIMIT, KP_KEEP_RUNS_DAYS=0)
    offer(store, FILES)
    ran, _ = settle(plus)
    assert (len(ran), len(keys_in(plus)) < LIMIT) == (len(FILES), True)
    runs = instance.get_runs_count()
    assert run_job(plus, "prune_partitions").success
    assert (len(latest_metadata(instance, "index")), instance.get_runs_count()) == (len(FILES), runs + 1)

    with dg.instance_for_test() as another:
        assert watermark_of(another, limited, Names()) < watermark_of(plus, limited, Names())
    limited.close()


def test_loading_the_definitions_imports_nothing_that_hosts_dagster():
    script = "import sys, knowledge_pipeline.definitions; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "knowledge_pipeline.defs.sensors.documents" in loaded
    assert [name for name in loaded if name.startswith(("knowledge_pipeline.hosting", "dagster_postgres"))] == []
