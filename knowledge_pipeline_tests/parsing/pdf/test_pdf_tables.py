import pymupdf
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.parsing.pdf import reader
from knowledge_pipeline_tests.parsing.pdf.sheets import PROSE, STOCK, Pdf, flow, grids, table, texts, write

STAFF = [["Name", "Role", "Office"], ["Ann Lee", "Pilot", "Dock road"], ["Bo Chen", "Town clerk", "Pier two"]]
RATES = [["城市", "住宿标准", "伙食补助"], ["北京", "500", "100"], ["成都", "370", "80"]]


def _between_prose(pdf, rows, **options):
    page = pdf.page()
    flow(page, PROSE * 3, (72, 120, 520, 180))
    table(page, rows, **options)
    flow(page, PROSE * 2, (72, 320, 520, 400))
    return page


@pytest.mark.parametrize("ruled", [True, False])
@pytest.mark.parametrize("rows", [STOCK, STAFF, RATES])
def test_a_table_is_one_block_in_its_place_with_a_box_for_each_filled_cell(pdf, engine, rows, ruled):
    _between_prose(pdf, rows, ruled=ruled)
    parsed = pdf.parse(pdf_engine=engine)
    _, block, _ = parsed.blocks()
    assert grids(parsed) == [rows]
    filled = [(r, c) for r, row in enumerate(rows) for c, text in enumerate(row) if text]
    assert [(box.row, box.col) for box in block.boxes] == filled
    for box in block.boxes:
        assert box.bbox[:2] == pytest.approx(((76 + 120 * box.col) / 595, (205 + 20 * box.row) / 842), abs=0.003)


@pytest.mark.parametrize("ruled", [True, False])
@pytest.mark.parametrize("rotation", [0, 270])
def test_a_table_printed_sideways_is_read_upright(pdf, tmp_path, ruled, rotation):
    upright, rows = Pdf(tmp_path), [[grain, tonnes] for grain, _, tonnes in STOCK]
    _between_prose(upright, rows, ruled=ruled)
    page = pdf.document.new_page(width=842, height=595)
    page.show_pdf_page(page.rect, upright.document, rotate=90)
    page.set_rotation(rotation)
    assert grids(pdf.parse()) == [rows]


def test_a_merged_cell_stands_in_its_first_place_and_shifts_no_other(pdf):
    table(pdf.page(), [["Grain", "Stock", None], ["Rye", "10", "20"], ["Both bins", None, "30"]])
    assert grids(pdf.parse()) == [[["Grain", "Stock", ""], ["Rye", "10", "20"], ["Both bins", "", "30"]]]


def test_a_wrapped_cell_is_one_cell(pdf):
    table(pdf.page(), [["Term", "Meaning"], ["Berth", "A place to moor\nfor one vessel"], ["Quay", "A wall"]], down=34)
    assert grids(pdf.parse())[0][1] == ["Berth", "A place to moor for one vessel"]


def test_a_caption_and_a_note_inside_the_frame_are_text(pdf):
    table(pdf.page(), [["Table 2 Stocks", None, None], *STOCK, ["Source: the ledger", None, None]])
    parsed = pdf.parse()
    assert grids(parsed) == [STOCK]
    assert texts(parsed)[::2] == ["Table 2 Stocks", "Source: the ledger"]


def test_rows_that_no_rule_divides_are_still_rows(pdf):
    page = pdf.page()
    table(page, STOCK, ruled=False)
    for column in range(3):
        page.draw_rect((72 + 120 * column, 200, 192 + 120 * column, 280))
    page.draw_line((72, 220), (432, 220))
    assert grids(pdf.parse()) == [STOCK]


def test_a_table_that_runs_on_keeps_its_header_without_boxes_for_it(pdf):
    more = [["Oats", "West", "12"], ["Maize", "East", "7"]]
    table(pdf.page(), STOCK, y=700)
    table(pdf.page(), more, y=60)
    table(pdf.page(), [["Millet", "", "3"]], y=60)
    parsed = pdf.parse()
    assert grids(parsed) == [STOCK, [STOCK[0], *more], [STOCK[0], ["Millet", "", "3"]]]
    assert {(box.page, box.row) for box in parsed.pages[1].blocks[0].boxes} == {(2, 1), (2, 2)}


@pytest.mark.parametrize("following", [STOCK, RATES])
def test_a_table_with_a_header_of_its_own_gets_no_other(pdf, following):
    table(pdf.page(), STOCK, y=700)
    table(pdf.page(), following, y=60)
    assert grids(pdf.parse()) == [STOCK, following]


def test_frames_charts_lists_and_contents_are_no_tables(pdf):
    framed = pdf.page()
    for x in (60, 300):
        framed.draw_rect((x, 100, x + 240, 500))
        flow(framed, PROSE * 9, (x + 8, 110, x + 232, 490))
    chart = pdf.page()
    table(chart, [["", "", "", "", ""]] * 3 + [["", "May", "", "June", ""]] + [["", "", "", "", ""]] * 3, across=80)
    table(pdf.page(), [[f"{n}.", "Sound the tanks"] for n in range(1, 7)], across=30, ruled=False)
    chapters = ["Berths", "Fees", "Pilots", "Tugs", "Customs", "Index"]
    table(pdf.page(), [[name, str(3 + 7 * n)] for n, name in enumerate(chapters)], across=400, ruled=False)
    assert grids(pdf.parse()) == []


def test_only_the_page_with_an_unruled_table_is_shown_to_the_model(pdf, monkeypatch):
    asked, model = [], reader.table_regions
    monkeypatch.setattr(reader, "table_regions", lambda page, turn: asked.append(page.number) or model(page, turn))
    columns = pdf.page()
    for x in (60, 310):
        flow(columns, f"{PROSE * 2}\n" * 4, (x, 100, x + 230, 700))
    write(pdf.page(), [f"{n}.    Sound the tanks" for n in range(1, 7)])
    _between_prose(pdf, STOCK)
    _between_prose(pdf, STOCK, ruled=False)
    assert len(grids(pdf.parse())) == 2
    assert asked == [3]


CELL = st.sampled_from(["", "7", "1,204.50", "Rye", "north bin", "合计", "(3)", "-", "n/a", "...", "$"])
ROWS = st.integers(2, 6).flatmap(lambda n: st.lists(st.lists(CELL, min_size=n, max_size=n), min_size=1, max_size=8))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(rows=ROWS, rotation=st.sampled_from([0, 90, 180, 270]))
def test_no_cell_of_a_ruled_table_is_lost_or_moved(tmp_path_factory, rows, rotation):
    rows = [[f"Head {n}" for n in range(len(rows[0]))], *(row for row in rows if any(row))]
    pdf = Pdf(tmp_path_factory.mktemp("cells"))
    page = pdf.page()
    table(page, rows, across=75)
    page.set_cropbox(pymupdf.Rect(20, 20, 580, 800))
    page.set_rotation(rotation)
    parsed = pdf.parse()
    assert grids(parsed) == [rows]
    assert len(next(parsed.blocks()).boxes) == sum(bool(cell) for row in rows for cell in row)


BLANK_FORM = [["Sample", "Colour", "Mass"], ["Sand", "", ""], ["Clay", "", ""], ["Loam", "", ""]]


@pytest.mark.parametrize(
    "rows",
    [
        BLANK_FORM,
        [["Source", "Year"], ["", ""], ["", ""], ["", ""]],
        [["Name", ""], ["Rank", ""], ["Vessel", ""], ["Port", ""]],
        [["Skills of a pilot"], ["Reading the tides"], ["Handling tugs"], ["Knowing the channel"]],
    ],
)
def test_a_ruled_table_may_have_empty_cells_or_one_column(pdf, rows):
    _between_prose(pdf, rows)
    assert grids(pdf.parse()) == [rows]


@pytest.mark.parametrize("shaded", [False, True])
def test_rows_that_are_only_underlined_or_shaded_make_a_table_however_empty(pdf, shaded):
    page = pdf.page()
    for y in range(200, 300, 40 if shaded else 20):
        page.draw_rect((72, y, 432, y + (20 if shaded else 0.5)), color=None, fill=0.8)
    table(page, BLANK_FORM, ruled=False)
    assert [row for row in grids(pdf.parse())[0] if any(row)] == BLANK_FORM


@pytest.mark.parametrize("shaded", [False, True])
def test_a_header_outside_the_rules_belongs_to_the_table(pdf, shaded):
    page = pdf.page()
    if shaded:
        page.draw_rect((72, 180, 432, 200), color=None, fill=0.8)
    table(page, STOCK[:1], y=180, ruled=False)
    table(page, STOCK[1:])
    assert grids(pdf.parse()) == [STOCK]


def test_a_blank_form_may_have_a_title_across_its_top(pdf):
    table(pdf.page(), [["Soils", None, None], *BLANK_FORM])
    assert grids(pdf.parse())[0][-4:] == BLANK_FORM


def test_a_currency_sign_goes_with_the_figure_after_it(pdf):
    page = pdf.page()
    for number, label in enumerate(["Cash", "Stock", "Debts", "Total"]):
        for x, text in ((72, label), (200, "$"), (215, "737,877"), (253, "$"), (270, "431,560")):
            write(page, text, x=x, y=200 + 14 * number, size=9)
    assert grids(pdf.parse())[0][1] == ["Stock", "$ 737,877", "$ 431,560"]


def test_a_chart_with_a_scale_and_a_legend_is_no_table(pdf):
    page = pdf.page()
    for number, name in enumerate(["Barley", "Spelt", "Rye", "Oats", "Maize", "Wheat"]):
        page.draw_line((100, 200 + 20 * number), (300, 200 + 20 * number))
        write(page, f"{600 - 100 * number}", x=80, y=203 + 20 * number, size=9)
        write(page, name, x=330, y=208 + 20 * number, size=9)
        page.draw_rect((110 + 30 * number, 210 + 9 * number, 125 + 30 * number, 300), color=None, fill=0.5)
    assert grids(pdf.parse()) == []


@pytest.mark.parametrize("ruled", [False, True])
def test_contents_with_roman_numbers_or_rules_are_no_table(pdf, ruled):
    rows = [["Chapter", "Page"], ["Preface", "iv"], ["Berths", "1"], ["Fees", "9"], ["Index", "30"]]
    table(page := pdf.page(), rows, across=300, ruled=False)
    for y in range(200, 320, 20) if ruled else ():
        page.draw_line((72, y), (420, y))
    assert grids(pdf.parse()) == []


def test_a_heading_that_juts_into_the_column_before_keeps_its_own(pdf):
    table(page := pdf.page(), [["Grain", "Bin", None], *STOCK[1:]])
    write(page, "Tonnes", x=305, y=213, size=9)
    assert grids(pdf.parse()) == [STOCK]


ACCOUNTS = [
    ["Dues", "2026", "2025"],
    ["Berths", "1,200", "1,150"],
    ["Pilots", "85", "(12)"],
    ["Total", "1,285", "1,138"],
]


def test_tables_of_figures_are_found_without_the_layout_model(pdf, monkeypatch):
    monkeypatch.setattr(reader, "table_regions", lambda *_: pytest.fail("the model was asked"))
    write(page := pdf.page(), "Accounts of the Harbour", x=170, y=185, font="hebo")
    table(page, ACCOUNTS, ruled=False)
    write(page, PROSE, y=305, size=9)
    table(page, ACCOUNTS[:3], y=320, ruled=False)
    parsed = pdf.parse()
    assert (grids(parsed), texts(parsed)[::2]) == ([ACCOUNTS, ACCOUNTS[:3]], ["Accounts of the Harbour", PROSE.strip()])


def test_a_row_of_words_under_rows_of_figures_stays_in_the_table(pdf):
    table(pdf.page(), rows := [*ACCOUNTS, ["Audited", "Not yet", "In May"]], ruled=False)
    assert grids(pdf.parse()) == [rows]
