import dagster as dg

from knowledge_pipeline.hosting.commands import QUIET
from knowledge_pipeline_tests.defs.ui import check_results, partition_statuses, run_job, run_requested
from knowledge_pipeline_tests.installation import offer, prose

A, B, BAD = "default/a.md@v1", "default/b.md@v1", "default/bad.pdf@v1"


@dg.asset
def theirs() -> None:
    pass


def test_retention_keeps_each_partitions_latest_state_and_all_that_is_not_ours(
    store, quick_library, instance, monkeypatch
):
    offer(store, {"a.md": prose("pump"), "b.md": prose("valve"), "bad.pdf": "%PDF-1.7\nbroken"})
    [first] = run_requested(instance)
    replaced, latest = (run_job(instance, "index_documents", partition_key=A) for _ in range(2))
    others = [dg.materialize([theirs], QUIET, instance) for _ in range(2)]

    def shown():
        return partition_statuses(instance, "index"), check_results(instance, "chunks", "settings_current")

    def made(asset):
        records = instance.fetch_materializations(dg.AssetKey(asset), 100, ascending=True).records
        return [(record.partition_key, record.run_id) for record in records]

    before, history = shown(), made("index")
    assert before[0] == ({A, B}, {BAD})
    assert run_job(instance, "prune_partitions").success
    assert made("index") == history, "nothing is old yet"

    monkeypatch.setenv("KP_KEEP_RUNS_DAYS", "0")
    assert run_job(instance, "prune_partitions").success
    assert shown() == before
    assert made("index") == [(B, first.run_id), (A, latest.run_id)]
    assert len(made("theirs")) == 2
    kept = {run.run_id for run in instance.get_runs()}
    assert kept >= {each.run_id for each in (first, latest, *others)}
    assert replaced.run_id not in kept
