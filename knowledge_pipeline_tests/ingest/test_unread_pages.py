import re
import shlex

import pymupdf
import pytest

from knowledge_pipeline.api.library import Library
from knowledge_pipeline.ingest.versions.gaps import search_gaps
from knowledge_pipeline.reports.report import write_report
from knowledge_pipeline_tests.installation import kp_here, pdf_of, prose, put, write
from knowledge_pipeline_tests.parsing.office.test_picture_slides import picture

pytestmark = pytest.mark.slow

MIXED = pdf_of(prose("pump", 1), None)


def gaps(store, library):
    with store.transaction() as db:
        return search_gaps(db, library)


def test_ingest_names_unread_pages_with_a_remedy_that_works_as_pasted(store, embedding_server, tmp_path):
    name = "-Ann's 手册"
    library = Library(store, name)
    library.configure(embedding_profile=embedding_server.profile(), ocr=False, visual=False)
    done = kp_here("ingest", write(tmp_path / "in", {"mixed.pdf": MIXED}), "-l", name)
    assert "mixed.pdf: unread_pages: page 2 cannot be found" in done.stderr
    assert kp_here("ingest", tmp_path / "in", "-l", name, "--json").lines[0]["unread_pages"] == [2]

    [remedy] = re.findall(r"`(kp library set .*?)`", done.stderr)
    assert remedy in gaps(store, name)[0]
    for command in remedy.split(" && "):
        assert kp_here(*shlex.split(command)[1:]).status == 0
    assert library.search("ledger", mode="sparse")[0].page_to == 2
    assert (library.documents()[0].unread_pages, gaps(store, name)) == ((), [])


@pytest.mark.usefixtures("quick_library")
def test_the_report_counts_unread_pages_and_gives_the_remedy(store):
    put(store, {"mixed.pdf": MIXED, "typed.pdf": pdf_of(prose("valve", 1))})
    written = write_report(store, "default")
    assert written.report.totals["unread_pages"] == 1
    assert written.report.documents.iloc[0][["name", "concern"]].tolist() == ["mixed.pdf", "unread pages"]
    assert "kp library set default ocr=true &amp;&amp; kp backfill -l default" in written.html.read_text()


def test_turning_ocr_on_reads_the_picture_on_a_slide_of_typed_text(quick_library, tmp_path):
    deck = pymupdf.open()
    slide = deck.new_page(width=400, height=300)
    slide.insert_text((20, 60), "Approach to the harbour")
    slide.insert_image((20, 90, 260, 270), stream=picture("Tugs wait inside").getvalue())
    quick_library.configure(ocr=False)
    quick_library.ingest(write(tmp_path / "in", {"deck.pdf": deck.tobytes()}))
    assert quick_library.search("tugs", mode="sparse") == []
    quick_library.configure(ocr=True)
    quick_library.backfill()
    assert quick_library.search("tugs", mode="sparse")[0].content == "Approach to the harbour\n\nTugs wait inside"
