"""A filter on tags means the same on the command line, over HTTP, in MCP and in Python."""

from dataclasses import replace

import pytest
from pydantic import BaseModel

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.server.mcp import build_server
from knowledge_pipeline_tests.embedding_servers import serving_embeddings
from knowledge_pipeline_tests.installation import fresh_store, kp_here, work_off
from knowledge_pipeline_tests.server.service import KB, serving
from knowledge_pipeline_tests.server.test_mcp import results

TAGS = {
    "a.md": {"year": "2023", "age": ">=18", "price": "1,200.50", "signed": "2023/3/9", "made in": "Peru"},
    "b.md": {"year": "2024", "url": "x?a=1&b=2", "price": "900", "signed": "2023-11-02T23:30:00+08:00"},
    "hr/c.md": {"year": "unknown", "signed": "2024年1月5日", "due": "1600000000"},
    "hr-old/d.md": {"price": "-3", "signed": "2023-02-31"},
}
ALL = sorted(TAGS)
REFUSED = "refused"
JUNE, YEAR = 1685577600, 365 * 86400  # the first of June 2023, in Unix time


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
        (["year>=2023"], ["a.md", "b.md"]),
        (["year > 2023", "year≤2024"], ["b.md"]),
        (["price>1,000"], ["a.md"]),
        (["price<1000"], ["b.md", "hr-old/d.md"]),
        (["signed>=2023-11-02", "signed<=2023.11.2"], ["b.md"]),
        (["signed>2023-11-02T23:00"], ["b.md", "hr/c.md"]),
        (["signed>2023-03"], ["b.md", "hr/c.md"]),
        (["signed>2023"], ["hr/c.md"]),
        (["signed>=Q4 2023", "signed<1 January 2024"], ["b.md"]),
        (["year in 2023, unknown"], ["a.md", "hr/c.md"]),
        (["year NOT IN ('2023', '2024')"], ["hr-old/d.md", "hr/c.md"]),
        (["year!=2023"], ALL[1:]),
        (["made in=Peru"], ["a.md"]),
        (["updated_at>=2020-01-01"], ALL),
        (["updated_at<2020-01-01T00:00:00Z"], []),
        *(([text], REFUSED) for text in ("year==2023", "year", "=2023", "year>=soon", "signed>01/02/2024", "year in ")),
        *(([text], REFUSED) for text in ("year!=2023,2024", "year<>2023", "updated_at>7", "signed>2023-13-01")),
        (["year=2023 AND age=18"], REFUSED),
        ({"year": ">=2023"}, REFUSED),
        ({"year~": "2024"}, REFUSED),
    ],
    ids=str,
)
def test_every_interface_reads_a_filter_alike(service, where, expected):
    found = [ask(service, where) for ask in (by_command, by_http, by_mcp, by_python)]
    assert [names if names == REFUSED else sorted(names) for names in found] == [expected] * 4


@pytest.mark.parametrize(
    ("wanted", "expected"),
    [(["2023", 2024], ["a.md", "b.md"]), ({">": 2023, "<": 2030}, ["b.md"]), ({"not in": [2023, 2024]}, ALL[2:])],
    ids=str,
)
def test_an_object_takes_lists_and_operators(service, wanted, expected):
    assert [sorted(ask(service, {"year": wanted})) for ask in (by_http, by_mcp, by_python)] == [expected] * 3


@pytest.mark.parametrize("folder", ["hr", "hr/", "./hr", "hr\\"])
def test_a_folder_is_a_whole_part_of_a_name(service, folder):
    found = (
        [hit["document_name"] for hit in kp_here("search", "tides", "--json", "--folder", folder).lines],
        [hit.document_name for hit in Library(service.store, "default").search("tides", folders=[folder])],
    )
    assert found == (["hr/c.md"], ["hr/c.md"])


def condition(name, operator, value=None):
    return {"name": name, "comparison_operator": operator, "value": value}


@pytest.mark.parametrize(
    ("joined", "conditions", "expected"),
    [
        ("and", [condition("year", "≥", 2023), condition("year", "is not", "2024")], ["a.md"]),
        ("or", [condition("year", "start with", "unk"), condition("price", "=", 900.0)], ["b.md", "hr/c.md"]),
        ("and", [condition(["url", "age"], "contains", "=1")], ["a.md", "b.md"]),
        ("and", [condition("year", "not contains", "20"), condition("year", "not empty")], ["hr/c.md"]),
        ("and", [condition("year", "empty")], ["hr-old/d.md"]),
        ("and", [condition("year", "end with", "4"), condition("price", "≠", 5)], ["b.md"]),
        ("and", [condition("signed", "after", "2023-03-09"), condition("signed", "before", "2024-01-01")], ["b.md"]),
        ("and", [condition("year", "in", ["2023", "2024"]), condition("year", "not in", "2024, 2025")], ["a.md"]),
        ("or", [], ALL),
        ("and", [condition("signed", "after", JUNE), condition("signed", "before", str(JUNE + YEAR // 2))], ["b.md"]),
        ("and", [condition("signed", "is", 1678370400)], ["a.md"]),  # 14:00 on that day
        ("and", [condition("updated_at", "after", JUNE), condition("due", "before", JUNE)], ["hr/c.md"]),
        ("and", [condition("year", "in", [2023, 2024]), condition("price", "not in", [900.0])], ["a.md"]),
        ("and", [condition("year", "in", [])], []),
        ("or", [condition(["year", "to"], "in", ""), condition("year", "is", "2024")], ["b.md"]),
        ("and", [condition("year", "not in", [])], ALL),
        ("and", [condition("signed", "after", 0), condition("updated_at", "after", "0")], ALL[:2] + ALL[3:]),
        ("and", [condition("signed", "before", 0)], []),
        ("and", [condition("signed", "after", YEAR), condition("signed", "before", JUNE * 1000)], ["a.md"]),
        ("and", [condition("signed", "is", 1678370400000), condition("updated_at", "after", f"{JUNE}000")], ["a.md"]),
        ("and", [condition("signed", "after", 20230309), condition("signed", "before", 2024)], ["b.md"]),
        ("and", [condition("price", "is", 900), condition("year", "is", 2024)], ["b.md"]),
    ],
    ids=range(22),
)
def test_difys_conditions(service, joined, conditions, expected):
    body = {"knowledge_id": "default", "query": "tides", "retrieval_setting": {"top_k": 9, "score_threshold": 0.0}}
    body["metadata_condition"] = {"logical_operator": joined, "conditions": conditions}
    assert (
        sorted(each["title"] for each in service.reader().post("/retrieval", json=body).json()["records"]) == expected
    )


@pytest.mark.parametrize("value", [None, []], ids=str)
def test_a_condition_of_difys_without_a_value_is_refused_with_its_cause(service, value):
    conditions = {"conditions": [condition("year", "contains", value)]}
    body = {"knowledge_id": "default", "query": "tides", "metadata_condition": conditions}
    reply = service.reader().post("/retrieval", json=body)
    assert (reply.status_code, "the operator 'contains' needs a value" in reply.text) == (422, True)


def test_a_record_has_the_types_that_difys_citation_needs(service):
    class Source(BaseModel):  # the fields that Dify fills from a record, typed as it types them
        document_id: str | None
        title: str | None
        score: float | None
        content: str | None

    records = service.reader().post("/retrieval", json={"knowledge_id": "default", "query": "tides"}).json()["records"]
    sources = [Source(document_id=each["metadata"]["document_id"], **each) for each in records]
    assert len({each.document_id for each in sources}) == len(ALL)


@pytest.mark.parametrize("value", [{"$gte": 2023}, [], [["2023"]], None], ids=str)
def test_a_value_that_is_no_text_is_refused(service, value):
    assert [ask(service, {"year": value}) for ask in (by_http, by_mcp, by_python)] == [REFUSED] * 3


def test_a_key_that_a_json_object_repeats_must_hold_twice(service):
    body = '{"query": "tides", "where": {"year": "2023", "year": "2024"}}'
    reply = service.reader().post(f"{KB}/search", content=body, headers={"Content-Type": "application/json"})
    assert (reply.json(), "two values" in reply.headers["X-Search-Note"]) == ([], True)
