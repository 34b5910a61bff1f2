import pymupdf
import pytest

from knowledge_pipeline.parsing.pdf.phrases import spelled
from knowledge_pipeline.parsing.pdf.spelling import unwrapped
from knowledge_pipeline.parsing.pdf.words import Face, Run, words_of
from knowledge_pipeline_tests.parsing.pdf.sheets import PROSE, flow, texts, write


def test_a_font_that_declares_a_great_height_reads_like_any_other(pdf):
    page = pdf.page()
    xref = page.insert_font("tall", fontbuffer=pymupdf.Font("tiro").buffer)
    lines = ["The pilot boards at the outer buoy and", "brings the vessel in on the flood tide,", "if the wind allows."]
    write(page, lines, font="tall")
    for number in range(xref - 8, pdf.document.xref_length()):
        if number > 0 and pdf.document.xref_get_key(number, "Type")[1] == "/FontDescriptor":
            pdf.document.xref_set_key(number, "Ascent", "3117")
            pdf.document.xref_set_key(number, "Descent", "-2463")
    [span, *_] = pymupdf.open(pdf.save())[0].get_text("dict")["blocks"][0]["lines"][0]["spans"]
    assert span["bbox"][3] - span["bbox"][1] > 5 * span["size"]
    assert texts(pdf.parse()) == [" ".join(lines)]


@pytest.mark.parametrize(("advance", "text"), [(0, "coop"), (3, "co-op")])
def test_a_soft_hyphen_shows_only_if_it_takes_room(advance, text):
    after = [(letter, 20 + advance + 5 * n, 25 + advance + 5 * n) for n, letter in enumerate("op")]
    run = Run([("c", 10, 15), ("o", 15, 20), ("\xad", 20, 23), *after], 100, 10, Face(), 0)
    assert unwrapped([spelled(words_of([run], (0, 0, 600, 800)))]) == text


@pytest.mark.parametrize(
    ("lines", "known", "text"),
    [
        (["a decision-", "maker"], "decision-makers", "a decision-maker"),
        (["by-", "products"], "by-product", "by-products"),
        (["co-", "parties"], "co-party", "co-parties"),
        (["fine\xad", "tuned"], "fine-tuning", "fine-tuned"),
        (["non-", "profits"], "nonprofit", "nonprofits"),
    ],
)
def test_a_word_at_a_line_end_is_spelt_as_its_other_forms_are(lines, known, text):
    assert unwrapped(lines, {known}) == text


@pytest.mark.parametrize("curves", [0, 4, 16])
def test_items_with_drawn_bullets_are_paragraphs(pdf, engine, curves):
    items = ["ropes that are long enough to reach the quay", "flares that are not yet past their date"]
    page = pdf.page()
    for number, item in enumerate(items):
        shape, y = page.new_shape(), 147 + 14 * number
        if not curves:
            shape.draw_rect((78, y - 2, 82, y + 2))
        point = pymupdf.Point(81.8, y)
        for _ in range(curves):
            point = shape.draw_sector((80, y), point, 360 / curves, fullSector=False)
        shape.finish(color=None, fill=0)
        shape.commit()
        write(page, item, x=90, y=150 + 14 * number)
    assert texts(pdf.parse(pdf_engine=engine)) == [f"• {item}" for item in items]


@pytest.mark.parametrize(
    "lines",
    [
        ["a. Sound the tanks and the bilges", "b. Check the lights and the horns"],
        ["a. sound the tanks and the bilges", "b. check the lights and the horns"],
        ["Berths . . . . . . . . . . . . . . . . 3", "Pilots . . . . . . . . . . . . . . . . 17"],
    ],
)
def test_lettered_items_and_entries_of_contents_are_paragraphs(pdf, lines):
    write(pdf.page(), lines)
    assert [text[:5] for text in texts(pdf.parse())] == [line[:5] for line in lines]


@pytest.mark.slow
@pytest.mark.parametrize("top", [25, 130])
def test_a_formula_that_is_drawn_is_noted_and_read_in_its_place(pdf, top):
    write(typed := pymupdf.open().new_page(), "Dues = 45 + 3 x tonnage", y=top + 62, size=12)
    drawn = pymupdf.open("pdf", pymupdf.open("svg", typed.get_svg_image().encode()).convert_to_pdf())
    flow(page := pdf.page(), PROSE * 3, (72, top, 520, top + 48))
    page.show_pdf_page(page.rect, drawn)
    write(page, "Pay on arrival.", y=top + 100, size=10)
    unread = pdf.parse()
    assert (len(texts(unread)), [note.code for note in unread.notes]) == (2, ["drawn_text"])
    assert texts(pdf.parse(ocr=True))[1].replace(" ", "").replace("×", "x") == "Dues=45+3xtonnage"


def test_a_formula_that_is_a_small_picture_is_noted_and_read(pdf):
    write(formula := pymupdf.open().new_page(width=90, height=18), "d = 45 + 3t", x=4, y=14, size=14)
    flow(page := pdf.page(), PROSE * 3, (72, 130, 520, 180))
    page.insert_image((250, 180, 340, 198), pixmap=formula.get_pixmap(dpi=200))
    write(page, PROSE, y=218, size=10)
    assert [note.code for note in pdf.parse().notes] == ["pictures"]
    assert texts(pdf.parse(ocr=True))[1].replace(" ", "") == "d=45+3t"


def test_the_markers_of_a_plot_are_no_drawn_text(pdf):
    flow(page := pdf.page(), PROSE * 3, (72, 130, 520, 200))
    for number in range(20):
        page.draw_circle((80 + 9 * number, 300), 3, color=None, fill=0)
    assert pdf.parse().notes == ()


def test_footnotes_follow_the_body_of_both_columns(pdf):
    page = pdf.page()
    for x, word in ((72, "First"), (320, "Second")):
        write(page, [f"{word} we mend the roof and then", *["we ask three firms for a price and"] * 9, "stop."], x, 450)
        write(page, [f"{x // 100 + 1} A note on the roof, which was", "last mended after the storm."], x, 630, 8, 10)
    assert [text[:3] for text in texts(pdf.parse())] == ["Fir", "Sec", "1 A", "4 A"]
