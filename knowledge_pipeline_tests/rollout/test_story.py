"""Questions, a plan, a good change, a held one, a drifted endpoint and a rollback, through commands and Dagster."""

import json

import dagster as dg
import pytest
from lxml import html

from knowledge_pipeline import build_defs
from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.hosting.commands import QUIET
from knowledge_pipeline_tests.defs.test_failures import hook  # noqa: F401
from knowledge_pipeline_tests.installation import kp_here, write
from knowledge_pipeline_tests.rollout.handbook import FILES, QUESTIONS, noise

pytestmark = pytest.mark.slow


def test_a_library_is_changed_safely(store, quick_library, embedding_server, noisy, instance, hook, tmp_path):  # noqa: F811
    defs, results = build_defs(), []

    def run(job, **ops):
        config = QUIET | {"ops": {op: {"config": values} for op, values in ops.items()}}
        results.append(defs.resolve_job_def(job).execute_in_process(config, instance))
        return results[-1]

    def red(name):
        key = dg.AssetCheckKey(dg.AssetKey("library_scores"), name)
        shown = instance.event_log_storage.get_latest_asset_check_execution_by_key([key])[key].evaluation
        return None if shown.passed else shown.description

    def needs():
        run("report_libraries")
        page = (store.settings.data_dir / "libraries/default/report.html").read_text()
        assert "redpump" not in page
        return [html.fromstring(page).get_element_by_id(part).text_content() for part in ("needs", "news")]

    embedding_server.dimensions = 512
    assert kp_here("ingest", write(tmp_path / "in", FILES)).status == 0
    asked = write(tmp_path, {"asked.json": json.dumps(QUESTIONS)}) / "asked.json"
    assert len(kp_here("questions", "add", asked, "--json").lines) == 12
    plotted = run("score_libraries").asset_materializations_for_node("library_scores")[0].metadata
    assert [plotted[f"default/{leg}"].value for leg in ("questions/hybrid", "probes/sparse")] == [1, 1]
    assert "Nothing does." in needs()[0]

    # A plan asks the endpoint nothing, and foretells a good change, which goes live.
    requests = len(embedding_server.requests)
    [plan] = kp_here("plan", "chunk_size=200", "--json").lines
    [event] = [
        each
        for each in run("plan_change", plan_library={"changes": {"chunk_size": "200"}}).all_events
        if each.is_successful_output
    ]
    assert event.event_specific_data.metadata["chunks_to_encode"].value == plan["chunks_to_encode"] > 16
    assert (len(embedding_server.requests), library_info(store, "default").stale_strategy_docs) == (requests, 0)
    kp_here("library", "set", "default", "chunk_size=200")
    done = kp_here("backfill", "--json")
    assert (done.status, len(done.lines)) == (0, plan["documents"])
    assert sum(line["embedded"] for line in done.lines) == plan["chunks_to_encode"]

    # A model that gives noise is held, and rolled back.
    kp_here("library", "set", "default", f"embedding_profile={noisy.profile(model='noise').model_dump_json()}")
    held = kp_here("backfill")
    assert held.status == 1
    assert "`kp backfill -l default --accept` accepts the change, and `kp rollback -l default` drops it" in held.stderr
    assert library_info(store, "default").index_model == "bag-of-words"
    assert kp_here("eval", "--mode", "dense", "--at-least", "0.9").status == 0
    assert "questions/dense fell from 1.000 to 0." in red("changes_passed")
    [notice] = hook.notices
    assert (notice["event"], notice["scores"]["questions/dense"]["before"]) == ("change_failed", 1)
    todo, news = needs()
    assert ("kp rollback -l default" in todo, "bag-of-words → noise was held" in news) == (True, True)
    assert "chunk_size 500 → 200 is live" in news
    assert (kp_here("backfill").status, len(hook.notices)) == (1, 1)
    kp_here("gc")
    requests = len(embedding_server.requests)
    assert (kp_here("rollback").status, red("changes_passed"), len(embedding_server.requests)) == (0, None, requests)

    # The endpoint's model changes under its name.
    embedding_server.rewrite = noise
    run("score_libraries")
    assert "has changed under its name" in red("models_unchanged")
    assert "probes/dense fell" in red("no_clear_fall")
    assert {each["event"] for each in hook.notices[1:]} == {"model_changed", "score_fell"}
    assert "--force dense_embeddings" in needs()[0]
    assert kp_here("eval", "--at-least", "0.9").status == 1
    embedding_server.rewrite = lambda vectors: vectors
    run("score_libraries")
    assert (red("models_unchanged"), red("no_clear_fall")) == (None, None)

    # The good change can be rolled back too, with nothing to encode even after `kp gc`.
    kp_here("gc")
    requests = len(embedding_server.requests)
    assert [line["chunks"] for line in kp_here("rollback", "--json").lines] == [4] * 4
    assert len(embedding_server.requests) == requests
    history = kp_here("library", "history", "--json").lines[-4:]
    assert [(each["state"], each["is_rollback"], bool(each["scores"])) for each in history] == [
        *[("live", False, True), ("held", False, True)],
        *[("live", True, False)] * 2,
    ]
    assert "held, undone" in kp_here("library", "history", "default").stdout
    assert "redpump" not in str([hook.notices, [result.all_events for result in results]])
