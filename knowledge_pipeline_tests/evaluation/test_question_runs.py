"""`kp eval` and `strategy_evaluation` on a file of questions about a library."""

import json

import dagster as dg
import pytest

from knowledge_pipeline import build_defs
from knowledge_pipeline.defs.assets import evaluation
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.document import PageKind
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.evaluation.page_bm25 import page_bm25
from knowledge_pipeline.evaluation.questions import Document, Question
from knowledge_pipeline_tests.chunking.documents import paged
from knowledge_pipeline_tests.installation import pdf_of, prose, put, write
from knowledge_pipeline_tests.retrieval.commands import lines, run

pytestmark = pytest.mark.slow

MANUAL = pdf_of(*(prose(topic, 1) for topic in ("pump", "valve", "winch")))
FILES = {"plant/manual.pdf": MANUAL, "leave.md": "Staff have 25 days of vacation.", "spares.md": "Valve. Valve."}
QUESTIONS = [
    {"query": "winch", "document": "manual.pdf", "pages": [3], "kinds": ["easy"]},
    {"query": "valve", "document": "Manual.PDF", "pages": [1, 2], "scope": "document", "kinds": ["hard"]},
    {"query": "zeppelin", "document": "plant/manual.pdf", "pages": [1], "kinds": ["hard"]},
    {"query": "vacations", "document": "leave.md", "answer": r"\d+ days"},  # only a stemmer finds it
    {"query": "staff", "document": "leave.md", "answer": "30 days"},
]
SCORES = {"page_recall_at_5": 0.5, "answer_at_3": 0.5, "document_at_1": 0.8, "by_kind": {"easy": 1, "hard": 0.25}}


def saved(tmp_path, questions):
    return write(tmp_path / "set", {"questions.jsonl": "\n".join(map(json.dumps, questions))}) / "questions.jsonl"


@pytest.fixture
def file(store, quick_library, tmp_path):
    put(store, FILES)
    return saved(tmp_path, QUESTIONS)


def test_a_library_is_scored_as_it_is_beside_the_baseline_and_its_misses_are_listed(file):
    live, baseline = lines("eval", file, "--mode", "sparse")
    assert {key: live[key] for key in SCORES} == SCORES
    assert [(miss["number"], miss["found"]) for miss in live["misses"]] == [
        (3, []),
        (5, [{"document": "leave.md", "page": 1}]),
    ]
    assert (baseline["strategy"], baseline["page_recall_at_5"], baseline["answer_at_3"]) == ("page_bm25", 0.5, 0)

    shown = run("eval", file.parent, "--mode", "sparse").stdout
    assert "3. zeppelin\n   wanted: plant/manual.pdf p. 1\n   found:  nothing\n5. staff\n" in shown
    assert [score["mode"] for score in lines("eval", file)] == ["hybrid", "sparse"]


def test_another_strategy_is_scored_on_the_same_questions(file):
    [other, _] = lines("eval", file, "--mode", "sparse", "--strategy", "parent_child")
    assert {key: other[key] for key in ("strategy", *SCORES)} == {"strategy": "parent_child", **SCORES}


def test_pages_are_physical_whatever_the_table_of_contents_says(quick_library, tmp_path):
    contents = {"page_offset": 2, "sections": [{"title": "Winch", "page_from": 1, "page_to": 1}]}
    write(tmp_path, {"manual.pdf": MANUAL, "toc.json": json.dumps(contents)})
    run("ingest", tmp_path / "manual.pdf", "--toc", tmp_path / "toc.json")
    assert quick_library.search("winch", mode="sparse")[0].page_from == 1
    assert lines("eval", saved(tmp_path, QUESTIONS[:1]), "--mode", "sparse")[0]["page_recall_at_5"] == 1


def test_labels_that_no_search_can_meet_are_named(store, file, tmp_path):
    absent, beyond = QUESTIONS[0] | {"document": "old.pdf"}, QUESTIONS[0] | {"pages": [9]}
    assert lines("eval", saved(tmp_path, [absent, beyond]))[0]["notes"] == [
        "old.pdf is not searchable in this library, so its questions are not counted",
        "question 2 names page 9, but its document ends at page 3",
    ]
    with pytest.raises(NotFoundError, match="default has none of the documents"):
        run("eval", saved(tmp_path, [absent]))
    put(store, {"ship/manual.pdf": pdf_of(prose("anchor", 1))})
    with pytest.raises(UsageError, match=r"could be plant/manual\.pdf or ship/manual\.pdf"):
        run("eval", saved(tmp_path, QUESTIONS[:1]))


def test_the_asset_takes_the_same_file_and_logs_none_of_its_text(file):
    [asset] = evaluation.definitions(Names(())).assets
    config = {"questions_file": str(file), "strategies": ["recursive", "parent_child"], "modes": ["sparse"]}
    run_config = {"ops": {"strategy_evaluation": {"config": config}}}
    result = dg.materialize([asset], resources=build_defs().resources, run_config=run_config)
    metadata = result.asset_materializations_for_node("strategy_evaluation")[0].metadata
    assert [(record.data["strategy"], record.data["misses"]) for record in metadata["scores"].records] == [
        ("recursive", "3 5"),
        ("parent_child", "3 5"),
        ("page_bm25", "3 4 5"),
    ]
    assert metadata["page_recall_at_5/parent_child/sparse"].value == 0.5
    assert not any(word in str(metadata) for word in ("zeppelin", "30 days"))


def test_the_baseline_prefers_rare_words_and_short_pages_and_reads_chinese():
    pages = ["the the the quay", "the tide", "the tide and much else besides", "the 年假天数"]
    document = Document("a", paged(PageKind.PAGE, *([text] for text in pages)))
    questions = [Question(query=query, documents="a", pages=(1,)) for query in ("The tide?", "年假多少")]
    assert [[hit.pages[0] for hit in hits] for hits in page_bm25([document], questions)] == [[2, 3, 1, 4], [4]]
