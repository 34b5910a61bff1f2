import json

import dagster as dg

from knowledge_pipeline import build_defs
from knowledge_pipeline.ingest.libraries import ensure_library
from knowledge_pipeline_tests.defs.ui import run_job, run_requested, tick
from knowledge_pipeline_tests.installation import offer, prose, put, work_off, write


def metadata(result):
    [event] = result.get_asset_materialization_events()
    return event.materialization.metadata


def only(asset, library):
    return {"ops": {asset: {"config": {"library": library}}}}


def test_both_assets_cover_every_library_while_partitions_are_failed_or_missing(
    store, quick_library, instance, tmp_path
):
    quick_library.ingest(write(tmp_path / "in", {"a.md": prose("pump"), "bad.json": "{not json"}))
    put(store, {"tiny.md": "Tiny."})
    instance.add_dynamic_partitions("documents", ["default/tiny.md@v1"])
    ensure_library(store, "空库")

    report = metadata(run_job(instance, "report_libraries"))
    export = metadata(run_job(instance, "export_libraries"))

    assert (report["documents"], report["failed"]) == (dg.MetadataValue.int(3), dg.MetadataValue.int(1))
    assert [record.data["library"] for record in report["libraries"].records] == ["default", "空库"]
    assert [record.data["name"] for record in report["worst_documents"].records] == ["bad.json", "tiny.md"]
    assert report["failures_table"].records[0].data.items() >= {"cause": "corrupt", "documents": 1}.items()
    assert report["report/空库"] == dg.MetadataValue.url("http://127.0.0.1:8000/#/reports/%E7%A9%BA%E5%BA%93")
    assert (export["documents"].value, export["chunks"].value) == (2, 4)
    for library in ("default", "空库"):
        for file in ("report.html", "report.csv", "parsed/manifest.json"):
            assert (store.settings.data_dir / "libraries" / library / file).exists()


def test_one_library_can_be_named_and_one_that_fails_stops_no_other(store, instance):
    assert run_job(instance, "report_libraries").success
    for library in ("a", "b", "c"):
        ensure_library(store, library)
    kept = write(store.settings.data_dir / "libraries", {"a": "a file in its folder's place"})

    assert metadata(run_job(instance, "report_libraries", only("library_report", "b")))["b/documents"].value == 0
    assert not (kept / "c").exists()
    assert not run_job(instance, "export_libraries", only("library_export", "absent")).success
    assert not run_job(instance, "report_libraries").success
    assert (kept / "c/report.html").exists()


def test_the_report_is_scheduled_daily_from_the_start_and_follows_the_index():
    defs = build_defs("kb")
    schedule = defs.resolve_schedule_def("kb_daily_library_report")
    assert (schedule.default_status, schedule.job_name) == (dg.DefaultScheduleStatus.RUNNING, "kb_report_libraries")
    assert schedule.cron_schedule.split()[2:] == ["*"] * 3
    for asset in ("library_report", "library_export"):
        node = defs.resolve_asset_graph().get(dg.AssetKey(["kb", asset]))
        assert (node.parent_keys, node.partitions_def) == ({dg.AssetKey(["kb", "index"])}, None)


def test_with_auto_export_the_export_follows_the_index(store, quick_library, instance):
    def exported():
        assert [result.success for result in run_requested(instance, "export_sensor")] == [True]
        assert tick(instance, "export_sensor") == []
        manifest = json.loads((store.settings.data_dir / "libraries/default/parsed/manifest.json").read_text())
        return {entry["document_name"]: entry["chunk_count"] for entry in manifest}

    put(store, {"a.md": prose("pump")})
    assert tick(instance, "export_sensor") == []
    quick_library.configure(auto_export=True)
    assert exported() == {"a.md": 3}

    quick_library.delete("a.md")
    offer(store, {"b.md": prose("valve")})
    assert tick(instance, "export_sensor") == []  # it waits for the work that is owed
    work_off(store)
    assert exported() == {"b.md": 3}

    quick_library.configure(chunk_size=2_000)
    quick_library.backfill()
    assert exported() == {"b.md": 1}
