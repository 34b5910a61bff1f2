"""What belongs together stays in one chunk, and chunks that only point elsewhere are marked."""

import pytest

from knowledge_pipeline.document import ChunkRole
from knowledge_pipeline_tests.chunking.documents import chunks, code, document, heading, sentences, table


def contents(*blocks, **settings):
    return [chunk.content for chunk in chunks(document(*blocks), **settings)]


def assert_whole(groups, gap):
    """The groups are parted by blank lines, or are lines of one block."""
    lines = [line for group in groups for line in group]
    found = contents(*lines) if gap == "\n\n" else contents(gap.join(lines))
    assert len(found) > 3
    assert [group for group in groups if not any(gap.join(group) in content for content in found)] == []


@pytest.mark.parametrize("gap", ["\n\n", "\n"])
@pytest.mark.parametrize(
    "question", ["Q: Where is berth {}", "Where is berth {}?", "问：{}号泊位在哪里", "{}号泊位在哪里？"]
)
def test_a_question_stays_with_its_whole_answer(question, gap):
    assert_whole([[question.format(n), *sentences(1 + n % 3, seed=n)] for n in range(20)], gap)


@pytest.mark.parametrize("gap", ["\n\n", "\n"])
@pytest.mark.parametrize("marker", ["- ", "{}. "])
def test_a_short_list_stays_with_its_lead_in(marker, gap):
    def items(n):
        return [marker.format(k) + text[:-1] for k, text in enumerate(sentences(2 + n % 4, n, words=(5, 12)), 1)]

    assert_whole([[f"Boat {n} carries:", *items(n)] for n in range(20)], gap)


def test_a_question_opens_the_first_chunk_of_an_answer_that_is_too_long():
    before, answer = " ".join(sentences(4, seed=1)), " ".join(sentences(12))
    [holder] = (content for content in contents(before, "Why?", answer) if "Why?" in content)
    assert f"Why?\n\n{answer[:60]}" in holder


@pytest.mark.parametrize("words", ["approx. 340", "approx. ten", "max. 40", "Jan. 5", "ca. $9", "incl. Sundays"])
@pytest.mark.parametrize("end", [".", ""])
def test_no_cut_falls_after_an_abbreviation(words, end):
    text = " ".join(f"{sentence[:-1]} {words} {sentence.lower()[:-1]}{end}" for sentence in sentences(40))
    found = contents(text, chunk_overlap=0)
    assert len(found) > 5
    assert not any(content.endswith(words.split()[0]) for content in found)


@pytest.mark.parametrize("dots", ["." * 90, " ." * 45 + " ", "…" * 30])
def test_a_contents_page_loses_its_dots_and_is_marked(dots):
    [chunk] = chunks(document(*(f"Harbour {letter}{dots}{3 * n + 1}" for n, letter in enumerate("ABCDEFGHIJKL"))))
    assert chunk.content.startswith("Harbour A … 1\n\nHarbour B … 4\n\n")
    assert chunk.role is ChunkRole.CONTENTS


def test_a_copyright_notice_is_marked_unless_it_only_closes_other_text():
    for notice in ("© 2031 Harbour Trust. All Rights Reserved.", "港务局 版权所有"):
        assert [chunk.role for chunk in chunks(document(notice))] == [ChunkRole.NOTICE]
        assert [chunk.role for chunk in chunks(document("The quay opens at six.", notice))] == [ChunkRole.BODY]


def test_dots_in_code_and_an_ellipsis_are_kept():
    assert contents("Wait... 等等……", code("print('..........')")) == ["Wait... 等等……\n\nprint('..........')"]


TITLES = ["Tides", "Berths", "Pilots", "Dues", "Cargo", "Ferries"]
WORKS = [f"[{n}] A. Lind. On tides. Harbour Review, {2000 + n}." for n in range(1, 4)]


@pytest.mark.parametrize(
    ("blocks", "role"),
    [
        ([f"{title} {4 * n + 2}" for n, title in enumerate(TITLES)], "contents"),
        ([heading("Index"), "Anchors, 31", "Buoys, 7"], "contents"),
        ([table(["Chapter", "Page"], *([title, str(4 * n)] for n, title in enumerate(TITLES)))], "contents"),
        ([heading("7. References"), "Lind, A. (2001). On tides."], "references"),
        (WORKS, "references"),
        ([f"{title} ........ {price}" for title, price in zip(TITLES, (9, 4, 7, 2, 8, 3), strict=True)], "body"),
        ([f"Step {n}" for n in range(1, 9)], "body"),
        ([heading("Contents"), "The box holds a pump, a hose and a manual."], "body"),
        ([heading("References"), "Give the names of two former employers."], "body"),
        ([table(["Port", "Berths"], *([title, str(4 * n)] for n, title in enumerate(TITLES)))], "body"),
    ],
)
def test_only_lists_of_pages_and_of_works_get_another_role(blocks, role):
    assert {chunk.role for chunk in chunks(document(*blocks))} == {role}
