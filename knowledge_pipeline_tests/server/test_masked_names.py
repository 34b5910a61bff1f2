"""In a masking library only the operator learns what a name's masks stand for, by any route or tool."""

import re
import zipfile
from urllib.parse import quote, unquote

import pytest

from knowledge_pipeline.api import workspaces
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.sources import follow, sync_sources
from knowledge_pipeline.api.tokens import create_token
from knowledge_pipeline.api.types import SourceOptions
from knowledge_pipeline.quality import mask_path
from knowledge_pipeline.retrievers.connection import Connection
from knowledge_pipeline.server.mcp import build_server
from knowledge_pipeline_tests.installation import kp_here, pdf_of, put, work_off, write
from knowledge_pipeline_tests.server.service import KB, upload
from knowledge_pipeline_tests.server.test_mcp import results
from knowledge_pipeline_tests.server.test_readers import called_over_http
from knowledge_pipeline_tests.store.test_backup import FORMATS, released_store

FIRST, SECOND, UNUSED = "13812345678", "13912345678", "13712345678"
CV, TWIN, IN_FOLDER = f"cv/张三_{FIRST}.pdf", f"cv/张三_{SECOND}.pdf", f"{FIRST}/note.txt"
SECRET = re.compile("12345678|ann@")
SHARED = "The forklift licence is valid."
LINKED = f"# Forklift\n\n| Driver | Days |\n|-|-|\n| [Ann](mailto:ann@example.org) | [3](https://example.org/{FIRST}) |"


@pytest.fixture
def people(request, service, quick_library, tmp_path):
    """An old version, a current one, a failed one, a copy, a deleted document, a refused file and a source."""
    store = service.store
    quick_library.configure(pii_mask=getattr(request, "param", "") != "masked later")
    put(store, {CV: pdf_of("The first draft.")})
    put(store, {CV: pdf_of(SHARED), TWIN: pdf_of(SHARED, "Cranes too."), f"gone-{FIRST}.txt": "Gone."})
    put(store, {CV: "%PDF-1.7\nbroken"})
    quick_library.delete(f"gone-{FIRST}.txt")
    files = {
        IN_FOLDER: "A forklift note.",
        "ann@example.org.txt": "Forklift mail.",
        f"t{FIRST}.md": LINKED,
        f"empty{SECOND}.txt": "",
    }
    follow(store, "default", str(write(tmp_path / "source", files)), SourceOptions(base_url="https://example.org"))
    sync_sources(store, "default")
    quick_library.configure(pii_mask=True)
    work_off(store)
    workspaces.configure_workspace(store, "all", {}, {"default": 0})
    quick_library.configure(chunk_size=400)  # so that all are stale
    return quick_library


def every_answer(service, client, library):
    """What each operation answers, for each document. Those that read come first, and those that delete last."""
    paths = service.client().get("/openapi.json").json()["paths"]
    operations = [(method, path, about) for path in paths for method, about in paths[path].items()]
    chunks = {hit.document_id: hit.chunk_id for hit in library.search("forklift")}
    uuid, ids = "00000000-0000-0000-0000-000000000000", [each.id for each in library.documents(all_versions=True)]
    values = dict.fromkeys(("kb_id", "library_id", "library"), "default") | {"workspace": "all", "rule_set": "all"}
    asked = {"query": "forklift", "context": 1}
    bodies = {
        "search": [asked, asked | {"fields": ["source", "document_name", "copies"]}],
        "retrieval": [{"knowledge_id": scope, "query": "forklift"} for scope in ("default", "workspace:all")],
        "contents": [[]],
    }
    query = {"all_versions": True, "folder": "cv", "dry_run": True}
    for method, path, about in sorted(operations, key=lambda each: (each[0] == "delete", each[0] != "get")):
        if (method, path) == ("delete", "/api/v1/kb/{kb_id}"):
            continue
        known = {each["name"] for each in about.get("parameters", ())} & query.keys()
        known -= {"folder"} if method == "get" else set()  # a listing is to show everything
        for document_id in filter(None, ids) if "{document_id}" in path else [0]:
            for page in (1, 9) if "{page}" in path else (1,):
                own = {"document_id": document_id, "chunk_id": chunks.get(document_id, uuid), "page": page}
                for body in bodies.get(path.rpartition("/")[2], [{}]) if method != "get" else [None]:
                    url = path.format(**values, **own, file_id=uuid)
                    reply = client.request(method, url, json=body, params={key: query[key] for key in known})
                    is_file = reply.headers.get("Content-Type") in ("application/octet-stream", "image/png")
                    yield path, unquote(f"{'' if is_file else reply.text} {list(reply.headers.values())}")


def names(client, **parameters):
    return [each["name"] for each in client.get(f"{KB}/documents", params=parameters).json()]


def found(client, **options):
    reply = client.post(f"{KB}/search", json={"query": "forklift cranes", **options})
    return {hit["document_name"] for hit in reply.json()}


@pytest.mark.parametrize("caller", ["reader", "writer", "owner"])
def test_no_route_shows_an_unmasked_name_to_a_token_or_an_end_user(service, people, caller):
    client = getattr(service, caller)()
    if caller == "owner":
        client.headers["X-Groups"] = "hr"
    told = list(every_answer(service, client, people))
    assert [each for each in told if SECRET.search(each[1])] == []
    assert sum("张三_[PHONE]~" in text for _, text in told) > 10


def test_the_same_walk_shows_the_operator_real_names(service, people):
    told = {path.rpartition("/")[2] for path, text in every_answer(service, service.owner(), people) if FIRST in text}
    assert told >= {"documents", "deleted", "search", "retrieval", "original", "versions", "backfill", "{page}"}


def test_a_command_that_acts_for_an_end_user_masks_names(people):
    for command in (("search", "forklift"), ("documents",), ("documents", "--deleted")):
        assert FIRST in kp_here(*command, "--json").stdout
        told = kp_here(*command, "--json", "--as", "hr").stdout
        assert ("[PHONE]~" in told, SECRET.search(told)) == (True, None)


def test_a_retriever_gives_and_takes_masked_names(service, people):
    name, secret = names(service.reader(), name="张三")[0], create_token(service.store, "default", False)[0]
    for caller in ({"groups": []}, {"url": service.url, "token": secret}):
        hits = Connection(library="default", documents=[name], **caller).hits("forklift", 5)
        assert ({hit["document_name"] for hit in hits}, SECRET.search(str(hits))) == ({name}, None)


def test_an_upload_and_a_confirmed_one_are_answered_with_masked_names(service, people):
    writer, pdf = service.writer(), pdf_of("Tides.")
    held = writer.post("/knowledge/documents/upload-preview", files={"file": (f"b{FIRST}.pdf", pdf)}).json()
    replies = [
        upload(writer, {f"a{FIRST}.pdf": pdf}),
        upload(writer, {f"a{FIRST}.exe": pdf}),
        writer.post("/knowledge/libraries/default/documents/ingest-confirmed", json={"file_id": held["file_id"]}),
    ]
    told = [(each.status_code, "[PHONE]" in each.text, FIRST in each.text) for each in replies]
    assert told == [(202, True, False), (415, True, False), (202, True, False)]


def test_a_renamed_file_and_an_archives_member_are_masked(service, people, tmp_path):
    (tmp_path / "source" / IN_FOLDER).rename(tmp_path / "source" / f"moved-{SECOND}.txt")
    with zipfile.ZipFile(tmp_path / "source" / f"pack-{FIRST}.zip", "w") as archive:
        archive.writestr(f"member-{SECOND}.txt", "A forklift in a box.")
    for _ in range(2):
        sync_sources(service.store, "default")
        work_off(service.store)
    writer = service.writer()
    assert not SECRET.search(writer.get(f"{KB}/documents", params={"all_versions": True}).text)
    assert names(writer, name="12345678", all_versions=True) == []
    for part in ("moved-", "member-"):
        [name] = names(writer, name=part)
        assert found(writer, documents=[name]) == {name}


def test_a_masked_name_is_distinct_and_works_wherever_a_name_does(service, people):
    reader, writer = service.reader(), service.writer()
    first, second = names(reader, name="张三_[phone]")
    assert all(re.fullmatch(r"cv/张三_\[PHONE\]~[a-z]{8}\.pdf", name) for name in (first, second))
    assert [found(client, documents=[first]) for client in (reader, writer)] == [{first}] * 2
    assert (found(reader, documents=[second]), names(reader, start=second)[0]) == ({second}, second)
    assert len(found(service.owner(), documents=[first])) == 1
    [note] = names(reader, name="note")
    folder = note.partition("/")[0]
    assert found(reader, folders=[folder]) == {note}
    [listed] = reader.get(f"{KB}/documents", params={"name": note}).json()
    assert [each["name"] for each in writer.delete(f"{KB}/documents", params={"folder": folder}).json()] == [note]
    assert [each["id"] for each in writer.get(f"{KB}/deleted", params={"name": folder}).json()] == [listed["id"]]

    [twin] = [each for each in reader.get(f"{KB}/documents", params={"name": "张三"}).json() if each["version"] == 1]
    original = reader.get(f"{KB}/documents/{twin['id']}/original")
    assert original.headers["Content-Disposition"].endswith(quote(twin["name"].removeprefix("cv/"), safe=""))
    [result] = upload(writer, {twin["name"].removeprefix("cv/"): pdf_of("Edited.")}, prefix="cv").json()["documents"]
    assert (result["name"], result["version"]) == (twin["name"], 2)
    assert [each.version for each in people.documents() if each.name == TWIN] == [2]


@pytest.mark.parametrize("people", ["masked from the start", "masked later"], indirect=True)
def test_a_right_guess_at_a_number_is_answered_as_a_wrong_one(service, people, tmp_path):
    people.update(CV, metadata={"team": "hr"})  # which writes the terms of its name again
    writer, secret = service.writer(), create_token(service.store, "default", False)[0]

    def told(number):
        name = CV.replace(FIRST, number)
        searches = [{"documents": [name]}, {"folders": [number]}, {"query": f"forklift {number}", "mode": "sparse"}]
        replies = [
            *(writer.post(f"{KB}/search", json={"query": "forklift"} | each) for each in searches),
            *(writer.get(f"{KB}/{path}", params={"name": number[:5]}) for path in ("documents", "deleted")),
            *(writer.get(f"{KB}/documents", params={"start": start}) for start in (name, number + "/a")),
            writer.delete(f"{KB}/documents", params={"folder": number, "dry_run": True}),
            writer.delete(f"{KB}/documents", params={"source": str(tmp_path / "source" / number), "dry_run": True}),
        ]
        calls = [("read_page", {"document_name": name}), ("list_documents", {"name_part": number[:5]})]
        calls += [("search", {"query": "forklift", "documents": [name]})]
        for reply in replies:
            assert reply.is_success, reply.text
        tools = [
            *called_over_http(f"{service.url}{KB}/mcp", secret, None, *calls)[1],
            *results(build_server(service.store, "default"), *calls)[1],
        ]
        return [(each.text, each.headers.get("X-Total-Count")) for each in replies], [each.content for each in tools]

    assert told(FIRST) == told(SECOND) == told(UNUSED) == told("15012345678")


def test_every_tool_shows_and_takes_masked_names(service, people):
    secret = create_token(service.store, "default", False)[0]
    name = names(service.reader(), name="张三")[0]
    calls = {
        "search": {"query": "forklift", "documents": [name]},
        "list_documents": {},
        **{tool: {"document_name": name, "page": 1} for tool in ("read_page", "view_page")},
        "read_markdown": {"document_name": name},
        "outline": {"document_name": name},
        "query_table": {"document_name": names(service.reader(), name=".md")[0]},
    }
    asked = [*calls.items(), ("read_page", {"document_name": name, "page": 9}), ("search", {"query": "forklift"})]
    asked += [("list_documents", {"facets": True}), ("search", {"query": "forklift", "per_document": 1})]
    for tools, told in (
        results(build_server(service.store, "default"), *asked),
        *(
            called_over_http(f"{service.url}/api/v1/{s}/mcp", secret, None, *asked)
            for s in ("kb/default", "workspaces/all")
        ),
    ):
        assert {tool.name for tool in tools} == calls.keys()
        assert [each.is_error for each in told] == [
            False,
            False,
            False,
            True,
            False,
            False,
            False,
            True,
            False,
            False,
            False,
        ]
        assert not SECRET.search(str([each.model_dump() for each in told]))
        for passage in (told[0].structured_content["hits"][0], told[2].structured_content["passages"][0]):
            assert (passage["document_name"], name in passage["citation"]) == (name, True)


def test_a_library_that_does_not_mask_shows_its_names_beside_one_that_does(service, people, embedding_server):
    Library(service.store, "open").configure(embedding_profile=embedding_server.profile(), visual=False)
    put(service.store, {CV: pdf_of("A forklift for sale.")}, "open")
    workspaces.configure_workspace(service.store, "all", {}, {"open": 0})
    client = service.client(*(create_token(service.store, library, False)[0] for library in ("default", "open")))
    hits = client.post("/api/v1/workspaces/all/search", json={"query": "forklift"}).json()
    assert {(hit["library"], FIRST in hit["document_name"]) for hit in hits} == {("default", False), ("open", True)}

    people.configure(pii_mask=False)
    assert names(client, name=FIRST + ".pdf") == [CV]
    assert CV in found(client, query=f"licence {FIRST}", documents=[CV])


@pytest.mark.slow
def test_the_names_of_a_released_store_are_masked_when_it_opens(store, tmp_path):
    store = released_store(store, FORMATS / "0005.sql.gz", tmp_path)
    library = Library(store, "people")
    [hit] = library.search("仓库主管", mode="sparse", groups=[])
    assert re.fullmatch(r"简历-\[PHONE\]~[a-z]{8}\.txt", hit.document_name)
    assert not SECRET.search(str(hit))
    assert library.search("仓库主管", mode="sparse", groups=[], documents=[hit.document_name]) == [hit]
    assert library.search(FIRST, mode="sparse", groups=[]) == []
    store.close()


@pytest.mark.parametrize(
    ("name", "masked"),
    [
        (f"{FIRST}/张三{FIRST}_2024.docx", "[PHONE]~TAG/张三[PHONE]_2024~TAG.docx"),
        ("ann@example.com/ann@example.com.pdf", "[EMAIL]~TAG/[EMAIL]~TAG.pdf"),
        (f"pack-{FIRST}.zip/a.txt", "pack-[PHONE]~TAG.zip/a.txt"),
        ("2024/report 2024-01-15.v2.pdf", "2024/report 2024-01-15.v2.pdf"),
    ],
)
def test_each_part_of_a_name_is_masked_by_itself_and_only_once(name, masked):
    shown = mask_path(name, b"key")
    assert (re.sub("~[a-z]{8}", "~TAG", shown), mask_path(shown, b"key"), mask_path(shown)) == (masked, shown, shown)
    assert (shown == mask_path(name, b"another key")) == (name == masked)
