"""Reading around a hit: its neighbours, its page and its whole document."""

import openpyxl
import pytest

import knowledge_pipeline
from knowledge_pipeline.api import workspaces
from knowledge_pipeline.api.documents import collect_garbage
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.errors import NotFoundError, UsageError
from knowledge_pipeline.parsing.office.libreoffice import libreoffice
from knowledge_pipeline_tests.installation import kp_here, pdf_of, prose, put, with_settings, work_off, write
from knowledge_pipeline_tests.llm_servers import Reply
from knowledge_pipeline_tests.parsing.office.files import saved
from knowledge_pipeline_tests.server.service import KB, refusal

PAGE = """<h1>Fees</h1><p># 1 rule: no &lt;script&gt; in `a&lt;b`.</p><pre>x = "```"</pre>
<table><tr><th>Port</th><th>Fee</th></tr><tr><td>A|B</td><td>7</td></tr></table>"""
MARKDOWN = """# Fees

\\# 1 rule: no \\<script> in `a<b`.

````
x = "```"
````

| Port | Fee |
| --- | --- |
| A\\|B | 7 |
"""


def test_every_interface_gives_the_same_markdown(service, quick_library, tmp_path):
    put(service.store, {"a.html": PAGE})
    reply = service.reader().get(f"{KB}/documents/1/markdown")
    assert (reply.text, reply.headers["Content-Type"]) == (MARKDOWN, "text/markdown; charset=utf-8")
    assert quick_library.markdown("a.html") == kp_here("markdown", "a.html").stdout == MARKDOWN
    assert kp_here("parse", "--markdown", write(tmp_path, {"a.html": PAGE}) / "a.html").stdout == MARKDOWN + "\n"


def test_a_range_of_pages_is_marked_and_masked(store, quick_library):
    put(store, {"a.pdf": pdf_of("Anchors.", "Write to ann.lee@example.org today.", "Cranes.")})
    quick_library.configure(pii_mask=True)
    text = quick_library.markdown("a.pdf", page_from=2, page_to=9)
    assert [part.split()[:3] for part in text.split("<!--")[1:]] == [["page", "2", "-->"], ["page", "3", "-->"]]
    assert ("Write to" in text, "ann.lee@" in text, "Anchors" in text) == (True, False, False)
    with pytest.raises(NotFoundError, match="the pages are 1 to 3"):
        quick_library.markdown("a.pdf", page_from=4)


def test_an_earlier_version_is_read_even_after_its_pages_were_freed(store, quick_library):
    for text in ("Meet at dawn.", "Meet at dusk."):
        put(store, {"a.md": text})
    collect_garbage(store)
    assert [quick_library.markdown("a.md", version=each) for each in (1, None)] == [
        "Meet at dawn.\n",
        "Meet at dusk.\n",
    ]


def test_context_adds_neighbours_and_fields_choose_keys(service, quick_library):
    paragraphs = [prose(topic, 1) for topic in ("anchor", "buoy", "crane", "dock")]
    put(service.store, {"a.txt": "\n\n".join(paragraphs), "b.txt": prose("ferry", 2)})
    (hit,) = quick_library.search("buoy", top_k=1, context=2)
    around = [(-1, paragraphs[0]), (1, paragraphs[2]), (2, paragraphs[3])]
    assert [(each.offset, each.content) for each in hit.neighbours] == around

    asked = {"query": "buoy", "top_k": 1, "fields": ["document_name", "page_label"]}
    slim = [{"document_name": "a.txt", "page_label": "1"}]
    assert service.reader().post(f"{KB}/search", json=asked).json() == slim
    assert kp_here("search", "buoy", "-k", 1, "--fields", "document_name,page_label").lines == slim
    assert refusal(service.reader().post(f"{KB}/search", json=asked | {"fields": ["text"]})) == (422, "invalid")


@pytest.mark.slow
@pytest.mark.skipif(libreoffice() is None, reason="LibreOffice is not installed")
def test_a_hits_page_is_its_sheet_and_its_box_is_on_the_preview(service):
    book = openpyxl.Workbook()
    for number in range(150):
        book.active.append([f"item{number}", number])
    book.create_sheet("Ports").append(["Qingdao", 7])
    put(service.store, {"a.xlsx": saved(book)})
    work_off(service.store, "preview")
    client = service.reader()
    (hit,) = client.post(f"{KB}/search", json={"query": "Qingdao", "mode": "sparse"}).json()
    assert hit["boxes"][0]["page"] > hit["page_from"] == 2
    for path in ("pages/2", f"pages/{hit['boxes'][0]['page']}?preview=true", f"chunks/{hit['chunk_id']}"):
        assert hit["chunk_id"] in [each["chunk_id"] for each in client.get(f"{KB}/documents/1/{path}").json()["chunks"]]


@pytest.mark.slow
def test_python_ingests_bytes_and_searches_a_workspace(store, quick_library):
    (result,) = quick_library.ingest_bytes("notes/a.md", b"Tides are weekly.", metadata={"k": "v"}, readers=["hr"])
    put(store, {"b.md": "Tides are high."})
    workspaces.configure_workspace(store, "port", {"mode": "sparse"}, {"default": 0})
    search = knowledge_pipeline.open_workspace("port").search
    assert (result.name, result.status) == ("notes/a.md", "ready")
    assert [(hit.metadata, hit.vector_score) for hit in search("tides", folders=["notes"])] == [({"k": "v"}, None)]
    assert [hit.document_name for hit in search("tides", groups=["it"])] == ["b.md"]


def test_the_llm_splits_a_compound_question_and_its_failure_costs_only_that(
    store, quick_library, canned_llm, monkeypatch
):
    put(store, {"a.txt": "Berths cost nine crowns.", "b.txt": "Pilots board at dawn.", "c.txt": "Mooring is hard."})
    with pytest.raises(UsageError, match="KP_LLM_BASE_URL"):
        quick_library.search("mooring", rewrite=True)
    library = Library(with_settings(monkeypatch, **canned_llm.env), "default")

    def names():
        return [hit.document_name for hit in library.search("mooring and guides?", mode="sparse", rewrite=True)]

    canned_llm.script("1. berth cost\n\n- pilots")
    assert names() == ["c.txt", "a.txt", "b.txt"]
    canned_llm.script(Reply(status=401))
    assert names() == ["c.txt"]
