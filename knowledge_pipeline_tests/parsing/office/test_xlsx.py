from datetime import date

import pytest
from openpyxl.chart import BarChart, Reference
from openpyxl.comments import Comment
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.office.files import edited, outline, parse, saved, workbook

SHEET = "xl/worksheets/sheet1.xml"
STOCK = [["Part", "Count"], ["Valve", "3"], ["Seal", "12"]]


@pytest.fixture
def read(tmp_path):
    """The blocks after the first sheet's name."""
    return lambda book: outline(parse(tmp_path, "a.xlsx", book if isinstance(book, bytes) else saved(book)))[1:]


def test_each_sheet_is_a_page_under_its_name(tmp_path):
    book = workbook(STOCK)
    book.create_sheet("Empty")
    old = book.create_sheet("Old")
    old.append(["Kept for audit"])
    parsed = parse(tmp_path, "a.xlsx", saved(book))
    assert outline(parsed) == ["# Sheet", STOCK, "# Old", "Kept for audit"]
    assert [len(page.blocks) for page in parsed.pages] == [2, 0, 2]


@pytest.mark.parametrize("dates", ["1900", "1904", "iso"])
def test_values_read_as_the_sheet_shows_them(read, dates):
    book = workbook([list("abcde"), [0, False, 0.075, date(2023, 3, 15), "#N/A"]])
    book.active["C2"].number_format = "0.0%"
    book.active["D2"].number_format = "mm-dd-yy"  # saved as the built-in short date
    book.iso_dates = dates == "iso"
    if dates == "1904":
        book.epoch = CALENDAR_MAC_1904
    assert read(book)[0][1] == ["0", "FALSE", "7.5%", "2023-03-15", "#N/A"]


def test_a_formula_gives_its_saved_result_and_without_one_the_workbook_is_partial(tmp_path, read):
    data = saved(workbook([*STOCK, ["Total", "=3+12"]]))
    assert [note.code for note in parse(tmp_path, "a.xlsx", data).notes] == ["partial"]
    assert read(edited(data, SHEET, "<v></v>", "<v>15</v>"))[0][-1] == ["Total", "15"]


def test_merged_headers_name_each_column_and_merged_labels_each_row(read):
    rows = [["Yields"], ["Farm", "Tonnes"], [None, 2023, 2024], ["Hill", 1, 2], [None, 3, 4], ["Vale", "shut"]]
    assert read(workbook(rows, ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "B6:C6"])) == [
        "Yields",
        [["Farm", "Tonnes / 2023", "Tonnes / 2024"], ["Hill", "1", "2"], ["Hill", "3", "4"], ["Vale", "shut", ""]],
    ]


def test_the_declared_range_and_missing_references_do_not_matter(read):
    data = edited(saved(workbook(STOCK)), SHEET, 'ref="A1:B3"', 'ref="A1"')
    assert read(edited(edited(data, SHEET, ' r="B2"', ""), SHEET, ' r="3"', "")) == [STOCK]


def test_a_far_away_cell_and_a_huge_merged_range_cost_nothing(tmp_path):
    book = workbook(STOCK)
    book.active["XFD1048576"] = "stray"
    merge = '</sheetData><mergeCells><mergeCell ref="B3:XFC1048000"/></mergeCells>'
    data = edited(saved(book), SHEET, "</sheetData>", merge)
    assert outline(parse(tmp_path, "a.xlsx", data, max_cells=10)) == ["# Sheet", STOCK, "stray"]


def test_comments_footers_and_chart_sheets_are_read(read):
    book = workbook(STOCK)
    book.active["B2"].comment = Comment("Recount", "Ada")
    book.active.oddFooter.left.text = "R&&D only"
    book.active.oddFooter.right.text = "Page &P"
    chart = BarChart()
    chart.title = "Stock by part"
    chart.add_data(Reference(book.active, 2, 1, 2, 3))
    book.create_chartsheet("Plot").add_chart(chart)
    assert read(book) == [STOCK, "Comment on B2 (Valve, Count): Recount", "R&D only", "# Plot", "Stock by part"]


def with_unknown_compression(data):
    entry = data.rindex(b"PK\1\2", 0, data.rindex(SHEET.encode()))
    return data[: entry + 10] + b"\x63" + data[entry + 11 :]


@pytest.mark.parametrize("damage", [lambda data: edited(data, SHEET, "</worksheet>", ""), with_unknown_compression])
def test_a_damaged_sheet_makes_the_workbook_partial(tmp_path, damage):
    book = workbook(STOCK)
    book.copy_worksheet(book.active)
    parsed = parse(tmp_path, "a.xlsx", damage(saved(book)))
    assert outline(parsed) == ["# Sheet Copy", STOCK]
    assert [str(note) for note in parsed.notes] == ["partial: sheet 1 is missing or corrupt, and was left out"]


@pytest.mark.parametrize("limit", [{"max_cells": 11}, {"max_pages": 1}])
def test_limits_count_the_whole_workbook(tmp_path, limit):
    book = workbook(STOCK)
    book.copy_worksheet(book.active)
    with pytest.raises(IngestError, match=f"KP_{next(iter(limit)).upper()}"):
        parse(tmp_path, "a.xlsx", saved(book), **limit)
