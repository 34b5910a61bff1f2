"""The row and column model, through both of the formats that share it."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from knowledge_pipeline_tests.parsing.office.files import outline, parse, saved, workbook

STOCK = [["Part", "Bin", "Count"], ["Valve", "A", "3"], ["Seal", "B", "12"], ["Pump", "C", "7"]]
CREW = [["Name", "Team", "Role"], ["Ada", "Red", "lead"], ["Bo", "Blue", "cook"], ["Cy", "Red", "clerk"]]
PRICES = [["Fruit", "Price"], ["Fig", "4"], ["Lime", "2"], ["Plum", "5"]]


@pytest.fixture(params=["csv", "xlsx"])
def read(request, tmp_path):
    def read(rows):
        if request.param == "xlsx":
            return outline(parse(tmp_path, "a.xlsx", saved(workbook(rows))))[1:]
        text = io.StringIO()
        width = max(map(len, rows))
        csv.writer(text).writerows(row + [""] * (width - len(row)) for row in rows)
        return outline(parse(tmp_path, "a.csv", text.getvalue()))

    return read


@pytest.mark.parametrize("rows", [STOCK, CREW])
def test_empty_rows_and_columns_change_nothing(read, rows):
    for at in range(len(rows)):
        assert read([*rows[:at], [], [], *rows[at:]]) == [rows]
    for at in range(len(rows[0])):
        assert read([[*row[:at], "", *row[at:]] for row in rows]) == [rows]


@pytest.mark.parametrize("gap", [[], [[]]])
@pytest.mark.parametrize("rows", [STOCK, CREW])
def test_titles_and_details_above_the_header_are_paragraphs(read, rows, gap):
    assert read([["Depot"], ["Date:", "2024-05-01"], *gap, *rows]) == ["Depot", "Date: 2024-05-01", rows]


def test_a_note_under_a_table_is_a_paragraph_but_a_label_inside_it_is_a_row(read):
    rows = [*STOCK, [], ["Spares"], ["Bolt", "D", "9"], [], ["Counted in May."]]
    assert read(rows) == [[*STOCK, ["Spares", "", ""], ["Bolt", "D", "9"]], "Counted in May."]


@pytest.mark.parametrize(("first", "second"), [(STOCK, PRICES), (STOCK, CREW), (CREW, STOCK), (STOCK, STOCK)])
def test_tables_under_one_another_keep_their_own_headers(read, first, second):
    assert read([*first, [], *second]) == [first, second]


def test_a_title_parts_two_tables_of_words(read):
    other = [["Town", "River", "Coast"], ["Hull", "Humber", "east"]]
    assert read([*CREW, [], ["Ports"], *other]) == [CREW, "Ports", other]


def test_tables_side_by_side_are_apart(read):
    assert read([[*left, "", *right] for left, right in zip(STOCK, PRICES, strict=True)]) == [STOCK, PRICES]


def test_figures_beyond_a_spacer_column_stay_with_their_labels(read):
    rows = [["Zone", "Sales", "", "Costs", "Tax"], ["North", "5", "", "3", "1"], ["South", "8", "", "4", "2"]]
    assert read(rows) == [[row[:2] + row[3:] for row in rows]]


def test_a_second_header_row_is_joined_to_the_first(read):
    rows = [["", "Spring", "", "Autumn", ""], ["Zone", "In", "Out", "In", "Out"], ["North", "1", "2", "3", "4"]]
    assert read(rows) == [[["Zone", "Spring / In", "Spring / Out", "Autumn / In", "Autumn / Out"], rows[2]]]


@pytest.mark.parametrize(
    ("upper", "lower", "header"),
    [
        ("Zone,Sales,,", ",Q1,Q2,Q3", "Zone,Sales / Q1,Sales / Q2,Sales / Q3"),
        ("Zone,Sales,,Total", ",2023,2024,", "Zone,Sales / 2023,Sales / 2024,Total"),
        ("姓名,班级,成绩,", ",,语文,数学", "姓名,班级,成绩 / 语文,成绩 / 数学"),
        (",In,,Out,", "Zone,2023,2024,2023,2024", "Zone,In / 2023,In / 2024,Out / 2023,Out / 2024"),
    ],
)
@pytest.mark.parametrize("value", ["7", "good"])
def test_one_group_or_a_row_of_years_makes_a_second_header_row_too(read, upper, lower, header, value):
    body = [[name] + [value] * header.count(",") for name in ("North", "South")]
    assert read([upper.split(","), lower.split(","), *body]) == [[header.split(","), *body]]


def test_a_group_covers_its_columns_beside_one_that_is_named_twice(read):
    rows = [["Zone", "Sales", "", "Tax"], ["", "Q1", "Q2", "due"], ["North", "1", "2", "3"], ["South", "4", "5", "6"]]
    assert read(rows) == [[["Zone", "Sales / Q1", "Sales / Q2", "Tax / due"], *rows[2:]]]


@pytest.mark.parametrize("first", [["Ada", "pending", "n/a"], ["Ada", "-", "-"]])
def test_words_in_the_first_row_of_figures_are_not_a_header(read, first):
    rows = [["Name", "Age", "Score"], first, ["Bo", "30", "7"], ["Cy", "41", "9"]]
    assert read(rows) == [rows]


@pytest.mark.parametrize("header", [["", "Total"], ["Zone", "2023"]])
def test_a_header_may_lack_its_corner_or_be_a_year(read, header):
    rows = [header, ["North", "5"], ["South", "8"]]
    assert read(rows) == [rows]


@settings(
    derandomize=True, max_examples=150, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    kinds=st.lists(st.lists(st.sampled_from(["", "", "w{}x", "7{}7"]), max_size=9), min_size=1, max_size=12),
    merges=st.lists(st.tuples(*[st.integers(0, 5)] * 4), max_size=4),
)
def test_no_cell_is_lost(tmp_path, kinds, merges):
    rows = [[kind.format(f"{y:02}{x}") for x, kind in enumerate(row)] for y, row in enumerate([["w{}x"], *kinds])]
    book = workbook(rows)
    for top, left, height, width in merges:
        # Unlike `merge_cells`, this keeps the values that a range covers, as some writers do.
        book.active.merged_cells.add(f"{chr(65 + left)}{top + 1}:{chr(65 + left + width)}{top + height + 1}")
    parsed = parse(tmp_path, "a.xlsx", saved(book))
    words = {word for block in parsed.blocks() for word in block.content.split()}
    assert {text for row in rows for text in row if text} <= words
    assert all(
        len(row) == len(block.table.header) for block in parsed.blocks() if block.table for row in block.table.rows
    )


def test_figures_beside_a_gap_keep_their_labels_and_the_period_over_their_last_column(read):
    rows = [
        ["In tonnes", "", "First half 2031", "", "", "First half 2030"],
        ["", "Grain", "Coal", "", "Grain", "Coal"],
        ["Oslo", "3", "9", "", "—", "8"],
        ["Bergen", "4", "2", "", "—", "5"],
    ]
    names = [f"First half {year} / {cargo}" for year in (2031, 2030) for cargo in ("Grain", "Coal")]
    assert read(rows) == [[["In tonnes", *names], ["Oslo", "3", "9", "—", "8"], ["Bergen", "4", "2", "—", "5"]]]


@pytest.mark.parametrize(("first", "second"), [(STOCK, PRICES), (PRICES, STOCK), (CREW, STOCK)])
def test_tables_that_touch_keep_their_own_headers(read, first, second):
    assert read([*first, *second]) == [first, second]


@pytest.mark.parametrize(
    "second",
    [
        "Depot,Vans,Drivers / Leeds,4,6 / York,2,3",
        "Vehicle,Seats,Doors / Bus,92,103 / Tram,90,116",
        "Line,Uptime,Yield / A,99.5%,87.0% / B,97.1%,90.2%",
        "Lieferant,Ort,Telefon / Huber,Ulm,0731 5550 / Maier,Bonn,0228 5551",
        "仓库,货位,托盘 / 一号库,800,1200 / 二号库,650,900",
    ],
)
def test_other_values_in_the_same_columns_begin_a_table(read, second):
    tables = [[row.split(",") for row in each.split(" / ")] for each in ("Zone,In,Out / N,120,140 / S,90,95", second)]
    assert read([*tables[0], *tables[1]]) == tables


def test_a_title_or_a_header_of_years_or_of_two_rows_begins_a_table_that_touches(read):
    other = [["Page", "Hits", "Exits"], ["/a", "40", "3"], ["/b", "9", "1"]]
    years = [["Zone", "2025", "2026"], ["North", "5", "6"]]
    assert read([*STOCK, ["Top pages"], *other, *years]) == [STOCK, "Top pages", other, years]
    two = [["", "Plan", "", "Actual", ""], ["Item", "Q1", "Q2", "Q1", "Q2"], ["Rent", "5", "6", "7", "8"]]
    assert read([*PRICES, *two])[1] == [["Item", "Plan / Q1", "Plan / Q2", "Actual / Q1", "Actual / Q2"], two[2]]


@pytest.mark.parametrize(
    "row",
    [
        "材质,铸铁(HT200),不锈钢",
        "Bo,absent,absent",
        "York,1950,2000",
        "运费,免费,面议",
        "Trial,30 days,none",
        "型号,A,B",
    ],
)
def test_a_record_of_words_among_figures_begins_no_table(read, row):
    rows = [line.split(",") for line in ("型号,A,B", "a,5,7", "b,220,380", row, "c,30,45", "d,60,80")]
    assert read(rows) == [rows]


def test_a_header_that_repeats_across_parts_tables_that_touch(read):
    more = [PRICES[0], ["Kiwi", "1"], ["Pear", "3"], ["Date", "9"]]
    assert read([left + right for left, right in zip(PRICES, more, strict=True)]) == [PRICES, more]


def test_a_sheet_with_a_row_for_each_property_of_some_products_is_one_table(read):
    lines = "Model,A,B / Mass,5,7 / Volts,220,380 / Body,iron,steel / Life,8000,9000 / Speed,2900,3500"
    rows = [line.split(",") for line in lines.split(" / ")]
    assert read(rows) == [rows]


@pytest.mark.parametrize("row", ["Cy,Absent,Excused", "Cy,moved,returned", "Cy,Not marked,Resit", "Cy,缺考,免修"])
def test_words_that_say_why_figures_are_missing_begin_no_table(read, row):
    rows = [line.split(",") for line in ("Pupil,Maths,French", "Al,71,64", "Bea,88,90", row, "Di,55,61", "Ed,93,79")]
    assert read(rows) == [rows]
