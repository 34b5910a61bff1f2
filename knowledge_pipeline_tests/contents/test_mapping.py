import pytest

from knowledge_pipeline.contents import apply_contents, contents_from_json
from knowledge_pipeline.document import Box, Chunk, Contents, PageKind, Section
from knowledge_pipeline.errors import ErrorCode, IngestError


def chunk(page, title=None, content="Some words of the text."):
    return Chunk(content, page, page, title)


def titles(chunks, *sections):
    return [each.section_title for each in apply_contents(chunks, Contents(sections), 10)]


def test_a_chunk_takes_the_deepest_section_and_the_type_above_it():
    sections = (Section("Rules", 2, 5, 1, "rule"), Section("Combat", 3, 4, 2), Section("Index", 7, 7))
    chunks = [chunk(page, "own") for page in range(1, 8)]
    mapped = apply_contents(chunks, Contents(sections, default_chunk_type="other"), 7)
    assert [(each.section_title, each.chunk_type) for each in mapped] == [
        ("own", "other"),
        ("Rules", "rule"),
        ("Combat", "rule"),
        ("Combat", "rule"),
        ("Rules", "rule"),
        ("own", "other"),
        ("Index", "other"),
    ]


def test_pages_become_printed_while_boxes_and_indexed_text_stay():
    before = Chunk("text", 5, 6, boxes=(Box(5, (0, 0, 1, 1)),), chunk_type="table", preamble="Old heading")
    [after] = apply_contents([before], Contents((Section("One", 1, 4),), page_offset=4), 8)
    assert (after.page_from, after.page_to, after.section_title, after.chunk_type) == (1, 2, "One", "table")
    assert (after.boxes, after.passage) == (before.boxes, before.passage)


def test_headings_tell_apart_the_sections_that_share_a_page():
    chunks = [
        chunk(1, "1.1 引言"),
        chunk(2, "1.1 引言"),
        chunk(2, "1.2 基本术语"),
        chunk(2, "细节"),
        chunk(2, "1.3 空间"),
    ]
    sections = Section("引言", 1, 2), Section("1.2　基本术语", 2, 2), Section("空间", 2, 3)
    assert titles(chunks, *sections) == ["引言", "引言", "1.2　基本术语", "1.2　基本术语", "空间"]


def test_a_title_that_the_parser_took_for_a_paragraph_still_parts_a_page():
    chunks = [chunk(1), chunk(1, content="The long end of the first section.\nOil"), chunk(1)]
    assert titles(chunks, Section("Water", 1, 1), Section("Oil", 1, 2)) == ["Water", "Water", "Oil"]


def test_without_headings_a_section_does_not_take_the_page_that_another_began_on():
    assert titles([chunk(1), chunk(2)], Section("Water", 1, 1), Section("Oil", 1, 2)) == ["Water", "Oil"]


def test_a_topic_is_under_its_own_title_from_its_first_word():
    chunks = [
        chunk(1, "Print method", "Print method\n\nUse it to print one or more topics."),
        chunk(1, "Syntax", "Syntax\n\nPrint()"),
        chunk(2, "Pumps", "Pumps\n\nOil\n\nThe list above links to the parts of this topic."),
        chunk(2, "Oil", "Oil\n\nChange it yearly."),
    ]
    sections = Section("Methods", 1, 1), Section("Print", 1, 1, 2), Section("Pumps", 2, 2), Section("Oil", 2, 2, 2)
    mapped = apply_contents(chunks, Contents(sections), 2, PageKind.TOPIC)
    assert [each.section_title for each in mapped] == ["Print", "Print", "Pumps", "Oil"]


def test_a_section_with_no_end_runs_to_the_last_page():
    contents = contents_from_json([{"title": "All", "page_from": 1}])
    assert apply_contents([chunk(9)], contents, 9)[0].section_title == "All"


@pytest.mark.parametrize(("first", "last", "offset"), [(9, 9, 2), (1, 11, 0), (1, 2, -1)])
def test_a_page_outside_the_document_is_refused(first, last, offset):
    with pytest.raises(IngestError, match="section 1") as refusal:
        apply_contents([], Contents((Section("A", first, last),), offset), 10)
    assert refusal.value.code is ErrorCode.PAGE_OUT_OF_RANGE
