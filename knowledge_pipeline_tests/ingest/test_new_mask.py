"""A release whose masker finds more masks a store as soon as it opens, and the store goes on answering."""

import pytest

from knowledge_pipeline.api.libraries import library_info
from knowledge_pipeline.api.library import Library
from knowledge_pipeline.document import Chunk, Table
from knowledge_pipeline.ingest.stages import inputs
from knowledge_pipeline.ingest.stages.values import load_chunks
from knowledge_pipeline.ingest.versions.verify import find_flaws
from knowledge_pipeline.quality import mask_chunks, pii
from knowledge_pipeline.reports.export import export_library
from knowledge_pipeline.store.catalog import documents
from knowledge_pipeline.store.database import Store
from knowledge_pipeline_tests.ingest.test_failed_refresh import spoil
from knowledge_pipeline_tests.installation import pdf_of, prose, put, rows, work_off
from knowledge_pipeline_tests.store.test_backup import FORMATS, released_store

VALUES = ("62345613", "13812345624", "13812345625", "lee35", "13912345678")


def labelled_pdf(label):
    import pymupdf

    pdf = pymupdf.open(stream=pdf_of("The boiler is serviced in May."))
    pdf.set_page_labels([{"startpage": 0, "prefix": label, "style": "D", "firstpagenum": 1}])
    return pdf.tobytes()


FILES = {
    "rota.csv": "Name,Phone 1\nFay,62345613\n",
    "duty.md": "# 值班 13812345624-13812345625\n\n全天有人接听。",
    "out.eml": "From: lee35@example.com\nSubject: Pumps\n\nUnsubscribe at /out?mail=lee35%40example.com today.",
    "log.md": prose("valve"),
}


def served(store):
    return str(rows(store, "SELECT * FROM current_chunks") + rows(store, "SELECT preamble FROM kp.chunks"))


def test_a_phone_in_a_page_label_is_masked_from_the_moment_that_masking_is_set(store, quick_library):
    put(store, {"a.pdf": labelled_pdf("13912345678-")})
    assert quick_library.search("boiler")[0].page_label == "13912345678-1"
    quick_library.configure(pii_mask=True)
    assert "13912345678" not in served(store)
    work_off(store)
    assert quick_library.search("boiler")[0].page_label == "[PHONE]-1"


@pytest.mark.parametrize("strategy", ["recursive", "parent_child"])
def test_what_an_earlier_masker_left_is_masked_when_the_store_opens(store, quick_library, embedding_server, strategy):
    quick_library.configure(pii_mask=True, chunk_strategy=strategy)
    with pytest.MonkeyPatch.context() as earlier:  # a masker that finds nothing
        earlier.setattr(pii, "_masks", lambda values: [])
        earlier.setattr(inputs, "MASK_VERSION", "2")
        put(store, FILES | {"boiler.pdf": labelled_pdf("13912345678-")})
    export = export_library(store, "default").folder / "parsed" / "chunks.jsonl"
    assert all(value in served(store) for value in VALUES)
    rows(store, "UPDATE kp.libraries SET masker = 2 RETURNING 1")
    embedding_server.texts.clear()

    opened = Store(store.settings)
    library = Library(opened, "default")
    [hit] = library.search("Fay", mode="sparse")
    assert (hit.table_json.rows, embedding_server.texts) == ((("Fay", "[PHONE]"),), [])
    with opened.transaction() as db:
        loaded = [load_chunks(opened, each) for each in documents.current(db, 1)]
    assert [value for value in VALUES if value in served(store) + export.read_text() + str(loaded)] == []
    assert [value for value in VALUES if library.search(value, mode="sparse")] == []
    assert len(library.search("接听 unsubscribe boiler valve", mode="dense", top_k=20)) >= len(FILES)
    assert {each.name for each in library.documents() if not each.is_owed} == {"log.md"}
    assert find_flaws(opened) == []

    spoil(store, "duty.md")
    work_off(opened)
    assert "[PHONE]-[PHONE]" in library.search("接听", mode="sparse")[0].section_title
    assert library_info(opened, "default").failed_refreshes == ("duty.md",)
    opened.close()


@pytest.mark.slow
def test_a_released_masking_library_answers_masked_before_and_after_a_backfill_in_which_a_file_fails(store, tmp_path):
    """The dump of format 0001 is made to look as if its masker had missed a value."""
    change = """
        UPDATE kp.libraries SET settings = settings || '{"pii_mask": true}';
        UPDATE kp.documents SET recipe = recipe || '{"pii_mask": true}';
        UPDATE kp.chunks SET content = content || ' Tél. : 01 99 00 47 12, niamh.o’[EMAIL]'
        WHERE document_id IN (SELECT id FROM kp.documents WHERE name = '员工休假制度.md')
    """
    store = released_store(store, FORMATS / "0001.sql.gz", tmp_path, change)
    library = Library(store, "handbook")
    assert library.search("年假", mode="sparse")[0].content.endswith(" Tél. : [PHONE], [EMAIL]")

    spoil(store, "员工休假制度.md")
    assert [each.name for each in library.backfill() if each.status == "failed"] == ["员工休假制度.md"]
    assert library.search("年假")[0].content.endswith(" Tél. : [PHONE], [EMAIL]")
    assert library_info(store, "handbook").stale_strategy_docs == 1
    assert len(rows(store, "SELECT FROM kp.generations")) == 1
    store.close()


def test_stored_chunks_are_masked_across_a_cut_and_by_the_labels_of_their_columns():
    content = "Rota\n\n| Name | Phone / Home |\n| --- | --- |\n| a \\| b | 62345613 |\n\nSee [PHONE] or [EMAIL]."
    table = Table(("Name", ""), (("a | b", "62345613"),))
    given = [Chunk("请记下138123", 1, 1), Chunk("45678，谢谢", 1, 1), Chunk(content, 1, 1, table=table)]
    first, second, third = mask_chunks(given)
    assert (first.content, second.content) == ("请记下[PHONE]", "，谢谢")
    assert (third.content, third.table.rows) == (content.replace("62345613", "[PHONE]"), (("a | b", "[PHONE]"),))
