from datetime import date, timedelta

import pytest

from knowledge_pipeline.analysis.dates import Period, moment_of, period_of, periods_in, span_of, without_dates
from knowledge_pipeline.analysis.spelling import values

SPELLINGS = {
    "2025-03-01": "2025-03-01; 2025/3/1; 2025.03.01; 20250301; 2025_03_01; 2025年3月1日; 2025 年 3 月 1 日; "
    "2025年3月1; 二〇二五年三月一日; 二○二五年三月一号; ２０２５年３月１日; "
    "1 March 2025; 1st of March, 2025; March 1, 2025; Mar. 1st 2025; "
    "1-Mar-25; 01Mar2025; 1st day of March 2025; 2025-Mar-01; 2025-03-01T23:30:00-08:00; Sat, 1 Mar 2025 9:30 pm",
    "2024-12-31": "31/12/2024; 12/31/2024; 31.12.2024; 12/31/24; 二零二四年十二月三十一日",
    "2024-03-03": "03/03/2024",
    "2025-03": "2025-03; 2025/3; 2025.03; 202503; 03/2025; March 2025; Mar-2025; 2025年3月; 二〇二五年三月",
    "2023-Q3": "2023-Q3; Q3 2023; 2023Q3; 3Q23; Q3'23; Q3-23; Q3 FY23; FY2023Q3; Q3 of fiscal year 2023; "
    "third quarter of 2023; 3rd Quarter 2023; 2023 third quarter; "
    "2023年第三季度; 2023年3季度; 2023年Q3; 2023财年第三财季",
    "2023-H1": "2023-H1; H1 2023; 1H23; first half of 2023; 2023年上半年; 2023年半年度; half-year 2023",
    "2023-H2": "second half 2023; 2023年下半年",
    "2018": "2018; FY2018; FY18; FY 2018; fiscal 2018; 2018年; 2018年度; 二〇一八年; 2018/19; 01/02/2018",
}


@pytest.mark.parametrize("expected", SPELLINGS)
def test_each_spelling_gives_the_same_period(expected):
    spellings = SPELLINGS[expected].split("; ")
    assert {text: str(period_of(text)) for text in spellings} == dict.fromkeys(spellings, expected)


@pytest.mark.parametrize(
    "text", ["", "soon", "March", "1 March", "Q3", "2023-02-31", "2023-13", "1.2.3", "in 2023", "9:30"]
)
def test_a_text_that_is_not_one_period_has_none(text):
    assert period_of(text) is None


def test_a_period_is_read_back_from_its_text():
    days = [Period.of_day(date(1999, 12, 1) + timedelta(days=n)) for n in range(0, 12000, 37)]
    longer = [Period.of_months(y, m, n) for y in (1850, 2011, 2024) for n in (1, 3, 6, 12) for m in range(1, 13, n)]
    periods = [each for each in days + longer if each.start.year > 1900 or each.months in (1, 12)]
    assert [period_of(str(period)) for period in periods] == periods


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from 2023 to 1 March 2025", "2023 2025-03-01"),
        ("2023-2025", "2023 2025"),
        ("Edition 4, April 2024", "2024-04"),
        ("3M_2018_10K", "2018"),
        ("budget2024_final", "2024"),
        ("AMCOR_2023Q4_EARNINGS", "2023-Q4"),
        ("自2021年1月1日起至2022年", "2021-01-01 2022"),
        ("2000 euros in room 2024 under ISO 9001, or $2025", ""),
        ("P-2000, RTX2080, INV-2024-001, 1920x1080, 3.2024, 2024.5 kg, (914) 253-2000", ""),
        ("2000元，第2024号，you may march 20 miles", ""),
    ],
)
def test_periods_are_told_from_other_numbers(text, expected):
    assert " ".join(map(str, periods_in(text))) == expected


def test_dates_are_taken_out_and_other_numbers_stay():
    assert without_dates("Invoice 4471 of 3 May 2024, Q2 2024").split() == ["Invoice", "4471", "of", ","]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tue, 03 Nov 2026 09:00:00 +0100", "2026-11-03T09:00:00+01:00"),
        ("2024年3月1日 9:05", "2024-03-01T09:05:00"),
        ("2024/3/1 10:00 Beijing time", "2024-03-01T10:00:00"),
        ("1 March 2024 10:00 CST", "2024-03-01T10:00:00"),
    ],
)
def test_a_moment_keeps_its_offset(text, expected):
    assert moment_of(text).isoformat() == expected


def test_a_date_that_reads_two_ways_has_no_span():
    assert (span_of("01/02/2024"), span_of("13/02/2024")[0].isoformat()) == (None, "2024-02-13T00:00:00")


def test_the_terms_of_dates_are_those_that_released_indexes_hold():
    day = "2031, date 2031-4, date -4-7, date 2031-4-7"
    stored = {
        **dict.fromkeys(["2031-04-07", "20310407", "二〇三一年四月七日", "7th of April, 2031"], day),
        **dict.fromkeys(["2031/04", "April 2031"], "2031, date 2031-4"),
        **dict.fromkeys(["4月7号", "Apr. 7", "7-Apr-31"], "date -4-7"),
        **dict.fromkeys(["FY2031", "Apr-2031", "2031_04_07"], ""),
        "4/7/2031": "2031, date 2031-7, date -7-4, date 2031-7-4, date 2031-4, date -4-7, date 2031-4-7",
        "third quarter 2031": "q3",
        "上半年": "h1",
    }
    assert {text: ", ".join(term for value in values(text) for term in value.terms) for text in stored} == stored
