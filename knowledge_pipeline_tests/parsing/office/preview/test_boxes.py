import pymupdf
import pytest

from knowledge_pipeline.document import Block, BlockKind, Page, PageKind, ParsedDocument, Table
from knowledge_pipeline.parsing.office.preview import locate_blocks

SIDE = 1_000


def pdf_of(*pages):
    """Each page is its lines as (top, text), in the order they are drawn."""
    document = pymupdf.open()
    for lines in pages:
        page = document.new_page(width=SIDE, height=SIDE)
        for top, text in lines:
            page.insert_text((100, top), text, fontsize=10)
    return document.tobytes()


def places(texts, pdf, page_kind=PageKind.DOCUMENT):
    """For each text, the page and the rough top and bottom of each of its boxes."""
    parsed = ParsedDocument((Page(1, tuple(Block(BlockKind.PARAGRAPH, text) for text in texts)),), page_kind)
    found = locate_blocks(parsed, pdf)
    return [
        [(box.page, *(round(box.bbox[side] * SIDE, -2) for side in (1, 3))) for box in found[index].boxes]
        if index in found
        else []
        for index in range(len(texts))
    ]


def test_repeated_text_lands_on_its_own_occurrence_and_missing_text_nowhere():
    pdf = pdf_of([(200, "Approved."), (300, "Second motion"), (400, "Approved.")], [(200, "Approved.")])
    texts = ["Approved.", "Not printed at all", "Second motion", "Approved.", "Approved.", "Approved."]
    assert places(texts, pdf) == [[(1, 200, 200)], [], [(1, 300, 300)], [(1, 400, 400)], [(2, 200, 200)], []]


def test_a_word_is_not_found_inside_another():
    assert places(["art"], pdf_of([(200, "Start the article")])) == [[]]


def test_a_paragraph_has_a_box_on_each_page_around_a_footnote_and_a_running_header():
    header = (50, "Harbour rules")
    pdf = pdf_of(
        [header, (600, "Vessels must give way to the"), (700, "ferry at all times and"), (800, "1 Except in fog")],
        [header, (200, "keep clear of the slipway."), (300, "Harbour rules")],
        [header],
    )
    texts = ["Vessels must give way to the ferry at all times and keep clear of the slipway.", "[1] Except in fog"]
    assert places([*texts, "Harbour rules"], pdf) == [[(1, 600, 700), (2, 200, 200)], [(1, 800, 800)], [(2, 300, 300)]]


def test_a_chapter_printed_many_times_keeps_its_order_and_an_endnote_is_found_far_away():
    chapter = [f"Clause {letter} binds each tenant " + "and every heir " * 9 for letter in "abcdef"]
    pdf = pdf_of(*[list(zip(range(200, 800, 100), chapter, strict=True))] * 30, [(200, "i See the old deed")])
    found = places([chapter[0], "[i] See the old deed", *(chapter * 30)[1:]], pdf)
    assert found.pop(1) == [(31, 200, 200)]
    assert found == [[(page, top, top)] for page in range(1, 31) for top in range(200, 800, 100)]


def test_a_number_written_in_another_way_does_not_hide_its_paragraph():
    assert places(["One. The tenant pays monthly"], pdf_of([(200, "1. The tenant pays monthly")])) == [[(1, 200, 200)]]


def test_equal_texts_on_a_slide_go_by_place_and_not_by_drawing_order():
    pdf = pdf_of([(600, "Yes"), (400, "Is it raining?"), (200, "Yes")])
    assert places(["Yes", "Is it raining?", "Yes"], pdf, PageKind.SLIDE) == [[(1, top, top)] for top in (200, 400, 600)]


def test_cells_of_a_sheet_go_by_their_rows_and_not_by_drawing_order():
    pdf = pdf_of([(200, "Fig"), (400, "Lime"), (600, "Fig"), (300, "ripe"), (500, "ripe")])
    found = places(["Fig", "ripe", "Lime", "ripe", "Fig"], pdf, PageKind.SHEET)
    assert found == [[(1, top, top)] for top in range(200, 700, 100)]


def test_each_cell_has_its_own_box_with_its_row_and_column():
    table = Table(("Bin", "Stock / Count"), (("7", "7"), ("", "7")))
    parsed = ParsedDocument((Page(1, (Block(BlockKind.TABLE, table=table),)),))
    boxes = locate_blocks(parsed, pdf_of([(200, "Bin   Count"), (300, "7     7"), (400, "      7")]))[0].boxes
    assert [(box.row, box.col) for box in boxes] == [(0, 0), (0, 1), (1, 0), (1, 1), (2, 1)]
    assert [box.bbox[3] for box in boxes] == pytest.approx([0.2, 0.2, 0.3, 0.3, 0.4], abs=0.01)
    assert boxes[2].bbox[2] < boxes[3].bbox[0]
