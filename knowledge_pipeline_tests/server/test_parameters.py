"""No route and no tool ignores a part of a request."""

import pytest

from knowledge_pipeline.api import workspaces
from knowledge_pipeline.server.mcp import build_server
from knowledge_pipeline_tests.installation import pdf_of, put
from knowledge_pipeline_tests.server.service import KB, refusal, upload
from knowledge_pipeline_tests.server.test_mcp import results

UUID = "00000000-0000-0000-0000-000000000000"


@pytest.fixture
def routes(service, quick_library):
    """Each operation's method, a URL at which its subject exists, and its description."""
    put(service.store, {"a.pdf": pdf_of("The tides are posted.")})
    workspaces.configure_workspace(service.store, "all", {}, {"default": 0})
    held = service.owner().post("/knowledge/documents/upload-preview", files={"file": ("b.pdf", pdf_of("Tides."))})
    values = dict.fromkeys(("kb_id", "library_id", "library"), "default") | {"workspace": "all", "rule_set": "all"}
    values |= {"document_id": quick_library.documents()[0].id, "file_id": held.json()["file_id"]}
    values |= {"page": 1, "chunk_id": UUID}
    paths = service.client().get("/openapi.json").json()["paths"]
    return [(method, path.format(**values), about) for path in paths for method, about in paths[path].items()]


def test_every_route_refuses_an_unknown_or_repeated_query_parameter_and_does_nothing(service, quick_library, routes):
    owner, before = service.owner(), quick_library.documents(all_versions=True)
    assert len(routes) > 40
    for method, url, about in routes:
        reply = owner.request(method, url, params={"readerz": "hr"})
        assert (refusal(reply), "'readerz'" in reply.text) == ((422, "invalid"), True), url
        single = (each for each in about.get("parameters", ()) if each["schema"].get("type") != "array")
        for name in (each["name"] for each in single if each["in"] == "query"):
            assert "2 times" in owner.request(method, url, params=[(name, "1"), (name, "1")]).text, url
    assert quick_library.documents(all_versions=True) == before


def test_every_route_refuses_an_unknown_json_key(service, quick_library, routes):
    owner, before = service.owner(), quick_library.documents(all_versions=True)
    for method, url, about in routes:
        if not url.endswith("/mcp"):  # JSON-RPC has its own form of errors
            reply = owner.request(method, url, json={"readerz": "hr"})
            takes_json = "application/json" in about.get("requestBody", {}).get("content", ())
            assert (reply.status_code, "readerz" in reply.text) == (422, takes_json), url
    assert quick_library.documents(all_versions=True) == before


@pytest.mark.parametrize("fields", [{"tags": "a=b"}, {"folder": "hr"}, {"prefix": ["a", "b"]}], ids=str)
def test_an_unknown_or_repeated_form_field_stores_nothing(service, quick_library, fields):
    assert refusal(upload(service.writer(), {"a.txt": b"Tides."}, **fields)) == (422, "invalid")
    assert quick_library.documents() == []


def test_readers_in_the_query_of_an_upload_store_nothing(service, quick_library):
    reply = service.writer().post(f"{KB}/documents?readers=hr", files={"files": ("a.txt", b"Tides.")})
    assert (refusal(reply), quick_library.documents()) == ((422, "invalid"), [])


def test_a_misspelt_key_within_difys_request_is_refused(service):
    body = {"knowledge_id": "default", "query": "tides", "metadata_condition": {"condition": []}}
    assert refusal(service.reader().post("/retrieval", json=body)) == (422, "invalid")


def test_every_tool_refuses_an_unknown_argument(store, quick_library):
    tools, _ = results(build_server(store, "default"))
    _, told = results(build_server(store, "default"), *((tool.name, {"filter": "a=b"}) for tool in tools))
    assert [(each.is_error, "no argument 'filter'" in each.content[0].text) for each in told] == [(True, True)] * 7
