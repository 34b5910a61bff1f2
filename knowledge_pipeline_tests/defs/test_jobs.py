import dagster as dg
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill

from knowledge_pipeline import build_defs
from knowledge_pipeline.api.waiter import waiting
from knowledge_pipeline.defs.partitions import range_tags
from knowledge_pipeline.hosting.commands import QUIET
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.queue.attempts import work_on
from knowledge_pipeline.ingest.queue.runs import Run
from knowledge_pipeline.store.queue.leases import lease
from knowledge_pipeline_tests.defs.ui import check_results, partition_statuses, run_job, run_requested, tick
from knowledge_pipeline_tests.installation import eventually, offer, pdf_of, prose, put, write


def test_the_sensor_gives_admitted_documents_one_range_and_asks_for_it_once(store, quick_library, instance):
    offer(store, {"a.md": prose("pump"), "b.md": prose("valve")})
    [request] = tick(instance, "documents_sensor")
    assert request.tags.items() >= range_tags(["default/a.md@v1", "default/b.md@v1"]).items()

    instance.create_run_for_job(build_defs().resolve_job_def(request.job_name), tags=request.tags)
    assert tick(instance, "documents_sensor") == []


def test_the_sensor_leaves_a_commands_documents_alone_for_as_long_as_it_lives(store, quick_library, instance):
    with waiting(store) as waiter:
        admit(store, "default", [Upload.of_bytes("a.md", b"Some text.")], waiter.lease_token)
        assert tick(instance, "documents_sensor") == []
    assert len(eventually(lambda: tick(instance, "documents_sensor"))) == 1


def test_settings_current_fails_for_exactly_the_stale_partitions_until_refresh_library(
    quick_library, instance, tmp_path
):
    quick_library.ingest(write(tmp_path / "in", {"a.md": prose("pump"), "b.pdf": pdf_of(prose("valve"))}))
    assert tick(instance, "settings_sensor") == []

    quick_library.configure(pdf_engine="pdfplumber")
    assert len(tick(instance, "settings_sensor")) == 1
    assert run_job(instance, "check_settings").success
    assert check_results(instance, "chunks", "settings_current") == {"default/a.md@v1": True, "default/b.pdf@v1": False}
    assert tick(instance, "settings_sensor") == []

    assert run_job(
        instance, "refresh_library", {"ops": {"queue_stale_documents": {"config": {"library": "default"}}}}
    ).success
    run_requested(instance)
    assert check_results(instance, "chunks", "settings_current") == {"default/a.md@v1": True, "default/b.pdf@v1": True}
    assert tick(instance, "settings_sensor") == []


def test_old_keys_are_removed_once_no_run_or_backfill_needs_them(store, quick_library, instance):
    put(store, {"a.md": prose("pump"), "b.md": prose("valve")})
    put(store, {"a.md": prose("tank")})
    quick_library.delete("b.md")
    keys = ["default/a.md@v1", "default/b.md@v1", "default/a.md@v2"]
    instance.add_dynamic_partitions("documents", keys)

    def pruned():
        assert run_job(instance, "prune_partitions").success
        return instance.get_dynamic_partitions("documents")

    backfill = PartitionBackfill("backfill", BulkActionStatus.REQUESTED, False, {}, 0.0)
    instance.add_backfill(backfill)
    assert pruned() == keys
    instance.update_backfill(backfill.with_status(BulkActionStatus.COMPLETED_FAILED))
    run = instance.create_run_for_job(build_defs().resolve_job_def("index_documents"), tags=range_tags(keys[1:]))
    assert pruned() == keys[1:]
    instance.report_run_canceled(run)
    assert pruned() == keys[2:]


def test_the_example_merges_into_another_project_and_reads_current_chunks(store, quick_library, instance):
    from examples.merged_project import defs

    dg.Definitions.validate_loadable(defs)
    offer(store, {"a.md": prose("pump")})
    instance.add_dynamic_partitions("kb_documents", ["default/a.md@v1"])
    defs.resolve_job_def("kb_index_documents").execute_in_process(QUIET, instance, tags=range_tags(["default/a.md@v1"]))

    result = defs.resolve_job_def("count_chunks").execute_in_process(QUIET, instance)
    assert result.asset_materializations_for_node("chunks_by_library")[0].metadata["default"].value == 3
    assert {dg.AssetKey("index"), dg.AssetKey(["kb", "index"])} <= defs.resolve_asset_graph().get_all_asset_keys()


def test_a_document_whose_run_died_just_after_publishing_is_still_reported(store, quick_library, instance):
    offer(store, {"a.md": prose("pump")})
    with lease(store, "doomed") as lease_token:
        outcomes = work_on(Run(store, lease_token, ["index"]), "text", "default/a.md@v1")
        next(outcomes)
        outcomes.close()
    assert [document.status for document in quick_library.documents()] == ["ready"]
    eventually(lambda: run_requested(instance) and partition_statuses(instance, "index")[0])
    assert tick(instance, "documents_sensor") == []
