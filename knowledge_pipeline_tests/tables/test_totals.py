"""Rows that sum others are found by their figures, whatever they are called."""

import random

import pytest

from knowledge_pipeline.chunking.whole_tables import whole_tables
from knowledge_pipeline.document import Page, ParsedDocument
from knowledge_pipeline.tables.query import run
from knowledge_pipeline.tables.records import TableQuery
from knowledge_pipeline.tables.sheet import Sheet
from knowledge_pipeline_tests.tables.test_query import ask, block

TOTALS = {
    "a label of income": ("a|50\nb|20\nRevenue|70", "3"),
    "any label on figures that chance cannot explain": ("a|4,210\nb|1,327\nThe group|5,537", "3"),
    "a statement": ("a|4,211\nb|1,325\nIn|5,536\nc|(1,851)\nd|(1,420)\nOut|(3,271)\nEBITDA|2,265", "3, 6-7"),
    "rounded figures": ("a|412.3\nb|210.6\nc|95.2\nd|(12.0)\nConsolidated|706.0", "5"),
    "a compact pivot table": ("East|60\nPens|25\nPaper|35\nNorth|12\nPens|12\nGrand Total|72", "1, 4, 6"),
    "a budget in three levels": ("甲|120\n子|40\n一|20\n二|20\n丑|80\n三|80\n乙|30\n寅|30\n合计|150", "1-2, 5, 7, 9"),
    "a whole over its parts": ("全国|150\n华北|40\n华东|110\n其中：上海|30\n#苏州|9", "1"),
    "a coincidence that the total denies": ("a|1,234\nb|4,327\nc|5,561\nTotal|11,122", "4"),
    "round figures": ("a|100\nb|250\nc|350", ""),
    "twice a price": ("a|19.99\nb|19.99\nc|39.98", ""),
}


@pytest.mark.parametrize(("rows", "totals"), TOTALS.values(), ids=list(TOTALS))
def test_rows_that_sum_others_are_left_out(rows, totals):
    assert ask(f"Name|Net\n{rows}", sum="Net").totals_left_out == totals


def test_a_record_that_sums_others_is_data_with_a_note():
    found = ask("Day|Text|Net\nMon|Invoice|120.53\nTue|Invoice|310.20\nWed|Payment|430.73", sum="Net")
    assert (found.totals_left_out, found.notes[0][-12:]) == ("", "data here: 3")


def test_subtotals_of_a_long_list_are_known_by_their_empty_cells():
    shuffler, lines, total = random.Random(0), ["Day|Supplier|Net"], 0
    for month, size in (("January", 400), ("February", 1), ("March", 400)):
        amounts = [shuffler.randrange(10**5) for _ in range(size)]
        lines += [*(f"2026-01-01|Acme|{each}" for each in amounts), f"{month}||{sum(amounts)}"]
        total += sum(amounts)
    assert ask("\n".join(lines), sum="Net").rows == [{"sum(Net)": total, "count": 801}]


def test_random_figures_are_hardly_ever_totals():
    shuffler, taken = random.Random(0), 0
    for _ in range(100):
        top = shuffler.choice([10, 100, 10_000])
        rows = (f"r{row}|{shuffler.randrange(1, top)}" for row in range(shuffler.choice([3, 6, 20])))
        taken += bool(ask("\n".join(["Name|Net", *rows]), sum="Net").totals_left_out)
    assert taken <= 1


@pytest.mark.parametrize(
    "rows",
    [
        "|||$\n1|a|x|5\n2|b|y|7",
        "一|硬件||\n1|a|x|5\n二|服务||\n1|b|y|7",
        "1|Roof||\n1.1|a|x|5\n2|Walls||\n2.1|b|y|7",
        "2026-03-01|a|x|5\n2026-03-02|b|y|7\n#共2笔记录|||",
    ],
)
def test_units_titles_of_parts_and_closing_lines_are_no_records(rows):
    assert ask(f"No|Name|Kind|Net\n{rows}", count=True).rows == [{"count": 2}]


def test_a_page_break_cuts_neither_a_merged_label_nor_a_row():
    first = block("Team|Name|Pay\nA|Ann|1\nA|Bo|5\nB|Cy|20\nB|Di van|70", merged=((1, 0), (3, 0)))
    second = block("Team|Name|Pay\n|Dijk|\n|Ed|300\nC|Flo|4000", continues=True)
    [table] = whole_tables(ParsedDocument((Page(1, (first,)), Page(2, (second,)))))
    assert run(Sheet(table), TableQuery(where="Team=B", sum="Pay")).rows == [{"sum(Pay)": 390, "count": 3}]


def test_a_column_is_found_by_the_last_row_of_its_header_and_times_are_summed():
    found = ask("Who|Work / Hours (h)|Work / Days\n第 1 组|7:30|1\n第 1 组|0:45|2", where="Who=第1组", sum="hours")
    assert found.rows == [{"sum(Work / Hours (h))": 8.25, "count": 2}]
