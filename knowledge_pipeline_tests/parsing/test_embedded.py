"""Files and pictures inside other files."""

import io

import docx
import pptx
import pymupdf
import pytest
from docx.shared import Cm
from openpyxl.drawing.image import Image

from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing import pictures
from knowledge_pipeline.parsing.pdf import ocr
from knowledge_pipeline.parsing.pdf.file import draw_page
from knowledge_pipeline.quality import assess
from knowledge_pipeline.settings import ChunkSettings
from knowledge_pipeline_tests.parsing.office.files import (
    listing,
    outline,
    para,
    parse,
    saved,
    unzipped,
    word_file,
    workbook,
    zipped,
)

RENTS = [["Stall", "Rent"], ["Cheese", "310"]]
HEADING = '<w:outlineLvl w:val="0"/>'


def holding(xml, name, data):
    """A Word file with `xml` between two paragraphs. The relationship `inner` leads to the inner file."""
    parts = unzipped(word_file(para("Before", HEADING) + xml + para("After")))
    return zipped(parts | {f"word/{name}": data, "word/_rels/document.xml.rels": listing({"inner": name})})


def as_object(aspect):
    return f'<w:p><w:r><w:object><w:OLEObject DrawAspect="{aspect}" r:id="inner"/></w:object></w:r></w:p>'


def test_an_embedded_sheet_is_read_in_its_place_and_opens_no_section(tmp_path):
    data = holding(as_object("Content"), "rents.xlsx", saved(workbook(RENTS)))
    assert outline(parse(tmp_path, "a.docx", data)) == ["# Before", "Sheet", RENTS, "After"]


def test_a_file_that_is_shown_as_an_icon_is_cited_by_its_path(tmp_path):
    inner = holding(as_object("Icon"), "rents.xlsx", saved(workbook(RENTS)))
    parsed = parse(tmp_path, "a.docx", holding(as_object("Icon"), "annex.docx", inner))
    [table] = (chunk for chunk in chunk_document(parsed, ChunkSettings()).chunks if chunk.table)
    assert (outline(parsed)[:2], table.section_title) == (["# Before", "After"], "annex.docx › rents.xlsx › Sheet")


def test_an_inserted_document_keeps_its_place_and_its_headings(tmp_path):
    data = holding('<w:altChunk r:id="inner"/>', "part.docx", word_file(para("Gutters", HEADING) + para("Moss")))
    assert outline(parse(tmp_path, "a.docx", data)) == ["# Before", "# Gutters", "Moss", "After"]


def test_a_sheet_on_a_slide_is_read_and_a_damaged_one_is_noted_with_its_page(tmp_path):
    deck = pptx.Presentation()
    for data in (saved(workbook(RENTS)), b"PK cut short"):
        shapes = deck.slides.add_slide(deck.slide_layouts[6]).shapes
        shapes.add_ole_object(io.BytesIO(data), pptx.enum.shapes.PROG_ID.XLSX, 0, 0)
    parsed = parse(tmp_path, "a.pptx", saved(deck))
    assert outline(parsed)[-1] == RENTS
    assert [(note.code, note.message[-10:]) for note in parsed.notes] == [("partial", "(pages: 2)")]


def test_an_object_that_cannot_be_opened_is_a_finding(tmp_path):
    parsed = parse(tmp_path, "a.docx", holding(as_object("Content"), "equation.bin", b"unknown"))
    assert "embedded_objects" in [
        each.check for each in assess(parsed, chunk_document(parsed, ChunkSettings())).findings
    ]


def test_inner_files_share_the_limits_of_their_document(tmp_path):
    data = word_file(para("x" * 400_000))
    for _ in range(2):
        data = holding('<w:altChunk r:id="inner"/>' * 2, "part.docx", data)
    assert len(outline(parse(tmp_path, "a.docx", data))) == 10
    with pytest.raises(IngestError, match="KP_MAX_UNPACKED_MB"):
        parse(tmp_path, "a.docx", data, max_unpacked_mb=1)
    with pytest.raises(IngestError, match="levels of files inside files"):
        parse(tmp_path, "a.docx", data, max_depth=1)


def picture(text):
    page = pymupdf.open().new_page(width=240, height=60)
    page.insert_text((20, 35), text, fontsize=12)
    content = io.BytesIO()
    draw_page(page, 600).save(content, "PNG")
    return content


def test_a_picture_is_read_where_it_stands_and_once_whatever_holds_it(tmp_path, monkeypatch):
    document = docx.Document()
    document.add_paragraph("Before")
    for text, width in (("The footbridge is closed", 12), ("The footbridge is closed", 12), ("Acme logo", 2)):
        document.add_picture(picture(text), width=Cm(width))
    document.add_paragraph("After")
    parsed = parse(tmp_path, "a.docx", saved(document), ocr=True)
    assert [(block.text, block.ocr) for block in parsed.blocks()] == [
        ("Before", False),
        ("The footbridge is closed", True),
        ("After", False),
    ]
    assert (parsed.figure_pages, parsed.notes, len(parsed.layouts)) == ((1,), (), 1)

    monkeypatch.delattr(ocr, "read_picture")
    book, deck = workbook(RENTS), pptx.Presentation()
    book.active.add_image(Image(picture("The footbridge is closed")), "D1")
    slide = deck.slides.add_slide(deck.slide_layouts[5])
    slide.shapes.title.text = "Walks"
    slide.shapes.add_picture(picture("The footbridge is closed"), 0, 0, deck.slide_width // 2)
    for name, file in (("a.xlsx", book), ("a.pptx", deck)):
        assert outline(parse(tmp_path, name, saved(file), ocr=True))[-1] == "The footbridge is closed"

    pictures._recent.clear()
    assert parse(tmp_path, "a.docx", saved(document), ocr=True, layouts=parsed.layouts) == parsed
    unread = parse(tmp_path, "a.docx", saved(document))
    assert (outline(unread), "ocr=false" in unread.notes[0].message, unread.figure_pages) == (
        ["Before", "After"],
        True,
        (1,),
    )
