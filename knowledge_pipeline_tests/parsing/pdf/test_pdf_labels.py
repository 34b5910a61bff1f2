"""Page labels, false and missing spaces, and what the parser tells the chunker about a table."""

import pytest

from knowledge_pipeline_tests.parsing.pdf.sheets import PROSE, STOCK, flow, table, texts, write


def labels(parsed):
    return [page.label for page in parsed.pages]


def numbered(pdf, footers, y=lambda n: 800):
    for n, footer in enumerate(footers):
        page = pdf.page()
        flow(page, f"Berth {'ABCDEFGHIJ'[n]}. {PROSE * 2}", (72, 150, 500, 250))
        write(page, footer, x=280, y=y(n), size=9)


@pytest.mark.parametrize("form", ["{}", "- {} -", "Page {} of 40", "第 {} 页", "Harbour office | {}"])
def test_printed_numbers_label_the_pages_and_leave_the_text(pdf, form):
    numbered(pdf, ["", "i", "ii", "iii", "", *(form.format(n) if n != 4 else "" for n in range(2, 7))])
    parsed = pdf.parse()
    assert labels(parsed) == [None, "i", "ii", "iii", "1", "2", "3", "4", "5", "6"]
    assert [len(page.blocks) for page in parsed.pages] == [1] * 10


def test_a_number_that_follows_the_text_wherever_it_ends_is_a_label_too(pdf):
    numbered(pdf, ["F-7", "F-8", "F-9"], y=lambda n: 300 + 100 * n)
    parsed = pdf.parse()
    assert (labels(parsed), len(texts(parsed))) == (["F-7", "F-8", "F-9"], 3)


@pytest.mark.parametrize("footers", [["7", "3", "12"], ["Step 4", "Step 5", "Step 6"], ["2031"] * 3])
def test_numbers_that_do_not_count_the_pages_are_no_labels(pdf, footers):
    numbered(pdf, footers)
    assert labels(pdf.parse()) == [None] * 3


def test_the_files_own_labels_win_unless_they_only_count_from_one(pdf):
    numbered(pdf, ["41", "42", "43"])
    pdf.document.set_page_labels([{"startpage": 0, "style": "D"}])
    assert labels(pdf.parse()) == ["41", "42", "43"]
    rules = [{"startpage": 0, "prefix": "Cover"}, {"startpage": 1, "prefix": "A-", "style": "r", "firstpagenum": 3}]
    pdf.document.set_page_labels(rules)
    assert labels(pdf.parse()) == ["Cover", "A-iii", "A-iv"]


def test_a_false_space_in_a_heading_goes_and_a_true_one_stays(pdf, engine):
    mended = {"Vessel Tonnag e": "Vessel Tonnage", "HARB OUR DUES": "HARBOUR DUES", "Record s": "Records"}
    mended |= {text: text for text in ("Any Body Of Water", "Form S", "A long Quay")}
    page = pdf.page()
    for n, title in enumerate(mended):
        write(page, title, y=130 + 90 * n, size=14, font="hebo")
        flow(
            page, PROSE + "Anybody may record any body along the quay on forms.", (72, 140 + 90 * n, 500, 190 + 90 * n)
        )
    assert texts(pdf.parse(pdf_engine=engine))[::2] == list(mended.values())


@pytest.mark.parametrize(("spacing", "word_gap"), [(0.3, 0.8), (-0.05, 0.12)])
def test_letter_spacing_neither_parts_letters_nor_joins_words(pdf, spacing, word_gap):
    write(page := pdf.page(), "x")
    words = f"{round(1000 * (spacing - word_gap))}".join(f"({word})" for word in ("Harbour", "dues", "explained"))
    pdf.document.update_stream(
        page.get_contents()[0], f"BT /helv 20 Tf {20 * spacing} Tc 72 600 Td [{words}] TJ ET".encode()
    )
    assert texts(pdf.parse()) == ["Harbour dues explained"]


@pytest.mark.parametrize(("typed", "read"), [("A N N U A L  R E P O R T", "ANNUAL REPORT"), ("A B C D E", "A B C D E")])
def test_spaces_typed_between_the_letters_of_a_title_go(pdf, typed, read):
    write(pdf.page(), typed)
    assert texts(pdf.parse()) == [read]


def test_a_caption_comes_directly_after_the_table_that_it_stands_under(pdf):
    page = pdf.page()
    table(page, STOCK, y=200)
    write(page, "Table 1: Grain", y=295)
    table(page, [["Tug", "Crew"], ["Odin", "4"], ["Thor", "5"]], y=325)
    write(page, "Table 2: Tugs", y=400)
    assert [text[:9] for text in texts(pdf.parse())] == ["| Grain |", "Table 1: ", "| Tug | C", "Table 2: "]


def test_a_period_under_a_tables_title_is_kept_however_often_it_recurs(pdf):
    for title in ("Grain", "Coal", "Sand"):
        write(page := pdf.page(), "Grain and coal", y=40)
        write(page, title, y=70, size=14, font="hebo")
        write(page, "Year ended 31 March", y=95)
        table(page, STOCK, y=110)
    parsed = pdf.parse()
    assert [[block.text for block in page.blocks[:-1]] for page in parsed.pages] == [
        [title, "Year ended 31 March"] for title in ("Grain", "Coal", "Sand")
    ]
    assert not any(block.continues for block in parsed.blocks())


@pytest.mark.parametrize("rest", [STOCK, STOCK[1:]])
def test_a_table_that_runs_on_from_the_page_before_is_marked(pdf, rest):
    table(pdf.page(), STOCK, y=680)
    table(pdf.page(), rest, y=80)
    assert [block.continues for block in pdf.parse().blocks()] == [False, True]
