import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline_tests.parsing.text_files import read

LONG = "A sentence about pumps. " * 25 + "End."
PARTS = [["id", "name"], ["1", "bolt"], ["2", "nut"]]


def test_values_are_shown_with_their_paths_and_without_escapes():
    source = r'{"t": "\u9000\u8d27\u0000", "a": {"ok": false, "n": null}, "tags": ["x", "y"], "l": [{"k": 0}]}'
    assert read("a.json", source) == ["t: 退货\na.ok: false\na.n: null\ntags: x, y\nl[1].k: 0"]


def test_numbers_stay_as_written_and_repeated_keys_keep_every_value():
    big = "9" * 5_000
    assert read("a.json", f'{{"n": 1.10, "n": {big}, "n": 1e400, "n": NaN}}') == [
        f"n: 1.10\nn: {big}\nn: 1e400\nn: NaN"
    ]


@pytest.mark.parametrize(
    "source",
    [
        '[{"id": 1, "name": "bolt"}, {"name": "nut", "id": 2}]',
        '{"id": 1, "name": "bolt"}\r\n\r\n{"id": 2, "name": "nut"}\r\n',
        '[{"id": 1, "name": "bolt",}, {"id": 2, "name": "nut"},\n]',
        '```json\n[{"id": 1, "name": " bolt"}, {"id": 2, "name": "nut"}]\n```\n',
        '[["id", "name"], [1, "bolt"], [2, "nut"]]',
    ],
)
def test_like_records_are_a_table(source):
    assert read("a.json", source) == [PARTS]


def test_unlike_records_are_paragraphs():
    assert read("a.json", '[{"a": 1}, {"b": 2}, 3]') == ["a: 1", "b: 2", "3"]


def test_long_parts_are_sections_and_nothing_stands_under_the_wrong_one():
    source = json.dumps({"faq": [{"title": "Priming", "text": LONG}, {"text": "Short."}], "version": 2})
    assert read("a.json", source) == [
        "version: 2",
        (1, "faq"),
        (2, "Priming"),
        f"title: Priming\ntext: {LONG}",
        (2, "faq [2]"),
        "text: Short.",
    ]


def test_comments_are_kept_and_a_url_is_not_one():
    assert read("a.json", '{\n// the port\n"url": "http://a/*b*/,]" /* fixed */}') == [
        "the port\nfixed",
        "url: http://a/*b*/,]",
    ]


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ('{"a": [1, 2', "cut short"),
        ('{"a": 1}\n{"a": "secr', "cut short at line 2"),
        ('{"a": 1,\n secret: 2}', "line 2, column 2"),
        ("[" * 300 + "]" * 300, "KP_MAX_DEPTH"),
        ("[" * 100_000, "levels of nesting"),
        ("{}", "is empty"),
    ],
    ids=range(6),
)
def test_a_refusal_names_the_cause_and_quotes_nothing(source, cause):
    with pytest.raises(IngestError, match=cause) as refusal:
        read("a.json", source)
    assert "secr" not in refusal.value.message


def test_nesting_up_to_the_limit_is_read():
    assert LONG in str(read("a.json", '{"k":' * 200 + json.dumps(LONG) + "}" * 200))


def test_too_many_cells_are_refused():
    with pytest.raises(IngestError, match="KP_MAX_CELLS"):
        read("a.json", json.dumps([{"a": 1, "b": 2}] * 6), max_cells=10)


WORDS = st.integers(0, 999).map(lambda number: f"w{number}x" + " and on" * 80 * (number % 5 == 0))
VALUES = st.recursive(WORDS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner))


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(VALUES)
def test_no_value_is_lost(value):
    source = json.dumps({"first": "word", "rest": value})
    assert str(read("a.json", source)).count("x") == source.count("x")
