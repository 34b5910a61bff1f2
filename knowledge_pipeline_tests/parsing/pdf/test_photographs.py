import cv2
import numpy as np
import pymupdf
import pytest
from PIL import Image, ImageChops

from knowledge_pipeline.parsing.pdf.file import draw_page
from knowledge_pipeline.parsing.pdf.ocr.stamps import without_stamps
from knowledge_pipeline_tests.parsing.pdf.sheets import grids, parse_path, table, texts, write

pytestmark = pytest.mark.slow

ROWS = [["Grain", "Bin", "Tonnes"], ["Barley", "North", "120"], ["Spelt", "East", "35"], ["Rye", "South", "64"]]
TERMS = ["Payment of 4,180.00 is due by 30 April to the", "account named below, with no deduction."]


def _sheet():
    return pymupdf.open().new_page(width=420, height=150)


def _read(picture, tmp_path):
    picture.save(path := tmp_path / "photo.jpg", quality=85)
    return parse_path(path, ocr=True)


@pytest.mark.parametrize(
    ("corners", "ruled"),
    [([(40, 10), (950, 110), (960, 380), (30, 480)], False), ([(170, 40), (830, 10), (990, 430), (20, 490)], True)],
)
def test_a_table_photographed_at_a_slant_keeps_its_rows_and_its_boxes(tmp_path, corners, ruled):
    table(page := _sheet(), ROWS, x=30, y=35, ruled=ruled)
    flat = draw_page(page, 1000)
    slant = cv2.getPerspectiveTransform(
        np.float32([(0, 0), (1, 0), (1, 1), (0, 1)]) * np.float32(flat.size), np.float32(corners)
    )
    parsed = _read(
        Image.fromarray(cv2.warpPerspective(np.asarray(flat), slant, (1000, 500), borderValue=(70, 60, 50))), tmp_path
    )
    assert grids(parsed) == [ROWS]
    [[(x, y)]] = cv2.perspectiveTransform(np.float32([[(279, 105)]]) * 1000 / 420, slant) / (1000, 500)
    x0, y0, x1, y1 = next(parsed.blocks()).boxes[-1].bbox
    assert (x0 < x < x1, y0 < y < y1) == (True, True)


@pytest.mark.parametrize("colour", [(0.85, 0.15, 0.2), (0.2, 0.25, 0.8)])
def test_the_text_under_a_stamp_is_read_and_so_is_the_stamp(tmp_path, colour):
    write(page := _sheet(), TERMS, x=30, y=70)
    tilt = (pymupdf.Point(170, 70), pymupdf.Matrix(12))
    (stamp := _sheet()).insert_text((125, 84), "PAID", fontsize=36, fontname="hebo", color=colour, morph=tilt)
    stamp.draw_rect((112, 48, 222, 94), color=colour, width=2, morph=tilt)
    stamped = ImageChops.multiply(draw_page(page, 1000), draw_page(stamp, 1000))
    read = [text.replace(" ", "") for text in texts(_read(stamped, tmp_path))]
    assert read == ["".join(TERMS).replace(" ", ""), "PAID"]


def test_colour_that_crosses_no_text_stays_on_the_page():
    write(page := _sheet(), TERMS, x=30, y=120)
    page.insert_text((30, 60), "Final notice", fontsize=30, color=(0.9, 0, 0))
    picture = draw_page(page, 1000)
    assert without_stamps(picture) == (picture, [])


def test_a_scanned_tables_header_may_be_white_on_black(tmp_path):
    (page := _sheet()).draw_rect((30, 35, 390, 55), fill=0)
    for column, name in enumerate(ROWS[0]):
        page.insert_text((34 + 120 * column, 48), name, fontsize=9, fontname="hebo", color=1)
    table(page, ROWS[1:], x=30, y=55)
    assert grids(_read(draw_page(page, 1000), tmp_path)) == [ROWS]


@pytest.mark.parametrize("known", [[], ["The library is closed on Mondays."]])
def test_a_page_in_a_script_that_ocr_lacks_is_unread_and_gives_no_scraps(tmp_path, known):
    (page := _sheet()).insert_htmlbox((30, 20, 390, 80), "Библиотека закрыта по понедельникам. " * 3)
    write(page, known, x=30, y=120)
    parsed = _read(draw_page(page, 1000), tmp_path)
    assert (texts(parsed), parsed.unread_pages, parsed.notes[0].code) == (known, (1,), "illegible")


def test_a_label_that_runs_upwards_beside_level_text_is_read(tmp_path):
    write(page := _sheet(), TERMS, x=60, y=70)
    page.insert_text((30, 130), "Tonnes landed", fontsize=12, rotate=90)
    assert "Tonnes landed" in " ".join(texts(_read(draw_page(page, 1000), tmp_path)))
