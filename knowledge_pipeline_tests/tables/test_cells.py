import pytest

from knowledge_pipeline.tables.cells import amount_of, date_of, decimal_mark, is_day_first

AMOUNTS = {
    "1,250.00": (1250, ""),
    "1.250,00": (1250, ""),
    "1 250,5": (1250.5, ""),
    "1'250.50": (1250.5, ""),
    "12,34,567": (1234567, ""),
    "1.250.000": (1250000, ""),
    "0,125": (0.125, ""),
    ".5": (0.5, ""),
    "(300)": (-300, ""),
    "300-": (-300, ""),
    "−4": (-4, ""),
    "（１２）": (-12, ""),
    "1.2E+3": (1200, ""),
    "$(1,200)": (-1200, "USD"),
    "-$5": (-5, "USD"),
    "12,50 €": (12.5, "EUR"),
    "$1.5M": (1500000, "USD"),
    "12%": (0.12, "%"),
    "(1.5)%": (-0.015, "%"),
    "3万": (30000, ""),
    "1.2亿元": (120000000, "CNY"),
    "1万5千": (15000, ""),
    "2亿3000万元": (230000000, "CNY"),
    "人民币1万元": (10000, "CNY"),
    "5 kg": (5, "kg"),
    "5 m": (5, "m"),
    "3 million": (3000000, ""),
    "~~12~~ 10": (10, ""),
    **{
        f"£500.00{mark}": (500, "GBP")
        for mark in ("¹", "²³", " [1]", "[^2]", " (a)", "‡", "①", "ᵃ", " (note 3)", "¹,²")
    },
    "83,445^3": (83445, ""),
    "$4.5 trillion": (4.5e12, "USD"),
    "$49 / mo": (49, "USD/mo"),
    "↓1.5%": (-0.015, "%"),
    "£10²": (10, "GBP"),
    "(1,200)³": (-1200, ""),
    "12%¹": (0.12, "%"),
    "5 m²": (5, "m2"),
    "(3)": (-3, ""),
    "$ (3)": (-3, "USD"),
    "1\xa0000": (1000, ""),
}


@pytest.mark.parametrize(("cell", "amount"), AMOUNTS.items())
def test_a_number_is_read_as_people_write_it(cell, amount):
    assert amount_of(cell) == amount


@pytest.mark.parametrize(
    "cell",
    [
        "call us",
        "10-20",
        "1.2.3",
        "007",
        "(300",
        "<5",
        "10³",
        "10^3",
        "2¹⁰",
        "2024-03-01",
        "5 Mar",
        "2024年",
        "4" * 16,
        "10 20",
    ],
)
def test_what_only_looks_like_a_number_is_not_read(cell):
    assert amount_of(cell) is None


def test_a_column_settles_what_a_cell_leaves_open():
    marks = [decimal_mark(cells) for cells in (["1.250", "3,5"], ["1.250", "3.5"], ["1.250", "7"])]
    assert marks == [",", ".", None]
    assert [amount_of("1.250", mark).value for mark in ",."] == [1250, 1.25]
    orders = [is_day_first(["03/04/2024", other]) for other in ("25/04/2024", "04/25/2024", "05/04/2024")]
    assert [str(date_of("03/04/2024", order)) for order in orders] == ["2024-04-03", "2024-03-04", "None"]


@pytest.mark.parametrize(
    "cell", ["2024-03-05", "5 March 2024", "2024年3月5日", "05.03.2024", "5-Mar-24", "2024/3/5 9:30"]
)
def test_a_date_is_read_as_people_write_it(cell):
    assert str(date_of(cell)) == "2024-03-05"
