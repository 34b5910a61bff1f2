"""A chunk has the boxes and the pages of its own lines."""

import re
import textwrap

import docx
import pymupdf
import pytest

from knowledge_pipeline.chunking import boxes_of_each, chunk_document
from knowledge_pipeline.parsing.office.preview import locate_blocks
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline.settings import ChunkSettings
from knowledge_pipeline_tests.parsing.office.files import parse, saved

SENTENCES = [f"Berth b{n:03} takes vessels of any draught, and has its own crane c{n:03}." for n in range(120)]
LINES_ON_A_PAGE = 40


def printed(text, size=(595, 842), lines_on_a_page=LINES_ON_A_PAGE):
    """Set one paragraph over as many pages as it needs."""
    document = pymupdf.open()
    for number, line in enumerate(textwrap.wrap(text, 85)):
        if not number % lines_on_a_page:
            page = document.new_page(width=size[0], height=size[1])
        page.insert_text((72, 130 + 14 * (number % lines_on_a_page)), line, fontsize=10)
    return document.tobytes()


def chunks_of(parsed):
    return chunk_document(parsed, ChunkSettings()).chunks


def codes(text):
    return re.findall(r"\b[bc]\d{3}\b", text)


def lines_under(pdf, box):
    page = pymupdf.open(stream=pdf)[box.page - 1]
    frame = pymupdf.Rect(box.bbox) * pymupdf.Matrix(*page.rect.br)
    words = [word for word in page.get_text("words") if ((word[0] + word[2]) / 2, (word[1] + word[3]) / 2) in frame]
    return [" ".join(word[4] for word in words if word[1] == top) for top in sorted({word[1] for word in words})]


def assert_own_lines(content, boxes, pdf):
    """The boxes show all of the chunk, and other words only in its first and last line."""
    lines = [line for box in boxes for line in lines_under(pdf, box)]
    assert set(codes(" ".join(lines[1:-1]))) <= set(codes(content)) <= set(codes(" ".join(lines)))
    assert codes(content)


def test_the_chunks_of_a_long_paragraph_in_a_pdf_have_their_own_lines_and_pages(tmp_path):
    pdf = printed(" ".join(SENTENCES))
    chunks = chunks_of(parse(tmp_path, "a.pdf", pdf))
    for chunk in chunks:
        assert_own_lines(chunk.content, chunk.boxes, pdf)
        assert (chunk.page_from, chunk.page_to) == (chunk.boxes[0].page, chunk.boxes[-1].page)
    assert {chunk.page_to - chunk.page_from for chunk in chunks} == {0, 1}


def test_a_box_says_where_in_the_content_its_words_begin(tmp_path):
    pdf = printed(" ".join(SENTENCES))
    later = [(chunk, box) for chunk in chunks_of(parse(tmp_path, "a.pdf", pdf)) for box in chunk.boxes[1:]]
    assert later
    assert all(chunk.content[box.offset :].startswith(lines_under(pdf, box)[0].split()[0]) for chunk, box in later)


@pytest.mark.parametrize("in_a_cell", [False, True])
def test_the_chunks_of_a_long_paragraph_or_cell_have_their_own_lines_on_a_preview(tmp_path, in_a_cell):
    document, text = docx.Document(), " ".join(SENTENCES)
    if in_a_cell:
        cells = document.add_table(2, 2)._cells
        for cell, words in zip(cells, ("Port", "Berths", "Oslo", text), strict=True):
            cell.text = words
    else:
        document.add_paragraph(text)
    parsed, pdf = parse(tmp_path, "a.docx", saved(document)), printed("Port Berths Oslo " * in_a_cell + text)
    chunks = [chunk for chunk in chunks_of(parsed) if codes(chunk.content)]
    assert len(chunks) > 3
    for chunk, boxes in zip(chunks, boxes_of_each((c.parts for c in chunks), locate_blocks(parsed, pdf)), strict=True):
        assert_own_lines(chunk.content, [box for box in boxes if box.col != 0 and box.row != 0], pdf)


def test_a_title_in_the_first_line_of_a_clause_leaves_its_chunks_their_own_lines(tmp_path):
    pdf = printed("4.1 Berths and Cranes of the Northern and the Southern Harbour. " + " ".join(SENTENCES[:40]))
    chunks = chunks_of(parse(tmp_path, "a.pdf", pdf))
    assert chunks[-1].section_title.startswith("4.1 Berths")
    for chunk in chunks:
        assert_own_lines(chunk.content, chunk.boxes[-1:], pdf)


def test_no_chunk_crosses_the_edge_of_a_slide_in_a_pdf(tmp_path):
    spans = {}
    for size in ((595, 842), (842, 595)):
        parsed = parse(tmp_path, "a.pdf", printed(" ".join(SENTENCES[:9]), size, lines_on_a_page=3))
        spans[size] = max(chunk.page_to - chunk.page_from for chunk in chunks_of(parsed))
    assert spans[595, 842] > spans[842, 595] == 0


def test_masking_moves_no_box(tmp_path):
    pdf = printed(
        " ".join(f"Ask harbour.master.number{n}@northern-ports.example.org. {s}" for n, s in enumerate(SENTENCES))
    )
    chunks = chunks_of(mask_document(parse(tmp_path, "a.pdf", pdf)))
    assert all("[EMAIL]" in chunk.content for chunk in chunks)
    for chunk in chunks:
        assert_own_lines(chunk.content, chunk.boxes, pdf)
