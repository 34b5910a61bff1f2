"""A filter on tags means the same on the command line, over HTTP, in MCP and in Python."""

from dataclasses import replace

import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.server.mcp import build_server
from knowledge_pipeline_tests.embedding_servers import serving_embeddings
from knowledge_pipeline_tests.installation import fresh_store, kp_here, work_off
from knowledge_pipeline_tests.server.service import KB, serving
from knowledge_pipeline_tests.server.test_mcp import results

TAGS = {"a.md": {"year": "2023", "age": ">=18"}, "b.md": {"year": "2024", "url": "x?a=1&b=2"}}
REFUSED = "refused"


@pytest.fixture(scope="module")
def service(cluster, tmp_path_factory):
    with fresh_store(cluster, tmp_path_factory.mktemp("filters")) as store, serving_embeddings() as endpoint:
        Library(store, "default").configure(visual=False, embedding_profile=endpoint.profile())
        uploads = [replace(Upload.of_bytes(name, f"Tides of {name}".encode()), metadata=TAGS[name]) for name in TAGS]
        admit(store, "default", uploads)
        work_off(store)
        with serving(store) as service:
            yield service


def by_command(service, where):
    conditions = [f"{key}={value}" for key, value in where.items()] if isinstance(where, dict) else where
    done = kp_here("search", "tides", "--json", *(f"--where={condition}" for condition in conditions))
    return REFUSED if done.status == 2 else [hit["document_name"] for hit in done.lines]


def by_http(service, where):
    reply = service.reader().post(f"{KB}/search", json={"query": "tides", "where": where})
    return REFUSED if reply.status_code == 422 else [hit["document_name"] for hit in reply.json()]


def by_mcp(service, where):
    _, (found,) = results(build_server(service.store, "default"), ("search", {"query": "tides", "where": where}))
    return REFUSED if found.is_error else [hit["document_name"] for hit in found.structured_content["hits"]]


def by_python(service, where):
    try:
        return [hit.document_name for hit in Library(service.store, "default").search("tides", where=where)]
    except UsageError:
        return REFUSED


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"year": "2023"}, ["a.md"]),
        (["year = 2024", "year=2024"], ["b.md"]),
        (["year=2023", "year=2024"], []),
        (["year=1999"], []),
        ({"age": ">=18"}, ["a.md"]),
        (["url=x?a=1&b=2"], ["b.md"]),
        *(([text], REFUSED) for text in ("year>=2023", "year>2023", "year!=2023", "year==2023", "year", "=2023")),
        (["year=2023 AND age=18"], REFUSED),
        ({"year": ">=2023"}, REFUSED),
        ({"year<": "2024"}, REFUSED),
    ],
    ids=str,
)
def test_every_interface_reads_a_filter_alike(service, where, expected):
    assert [ask(service, where) for ask in (by_command, by_http, by_mcp, by_python)] == [expected] * 4


@pytest.mark.parametrize("value", [{"$gte": 2023}, ["2023", "2024"], None], ids=str)
def test_a_value_that_is_no_text_is_refused(service, value):
    assert [ask(service, {"year": value}) for ask in (by_http, by_mcp, by_python)] == [REFUSED] * 3


def test_a_key_that_a_json_object_repeats_must_hold_twice(service):
    body = '{"query": "tides", "where": {"year": "2023", "year": "2024"}}'
    reply = service.reader().post(f"{KB}/search", content=body, headers={"Content-Type": "application/json"})
    assert (reply.json(), "two values" in reply.headers["X-Search-Note"]) == ([], True)
