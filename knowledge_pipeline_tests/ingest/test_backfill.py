import json
from pathlib import Path

import pytest

from knowledge_pipeline.api.ingest import backfill_plan
from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.queue.attempts import Reported
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.store.queue import tasks
from knowledge_pipeline_tests.installation import offer, pdf_of, prose, put, rows, with_settings, work_off
from knowledge_pipeline_tests.llm_servers import Reply

POLICY = (Path(__file__).parents[2] / "samples" / "travel-policy.pdf").read_bytes()


def stale(store):
    return library_info(store, "default").stale_strategy_docs


def refresh(store):
    request_refresh(store, "default")
    return work_off(store)


def total(outcomes, stage, fact):
    return sum(o.report.facts[fact] for o in outcomes if isinstance(o, Reported) and o.stage == stage)


def test_a_change_of_settings_touches_no_document_and_counts_the_debt(store, quick_library):
    put(store, {"a.md": prose("pump"), "b.md": prose("valve")})
    before = rows(store, "SELECT * FROM current_chunks ORDER BY chunk_id")
    quick_library.configure(chunk_size=200)
    assert stale(store) == 2
    assert rows(store, "SELECT * FROM current_chunks ORDER BY chunk_id") == before
    assert [(debt.changed, debt.recompute[0]) for debt in backfill_plan(store, "default")] == [
        (("chunk_size",), "chunks")
    ] * 2
    quick_library.configure(chunk_size=500)
    assert stale(store) == 0


def test_a_setting_makes_stale_only_the_documents_that_it_bears_on(store, quick_library):
    put(store, {"a.md": prose("pump"), "b.pdf": pdf_of(prose("valve")), "c.pdf": pdf_of(prose("tank"), None)})
    quick_library.configure(ocr=True, purpose="lore")
    assert [debt.name for debt in backfill_plan(store, "default")] == ["c.pdf"]
    quick_library.configure(pdf_engine="pdfplumber")
    assert [debt.name for debt in backfill_plan(store, "default")] == ["b.pdf", "c.pdf"]


def test_a_mistyped_setting_gets_the_nearest_right_one(quick_library):
    with pytest.raises(UsageError, match="did you mean chunk_size"):
        quick_library.configure(chunksize=200)


@pytest.mark.slow
def test_no_strategy_parses_again_and_going_back_encodes_nothing(store, library, canned_llm, monkeypatch):
    canned_llm.default = "This is about travel."
    store = with_settings(monkeypatch, **canned_llm.env)
    put(store, {"policy.pdf": POLICY, "log.md": "# Log\n\n" + prose("pump")})
    table = library.search("Shanghai", mode="sparse")[0]
    strategies = ["fixed", "semantic", "parent_child", "late", "contextual", "recursive"]

    for is_return, strategy in [(False, s) for s in strategies[:-1]] + [(True, s) for s in reversed(strategies)]:
        library.configure(chunk_strategy=strategy)
        outcomes = refresh(store)
        assert (stale(store), total(outcomes, "pages", "parsed")) == (0, 0)
        assert not is_return or total(outcomes, "dense_embeddings", "encoded") == 0
        used = {document.name: document.chunk_strategy for document in library.documents()}
        assert used == {"log.md": strategy, "policy.pdf": strategy.replace("semantic", "recursive")}
        hit = library.search("hotel limit in Shanghai", chunk_types=["table"])[0]
        assert (hit.table_json, hit.page_from) == (table.table_json, 2)
        assert [box for box in hit.boxes if box.row is not None] == [b for b in table.boxes if b.row is not None]
        assert (library.search("pump")[0].parent_text is not None) == (strategy == "parent_child")


@pytest.mark.parametrize("strategy", ["recursive", "parent_child"])
def test_an_edited_paragraph_encodes_only_its_own_chunks(store, quick_library, strategy):
    quick_library.configure(chunk_strategy=strategy)
    paragraphs = [f"Rule {n} says that gate {n * 7} is checked on day {n % 28}." for n in range(400)]
    assert total(put(store, {"rules.md": "\n\n".join(paragraphs)}), "index", "encoded") > 40
    paragraphs[3] = "This rule was withdrawn, and a somewhat longer one now stands in its place."
    assert 1 <= total(put(store, {"rules.md": "\n\n".join(paragraphs)}), "index", "encoded") <= 3


def test_a_fallback_for_want_of_an_llm_is_settled_until_there_is_one(store, quick_library, canned_llm, monkeypatch):
    quick_library.configure(chunk_strategy="contextual")
    put(store, {"a.md": prose("pump")})
    [document] = quick_library.documents()
    assert (document.chunk_strategy, stale(store)) == ("recursive", 0)
    assert any(note.startswith("strategy_fallback") for note in document.notes)

    assert stale(with_settings(monkeypatch, **canned_llm.env)) == 1


def test_a_fallback_for_a_passing_reason_is_tried_again(store, quick_library, canned_llm, monkeypatch):
    store = with_settings(monkeypatch, **canned_llm.env)
    quick_library.configure(chunk_strategy="contextual")
    canned_llm.default = Reply(status=429)
    put(store, {"a.md": prose("pump", 1)})
    assert ([(d.status, d.chunk_strategy) for d in quick_library.documents()], stale(store)) == (
        [("ready", "recursive")],
        1,
    )

    canned_llm.default = "It concerns the waterworks."
    refresh(store)
    [hit] = quick_library.search("waterworks", mode="sparse")
    assert (hit.content, stale(store)) == (prose("pump", 1), 0)


@pytest.mark.slow
def test_search_answers_from_the_old_profile_until_every_document_has_moved(store, library, embedding_server):
    put(store, {"a.md": prose("pump"), "b.md": prose("valve")})
    old_model = library_info(store, "default").index_model
    library.configure(embedding_profile=embedding_server.profile())
    with store.transaction() as db:
        tasks.request(db, library.documents()[0].id, "text")
    put(store, {"c.md": prose("tank")})  # moves a.md too

    assert (library_info(store, "default").index_model, stale(store)) == (old_model, 1)
    asked = len(embedding_server.requests)
    assert {hit.document_name for hit in library.search("log", mode="dense")} == {"a.md", "b.md", "c.md"}
    assert len(embedding_server.requests) == asked

    refresh(store)
    assert library_info(store, "default").index_model == "bag-of-words"
    assert {hit.document_name for hit in library.search("log", mode="dense")} == {"a.md", "b.md", "c.md"}
    assert len(rows(store, "SELECT * FROM kp.generations")) == 1


@pytest.mark.slow
def test_a_failed_refresh_leaves_the_old_chunks_answering(store, quick_library, embedding_server):
    put(store, {"a.md": prose("pump")})
    quick_library.configure(chunk_size=100, chunk_overlap=0)
    embedding_server.status = 401
    [result] = quick_library.backfill()
    assert (result.status, result.error.code, stale(store)) == ("failed", "embedding_failed", 1)
    assert len(quick_library.search("pump", mode="sparse")) == 3


def test_a_masked_library_holds_no_value_on_the_index_side(
    store, quick_library, canned_llm, embedding_server, monkeypatch
):
    phone, email = "13812345678", "front.desk@example.org"
    table = f"| Desk | Phone |\n|---|---|\n| East | {phone} |"
    text = f"# Call {phone}\n\n{'Ring us. ' * 9}请拨打{phone}或写信给 {email}。\n\n{table}"
    put(store, {"desk.md": text})
    assert quick_library.search(phone, mode="sparse")

    store = with_settings(monkeypatch, **canned_llm.env)
    canned_llm.default = "About the desk."
    embedding_server.texts.clear()
    for strategy in ("fixed", "parent_child", "contextual"):
        quick_library.configure(pii_mask=True, chunk_strategy=strategy, chunk_size=105, chunk_overlap=0)
        refresh(store)
        index_side = json.dumps(
            [rows(store, "SELECT * FROM current_chunks"), embedding_server.texts, canned_llm.prompts], default=str
        )
        assert not any(part in index_side for part in (phone[:6], phone[-6:], "front.desk"))
        assert quick_library.search(phone, mode="sparse") == []
    assert canned_llm.prompts
    assert quick_library.documents()[0].quality.pii == {"phone": 3, "email": 1}
    assert store.blobs.read(store.blobs.shas().pop()).decode() == text


def test_refreshing_the_version_that_answers_spares_a_newer_one_that_waits(store, quick_library):
    put(store, {"a.md": prose("pump")})
    quick_library.configure(chunk_size=200)
    offer(store, {"a.md": prose("valve")})
    refresh(store)
    assert [(document.version, document.is_current) for document in quick_library.documents()] == [(2, True)]


def test_a_ready_document_shows_that_work_is_owed_to_it(store, quick_library):
    put(store, {"a.md": prose("pump")})
    quick_library.configure(chunk_size=200)
    request_refresh(store, "default")
    assert [(each.status, each.is_owed, each.step) for each in quick_library.documents()] == [("ready", True, "queued")]
    work_off(store)
    assert [(each.is_owed, each.step) for each in quick_library.documents()] == [(False, None)]
