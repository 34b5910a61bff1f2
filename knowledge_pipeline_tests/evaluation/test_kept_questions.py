"""A library's own questions, by command, in a config file, over HTTP and in the inspector; and probes without them."""

import json
import re

import pytest

from knowledge_pipeline.api.questions import list_questions
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.evaluation.questions import Question
from knowledge_pipeline_tests.installation import kp_here, pdf_of, put, rows, write
from knowledge_pipeline_tests.retrieval.commands import lines, run
from knowledge_pipeline_tests.rollout.handbook import FILES, QUESTIONS, keep, refresh
from knowledge_pipeline_tests.server.service import KB, needs_chromium, open_as_owner, search

CSV = "question,document,answer\nredpump1 redvalve1,pump.md; valve.md,\nzeppelin,,\nredwinch2,winch.md,tallwinch2\n"


@pytest.fixture
def kept(store, quick_library, tmp_path):
    put(store, FILES)
    return lines("questions", "add", write(tmp_path, {"q.csv": CSV}) / "q.csv")


def test_a_question_has_several_documents_or_none_and_is_flagged_when_one_changes(store, quick_library, kept, tmp_path):
    def scored():
        row = lines("eval", "--mode", "sparse")[0]
        return [row.get(key) for key in ("questions", "flagged", "score", "unanswered", "recall_at_10")]

    assert [each["documents"] for each in kept] == [["pump.md", "valve.md"], [], ["winch.md"]]
    assert scored() == [3, 0, 1, 1, 1]
    put(store, {"pump.md": FILES["pump.md"] + " More."})
    quick_library.delete("winch.md")
    assert [each["flag"] for each in lines("questions", "list")] == ["changed", None, "gone"]
    assert scored() == [1, 2, 1, 1, None]
    assert "question 3 names winch.md" in kp_here("questions", "add", tmp_path / "q.csv").stderr
    keep(store, [{"query": "redpump1 redvalve1", "documents": ["valve.md", "pump.md"]}])
    quick_library.delete("winch.md", purge=True)
    run("questions", "remove", kept[1]["id"])
    assert [(each["id"], each["flag"]) for each in lines("questions", "list")] == [(kept[0]["id"], None)]


def test_a_config_file_holds_the_questions(store, kept, tmp_path):
    file = write(tmp_path, {"kp.yaml": run("config", "dump").stdout}) / "kp.yaml"
    assert lines("config", "apply", file) == []
    run("questions", "remove", *(each["id"] for each in kept))
    assert [each["kind"] for each in lines("config", "apply", file)] == ["questions"]
    assert run("config", "dump").stdout == file.read_text()


def test_masking_covers_the_questions(store, quick_library, kept):
    keep(store, [{"query": "Who has 13812345678?", "document": "pump.md", "answer": "13812345678"}])
    keep(store, [{"query": "Whom do I write to?", "document": "pump.md", "answer": r"to mei\.lin@example\.com"}])
    quick_library.configure(pii_mask=True)
    keep(store, [{"query": "Who has 13912345678?"}, {"query": "Who has 13812345678?", "document": "pump.md"}])
    stored = rows(store, "SELECT * FROM kp.questions")
    assert ("2345678" in str(stored), "mei" in str(stored), len(stored)) == (False, False, len(kept) + 3)


@pytest.mark.parametrize(
    ("answer", "right", "wrong"),
    [
        ("[PHONE]", "Call [PHONE].", "Open at NOON."),
        ("| 17 |", "| tea | 17 |", "| tea | 24 |"),
        ("5*", "a 5* hotel", "an inn"),
    ],
)
def test_an_answer_that_only_looks_like_a_pattern_does_not_fit_every_text(answer, right, wrong):
    question = Question(query="q", documents=["a.md"], answer=answer)
    assert (question.is_answered_by(right), question.is_answered_by(wrong)) == (True, False)


def test_a_question_about_a_page_that_is_not_there_is_refused(store, quick_library):
    put(store, {"b.pdf": pdf_of("Tides.", "The quay floods.")})
    with pytest.raises(UsageError, match="question 2 names page 3, but its document ends at page 2"):
        keep(store, [{"query": "quay", "document": "b.pdf", "pages": page} for page in (2, 3)])
    assert list_questions(store, "default") == []


def test_probes_score_each_leg_and_at_least_sets_the_status(store, quick_library, embedding_server):
    embedding_server.dimensions = 512
    put(store, FILES)
    assert [(row["mode"], row["labels"], row["score"] > 0.9) for row in lines("eval")] == [
        (mode, "probes", True) for mode in ("dense", "sparse")
    ]
    embedding_server.rewrite = lambda vectors: [vector[::-1] for vector in vectors]
    statuses = [kp_here("eval", "--mode", mode, "--at-least", "0.9").status for mode in ("dense", "sparse")]
    assert [*statuses, kp_here("eval", "--at-least", "90").status] == [1, 0, 2]


def test_a_rival_has_the_librarys_tags_and_is_compared_with_the_live_index(store, quick_library):
    for team, topic in (("harbour", "pump"), ("airfield", "valve")):
        put(store, {f"{len(team)}.md": f"The {topic} stands by the gate."}, metadata={"team": team})
    keep(store, [{"query": f"{team} gate", "document": f"{len(team)}.md"} for team in ("harbour", "airfield")])
    rival = lines("eval", "--mode", "hybrid", "--strategy", "fixed")[0]
    assert (rival["document_at_1"], rival["comparison"]["verdict"], rival["changed"]) == (1, "too close to call", [])


def test_questions_and_plans_tell_nothing_of_a_hidden_document(service):
    put(service.store, {"open.md": FILES["pump.md"]})
    put(service.store, {"pay.md": FILES["valve.md"]}, readers=["hr"])
    hr, other = service.writer(groups=["hr"]), service.writer()
    records = [{"query": "bonus", "documents": ["pay.md", "open.md"]}, {"query": "pump", "document": "open.md"}]
    hidden, shown = hr.post(f"{KB}/questions", json=records).json()
    assert other.get(f"{KB}/questions").json() == [shown]

    def told(name, number):
        replies = (
            other.post(f"{KB}/questions", json={"query": "a", "document": name}),
            other.delete(f"{KB}/questions?id={number}"),
        )
        return [(each.status_code, each.text.replace(name, "").replace(f"question {number};", "")) for each in replies]

    assert told("pay.md", hidden["id"]) == told("none.md", 99)
    assert [each.post(f"{KB}/plan", json={"chunk_size": 200}).json()["documents"] for each in (hr, other)] == [2, 1]
    assert hr.post(f"{KB}/plan", json={"embedding_profile": "other"}).status_code == 403
    assert hr.post(f"{KB}/questions", json={"query": "a", "pages": 1}).status_code == 422
    assert hr.delete(f"{KB}/questions?id={hidden['id']}").status_code == 204
    assert "bonus" not in json.dumps(hr.get(f"{KB}/questions").json())


@needs_chromium
def test_the_inspector_saves_a_hit_as_a_question_and_previews_settings(service, page):
    from playwright.sync_api import expect

    put(
        service.store,
        {"a.md": "Dues (net) are $5.\n\n" + FILES["pump.md"], "b.pdf": pdf_of("Tides.", "The quay floods.")},
    )
    open_as_owner(service, page)
    page.get_by_text("Settings").click()
    page.get_by_label("Chunk size").fill("200")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator(".plan dd").first).to_have_text("2")
    expect(page.locator(".plan dd").last).to_have_text(re.compile(r"\+[\d.]+ kB"))
    for query in ("dues", "quay floods"):
        search(page, query)
        page.get_by_role("button", name="Save as question").first.click()
        expect(page.get_by_role("button", name="Saved")).to_be_disabled()
    saved = [(each.query, each.documents, bool(each.pages)) for each in list_questions(service.store, "default")]
    assert saved == [("dues", ("a.md",), False), ("quay floods", ("b.pdf",), True)]
    assert lines("eval", "--mode", "sparse")[0]["score"] == 1


@needs_chromium
def test_the_inspector_says_that_a_change_made_search_worse(service, page, quick_library):
    from playwright.sync_api import expect

    put(service.store, FILES)
    keep(service.store, [each | {"answer": f"{each['query'].split()[0]} .* slow"} for each in QUESTIONS])
    quick_library.configure(chunk_strategy="fixed", chunk_size=30, chunk_overlap=0)
    refresh(service.store)
    open_as_owner(service, page)
    expect(page.locator(".facts")).to_contain_text("has made search worse. kp rollback -l default drops it")
