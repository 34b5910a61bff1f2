import json
import threading
import time

import pymupdf
import pytest

from knowledge_pipeline.api import staged_uploads
from knowledge_pipeline.contents.classification import CLASSIFY_BATCH
from knowledge_pipeline.server import events as event_streams
from knowledge_pipeline_tests.installation import eventually, pdf_of, prose, rows, with_settings, work_off
from knowledge_pipeline_tests.llm_servers import Reply
from knowledge_pipeline_tests.parsing.chm.files import chm, hhc
from knowledge_pipeline_tests.server.service import KB, events, refusal, serving, upload

CHAPTERS = ["Pumps", "Valves", "Seals", "Gauges"]
PRINTED = "\n".join(["Contents", *(f"{title} {'. ' * 20}{page}" for page, title in enumerate(CHAPTERS, 1))])
BOOK = pdf_of("A Manual", PRINTED, *(f"{title}\n\n{prose(title.lower(), 1)}" for title in CHAPTERS))
HELP = chm(
    {
        "toc.hhc": hhc(("Pumps", "a.htm"), [("Priming", "b.htm")], ("Valves", "c.htm")),
        **{f"{page}.htm": f"<p>{prose(topic, 1)}</p>" for page, topic in zip("abc", CHAPTERS, strict=False)},
    }
)
CONFIRM = "/knowledge/libraries/default/documents/ingest-confirmed"


def held(client, name="book.pdf", data=BOOK):
    """The upload's id, and the path of its routes."""
    file_id = client.post("/knowledge/documents/upload-preview", files={"file": (name, data)}).json()["file_id"]
    return file_id, f"/knowledge/documents/preview/{file_id}"


def cited(client, query):
    hit = client.post(f"{KB}/search", json={"query": query, "mode": "sparse"}).json()[0]
    return hit["section_title"], hit["chunk_type"], hit["page_from"]


def starts(mapping):
    return [(section["title"], section["page_from"]) for section in mapping["sections"]]


def sections_reply(*sections):
    return json.dumps({"is_toc": True, "sections": sections})


@pytest.fixture
def with_llm(quick_library, canned_llm, monkeypatch):
    with serving(with_settings(monkeypatch, **canned_llm.env)) as service:
        yield service


def test_a_pdf_is_mapped_with_no_llm_and_remapped_with_no_parsing_or_encoding(service, embedding_server):
    client = service.writer()
    file_id, path = held(client)
    detected = client.post(f"{path}/detect-toc").json()
    assert (detected["page_start"], detected["page_end"], detected["is_structural"]) == (2, 2, False)
    assert "Valves" in detected["toc_text"]
    assert "sections" not in detected
    name, mapping = events(client.post(f"{path}/analyze-toc"))[-1]
    assert (name, mapping["page_offset"]) == ("result", 2)
    assert starts(mapping) == [("Pumps", 1), ("Valves", 2), ("Seals", 3), ("Gauges", 4)]

    mapping["sections"][1] |= {"title": "All about valves", "chunk_type": "rule"}
    confirmed = client.post(CONFIRM, json={"file_id": file_id, "toc_mapping": mapping, "default_chunk_type": "lore"})
    work_off(service.store)
    assert cited(client, "valves log") == ("All about valves", "rule", 2)
    assert cited(client, "seals log") == ("Seals", "lore", 3)
    assert client.post(f"{path}/detect-toc").status_code == 404

    client.patch(KB, json={"chunk_size": 200})
    client.post(f"{KB}/backfill")
    assert work_off(service.store)
    assert cited(client, "valves log") == ("All about valves", "rule", 2)

    document, encoded = f"{KB}/documents/{confirmed.json()['document_ids'][0]}", len(embedding_server.texts)
    assert client.get(f"{document}/pages/4").json()["printed_page"] == 2
    assert client.get(f"{document}/contents").json() == mapping | {"default_chunk_type": "lore"}
    beyond = client.put(f"{document}/contents", json=[{"title": "Everything", "page_from": 7}])
    assert refusal(beyond) == (422, "page_out_of_range")
    client.put(f"{document}/contents", json=[{"title": "Everything", "page_from": 1}])
    facts = {outcome.stage: outcome.report.facts for outcome in work_off(service.store)}
    assert (facts["pages"]["parsed"], len(embedding_server.texts)) == (False, encoded)
    assert (cited(client, "valves log"), client.get(document).json()["version"]) == (("Everything", "text", 4), 1)


def test_chosen_pages_replace_the_search_and_the_bookmarks(service):
    marked = pymupdf.open(stream=BOOK)
    marked.set_toc([[1, "Wet parts", 3], [1, "Dry parts", 6]])
    client = service.writer()
    _, path = held(client, data=marked.tobytes())
    assert [title for title, _ in starts(events(client.post(f"{path}/analyze-toc"))[-1][1])] == [
        "Wet parts",
        "Dry parts",
    ]
    assert client.post(f"{path}/detect-toc", json={"toc_page_start": 1, "toc_page_end": 2}).json()["page_start"] == 1
    assert [title for title, _ in starts(events(client.post(f"{path}/analyze-toc"))[-1][1])] == CHAPTERS
    assert refusal(client.post(f"{path}/detect-toc", json={"toc_page_start": 7})) == (422, "page_out_of_range")


def test_a_file_that_cannot_be_mapped_is_told_why(service):
    client = service.writer()
    reply = client.post("/knowledge/documents/upload-preview", files={"file": ("a.txt", b"text")})
    assert refusal(reply) == (415, "unsupported")
    assert refusal(client.post(f"{held(client, data=BOOK[:40])[1]}/detect-toc")) == (422, "corrupt")
    name, error = events(client.post(f"{held(client, data=pdf_of('Only prose.'))[1]}/analyze-toc"))[-1]
    assert (name, error["message"][:30]) == ("error", "no table of contents was found")


def test_the_llm_types_sections_and_a_bad_reply_is_an_error_event(with_llm, canned_llm):
    client = with_llm.writer()
    _, path = held(client)
    canned_llm.script(sections_reply({"title": "Valves", "page_from": 2, "chunk_type": "rule"}))
    (_, progress), (name, mapping) = events(client.post(f"{path}/analyze-toc"))
    assert (progress["phase"], name, mapping["page_offset"]) == ("asking_llm", "result", 2)
    assert (starts(mapping), mapping["sections"][0]["chunk_type"]) == ([("Valves", 2)], "rule")
    for reply, code in [
        ("Sure! Here it is:", "llm_failed"),
        ('{"sections": [{"title": "Valves", "page_fr', "llm_failed"),
        (sections_reply({"title": "Dragons", "page_from": 2}), "llm_failed"),
        (Reply(status=401), "llm_failed"),
        ('{"is_toc": false}', "invalid"),
    ]:
        canned_llm.script(reply)
        name, error = events(client.post(f"{path}/analyze-toc"))[-1]
        assert (name, error["code"]) == ("error", code)


def test_a_silent_llm_is_bridged_by_keep_alives_until_the_wall_clock_limit(with_llm, canned_llm, monkeypatch):
    monkeypatch.setattr(event_streams, "KEEP_ALIVE_SECONDS", 0.05)
    monkeypatch.setattr(staged_uploads, "MAX_WAIT_SECONDS", 1.0)
    canned_llm.default = Reply("{}", delay=5)
    client = with_llm.writer()
    reply = client.post(f"{held(client)[1]}/analyze-toc")
    assert "\n: ping" in reply.text
    assert "within the time limit" in events(reply)[-1][1]["message"]


def test_a_small_real_model_ends_the_stream_with_true_sections_or_an_error(quick_library, real_llm, monkeypatch):
    with serving(with_settings(monkeypatch, **real_llm.env)) as service:
        client = service.writer()
        name, data = events(client.post(f"{held(client)[1]}/analyze-toc"))[-1]
    assert "Valves" in real_llm.prompts[-1]
    if name == "result":
        assert set(starts(data)) <= {(title, page) for page, title in enumerate(CHAPTERS, 1)}
    else:
        assert data["message"].startswith(("the LLM's reply", "the LLM says"))


def test_a_chm_tree_is_classified_and_its_deeper_rows_inherit(with_llm, canned_llm):
    client = with_llm.writer()
    file_id, path = held(client, "help.chm", HELP)
    detected = client.post(f"{path}/detect-toc").json()
    assert (detected["is_structural"], detected["toc_text"]) == (True, "")
    assert starts(detected) == [("Pumps", 1), ("Priming", 2), ("Valves", 3)]
    for body, status in [({}, 422), ({"llm_model_name": " "}, 422), ({"llm_model_name": "dearer"}, 403)]:
        assert client.post(f"{path}/classify-chm-sections", json=body).status_code == status
    assert canned_llm.requests == []

    canned_llm.script(sections_reply({"index": 1, "chunk_type": "procedure"}, {"index": 2, "chunk_type": "rule"}))
    *_, (_, progress), (_, typed) = events(
        client.post(f"{path}/classify-chm-sections", json={"llm_model_name": "canned"})
    )
    assert (progress["done"], progress["total"]) == (1, 1)
    client.post(CONFIRM, json={"file_id": file_id, "toc_mapping": typed["sections"]})
    work_off(with_llm.store)
    assert cited(client, "valves log") == ("Priming", "procedure", 2)


def test_the_llm_is_asked_no_more_once_the_client_has_gone(with_llm, canned_llm, caplog):
    gone, batch = threading.Event(), [{"index": n + 1, "chunk_type": "rule"} for n in range(CLASSIFY_BATCH)]
    canned_llm.default = lambda request: gone.wait() and Reply(sections_reply(*batch), delay=0.5)
    client = with_llm.writer()
    body = {"llm_model_name": "canned", "sections": [{"title": "Pumps", "page_from": 1}] * (5 * CLASSIFY_BATCH)}
    with client.stream("POST", f"{held(client, 'help.chm', HELP)[1]}/classify-chm-sections", json=body):
        eventually(lambda: canned_llm.requests)
    gone.set()
    eventually(lambda: not canned_llm.in_flight)
    time.sleep(1)  # in which a next batch would have been sent
    assert len(canned_llm.requests) == 1
    assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []


def test_an_unconfirmed_upload_is_its_uploaders_alone_and_they_are_few(service, monkeypatch):
    monkeypatch.setattr(staged_uploads, "MOST_WAITING", 1)
    client, colleague = service.writer(), service.writer()
    file_id, path = held(client)
    assert refusal(colleague.post(f"{path}/detect-toc")) == (404, "not_found")
    assert refusal(colleague.post(CONFIRM, json={"file_id": file_id})) == (404, "not_found")
    assert refusal(service.reader().post(f"{path}/detect-toc")) == (403, "forbidden")
    one_more = client.post("/knowledge/documents/upload-preview", files={"file": ("b.pdf", BOOK)})
    assert refusal(one_more) == (422, "limit_exceeded")
    assert client.delete(path).status_code == 204
    assert held(client)


def test_an_unconfirmed_upload_expires_and_is_swept_away(service):
    client = service.writer()
    (expired, _), (kept, _) = held(client), held(client)
    rows(service.store, "UPDATE kp.unconfirmed SET expires_at = now() WHERE id = %s RETURNING id", expired)
    assert refusal(client.post(CONFIRM, json={"file_id": expired})) == (404, "not_found")
    with serving(service.store):
        eventually(lambda: rows(service.store, "SELECT id::text FROM kp.unconfirmed") == [{"id": kept}])


def test_a_mappings_titles_are_masked_from_the_moment_that_the_library_masks(service):
    client = service.writer()
    (first,) = upload(client, {"a.pdf": pdf_of("Write to ann@example.org")}).json()["document_ids"]
    mapping = [{"title": "Write to ann@example.org", "page_from": 1}]
    (mapped,) = client.put(f"{KB}/documents/{first}/contents", json=mapping).json()["document_ids"]
    client.patch(KB, json={"pii_mask": True})
    (section,) = service.reader().get(f"{KB}/documents/{mapped}/contents").json()["sections"]
    assert section["title"] == "Write to [EMAIL]"


@pytest.mark.parametrize(("name", "data"), [("book.pdf", BOOK), ("help.chm", HELP)], ids=["pdf", "chm"])
def test_an_offset_that_does_not_fit_is_refused_at_once_and_the_upload_is_kept(service, quick_library, name, data):
    client = service.writer(groups=["hr"])
    body = {"file_id": held(client, name, data)[0], "toc_mapping": [{"title": "Valves", "page_from": 3}]}
    assert refusal(client.post(CONFIRM, json=body | {"page_offset": 4})) == (422, "page_out_of_range")
    assert quick_library.documents() == []
    assert client.post(CONFIRM, json=body | {"readers": ["hr"]}).status_code == 202
    assert [info.readers for info in quick_library.documents()] == [("hr",)]
