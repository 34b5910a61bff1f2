import re

import pytest

from knowledge_pipeline.api import workspaces
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.tokens import create_token, revoke_token
from knowledge_pipeline.ingest.versions.deletion import delete_library
from knowledge_pipeline_tests.installation import pdf_of, put, rows
from knowledge_pipeline_tests.server.service import KB, refusal

OPEN_TO_READERS = re.compile(r"get (?!.*/(report|deleted)).*|post .*/(search|tables/query|mcp)")


@pytest.fixture
def secret_document(service, embedding_server):
    """The id of a document in the library `other`. `default` has one of its own."""
    Library(service.store, "other").configure(embedding_profile=embedding_server.profile(), visual=False)
    put(service.store, {"own.txt": "The tides are public."})
    put(service.store, {"secret.pdf": pdf_of("The tides are secret.")}, "other")
    return Library(service.store, "other").documents()[0].id


def operations(service):
    paths = service.client().get("/openapi.json").json()["paths"]
    return [(method, path) for path, methods in paths.items() for method in methods]


def answer(client, method, path, library, document_id):
    uuid = "00000000-0000-0000-0000-000000000000"
    values = {"document_id": document_id, "page": 1, "chunk_id": uuid, "file_id": uuid, "workspace": "all"}
    values |= {"library": library, "rule_set": "all"}
    reply = client.request(method, path.format(kb_id=library, library_id=library, **values), content=b"{")
    return reply.status_code, reply.text.replace(str(document_id), "ID")


def test_every_route_refuses_a_forbidden_library_exactly_as_a_missing_one(service, secret_document):
    strangers = [service.client(), service.client("kp_guess"), service.writer("default")]
    reader = service.reader("other")
    checked = [(method, path) for method, path in operations(service) if re.search("{(kb|library)_id}", path)]
    assert len(checked) > 20
    for method, path in checked:
        is_owners = path == "/api/v1/kb/{kb_id}" and method in ("put", "delete")
        for client in strangers if OPEN_TO_READERS.fullmatch(f"{method} {path}") else [*strangers, reader]:
            forbidden = answer(client, method, path, "other", secret_document)
            assert forbidden == answer(client, method, path, "missing", secret_document), path
            is_asked_for_a_token = path.endswith("/mcp") and client in strangers[:2]
            assert forbidden[0] in ((401, 403) if is_owners else (401,) if is_asked_for_a_token else (404,)), path


def test_only_health_answers_without_a_token(service):
    anyone = service.client()
    statuses = {path: answer(anyone, method, path, "default", 1)[0] for method, path in operations(service)}
    assert {path: status for path, status in statuses.items() if status not in (401, 404)} == {
        "/health": 200,
        "/ready": 200,
        "/retrieval": 403,
    }


def test_a_document_of_another_library_looks_like_one_that_does_not_exist(service, secret_document):
    client = service.writer()
    for method, path in operations(service):
        if "{document_id}" in path and method not in ("put", "patch"):
            elsewhere = answer(client, method, path, "default", secret_document)
            assert elsewhere[0] == 404
            assert elsewhere == answer(client, method, path, "default", 987654), path
    assert client.put(f"{KB}/documents/{secret_document}/contents", json=[]).status_code == 404
    assert client.patch(f"{KB}/documents/{secret_document}", json={}).status_code == 404
    assert [library["name"] for library in client.get("/api/v1/kb").json()] == ["default"]


def test_a_read_token_gets_nothing_of_a_replaced_or_deleted_version(service, quick_library):
    put(service.store, {"a.pdf": pdf_of("The code is 1234."), "gone.pdf": pdf_of("The safe is open.")})
    put(service.store, {"a.pdf": pdf_of("The code is withheld.")})
    put(service.store, {"a.pdf": "%PDF-1.7\nbroken"})
    quick_library.delete("gone.pdf")
    replaced, current, failed, deleted = (info.id for info in quick_library.documents(all_versions=True))
    reader, writer = service.reader(), service.writer()
    for method, path in operations(service):
        for hidden in (replaced, deleted) if "{document_id}" in path else ():
            assert answer(reader, method, path, "default", hidden) == answer(reader, method, path, "default", 987654)
    listings = (f"{KB}/documents?all_versions=true", f"{KB}/documents/{current}/versions")
    assert [{row["id"] for row in reader.get(path).json()} for path in listings] == [{current, failed}] * 2
    assert [len(writer.get(path).json()) for path in listings] == [4, 3]

    assert reader.get(f"{KB}/documents/{current}/original").status_code == 200
    for client in (writer, service.owner()):
        assert client.get(f"{KB}/documents/{replaced}/original").content.startswith(b"%PDF")
        assert client.get(f"{KB}/documents/{deleted}/original").content.startswith(b"%PDF")


def test_a_workspace_is_searched_only_as_far_as_the_tokens_reach(service, secret_document):
    workspaces.configure_workspace(service.store, "all", {}, {"default": 1, "other": 2})
    workspaces.configure_workspace(service.store, "theirs", {}, {"other": 0})
    own, other = (create_token(service.store, library, False)[0] for library in ("default", "other"))

    def search(client, workspace):
        return client.post(f"/api/v1/workspaces/{workspace}/search", json={"query": "tides"})

    client = service.client(own)
    assert {hit["library"] for hit in search(client, "all").json()} == {"default"}
    assert {hit["library"] for hit in search(service.client(own, other), "all").json()} == {"default", "other"}
    assert (search(client, "theirs").status_code, search(client, "theirs").text) == (404, search(client, "none").text)
    assert not re.search("other|theirs", client.get("/api/v1/workspaces").text)


def test_a_token_is_stored_hashed_and_ends_when_revoked_or_with_its_library(service):
    (revoked, _), (orphaned, _) = (create_token(service.store, "default", True) for _ in range(2))
    stored = rows(service.store, "SELECT t::text AS row, encode(digest, 'escape') AS digest FROM kp.tokens t")
    assert revoked[3:] not in str(stored)
    revoke_token(service.store, revoked)
    assert [service.client(secret).get(KB).status_code for secret in (revoked, orphaned)] == [404, 200]

    delete_library(service.store, "default")
    assert service.owner().put(KB, json={}).status_code == 200
    assert service.client(orphaned).get(KB).status_code == 404


def test_the_embedding_profile_is_the_owners_to_set_and_to_see(service, embedding_server):
    writer, change = service.writer(), {"embedding_profile": {"model": "another", "base_url": embedding_server.url}}
    assert refusal(writer.patch(KB, json=change)) == (403, "forbidden")
    assert writer.patch(KB, json={"chunk_size": 300}).json()["embedding_profile"] == {"model": "bag-of-words"}
    changed = service.owner().patch(KB, json=change).json()
    assert (changed["chunk_size"], changed["embedding_profile"]["base_url"]) == (300, embedding_server.url)
