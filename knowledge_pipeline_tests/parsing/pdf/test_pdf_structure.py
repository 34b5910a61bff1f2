import pymupdf
import pytest

from knowledge_pipeline_tests.parsing.pdf.sheets import PROSE, flow, picture, texts, write

VERDICTS = ["Approved.", "Deferred.", "Withdrawn.", "Noted."]


def _minutes(pdf, count, header="Millbrook Water Board", footer="Page {} of 4"):
    for number, verdict in enumerate(VERDICTS[:count], 1):
        page = pdf.page()
        write(page, header.format(number), y=40, size=9)
        write(page, verdict, y=100)
        write(page, "See the annex.", y=400)
        write(page, footer.format(number), x=270, y=810, size=9)
    return texts(pdf.parse())


@pytest.mark.parametrize("footer", ["Page {} of 4", "- {} -", "第{}页", "1{}"])
def test_running_headers_and_page_numbers_go_and_short_body_lines_stay(pdf, footer):
    body = [text for verdict in VERDICTS for text in (verdict, "See the annex.")]
    assert _minutes(pdf, 4, footer=footer) == [*body[:2], "Millbrook Water Board", *body[2:]]


def test_a_header_that_says_nothing_new_goes_altogether(pdf):
    assert "The Annex" not in _minutes(pdf, 4, header="The Annex")


@pytest.mark.parametrize("header", ["Invoice 410{}", "Invoice {}", "Purchase order no. {}", "Delivery note 88{}"])
def test_a_serial_number_that_rises_with_the_pages_stays(pdf, header):
    assert sum(text.startswith(header[:7]) for text in _minutes(pdf, 4, header=header)) == 4


def test_a_head_that_changes_with_the_chapter_goes_with_its_number(pdf):
    for title, number in (("Tides and currents", 11), ("Berths and their depths", 15), ("Pilots and tugs", 27)):
        write(page := pdf.page(), f"Chapter on {title}")
        write(page, f"Chapter on {title} {number}", y=810, size=9)
    assert [len(page.blocks) for page in pdf.parse().pages] == [1, 1, 1]


def test_the_header_of_two_pages_stands_once_and_their_numbers_go(pdf):
    assert _minutes(pdf, 2) == ["Approved.", "See the annex.", "Millbrook Water Board", "Deferred.", "See the annex."]


def test_a_header_on_two_of_three_pages_stays(pdf):
    _minutes(pdf, 2)
    write(pdf.page(), "Closed.")
    assert texts(pdf.parse()).count("Millbrook Water Board") == 2


def test_a_repeated_line_of_forty_characters_stays(pdf):
    notice = "These minutes bind nobody until signed.."
    assert _minutes(pdf, 3, header=notice).count(notice) == 3


def test_numbers_that_do_not_count_the_pages_stay(pdf):
    assert "Invoice 2050" in _minutes(pdf, 4, header="Invoice {}050")


def _headings(parsed):
    return [(block.level, block.text) for block in parsed.blocks() if block.kind == "heading"]


def _report(pdf, *headings):
    page = pdf.page()
    for n, (text, size, font) in enumerate(headings):
        write(page, text, y=110 + 110 * n, size=size, font=font)
        flow(page, PROSE * 3, (72, 125 + 110 * n, 520, 200 + 110 * n))


def test_headings_rank_by_size_then_by_number(pdf, engine):
    _report(
        pdf,
        ("Port handbook", 20, "helv"),
        ("1 Berths", 13, "hebo"),
        ("1.1 Fees", 13, "hebo"),
        ("Late payment", 10, "hebo"),
        ("References", 13, "hebo"),
        ("Figure 1 The quay", 13, "hebo"),
    )
    assert _headings(pdf.parse(pdf_engine=engine)) == [
        (1, "Port handbook"),
        (2, "1 Berths"),
        (3, "1.1 Fees"),
        (4, "Late payment"),
        (2, "References"),
    ]


def test_chinese_headings_in_body_type_are_known_by_their_numbers(pdf):
    _report(pdf, ("一、总则", 10, None), ("（一）适用范围", 10, None), ("二、费用，另行通知。", 10, None))
    assert _headings(pdf.parse()) == [(1, "一、总则"), (2, "（一）适用范围")]


@pytest.mark.parametrize("title", ["第十二章 归航", "第一百零一章 归航", "第101章 归航"])
def test_a_chapter_is_a_heading_however_its_number_is_written(pdf, title):
    _report(pdf, (title, 10, None))
    assert [text.replace(" ", "") for _, text in _headings(pdf.parse())] == [title.replace(" ", "")]


def test_bookmarks_name_the_headings_when_there_are_some(pdf):
    _report(pdf, ("1 Berths", 10, None), ("A large pull quote", 18, None), ("Fees", 10, None))
    pdf.document.set_toc([[1, "Berths", 1], [2, "FEES", 1]])
    assert _headings(pdf.parse()) == [(1, "1 Berths"), (2, "Fees")]


def test_bookmarks_that_only_count_pages_give_way_to_type(pdf):
    _report(pdf, ("Berths", 16, None))
    _report(pdf, ("Fees", 16, None))
    pdf.document.set_toc([[1, "Page 1", 1], [1, "Page 2", 2]])
    assert _headings(pdf.parse()) == [(1, "Berths"), (1, "Fees")]


def test_a_picture_is_a_scan_page_and_a_blank_page_is_not(pdf, engine):
    flow(pdf.page(), PROSE * 2, (72, 150, 520, 300))
    pdf.page()
    picture(pdf.page())
    picture(pdf.page(), blank=True)
    pdf.page().draw_rect((50, 50, 500, 700))
    parsed = pdf.parse(pdf_engine=engine)
    assert (len(parsed.pages), parsed.scan_pages, parsed.is_scanned) == (5, (3,), False)


def test_a_stamp_does_not_make_a_scan_a_text_page(pdf):
    page = pdf.page()
    picture(page)
    write(page, "Scanned with a phone on 3 May", y=820)
    parsed = pdf.parse()
    assert (parsed.scan_pages, parsed.is_scanned, texts(parsed)) == ((1,), True, [])


def test_a_scan_with_a_hidden_text_layer_is_a_text_page(pdf):
    page = pdf.page()
    picture(page)
    page.insert_textbox((72, 150, 520, 300), PROSE * 3, render_mode=3)
    parsed = pdf.parse()
    assert (parsed.scan_pages, texts(parsed)) == ((), [(PROSE * 3).strip()])


def test_a_font_with_no_unicode_map_makes_a_scan_page(pdf, engine):
    page = pdf.page()
    font = page.insert_font("glyphs", fontbuffer=pymupdf.Font("tiro").buffer)
    page.insert_textbox((72, 150, 520, 300), PROSE * 2, fontname="glyphs")
    cmap = int(pdf.document.xref_get_key(font, "ToUnicode")[1].split()[0])
    private = b"1 begincodespacerange <0000> <FFFF> endcodespacerange 1 beginbfrange <0000> <00FF> <E000> endbfrange"
    pdf.document.update_stream(cmap, b"begincmap " + private + b" endcmap")
    parsed = pdf.parse(pdf_engine=engine)
    assert (parsed.scan_pages, texts(parsed)) == ((1,), [])


@pytest.mark.parametrize(
    ("line", "scan_pages"),
    [("!\"#$ %&'()* +,-./0 #$!1 ;<=>?@ \"#&'", (1,)), ("if (*p != '#' && q <= \"$\") { return x ? a^b : ~c; }", ())],
)
def test_glyph_numbers_taken_for_signs_are_gibberish_and_source_code_is_not(pdf, line, scan_pages):
    write(pdf.page(), [line] * 4)
    assert pdf.parse().scan_pages == scan_pages
