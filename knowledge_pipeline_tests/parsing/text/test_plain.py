import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from knowledge_pipeline.parsing.text.plain import text_blocks
from knowledge_pipeline_tests.parsing.text_files import read

ENGLISH = (
    "The pump must be primed before it is started, and the valve on the suction side has to stay open "
    "for as long as the motor turns. Close it only when the gauge shows no pressure at all."
)
CHINESE = (
    "仓库每周一上午进行盘点，盘点期间暂停所有的出库作业，如有紧急订单请提前一天与值班人员联系，以免耽误发货的时间。"
)


def headings(text):
    return [block for block in read("a.txt", text) if isinstance(block, tuple)]


def test_hard_wrapped_prose_is_joined():
    assert read("a.txt", textwrap.fill(ENGLISH, 60) + "\n\nNext.") == [ENGLISH, "Next."]


def test_wrapped_chinese_is_joined_without_spaces():
    assert read("a.txt", textwrap.fill(CHINESE, 22)) == [CHINESE]


def test_an_indent_begins_a_paragraph_where_no_blank_line_does():
    assert read("a.txt", f"{textwrap.fill('　　' + CHINESE, 20, drop_whitespace=False)}\n" * 2) == [CHINESE, CHINESE]


def test_a_long_line_is_a_paragraph():
    assert read("a.txt", f"{CHINESE}\n{CHINESE}") == [CHINESE, CHINESE]


@pytest.mark.parametrize(
    "text",
    [
        "Jane Doe\n12 Mill Lane\nLeeds",
        "2024-01-05 09:00:01 INFO worker started on port 80.\n2024-01-05 09:00:02 INFO worker stopped on port 80.",
        "part          stock   remarks about the delivery\nbolt          40      comes in boxes of twenty.",
    ],
)
def test_addresses_logs_and_columns_keep_their_lines(text):
    assert read("a.txt", text) == [text]


def test_each_item_of_a_list_is_a_paragraph():
    items = ["- check the oil level in the gearbox and top it up", "- check the tension of the belt and adjust it."]
    assert read("a.txt", "\n".join(items)) == items


def test_a_wrapped_clause_is_joined_under_its_hanging_indent():
    wrapped = textwrap.fill(f"4.1   {ENGLISH}", 60, subsequent_indent=" " * 6)
    assert read("a.txt", f"{wrapped}\n{wrapped}") == [f"4.1   {ENGLISH}"] * 2


def test_a_reference_that_wraps_to_the_start_of_a_line_begins_no_clause():
    lines = [
        "The pump must be primed before it is started, as set out in",
        "Section 4. The valve stays open meanwhile.",
    ]
    assert read("a.txt", "\n".join([ENGLISH[:54], "side of it. " + lines[0][12:], lines[1]]))[0].endswith(
        "in " + lines[1]
    )


@pytest.mark.parametrize(
    "titles",
    [
        ("BOOK ONE: 1805", "CHAPTER IV"),
        ("Part 2", "Chapter Twenty-one. The Storm"),
        ("第一卷 风起", "第十二章 夜行"),
        ("第三章 休假", "一、年假"),
        ("# Guide", "## Install"),
        ("1. Scope", "1.1 Terms"),
    ],
)
def test_chapter_titles_are_headings_ranked_by_their_style(titles):
    assert headings("".join(f"{title}\n\nSome words.\n\n" for title in titles)) == list(enumerate(titles, 1))


def test_a_novel_without_blank_lines_has_its_chapters():
    assert headings(f"第一章 出门\n{CHINESE}\n第二章 回家\n{CHINESE}") == [(1, "第一章 出门"), (1, "第二章 回家")]


def test_underlined_lines_are_headings():
    assert headings("Guide\n=====\n\nWords.\n\nSetup\n-----\nMore words.") == [(1, "Guide"), (2, "Setup")]


@pytest.mark.parametrize(
    "text",
    [
        "Chapter 2 explains how the pump works\n\nMore.",
        "第一章 出门\n第二章 回家\n第三章 结局\n\n正文。",
        "1. Open the lid\n\n2. Pour the oil\n\n3. Close the lid\n\nDone.",
        "# first comment\n# second comment\nkey = 1",
    ],
)
def test_sentences_lists_and_comments_are_not_headings(text):
    assert headings(text) == []


def test_a_fence_is_one_piece_of_code():
    code = "```sh\n# fetch\n\nmake\n```"
    assert read("a.txt", f"Run:\n\n{code}\nDone.") == ["Run:", ("code", code), "Done."]


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"\n\n \t\f　#=-.1a。", "```", "第一章", "Chapter 1", "===", ENGLISH[:50], CHINESE[:25]]))
)
def test_only_whitespace_changes(pieces):
    text = "".join(pieces)
    assert "".join("".join(block.text for block in text_blocks(text)).split()) == "".join(text.split())
