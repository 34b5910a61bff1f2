import dagster as dg
import pytest

from knowledge_pipeline import Chunk, DocumentInfo, ParsedDocument
from knowledge_pipeline.defs.partitions import range_tags
from knowledge_pipeline.defs.sensors.checks import MOST_RUNS
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline_tests.defs import downstream_project
from knowledge_pipeline_tests.defs.downstream_project import defs
from knowledge_pipeline_tests.defs.ui import (
    check_results,
    evaluate,
    latest_metadata,
    partition_statuses,
    run_backfill,
    run_eager,
    run_job,
    run_requested,
    tick,
)
from knowledge_pipeline_tests.installation import offer, prose, put

TEXT = [stage.name for stage in STAGES.of_kind("text")]
A, BAD, B = KEYS = ["default/a.md@v1", "default/bad.pdf@v1", "default/b.md@v1"]
FILES = {"a.md": prose("pump"), "bad.pdf": "%PDF-1.7\nbroken", "b.md": prose("valve", 2)}
DIGESTS = {A: {"pages": 1, "chunks": 3, "name": "a.md"}, B: {"pages": 1, "chunks": 2, "name": "b.md"}}


@pytest.fixture
def offered(store, quick_library, instance):
    offer(store, FILES)
    instance.add_dynamic_partitions("documents", KEYS)


def materialize(instance, assets, **arguments):
    return run_job(instance, "__ASSET_JOB", defs=defs, asset_selection=list(map(dg.AssetKey, assets)), **arguments)


def test_an_eager_asset_runs_once_for_each_good_document_and_again_when_it_changes(store, quick_library, instance):
    cursor = run_eager(instance, defs)
    offer(store, FILES)
    run_requested(instance, defs=defs)
    cursor = run_eager(instance, defs, run_eager(instance, defs, cursor))
    assert latest_metadata(instance, "digest") == DIGESTS
    assert len(instance.get_runs()) == 1 + 2

    quick_library.configure(chunk_size=2_000)
    run_job(instance, "index_documents", defs=defs, partition_key=A)
    run_eager(instance, defs, cursor)
    assert latest_metadata(instance, "digest")[A]["chunks"] == 1


@pytest.mark.usefixtures("offered")
def test_a_backfill_gives_downstream_assets_runs_of_their_own_for_the_good_documents(instance):
    assert run_backfill(instance, downstream_project, [*TEXT, "digest", "batched"], KEYS) == "COMPLETED_FAILED"

    assert partition_statuses(instance, "index") == ({A, B}, {BAD})
    assert latest_metadata(instance, "digest") == DIGESTS
    assert latest_metadata(instance, "batched") == {A: {"chunks": 3}, B: {"chunks": 2}}
    run_requested(instance, "checks_sensor", defs)
    assert check_results(instance, "chunks", "has_three") == {A: True, B: False, BAD: None}


@pytest.mark.usefixtures("offered")
def test_steps_in_the_same_run_are_not_skipped_and_the_documents_events_stay_its_own(instance):
    assert materialize(instance, [*TEXT, "office_preview", "digest"], partition_key=A).success
    assert latest_metadata(instance, "digest") == {A: DIGESTS[A]}
    assert partition_statuses(instance, "office_preview") == ({A}, set())
    assert check_results(instance, "chunks", "has_three") == {A: True}
    [made] = instance.fetch_materializations(dg.AssetKey("chunks"), 10).records
    assert made.asset_materialization.metadata["name"].value == "a.md"
    assert tick(instance, "checks_sensor", defs) == []

    assert not materialize(instance, [*TEXT, "digest"], partition_key=BAD).success
    assert partition_statuses(instance, "digest") == ({A}, {BAD})


def test_in_a_range_an_asset_gets_a_dict_and_a_check_gets_its_own_runs(store, quick_library, instance):
    offer(store, {"a.md": prose("pump"), "b.md": prose("valve", 2)})
    instance.add_dynamic_partitions("documents", [A, B])
    assert materialize(instance, TEXT, tags=range_tags([A, B])).success
    assert [result.success for result in run_requested(instance, "checks_sensor", defs)] == [True, True]
    assert check_results(instance, "chunks", "has_three") == {A: True, B: False}

    together = {"asset_selection": set(map(dg.AssetKey, [*TEXT, "batched"])), "asset_check_selection": set()}
    job = defs.resolve_job_def("__ASSET_JOB").get_subset(**together)
    assert job.execute_in_process(instance=instance, tags=range_tags([A, B])).success
    assert latest_metadata(instance, "batched") == {A: {"chunks": 3}, B: {"chunks": 2}}


def test_the_checks_sensor_asks_for_a_few_runs_at_a_time_and_for_each_document_once(store, quick_library, instance):
    keys = [f"default/{number}.md@v1" for number in range(MOST_RUNS + 2)]
    offer(store, {f"{number}.md": prose("pump") for number in range(len(keys))})
    quick_library.delete("0.md")
    instance.add_dynamic_partitions("documents", keys)
    for _ in range(2):
        run_job(instance, "index_documents", defs=defs, asset_selection=[dg.AssetKey("chunks")], tags=range_tags(keys))

    asked, cursor = [], None
    for _ in range(3):
        result = evaluate(instance, "checks_sensor", defs, cursor)
        asked.append([request.tags["dagster/partition"] for request in result.run_requests])
        cursor = result.cursor
    assert asked == [keys[1:-1], keys[-1:], []]


def test_load_asset_value_gives_typed_values_and_says_why_one_is_missing(store, quick_library, instance):
    put(store, FILES)
    instance.add_dynamic_partitions("documents", KEYS)

    def load(asset, key):
        return defs.load_asset_value(asset, partition_key=key, instance=instance)

    assert [type(load(asset, A)) for asset in ("pages", "chunks", "index")] == [ParsedDocument, list, DocumentInfo]
    assert [chunk.content for chunk in load("chunks", B)] == prose("valve", 2).split("\n\n")
    assert isinstance(load("chunks", B)[0], Chunk)
    for asset, key, reason in [
        ("chunks", BAD, "bad.pdf are not stored"),
        ("index", BAD, "its status is failed"),
        ("blob", A, "has no value"),
        ("chunks", None, "Name a partition"),
    ]:
        with pytest.raises(dg.Failure, match=reason):
            load(asset, key)

    assert materialize(instance, ["total"]).success
    assert latest_metadata(instance, "total") == {None: {A: 3, B: 2}}

    quick_library.delete("a.md")
    quick_library.delete("b.md", purge=True)
    for key in (A, B):
        assert (load("pages", key).pages, load("chunks", key), load("index", key).status) == ((), [], "deleted")
