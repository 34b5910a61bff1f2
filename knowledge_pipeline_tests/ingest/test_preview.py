import io

import docx
import pymupdf
import pytest
from PIL import Image

from knowledge_pipeline.api import documents, originals, pages
from knowledge_pipeline.ingest.versions.staleness import request_refresh
from knowledge_pipeline.parsing.office import libreoffice
from knowledge_pipeline.retries import ATTEMPTS
from knowledge_pipeline_tests.installation import prose, put, work_off
from knowledge_pipeline_tests.parsing.office.files import saved

pytestmark = pytest.mark.slow

REAL = libreoffice.libreoffice()


@pytest.fixture
def memo(store, quick_library):
    """A searchable Word file of two pages, as a function that gives its row."""
    document = docx.Document()
    document.add_paragraph(prose("crane", 1))
    document.add_page_break()
    document.add_paragraph(prose("tide", 1))
    put(store, {"memo.docx": saved(document)})
    return lambda: documents.versions_of(store, "default", "memo.docx")[0]


@pytest.fixture
def soffice(tmp_path, monkeypatch):
    """Puts a script in LibreOffice's place, which cannot be made to crash at will. Gives a count of its runs."""
    program, runs = tmp_path / "soffice", tmp_path / "runs"
    monkeypatch.setattr(libreoffice, "PROGRAMS", [str(program)])

    def install(script):
        program.write_text(f'#!/bin/sh\necho >> "{runs}"\nRUN=$(wc -l < "{runs}")\n{script}\n')
        program.chmod(0o755)
        return lambda: len(runs.read_text())

    return install


def words_under(pdf, box):
    page = pymupdf.open(stream=pdf)[box.page - 1]
    return " ".join(page.get_textbox(pymupdf.Rect(box.bbox) * pymupdf.Matrix(*page.rect.br)).split())


@pytest.mark.skipif(REAL is None, reason="LibreOffice is not installed")
def test_a_crash_is_retried_and_the_boxes_then_outlive_a_new_chunking(store, quick_library, memo, soffice):
    runs = soffice(f'[ $RUN = 1 ] && exit 134\nexec "{REAL}" "$@"')
    assert quick_library.search("tide")[0].boxes == ()
    work_off(store, "preview")
    assert (memo().preview_state, memo().status) == ("pending", "ready")

    work_off(store, "preview")
    (box,) = quick_library.search("tide")[0].boxes
    assert (box.page, words_under(originals.preview_pdf(store, memo()), box)) == (2, prose("tide", 1))
    view = pages.view_page(store, memo(), 2, use_preview=True)
    assert (view.is_preview, view.pages, [chunk.content for chunk in view.chunks]) == (True, 2, [prose("tide", 1)])
    assert max(Image.open(io.BytesIO(originals.page_image(store, memo(), 2, 400))).size) == 400
    assert quick_library.documents()[0].notes == ()

    quick_library.configure(chunk_size=200)
    request_refresh(store, "default")
    work_off(store)
    hits = quick_library.search("tide", mode="sparse")
    assert len(hits) > 1
    hits, pdf = quick_library.search("tide", mode="sparse"), originals.preview_pdf(store, memo())
    assert len({hit.boxes for hit in hits}) > 1
    assert all(hit.content in words_under(pdf, *hit.boxes) for hit in hits)
    assert (work_off(store, "preview"), runs()) == ([], 2)


def test_a_preview_that_keeps_failing_leaves_the_document_ready(store, quick_library, memo, soffice):
    runs = soffice("exit 134")
    for _ in range(ATTEMPTS + 1):
        work_off(store, "preview")
    (info,) = quick_library.documents()
    assert (runs(), memo().preview_state, info.status, info.error) == (ATTEMPTS, "failed", "ready", None)
    assert info.notes == ("no_preview: memo.docx has no preview: LibreOffice stopped with status 134",)
    assert pages.view_page(store, memo()).total == 2


def test_without_libreoffice_the_preview_is_skipped_with_a_note(store, quick_library, memo, soffice):
    (outcome,) = work_off(store, "preview")
    (info,) = quick_library.documents()
    assert (outcome.report.data_version, memo().preview_state, info.status) == ("empty", "done", "ready")
    assert "LibreOffice is not installed" in info.notes[0]
