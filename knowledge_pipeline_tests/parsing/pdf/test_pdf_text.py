import pymupdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.parsing.pdf.phrases import spelled
from knowledge_pipeline.parsing.pdf.spelling import folded, unwrapped
from knowledge_pipeline.parsing.pdf.words import Face, Run, words_of
from knowledge_pipeline.parsing.render import render_page
from knowledge_pipeline_tests.parsing.pdf.sheets import PROSE, Pdf, flow, ink_of, texts, write

WRAPPED = [
    "The harbour office records every vessel that enters the",
    "port, with its tonnage and the berth it was given.",
]


@pytest.mark.parametrize("step", [12, 16, 24])
def test_paragraphs_are_told_apart_at_any_line_spacing(pdf, engine, step):
    page = pdf.page()
    write(page, WRAPPED, step=step)
    write(page, WRAPPED, step=step, y=150 + 2.6 * step)
    parsed = pdf.parse(pdf_engine=engine)
    assert texts(parsed) == [" ".join(WRAPPED)] * 2
    assert [len(block.boxes) for block in parsed.blocks()] == [1, 1]


def test_an_indent_starts_a_paragraph(pdf):
    page = pdf.page()
    write(page, WRAPPED)
    write(page, "Pilots board at the outer buoy and stay until the", x=90, y=178)
    write(page, "vessel is moored.", y=192)
    assert texts(pdf.parse()) == [
        " ".join(WRAPPED),
        "Pilots board at the outer buoy and stay until the vessel is moored.",
    ]


def test_each_list_item_is_a_paragraph(pdf):
    items = ["1. Check the moorings and the fenders", "2. Sound the tanks before loading", "3. Sign the log"]
    write(pdf.page(), items)
    assert texts(pdf.parse()) == items


@pytest.mark.parametrize("count", [2, 3])
def test_columns_under_a_title_are_read_in_turn_however_they_are_stored(pdf, engine, count):
    page, across = pdf.page(), 480 / count
    flow(page, "Closing words. " + PROSE * 2, (60, 420, 540, 500))
    for n in reversed(range(count)):
        flow(page, f"Start{n} {PROSE * 4}End{n}.", (60 + n * across, 150, 45 + (n + 1) * across, 410))
    write(page, "A survey of the estuary and its many harbours", x=80, y=120, size=20)
    text = " ".join(texts(pdf.parse(pdf_engine=engine)))
    marks = ["A survey", *(f"{end}{n}" for n in range(count) for end in ("Start", "End")), "Closing"]
    assert sorted(marks, key=text.index) == marks
    assert text.count(PROSE.strip()) == 4 * count + 2


def test_a_short_heading_across_the_page_starts_the_columns_afresh(pdf):
    page = pdf.page()
    for top, section in ((100, "Upper"), (230, "Lower")):
        write(page, f"{section} part", x=60, y=top, size=15)
        for x, side in ((60, "left"), (310, "right")):
            flow(page, f"{section} {side}. {PROSE * 3}", (x, top + 10, x + 225, top + 110))
    starts = [" ".join(text.split()[:2]) for text in texts(pdf.parse())]
    assert starts == ["Upper part", "Upper left.", "Upper right.", "Lower part", "Lower left.", "Lower right."]


def test_a_paragraph_that_runs_into_the_next_column_has_a_box_in_each(pdf):
    page = pdf.page()
    write(page, ["The office records each vessel", "that enters, and it notes the accom-"], x=60)
    write(page, ["modation that the crew was given", "for the length of the stay ashore."], x=300)
    (block,) = pdf.parse().blocks()
    assert "the accommodation that" in block.text
    assert block.boxes[0].bbox[2] < block.boxes[1].bbox[0]


def test_a_side_heading_is_read_before_its_paragraph_and_not_into_it(pdf):
    page = pdf.page()
    write(page, ["Duties of the", "harbour master"], x=50, y=160, size=10)
    flow(page, PROSE * 3, (160, 150, 540, 300))
    assert texts(pdf.parse()) == ["Duties of the harbour master", (PROSE * 3).strip()]


def test_a_line_number_in_the_margin_stays_out_of_the_sentence(pdf):
    page = pdf.page()
    write(page, WRAPPED, x=100)
    write(page, "15", x=60, y=164)
    assert texts(pdf.parse()) == [" ".join(WRAPPED), "15"]


def test_a_label_stays_with_its_value(pdf):
    page = pdf.page()
    write(page, ["Vessel:", "Master:"])
    write(page, ["Northern Light", "Ann Lee"], x=200)
    assert texts(pdf.parse()) == ["Vessel: Northern Light", "Master: Ann Lee"]


def test_text_drawn_twice_is_read_once(pdf, engine):
    page = pdf.page()
    for offset in (0, 0.3):
        write(page, "All ill will fills a mill", x=72 + offset)
        write(page, "常常 谢谢", x=72 + offset, y=300)
    assert texts(pdf.parse(pdf_engine=engine)) == ["All ill will fills a mill", "常常 谢谢"]


def test_code_keeps_its_lines_and_indents(pdf):
    page = pdf.page()
    flow(page, PROSE * 2, (72, 100, 520, 140))
    write(page, ["def berth(vessel):", "    return quay[vessel]"], y=200, font="cour")
    code = list(pdf.parse().blocks())[1]
    assert (code.kind, code.text) == ("code", "def berth(vessel):\n    return quay[vessel]")


@pytest.mark.parametrize(
    ("lines", "known", "text"),
    [
        (["the accom-", "modation"], (), "the accommodation"),
        (["open-", "domain search"], {"open-domain"}, "open-domain search"),
        (["state-of-the-", "art"], (), "state-of-the-art"),
        (["Anglo-", "Saxon"], (), "Anglo-Saxon"),
        (["ISO 8601-", "2"], (), "ISO 8601-2"),
        (["soft\xad", "ware"], (), "software"),
        (["差旅住宿", "标准"], (), "差旅住宿标准"),
        (["코로나 관련", "보험"], (), "코로나 관련 보험"),
    ],
)
def test_wrapped_lines_are_joined_as_the_language_needs(lines, known, text):
    assert unwrapped(lines, known) == text


def test_look_alikes_are_folded_and_nothing_else_is():
    assert folded("veriﬁed ⼈⺠⻓城，m² ½") == "verified 人民长城，m² ½"
    assert folded("E↵ects o↵-site; type ls↵ or press ↵") == "Effects off-site; type ls↵ or press ↵"


def _spelled(*runs):
    return spelled(words_of(runs, (0, 0, 600, 800)))


def test_an_exponent_does_not_become_a_digit():
    number = Run([("1", 10, 15), ("0", 15, 20)], 100, 10, Face(), 0)
    assert _spelled(number, Run([("3", 20, 23)], 96, 7, Face(), 0)) == "10³"


@pytest.mark.parametrize(
    ("starts", "text"), [([0, 10, 20, 33, 43], "第一章 总则"), ([0, 14, 28, 42, 56], "第一章总则")]
)
def test_a_gap_in_chinese_is_a_space_unless_the_whole_line_is_spread(starts, text):
    runs = (Run([(c, x, x + 10)], 100, 10, Face(), 0) for c, x in zip("第一章总则", starts, strict=True))
    assert _spelled(*runs) == text


def test_an_accent_drawn_over_a_letter_joins_it():
    assert _spelled(Run([("f", 10, 13), ("¨", 13, 18), ("u", 13, 18), ("r", 18, 22)], 100, 10, Face(), 0)) == "für"


def test_words_are_told_apart_when_letters_are_declared_a_whole_em_wide():
    starts = [10, 15, 20, 25, 35, 40, 45]
    assert (
        _spelled(Run([(c, x, x + 10) for c, x in zip("harbour", starts, strict=True)], 100, 10, Face(), 0))
        == "harb our"
    )


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("direction", [0, 90])
def test_a_box_lies_on_its_ink_on_a_turned_and_cropped_page(pdf, engine, rotation, direction):
    page = pdf.page()
    page.insert_text((200, 400), "Tide tables hang by the gate", rotate=direction)
    page.set_cropbox(pymupdf.Rect(100, 150, 550, 600))
    page.set_rotation(rotation)
    (block,) = pdf.parse(pdf_engine=engine).blocks()
    assert block.text == "Tide tables hang by the gate"
    assert block.boxes[0].bbox == pytest.approx(ink_of(render_page(pdf.path, "a.pdf", 1, 600)), abs=0.008)


def test_text_outside_the_crop_box_is_left_out(pdf, engine):
    page = pdf.page()
    write(page, "Trimmed off", y=50)
    write(page, "Kept", y=400)
    page.set_cropbox(pymupdf.Rect(0, 100, 595, 800))
    assert texts(pdf.parse(pdf_engine=engine)) == ["Kept"]


PLACES = st.tuples(st.integers(-60, 620), st.integers(-20, 860), st.integers(4, 60), st.sampled_from([0, 90, 180, 270]))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(places=st.lists(PLACES, max_size=12), rotation=st.sampled_from([0, 90, 180, 270]), crop=st.integers(0, 100))
def test_boxes_stay_within_the_page(tmp_path_factory, places, rotation, crop):
    pdf = Pdf(tmp_path_factory.mktemp("boxes"))
    page = pdf.page()
    write(page, "Anchor", x=250, y=400)
    for x, y, size, direction in places:
        page.insert_text((x, y), "harbour dues 1200", fontsize=size, rotate=direction)
    page.set_cropbox(pymupdf.Rect(crop, crop, 595 - crop, 842))
    page.set_rotation(rotation)
    parsed = pdf.parse()
    assert not parsed.notes
    boxes = [box.bbox for block in parsed.blocks() for box in block.boxes]
    assert boxes
    assert all(0 <= x0 < x1 <= 1 and 0 <= y0 < y1 <= 1 for x0, y0, x1, y1 in boxes)
