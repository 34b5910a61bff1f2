import random

import pytest

from knowledge_pipeline.api.tables import frames_of, tables_in
from knowledge_pipeline.chunking import chunk_document
from knowledge_pipeline.chunking.whole_tables import whole_tables
from knowledge_pipeline.document import Block, BlockKind, Page, PageKind, ParsedDocument, Table, TablePart
from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.settings import ChunkSettings
from knowledge_pipeline.tables.query import run
from knowledge_pipeline.tables.records import TableQuery
from knowledge_pipeline.tables.sheet import Sheet

STOCK = """Item|Kind|Supplier|Stock|Price (EUR)|Made in|Due|Tax
Gate|Valves|Acme|1.250|10,50|DE|25/03/2024|19%
Ball|valves |Total|(300)|2,00|FR|03/04/2024|7%
Total Care Kit|Kits|Acme|7|ask|DE|01/12/2023|19%
Check|Valves|Acme|–|0,10|DE||7%
Total|||957|12,60|||"""


def block(text, **more):
    header, *rows = (tuple(line.split("|")) for line in text.split("\n"))
    return Block(BlockKind.TABLE, table=Table(header, tuple(rows)), **more)


def ask(text, **query):
    [table] = whole_tables(ParsedDocument((Page(1, (block(text),)),)))
    return run(Sheet(table), TableQuery(**query))


@pytest.mark.parametrize(
    ("caption", "is_scaled"), [("In thousands of euros", True), ("单位：万元", True), ("Stock", False)]
)
def test_a_sum_names_the_scale_that_only_the_caption_gives(caption, is_scaled):
    [table] = whole_tables(ParsedDocument((Page(1, (Block(BlockKind.PARAGRAPH, caption), block(STOCK))),)))
    found = run(Sheet(table), TableQuery(sum="Stock"))
    assert found.rows[0]["sum(Stock)"] == 957
    assert [caption in note for note in found.notes] == [True] * is_scaled


def test_groups_are_summed_without_the_total_and_cite_their_rows():
    found = ask(STOCK, where="kind=Valves", group_by="Supplier", sum="Stock", sort="Stock")
    assert found.rows == [
        {"Supplier": "Total", "sum(Stock)": -300, "count": 1},
        {"Supplier": "Acme", "sum(Stock)": 1250, "count": 2},
    ]
    assert found.sources == ["2", "1, 4"]
    whole = ask(STOCK, sum=["Stock", "Price"], mean="Tax", max="Due", min="Price")
    assert [*whole.rows[0].values()] == [957, 12.6, 0.13, 0.1, "2024-04-03", 4]
    assert whole.totals_left_out == "5"
    assert [(each.column, each.count, each.cells) for each in whole.unread.values()] == [("Price (EUR)", 1, {3: "ask"})]
    assert [(each.of, each.cells["Item"]) for each in whole.extremes] == [
        ("min(Price (EUR))", "Check"),
        ("max(Due)", "Ball"),
    ]


@pytest.mark.parametrize(
    ("condition", "rows"),
    {
        "Stock>=1000": "1",
        "Stock=1250": "1",
        "Price<2.5": "24",
        "Price≤0,10": "4",
        "Made in=FR": "2",
        "Made in in FR, 'de'": "1234",
        "Supplier not in Acme": "2",
        "Kind!=Valves": "3",
        "Item~CARE": "3",
        "Due=2024": "12",
        "Due>March 2024": "2",
        "Due<=2024-03": "13",
        "Due=": "4",
        "Tax>10%": "13",
    }.items(),
)
def test_a_condition_keeps_the_rows_that_it_names(condition, rows):
    assert "".join(ask(STOCK, where=condition, sort="Kind desc").sources) == "".join(sorted(rows, key="1243".index))


def test_rows_are_sorted_by_value_and_paged():
    found = ask(STOCK, sort="-Stock", columns="Item", offset=1, limit=2)
    assert (found.rows, found.total) == ([{"Item": "Total Care Kit"}, {"Item": "Ball"}], 4)
    assert [row["Stock"] for row in ask(STOCK, group_by="Stock", sort="Stock").rows] == ["(300)", "7", "1.250", "–"]
    assert ask(STOCK, where="Item=Total", sum="Stock").rows == [{"sum(Stock)": 957, "count": 1}]


def test_a_filter_that_matches_nothing_says_what_there_is():
    found = ask(STOCK, where="Kind=Valve", sum="Stock", max="Stock")
    assert found.rows == [{"sum(Stock)": None, "max(Stock)": None, "count": 0}]
    assert found.notes == ["no row has Kind=Valve; its values are Valves, Kits"]
    assert ask(STOCK, where="Kind=Valve", group_by="Kind", max="Stock", sort="-count").rows == []


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"sum": "Stok"}, "did you mean Stock"),
        ({"sum": "Kind"}, "holds no numbers"),
        ({"where": "__import__('os')"}, "cannot be understood"),
        ({"where": "Stock>Price*2"}, "cannot be compared"),
        ({"where": "Tax>10"}, "write 10%"),
        ({"count": True, "sort": "Stock"}, "choose from count"),
        ({"limit": 0}, "limit must be"),
        ({"where": {"Kind": "Valves"}}, "where takes a text"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(query, message):
    with pytest.raises(UsageError, match=message):
        ask(STOCK, **query)


@pytest.mark.parametrize(
    ("rows", "total", "count"),
    [
        ("a|1\nb|2\nSubtotal|3\nc|4\nd|5\nSubtotal|9\nGrand total|12", 12, 4),
        ("甲|1万\n乙|2万\n合 计|3万", 30000, 2),
        ("North|\na|1\nb|2\nNorth total|3\nSouth|\nc|4\nSouth total|4\nTotal revenue|7", 7, 3),
        ("Total staff|30\na|10\nb|20", 30, 2),
        ("a|1\nb|2\n|3", 3, 2),
        ("a|1\nb|2\n|4", 7, 3),
        ("a|1\nb|2\nTotal Care Kit|5\nSummer hat|8", 16, 4),
        ("a|1\nName|Amount\nb|2", 3, 2),
        ("a|1\nb|2\nCarried forward|3\nBrought forward|3\nc|4\nTotal|7", 7, 3),
        ("承前页|5\n甲|1\n过次页|6\n承前页|6\n乙|2\n合计|8", 8, 3),
        ("a|1\nb|2\nLosses carried forward|9", 12, 3),
        ("a|10\nb|20\nc|61\nTotal|91\nAverage|30.3\nMax|61\nCount|3", 91, 3),
        ("甲|80\n乙|91\n平均分|85.5\n最低分|80", 171, 2),
        ("Ann|5\nBo|7\nMax|7", 19, 3),
        ("Good|5\nPoor|7\nAverage|9", 21, 3),
        ("全省|600\n甲市|100\n乙市|500", 600, 2),
        ("a|1\nb|2\nAll regions|3", 3, 2),
        ("a|1\nb|2\nAll purpose|4", 7, 3),
        ("Rent|50\nPay|70\nTotal costs|120\nNet result|180", 120, 2),
        ("Sales|90\nCosts|(70)\nGross profit|20\nRent|(5)\nNet profit|15", 15, 3),
        ("人员|100\n其中：工资|80\n其中：奖金|5\n公用|50\n合计|150", 150, 2),
        ("合计|150\n其中：人员|100\n公用|50", 150, 2),
        ("甲|1\n乙|2\n合计|3\n制表人：王五|审核：赵六", 3, 2),
        ("一、收入|300\n产品|200\n服务|100\n二、其他|50\n合计|350", 350, 3),
        ("a|7\nb|2\nGoods|9\nc|5\nd|1\nServices|6\nTotal|15", 15, 4),
        ("a|1\nb|2\nc|3\nTotal|6", 6, 3),
        ("a|1\nb|2\nc|3\nd|8\nTotal|20", 14, 4),
        ("甲|1\n乙|2\n本月合计|3\n本年累计|54", 3, 2),
        ("甲|1\n乙|2\n广东 汇总|3\n数据汇总|9", 12, 3),
        ("a|200\nb|100\nSubtotal|300\nVAT|60\nAmount due|360", 360, 3),
        ("a|10\nb|20\nEast Average|15\nc|4\nd|8\nWest Average|6\nGrand Average|10.5", 42, 4),
        ("a|1.200\nb|800\nc|12.500", 14500, 3),
        ("a|1.200\nb|8.000\nc|0", 9.2, 3),
    ],
)
def test_totals_and_headings_are_not_counted(rows, total, count):
    assert ask(f"Name|Amount\n{rows}", sum="Amount").rows == [{"sum(Amount)": total, "count": count}]


@pytest.mark.parametrize("word", ["Average", "Max", "All", "全国", "Profit"])
def test_a_record_that_has_the_word_of_a_summary_is_data(word):
    for last in (2, 3, 4):
        table = f"Name|Score|Kind\nAnn|1|x\nBo|3|y\nCy|{last}|{word}"
        assert ask(table, sum="Score").rows == [{"sum(Score)": 4 + last, "count": 3}]


def test_a_part_of_a_row_counts_only_without_that_row():
    table = "Name|Kind|Cost\nStaff|a|100\nof which pay|b|80\nRent|b|50"
    assert ask(table, where="Kind=b", sum="Cost").rows == [{"sum(Cost)": 130, "count": 2}]
    assert ask(table, sum="Cost").notes == ["rows that are part of a row above were left out: 2"]


def test_a_group_that_is_named_once_holds_the_rows_under_it():
    pivot = "Region|Rep|Sales\nEast|Ann|10\n|Bo|20\nEast Total||30\nWest|Cy|5\n|Di|7\nWest Total||12"
    found = ask(pivot, group_by="Region", sum="Sales")
    assert [(row["Region"], row["sum(Sales)"]) for row in found.rows] == [("East", 30), ("West", 12)]
    assert found.notes == ["an empty cell of Region was read as the one above it"]
    assert ask(pivot, where="Rep=Di").rows == [{"Region": "West", "Rep": "Di", "Sales": "7"}]
    paged = "Region|Rep|Sales\nEast|Ann|10\n|Bo|20\nRegion|Rep|Sales\n|Cy|5"
    assert ask(paged, where="Region=East", sum="Sales").rows == [{"sum(Sales)": 35, "count": 3}]
    invoice = "Item|Text|Net\nDesk|oak|200\n|Subtotal|200\n|Freight|9\n|VAT|40"
    assert ask(invoice, where="Item=Desk", sum="Net").rows == [{"sum(Net)": 200, "count": 1}]
    gaps = "Region|Rep|Sales\nEast|Ann|10\nEast|Bo|20\n|Cy|5\n|Di|7"
    assert ask(gaps, where="Region=East", sum="Sales").rows == [{"sum(Sales)": 30, "count": 2}]


def test_a_sum_that_the_table_contradicts_says_so():
    [note] = ask("Name|Cost\na|50\nb|50\nc|20\nTotal|70", sum="Cost").notes
    assert "sum to 120" in note
    assert "70 in row 4" in note
    assert "their neighbours are data here: 3" in ask("Name|Net\na|50\nb|20\nc|70", sum="Net").notes[0]
    assert ask("Name|Net\na|50\nb|20\nAverage|35", sum="Net").notes == []
    assert ask(STOCK, sum=["Stock", "Price"]).notes == []


def test_amounts_in_different_units_are_not_added():
    found = ask("Name|Cost\na|$5\nb|€7\nc|USD 1", sum="Cost")
    assert [(row["unit(Cost)"], row["sum(Cost)"]) for row in found.rows] == [("USD", 6), ("EUR", 7)]
    listed = "Qty|Cost|Cost in EUR|Currency\n1|5|4|USD\n3|7|7|EUR"
    assert [row["unit(Cost)"] for row in ask(listed, sum="Cost").rows] == ["USD", "EUR"]
    assert [[*row.values()] for row in ask(listed, sum=["Qty", "Cost in EUR"]).rows] == [[4, 11, 2]]


def test_one_column_shows_that_the_dots_of_another_mark_thousands():
    assert ask("Name|A|B\na|12.480|13.105\nb|980|1.044", sum="B").rows[0]["sum(B)"] == 14149


def test_sums_of_cents_agree_with_whole_numbers():
    shuffler = random.Random(0)
    rows = [(shuffler.choice("abc"), shuffler.randrange(-(10**8), 10**8)) for _ in range(1_000)]
    found = ask(
        "\n".join(["Kind|Net", *(f"{kind}|{cents / 100:,.2f}" for kind, cents in rows)]), group_by="Kind", sum="Net"
    )
    expected = {name: sum(cents for kind, cents in rows if kind == name) / 100 for name in "abc"}
    assert {row["Kind"]: row["sum(Net)"] for row in found.rows} == expected


def test_a_table_that_runs_over_pages_is_one_and_its_chunks_say_which_part_they_are():
    caption = Block(BlockKind.PARAGRAPH, "Table 1: Stock")
    pages = [
        (caption, block("Name|N\na|1\nb|2")),
        (block("Name|N\nc|3\nTotal|6", continues=True),),
        (block("X|Y\nd|e"),),
    ]
    parsed = ParsedDocument(tuple(Page(n, blocks) for n, blocks in enumerate(pages, 1)), PageKind.PAGE)
    first, second = tables_in(parsed)
    assert (first.caption, first.page_from, first.page_to, first.rows, first.total_rows) == (
        "Table 1: Stock",
        1,
        2,
        3,
        "4",
    )
    assert ([each.type for each in first.columns], second.table) == (["text", "number"], 2)
    assert frames_of(parsed)[0]["N"].to_dict() == {1: 1, 2: 2, 3: 3}
    parts = [
        part.table for chunk in chunk_document(parsed, ChunkSettings()).chunks for part in chunk.parts if part.table
    ]
    assert parts == [TablePart(1, 1, 2, 4), TablePart(1, 3, 4, 4), TablePart(2, 1, 1, 1)]
