"""A document that names its readers does not exist for anyone else, by any route or tool."""

import re
import shutil

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from knowledge_pipeline.api import workspaces
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.sources import follow, sync_sources
from knowledge_pipeline.api.tokens import create_token
from knowledge_pipeline.api.types import SourceOptions
from knowledge_pipeline_tests.installation import kp_here, pdf_of, prose, put, with_settings, work_off, write
from knowledge_pipeline_tests.server.service import KB, refusal, serving, upload
from knowledge_pipeline_tests.server.test_access import operations

SHARED = "The harbour is closed on public holidays."
SECRET = re.compile("zircon|payroll", re.IGNORECASE)  # in every name and text that hr alone may read
GRADES = "# Zircon grades\n\n| Grade | Bonus |\n|-|-|\n| [Zircon](https://example.org/zircon) | 9 |"
SEARCHES = [
    {"query": query, "mode": mode, "context": 2}
    for query in ("harbour holidays", "bonus", "page 2", '"bonus is"', "salaries 2031")
    for mode in ("hybrid", "dense", "sparse")
] + [{"query": "harbour", "per_document": 1}, {"query": "bonus", "where": ["team=x"], "folders": ["x"]}]


def add_secrets(store, folder):
    """An old version, a current one with a scan, a failed one, a deleted document, a copy and a refused file."""
    put(store, {"payroll/pay.pdf": pdf_of("The zircon bonus was 7.")}, readers=["hr"], metadata={"team": "payroll"})
    put(store, {"payroll/pay.pdf": pdf_of("The zircon bonus is 9.", None)})
    put(store, {"payroll/pay.pdf": "%PDF-1.7\nbroken"})
    put(store, {"payroll/gone.txt": "Zircon salaries.", "payroll/copy.txt": SHARED}, readers=["hr", "board"])
    put(store, {"payroll/grades.md": GRADES}, readers=["hr"])
    Library(store, "default").delete("payroll/gone.txt")
    follow(store, "default", str(write(folder, {"payroll-empty.txt": ""})), SourceOptions(readers=("hr",)))
    assert [each.status for each in sync_sources(store, "default")] == ["rejected"]


@pytest.fixture
def hidden_ids(service, quick_library, tmp_path):
    put(service.store, {"open.txt": SHARED})
    put(service.store, {"sales.txt": prose("quota", 2)}, readers=["sales"])
    add_secrets(service.store, tmp_path / "source")
    workspaces.configure_workspace(service.store, "all", {}, {"default": 0})
    quick_library.configure(chunk_size=400)  # so that all are stale
    return [each.id for each in quick_library.documents(all_versions=True) if each.id and SECRET.search(each.name)]


def every_answer(service, client, document_id):
    """What each operation answers, with a request that would work for a reader of the document."""
    values = {"kb_id": "default", "library_id": "default", "library": "default", "workspace": "all", "rule_set": "all"}
    uuid = "00000000-0000-0000-0000-000000000000"
    values |= {"document_id": document_id, "page": 1, "chunk_id": uuid, "file_id": uuid}
    bodies = {"search": SEARCHES, "retrieval": [{"knowledge_id": "default", "query": "bonus"}], "contents": [[]]}
    query = {"all_versions": True, "folder": "payroll", "dry_run": True}
    paths = service.client().get("/openapi.json").json()["paths"]
    for method, path in operations(service):
        known = {each["name"] for each in paths[path][method].get("parameters", ())}
        known -= {"folder"} if method == "get" else set()  # a listing is to show everything
        if document_id is None or "{document_id}" in path:
            for body in bodies.get(path.rpartition("/")[2], [{}]):
                url = path.format(**values).replace("None", "987654")
                reply = client.request(method, url, json=body, params={key: query[key] for key in known & query.keys()})
                told = [reply.text, *(value for name, value in reply.headers.items() if name.startswith("x-"))]
                yield method, path, reply.status_code, re.sub(rf"document {document_id}\b", "", " ".join(told))


def test_no_route_tells_another_group_anything_of_a_hidden_document(service, hidden_ids):
    application = service.writer(is_application=True, groups=["hr"])
    application.headers["X-Groups"] = "sales"
    for client in (service.reader(), service.writer(groups=["sales", "HR"]), application):
        assert [answer for answer in every_answer(service, client, None) if SECRET.search(answer[3])] == []
        missing = list(every_answer(service, client, 987654))
        for document_id in hidden_ids:
            assert list(every_answer(service, client, document_id)) == missing

    # The same walk does reach a reader's documents, so it would notice a leak.
    told = {
        path for _, path, _, text in every_answer(service, service.writer(groups=["hr"]), None) if SECRET.search(text)
    }
    assert {path.rpartition("/")[2] for path in told} == {
        "documents",
        "deleted",
        "search",
        "retrieval",
        "backfill",
        "facets",
    }
    reader = service.reader(groups=["hr"])
    answers = (answer for each in hidden_ids for answer in every_answer(service, reader, each))
    told = {path.rpartition("/")[2] for _, path, _, text in answers if "Zircon" in text}
    assert told >= {"markdown", "outline", "query"}


def test_counts_listings_and_notes_are_as_if_the_hidden_documents_were_not_there(service, tmp_path):
    client = service.writer()

    def seen():
        listing = client.get(f"{KB}/documents?all_versions=true")
        notes = [client.post(f"{KB}/search", json={"query": word, "mode": "sparse"}) for word in ("zircon", "zirkon")]
        hits = client.post(f"{KB}/search", json={"query": "harbour", "fields": ["content", "copies"]}).json()
        library = client.get(KB).json() | {"index_model": None}
        return library, listing.json(), listing.headers["X-Total-Count"], [each.headers for each in notes], hits

    def without_dates(told):
        return re.sub(r"'date': '[^']*'", "", str(told))

    before = seen()
    add_secrets(service.store, tmp_path / "source")
    assert without_dates(seen()) == without_dates(before)
    put(service.store, {"open.txt": SHARED})
    assert [seen()[0][key] for key in ("documents", "chunks")] == [1, 1]
    assert seen()[4] == [{"content": SHARED, "copies": []}]


def test_a_score_does_not_tell_whether_a_hidden_document_holds_a_rare_word(service, hidden_ids):
    def relevance(word):
        body = {"query": f"harbour {word}", "mode": "sparse"}
        return service.reader().post(f"{KB}/search", json=body).json()[0]["relevance"]

    assert relevance("zircon") == relevance("garnet")


def test_a_search_gives_top_k_hits_though_hidden_chunks_match_better(service):
    put(service.store, {f"hr{n}.txt": f"Ballast ballast ballast {n}." for n in range(40)}, readers=["hr"])
    put(service.store, {"open.txt": prose("ballast", 4)})
    for mode in ("hybrid", "dense", "sparse"):
        hits = service.reader().post(f"{KB}/search", json={"query": "ballast", "mode": mode, "top_k": 4}).json()
        assert [hit["document_name"] for hit in hits] == ["open.txt"] * 4


def called_over_http(url, secret, groups, *calls):
    """The tools on offer, and each call's result, through the SDK's own client."""

    async def converse():
        headers = {"Authorization": f"Bearer {secret}"} | ({} if groups is None else {"X-Groups": groups})
        async with (
            httpx2.AsyncClient(headers=headers, timeout=300, verify=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    return anyio.run(converse)


@pytest.mark.parametrize("scope", ["kb/default", "workspaces/all"])
def test_no_tool_tells_another_group_anything_of_a_hidden_document(service, hidden_ids, scope):
    secret = create_token(service.store, "default", False, is_application=True)[0]

    counting = [("list_documents", {"facets": True}), ("list_documents", {"where": ["team=x"], "folders": ["x"]})]

    def told(groups, name):
        calls = {
            "search": {"query": "bonus harbour", "context": 1},
            "list_documents": {},
            **dict.fromkeys(("read_page", "view_page"), {"document_name": name, "page": 1}),  # noqa: RUF024
            "read_markdown": {"document_name": name},
            "outline": {"document_name": name},
            "query_table": {"document_name": "payroll/grades.md" if "pay" in name else "payroll/nothing.md"},
        }
        tools, results = called_over_http(
            f"{service.url}/api/v1/{scope}/mcp", secret, groups, *calls.items(), *counting
        )
        assert {tool.name for tool in tools} == calls.keys()
        return [(each.is_error, re.sub(rf"{name}|payroll/\w+\.md", "NAME", each.model_dump_json())) for each in results]

    assert told("sales", "payroll/pay.pdf") == told("sales", "nothing.pdf")
    assert not SECRET.search(str(told(None, "payroll/pay.pdf")))
    assert [is_error for is_error, _ in told("hr", "payroll/pay.pdf")] == [False] * 9


def test_a_scan_is_found_by_its_looks_and_drawn_only_for_its_readers(quick_library, visual_model, monkeypatch):
    store = with_settings(monkeypatch, KP_VISUAL_MODEL=visual_model)
    quick_library.configure(visual=True)
    with serving(store) as service:
        upload(service.owner(), {"payroll.pdf": pdf_of(None)}, readers="hr")
        upload(service.owner(), {"open.pdf": pdf_of("Ledgers are kept upstairs.", None)})
        work_off(store), work_off(store, "visual")

        def scans(client):
            hits = client.post(f"{KB}/search", json={"query": "ledger sheet", "mode": "visual"}).json()
            paths = (f"{KB}/documents/{hit['document_id']}/pages/{hit['page_from']}/image" for hit in hits)
            assert all(client.get(path).headers["Content-Type"] == "image/png" for path in paths)
            return sorted((hit["document_name"], hit["page_from"], hit["kind"]) for hit in hits)

        assert scans(service.reader(groups=["hr"])) == [("open.pdf", 2, "scan"), ("payroll.pdf", 1, "scan")]
        assert scans(service.reader()) == [("open.pdf", 2, "scan")]


def test_only_an_applications_token_may_pass_groups(service):
    put(service.store, {"a.txt": "Tides."}, readers=["人事部"])

    def names(client, groups):
        reply = client.get(f"{KB}/documents", headers={} if groups is None else {"X-Groups": groups})
        return [each["name"] for each in reply.json()] if reply.is_success else refusal(reply)

    application, encoded = service.reader(is_application=True), "x,%E4%BA%BA%E4%BA%8B%E9%83%A8"
    assert [names(application, groups) for groups in (encoded, "人事部".encode(), "", None)] == [["a.txt"]] * 2 + [
        []
    ] * 2
    assert names(service.reader(), encoded) == (403, "forbidden")
    assert [names(service.owner(), groups) for groups in (None, "")] == [["a.txt"], []]


def test_groups_count_only_in_the_library_of_their_token(service, embedding_server):
    Library(service.store, "other").configure(embedding_profile=embedding_server.profile(), visual=False)
    for library in ("default", "other"):
        put(service.store, {"a.txt": f"Tides of {library}."}, library, readers=["hr"])
    workspaces.configure_workspace(service.store, "all", {}, {"default": 0, "other": 0})
    tokens = (create_token(service.store, "default", False, groups=["hr"]), create_token(service.store, "other", False))
    hits = service.client(*(secret for secret, _ in tokens)).post(
        "/api/v1/workspaces/all/search", json={"query": "tides"}
    )
    assert [hit["library"] for hit in hits.json()] == ["default"]


def test_a_writer_cannot_replace_or_open_a_hidden_document_by_its_name(service, quick_library):
    log = b'[{"time": "2031-01-01 09:00", "sender": "Ann", "text": "Zircon."}]'
    insider, outsider = service.writer(groups=["hr"]), service.writer()
    upload(insider, {"a.txt": b"Zircon."}, readers="hr")
    insider.post(f"{KB}/chats", files={"file": ("log.json", log)}, data={"readers": "hr"})
    before = quick_library.documents()
    for content in (b"Zircon.", b"Another text."):
        assert refusal(upload(outsider, {"a.txt": content}, readers="[]")) == (409, "name_taken")
    assert refusal(outsider.post(f"{KB}/chats?replace=true", files={"file": ("log.json", log)})) == (409, "name_taken")
    assert outsider.delete(f"{KB}/documents", params={"folder": "log", "purge": True}).json() == []
    assert quick_library.documents() == before


@pytest.mark.parametrize("fields", [{"reader": "hr"}, {"groups": "hr"}, {"readers": ""}, {"readers": "[hr]"}], ids=str)
def test_readers_that_cannot_be_understood_store_nothing(service, quick_library, fields):
    assert refusal(upload(service.writer(), {"a.txt": b"Zircon."}, **fields)) == (422, "invalid")
    assert quick_library.documents() == []


def test_reports_and_exports_are_the_owners(service, hidden_ids):
    writer = service.writer(groups=["hr"])
    assert [writer.get(f"{KB}/report").status_code, writer.post(f"{KB}/export").status_code] == [403, 403]
    export = service.owner().post(f"{KB}/export").json()
    assert (export["documents"], export["errors"]) == (5, [])
    shutil.rmtree(export["folder"])


def test_commands_and_python_act_for_a_group(hidden_ids, quick_library):
    def names(*groups):
        options = [f"--as={group}" for group in groups]
        found = {hit["document_name"] for hit in kp_here("search", "quota bonus", "--json", *options).lines}
        assert found == {
            hit.document_name for hit in quick_library.search("quota bonus", groups=[*filter(None, groups)])
        }
        assert found <= {row["name"] for row in kp_here("documents", "--json", *options).lines}
        return found

    assert [names(""), names("sales")] == [{"open.txt"}, {"open.txt", "sales.txt"}]
    assert names("sales", "hr") >= {"sales.txt", "payroll/pay.pdf"}
    assert [kp_here("markdown", "payroll/pay.pdf", "--as", group).status for group in ("hr", "sales")] == [0, 1]
