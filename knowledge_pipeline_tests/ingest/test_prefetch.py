import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.ingest.queue import prefetch
from knowledge_pipeline.ingest.stages import pages
from knowledge_pipeline_tests.installation import PATIENCE_SECONDS, eventually, offer, pdf_of, prose, rows, write


@pytest.fixture
def parses(monkeypatch):
    """The names that were sent to the parser, which still does its work."""
    names, parse = [], pages.parse_isolated
    monkeypatch.setattr(pages, "parse_isolated", lambda name, request: names.append(name) or parse(name, request))
    return names


def stored_pages(store):
    return len(rows(store, "SELECT FROM kp.artefacts WHERE kind = 'pages'"))


def test_a_run_parses_its_next_documents_while_it_encodes_and_each_only_once(
    store, quick_library, embedding_server, parses, tmp_path
):
    files = {"a.md": prose("pump"), "b.pdf": "%PDF-1.7\nbroken", "c.md": prose("valve")}
    embedding_server.stall()
    with ThreadPoolExecutor(1) as pool:
        ingest = pool.submit(quick_library.ingest, write(tmp_path / "in", files))
        assert embedding_server.stalled.wait(PATIENCE_SECONDS)
        eventually(lambda: stored_pages(store) == 2, "c.md to be parsed")
        assert [document.status for document in quick_library.documents()] == ["processing", "pending", "pending"]
        embedding_server.resume()
        results = ingest.result()

    assert [result.error.code if result.error else result.status for result in results] == ["ready", "corrupt", "ready"]
    assert sorted(parses) == list(files)


def test_the_model_is_loaded_during_a_long_parse_but_not_a_short_one(store, monkeypatch):
    offer(store, {"short.md": "Alpha.", "long.md": "Beta."})
    begun, loading, parse = [], threading.Event(), pages.parse_isolated

    def parse_long_one_once_loading(name, request):
        begun.append(name)
        assert name != "long.md" or loading.wait(PATIENCE_SECONDS)
        return parse(name, request)

    monkeypatch.setattr(pages, "parse_isolated", parse_long_one_once_loading)
    with prefetch.prefetching(store, ["default/short.md@v1", "default/long.md@v1"]) as prefetched:
        eventually(lambda: "long.md" in begun)
        prefetched("default/short.md@v1", "", loading.set)
        assert not loading.is_set()
        prefetched("default/long.md@v1", "", loading.set)
    assert (loading.is_set(), stored_pages(store)) == (True, 2)


def test_what_was_prefetched_under_other_settings_is_not_used(store, quick_library, embedding_server, tmp_path):
    files = {"a.md": prose("pump"), "b.pdf": pdf_of(None)}
    embedding_server.stall()
    with ThreadPoolExecutor(1) as pool:
        ingest = pool.submit(quick_library.ingest, write(tmp_path / "in", files))
        eventually(lambda: stored_pages(store) == 2, "b.pdf to be parsed")
        quick_library.configure(ocr=True)
        embedding_server.resume()
        ingest.result()

    assert quick_library.search("ledger", mode="sparse")[0].document_name == "b.pdf"


@pytest.mark.parametrize(
    "content", [pdf_of("The pump is checked daily."), b"%PDF-1.7\nbroken"], ids=["sound", "corrupt"]
)
def test_a_command_parses_its_first_document_before_its_run_starts_and_only_once(
    quick_library, parses, monkeypatch, content
):
    from knowledge_pipeline.hosting import commands

    run_documents = commands.run_documents

    def run_once_parsing(*arguments):
        eventually(lambda: parses, "the parse to begin")
        run_documents(*arguments)

    monkeypatch.setattr(commands, "run_documents", run_once_parsing)
    with suppress(IngestError):
        quick_library.ingest_bytes("a.pdf", content)
    assert parses == ["a.pdf"]
    assert [each.status for each in quick_library.documents()] == ["failed" if content.endswith(b"broken") else "ready"]
