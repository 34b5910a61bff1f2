import json
import math
import subprocess

import dagster as dg
import pytest

from knowledge_pipeline import build_defs
from knowledge_pipeline.api.admin.evaluation import Evaluation, evaluate
from knowledge_pipeline.defs.assets import evaluation
from knowledge_pipeline.defs.names import Names
from knowledge_pipeline.errors import IngestError, NotFoundError, UsageError
from knowledge_pipeline.ingest.libraries import configure_library
from knowledge_pipeline.ingest.versions.deletion import purge_document
from knowledge_pipeline.ingest.versions.garbage import collect_garbage
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline_tests.evaluation.folders import beir
from knowledge_pipeline_tests.installation import KP, eventually, put, rows
from knowledge_pipeline_tests.retrieval.commands import lines, run

pytestmark = pytest.mark.slow

FILLER = "\n\n".join(f"Paragraph {n} fills the page with nothing{n} of note. " * 8 for n in range(4))
CORPUS = {
    "pumps": f"{FILLER}\n\nPrime the impeller before starting.\n\n{FILLER}\n\nWinter storage needs antifreeze.",
    "leave": "员工每年享有十五天带薪年假。",
    "echo": "zebra zebra zebra",
    "zoo": "The zebra grazes among many other animals.",
}
QUESTIONS = {"impeller": ("pumps", "Prime the impeller"), "带薪年假": ("leave", "十五天"), "zebra": ("zoo", "grazes")}
PASSAGES = {
    "pump.md": "# Pump\n\nThe impeller must be primed with clean water before the motor starts.",
    "假期.md": "# 假期\n\n正式员工入职满一年以后，每年可以享有十五天的带薪年假。\n\n"
    "| Site | Opening hours |\n|---|---|\n| Harbour warehouse | Weekdays from six in the morning until dusk |\n",
}


@pytest.fixture
def folder(store, embedding_server, tmp_path):
    embedding_server.dimensions = 512
    configure_library(store, "default", {"embedding_profile": embedding_server.profile(), "visual": False})
    return beir(tmp_path / "set", CORPUS, QUESTIONS)


def state(store):
    """Every row of every table, but for the caches."""
    tables = rows(store, "SELECT tablename FROM pg_tables WHERE schemaname = 'kp' ORDER BY 1")
    names = [table["tablename"] for table in tables if table["tablename"] not in ("vectors", "artefacts")]
    return {name: rows(store, f"SELECT t::text FROM kp.{name} t ORDER BY 1") for name in names}


def test_strategies_and_modes_are_scored_side_by_side_and_a_fallback_is_told(folder):
    strategies = ["recursive", "parent_child", "semantic", "contextual"]
    scores = lines("eval", folder, "-l", "default", *(f"--strategy={strategy}" for strategy in strategies))
    by_row = {(score["strategy"], score["mode"]): score for score in scores}
    assert list(by_row) == [(strategy, mode) for strategy in strategies for mode in ("hybrid", "dense", "sparse")]
    sparse = by_row["recursive", "sparse"]
    assert sparse["ndcg_at_10"] == pytest.approx((2 + 1 / math.log2(3)) / 3)  # "echo" outranks "zoo"
    assert sparse["mrr"] == pytest.approx(2.5 / 3)
    assert (sparse["recall_at_10"], sparse["span_recall_at_5"], sparse["labels"]) == (1, 1, "given")
    assert by_row["parent_child", "sparse"]["characters_at_5"] > 2 * sparse["characters_at_5"]
    assert [by_row[strategy, "dense"]["fell_back"] for strategy in strategies] == [0, 0, 0, 4]
    assert "in 4 of 4 documents, recursive was used in place of contextual" in by_row["contextual", "dense"]["notes"][0]


def test_fusions_are_scored_side_by_side_in_hybrid_mode(folder):
    scores = lines("eval", folder, "-l", "default", "--fusion", "rrf", "--fusion", "weighted")
    assert [score.get("fusion") or score["mode"] for score in scores] == ["rrf", "weighted", "dense", "sparse"]


def test_span_recall_tells_the_right_document_from_the_right_passage(folder, tmp_path):
    wrong_place = beir(tmp_path / "other", CORPUS, {"antifreeze": ("pumps", "Prime the impeller")})
    asked = ("eval", folder, "-l", "default", "--mode", "sparse", "--queries")
    [score] = lines(*asked, wrong_place)
    assert (score["ndcg_at_10"], score["span_recall_at_5"]) == (1, 0)
    assert lines(*asked, wrong_place, "--set", "chunk_size=9000")[0]["span_recall_at_5"] == 1
    unmarked = beir(tmp_path / "unmarked", CORPUS, {"antifreeze": ("pumps",)})
    assert "span_recall_at_5" not in lines(*asked, unmarked)[0]
    assert run(*asked, unmarked).stdout.splitlines()[1].split()[:3] == ["recursive", "sparse", "1.000"]


@pytest.mark.parametrize("strategy", ["recursive", "parent_child"])
def test_a_document_scores_as_its_best_chunk_however_many_others_come_first(store, folder, tmp_path, strategy):
    crowd = "\n\n".join(f"valve valve n{n} " * 30 for n in range(150))
    same = "One valve among a great many other things."
    folder = beir(tmp_path / "deep", {"crowd": crowd, "a": same, "b": same}, {"valve": ("a",), "valves": ("b",)})
    [score] = evaluate(store, Evaluation(path=folder, library="default", modes=["sparse"], strategies=[strategy]))
    assert score["mrr"] == pytest.approx((1 / 2 + 1 / 3) / 2)


def test_vectors_are_reused_and_libraries_stay_as_they_were_even_midway(store, folder, embedding_server):
    put(store, {"leave.txt": CORPUS["leave"]})
    before, plan = state(store), Evaluation(path=folder, library="default")
    scores = evaluate(store, plan)
    first = next(scores)
    assert state(store) == before
    assert find_flaws(store) == []
    put(store, {"leave.txt": CORPUS["leave"]})
    assert len(list(scores)) == 2
    assert state(store) == before
    assert embedding_server.texts.count(CORPUS["leave"]) == 1

    embedding_server.status = 500
    assert next(evaluate(store, plan)) == first
    assert collect_garbage(store).vectors > 0
    assert state(store) == before


def test_a_kill_leaves_nothing_behind(store, folder, tmp_path):
    before = state(store)
    endless = beir(tmp_path / "many", CORPUS, {f"zebra {n}": ("zoo",) for n in range(20_000)})
    with subprocess.Popen(
        [KP, "eval", endless, "-l", "default", "--mode", "sparse"], stderr=subprocess.PIPE
    ) as running:
        is_searching = any(b"sparse search" in line for line in running.stderr)
        running.kill()
    assert is_searching
    writers = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL"
    eventually(lambda: not rows(store, writers))
    assert find_flaws(store) == []
    assert state(store) == before


@pytest.mark.parametrize(
    ("plan", "error", "message"),
    [
        ({"strategies": ["recursive", "clever"]}, UsageError, "choose from recursive, fixed"),
        ({"modes": ["visual"]}, UsageError, "hybrid, dense, sparse"),
        ({"changes": {"ocr": "true"}}, UsageError, "no setting of an evaluation"),
        ({"library": "handbok"}, NotFoundError, "no library"),
        ({"path": None}, UsageError, "a BEIR folder, or set KP_LLM_BASE_URL"),
    ],
)
def test_a_wrong_request_is_refused_before_any_work(store, folder, embedding_server, plan, error, message):
    with pytest.raises(error, match=message):
        next(evaluate(store, Evaluation(**{"path": folder, "library": "default"} | plan)))
    assert not embedding_server.texts


def asking(request):
    passage = json.loads(request["messages"][-1]["content"])["passage"]
    questions = {"impeller": "Sure!\nQuestion: How is the impeller primed?", "年假": "问题：“带薪年假有几天？”"}
    return next((question for word, question in questions.items() if word in passage), passage)


def test_an_llm_labels_a_library_once_and_sees_no_masked_data(store, folder, canned_llm, embedding_server, monkeypatch):
    configure_library(store, "default", {"pii_mask": True})
    put(store, PASSAGES | {"phone.md": "Whoever finds the gate locked after dark should call 13812345678 at once."})
    before = state(store)
    canned_llm.default = asking
    for name, value in canned_llm.env.items():
        monkeypatch.setenv(name, value)

    [score] = lines("eval", "--mode", "hybrid")
    assert (score["labels"], score["queries"], score["mrr"], score["span_recall_at_5"]) == ("model-labelled", 2, 1, 1)
    assert "2 replies were empty or copied" in score["notes"][0]
    assert {"How is the impeller primed?", "带薪年假有几天？"} <= set(embedding_server.texts)
    assert any("Harbour" in prompt and "Opening hours" in prompt for prompt in canned_llm.prompts)
    assert "13812345678" not in "".join(canned_llm.prompts + embedding_server.texts)
    assert "model-labelled" in run("eval", "--strategy", "semantic", "--set", "chunk_size=60").stderr
    assert len(canned_llm.prompts) == 4
    assert state(store) == before

    for name in (*PASSAGES, "phone.md"):
        purge_document(store, "default", name)
    assert rows(store, "SELECT 1 FROM kp.vectors UNION SELECT 1 FROM kp.artefacts") == []
    with pytest.raises(IngestError, match="has no text to ask about"):
        run("eval")


def test_the_asset_reports_scores_and_says_when_it_has_no_labels(store, folder):
    [asset] = evaluation.definitions(Names(("kb",))).assets
    assert asset.dependency_keys == {dg.AssetKey(["kb", "index"])}
    assert asset.partitions_def is None

    def metadata(**config):
        run_config = {"ops": {"kb__strategy_evaluation": {"config": config}}}
        result = dg.materialize([asset], resources=build_defs("kb").resources, run_config=run_config)
        return result.asset_materializations_for_node("kb__strategy_evaluation")[0].metadata

    found = metadata(folder=str(folder), library="default", strategies=["fixed", "late"], modes=["sparse"])
    assert [record.data["fell_back"] for record in found["scores"].records] == [0, 4]
    assert found["ndcg_at_10/fixed/sparse"].value == pytest.approx((2 + 1 / math.log2(3)) / 3)
    assert "impeller" not in str(found)
    assert "there are no labelled queries" in metadata()["notes"].value
    with pytest.raises(dg.Failure, match="a BEIR folder holds"):
        metadata(folder=str(folder.parent))
