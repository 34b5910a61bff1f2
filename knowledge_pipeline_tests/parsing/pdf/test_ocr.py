import io

import pymupdf
import pytest
from PIL import Image

from knowledge_pipeline import parse
from knowledge_pipeline.parsing.pdf import ocr
from knowledge_pipeline.parsing.pdf.file import draw_page
from knowledge_pipeline_tests.parsing.pdf.sheets import (
    PROSE,
    Pdf,
    grids,
    ink_of,
    parse_path,
    picture,
    table,
    texts,
    write,
)

pytestmark = pytest.mark.slow


def _scan(lines):
    page = pymupdf.open().new_page(width=300, height=90)
    write(page, lines, x=20, y=25)
    return draw_page(page, 600)


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_a_picture_is_read_whichever_way_up_with_its_box_as_shown(tmp_path, angle):
    scan = _scan(["差旅住宿标准按照城市分为三", "档，由财务部每年公布。"]).rotate(angle, expand=True)
    scan.save(path := tmp_path / "scan.png")
    parsed = parse_path(path, ocr=True)
    (block,) = parsed.blocks()
    assert block.text.startswith("差旅住宿标准按照城市分为三档")
    assert (block.ocr, parsed.scan_pages) == (True, (1,))
    assert block.boxes[0].bbox == pytest.approx(ink_of(scan), abs=0.04)


def test_only_the_scan_pages_of_a_pdf_are_read_and_only_once(tmp_path, monkeypatch):
    pdf, content = Pdf(tmp_path), io.BytesIO()
    write(pdf.page(), "Typed page")
    _scan("Pilots board at the outer buoy").save(content, "PNG")
    page = pdf.document.new_page(width=300, height=90)
    page.insert_image(page.rect, stream=content.getvalue())
    page.set_rotation(90)
    unread = pdf.parse()
    parsed = pdf.parse(ocr=True, layouts=unread.layouts)
    assert texts(unread) == ["Typed page"]
    assert [(b.text, b.ocr, b.boxes[0].page) for b in parsed.blocks()] == [
        ("Typed page", False, 1),
        ("Pilots board at the outer buoy", True, 2),
    ]
    assert (parsed.scan_pages, parsed.is_scanned) == ((2,), False)
    monkeypatch.delattr(ocr, "read_picture")
    assert pdf.parse(ocr=True, layouts=parsed.layouts) == parsed


def test_a_picture_with_no_text_is_still_a_scan_page(tmp_path):
    Image.new("RGB", (3, 500), "teal").save(path := tmp_path / "strip.png")
    parsed = parse_path(path, ocr=True)
    assert (parsed.scan_pages, parsed.unread_pages, texts(parsed)) == ((1,), (1,), [])


def test_typed_text_on_a_scan_page_is_kept_exactly_and_once(tmp_path):
    pdf, content = Pdf(tmp_path), io.BytesIO()
    _scan(["", "", "Pilots board at the outer buoy"]).save(content, "PNG")
    page = pdf.document.new_page(width=300, height=90)
    page.insert_image(page.rect, stream=content.getvalue())
    page.insert_text((20, 25), "Ref Il1|O0-lI", fontsize=10)
    assert texts(pdf.parse(ocr=True)) == ["Ref Il1|O0-lI", "Pilots board at the outer buoy"]


def test_a_scan_is_read_with_no_setting_and_is_listed_as_unread_without_ocr(tmp_path):
    _scan("Pilots board at the outer buoy").save(path := tmp_path / "scan.png")
    result = parse(path)
    assert ([chunk.content for chunk in result.chunks], result.unread_pages) == (["Pilots board at the outer buoy"], ())
    result = parse(path, settings={"ocr": False})
    assert (result.chunks, result.unread_pages) == ((), (1,))


def test_pages_with_a_text_layer_never_reach_ocr(tmp_path, monkeypatch):
    monkeypatch.delattr(ocr, "read_picture")
    pdf = Pdf(tmp_path)
    write(pdf.page(), "Typed page")
    pdf.page()
    parsed = pdf.parse(ocr=True)
    assert (texts(parsed), parsed.unread_pages) == (["Typed page"], ())


def _slide(pdf, lines, picture_width):
    content = io.BytesIO()
    _scan("Pilots board at the outer buoy").save(content, "PNG")
    page = pdf.document.new_page(width=400, height=240)
    write(page, lines, x=20, y=50, size=8, step=9)
    page.insert_image((20, 120, 20 + picture_width, 120 + 0.3 * picture_width), stream=content.getvalue())
    return page


@pytest.mark.parametrize("rotation", [0, 90])
def test_a_large_picture_beside_a_little_typed_text_is_read(tmp_path, rotation):
    pdf = Pdf(tmp_path)
    _slide(pdf, "Approach 0O1l", 340).set_rotation(rotation)
    unread = pdf.parse(ocr=False)
    parsed = pdf.parse(ocr=True, layouts=unread.layouts)
    typed, read = parsed.blocks()
    assert (typed,) == tuple(unread.blocks())
    assert (read.text, read.ocr, parsed.scan_pages) == ("Pilots board at the outer buoy", True, ())


def test_an_icon_a_letterhead_or_a_backdrop_costs_no_ocr(tmp_path, monkeypatch):
    monkeypatch.delattr(ocr, "find_lines")
    pdf = Pdf(tmp_path)
    _slide(pdf, "Approach", 40)
    write(letter := pdf.page(), [PROSE] * 6)
    letter.insert_image((50, 10, 550, 80), pixmap=pdf.document[0].get_pixmap(), keep_proportion=False)
    picture(backed := pdf.page())
    write(backed, [PROSE] * 6)
    parsed = pdf.parse(ocr=True)
    assert (len(texts(parsed)), parsed.notes, parsed.figure_pages) == (3, (), ())


def test_a_picture_among_text_is_read_in_its_place_once_and_is_noted_without_ocr(tmp_path, monkeypatch):
    pdf, content = Pdf(tmp_path), io.BytesIO()
    _scan("The footbridge is closed").save(content, "PNG")
    for name in ("East", "West"):
        write(page := pdf.page(), [f"{name} bank. {PROSE}", *[PROSE] * 5], size=9)
        page.insert_image((72, 260, 372, 350), stream=content.getvalue())
        write(page, "We will ask for a date.", y=400, size=9)
    found = []
    monkeypatch.setattr(ocr, "_find_lines", lambda *given, find=ocr._find_lines: found.append(1) or find(*given))
    *_, figure, after = pdf.parse(ocr=True).pages[1].blocks
    assert (figure.kind, figure.text, after.text) == ("figure", "The footbridge is closed", "We will ask for a date.")
    assert figure.boxes[0].bbox == pytest.approx((72 / 595, 260 / 842, 372 / 595, 350 / 842), abs=0.001)
    assert len(found) == 1
    assert list(map(str, pdf.parse(ocr=False).notes)) == [
        "pictures: text inside pictures is not read with ocr=false (pages: 1, 2)"
    ]


@pytest.mark.parametrize(("ruled", "angle"), [(True, 1.2), (False, 0), (True, 90)])
def test_a_scanned_table_has_its_header_rows_and_cell_boxes(tmp_path, ruled, angle):
    rows = [["Grain", "Bin", "Tonnes"], ["Barley", "North", "120"], ["Spelt", "East", "35"], ["Rye", "South", "64"]]
    table(page := pymupdf.open().new_page(width=420, height=130), rows, x=30, y=25, ruled=ruled)
    draw_page(page, 1000).rotate(angle, Image.Resampling.BICUBIC, True, fillcolor="white").save(tmp_path / "a.png")
    parsed = parse_path(tmp_path / "a.png", ocr=True)
    [block] = parsed.blocks()
    assert (grids(parsed), block.ocr, len(block.boxes)) == ([rows], True, 12)
    assert block.boxes[0].bbox[:2] == pytest.approx((0.22, 0.86) if angle == 90 else (0.08, 0.24), abs=0.04)


def test_words_in_a_font_with_no_unicode_map_are_read_or_noted(tmp_path):
    pdf = Pdf(tmp_path)
    write(page := pdf.page(), [PROSE] * 2, size=9)
    xref = page.insert_font("odd", fontbuffer=pymupdf.Font("tiro").buffer)
    write(page, "Heat it to ninety degrees", y=200, font="odd")
    pdf.document.xref_set_key(xref, "ToUnicode", "null")
    pdf.document.subset_fonts()
    assert [note.code for note in pdf.parse(ocr=False).notes] == ["unmapped_font"]
    parsed = pdf.parse(ocr=True)
    assert (texts(parsed)[1], parsed.notes) == ("Heat it to ninety degrees", ())


def test_a_line_that_is_drawn_as_a_narrow_picture_is_read(tmp_path):
    source, pdf = pymupdf.open(), Pdf(tmp_path)
    write(line := source.new_page(width=330, height=18), "Most members back the new berths", x=4, y=14, size=15)
    (page := pdf.page()).insert_image((72, 110, 402, 128), pixmap=line.get_pixmap(dpi=200))
    write(page, [PROSE] * 6, size=9)
    assert texts(pdf.parse(ocr=True))[0] == "Most members back the new berths"
