import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.office.files import outline, parse

ROWS = [["城市", "Price", "Note"], ["杭州市", "3,50", 'red; "ripe"'], ["乌鲁木齐", "4,20", "two\nlines"]]


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize("separator", ",;\t|，")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("name", ["a.csv", "a.TSV"])
def test_any_usual_separator_gives_the_same_table_under_any_name(tmp_path, separator, quoting, name):
    assert outline(parse(tmp_path, name, written(ROWS, delimiter=separator, quoting=quoting))) == [ROWS]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
def test_any_usual_encoding_gives_the_same_table(tmp_path, encoding):
    rows = [["部门", "预算"], ["研发中心", "一百二十万元"], ["市场推广部", "八十万元"]]
    assert outline(parse(tmp_path, "a.csv", written(rows).encode(encoding))) == [rows]


@pytest.mark.parametrize(
    "text", ["sep=:\na:b\n1:2", "a,b,\r1,2,\r,,\r", 'a, "b"\n 1 , 2\n\n\n', "```csv\na,b\n1,2\n```\n", 'a,b\n="1",2']
)
def test_the_habits_of_exporters_change_nothing(tmp_path, text):
    assert outline(parse(tmp_path, "a.csv", text)) == [[["a", "b"], ["1", "2"]]]


@pytest.mark.parametrize(
    "lines", [["Plant", "sea kale"], ["Plant", "kale, sea", "thrift", "aster"], ["Price", "3,50", "4,20"]]
)
def test_one_column_is_not_cut_at_its_commas(tmp_path, lines):
    assert outline(parse(tmp_path, "a.csv", "\n".join(lines))) == [[[line] for line in lines]]


def test_ragged_rows_keep_every_field(tmp_path):
    assert outline(parse(tmp_path, "a.csv", "a,b\n1\n2,3,4\n5,6")) == [
        [["a", "b", ""], ["1", "", ""], ["2", "3", "4"], ["5", "6", ""]]
    ]


def test_a_quote_that_never_closes_does_not_swallow_the_rows_after_it(tmp_path):
    parsed = parse(tmp_path, "a.csv", 'part,size\npipe,"5 inch\nbolt,8\n')
    assert outline(parsed) == [[["part", "size"], ["pipe", "5 inch"], ["bolt", "8"]]]
    assert "line 2" in parsed.notes[0].message


def test_a_file_whose_quotes_never_close_is_refused_by_its_line(tmp_path):
    with pytest.raises(IngestError, match="from line 1 on"):
        parse(tmp_path, "a.csv", 'a","b\n' * 100)


def test_a_very_long_field_is_kept(tmp_path):
    assert outline(parse(tmp_path, "a.csv", "a,b\n1," + "x" * 300_000))[0][1][1] == "x" * 300_000


@pytest.mark.parametrize("text", ["1,2\n" * 51, "a,b\n" + "".join("," * at + "1,2\n" for at in range(12))])
def test_too_many_cells_are_refused_counting_the_empty_ones_in_a_table(tmp_path, text):
    with pytest.raises(IngestError, match="KP_MAX_CELLS"):
        parse(tmp_path, "a.csv", text, max_cells=100)


@settings(
    derandomize=True, max_examples=150, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
@given(
    fillings=st.lists(st.lists(st.text('ab1,;|"\n\t '), min_size=3, max_size=3), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
)
def test_no_field_is_changed(tmp_path, fillings, separator):
    rows = [["A", "B", "C"], *([f"x{text}x" for text in row] for row in fillings)]
    assert outline(parse(tmp_path, "a.csv", written(rows, delimiter=separator))) == [rows]
