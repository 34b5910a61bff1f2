from dataclasses import replace

import dagster as dg
import pytest

from knowledge_pipeline import build_defs
from knowledge_pipeline.defs.assets.documents import RUN_KINDS
from knowledge_pipeline.defs.partitions import keys_of
from knowledge_pipeline.defs.sensors import documents
from knowledge_pipeline_tests.defs.ui import tick
from knowledge_pipeline_tests.installation import offer, prose, rows, write


@pytest.fixture
def queue(store, instance, monkeypatch):
    """Plays Dagster's queue with one slot, and ranges of three. Each call runs one range, and returns its keys."""
    defs, queued = build_defs(), []
    monkeypatch.setattr(documents, "SMALL_UPLOAD", 2)
    monkeypatch.setitem(RUN_KINDS, "text", replace(RUN_KINDS["text"], range_size=3))
    job = defs.resolve_job_def("index_documents")

    def request():
        queued.extend(
            instance.create_run_for_job(job, tags=each.tags) for each in tick(instance, "documents_sensor", defs)
        )

    def run_next():
        request()
        run = max(queued, key=lambda run: int(run.tags["dagster/priority"]))  # the first of the highest
        queued.remove(run)
        keys = sorted(keys_of([run], instance.get_dynamic_partitions("documents")))
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", job.name), run.run_id)
        request()
        finish = (
            "UPDATE kp.tasks SET state = 'done' FROM kp.documents WHERE id = document_id AND partition_key = ANY(%s)"
        )
        rows(store, f"{finish} RETURNING 1", keys)
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_SUCCESS", job.name), run.run_id)
        return [key.removesuffix(".md@v1") for key in keys]

    return run_next


def test_libraries_take_turns_and_an_upload_goes_next(store, queue):
    for library in ("a", "b"):
        offer(store, {f"{number}.md": str(number) for number in range(9)}, library)
    rows(store, "UPDATE kp.tasks SET attempt = 1 RETURNING 1")  # as in a backfill
    assert [queue() for _ in range(3)] == [["a/0", "a/1", "a/2"], ["b/0", "b/1", "b/2"], ["a/3", "a/4", "a/5"]]

    offer(store, {"new.md": "New."}, "a")
    offer(store, {"new.md": "New."}, "c")
    assert [queue() for _ in range(2)] == [["a/new", "c/new"], ["b/3", "b/4", "b/5"]]


def test_libraries_whose_documents_alternate_still_share_whole_ranges(store, instance, queue):
    names = [(library, f"{number}.md") for number in range(3) for library in "ab"]
    for library, name in names:
        offer(store, {name: name}, library)
    instance.add_dynamic_partitions("documents", [f"{library}/{name}@v1" for library, name in names])
    assert [len(queue()) for _ in range(2)] == [3, 3]


def test_a_commands_run_takes_no_slot_of_the_pool_that_uploads_wait_for(quick_library, instance, tmp_path):
    quick_library.ingest(write(tmp_path / "in", {"a.md": prose("pump")}))
    launched = instance.create_run_for_job(build_defs().resolve_job_def("index_documents"))
    assert [run.run_op_concurrency and run.run_op_concurrency.all_pools for run in instance.get_runs()] == [
        {"text"},
        None,
    ]
    assert instance.get_runs()[0].run_id == launched.run_id
