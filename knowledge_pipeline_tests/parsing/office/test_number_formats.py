import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.parsing.office.sheets.number_formats import shown_number

ACCOUNTING = '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)'


@pytest.mark.parametrize(
    ("number", "code", "shown"),
    [
        (0.1 + 0.2, "General", "0.3"),
        (13800138000123, "General", "13800138000123"),
        (1234567890.12, "General", "1234567890.12"),
        (0.075, "0.0%", "7.5%"),
        (2.675, "0.00", "2.68"),
        (-0.001, "0.00", "0.00"),
        (0.5, "#.##", ".5"),
        (-1234567.5, "#,##0", "-1,234,568"),
        (1234567, '0.0,,"M"', "1.2M"),
        (42, "00000", "00042"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (5551234, "[<=9999999]###-####;(###) ###-####", "555-1234"),
        (-1234.5, ACCOUNTING, "$(1,234.50)"),
        (0, ACCOUNTING, "$-"),
        (-5, "[Red]0;[Blue]-0", "-5"),
        (9.5, "#,##0.00\\ [$€-407]", "9.50 €"),
        (9.5, '"¥"#,##0.00"元"', "¥9.50元"),
        (123456, '0\\.0,"万"', "12.3万"),
        (3, 'General" kg"', "3 kg"),
        (2.5, "0.0 m", "2.5 m"),
        (99999, "0.00E+00", "1.00E+05"),
        (0.012345, "##0.0E+0", "12.3E-3"),
        (2.25, "# ?/?", "2 1/4"),
        (0.5, "?/8", "4/8"),
        (45000, "yyyy\\-mm\\-dd", "2023-03-15"),
        (45000, "DD/MM/YY", "15/03/23"),
        (45000, "[$-409]ddd, mmmm d, yyyy;@", "Wed, March 15, 2023"),
        (45000, 'yyyy"年"m"月"d"日" aaaa', "2023年3月15日 星期三"),
        (45000, "[$-F800]dddd\\,\\ mmmm\\ dd", "2023-03-15"),
        (45000.5625, "m/d h:mm AM/PM", "3/15 1:30 PM"),
        (0.999999999, "hh:mm:ss", "00:00:00"),
        (1.5, "[h]:mm", "36:00"),
        (61.5 / 86400, "mm:ss.0", "01:01.5"),
        (1, "yyyy-mm-dd", "1900-01-01"),
        (-3, "yyyy-mm-dd", "-3"),
    ],
)
def test_a_number_reads_as_a_sheet_shows_it(number, code, shown):
    assert shown_number(repr(number), code) == shown


@settings(derandomize=True, max_examples=500, deadline=None)
@given(
    st.floats(), st.lists(st.sampled_from([*'0#?.,/%;"\\[]_*@ 1ymdhsea', "E+", "[h]", "[<0]", "AM/PM"])).map("".join)
)
def test_no_format_code_makes_a_number_unreadable(number, code):
    assert isinstance(shown_number(repr(number), code), str)
