"""What follows from the table of stages: staleness, caches, forcing, and the values that downstream code loads."""

from dataclasses import replace

import pytest

from knowledge_pipeline.api.ingest import backfill_plan
from knowledge_pipeline.document import Quality
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.ingest.queue.attempts import Failed, work_on
from knowledge_pipeline.ingest.queue.runs import Run
from knowledge_pipeline.ingest.stages import chunks, quality_report
from knowledge_pipeline.ingest.stages.pages import pages
from knowledge_pipeline.ingest.stages.stage import Output, Stage
from knowledge_pipeline.ingest.stages.table import STAGES
from knowledge_pipeline.ingest.stages.values import load_chunks, load_pages
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.parsing.formats import FORMATS
from knowledge_pipeline.settings import LibrarySettings
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.queue.leases import lease
from knowledge_pipeline_tests.installation import offer, pdf_of, prose, put, rows, work_off

TEXT_STAGES = [stage.name for stage in STAGES.of_kind("text")]


def run(store, stages=TEXT_STAGES, force=(), key="default/a.md@v1"):
    with lease(store, "a run") as lease_token:
        return {
            outcome.stage: outcome for outcome in work_on(Run(store, lease_token, stages, force=force), "text", key)
        }


def refresh(store):
    request_refresh(store, "default")
    return {outcome.stage: outcome.report for outcome in work_off(store)}


def row(store, key="default/a.md@v1"):
    with store.transaction() as db:
        return documents.by_keys(db, [key])[0]


def test_every_library_setting_is_read_by_a_stage_unless_it_only_labels_the_library():
    read = {name for stage in STAGES for name in stage.reads} | {name for each in FORMATS for name in each.settings}
    assert LibrarySettings.model_fields.keys() - read == {"auto_export", "purpose", "rule_set"}


@pytest.mark.parametrize("name", TEXT_STAGES[1:])
def test_a_new_version_of_a_stage_makes_it_and_its_descendants_stale(store, quick_library, monkeypatch, name):
    put(store, {"a.md": prose("pump")})
    before = STAGES.code_version(STAGES.by_name[name])
    monkeypatch.setitem(STAGES.by_name, name, replace(STAGES.by_name[name], version=99))
    [debt] = backfill_plan(store, "default")
    assert debt.changed == (f"{name} stage",)
    assert list(debt.recompute) == [each for each in STAGES.with_descendants([name]) if each in TEXT_STAGES]
    assert STAGES.code_version(STAGES.by_name[name]) != before

    reports = refresh(store)
    assert (reports["pages"].facts["parsed"], reports["index"].facts["encoded"]) == (name == "pages", 0)
    assert list(backfill_plan(store, "default")) == []


def test_a_backfill_after_a_new_quality_version_stores_the_new_report(store, quick_library, monkeypatch):
    put(store, {"a.md": prose("pump")})
    monkeypatch.setattr(quality_report, "assess", lambda parsed, cut: Quality(characters=7))
    monkeypatch.setitem(STAGES.by_name, "quality_report", replace(STAGES.by_name["quality_report"], version=99))
    refresh(store)
    assert quick_library.documents()[0].quality.characters == 7


def test_a_stage_takes_one_function_and_one_row(store, quick_library, monkeypatch):
    def word_count(work):
        found = work.cached(word_count, int, lambda: sum(len(b.text.split()) for b in work.value(pages).blocks()))
        return Output(found.value, {"words": found.value, "counted": found.is_new})

    put(store, {"a.md": "One two three."})
    first, second, *rest = STAGES.by_name.items()
    added = ("word_count", Stage(word_count, parents=("pages",), version=1))
    monkeypatch.setattr(STAGES, "by_name", dict([first, second, added, *rest]))
    assert [debt.changed for debt in backfill_plan(store, "default")] == [("stages",)]
    assert refresh(store)["word_count"].facts.items() >= {"words": 3, "counted": True}.items()
    quick_library.configure(chunk_size=200)
    assert refresh(store)["word_count"].facts["counted"] is False


def test_a_setting_that_had_no_effect_on_a_document_never_has_it_parsed_again(store, quick_library):
    put(store, {"a.pdf": pdf_of(prose("pump"))})
    quick_library.configure(ocr=True, chunk_size=200)
    assert refresh(store)["pages"].facts["parsed"] is False


def test_selecting_the_index_alone_does_not_pass_the_quality_gate_by(store, quick_library, monkeypatch):
    offer(store, {"a.md": prose("pump")})
    monkeypatch.setattr(chunks, "chunk_document", lambda *arguments: chunks.Chunking((), "recursive"))
    outcome = run(store, ["index"])["index"]
    assert isinstance(outcome, Failed)
    assert (outcome.fault.code, row(store).is_current) == ("parsed_empty", False)


def test_a_forced_stage_is_computed_again_and_the_others_are_not(store, quick_library, embedding_server):
    put(store, {"a.md": prose("pump")})
    embedding_server.texts.clear()
    assert run(store, force=["pages"])["pages"].report.facts["parsed"] is True
    assert embedding_server.texts == []

    table = f"kp.search_{rows(store, 'SELECT id FROM kp.generations')[0]['id']}"
    sound = rows(store, f"SELECT embedding::text FROM {table} ORDER BY chunk_id")
    for damaged in ("kp.vectors", table):
        rows(store, f"UPDATE {damaged} SET embedding = (SELECT embedding FROM {table} LIMIT 1) RETURNING 1")
    outcomes = run(store, force=["dense_embeddings"])
    assert (outcomes["pages"].report.facts["parsed"], len(embedding_server.texts)) == (False, 3)
    assert rows(store, f"SELECT embedding::text FROM {table} ORDER BY chunk_id") == sound
    assert len(rows(store, "SELECT DISTINCT embedding::text FROM kp.vectors")) == 3


def test_a_forced_stage_that_gives_another_output_reaches_the_caches_after_it(store, quick_library, monkeypatch):
    put(store, {"a.md": prose("pump")})
    other = chunks.Chunking((chunks.Chunk("Only valves now.", 1, 1),), "recursive")
    monkeypatch.setattr(chunks, "chunk_document", lambda *arguments: other)
    run(store, force=["chunks"])
    assert [hit.content for hit in quick_library.search("valves", mode="sparse")] == ["Only valves now."]


def test_values_load_before_the_index_has_run_and_after_settings_have_changed(store, quick_library):
    offer(store, {"a.md": prose("pump")})
    with pytest.raises(NotFoundError, match="materialize `pages`"):
        load_pages(store, row(store))
    run(store, ["chunks"])
    assert [chunk.content for chunk in load_chunks(store, row(store))] == prose("pump").split("\n\n")
    run(store)
    quick_library.configure(chunk_size=200)
    assert len(load_chunks(store, row(store))) == 3
    run(store, ["chunks"])
    assert len(load_chunks(store, row(store))) > 3


def test_values_hold_no_personal_data_from_the_moment_that_masking_is_set(store, quick_library):
    put(store, {"a.md": "Write to ann@example.org about the pump."})
    quick_library.configure(pii_mask=True)
    assert [block.text for block in load_pages(store, row(store)).blocks()] == ["Write to [EMAIL] about the pump."]
    with pytest.raises(NotFoundError):
        load_chunks(store, row(store))
    run(store)
    assert [chunk.content for chunk in load_chunks(store, row(store))] == ["Write to [EMAIL] about the pump."]
