"""What a sheet holds beside plain values: declared tables, pictures in cells, comments and charts."""

import io
import zipfile

import pytest
import xlsxwriter
from PIL import Image, ImageDraw, ImageFont

from knowledge_pipeline.parsing.dispatch import parse_file
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline_tests.parsing.office.files import outline

SALES = [["No", "Region", "Phone", "Net"], ["1", "North", "13812345678", 30], ["2", "South", "13912345678", 90]]
RELATIONSHIPS = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{}</Relationships>'


@pytest.fixture
def book(tmp_path):
    return xlsxwriter.Workbook(tmp_path / "a.xlsx")


def sheet_of(book, rows, bold=()):
    sheet = book.add_worksheet()
    for number, row in enumerate(rows):
        sheet.write_row(number, 0, row, book.add_format({"bold": number in bold}))
    return sheet


def parsed(book, **options):
    if not book.fileclosed:
        book.close()
    return parse_file("a.xlsx", ParseRequest(book.filename, **options))


def picture(text):
    image, file = Image.new("RGB", (700, 160), "white"), io.BytesIO()
    ImageDraw.Draw(image).text((20, 40), text, font=ImageFont.load_default(56), fill="black")
    image.save(file, "png")
    return file


def test_a_bold_header_or_a_declared_range_parts_tables_of_words(book):
    first, second = [["Name", "Role"], ["Ada", "lead"], ["Bo", "cook"]], [["Room", "Floor"], ["Hall", "ground"]]
    sheet_of(book, first + second, bold=(0, 3))
    sheet = book.add_worksheet()
    for place, (header, *rows) in (("A1:B3", first), ("A4:B5", second), ("C1:D2", [["Key", "Text"], ["x", "y"]])):
        sheet.add_table(place, {"data": rows, "columns": [{"header": name} for name in header]})
    assert outline(parsed(book)) == [
        "# Sheet1",
        first,
        second,
        "# Sheet2",
        first,
        second,
        [["Key", "Text"], ["x", "y"]],
    ]


def test_a_row_in_the_colour_of_the_header_begins_a_table_and_a_stripe_does_not(book):
    first, second = (
        [["Name", "Role"], ["Ada", "lead"], ["Bo", "cook"], ["Cy", "clerk"]],
        [["Room", "Floor"], ["Hall", "ground"]],
    )
    sheet = book.add_worksheet()
    for number, (row, colour) in enumerate(zip(first + second, ("blue", "", "gray", "", "blue", ""), strict=True)):
        sheet.write_row(number, 0, row, book.add_format({"bg_color": colour} if colour else {}))
    assert outline(parsed(book))[1:] == [first, second]


def test_a_picture_in_a_cell_gives_that_cell_its_description_and_words(book):
    sheet = sheet_of(book, [["Item", "Plate"], ["Pump"], ["Valve"], ["Seal"]])
    for row, text, more in ((1, "Solid brass body", {}), (2, "Solid steel body", {"description": "Type plate"})):
        sheet.embed_image(row, 1, "a.png", {"image_data": picture(text), **more})
    sheet.write_formula(3, 1, "=1/0", None, "#DIV/0!")
    cells = [[row[1] for row in outline(parsed(book, ocr=ocr))[1][1:]] for ocr in (True, False)]
    assert cells == [["Solid brass body", "Type plate\nSolid steel body", "#DIV/0!"], ["", "Type plate", "#DIV/0!"]]
    assert parsed(book).figure_pages == (1,)


def test_a_picture_that_lies_over_one_row_names_that_row(book):
    sheet = sheet_of(book, [["Item", "Plate", "Stock"], ["Pump", "", 4], ["Valve", "", 9]])
    sheet.set_row(2, 130)
    sheet.insert_image(2, 1, "a.png", {"image_data": picture("Solid brass body"), "description": "Type plate"})
    sheet.insert_image(0, 5, "b.png", {"image_data": picture("Site plan"), "description": "The yard"})
    assert outline(parsed(book))[2:] == ["The yard", "Picture (Valve, Plate): Type plate"]


def test_a_formula_of_wps_stands_for_its_picture(book):
    sheet = sheet_of(book, [["Item", "Plate"], ["Pump"], ["Valve"], ["Seal"]])
    for row, name, result in ((1, "A", '=DISPIMG("ID_A",1)'), (2, "A", "#NAME?"), (3, "LOST", "#NAME?")):
        sheet.write_formula(row, 1, f'=_xlfn.DISPIMG("ID_{name}",1)', None, result)
    book.close()
    with zipfile.ZipFile(book.filename) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    link = b'<Relationship Id="w" Type="http://www.wps.cn/officeDocument/2020/cellImage" Target="cellimages.xml"/></R'
    parts["xl/_rels/workbook.xml.rels"] = parts["xl/_rels/workbook.xml.rels"].replace(b"</R", link)
    parts["xl/cellimages.xml"] = (
        '<cellImages xmlns="x"><cellImage><pic><nvPicPr><cNvPr name="ID_A" descr="铭牌"/></nvPicPr>'
        '<blipFill><blip embed="p"/></blipFill></pic></cellImage></cellImages>'
    )
    parts["xl/_rels/cellimages.xml.rels"] = RELATIONSHIPS.format('<Relationship Id="p" Type="image" Target="a.png"/>')
    with zipfile.ZipFile(book.filename, "w") as archive:
        for name, data in (parts | {"xl/a.png": picture("Solid brass body").getvalue()}).items():
            archive.writestr(name, data)
    found = parsed(book, ocr=True)
    assert [row[1] for row in outline(found)[1][1:]] == ["铭牌\nSolid brass body"] * 2 + [""]
    assert [note.code for note in found.notes] == ["pictures"]


def test_a_comment_names_its_row_and_column_but_no_hidden_cell_or_long_number(book):
    sheet = sheet_of(book, [["Sales"], ["Secret", *SALES[0]], *(["hidden", *row] for row in SALES[1:])])
    sheet.set_column(0, 0, None, None, {"hidden": True})
    for place in ("E2", "E4", "A3"):
        sheet.write_comment(place, "Ann:\nDisputed")
    assert outline(parsed(book))[2:] == [
        "Comment on E2 (Net): Ann: Disputed",
        "Comment on E4 (South, Net): Ann: Disputed",
    ]


@pytest.mark.parametrize(
    ("labels", "is_hidden", "shares"), [(True, False, ["25%", "75%"]), (False, False, []), (True, True, [])]
)
def test_a_chart_follows_the_cells_if_its_labels_add_to_them(book, labels, is_hidden, shares):
    sheet, chart = sheet_of(book, SALES), book.add_chart({"type": "pie"})
    ranges = {"categories": "=Sheet1!$B$2:$B$3", "values": "=Sheet1!$D$2:$D$3"}
    chart.add_series(ranges | ({"data_labels": {"percentage": True}} if labels else {}))
    sheet.insert_chart("F2", chart)
    sheet.set_row(2, None, None, {"hidden": is_hidden})
    assert [row[-1] for table in outline(parsed(book))[2:] for row in table[1:]] == shares
