import http.server
import io
import threading
import time

import docx
import pptx
import psutil
import pymupdf
import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from lxml import etree
from PIL import Image

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.office.preview import convert_to_pdf, libreoffice, locate_blocks
from knowledge_pipeline_tests.parsing.office.files import edited, parse, saved, workbook

pytestmark = pytest.mark.slow

needs_libreoffice = pytest.mark.skipif(libreoffice() is None, reason="LibreOffice is not installed")


def boxed_words(tmp_path, name, data):
    """The page and the words under each box, by block."""
    parsed = parse(tmp_path, name, data)
    pdf = convert_to_pdf(tmp_path / "original", name, name[1:], timeout=300)
    pages = pymupdf.open(stream=pdf)

    def words(box):
        page = pages[box.page - 1]
        frame = pymupdf.Rect(box.bbox) * pymupdf.Matrix(page.rect.width, page.rect.height)
        inside = (word[4] for word in page.get_text("words") if (word[0] + 1, (word[1] + word[3]) / 2) in frame)
        return box.page, " ".join(inside)

    return {block: list(map(words, place.boxes)) for block, place in locate_blocks(parsed, pdf).items()}


@pytest.fixture
def web():
    """A server of our own, as its address and the requests that it has had."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def parse_request(self):
            requests.append(self.raw_requestline)
            return super().parse_request()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requests
        server.shutdown()


@needs_libreoffice
def test_a_document_is_located_on_its_pages_and_its_linked_pictures_are_not_fetched(tmp_path, web):
    address, requests = web
    document = docx.Document()
    document.add_paragraph("Tides are posted weekly", style="List Number")
    document.add_page_break()
    document.add_paragraph("Tides are posted weekly")
    picture = io.BytesIO()
    Image.new("RGB", (8, 8)).save(picture, "PNG")
    document.add_picture(picture)
    embedded = document.element.xpath("//a:blip/@r:embed")[0]
    link = document.part.relate_to(f"{address}/a.png", RELATIONSHIP_TYPE.IMAGE, is_external=True)
    data = edited(saved(document), "word/document.xml", f'r:embed="{embedded}"', f'r:link="{link}"')
    include = f'<w:p><w:fldSimple w:instr="INCLUDEPICTURE &quot;{address}/b.png&quot; \\d"/></w:p><w:sectPr'
    found = boxed_words(tmp_path, "a.docx", edited(data, "word/document.xml", "<w:sectPr", include))
    assert found == {0: [(1, "1. Tides are posted weekly")], 1: [(2, "Tides are posted weekly")]}
    assert requests == []


@needs_libreoffice
def test_a_wide_sheet_with_long_texts_shows_every_cell_on_one_page(tmp_path):
    rows = [[f"{word} of the column {column}" for column in range(14)] for word in ("Name", "Value")]
    assert boxed_words(tmp_path, "a.xlsx", saved(workbook(rows))) == {1: [(1, text) for row in rows for text in row]}


@needs_libreoffice
def test_a_slide_is_the_page_of_its_number_even_after_a_hidden_one(tmp_path):
    deck = pptx.Presentation()
    for _ in range(2):
        deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = "Agenda"
    deck.slides[0].element.set("show", "0")
    assert boxed_words(tmp_path, "a.pptx", saved(deck)) == {0: [(2, "Agenda")]}


def failure_with(script, tmp_path, monkeypatch, timeout=60):
    """A stand-in for LibreOffice, which cannot be made to hang or crash at will."""
    (tmp_path / "a.docx").write_bytes(saved(docx.Document()))
    if script:
        (tmp_path / "soffice").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "soffice").chmod(0o755)
    monkeypatch.setattr("knowledge_pipeline.parsing.office.libreoffice.PROGRAMS", [str(tmp_path / "soffice")])
    with pytest.raises(IngestError, match=r"^plan\.docx has no preview") as caught:
        convert_to_pdf(tmp_path / "a.docx", "plan.docx", ".docx", timeout)
    assert caught.value.code is ErrorCode.PREVIEW_FAILED
    return caught.value


@pytest.mark.parametrize(("script", "retryable"), [(None, False), ("exit 0", False), ("exit 134", True)])
def test_only_a_failure_that_may_pass_is_retryable(tmp_path, monkeypatch, script, retryable):
    assert failure_with(script, tmp_path, monkeypatch).retryable is retryable


def test_the_profile_that_libreoffice_is_given_never_updates_links(tmp_path, monkeypatch):
    failure_with(f'cp profile/user/registrymodifications.xcu "{tmp_path}/profile.xml"', tmp_path, monkeypatch)
    link = '//item[@*="/org.openoffice.Office.{}/Content/Update"]/prop[@*="Link"]/value/text()'
    writer, calc = (int(*etree.parse(tmp_path / "profile.xml").xpath(link.format(name))) for name in ("Writer", "Calc"))
    assert ["NEVER", "MANUAL", "AUTOMATIC"][writer] == "NEVER"  # as in sw/inc/linkenum.hxx
    assert ["LM_ALWAYS", "LM_NEVER", "LM_ON_DEMAND"][calc] == "LM_NEVER"  # as in sc/inc/global.hxx


def test_a_timeout_ends_the_children_too(tmp_path, monkeypatch):
    assert failure_with(f'sleep 600 & echo $! > "{tmp_path}/pid"; wait', tmp_path, monkeypatch, timeout=2).retryable
    child = int((tmp_path / "pid").read_text())
    for _ in range(200):
        try:
            if psutil.Process(child).status() == psutil.STATUS_ZOMBIE:
                return
        except psutil.NoSuchProcess:
            return
        time.sleep(0.05)
    pytest.fail("the child still runs")
