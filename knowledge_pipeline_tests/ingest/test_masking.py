"""Masking holds from the moment that it is set."""

import zlib
from dataclasses import replace

import pytest

from knowledge_pipeline.api.documents import contents_of, versions_of
from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.api.pages import view_page
from knowledge_pipeline.document import Contents, Passage, Section
from knowledge_pipeline.embedding.dense import passage_key
from knowledge_pipeline.ingest.intake.admission import admit
from knowledge_pipeline.ingest.intake.upload import Upload
from knowledge_pipeline.ingest.libraries import configure_library, ensure_library
from knowledge_pipeline.ingest.versions.deletion import delete_library
from knowledge_pipeline.ingest.versions.gaps import search_gaps
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline.reports.export import export_library
from knowledge_pipeline_tests.installation import pdf_of, prose, put, rows, with_settings, work_off

ADDRESS = "ann@example.org"
DESK = f"{prose('desk', 2)}\n\n# Contact\n\nWrite to {ADDRESS} about the pump."


def stored_text(store):
    """Everything that is stored beside the original and its parsed pages."""
    payloads = rows(store, "SELECT payload FROM kp.artefacts WHERE kind <> 'pages'")
    return str(rows(store, "SELECT * FROM kp.chunks")) + str([zlib.decompress(row["payload"]) for row in payloads])


def names_found(library, word):
    return {hit.document_name for hit in library.search(word, mode="sparse")}


def gaps(store):
    with store.transaction() as db:
        return " ".join(search_gaps(db, "default"))


def test_no_raw_value_is_served_once_masking_is_set_and_the_backfill_is_queued(store, quick_library, embedding_server):
    put(store, {"desk.md": DESK, "log.md": prose("valve")})
    export = export_library(store, "default").folder / "parsed" / "chunks.jsonl"
    assert ADDRESS in export.read_text()
    raw = {passage_key(Passage(text)) for text in embedding_server.texts if ADDRESS in text}

    quick_library.configure(pii_mask=True)
    assert ADDRESS not in stored_text(store) + export.read_text()
    assert (names_found(quick_library, "pump"), names_found(quick_library, "valve")) == (set(), {"log.md"})
    assert view_page(store, versions_of(store, "default", "desk.md")[0]).chunks == []
    assert [document.status for document in quick_library.documents()] == ["pending", "ready"]
    assert "1 documents of default await masking" in gaps(store)
    assert find_flaws(store) == []

    embedding_server.texts.clear()
    work_off(store)
    assert "[EMAIL]" in quick_library.search("pump", mode="sparse")[0].content
    assert (len(embedding_server.texts), library_info(store, "default").stale_strategy_docs, gaps(store)) == (1, 0, "")
    assert ADDRESS not in stored_text(store)
    assert raw
    assert not raw & {row["passage"] for row in rows(store, "SELECT passage FROM kp.vectors")}


@pytest.mark.parametrize("ending", ["replaced", "deleted", "failed"])
def test_no_unmasked_chunk_of_another_version_stays_stored(store, quick_library, embedding_server, ending):
    embedding_server.status = 401 if ending == "failed" else embedding_server.status
    put(store, {"desk.md": DESK})
    if ending == "replaced":
        put(store, {"desk.md": prose("valve")})
    elif ending == "deleted":
        quick_library.delete("desk.md")
    assert ADDRESS in stored_text(store)
    quick_library.configure(pii_mask=True)
    assert ADDRESS not in stored_text(store)


def test_what_an_llm_wrote_from_unmasked_text_is_removed(store, quick_library, canned_llm, monkeypatch):
    store = with_settings(monkeypatch, **canned_llm.env)
    canned_llm.default = f"This is about {ADDRESS}."
    quick_library.configure(chunk_strategy="contextual")
    put(store, {"desk.md": DESK})
    quick_library.configure(pii_mask=True)
    canned_llm.default = "This is about the desk."
    work_off(store)
    assert ADDRESS not in stored_text(store)


def test_another_library_with_the_same_file_keeps_its_values(store, quick_library, embedding_server):
    Library(store, "other").configure(embedding_profile=embedding_server.profile(), ocr=False)
    for library in ("default", "other"):
        put(store, {"desk.md": DESK}, library)
    quick_library.configure(pii_mask=True)
    work_off(store)
    assert ADDRESS in Library(store, "other").search("pump", mode="sparse")[0].content
    assert find_flaws(store) == []


def test_turning_masking_off_again_at_once_brings_the_documents_back(store, quick_library):
    put(store, {"desk.md": DESK})
    quick_library.configure(pii_mask=True)
    quick_library.configure(pii_mask=False)
    work_off(store)
    assert ADDRESS in quick_library.search("pump", mode="sparse")[0].content


def test_a_masked_document_answers_before_a_move_to_another_model_has_ended(store, quick_library, embedding_server):
    put(store, {"desk.md": DESK, "log.md": prose("valve")})
    quick_library.configure(pii_mask=True, embedding_profile=embedding_server.profile(model="another"))
    rows(
        store, "UPDATE kp.tasks SET state = 'done' WHERE document_id = %s RETURNING 1", quick_library.documents()[1].id
    )
    work_off(store)
    assert library_info(store, "default").index_model != "another"
    assert "[EMAIL]" in quick_library.search("pump", mode="sparse")[0].content


def test_the_titles_of_confirmed_contents_are_masked(store, quick_library):
    contents = Contents((Section(f"Ask {ADDRESS}", 1, 1),))
    admit(store, "default", [replace(Upload.of_bytes("a.pdf", pdf_of(prose("pump", 1))), contents=contents)])
    work_off(store)
    quick_library.configure(pii_mask=True)
    assert ADDRESS not in stored_text(store)
    [section] = contents_of(store, versions_of(store, "default", "a.pdf")[0]).sections
    work_off(store)
    assert (section.title, quick_library.search("pump")[0].section_title) == ("Ask [EMAIL]", "Ask [EMAIL]")


def test_a_deleted_library_that_a_file_brings_back_masks_again(store, quick_library):
    quick_library.configure(pii_mask=True)
    delete_library(store, "default")
    assert ensure_library(store, "default").settings.pii_mask
    delete_library(store, "default")
    assert not configure_library(store, "default", {}).settings.pii_mask
