from dataclasses import replace

from knowledge_pipeline.contents import carry_over
from knowledge_pipeline.document import Block, BlockKind, Contents, Page, PageKind, ParsedDocument, Section

BODY = "Ordinary words about the plant, which go on for more than a line."
FRONT = ["Cover", "1 Pumps ..... 1|1.1 Priming ..... 2|2 Valves ..... 3"]
PUMPS, VALVES = [f"# 1 Pumps|{BODY}", f"{BODY}|## 1.1 Priming|{BODY}"], [f"# 2 Valves|{BODY}", BODY]
SECTIONS = (
    Section("1 Pumps", 1, 2, 1, "procedure"),
    Section("1.1 Priming", 2, 2, 2),
    Section("2 Valves", 3, 4, 1, "rule"),
)
CONFIRMED = Contents(SECTIONS, page_offset=2, default_chunk_type="other")


def book(*pages, kind=PageKind.PAGE, first_numbered=None):
    """A page is its blocks with `|` between them. `#` marks a heading."""

    def block(text):
        level = len(text) - len(text.lstrip("#"))
        return Block(BlockKind.HEADING if level else BlockKind.PARAGRAPH, text.lstrip("# "), level)

    def label(number):
        return str(number - first_numbered + 1) if first_numbered and number >= first_numbered else None

    numbered = (Page(n, tuple(map(block, page.split("|"))), label(n)) for n, page in enumerate(pages, 1))
    return ParsedDocument(tuple(numbered), kind)


FIRST = book(*FRONT, *PUMPS, *VALVES)


def spans(contents):
    return [(each.title, each.page_from, each.page_to) for each in contents.sections]


def test_an_edit_that_moves_nothing_keeps_the_mapping():
    assert carry_over(CONFIRMED, FIRST, FIRST) == carry_over(CONFIRMED, None, FIRST) == CONFIRMED


def test_sections_follow_their_titles_when_pages_are_added():
    carried = carry_over(CONFIRMED, FIRST, book(*FRONT, *PUMPS, BODY, *VALVES, BODY))
    assert spans(carried) == [("1 Pumps", 1, 3), ("1.1 Priming", 2, 3), ("2 Valves", 4, 6)]
    assert (carried.page_offset, carried.sections[2].chunk_type, carried.default_chunk_type) == (2, "rule", "other")


def test_longer_front_matter_changes_the_offset_unless_the_pages_numbers_say_otherwise():
    pages = (*FRONT, "Foreword", *PUMPS, *VALVES)
    assert carry_over(CONFIRMED, FIRST, book(*pages)) == replace(CONFIRMED, page_offset=3)
    carried = carry_over(CONFIRMED, FIRST, book(*pages, first_numbered=3))
    assert (carried.page_offset, carried.sections[0].page_from) == (2, 2)


def test_a_section_that_is_gone_is_named_and_its_children_keep_their_type():
    carried = carry_over(CONFIRMED, FIRST, book(*FRONT, PUMPS[1], *VALVES))
    assert (carried.missing, carried.sections[0].chunk_type) == (("1 Pumps",), "procedure")


def test_chapters_may_be_renumbered_and_change_places_and_a_new_one_joins_no_other():
    carried = carry_over(
        CONFIRMED, FIRST, book(*FRONT, f"# 1 Valves|{BODY}", f"# 2 Tanks|{BODY}", "# 3 Pumps", PUMPS[1])
    )
    physical = [
        (title, first + carried.page_offset, last + carried.page_offset) for title, first, last in spans(carried)
    ]
    assert physical == [("2 Valves", 3, 3), ("1 Pumps", 5, 6), ("1.1 Priming", 6, 6)]
    assert (carried.page_offset, carried.missing) == (2, ())


def test_a_repeated_title_stays_in_its_own_chapter():
    pages = ["# Pumps", "## Notes", "# Valves", "## Notes"]
    sections = tuple(Section(page.lstrip("# "), n, n, page.count("#")) for n, page in enumerate(pages, 1))
    carried = carry_over(Contents(sections), book(*pages), book(BODY, BODY, *pages))
    assert [each.page_from for each in carried.sections] == [3, 4, 5, 6]


def test_a_title_in_the_bodys_type_is_found_but_not_in_the_printed_contents_or_a_sentence():
    after = book(*FRONT, f"1 Pumps {BODY}", "Valves are covered later.", f"1.1 Priming\n{BODY}", f"2 Valves {BODY}")
    assert [each.page_from for each in carry_over(CONFIRMED, None, after).sections] == [1, 3, 4]


def test_a_folder_with_no_page_of_its_own_moves_with_its_first_topic():
    topics = ["# Print", "# Close"]
    contents = Contents(
        (Section("Methods", 1, 2, 1, "reference"), Section("Print", 1, 1, 2), Section("Close", 2, 2, 2))
    )
    carried = carry_over(contents, book(*topics, kind=PageKind.TOPIC), book("# News", *topics, kind=PageKind.TOPIC))
    assert (spans(carried), carried.page_offset) == ([("Methods", 2, 3), ("Print", 2, 2), ("Close", 3, 3)], 0)


def test_a_section_that_its_user_ended_early_keeps_its_length():
    contents = Contents((Section("1 Pumps", 3, 3), Section("2 Valves", 5, 5)))
    assert spans(carry_over(contents, FIRST, book(BODY, *FRONT, *PUMPS, *VALVES))) == [
        ("1 Pumps", 4, 4),
        ("2 Valves", 6, 6),
    ]


def test_a_section_on_an_unchanged_page_needs_no_title_and_ignores_its_title_elsewhere():
    pages = [f"Button|{BODY}", "# Buttons and keys", f"{BODY}|More"]
    contents = Contents((Section("Overview", 1, 1), Section("Button", 2, 2), Section("Keys", 2, 3)))
    carried = carry_over(contents, book(*pages), book("New", *pages))
    assert spans(carried) == [("Overview", 2, 2), ("Button", 3, 3), ("Keys", 3, 4)]
