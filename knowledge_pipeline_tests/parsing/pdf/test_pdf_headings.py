import pymupdf
import pytest

from knowledge_pipeline_tests.parsing.pdf.sheets import PROSE, STOCK, flow, table, texts, write


def _headings(parsed):
    return [block.text for block in parsed.blocks() if block.kind == "heading"]


def _between_prose(pdf, lines, size=10, font="helv", colour=None, step=13):
    flow(page := pdf.page(), PROSE * 5, (72, 100, 520, 180))
    lines = [lines] if isinstance(lines, str) else lines
    for number, line in enumerate(reversed(lines)):
        page.insert_text((72, 260 - step * number), line, fontsize=size, fontname=font, color=colour)
    flow(page, PROSE * 5, (72, 268, 520, 350))
    return pdf


@pytest.mark.parametrize(
    ("text", "size", "font"),
    [
        ("The harbour at night.", 16, "helv"),
        ("Item 2. Berths and Quays.", 10, "hebo"),
        ("Steps before sailing:", 10, "hebo"),
        ("Dues for small craft", 10, "heit"),
        ("B. Dues for Small Craft", 10, "heit"),
        ("Dues for small craft", 10, "tiro"),
        ("DUES FOR SMALL CRAFT", 10, "helv"),
        ("Dues for Small Craft", 10, "helv"),
    ],
)
def test_a_heading_is_told_by_any_change_of_type(pdf, engine, text, size, font):
    assert _headings(_between_prose(pdf, text, size, font).parse(pdf_engine=engine)) == [text]


def test_a_line_in_another_colour_is_a_heading(pdf):
    assert _headings(_between_prose(pdf, "Dues for small craft", colour=(0, 0.3, 0.8)).parse()) == [
        "Dues for small craft"
    ]


@pytest.mark.parametrize(
    ("text", "size", "font"),
    [
        ("Never moor at the fuel berth.", 10, "hebo"),
        ("The master of each vessel must hand in these papers:", 10, "hebo"),
        ("Source: Harbour Board", 10, "hebo"),
        ("This Page Intentionally Left Blank", 16, "hebo"),
        ("Table: Dues by tonnage", 10, "hebo"),
        ("(In Thousands)", 10, "hebo"),
        ("Millbrook Tugs Ltd.", 10, "hebo"),
        ("She sails at dawn.", 10, "heit"),
        ("Dues for small craft", 10, "helv"),
        ("45% more cargo", 20, "hebo"),
        ("*Double for Tankers", 10, "hebo"),
        ("and the pilot who boards at the buoy brings her to Millbrook Quay", 12, "helv"),
    ],
)
def test_a_stressed_sentence_a_caption_or_a_figure_is_no_heading(pdf, text, size, font):
    assert _headings(_between_prose(pdf, text, size, font).parse()) == []


def test_an_underlined_line_is_a_heading(pdf, engine):
    text = "Dues for small craft"
    _between_prose(pdf, text).document[0].draw_line((72, 261), (72 + pymupdf.get_text_length(text, fontsize=10), 261))
    assert _headings(pdf.parse(pdf_engine=engine)) == [text]


def test_a_line_in_small_capitals_is_a_heading(pdf):
    _between_prose(pdf, "M").document[0].insert_text((80.33, 260), "OORING", fontsize=7.5)
    assert _headings(pdf.parse()) == ["MOORING"]


def test_a_number_over_a_title_begins_its_heading(pdf):
    assert _headings(_between_prose(pdf, ["IV.", "Tides"], 18, step=34).parse()) == ["IV. Tides"]


def test_a_title_that_breaks_early_is_one_heading(pdf):
    parsed = _between_prose(pdf, ["Tides", "And Their Tables"], 16, step=19).parse()
    assert _headings(parsed) == ["Tides And Their Tables"]


def test_a_list_in_large_type_holds_no_heading(pdf):
    assert _headings(_between_prose(pdf, ["Ropes", "Flares", "Charts", "Water"], 14, step=17).parse()) == []


def test_a_statement_in_small_type_has_its_own_section(pdf):
    write(page := pdf.page(), "Legal Notice", y=90, font="hebo", size=10)
    flow(page, PROSE * 9, (72, 100, 520, 245))
    write(page, "Balance Sheet", x=274, y=260, size=7, font="hebo")
    table(page, STOCK, y=275)
    assert [(b.text, b.level) for b in pdf.parse().blocks() if b.level] == [("Legal Notice", 1), ("Balance Sheet", 1)]


def test_the_head_and_foot_of_a_lone_page_are_no_headings_and_its_count_goes(pdf):
    write(page := pdf.page(), "12 The Harbour Review", y=50, size=10, font="heit")
    flow(page, PROSE * 5, (72, 66, 520, 180))
    write(page, "Millbrook Harbour Board 12", y=800, size=10, font="hebo")
    write(page, "Page 1 of 1", x=270, y=825, size=8)
    head, _, foot = pdf.parse().blocks()
    assert [(block.kind, block.text) for block in (head, foot)] == [
        ("paragraph", "12 The Harbour Review"),
        ("paragraph", "Millbrook Harbour Board 12"),
    ]


def test_no_head_or_foot_comes_between_the_halves_of_a_sentence(pdf):
    for number, lines in enumerate(
        [[PROSE, "The fee for a night at the quay is paid to the"], ["clerk on arrival."]], 1
    ):
        write(page := pdf.page(), "Rules of the Millbrook Harbour Board, as agreed in the spring", y=40, size=8)
        write(page, lines, y=700 if number == 1 else 100, size=10)
        write(page, f"Form HB-7 | Page {number} of 2", y=810, size=8)
    parsed = pdf.parse()
    assert parsed.pages[0].blocks[-1].text.endswith("is paid to the")
    assert (parsed.pages[1].blocks[0].text, parsed.pages[1].blocks[0].continues) == ("clerk on arrival.", True)
    assert "".join(texts(parsed)).count("Form HB-7") == 1


def test_a_long_head_and_a_foot_in_the_type_of_the_body_part_no_sentence(pdf):
    for y, lines in (
        (740, [PROSE, "The fee for a night at the quay is paid to the"]),
        (100, ["clerk on arrival.", PROSE]),
    ):
        write(page := pdf.page(), "Millbrook Harbour Board: Handbook for Masters and Pilots", y=66, size=10)
        write(page, lines, y=y, size=10)
        write(page, "This copy is not controlled once it has been printed.", y=790, size=10)
    parsed = pdf.parse()
    assert "is paid to the clerk on arrival." in " ".join(texts(parsed))
    assert _headings(parsed) == []


def test_a_line_over_a_larger_title_or_at_the_end_of_the_file_heads_nothing(pdf):
    write(page := pdf.page(), "Millbrook Guides", y=110, size=10, font="hebo")
    write(page, "Tides", y=140, size=22)
    flow(page, PROSE * 5, (72, 160, 520, 260))
    write(page, "Printed in Millbrook", y=750, size=10, font="hebo")
    assert _headings(pdf.parse()) == ["Tides"]
