import os

import anyio
import pytest
from mcp import Client, StdioServerParameters

from knowledge_pipeline.api import workspaces
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.errors import NotFoundError
from knowledge_pipeline.server.mcp import build_server
from knowledge_pipeline_tests.installation import KP, pdf_of, prose, put


def results(server, *calls):
    """The tools on offer, and the result of each (tool, arguments), through the SDK's own client."""

    async def converse():
        async with Client(server) as client:
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    return anyio.run(converse)


@pytest.mark.slow
def test_a_client_searches_and_reads_one_library_over_stdio(store, quick_library, embedding_server):
    Library(store, "other").configure(embedding_profile=embedding_server.profile())
    put(store, {"port.pdf": pdf_of(prose("crane", 1), prose("tide", 1))})
    put(store, {"secret.txt": prose("tide", 1)}, "other")
    tools, (found, page, picture, listing, beyond, outside) = results(
        StdioServerParameters(command=KP, args=["mcp", "-l", "default"], env=dict(os.environ)),
        ("search", {"query": "tide", "mode": "sparse"}),
        ("read_page", {"document_name": "port.pdf", "page": 2}),
        ("view_page", {"document_name": "port.pdf", "page": 2}),
        ("list_documents", {}),
        ("read_page", {"document_name": "port.pdf", "page": 3}),
        ("read_page", {"document_name": "secret.txt", "library": "other"}),
    )
    assert [tool.annotations.read_only_hint for tool in tools] == [True] * 7
    (hit,) = found.structured_content["hits"]
    assert (hit["citation"], hit["boxes"][0]["page"]) == ("default/port.pdf (v1), page 2", 2)
    assert [passage["content"] for passage in page.structured_content["passages"]] == [prose("tide", 1)]
    assert picture.content[0].mime_type == "image/png"
    assert [row["document_name"] for row in listing.structured_content["documents"]] == ["port.pdf"]
    assert (beyond.is_error, outside.is_error) == (True, True)
    assert "its pages are 1 to 2" in beyond.content[0].text


def test_a_workspace_is_read_in_parts_and_masked_text_stays_masked(store, quick_library, embedding_server):
    Library(store, "people").configure(embedding_profile=embedding_server.profile(), pii_mask=True)
    put(store, {"log.txt": prose("crane", 40)})
    put(store, {"log.txt": "Cranes.", "staff.pdf": pdf_of("Write to ann.lee@example.org about leave.")}, "people")
    workspaces.configure_workspace(store, "port", {}, {"default": 0, "people": 0})
    _, (unclear, first, rest, staff, picture, listing) = results(
        build_server(store, "port", is_workspace=True),
        ("read_page", {"document_name": "log.txt"}),
        ("read_page", {"document_name": "log.txt", "library": "default"}),
        ("read_page", {"document_name": "log.txt", "library": "default", "offset": 30}),
        ("read_page", {"document_name": "staff.pdf"}),
        ("view_page", {"document_name": "staff.pdf", "page": 1}),
        ("list_documents", {"offset": 1}),
    )
    assert "say which `library`" in unclear.content[0].text
    parts = [part.structured_content for part in (first, rest)]
    assert [(len(part["passages"]), part["next_offset"]) for part in parts] == [(30, 30), (10, None)]
    assert "about leave" in staff.content[0].text
    assert "ann.lee@" not in staff.content[0].text
    assert picture.is_error
    assert [row["library"] for row in listing.structured_content["documents"]] == ["people", "people"]


def test_a_scope_that_does_not_exist_is_refused_at_the_start(store):
    with pytest.raises(NotFoundError, match="no library 'nowhere'"):
        build_server(store, "nowhere")


def test_the_link_of_a_hit_on_two_pages_opens_the_one_with_the_words(store, quick_library):
    put(store, {"port.pdf": pdf_of("Cranes lift the cargo.", "Tides turn twice a day.")})
    calls = [("search", {"query": query, "mode": "sparse"}) for query in ("crane", "when does the tide turn")]
    _, found = results(build_server(store, "default", False), *calls)
    assert [each.structured_content["hits"][0]["url"][-7:] for each in found] == ["&page=1", "&page=2"]
