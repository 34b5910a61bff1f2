"""Finds a bookmark's title among the lines of its page, and makes a heading of it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from knowledge_pipeline.parsing.characters import NUMBER, letters_of
from knowledge_pipeline.parsing.pdf.layout import Line, Paragraph, Part

HEADING_LINES = 3
NUMBER_CHARACTERS = 12  # of a heading's number, which its bookmark may lack


class Bookmark(NamedTuple):
    level: int
    title: str
    page: int


def mark_title(parts: list[Part], bookmark: Bookmark) -> bool:
    """Make a heading of the lines that spell a bookmark's title, if any on its page do."""
    title = letters_of(bookmark.title)
    lines = [
        (index, number, line)
        for index, part in enumerate(parts)
        if isinstance(part, Paragraph) and not part.heading
        for number, line in enumerate(part.lines)
    ]
    plain = [letters_of(line.text) for _, _, line in lines]
    matches = []
    for start, (_, number, line) in enumerate(lines):
        for stop in range(start + 1, min(start + HEADING_LINES + 1, len(lines)) + 1):
            text = "".join(plain[start:stop])
            adjacent = lines[stop - 1][0] - lines[start][0] < stop - start
            if plain[start] and adjacent and (text == title or (not number and _differ_by_number(text, title))):
                matches.append((-line.size, text != title, number > 0, not line.bold, start, stop))
                break
    if not matches:
        return False
    *_, start, stop = min(matches)
    (first, begin, _), (last, end, _) = lines[start], lines[stop - 1]
    before = [line for index, number, line in lines if index == first and number < begin]
    after = [line for index, number, line in lines if index == last and number > end]
    heading = Paragraph([line for _, _, line in lines[start:stop]], heading=bookmark.level)
    parts[first : last + 1] = [part for part in (Paragraph(before), heading, Paragraph(after)) if part.lines]
    return True


def _differ_by_number(a: str, b: str) -> bool:
    shorter, longer = sorted((a, b), key=len)
    if len(shorter) < 2 or not longer.endswith(shorter) or len(longer) - len(shorter) > NUMBER_CHARACTERS:
        return False
    number = longer.removesuffix(shorter)
    return bool(re.fullmatch(rf"(chapter|part|section|appendix|第|附录)?({NUMBER}|[ivx]+|[a-z]\d*)[章节篇]?", number))


def insert_title(parts: list[Part], bookmark: Bookmark, bookmarks: Sequence[Bookmark]) -> None:
    """Insert a title that no line spells out, before the paragraph that starts with it or else at the top."""
    title = letters_of(bookmark.title)
    starts = (
        n for n, part in enumerate(parts) if isinstance(part, Paragraph) and letters_of(part.text).startswith(title)
    )
    place = next(starts, None)
    if place is not None or bookmark == next(mark for mark in bookmarks if mark.page == bookmark.page):
        parts.insert(place or 0, Paragraph([Line(bookmark.title, (0, 0, 0, 0), 0)], heading=bookmark.level))
