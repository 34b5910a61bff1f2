"""Whatever happens to a run, Dagster comes to show what the store says."""

import shlex

import dagster as dg

from knowledge_pipeline import build_defs
from knowledge_pipeline.api.sources import follow
from knowledge_pipeline.defs.partitions import range_tags
from knowledge_pipeline.store.intake.sources import SourceOptions
from knowledge_pipeline_tests.defs.ui import (
    check_results,
    evaluate,
    latest_checks,
    latest_metadata,
    partition_statuses,
    run_job,
    run_requested,
    stale_assets,
    tick,
)
from knowledge_pipeline_tests.installation import kp_here, offer, pdf_of, prose, put, write

A, BAD = KEYS = ["default/a.md@v1", "default/bad.json@v1"]
FILES = {"a.md": prose("pump"), "bad.json": "{not json"}


def run_remedy(result):
    """Run the commands that a check's description names, as a user would paste them."""
    for command in result.description.split("`")[1].split(" && "):
        assert kp_here(*shlex.split(command)[1:]).status == 0


def cancel_a_run_over(instance, keys):
    job = build_defs().resolve_job_def("index_documents")
    run = instance.create_run_for_job(job, tags=range_tags(keys))
    instance.report_run_canceled(run)
    return run


def test_documents_that_another_instance_ran_are_reported_with_no_new_work(
    store, quick_library, instance, embedding_server
):
    put(store, FILES)
    asked, defs = len(embedding_server.requests), build_defs("kb")
    run_requested(instance, "kb_documents_sensor", defs)
    assert partition_statuses(instance, "kb/index", "kb") == ({A}, {BAD})
    assert len(embedding_server.requests) == asked
    assert tick(instance, "kb_documents_sensor", defs) == []

    quick_library.configure(chunk_size=2_000)
    quick_library.backfill()  # with no prefix
    run_requested(instance, "kb_documents_sensor", defs)
    assert latest_metadata(instance, "kb/chunks")[A].items() >= {"chunks": 1, "fresh": True}.items()
    assert tick(instance, "kb_documents_sensor", defs) == []


def test_the_comparison_is_not_made_at_every_tick(store, quick_library, instance):
    cursor = evaluate(instance, "documents_sensor").cursor
    put(store, FILES)
    assert evaluate(instance, "documents_sensor", cursor=cursor).run_requests == []
    assert len(tick(instance, "documents_sensor")) == 1


def test_a_failed_document_of_a_cancelled_run_is_red_until_it_is_replaced(store, quick_library, instance):
    put(store, FILES)
    instance.add_dynamic_partitions("documents", KEYS)
    cancel_a_run_over(instance, KEYS)
    run_requested(instance)
    assert partition_statuses(instance, "index") == ({A}, {BAD})
    assert check_results(instance, "chunks", "settings_current") == {A: True, BAD: True}
    assert check_results(instance, "quality_report", "text_readable") == {A: True, BAD: None}

    offer(store, {"bad.json": '{"note": "Mended at last."}'})
    while run_requested(instance):
        pass
    assert partition_statuses(instance, "index") == ({A, BAD, "default/bad.json@v2"}, set())


def test_a_cancelled_backfill_leaves_the_rest_shown_as_stale_and_one_job_takes_them_up(store, quick_library, instance):
    offer(store, {"a.md": prose("pump")})
    run_requested(instance)
    quick_library.configure(chunk_size=200)
    run_requested(instance, "settings_sensor")
    cancelled = cancel_a_run_over(instance, [A])
    assert check_results(instance, "chunks", "settings_current") == {A: None}

    run_requested(instance, "settings_sensor")
    remains = instance.all_logs(cancelled.run_id)[-1].message
    assert "left 1 of its documents unfinished" in remains
    assert "Still stale in default: 1 (`kp backfill -l default`)" in remains
    assert check_results(instance, "chunks", "settings_current") == {A: False}
    assert check_results(instance, "quality_report", "text_readable") == {A: True}
    assert "`kp backfill -l default`" in latest_checks(instance, "chunks", "settings_current")[A].evaluation.description
    assert tick(instance, "settings_sensor") == tick(instance, "documents_sensor") == []

    assert run_job(instance, "refresh_library").success
    run_requested(instance)
    assert check_results(instance, "chunks", "settings_current") == {A: True}


def test_a_refused_file_in_the_inbox_is_red_with_its_reason_until_it_is_removed(store, quick_library, instance):
    inbox = write(store.settings.data_dir / "inbox" / "default", {"empty.md": ""})
    tick(instance, "inbox_sensor")
    run_requested(instance, "settings_sensor")
    result = latest_checks(instance, "blob", "files_accepted")[None].evaluation
    assert (result.passed, result.severity) == (False, dg.AssetCheckSeverity.ERROR)
    assert "empty.md is empty" in result.description
    assert tick(instance, "settings_sensor") == []

    # The UI shows a result only if it is newer than the asset's last materialization, or of the same run.
    offer(store, {"a.md": prose("pump")})
    [run] = run_requested(instance)
    assert latest_checks(instance, "blob", "files_accepted")[None].run_id == run.run_id
    assert tick(instance, "settings_sensor") == []
    instance.report_runless_asset_event(dg.AssetMaterialization("blob", partition=A))
    assert len(run_requested(instance, "settings_sensor")) == 1

    (inbox / "empty.md").unlink()
    tick(instance, "inbox_sensor")
    run_requested(instance, "settings_sensor")
    assert check_results(instance, "blob", "files_accepted") == {None: True}


def test_checks_that_are_run_with_no_partition_cover_every_document(store, quick_library, instance):
    offer(store, {"a.md": prose("pump")})
    run_requested(instance)
    quick_library.configure(chunk_size=200)
    checks = {
        dg.AssetCheckKey(dg.AssetKey("chunks"), "settings_current"),
        dg.AssetCheckKey(dg.AssetKey("blob"), "files_accepted"),
    }
    job = build_defs().resolve_job_def("__ASSET_JOB").get_subset(asset_selection=set(), asset_check_selection=checks)
    assert job.execute_in_process(instance=instance).success
    assert check_results(instance, "chunks", "settings_current")[A] is False
    assert check_results(instance, "blob", "files_accepted") == {None: True}


def test_a_held_source_is_red_until_its_deletions_are_confirmed(store, quick_library, instance, tmp_path):
    folder = write(tmp_path / "shared drive", {f"{number}.md": f"File {number}." for number in range(6)})
    follow(store, "default", str(folder), SourceOptions(mirror_deletions=True))
    tick(instance, "sources_sensor")
    assert tick(instance, "settings_sensor") == []
    for number in range(5):
        (folder / f"{number}.md").unlink()
    tick(instance, "sources_sensor")
    run_requested(instance, "settings_sensor")
    result = latest_checks(instance, "blob", "sources_current")[None].evaluation
    assert (result.passed, result.severity) == (False, dg.AssetCheckSeverity.ERROR)
    tick(instance, "sources_sensor")
    assert tick(instance, "settings_sensor") == []

    run_remedy(result)
    run_requested(instance, "settings_sensor")
    assert check_results(instance, "blob", "sources_current") == {None: True}


def test_unread_pages_fail_a_check_whose_remedy_works_as_pasted(store, quick_library, instance):
    quick_library.configure(ocr=False)
    offer(store, {"a.md": prose("pump"), "scan.pdf": pdf_of(prose("valve"), None)})
    run_requested(instance)
    scan = "default/scan.pdf@v1"
    assert check_results(instance, "index", "no_unread_pages") == {A: True, scan: False}
    result = latest_checks(instance, "index", "no_unread_pages")[scan].evaluation
    assert "page 2 cannot be found" in result.description

    run_remedy(result)
    assert check_results(instance, "index", "no_unread_pages") == {A: True, scan: True}


def test_assets_that_do_not_apply_to_a_document_are_green_with_no_run_of_their_own(store, quick_library, instance):
    quick_library.configure(visual=True)
    offer(store, {"a.md": prose("pump"), "scan.pdf": pdf_of(prose("valve"), None)})
    assert len(run_requested(instance)) == 1
    scan = "default/scan.pdf@v1"
    green = [
        partition_statuses(instance, asset)[0] for asset in ("visual_embeddings", "visual_index", "office_preview")
    ]
    assert green == [{A}, {A}, {A, scan}], "the scan's own run is still to come"
    assert stale_assets(instance, A, ["visual_embeddings", "visual_index", "office_preview"]) == []
    assert [request.job_name for request in tick(instance, "documents_sensor")] == ["index_scans"]


def test_an_asset_that_failed_alone_for_a_ready_document_turns_green_again(store, quick_library, instance):
    offer(store, {"a.md": prose("pump")})
    run_requested(instance)
    unselected = {"ops": {"text_stages": {"config": {"force": ["pages"]}}}}
    run_job(instance, "__ASSET_JOB", unselected, partition_key=A, asset_selection=[dg.AssetKey("chunks")])
    assert partition_statuses(instance, "chunks") == (set(), {A})
    run_requested(instance)
    assert partition_statuses(instance, "chunks") == ({A}, set())
    assert tick(instance, "documents_sensor") == []


def test_the_red_of_a_corrupt_file_leaves_the_inbox_with_it_unless_an_earlier_version_answers(
    store, quick_library, instance, embedding_server
):
    def sweep(files, removed=()):
        inbox = write(store.settings.data_dir / "inbox" / "default", files)
        for name in removed:
            (inbox / name).unlink()
        tick(instance, "inbox_sensor")
        run_requested(instance)
        return partition_statuses(instance, "index")[1]

    assert sweep({"my notes.json": '{"note": "Sound at first."}', "bad.json": "{not json"}) == {BAD}
    second = "default/my notes.json@v2"
    assert sweep({"my notes.json": "{broken later"}, removed=["bad.json"]) >= {second}
    assert sweep({}, removed=["my notes.json"]) == {second}
    [observed] = instance.fetch_observations(dg.AssetRecordsFilter(dg.AssetKey("index"), [second]), 1).records
    assert "An earlier version still answers" in observed.asset_observation.description
    run_remedy(observed.asset_observation)
    assert sweep({}) == set()
    assert [(each.name, each.version) for each in quick_library.documents()] == [("my notes.json", 1)]

    embedding_server.status = 401
    assert sweep({"a.md": prose("pump")}) == sweep({}, removed=["a.md"]) == {A}, "that was not the file's fault"
    [observed] = instance.fetch_observations(dg.AssetRecordsFilter(dg.AssetKey("index"), [A]), 1).records
    assert observed.asset_observation.description.endswith("run `kp retry -l default a.md`")


def test_a_file_in_the_inboxs_root_is_named_until_it_is_moved(store, quick_library, instance):
    inbox = write(store.settings.data_dir / "inbox", {"stray.md": "Lost."})
    tick(instance, "inbox_sensor")
    run_requested(instance, "settings_sensor")
    result = latest_checks(instance, "blob", "files_accepted")[None].evaluation
    assert (result.passed, "inbox/stray.md is not in a library's folder" in result.description) == (False, True)
    (inbox / "stray.md").unlink()
    tick(instance, "inbox_sensor")
    run_requested(instance, "settings_sensor")
    assert check_results(instance, "blob", "files_accepted") == {None: True}


def test_a_stale_version_that_is_replaced_is_checked_once_more_and_no_longer(store, quick_library, instance):
    offer(store, {"a.md": prose("pump")})
    run_requested(instance)
    quick_library.configure(chunk_size=200)
    run_requested(instance, "settings_sensor")
    put(store, {"a.md": prose("valve")})
    run_requested(instance, "settings_sensor")
    assert (check_results(instance, "chunks", "settings_current"), tick(instance, "settings_sensor")) == ({A: True}, [])
