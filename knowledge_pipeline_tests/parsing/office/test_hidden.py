"""What an author hid is left out with a note, unless the library sets `include_hidden`."""

import pptx
import pytest
from openpyxl.comments import Comment
from openpyxl.worksheet.table import Table

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.office.files import outline, para, parse, run, saved, word_file, workbook

PRICES = [["Item", "Cost", "Price"], ["Rope", "4", "9"], ["Buoy", "7", "12"], ["Oar", "5", "8"]]


def deck_with(hide):
    deck = pptx.Presentation()
    for text in ("Launch in March", "Launch in June"):
        slide = deck.slides.add_slide(deck.slide_layouts[6])
        slide.shapes.add_textbox(0, 0, 99, 99).text = text
    hide(deck.slides[0])
    return saved(deck)


def book_with(hide):
    book = workbook([["Plan", "Old plan"], ["Launch in June", "Undecided"]])
    hide(book)
    return saved(book)


def hidden_sheet(state):
    def hide(book):
        book.create_sheet("Old").append(["Launch in March"])
        book["Old"].sheet_state = state

    return hide


def hidden_column(book):
    book.active["B2"] = "Launch in March"
    book.active["B2"].comment = Comment("Early March", "Ann")
    book.active.column_dimensions["B"].hidden = True


def hidden_row(book):
    book.active.append(["Launch in March"])
    book.active.row_dimensions[3].hidden = True


def hidden_slide(slide):
    slide.element.set("show", "0")
    slide.notes_slide.notes_text_frame.text = "Early March"


FILES = {
    "slide.pptx": lambda: deck_with(hidden_slide),
    "shape.pptx": lambda: deck_with(lambda slide: slide.shapes[0].element.nvSpPr.cNvPr.set("hidden", "1")),
    "sheet.xlsx": lambda: book_with(hidden_sheet("hidden")),
    "very-hidden.xlsx": lambda: book_with(hidden_sheet("veryHidden")),
    "column.xlsx": lambda: book_with(hidden_column),
    "row.xlsx": lambda: book_with(hidden_row),
    "text.docx": lambda: word_file(para("Launch in June") + para(run("Launch in March", "<w:vanish/>"))),
    "page.html": lambda: "<p>Launch in June</p><p hidden>Launch in March</p>",
}


@pytest.mark.parametrize("name", FILES)
def test_hidden_content_is_left_out_with_a_note_unless_it_is_asked_for(tmp_path, name):
    parsed = parse(tmp_path, name, FILES[name]())
    assert "Launch in June" in str(outline(parsed))
    assert "March" not in str(outline(parsed))
    assert ["include_hidden=true" in note.message for note in parsed.notes] == [True]
    whole = parse(tmp_path, name, FILES[name](), include_hidden=True)
    assert "Launch in March" in str(outline(whole))
    assert (whole.notes, len(whole.pages)) == ((), len(parsed.pages))


def filtered(sheet):
    sheet.auto_filter.ref = "A1:C4"
    sheet.row_dimensions[3].hidden = True


def filtered_table(sheet):
    sheet.add_table(Table(displayName="Prices", ref="A1:C4"))
    sheet.row_dimensions[3].hidden = True


def advanced_filter(sheet):
    sheet.sheet_properties.filterMode = True
    sheet.row_dimensions[3].hidden = True


def collapsed(sheet):
    sheet.row_dimensions.group(2, 3, hidden=True)
    sheet.column_dimensions.group("B", "B", hidden=True)


@pytest.mark.parametrize("hide", [filtered, filtered_table, advanced_filter, collapsed])
def test_what_a_filter_or_a_collapsed_group_hides_is_data(tmp_path, hide):
    book = workbook(PRICES)
    hide(book.active)
    parsed = parse(tmp_path, "a.xlsx", saved(book))
    assert (outline(parsed), parsed.notes) == (["# Sheet", PRICES], ())


def test_a_table_closes_over_hidden_lines_and_keeps_a_merged_cell_that_partly_shows(tmp_path):
    book = workbook([*PRICES, ["Net", "On request"]], merges=["B5:C5"])
    book.active.column_dimensions["B"].hidden = book.active.row_dimensions[3].hidden = True
    rows = [["Item", "Price"], ["Rope", "9"], ["Oar", "8"], ["Net", "On request"]]
    assert outline(parse(tmp_path, "a.xlsx", saved(book))) == ["# Sheet", rows]


def test_a_file_that_shows_nothing_names_the_setting(tmp_path):
    with pytest.raises(IngestError, match="include_hidden=true"):
        parse(tmp_path, "a.docx", word_file(para(run("Draft", "<w:vanish/>"))))
