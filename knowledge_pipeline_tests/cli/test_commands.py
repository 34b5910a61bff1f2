import os
import subprocess
import sys
from pathlib import Path

import pytest

from knowledge_pipeline_tests.installation import kp, pdf_of, prose, put, write

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parents[2] / "samples"
INGEST_KEYS = {"name", "status", "version", "chunks", "embedded", "error"}
SEARCH_KEYS = {
    *("library", "document_name", "version", "source", "metadata", "chunk_id", "chunk_type", "page_kind", "page_from"),
    *("page_to", "section_title", "content", "table_json", "boxes", "score", "vector_score", "updated_at"),
}
DOCUMENT_KEYS = {
    "name",
    "version",
    "is_current",
    "status",
    "chunk_strategy",
    "chunks",
    "scan_pages",
    "quality",
    "error",
}


def test_the_samples_go_in_and_come_back_as_cited_answers(store, library, tmp_path):
    others = write(tmp_path / "in", {"empty.txt": "", "broken.pdf": "%PDF-1.7\nbroken"})
    first = kp("ingest", SAMPLES, others, "--meta", "team=hr", "--json")
    assert first.status == 1
    assert all(line.keys() >= INGEST_KEYS for line in first.lines)
    assert {line["name"]: line["status"] for line in first.lines if line["error"]} == {
        "empty.txt": "rejected",
        "broken.pdf": "failed",
    }
    assert all(line["embedded"] == line["chunks"] > 0 for line in first.lines if not line["error"])

    [hit] = kp(
        "search", "How much can I spend on a hotel in Shanghai?", "--top-k", "1", "--where", "team=hr", "--json"
    ).lines
    assert hit.keys() >= SEARCH_KEYS
    assert (hit["document_name"], hit["page_from"], hit["section_title"]) == (
        "travel-policy.pdf",
        2,
        "3. Hotels and meals",
    )
    assert library.search("工作满十年有几天年假？")[0].section_title == "年假"
    assert library.search("冷库报警了该找谁？")[0].section_title == "Temperature alarms"
    assert library.search("GB/T 3620.1", mode="sparse")[0].document_name == "仓库盘点须知.txt"

    again = kp("ingest", SAMPLES, "--json")
    assert (again.status, {(line["status"], line["embedded"]) for line in again.lines}) == (0, {("skipped", 0)})
    assert all(line.keys() >= DOCUMENT_KEYS for line in kp("documents", "--json").lines)


def test_setting_the_mask_says_what_it_costs_and_offers_the_backfill(store, quick_library):
    put(store, {"a.md": prose("pump")})
    done = kp("library", "set", "default", "pii_mask=true", "--json")
    assert (done.lines[0]["pii_mask"], done.lines[0]["documents"], done.lines[0]["stale_strategy_docs"]) == (True, 1, 1)
    assert "no longer be searched" in done.stderr
    assert "kp backfill -l default" in done.stderr
    [debt] = kp("backfill", "--dry-run", "--json").lines
    assert (debt["name"], debt["changed"], "pages" in debt["recompute"]) == ("a.md", ["pii_mask"], False)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["search", " "], 2, "empty"),
        (["search", "pump", "-l", "nowhere"], 1, "no library 'nowhere'"),
        (["library", "set", "default", "chunk_strategy=best"], 2, "choose from recursive"),
        (["delete", "missing.md"], 1, "no document 'missing.md'"),
    ],
)
def test_a_request_that_cannot_be_met_gets_one_clear_error(library, arguments, status, words):
    done = kp(*arguments, "--json")
    [line] = done.lines
    assert (done.status, line["error"].keys()) == (status, {"code", "message", "retryable"})
    assert words in line["error"]["message"]


def test_a_character_that_the_locale_lacks_is_printed_as_an_escape(tmp_path):
    write(tmp_path, {"a.md": "Zoë has 年假."})
    command = [sys.executable, "-c", "from knowledge_pipeline.cli import main; main()", "parse", "--markdown", "a.md"]
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, check=True)
    assert rb"Zo\xeb has \u5e74\u5047." in done.stdout


def test_parse_gives_a_line_for_each_file_whatever_is_wrong_with_it(tmp_path):
    write(tmp_path, {"a.pdf": pdf_of("Some text.", None), "b.pdf": pdf_of("Some text.")[:90], "c.dwg": "plan"})
    done = kp("parse", *(tmp_path / name for name in ("a.pdf", "b.pdf", "c.dwg", "d.txt")), "--json")
    assert done.status == 1
    assert [(line["pages"], line["scan_pages"], len(line["chunks"])) for line in done.lines] == [(2, [2], 1)] + [
        (0, [], 0)
    ] * 3
    assert [line["error"] and line["error"]["code"] for line in done.lines] == [
        None,
        "corrupt",
        "unsupported",
        "unreadable",
    ]


def test_a_documents_text_is_not_taken_for_markup_or_terminal_codes(store, quick_library):
    put(store, {"[bold]a\x1b[2J.md": "Some text."})
    assert "[bold]a\ufffd[2J.md" in kp("documents").stdout


def test_doctor_reports_on_the_database_and_names_a_remedy_for_what_is_missing(store):
    parts = {line["name"]: line for line in kp("doctor", "--json").lines}
    assert "pgvector" in parts["PostgreSQL"]["detail"]
    assert (parts["LLM"]["present"], "KP_LLM_BASE_URL" in parts["LLM"]["remedy"]) == (False, True)


@pytest.mark.parametrize(
    ("arguments", "spared"),
    [
        (["--help"], {"torch", "dagster", "psycopg"}),
        (["parse", str(SAMPLES / "cold-room.md")], {"torch", "dagster", "psycopg"}),
        (["documents"], {"torch", "dagster"}),
        (["search", "pump", "--mode", "sparse"], {"torch", "dagster"}),
    ],
)
def test_quick_commands_import_neither_torch_nor_dagster(store, library, arguments, spared):
    put(store, {"a.md": prose("pump", 1)})
    command = [sys.executable, "-X", "importtime", "-c", "from knowledge_pipeline.cli import main; main()", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert ("typer" in imported, imported & spared) == (True, set())
