import pytest

from knowledge_pipeline.api.markdown import part_of
from knowledge_pipeline.contents.structure import find_span, spans_of
from knowledge_pipeline.document import Block, BlockKind, Contents, Page, PageKind, ParsedDocument, Section, Table
from knowledge_pipeline.errors import NotFoundError, UsageError

PAGES = [
    ["# 1 Scope", "All staff.", "# 4 Payment", "## 4.1 Terms", "Thirty days."],
    ["More terms.", "## 4.2 Late payment", "4.2.1 Interest is due.", "It is 8%.", "4.2.2 Costs are due."],
    ["# 第五章 附则", "## Terms", "Other.", "# 42 Index"],
]


def block(text):
    level = text.count("#")
    return Block(BlockKind.HEADING if level else BlockKind.PARAGRAPH, text.lstrip("# "), level)


PARSED = ParsedDocument(tuple(Page(n, tuple(map(block, texts))) for n, texts in enumerate(PAGES, 1)), PageKind.PAGE)


def found(wanted, contents=None):
    span = find_span(PARSED, spans_of(PARSED, contents or Contents()), wanted)
    return span.start, span.stop, span.page_from, span.page_to


@pytest.mark.parametrize(
    ("names", "span"),
    [
        (["4", "payment", "Chapter 4", "#2", "4 Payment"], (2, 10, 1, 2)),
        (["4.1", "section 4.1", "4.1 terms"], (3, 6, 1, 2)),
        (["4.2", "late"], (6, 10, 2, 2)),
        (["4.2.1"], (7, 9, 2, 2)),
        (["第五章", "第5章", "附则"], (10, 13, 3, 3)),
        (["42"], (13, 14, 3, 3)),
    ],
)
def test_a_section_is_found_by_its_title_or_number_with_those_under_it(names, span):
    assert [found(name) for name in names] == [span] * len(names)


def test_a_name_that_fits_none_or_several_says_what_there_is():
    with pytest.raises(NotFoundError, match="#1 1 Scope; #2 4 Payment"):
        found("3")
    with pytest.raises(UsageError, match=r"#3 4\.1 Terms; #6 Terms"):
        found("term")


@pytest.mark.parametrize(("chapter", "article"), [("第二章", "第二条"), ("第2章", "第2条"), ("Chapter 2", "Article 2")])
def test_an_article_is_not_the_chapter_of_the_same_number(chapter, article):
    texts = ["# General", f"{article} All staff.", f"# {chapter} Limits", "Some limits."]
    parsed = ParsedDocument((Page(1, tuple(map(block, texts))),), PageKind.PAGE)
    spans = spans_of(parsed, Contents())
    assert [find_span(parsed, spans, name).start for name in (article, chapter)] == [1, 2]


def test_an_appendix_is_not_the_section_of_the_same_number():
    with pytest.raises(NotFoundError):
        found("Appendix 1")


def test_confirmed_contents_come_before_headings():
    contents = Contents((Section("Rules", 0, 1), Section("Late payment", 1, 1), Section("Annex", 2, 2)), page_offset=1)
    assert [found(name, contents) for name in ("Rules", "Late payment", "3")] == [
        (0, 6, 1, 2),
        (6, 10, 2, 2),
        (10, 14, 3, 3),
    ]


@pytest.mark.parametrize("size", [1, 25, 37, 100, 1_000])
def test_parts_of_markdown_keep_rows_whole_under_their_header(size):
    table = Table(("Name", "N"), tuple((f"pump {n}" + "s" * 40 * (n == 9), str(n)) for n in range(30))).markdown()
    head, rule, *rows = table.split("\n")
    text, offset, seen, prose = f"Some words before.\n\n{table}\n\n{'word ' * 30}\n\n{table}\n", 0, [], ""
    while offset is not None:
        part, offset = part_of(text, offset, size)
        lines = [line for line in part.split("\n") if "|" in line]
        assert not lines or (lines[:2] == [head, rule] and lines[2:])
        seen += [line for line in lines if line not in (head, rule)]
        prose += "".join(line for line in part.split("\n") if "|" not in line)
    assert (seen, prose) == (rows * 2, "Some words before." + "word " * 30)
