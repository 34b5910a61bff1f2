import json
import socket

import pytest

from knowledge_pipeline.settings import MB
from knowledge_pipeline_tests.installation import pdf_of, rows, with_settings, work_off
from knowledge_pipeline_tests.server.service import KB, refusal, serving, upload

PDF = pdf_of("Tides are posted weekly.")
PART = b'--edge\r\nContent-Disposition: form-data; name="files"; filename="a.txt"\r\n\r\n'
FORM = {"Content-Type": "multipart/form-data; boundary=edge"}


@pytest.fixture
def strict(quick_library, monkeypatch):
    with serving(with_settings(monkeypatch, KP_MAX_FILE_MB=1)) as service:
        yield service


def names(client):
    return [document["name"] for document in client.get(f"{KB}/documents").json()]


def status_of_unfinished(service, headers, sent):
    """The answer to a request that promises a gigabyte, and sends only `sent`."""
    lines = [f"POST {KB}/documents HTTP/1.1", "Host: 127.0.0.1", f"Content-Length: {1024 * MB}"]
    lines += [f"{name}: {value}" for name, value in (FORM | headers).items()]
    with socket.create_connection(("127.0.0.1", service.port), timeout=60) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + sent)
        return int(connection.recv(100).split()[1])


def test_an_upload_is_accepted_at_once_and_found_when_the_work_is_done(service):
    client = service.writer()
    reply = upload(client, {"潮汐.pdf": PDF, "b.txt": b"Pilots board at noon."}, metadata='{"team": "port"}')
    first, _ = reply.json()["document_ids"]
    assert reply.status_code == 202
    assert client.get(f"{KB}/documents/{first}").json()["status"] == "pending"

    work_off(service.store)
    assert client.get(f"{KB}/documents/{first}").json()["status"] == "ready"
    hit = client.post(f"{KB}/search", json={"query": "tides", "where": {"team": "port"}}).json()[0]
    assert (hit["document_name"], hit["page_from"]) == ("潮汐.pdf", 1)
    assert upload(client, {"潮汐.pdf": PDF}).json()["documents"][0]["status"] == "skipped"


def test_files_are_refused_in_the_stated_order_and_nothing_of_the_request_is_stored(strict):
    client, large = strict.writer(), PDF + bytes(2 * MB)
    cases = [
        ({"a.exe": b""}, (415, "unsupported")),
        ({"a.exe": large}, (415, "unsupported")),
        ({"a.txt": b""}, (422, "empty")),
        ({"a.txt": large}, (413, "too_large")),
        ({"a.txt": b"a" * (MB + 1)}, (413, "too_large")),
        ({"a.txt": PDF}, (415, "type_mismatch")),
        ({"a.txt": b"", "b.pdf": large}, (422, "empty")),
        ({f"{n}.txt": b"text" for n in range(20)}, (422, "invalid")),
        ({"./good.txt": b"other text"}, (422, "duplicate_name")),
    ]
    for files, expected in cases:
        assert refusal(upload(client, {"good.txt": b"text", **files})) == expected, list(files)
    assert (rows(strict.store, "SELECT * FROM kp.blobs"), strict.store.blobs.shas()) == ([], set())
    assert upload(client, {f"{n}.txt": b"a" * (MB if n < 2 else 1) for n in range(20)}).status_code == 202


def test_the_answer_waits_neither_for_a_forbidden_body_nor_for_the_rest_of_a_large_one(strict):
    def authorization(client):
        return {"Authorization": client.headers["Authorization"]}

    assert status_of_unfinished(strict, authorization(strict.reader()), b"") == 404
    assert status_of_unfinished(strict, authorization(strict.writer()), PART + b"a" * (MB + 1000)) == 413


def test_a_client_that_sends_all_of_a_large_file_still_hears_why_it_is_refused(service):
    assert refusal(upload(service.writer(), {"a.txt": b"a" * 60 * MB})) == (413, "too_large")


def test_a_request_that_is_no_whole_form_of_files_is_told_what_to_send(service):
    client, path = service.writer(), f"{KB}/documents"
    for reply in (
        client.post(path),
        client.post(path, json={"files": []}),
        client.post(path, files={"file": ("a.txt", b"text")}),
        client.post(path, headers=FORM, content=PART + b"text that breaks o"),
        client.post(path, headers=FORM, content=b"no form at all"),
    ):
        assert refusal(reply) == (422, "invalid")
        assert "in the field `files`" in reply.text
    assert refusal(upload(client, {"a.txt": b"text"}, metadata="team=hr")) == (422, "invalid")
    assert names(client) == []


def test_a_name_keeps_its_folders_and_quotes_but_cannot_lead_out_of_the_library(service):
    client = service.writer()
    upload(client, {"../../up.txt": b"text", 'sub/the "plan".txt': b"text"}, prefix="2024")
    assert set(names(client)) == {"2024/up.txt", '2024/sub/the "plan".txt'}


def test_a_data_file_is_taken_by_itself_and_not_as_part_of_a_folder(service):
    client = service.writer()
    assert "may hold secrets" in upload(client, {"conf/app.yaml": b"key: a"}).text
    upload(client, {"app.yaml": b"key: a"}, prefix="2024")
    assert names(client) == ["2024/app.yaml"]


def test_a_chat_log_becomes_documents_of_fifty_messages(service):
    client = service.writer()
    log = json.dumps([{"time": 1_700_000_000 + n, "sender": "Ann", "text": f"m{n}"} for n in range(60)]).encode()
    reply = client.post(f"{KB}/chats", files={"file": ("team.json", log)}, data={"prefix": "chats"})
    assert (reply.status_code, names(client)) == (202, ["chats/team/0001.md", "chats/team/0002.md"])
    assert client.post(f"{KB}/chats", files={"file": ("team.json", b"{")}).status_code == 422


def test_a_chat_log_that_lacks_stored_messages_is_refused_until_it_replaces_them(service):
    def send(month, count, **params):
        log = json.dumps([{"sender": "Ann", "text": f"{month} note {number}"} for number in range(count)])
        return service.writer().post(f"{KB}/chats", files={"file": ("team.json", log)}, params=params)

    assert send("January", 60).status_code == 202
    assert refusal(send("February", 10)) == (409, "name_taken")
    assert send("February", 10, replace=True).status_code == 202
    assert [row["name"] for row in service.reader().get(f"{KB}/documents").json()] == ["team/0001.md"]
