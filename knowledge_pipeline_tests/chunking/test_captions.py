"""Every piece of a table shows its caption, unit, period and header rows."""

from dataclasses import replace

import pytest

from knowledge_pipeline.chunking import ChunkTools, boxes_of_each
from knowledge_pipeline.document import Block, BlockKind, Box, PageKind, Placement
from knowledge_pipeline_tests.chunking.documents import ByteEncoder, chunks, document, heading, paged, sentences, table

SMALL = table(["Port", "Tonnes"], ["Oslo", "12"], ["Bergen", "7"])
RECORDS = [[f"Harbour number {n}", f"{n},100", f"{n},200"] for n in range(1, 151)]
LONG = table(["Port", "In", "Out"], *RECORDS)


def above(chunk):
    """The lines that a piece shows above its table."""
    return chunk.content.partition("| ")[0].split("\n\n")[:-1]


def tables(parsed, **settings):
    return [chunk for chunk in chunks(parsed, **settings) if chunk.table]


def on_page(page, text, top=0.1):
    return Block(BlockKind.PARAGRAPH, text, boxes=(Box(page, (0.1, top, 0.9, top + 0.02)),))


@pytest.mark.parametrize("strategy", ["recursive", "fixed", "parent_child"])
@pytest.mark.parametrize(
    "lines",
    [
        ["Table 3: Cargo by port", "January to June 2031", "In thousands of tonnes"],
        ["编制单位：港务公司", "2031 年 3 月 31 日", "单位：万吨"],
        ["Table 3. Cargo by port.", "Ferries are left out."],
        ["The following table lists the cargo of 2031.", "All amounts are in tonnes."],
        ["3. Cargo", "3.1 By port"],
    ],
)
def test_every_piece_shows_the_heading_and_the_caption(lines, strategy):
    prose, *pieces = chunks(document(heading("Cargo"), "Trade grew.", *lines, LONG), strategy)
    assert prose.content == "Cargo\n\nTrade grew."
    assert len(pieces) > 2
    assert all(above(piece) == ["Cargo", *lines] and len(piece.table.markdown()) <= 2_000 for piece in pieces)
    assert [list(row) for piece in pieces for row in piece.table.rows] == RECORDS


@pytest.mark.parametrize(
    "text",
    ["Parking is free on Sundays.", "照片不得超过 5 MB。", "- a spare key", "Figure 2: The quay", "Table 2 was lost."],
)
def test_an_unrelated_paragraph_above_a_table_is_neither_shown_nor_searched_with_it(text):
    paragraph, grid = chunks(document(text, SMALL))
    assert (paragraph.content, grid.indexed_text) == (text, SMALL.content)


def test_a_list_above_a_table_is_no_caption():
    prose, grid = chunks(document("Pack these:", "1. rope", "2. tar", SMALL))
    assert (prose.content, above(grid)) == ("Pack these:\n\n1. rope\n\n2. tar", [])


def test_a_long_paragraph_lends_the_table_the_sentence_that_introduces_it():
    lead_in = "Cargo in 2031 was as follows (in tonnes):"
    paragraph = " ".join([*sentences(3), lead_in])
    prose, grid = chunks(document(paragraph, SMALL))
    assert (prose.content, above(grid)) == (paragraph, [lead_in])


def test_a_caption_has_its_box_on_each_piece_of_its_own_page_only():
    caption, footer = on_page(1, "Cargo in tonnes"), on_page(1, "The annual report of the harbour office", 0.95)
    *first, last = tables(paged(PageKind.PAGE, [caption, LONG, footer], [replace(SMALL, continues=True)]))
    assert all(piece.boxes == caption.boxes and piece.page_to == 1 for piece in first)
    assert (above(last), last.boxes, last.page_from) == (["Cargo in tonnes"], (), 2)


def test_a_caption_gets_its_box_from_a_preview():
    box = Box(1, (0, 0, 1, 0.1))
    first, *rest = boxes_of_each(
        (chunk.parts for chunk in chunks(document("Cargo in tonnes", LONG))), {0: Placement((box,))}
    )
    assert (first, set(rest)) == ((box,), {()})


def test_a_table_marked_as_continued_shows_the_first_caption_too():
    parsed = paged(PageKind.PAGE, ["Table 4: Cargo", "In tonnes", SMALL], ["Table 4 (continued)", SMALL])
    assert above(tables(parsed)[1]) == ["Table 4: Cargo", "In tonnes", "Table 4 (continued)"]


def test_the_same_table_for_another_year_shares_the_title_and_not_the_year():
    sheet = [heading("Sheet"), "Cargo by port", "First half 2031", "In tonnes", SMALL, "First half 2030", SMALL]
    assert list(map(above, chunks(paged(PageKind.SHEET, sheet)))) == [
        ["Sheet", "Cargo by port", f"First half {year}", "In tonnes"] for year in (2031, 2030)
    ]


def test_a_table_with_its_own_title_takes_nothing_from_the_one_before():
    assert above(tables(document("Cargo in 2031", "In tonnes", SMALL, "Passengers", SMALL))[1]) == ["Passengers"]


@pytest.mark.parametrize("below", [False, True])
def test_numbered_captions_go_to_the_side_on_which_the_document_puts_them(below):
    captions = ["Table 1: Cargo", "Table 2: Passengers"]
    blocks = [block for caption in captions for block in ((SMALL, caption) if below else (caption, SMALL))]
    assert list(map(above, chunks(document(*blocks)))) == [[caption] for caption in captions]


def test_a_unit_below_a_table_is_shown_on_every_piece_and_a_note_on_the_last():
    found = chunks(document(LONG, "Note: all figures in tonnes.", "Source: the harbour office."))
    assert all(above(piece) == ["Note: all figures in tonnes."] for piece in found)
    assert [n for n, piece in enumerate(found, 1) if "Source:" in piece.content] == [len(found)]


def test_a_caption_gives_way_to_the_token_limit_and_is_not_lost():
    lines = ["A long title of the table of cargo by port", "Tonnes"]
    prose, *pieces = chunks(document(*lines, LONG), tools=ChunkTools(ByteEncoder(160)))
    assert prose.content == "\n\n".join(lines)
    assert all(above(piece) == ["Tonnes"] and len(piece.indexed_text) <= 160 for piece in pieces)


@pytest.mark.parametrize("second", [("", "2031", "2030"), ("-", "kt", "%"), ("Name", "First half", "Second half")])
def test_a_later_piece_joins_a_second_header_row_to_its_header(second):
    header = ("Port", "Cargo", "")
    continued = replace(table(header, *RECORDS[:2]), continues=True)
    first, *later = found = chunks(paged(PageKind.PAGE, [table(header, second, *RECORDS)], [continued]))
    assert first.table.all_rows[:2] == (header, second)
    assert all(f"| Cargo / {second[1]} | Cargo / {second[2]} |\n| --- " in piece.content for piece in later)
    assert {piece.table.header for piece in later} == {header}
    assert [list(row) for piece in found for row in piece.table.rows][1:] == RECORDS + RECORDS[:2]


@pytest.mark.parametrize("first", [["Oslo", "n/a", "—"], ["Oslo", "pending", "4"], ["Oslo", "", ""]])
def test_a_first_record_without_figures_is_not_repeated(first):
    found = chunks(document(table(["Port", "In", "Out"], first, *RECORDS)))
    assert sum("Oslo" in piece.content for piece in found) == 1


def test_a_piece_repeats_the_label_of_the_group_that_it_starts_in():
    labelled = table(["Port", "In", "Out"], ["2031", "", ""], *RECORDS[:100], ["2030", "", ""], *RECORDS[100:])
    merged = table(
        ["Year", "Port", "In"],
        *([{0: "2031", 100: "2030"}.get(n, ""), *row[:2]] for n, row in enumerate(RECORDS)),
    )
    for block in (labelled, merged):
        years = {}
        for piece in chunks(document(block)):
            year = next(iter(above(piece)), None)
            for row in piece.table.rows:
                year = row[0] if row[0].isdigit() else year
                years |= {cell: year for cell in row if cell.startswith("Harbour")}
        assert list(years.values()) == ["2031"] * 100 + ["2030"] * 50
