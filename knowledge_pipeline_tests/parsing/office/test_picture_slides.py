import io

import pptx
import pymupdf
import pytest
from lxml import etree

from knowledge_pipeline.parsing.office.preview import locate_blocks
from knowledge_pipeline.parsing.pdf import ocr
from knowledge_pipeline.parsing.pdf.file import draw_page
from knowledge_pipeline.parsing.render import render_page
from knowledge_pipeline_tests.parsing.office.files import NAMESPACES, outline, parse, saved
from knowledge_pipeline_tests.parsing.pdf.sheets import ink_of

pytestmark = pytest.mark.slow

TITLE_ONLY, BLANK = 5, 6


def picture(*lines):
    page = pymupdf.open().new_page(width=240, height=180)
    for number, line in enumerate(lines):
        page.insert_text((20, 50 + 90 * number), line, fontsize=12)
    content = io.BytesIO()
    draw_page(page, 600).save(content, "PNG")
    return content


def slide_of(deck, layout=BLANK):
    return deck.slides.add_slide(deck.slide_layouts[layout])


def as_background(slide, content):
    _, link = slide.part.get_or_add_image_part(content)
    fill = f'<bgPr><a:blipFill><a:blip r:embed="{link}"/></a:blipFill></bgPr>'
    slide.element.cSld.insert(0, etree.fromstring(f'<bg xmlns="{slide.element.nsmap["p"]}" {NAMESPACES}>{fill}</bg>'))


def test_a_slide_that_is_only_a_picture_is_read_as_it_shows(tmp_path):
    deck = pptx.Presentation()
    across, down = deck.slide_width, deck.slide_height
    as_background(slide_of(deck), picture("Pilots board at the buoy"))
    shapes = slide_of(deck).shapes.add_group_shape().shapes
    cropped = shapes.add_picture(picture("Cropped away", "Tugs wait inside"), 0, down // 2, across, down // 2)
    cropped.crop_top = 0.5
    parsed = parse(tmp_path, "a.pptx", saved(deck), ocr=True)
    found = [(block.text, block.ocr, block.boxes[0].page) for block in parsed.blocks()]
    assert found == [("Pilots board at the buoy", True, 1), ("Tugs wait inside", True, 2)]
    assert (parsed.scan_pages, parsed.unread_pages, parsed.is_scanned, parsed.notes) == ((1, 2), (), True, ())

    boxes = parsed.pages[1].blocks[0].boxes
    assert boxes[0].bbox == pytest.approx(ink_of(render_page(tmp_path / "original", "a.pptx", 2)), abs=0.04)
    assert boxes[0].bbox[1] == pytest.approx(130 / 180, abs=0.04)
    preview = pymupdf.open()
    for _ in parsed.pages:
        preview.new_page()
    assert locate_blocks(parsed, preview.tobytes())[1].boxes == boxes


def test_without_ocr_such_a_slide_is_an_unread_page_that_keeps_its_title(tmp_path):
    deck = pptx.Presentation()
    slide = slide_of(deck, TITLE_ONLY)
    slide.shapes.title.text = "Approach"
    slide.shapes.add_picture(picture("Tugs wait inside"), 0, 0, deck.slide_width, deck.slide_height)
    parsed = parse(tmp_path, "a.pptx", saved(deck))
    assert (outline(parsed), parsed.scan_pages, parsed.unread_pages) == (["# Approach"], (1,), (1,))


def test_a_large_picture_beside_a_little_text_is_read_and_the_slide_is_no_scan(tmp_path):
    deck = pptx.Presentation()
    slide = slide_of(deck, TITLE_ONLY)
    slide.shapes.title.text = "Fleet"
    slide.shapes.add_picture(picture("Tugs wait inside"), deck.slide_width // 2, 0, deck.slide_width // 2)
    parsed = parse(tmp_path, "a.pptx", saved(deck), ocr=True)
    assert [(block.text, block.ocr) for block in parsed.blocks()] == [("Fleet", False), ("Tugs wait inside", True)]
    assert parsed.pages[0].blocks[1].boxes[0].bbox[0] == 0.5
    assert (parsed.scan_pages, parsed.notes) == ((), ())
    assert outline(parse(tmp_path, "a.pptx", saved(deck), ocr=False)) == ["# Fleet"]


def test_a_logo_an_icon_or_a_backdrop_costs_no_ocr(tmp_path, monkeypatch):
    monkeypatch.delattr(ocr, "find_lines")
    deck = pptx.Presentation()
    slide_of(deck).shapes.add_picture(picture("Logo"), 0, 0, deck.slide_width // 8)
    illustrated, backed = slide_of(deck, TITLE_ONLY), slide_of(deck, TITLE_ONLY)
    illustrated.shapes.title.text, backed.shapes.title.text = "Fleet", "Thanks"
    illustrated.shapes.add_picture(picture("Tug"), 0, 0, deck.slide_width // 7)
    as_background(backed, picture("Waves"))
    parsed = parse(tmp_path, "a.pptx", saved(deck), ocr=True)
    assert (outline(parsed), parsed.scan_pages) == (["# Fleet", "# Thanks"], ())
