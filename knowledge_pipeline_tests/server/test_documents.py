import io
from urllib.parse import unquote

import psutil
from PIL import Image, ImageOps

from knowledge_pipeline.api.json_form import as_json
from knowledge_pipeline_tests.installation import pdf_of, prose, put, work_off
from knowledge_pipeline_tests.server.service import KB, refusal, upload


def stored(service, name, data):
    """The path of a document that is searchable."""
    (document_id,) = upload(service.owner(), {name: data}).json()["document_ids"]
    work_off(service.store)
    return f"{KB}/documents/{document_id}"


def found(client, query, **options):
    return client.post(f"{KB}/search", json={"query": query, "mode": "sparse", **options}).json()


def test_lists_and_hits_are_those_of_the_command_line(service, quick_library):
    put(service.store, {f"{topic}.txt": prose(topic, 1) for topic in ("Boiler", "crane", "dock")})
    client = service.reader()
    parts = [client.get(f"{KB}/documents", params={"limit": 2, "offset": offset}) for offset in (0, 2)]
    assert [row for part in parts for row in part.json()] == list(map(as_json, quick_library.documents()))
    assert [(len(part.json()), part.headers["X-Total-Count"]) for part in parts] == [(2, "3"), (1, "3")]
    assert [row["name"] for row in client.get(f"{KB}/documents", params={"name": "boil"}).json()] == ["Boiler.txt"]
    assert found(client, "crane log") == list(map(as_json, quick_library.search("crane log", mode="sparse")))
    nothing = client.post(f"{KB}/search", json={"query": "zebra", "mode": "sparse"})
    assert (nothing.json(), nothing.headers["X-Search-Note"]) == ([], "nothing matches the query")


def test_a_version_is_restored_and_a_deleted_document_has_no_pages_until_it_is(service):
    client = service.writer()
    first, second = stored(service, "a.txt", b"Meet at dawn."), stored(service, "a.txt", b"Meet at dusk.")
    assert [(row["version"], row["is_current"]) for row in client.get(f"{first}/versions").json()] == [
        (2, True),
        (1, False),
    ]
    assert client.delete(second).json()["status"] == "deleted"
    assert found(client, "meet") == []
    assert [client.get(f"{first}/{part}").status_code for part in ("original", "pages/1")] == [200, 404]

    assert client.post(f"{first}/restore").status_code == 202
    work_off(service.store)
    assert [(hit["version"], hit["content"]) for hit in found(client, "meet")] == [(3, "Meet at dawn.")]


def test_a_failed_version_is_discarded_and_a_deleted_document_is_listed_for_writers(service):
    client = service.writer()
    good, failed = stored(service, "a.pdf", pdf_of("Meet at dawn.")), stored(service, "a.pdf", b"%PDF-1.7\nbroken")
    assert refusal(client.post(f"{good}/discard")) == (422, "invalid")
    assert client.post(f"{failed}/discard").json()["status"] == "discarded"
    assert ([hit["version"] for hit in found(client, "meet")], client.get(f"{KB}/deleted").json()) == ([1], [])

    client.delete(good)
    (listed,) = client.get(f"{KB}/deleted", params={"name": "A."}).json()
    assert (f"{KB}/documents/{listed['id']}", listed["restorable_until"] > listed["deleted_at"]) == (good, True)
    assert service.reader().get(f"{KB}/deleted").status_code == 404


def test_a_failed_document_is_taken_up_again(service, embedding_server):
    client, embedding_server.status = service.writer(), 401
    path = stored(service, "a.txt", b"Meet at dawn.")
    assert client.get(path).json()["status"] == "failed"
    embedding_server.status = 200
    client.post(f"{path}/retry")
    work_off(service.store)
    assert client.get(path).json()["status"] == "ready"


def test_a_change_of_settings_leaves_a_debt_that_a_backfill_pays(service):
    client = service.writer()
    stored(service, "a.txt", prose("crane").encode())
    assert client.patch(KB, json={"chunk_strategy": "fixed"}).json()["stale_strategy_docs"] == 1
    client.post(f"{KB}/backfill")
    work_off(service.store)
    assert client.get(KB).json()["stale_strategy_docs"] == 0
    assert "did you mean chunk_size" in client.patch(KB, json={"chunksize": 1}).text
    assert refusal(client.patch(KB, json={"purpose": "a\x00"})) == (422, "invalid")


def test_an_original_is_a_download_whatever_it_holds_or_is_called(service):
    name, page = '说明 "a";\r\nb.html', b"<p>Tides</p><script>alert(1)</script>"
    reply = service.reader().get(f"{stored(service, name, page)}/original")
    assert reply.content == page
    assert unquote(reply.headers["Content-Disposition"]) == f"attachment; filename*=UTF-8''{name}"
    assert reply.headers["Content-Type"] == "application/octet-stream"
    assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_all_the_ink_of_a_page_lies_under_its_chunks_box(service):
    client, path = service.reader(), stored(service, "a.pdf", pdf_of(None, "Pilots board at noon."))
    view = client.get(f"{path}/pages/2").json()
    picture = Image.open(io.BytesIO(client.get(f"{path}/pages/2/image", params={"size": 800}).content))
    ((box,),) = (chunk["boxes"] for chunk in view["chunks"])
    drawn = [side * length for side, length in zip(box["bbox"], picture.size * 2, strict=True)]
    assert (view["pages"], view["has_image"], max(picture.size)) == (2, True, 800)
    assert all(abs(a - b) < 6 for a, b in zip(ImageOps.invert(picture).getbbox(), drawn, strict=True))
    assert client.get(f"{path}/pages/1").json()["chunks"] == []
    assert [client.get(f"{path}/pages/3{part}").status_code for part in ("", "/image")] == [404, 404]


def test_the_server_outlives_its_renderer(service):
    client, path = service.reader(), stored(service, "a.pdf", pdf_of("Pilots board at noon."))
    before = client.get(f"{path}/pages/1/image").content
    workers = [child for child in psutil.Process().children() if "parsing.worker" in " ".join(child.cmdline())]
    assert workers
    for worker in workers:
        worker.kill()
    psutil.wait_procs(workers)
    assert client.get(f"{path}/pages/1/image").content == before


def test_a_long_page_is_read_in_parts_and_opens_at_a_chunk(service):
    client, path = service.reader(), stored(service, "log.txt", prose("crane", 130).encode())
    first, rest = (client.get(f"{path}/pages/1", params={"offset": offset}).json() for offset in (0, 100))
    assert "\n\n".join(chunk["content"] for chunk in first["chunks"] + rest["chunks"]) == prose("crane", 130)
    assert (first["total"], first["has_image"]) == (130, False)
    assert client.get(f"{path}/chunks/{rest['chunks'][5]['chunk_id']}").json() == rest
    assert client.get(f"{path}/pages/1/image").status_code == 404
