import random

import pytest

from benchmarks.plan import stored_bytes
from knowledge_pipeline.api import changes
from knowledge_pipeline.rollout import costs, duration
from knowledge_pipeline_tests.ingest.test_backfill import total
from knowledge_pipeline_tests.installation import kp_here, pdf_of, put, rows, with_settings, write
from knowledge_pipeline_tests.rollout.handbook import QUESTIONS, keep, refresh, text


def everything(store):
    tables = rows(store, "SELECT tablename FROM pg_tables WHERE schemaname = 'kp' ORDER BY 1")
    return [rows(store, f"SELECT t::text FROM kp.{each['tablename']} t ORDER BY 1") for each in tables]


@pytest.mark.parametrize(
    "change",
    [
        {"chunk_strategy": "parent_child", "chunk_size": 200},
        {"chunk_strategy": "contextual"},
        {"pdf_engine": "pdfplumber", "chunk_size": 250},
    ],
)
def test_a_plan_changes_nothing_and_counts_what_the_backfill_does(
    handbook, embedding_server, canned_llm, monkeypatch, change
):
    store, canned_llm.default = with_settings(monkeypatch, **canned_llm.env), "It is about the plant. " * 5
    put(store, {"tank.pdf": pdf_of(text("tank", 1), text("dock", 1)), "copy.md": text("pump")})
    before, asked = everything(store), len(embedding_server.requests)
    plan = changes.plan(store, "default", change)
    assert (everything(store), len(embedding_server.requests), canned_llm.prompts) == (before, asked, [])

    handbook.configure(**change)
    outcomes, sent = refresh(store), embedding_server.requests[asked:]
    indexed = {
        row["text"]
        for row in rows(store, "SELECT concat_ws(E'\\n', nullif(preamble, ''), content) text FROM kp.chunks")
    }
    chunks = indexed & {each for request in sent for each in request["input"]}  # the rest are the gate's probes
    assert (plan.documents, plan.sampled, plan.llm_calls) == (6, None, len(canned_llm.prompts))
    assert plan.pages_to_parse == 2 * total(outcomes, "pages", "parsed")
    assert plan.chunks_to_encode == total(outcomes, "index", "encoded") == len(chunks) > 0
    tokens = sum(costs.usual_tokens(list(chunks)))
    assert (plan.tokens_to_encode, plan.seconds > 0) == (pytest.approx(tokens, rel=0.1), True)


def test_a_large_library_is_sampled(store, quick_library, monkeypatch):
    put(store, {f"{n}.md": text(f"t{n}x", 1 + n * n % 7) for n in range(30)})
    whole = changes.plan(store, "default", {"chunk_size": 200})
    monkeypatch.setattr(costs, "SAMPLE", 8)
    plan = changes.plan(store, "default", {"chunk_size": 200})
    assert (plan.documents, plan.sampled, "a sample of 8 of the 30" in plan.notes[0]) == (30, 8, True)
    assert plan.chunks_to_encode == pytest.approx(whole.chunks_to_encode, rel=0.1)


def test_a_scored_plan_compares_and_leaves_the_backfill_nothing_to_encode(store, handbook, noisy, tmp_path):
    keep(store, QUESTIONS)
    said = kp_here("plan", f"embedding_profile={noisy.profile().model_dump_json()}", "--score").stdout
    assert "questions/dense: worse (1.000 -> 0." in said
    assert ("1.00 -> 0.00" in said, "would raise the alarm" in said) == (True, True)

    file = write(tmp_path, {"kp.yaml": "libraries:\n  default: {chunk_size: 200}\n  new: {}"}) / "kp.yaml"
    [plan] = kp_here("plan", file, "--score", "--json").lines
    assert (plan["changes"], plan["passes_gate"]) == ({"chunk_size": {"from": 500, "to": 200}}, True)
    handbook.configure(chunk_size=200)
    assert total(refresh(store), "index", "encoded") == 0
    assert changes.plan(store, "default", {"chunk_size": 100}).notes == ()  # the pace of encoding is still known
    assert [kp_here("plan", given).status for given in ("chunk_sise=9", "absent.yaml", "chunk_strategy=x")] == [2] * 3


def test_a_plan_and_the_history_give_each_setting_its_own_values(handbook):
    changed = "chunk_size: 500 -> 60; chunk_overlap: 50 -> 0"
    assert changed in kp_here("plan", "chunk_size=60", "chunk_overlap=0").stdout
    handbook.configure(chunk_size=60, chunk_overlap=0)
    assert changed in kp_here("library", "history", "default").stdout


def test_an_endpoints_tokens_are_counted_as_usual_tokenizers_do():
    assert costs.usual_tokens(["The hotel limit is 1200 yuan.", "住宿费上限为六百元。"]) == [8, 10]


def test_the_size_is_what_postgres_then_takes(store, quick_library, embedding_server):
    embedding_server.dimensions = 384
    put(store, {f"{n}.md": text(f"t{n}x", 40) for n in range(4)})
    before, plan = stored_bytes(store), changes.plan(store, "default", {"chunk_size": 150})
    quick_library.configure(chunk_size=150)
    refresh(store)
    assert plan.size_change_bytes == pytest.approx(stored_bytes(store) - before, rel=0.1)


def test_the_time_has_the_start_and_the_gate_at_the_pace_that_it_last_had(store, handbook):
    handbook.configure(chunk_size=400)
    refresh(store)
    assert rows(store, "UPDATE kp.paces SET seconds = 1 WHERE work = 'search' RETURNING work")
    alone = changes.plan(store, "default", {"chunk_size": 100}).seconds
    keep(store, QUESTIONS)
    assert alone > duration.START_SECONDS + 4 * 32
    assert changes.plan(store, "default", {"chunk_size": 100}).seconds == pytest.approx(alone + 4 * len(QUESTIONS))


def test_semantic_on_an_endpoint_is_planned_without_asking_it(store, quick_library, embedding_server):
    dice, words = random.Random(0), [f"w{n}x" for n in range(400)]
    sentences = (" ".join(["The", *dice.choices(words, k=dice.randint(6, 16))]) + "." for _ in range(600))
    put(store, {"a.md": " ".join(sentences)})
    asked = len(embedding_server.requests)
    plan = changes.plan(store, "default", {"chunk_strategy": "semantic"})
    assert len(embedding_server.requests) == asked
    quick_library.configure(chunk_strategy="semantic")
    assert plan.chunks_to_encode == pytest.approx(total(refresh(store), "index", "encoded"), rel=0.1)
