import subprocess
import sys
from itertools import pairwise

import pytest

from knowledge_pipeline.chunking import ChunkTools
from knowledge_pipeline.document import Block, BlockKind, Box, PageKind
from knowledge_pipeline_tests.chunking.documents import (
    ByteEncoder,
    chunks,
    code,
    document,
    heading,
    paged,
    sentences,
    table,
)


def contents(parsed, **settings):
    return [chunk.content for chunk in chunks(parsed, **settings)]


def test_a_heading_opens_its_sections_first_chunk_and_introduces_the_later_ones():
    first, second = "A" * 300, "B" * 300
    found = chunks(document(heading("Handbook"), heading("## Leave", 2), first, second, heading("Pay", 2), "Monthly."))
    assert [(chunk.preamble, chunk.content, chunk.section_title) for chunk in found] == [
        ("", f"Handbook\n\n## Leave\n\n{first}", "Leave"),
        ("Handbook > Leave", second, "Leave"),
        ("Handbook", "Pay\n\nMonthly.", "Pay"),
    ]


def test_a_heading_is_not_left_alone_above_a_paragraph_that_fills_a_chunk():
    paragraph = " ".join(sentences(9))[:498]
    first, _ = contents(document(heading("Leave"), paragraph))
    assert first.startswith(f"Leave\n\n{paragraph[:100]}")


def test_headings_with_nothing_under_them_are_kept():
    assert contents(document(heading("One"), heading("Two"), "Text.", heading("End"))) == ["One\n\nTwo\n\nText.", "End"]


def test_a_long_path_loses_its_outermost_headings():
    last = chunks(document(heading("x" * 140), heading("Leave", 2), heading("Sick days", 3), *sentences(20)))[-1]
    assert last.preamble == "Leave > Sick days"


def test_paragraphs_that_fit_are_neither_cut_nor_repeated():
    paragraphs = sentences(200)
    found = contents(document(*paragraphs))
    assert "\n\n".join(found).split("\n\n") == paragraphs
    assert min(map(len, found)) > 100
    assert sum(map(len, found)) / len(found) > 280


@pytest.mark.parametrize(
    "sentence",
    [
        "Dr. Li et al. paid 3.5 dollars, e.g. for item {} of J. Smith in Fig. 2 there. ",
        "第{}条，员工说：“年假为3.5天。”",
    ],
)
def test_a_long_paragraph_is_cut_at_sentence_ends_with_an_overlap(sentence):
    text = "".join(sentence.format(n) for n in range(60)).strip()
    apart, overlapping = contents(document(text), chunk_overlap=0), contents(document(text))
    assert len(apart) > 2
    assert all(content.endswith(sentence.strip()[-4:]) for content in apart + overlapping)
    assert "".join(apart).replace(" ", "") == text.replace(" ", "")
    for before, after in pairwise(overlapping):
        assert any(before.endswith(after[:length]) for length in range(10, 51))


def test_a_chunk_crosses_pdf_pages_and_cites_each():
    boxes = [Box(page, (0.1, 0.1, 0.9, 0.2)) for page in (1, 3)]
    first, second = (Block(BlockKind.PARAGRAPH, "Text.", boxes=(box,), ocr=box.page == 3) for box in boxes)
    [chunk] = chunks(paged(PageKind.PAGE, [first], [], [second]))
    assert (chunk.page_from, chunk.page_to, chunk.ocr) == (1, 3, True)
    assert chunk.boxes == tuple(Box(box.page, box.bbox, offset=at) for box, at in zip(boxes, (0, 7), strict=True))


@pytest.mark.parametrize("kind", [PageKind.SLIDE, PageKind.SHEET, PageKind.TOPIC])
def test_neither_a_chunk_nor_a_heading_crosses_a_slide_sheet_or_topic(kind):
    found = chunks(paged(kind, [heading("One"), "A."], ["B."], [heading("Three")], ["C."]))
    assert [(chunk.content, chunk.section_title, chunk.page_to) for chunk in found] == [
        ("One\n\nA.", "One", 1),
        ("B.", None, 2),
        ("Three", "Three", 3),
        ("C.", None, 4),
    ]


def test_a_slide_is_one_chunk_beside_its_tables():
    slide = [heading("Sales"), "Up.", table(["Q"], ["1"]), heading("Outlook", 2), "Good."]
    text, grid = chunks(paged(PageKind.SLIDE, slide))
    assert (text.content, text.section_title) == ("Sales\n\nUp.\n\nOutlook\n\nGood.", "Sales")
    assert (grid.chunk_type, grid.content) == ("table", "Sales\n\n| Q |\n| --- |\n| 1 |")


def test_code_stays_whole_past_the_chunk_size():
    source = "\n".join(f"    total += {n}" for n in range(100))
    [chunk] = chunks(document(heading("Example"), code(source)))
    assert (chunk.content, chunk.chunk_type) == (f"Example\n\n{source}", "code")
    assert chunks(document("Run:", code("ls")))[0].chunk_type == "text"


def test_very_long_code_is_split_at_lines_and_keeps_its_indentation():
    source = "\n".join(f"    total += {n}. Or so" for n in range(400))
    found = contents(document(code(source)))
    assert "\n".join(found) == source
    assert max(map(len, found)) <= 500


def test_tokens_are_counted_only_where_the_length_leaves_doubt():
    encoder = ByteEncoder(600)
    chunks(document(heading("Title"), *sentences(50)), tools=ChunkTools(encoder))
    assert not encoder.counted
    found = chunks(document("很长的一句话。" * 70), tools=ChunkTools(encoder))
    assert max(len(chunk.indexed_text.encode()) for chunk in found) <= 600


def test_chunking_imports_nothing_heavy():
    command = [sys.executable, "-c", "import sys, knowledge_pipeline.chunking; print(*sys.modules)"]
    assert not {"numpy", "torch", "httpx", "dagster"} & set(subprocess.check_output(command, text=True).split())
