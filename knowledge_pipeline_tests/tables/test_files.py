"""Sums over tables as programs save them: with merged cells, and with numbers that a format rounds."""

import io

import docx
import pptx
import pymupdf
import pytest
import xlsxwriter
from pydantic_core import to_json, to_jsonable_python

from knowledge_pipeline.api.tables import frames_of
from knowledge_pipeline.chunking.whole_tables import whole_tables
from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.quality import mask_document
from knowledge_pipeline.store.rows import adapter
from knowledge_pipeline.tables.query import run
from knowledge_pipeline.tables.records import TableQuery
from knowledge_pipeline.tables.sheet import Sheet
from knowledge_pipeline_tests.installation import put, rows

# The freight of rows 1 to 3 is one cell. The next two cells are equal, but not merged.
ORDERS = [("Item", "Qty", "Freight"), ("Bolt", "1", "70"), ("Nut", "2", ""), ("Pin", "4", "")]
ORDERS += [("Cog", "8", "15"), ("Rod", "9", "15")]


def workbook(rows, code="General", merge=None):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet, style = book.add_worksheet(), book.add_format({"num_format": code})
        if merge:
            sheet.merge_range(merge, "")
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row, style)
    return file.getvalue()


def write_xlsx(path):
    path.write_bytes(workbook(ORDERS, merge="C2:C4"))


def write_html(path):
    cells = ("".join(f"<td rowspan={1 + 2 * (cell == '70')}>{cell}" for cell in row if cell) for row in ORDERS)
    path.write_text(f"<table><tr>{'<tr>'.join(cells)}</table>")


def fill(table):
    table.cell(1, 2).merge(table.cell(3, 2))
    for number, row in enumerate(ORDERS):
        for column, text in enumerate(filter(None, row)):
            table.cell(number, column).text = text


def write_docx(path):
    fill((document := docx.Document()).add_table(6, 3))
    document.save(path)


def write_pptx(path):
    deck = pptx.Presentation()
    fill(deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_table(6, 3, 0, 0, 10**6, 10**6).table)
    deck.save(path)


def write_pdf(path):
    page = (pdf := pymupdf.open()).new_page()
    for number, row in enumerate(ORDERS):
        for column, text in enumerate(filter(None, row)):
            x, y = 100 + 100 * column, 100 + 20 * number
            page.draw_rect((x, y, x + 100, y + (60 if text == "70" else 20)))
            page.insert_text((x + 5, y + 14), text)
    pdf.save(path)


def ask(parsed, **query):
    return run(Sheet(whole_tables(parsed)[0]), TableQuery(**query))


def parsed_sheet(folder, rows, code):
    (folder / "a").write_bytes(workbook(rows, code))
    return parse_file("a.xlsx", ParseRequest(folder / "a"))


@pytest.mark.parametrize("write", [write_xlsx, write_html, write_docx, write_pptx, write_pdf])
def test_a_figure_that_is_merged_down_counts_once(tmp_path, write):
    write(path := tmp_path / write.__name__.replace("_", "."))
    parsed = parse_file(path.name, ParseRequest(path))
    assert ask(parsed, sum="Freight").rows == [{"sum(Freight)": 100, "count": 5}]
    assert ask(parsed, where="Item in Nut,Pin", sum="Freight").rows[0]["sum(Freight)"] == 70
    assert ask(parsed, where="Freight>20", sum="Qty").rows[0]["sum(Qty)"] == 7
    assert "must not be added: rows 2-3" in ask(parsed, group_by="Item", sum="Freight").notes[0]
    assert frames_of(parsed)[0]["Freight"].sum() == 100


@pytest.mark.parametrize(
    ("code", "numbers", "total"),
    [
        ("0", [1.4] * 10, 14),
        ("¥#,##0", [0.4, 1000.4], 1000.8),
        ("0%", [0.124, 0.004], 0.128),
        ('0.0"%"', [12.44, 0.04], 0.1248),
        ("#,##0,", [1_400, 2_400, 300], 4.1),
        (r'0\.0,"万"', [123_456, 10_000], 133_456),
        ("0.00;[Red]0.00", [5, -2], 3),
        ('#,##0;(#,##0);"-"', [0, -1.4, 3], 1.6),
        ("# ?/?", [1.5, 2, 3], 6.5),
    ],
)
def test_a_spreadsheet_is_summed_by_its_numbers_and_not_by_their_rounding(tmp_path, code, numbers, total):
    parsed = parsed_sheet(tmp_path, [("Item", "Net"), *(("a", number) for number in numbers)], code)
    stored = adapter(ParsedDocument).validate_json(to_json(parsed))
    assert ask(stored, sum="Net").rows[0]["sum(Net)"] == total


def test_only_rounded_numbers_are_stored_and_pages_stored_without_them_still_answer(tmp_path):
    parsed = parsed_sheet(tmp_path, [("Item", "Qty", "Net"), ("a", 1200, 1.4), ("b", -3, 2)], "#,##0")
    assert parsed.pages[0].blocks[1].exact == ((), (), (1.4, None))
    earlier = to_jsonable_python(parsed)
    del earlier["pages"][0]["blocks"][1]["exact"], earlier["pages"][0]["blocks"][1]["merged"]
    assert ask(adapter(ParsedDocument).validate_python(earlier), sum="Net").rows[0]["sum(Net)"] == 3


@pytest.mark.parametrize(("name", "code"), [("Phone", "0.0E+00"), ("Value", "0.0E+00"), ("Phone", "#,##0,,")])
def test_a_mask_hides_the_number_behind_a_rounded_cell(tmp_path, name, code):
    parsed = parsed_sheet(tmp_path, [("Who", name), ("Ann", 13812345678), ("Bo", 1.2345)], code)
    assert b"13812345678" in to_json(parsed)
    assert b"13812345678" not in to_json(masked := mask_document(parsed))
    assert b"1.2345" in to_json(masked)


def test_a_library_names_the_encoding_of_files_in_doubt(store, quick_library):
    german = "Monat;Umsatz\nJan;1,50\nMärz;2,25\n".encode("cp1252")
    put(store, {"refused.csv": german})
    assert "encoding=windows-1252" in quick_library.documents()[0].error.message
    with pytest.raises(UsageError, match="no text encoding"):
        quick_library.configure(encoding="zip")
    quick_library.configure(encoding="windows-1252")
    put(
        store,
        {
            "refused.csv": german,
            "utf8.csv": "Monat;Umsatz\nMärz;3\n",
            "gbk.csv": "Monat,Umsatz\n三月份,4\n".encode("gbk"),
        },
    )
    for name, month, total in (("refused.csv", "März", 2.25), ("utf8.csv", "März", 3), ("gbk.csv", "三月份", 4)):
        assert quick_library.table(name, where=f"Monat={month}", sum="Umsatz").rows[0]["sum(Umsatz)"] == total


def test_signs_in_columns_of_their_own_belong_to_their_figures(tmp_path):
    statement = "<tr><th><th colspan=3>2026<tr><td>Cash<td>$<td>1,204<td><tr><td>Allowance<td><td>(120<td>)"
    named = "<tr><th>Item<th>Currency<th>Net<tr><td>Cash<td>$<td>5"
    (tmp_path / "a").write_text(f"<table>{statement}</table><table>{named}</table>")
    first, second = (block.table for block in parse_file("a.html", ParseRequest(tmp_path / "a")).blocks())
    assert first.all_rows == (("", "2026"), ("Cash", "$1,204"), ("Allowance", "(120)"))
    assert second.rows == (("Cash", "$", "5"),)


def test_a_sum_over_pages_from_an_earlier_parser_says_so(store, quick_library):
    put(store, {"a.csv": "Item,Net\na,1\nb,5"})
    assert quick_library.table("a.csv", sum="Net").notes == []
    rows(store, """UPDATE kp.documents SET recipe = recipe || '{"CSV parser": 1}' RETURNING id""")
    answer = quick_library.table("a.csv", sum="Net")
    assert (answer.rows[0]["sum(Net)"], "kp backfill" in answer.notes[0]) == (6, True)
