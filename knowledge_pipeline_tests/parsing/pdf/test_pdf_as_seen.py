"""A page is read as a reader sees it: what is visible, what a glyph means, and in which direction it runs."""

import pymupdf
import pytest

from knowledge_pipeline.parsing.pdf.direction import as_shown, logical
from knowledge_pipeline.parsing.pdf.ink import ink_of
from knowledge_pipeline.parsing.pdf.page import lay_out
from knowledge_pipeline.parsing.pdf.words import Drawing, Face, Run
from knowledge_pipeline_tests.parsing.pdf.sheets import PROSE, STOCK, flow, grids, table, texts, write

LINES = [
    "The committee met on the first Monday and agreed to repair the roof of the",
    "boat shed before winter. Three builders will be asked for a price, and the",
    "treasurer may accept the lowest without another meeting of the members or",
    "a vote, so that the work can begin before the first frost of the year and",
    "end by spring.",
]


def pieces(page, *runs, y=150):
    """Write runs of (text, font, size, rise) one after another, and return the box of each."""
    x, boxes = 72, []
    for text, font, size, rise in ((*run, *("helv", 11, 0)[len(run) - 1 :]) for run in runs):
        write(page, text, x=x, y=y - rise, size=size, font=font)
        boxes.append(pymupdf.Rect(x, y - 11, x := x + pymupdf.get_text_length(text, font, size), y + 3))
    return boxes


@pytest.mark.parametrize(("colour", "retyped"), [(1, "Sunday"), (0, "")])
@pytest.mark.parametrize("rotation", [0, 90])
def test_covered_text_is_gone(pdf, colour, retyped, rotation):
    _, old, _ = pieces(page := pdf.page(), ["We meet on "], ["Saturday"], [" at noon."])
    page.draw_rect(old, color=None, fill=(colour,) * 3)
    write(page, retyped, x=old.x0)
    page.set_rotation(rotation)
    assert texts(pdf.parse()) == [" ".join(f"We meet on {retyped} at noon.".split())]


def test_text_under_a_highlight_or_over_a_box_stays_and_white_on_white_goes(pdf):
    [box] = pieces(page := pdf.page(), ["Marked words"])
    page.add_highlight_annot(box)
    page.draw_rect((60, 180, 300, 210), fill=(0, 0, 0.5))
    page.insert_text((72, 200), "On a banner", color=(1, 1, 1))
    page.insert_text((72, 300), "Unseen words", color=(1, 1, 1))
    assert texts(pdf.parse()) == ["Marked words", "On a banner"]


def test_struck_out_text_is_gone_but_underlined_text_and_a_label_on_a_grid_line_stay(pdf, engine):
    _, old, new = pieces(page := pdf.page(), ["The price is "], ["600"], ["450"])
    page.draw_line((old.x0, 147), (old.x1, 147))
    page.draw_line((new.x0, 151), (new.x1, 151))
    write(page, "Target", x=200, y=300)
    page.draw_line((72, 297), (500, 297))
    assert texts(pdf.parse(pdf_engine=engine)) == ["The price is 450", "Target"]


def test_a_level_watermark_stands_apart(pdf, engine):
    (page := pdf.page()).insert_text((150, 190), "DRAFT COPY", fontsize=36, color=(0.85,) * 3)
    write(page, LINES)
    assert texts(pdf.parse(pdf_engine=engine)) == [" ".join(LINES), "DRAFT COPY"]


@pytest.mark.parametrize("x", [50, 500])
def test_line_numbers_go_and_the_numbers_of_a_list_stay(pdf, engine, x):
    write(page := pdf.page(), LINES)
    write(page, list("12345"), x=x, size=8)
    write(page := pdf.page(), [f"Check the {part} every day." for part in ("oil", "belt", "fuel", "horn")])
    write(page, list("1234"), x=50)
    first, second = pdf.parse(pdf_engine=engine).pages
    assert [block.text for block in first.blocks] == [" ".join(LINES)]
    assert "4 Check the horn" in " ".join(block.text for block in second.blocks)


def test_a_drop_capital_begins_its_word(pdf, engine):
    write(page := pdf.page(), "T", y=178, size=50)
    write(page, [LINES[0][1:], *LINES[1:3]], x=106)
    write(page, LINES[3:], y=192)
    assert texts(pdf.parse(pdf_engine=engine)) == [" ".join(LINES)]


def test_a_footnote_mark_is_no_decimal(pdf, engine):
    pieces(pdf.page(), ["The mean was 48."], ["7", "helv", 7, 4], [" Most had joined."])
    assert texts(pdf.parse(pdf_engine=engine)) == ["The mean was 48.⁷ Most had joined."]


def test_symbol_and_dingbat_fonts_give_their_signs(pdf):
    pieces(page := pdf.page(), ["Larger than 5 "], ["m", "symb"], ["m"])
    pieces(page, ["4", "zadb"], [" Doors"], y=200)
    pieces(page, ["8", "zadb"], [" Alarm"], y=214)
    assert texts(pdf.parse()) == ["Larger than 5 μm", "✔ Doors", "✘ Alarm"]


def test_furigana_stay_out_of_the_sentence(pdf):
    write(page := pdf.page(), "じしん", y=136, size=7, font="japan")
    write(page, "地震のときは公園に集まる。", size=14, font="japan")
    assert texts(pdf.parse()) == ["地震のときは公園に集まる。"]


def test_vertical_text_is_read_down_each_column_from_the_right(pdf, engine):
    page, columns = pdf.page(), ["町の図書館は毎週月曜日が休み", "です。本は五冊まで借りられる。"]
    for n, column in enumerate(columns):
        write(page, list(column), x=500 - 22 * n, size=14, font="japan")
    assert texts(pdf.parse(pdf_engine=engine)) == ["".join(columns)]


def run_of(shown, right, y):
    """A line that ends at `right`, with its characters from left to right."""
    left = right - 6 * len(shown)
    return Run([(c, left + 6 * n, left + 6 * n + 6) for n, c in enumerate(shown)], y, 11, Face(), 0)


def read(*runs):
    return [part.text for part in lay_out(ink_of(runs, (0, 0, 595, 842), Drawing()))]


def test_latin_words_and_numbers_keep_their_order_in_a_right_to_left_line():
    shown = "במרץ"[::-1] + " 15 " + "עד"[::-1] + " Desk Pro " + "יש להתקין את התוכנה"[::-1]
    assert read(run_of(shown, 520, 100)) == ["יש להתקין את התוכנה Desk Pro עד 15 במרץ"]


def test_the_right_column_of_a_right_to_left_page_is_read_first():
    right, left = "הספרייה העירונית נפתחת בכל בוקר", "בחודשי הקיץ מתקיימות בגינה שעות"
    lines = [run_of(text[::-1], x, 100 + 14 * n) for n in range(5) for text, x in ((left, 280), (right, 520))]
    assert " ".join(read(*lines)) == " ".join([right] * 5 + [left] * 5)


@pytest.mark.parametrize("ligature", [[("ا", 20, 20), ("ل", 10, 20)], [("لا", 10, 20)], [("\ufefb", 10, 20)]])
def test_lam_alef_is_a_lam_and_then_an_alef(ligature):
    run = as_shown(Run([("ط", 20, 30), *ligature, ("ب", 0, 10)], 100, 13, Face(), 0))
    assert logical("".join(character[0] for character in run.characters)) == "طلاب"


def test_an_indic_vowel_sign_follows_its_consonant_with_no_gap():
    assert read(run_of("िकताब शिनवार", 200, 100)) == ["किताब शनिवार"]
    assert read(Run([("द", 0, 4), ("ि", 4, 4), ("न", 12, 20)], 100, 14, Face(), 0)) == ["दिन"]


@pytest.mark.parametrize(
    ("end", "start", "joined"),
    [
        ("full-", "and part-time", "full- and part-time"),
        ("dem-", "and for it", "demand for it"),
        ("state-", "owned ports", "state-owned ports"),
    ],
)
def test_a_hyphen_at_a_line_end_goes_only_from_a_broken_word(pdf, end, start, joined):
    write(page := pdf.page(), [f"{LINES[0]} {end}", f"{start} and so on."])
    table(page, [["Port", "Owner"], ["Wick", "state-owned"]], y=300)
    assert joined in texts(pdf.parse())[0]


def test_a_word_that_is_hyphenated_across_pages_is_whole(pdf):
    write(pdf.page(), [LINES[0], f"{LINES[1]} reim-"], y=700)
    write(pdf.page(), "bursement comes later.")
    first, second = texts(pdf.parse())
    assert (first.split()[-1], second) == ("reimbursement", "comes later.")


def test_a_cell_that_is_merged_downwards_stands_in_each_row(pdf, engine):
    table(page := pdf.page(), [["Part"], ["Filter"], ["Bolts"], ["Bar"]], x=192)
    for text, top, bottom in (("Machine", 200, 220), ("Digger", 220, 260), ("Roller", 260, 280)):
        page.draw_rect((72, top, 192, bottom))
        write(page, text, x=76, y=(top + bottom) / 2 + 3, size=9)
    assert grids(pdf.parse(pdf_engine=engine)) == [
        [["Machine", "Part"], ["Digger", "Filter"], ["Digger", "Bolts"], ["Roller", "Bar"]]
    ]


def test_a_value_in_a_sparse_table_keeps_its_column(pdf):
    rows = [["Crew", "Mon", "Tue", "Wed"], ["Gates", "", "", "2"], ["Pumps", "4", "", ""], ["Stores", "", "6", ""]]
    table(pdf.page(), rows, ruled=False)
    assert grids(pdf.parse()) == [rows]


@pytest.mark.parametrize(
    ("rest", "is_cut"), [(["", "beside the loading bay", ""], True), (["", "Lock up", "7"], False)]
)
def test_a_row_that_crosses_a_page_break_is_one_row(pdf, rest, is_cut):
    header, start, last = ["Risk", "Response", "Cost"], ["Flood", "Keep the sandbags", "40"], ["Theft", "Lock", "9"]
    table(pdf.page(), [header, ["Fire", "Test the alarm", "5"], start], y=700)
    table(pdf.page(), [header, rest, last], y=80)
    parsed = pdf.parse()
    first, second = grids(parsed)
    whole = ["Flood", "Keep the sandbags beside the loading bay", "40"]
    assert (first[-1], second[1:]) == ((whole, [last]) if is_cut else (start, [rest, last]))
    assert {box.page for box in parsed.pages[0].blocks[0].boxes if box.row == 2} == ({1, 2} if is_cut else {1})


def test_a_continued_table_with_more_columns_takes_no_record_for_its_header(pdf):
    table(pdf.page(), STOCK, y=700)
    table(pdf.page(), [["Oats", None, "West", None, "18"], ["Peas", "dry", "East", "top", "9"]], y=80, across=60)
    assert grids(pdf.parse())[1][:2] == [["Grain", "", "Bin", "", "Tonnes"], ["Oats", "", "West", "", "18"]]


FORM = {"Name under which the business trades": "Thistle Print Works and Bindery"}
FORM |= {f"Address of the premises number {n}": f"{n} Cooper Lane, Millbrook, east side" for n in range(1, 5)}


@pytest.mark.parametrize("flattened", [False, True])
def test_each_value_of_a_form_shares_a_line_with_its_label(pdf, engine, flattened):
    page = pdf.page()
    for n, (label, value) in enumerate([*FORM.items(), ("Open on Sundays", True), ("Open at night", False)]):
        field, is_box = pymupdf.Widget(), isinstance(value, bool)
        field.field_type = pymupdf.PDF_WIDGET_TYPE_CHECKBOX if is_box else pymupdf.PDF_WIDGET_TYPE_TEXT
        field.field_name, field.field_value, field.text_fontsize, field.border_color = str(n), value, 10, (0, 0, 0)
        field.border_width, top = 1, 186 + 26 * n
        field.rect = pymupdf.Rect((72, top + 2, 84, top + 14) if is_box else (300, top, 520, top + 18))
        if not (is_box and flattened):
            write(page, label, x=92 if is_box else 72, y=198 + 26 * n)
            page.add_widget(field)
    if flattened:
        pdf.document.bake()
    options = [] if flattened else ["☑ Open on Sundays", "☐ Open at night"]
    assert texts(pdf.parse(pdf_engine=engine)) == [*map(" ".join, FORM.items()), *options]


def test_comments_are_read_once_where_they_stand(pdf, engine):
    write(page := pdf.page(), "Forty chairs in oak.")
    write(page, "Delivery in May.", y=400)
    page.add_text_annot((300, 145), "We only promise beech.")
    page.add_freetext_annot((72, 450, 300, 480), "Ask for a sample.")
    *found, last = texts(pdf.parse(pdf_engine=engine))
    assert found == ["Forty chairs in oak.", "Comment: We only promise beech.", "Delivery in May."]
    assert last.removeprefix("Comment: ") == "Ask for a sample."


def test_attached_files_are_read_under_their_names(pdf):
    write(page := pdf.page(), "See the files.")
    page.add_file_annot((300, 145), b"Guaranteed for seven years.", "terms.txt")
    pdf.document.embfile_add("offer", b"Porous asphalt.", "offer.md")
    pdf.document.embfile_add("model", b"\0\1", "model.dwg")
    parsed = pdf.parse()
    assert texts(parsed)[1:] == ["terms.txt", "Guaranteed for seven years.", "offer.md", "Porous asphalt."]
    assert [note.code for note in parsed.notes] == ["embedded_objects"]


@pytest.mark.parametrize("caption_y", [235, 420])
def test_a_figure_is_one_block_with_its_box_its_caption_and_its_words(pdf, caption_y):
    flow(page := pdf.page(), PROSE * 3, (72, 130, 520, 200))
    page.draw_circle((200, 325), 75)
    write(page, "Slack water", x=165, y=325, size=14, font="hebo")
    write(page, "Figure 2: The tide", x=160, y=caption_y, size=10)
    flow(page, PROSE * 3, (72, 450, 520, 520))
    _, figure, _ = pdf.parse().blocks()
    lines = ["Figure 2: The tide", "Slack water"]
    assert (figure.kind, figure.text.split("\n")) == ("figure", lines if caption_y < 325 else lines[::-1])
    assert figure.boxes[0].bbox == pytest.approx((125 / 595, 250 / 842, 275 / 595, 400 / 842), abs=0.02)


def test_an_answer_follows_the_whole_of_a_question_that_wraps(pdf, engine):
    page = pdf.page()
    questions = {
        ("1. Is this vessel insured against fire and", "storm damage?"): "Yes",
        ("2. Has its master passed the exam of the Harbour", "Board?"): "No",
    }
    for number, (lines, answer) in enumerate(questions.items()):
        write(page, lines, y=150 + 45 * number)
        write(page, answer, x=360, y=150 + 45 * number)
    write(page, [PROSE] * 3, y=260, size=10)
    read = " ".join(texts(pdf.parse(pdf_engine=engine)))
    assert "fire and storm damage? Yes 2. Has its master passed the exam of the Harbour Board? No" in read


def test_a_paragraph_that_widens_below_a_sidebar_stays_whole(pdf):
    page = pdf.page()
    write(
        page, ["The committee met on Monday and", *["agreed to repair the roof and then"] * 6, "to ask three firms for"]
    )
    write(
        page,
        ["Costs of the year", "Roofs took most of it.", "Boats took the rest.", "Source: the treasurer."],
        x=340,
        step=30,
    )
    write(page, ["a price, which the treasurer may accept without another meeting of the members or a vote."], y=262)
    assert any("three firms for a price, which" in text for text in texts(pdf.parse()))


def test_a_stamp_that_gives_the_page_twice_is_running_text(pdf):
    for number in range(1, 6):
        write(page := pdf.page(), f"Case 7-113 filed 04/02/31 PageID.{number + 40} Page {number} of 5", y=30)
        write(page, f"Paragraph {'abcde'[number - 1]}. {PROSE}", size=9)
    assert " ".join(texts(pdf.parse())).count("PageID") == 1


def test_a_sentence_runs_on_past_the_footnotes_of_its_column(pdf):
    page = pdf.page()
    write(
        page,
        [
            "The committee met on Monday and",
            *["agreed to repair the roof and then"] * 9,
            "to ask three firms for their",
        ],
    )
    write(page, ["1 The roof was last mended in the", "spring after the great storm."], y=320, size=8, step=10)
    write(page, ["lowest price, which the treasurer", *["may accept without a meeting or"] * 11, "a vote."], x=320)
    body, footnote = texts(pdf.parse())
    assert ("for their lowest price" in body, footnote[:10]) == (True, "1 The roof")


@pytest.mark.parametrize(
    "characters",
    [
        [("க", 0, 11), ("ொ", 11, 20), ("டு", 28, 40)],  # Chromium
        [("க", 0, 0), ("க", 10, 21), ("ொ", 21, 29), ("டு", 29, 41)],  # LibreOffice
        [("க", 11, 21), ("ெ", 0, 11), ("ா", 21, 29), ("டு", 29, 41)],  # MuPDF
    ],
)
def test_a_tamil_vowel_on_both_sides_of_its_consonant_is_one_sign(characters):
    runs = [Run([each], 100, 12, Face(), 0) for each in [*characters, (" ", 41, 44), ("ப", 44, 54)]]
    assert read(*runs) == ["கொடு ப"]


@pytest.mark.parametrize(("angle", "size", "opacity"), [(30, 16, 1), (10, 11, 1), (0, 13, 0.2), (0, 24, 0.2)])
def test_a_tiled_watermark_stands_once_and_apart(pdf, angle, size, opacity):
    write(page := pdf.page(), LINES)
    for origin in (pymupdf.Point(x, y) for x in range(30, 600, 140) for y in range(60, 800, 53)):
        page.insert_text(origin, "J. Moss", fontsize=size, fill_opacity=opacity, morph=(origin, pymupdf.Matrix(angle)))
    assert texts(pdf.parse()) == [" ".join(LINES), "J. Moss"]


def test_a_pale_word_that_a_list_repeats_is_no_watermark(pdf):
    page = pdf.page()
    for number in range(20):
        write(page, f"Berth {number}", y=100 + 30 * number)
        page.insert_text((200 + 100 * (number % 2), 100 + 30 * number), "vacant", color=(0.8,) * 3)
    assert " ".join(texts(pdf.parse())).count("vacant") == 20


@pytest.mark.parametrize("drop", [0, 7, 14])
@pytest.mark.parametrize("boxed", [True, False])
def test_a_value_follows_the_whole_of_a_label_that_wraps(pdf, drop, boxed):
    page, rows = pdf.page(), []
    for number, value in enumerate(["Thistle Print Works", "18 Cooper Lane, Millbrook", "Weekdays until five"]):
        label, y = [f"Entry {number} of the form, as it stands in the", "register of the town"], 150 + 45 * number
        write(page, label, y=y)
        write(page, value, x=324, y=y + drop)
        page.draw_rect((320, y + drop + (-13 if boxed else 4.5), 520, y + drop + 5))
        rows.append(" ".join([*label, value]))
    parsed = pdf.parse()
    as_table = [" ".join(row) for grid in grids(parsed) for row in grid]
    assert (as_table or texts(parsed)) == rows


@pytest.mark.parametrize("drop", [0, 6.5])
def test_a_column_of_values_close_beside_labels_that_wrap_parts_none(pdf, drop):
    form = {
        ("Name of the person who is to hold the licence as", "it stands in the passport"): "Ada Okafor",
        ("Address of the yard in which the boat will be kept", "during the winter"): "4 Quay Street",
        ("Greatest number of people who will be on board at", "any one time"): "Twelve",
    }
    page = pdf.page()
    for number, (label, value) in enumerate(form.items()):
        write(page, label, y=150 + 40 * number, size=10, step=13)
        write(page, value, x=306, y=150 + 40 * number + drop, size=10)
    assert texts(pdf.parse()) == [" ".join((*label, value)) for label, value in form.items()]
