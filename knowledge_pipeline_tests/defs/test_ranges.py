import dagster as dg
import pytest

from knowledge_pipeline import build_defs
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.defs.assets.documents import RUN_KINDS
from knowledge_pipeline.defs.partitions import range_tags
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline_tests.defs.ui import (
    check_results,
    latest_checks,
    latest_metadata,
    partition_statuses,
    run_job,
    run_requested,
    stale_assets,
)
from knowledge_pipeline_tests.installation import kp_here, offer, pdf_of, prose, put, write

ASSETS = [stage.name for stage in STAGES.of_kind("text")]


def materializations(instance, asset):
    records = instance.fetch_materializations(dg.AssetKey(asset), limit=1000, ascending=True).records
    return [record.asset_materialization for record in records]


def retries(instance):
    logs = (event for run in instance.get_runs() for event in instance.all_logs(run.run_id))
    return sum(event.dagster_event_type == dg.DagsterEventType.STEP_UP_FOR_RETRY for event in logs)


def test_the_definitions_load_with_the_graph_of_the_design():
    defs = build_defs()
    dg.Definitions.validate_loadable(defs)
    parents = {
        node.key.path[0]: sorted(p.path[0] for p in node.parent_keys) for node in defs.resolve_asset_graph().asset_nodes
    }
    assert parents == {
        "blob": [],
        "pages": ["blob"],
        "scan_pages": ["pages"],
        "chunks": ["pages"],
        "quality_report": ["chunks"],
        "dense_embeddings": ["quality_report"],
        "sparse_embeddings": ["quality_report"],
        "dating": ["pages"],
        "index": ["dating", "dense_embeddings", "sparse_embeddings"],
        "visual_embeddings": ["scan_pages"],
        "visual_index": ["visual_embeddings"],
        "office_preview": ["index"],
        "library_report": ["index"],
        "library_scores": ["index"],
        "library_export": ["index"],
        "strategy_evaluation": ["index"],
    }


def test_the_kinds_of_run_have_ranges_of_different_sizes():
    assert len({run_kind.range_size for run_kind in RUN_KINDS.values()}) == len(RUN_KINDS)


def test_one_corrupt_file_in_a_range_of_100_is_the_only_one_that_fails(quick_library, instance, tmp_path):
    files = {f"{n:03}.txt": f"Locker {n} belongs to the night shift." for n in range(99)} | {
        "050.pdf": "%PDF-1.7\nbroken"
    }
    results = quick_library.ingest(write(tmp_path / "in", files))

    assert [(r.name, r.error.code) for r in results if r.status != "ready"] == [("050.pdf", "corrupt")]
    assert (len(instance.get_runs()), retries(instance)) == (1, 0)
    materialized, failed = partition_statuses(instance, "index")
    assert (len(materialized), failed) == (99, {"default/050.pdf@v1"})
    [observed] = instance.fetch_observations(dg.AssetKey("index"), limit=10).records
    assert "050.pdf" in observed.asset_observation.metadata["error"].value
    assert observed.asset_observation.metadata["remedy"].value.endswith("`kp delete -l default 050.pdf`")
    # The panel shows the observations that follow a partition's latest materialization.
    [stored] = instance.fetch_materializations(dg.AssetRecordsFilter(dg.AssetKey("blob"), list(failed)), 1).records
    [shown] = instance.fetch_observations(dg.AssetKey("blob"), limit=10).records
    assert (shown.asset_observation.metadata["code"].value, shown.timestamp > stored.timestamp) == ("corrupt", True)
    assert [len(partition_statuses(instance, asset)[0]) for asset in ("visual_index", "office_preview")] == [99, 99]
    assert len(quick_library.search("locker", top_k=200)) == 99


def test_materializations_carry_counts_and_the_log_has_progress_but_no_text(quick_library, instance, tmp_path):
    quick_library.ingest(write(tmp_path / "in", {"log.md": "# Xylophone\n\n" + prose("zeppelin", 20)}))

    facts = {key: entry.value for key, entry in materializations(instance, "index")[0].metadata.items()}
    assert facts.items() >= {"name": "log.md", "pages": 1, "chunks": 20, "encoded": 20, "reused": 0}.items()
    assert facts["seconds"] >= 0
    assert facts["inspector"].endswith("/#/documents/1")
    log = "\n".join(map(dg.serialize_value, instance.all_logs(instance.get_runs()[0].run_id)))
    assert "dense_embeddings 16 of 20" in log
    assert "zeppelin" not in log
    assert "Xylophone" not in log


def test_an_unchanged_file_starts_no_run(quick_library, instance, tmp_path):
    folder = write(tmp_path / "in", {"a.md": prose("pump")})
    quick_library.ingest(folder)
    assert [(result.status, result.embedded) for result in quick_library.ingest(folder)] == [("skipped", 0)]
    assert len(instance.get_runs()) == 1


def test_a_passing_fault_is_retried_and_the_document_is_pending_in_between(
    store, quick_library, embedding_server, instance, tmp_path
):
    seen = []

    def watch(vectors):
        seen.append([(d.status, d.error and d.error.retryable) for d in quick_library.documents()])
        return vectors

    embedding_server.rewrite = watch
    embedding_server.fail_next(3, 503)  # all of the client's own tries for a.md
    results = quick_library.ingest(write(tmp_path / "in", {"a.md": prose("pump"), "b.md": prose("valve")}))

    assert seen[0] == [("pending", True), ("processing", None)]
    assert [(result.status, result.error) for result in results] == [("ready", None)] * 2
    assert (retries(instance), instance.get_runs()[0].is_success) == (1, True)
    assert len(materializations(instance, "index")) == 2


def test_a_fault_that_does_not_pass_fails_the_document_after_three_attempts(
    quick_library, embedding_server, instance, tmp_path
):
    embedding_server.status = 429
    [result] = quick_library.ingest(write(tmp_path / "in", {"a.md": prose("pump")}))
    assert (result.status, result.error.code, result.error.retryable) == ("failed", "embedding_failed", True)
    assert (len(instance.get_runs()), retries(instance)) == (1, 2)


@pytest.mark.parametrize("corrupt", [{}, {"bad.pdf": "%PDF-1.7\nbroken"}], ids=["sound", "one corrupt"])
def test_a_range_over_fresh_superseded_deleted_and_scanned_documents(
    store, quick_library, instance, embedding_server, corrupt
):
    put(
        store, {"fresh.md": prose("pump"), "old.md": prose("valve"), "gone.md": prose("tank"), "scan.pdf": pdf_of(None)}
    )
    put(store, {"old.md": prose("boiler")} | corrupt)
    quick_library.delete("gone.md")
    keys = [f"default/{d.name}@v{d.version}" for d in quick_library.documents(all_versions=True)]
    instance.add_dynamic_partitions("documents", keys)
    asked = len(embedding_server.requests)

    for run_kind in RUN_KINDS.values():
        result = run_job(instance, run_kind.job, tags=range_tags(keys))
        red = {"default/bad.pdf@v1"} if corrupt and run_kind.kind == "text" else set()
        assert result.success == (not red)
        assert partition_statuses(instance, STAGES.of_kind(run_kind.kind)[-1].name) == (set(keys) - red, red)
    assert len(embedding_server.requests) == asked


def test_dagster_sees_staleness_partition_by_partition(store, quick_library, instance, tmp_path):
    quick_library.ingest(write(tmp_path / "in", {"a.md": prose("pump"), "b.md": prose("valve")}))

    a, b = "default/a.md@v1", "default/b.md@v1"
    only_chunks = {"asset_selection": [dg.AssetKey("chunks")], "tags": range_tags(["default/a.md@v1"])}
    run_job(instance, "index_documents", **only_chunks)
    assert stale_assets(instance, a, ASSETS) == []

    quick_library.configure(chunk_size=200)
    run_job(instance, "index_documents", **only_chunks)
    assert (stale_assets(instance, a, ASSETS), stale_assets(instance, b, ASSETS)) == (["quality_report"], [])
    assert [document.status for document in quick_library.documents()] == ["ready", "ready"]


def test_each_event_points_to_its_own_documents_parent(store, quick_library, instance):
    offer(store, {"a.md": prose("pump"), "b.md": prose("valve")})
    run_requested(instance)

    def stored(asset):
        return {r.partition_key: r for r in instance.fetch_materializations(dg.AssetKey(asset), limit=10).records}

    for key, record in stored("index").items():
        for name in ("dense_embeddings", "sparse_embeddings"):
            tags, parent = record.asset_materialization.tags, stored(name)[key]
            assert tags[f"dagster/input_event_pointer/{name}"] == str(parent.storage_id)
            assert (
                tags[f"dagster/input_data_version/{name}"] == parent.asset_materialization.tags["dagster/data_version"]
            )
        target = latest_checks(instance, "index", "no_unread_pages")[key].evaluation.target_materialization_data
        assert (target.storage_id, target.run_id) == (record.storage_id, record.run_id)


def test_findings_warn_on_their_own_partition(quick_library, instance, tmp_path):
    quick_library.ingest(write(tmp_path / "in", {"full.md": prose("pump"), "scrap.md": "Too short."}))
    assert check_results(instance, "quality_report", "chunk_lengths") == {
        "default/full.md@v1": True,
        "default/scrap.md@v1": False,
    }
    assert [document.status for document in quick_library.documents()] == ["ready", "ready"]
    assert {finding.severity for finding in quick_library.documents()[1].quality.findings} == {"error", "warning"}


def test_a_backfill_passes_over_fresh_keys_but_never_pays_another_librarys_debt(
    store, quick_library, embedding_server, instance, tmp_path
):
    other = Library(store, "other")
    other.configure(embedding_profile=embedding_server.profile(), visual=False)
    for library, name in [(quick_library, "a.md"), (other, "x.md"), (quick_library, "b.md")]:
        library.ingest(write(tmp_path / name, {name: prose(name)}))

    quick_library.configure(chunk_size=200)
    quick_library.backfill()
    assert len(instance.get_runs()) == 3 + 1

    other.configure(chunk_size=200)
    quick_library.configure(chunk_size=500)
    quick_library.backfill()
    assert (len(instance.get_runs()), other.documents()[0].chunks) == (4 + 2, 3)


def test_run_config_and_kp_backfill_compute_a_stage_again_in_spite_of_its_cache(
    store, quick_library, instance, embedding_server
):
    other = Library(store, "other")
    other.configure(embedding_profile=embedding_server.profile())
    offer(store, {"a.md": prose("pump")})
    offer(store, {"x.md": prose("tank")}, "other")
    offer(store, {"b.md": prose("valve")})
    run_requested(instance)
    a, _, b = instance.get_dynamic_partitions("documents")

    forced = {"ops": {"text_stages": {"config": {"force": ["pages"]}}}}
    assert run_job(instance, "index_documents", forced, partition_key=a).success
    assert latest_metadata(instance, "pages")[a]["parsed"] is True
    assert latest_metadata(instance, "dense_embeddings")[a]["encoded"] == 0
    assert not run_job(
        instance, "index_documents", forced, partition_key=a, asset_selection=[dg.AssetKey("blob")]
    ).success

    assert [line["recompute"] for line in kp_here("backfill", "--force", "pages", "--dry-run", "--json").lines] == [
        ["pages"]
    ] * 2
    encoded = len(materializations(instance, "dense_embeddings"))
    assert [line["embedded"] for line in kp_here("backfill", "--force", "dense_embeddings", "--json").lines] == [3, 3]
    assert [made.partition for made in materializations(instance, "dense_embeddings")[encoded:]] == [a, b]
    assert "did you mean chunks?" in kp_here("backfill", "--force", "chunk").stderr


def test_selecting_index_alone_does_not_bypass_the_quality_gate(store, quick_library, instance):
    offer(store, {"blank.html": "<html><body><p> </p></body></html>"})
    instance.add_dynamic_partitions("documents", ["default/blank.html@v1"])
    only_index = {"asset_selection": [dg.AssetKey("index")], "partition_key": "default/blank.html@v1"}
    assert not run_job(instance, "index_documents", **only_index).success
    assert [(d.status, d.error.code) for d in quick_library.documents()] == [("failed", "parsed_empty")]
