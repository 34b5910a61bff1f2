"""Marks the headings and gives them levels, from the bookmarks or else from the type."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from knowledge_pipeline.parsing.characters import NUMBER
from knowledge_pipeline.parsing.pdf.bookmarks import Bookmark, insert_title, mark_title
from knowledge_pipeline.parsing.pdf.heading_type import (
    HEADING_CHARACTERS,
    LARGER,
    LETTERS,
    headings_by_type,
    with_whole_titles,
)
from knowledge_pipeline.parsing.pdf.layout import OCR_BODY_SIZE, PageLayout, Paragraph, Part
from knowledge_pipeline.parsing.pdf.spelling import unwrapped

DEEPEST_LEVEL = 6
TITLE_LINES = 5

# From the highest rank down. A decimal number ranks lower for each of its dots.
NUMBERINGS = tuple(
    map(
        re.compile,
        (
            rf"第\s*{NUMBER}\s*[编篇章部]|(?i:chapter|part|appendix)\s",
            rf"第\s*{NUMBER}\s*节",
            r"[一二三四五六七八九十]+\s*、|[IVX]+\.\s",
            r"[(（][一二三四五六七八九十]+[)）]",
            r"(\d{1,2}|[A-Z](?=\.\d))(\.\d+)*[.、．]?\s*[^\W\d]",
        ),
    )
)
PAGE_LABEL = re.compile(r"(?i)(page|slide|scan|img|第|幻灯片)?[\W_]*\d*\s*页?|.*\.(pdf|docx?|jpe?g|tiff?|png)|_.*")


Rank = tuple[int, int]  # the lower, the higher the heading


def body_size_of(pages: Sequence[PageLayout]) -> float:
    """Return the largest type size in wide use. The commonest may be the small print of notes, code and figures."""
    sizes: Counter[float] = Counter()
    for paragraph in _paragraphs(pages):
        for line in paragraph.lines:
            if not line.ocr and line.size:
                sizes[line.size] += len(line.text)
    most = max(sizes.values(), default=0)
    wide_use = min(max(most / 2, HEADING_CHARACTERS), most)
    return max((size for size, count in sizes.items() if count >= wide_use), default=OCR_BODY_SIZE)


def cover_title(pages: Sequence[PageLayout], body_size: float) -> str:
    """Return the words in the largest type on the first page, if that type stands out."""
    lines = [line for part in _paragraphs(pages[:1]) if not part.aside for line in part.lines]
    largest = max((line.size for line in lines if LETTERS.search(line.text)), default=0)
    title = [line.text for line in lines if line.size > largest / LARGER]
    return unwrapped(title) if largest >= LARGER * body_size and len(title) <= TITLE_LINES else ""


def with_headings(pages: Sequence[PageLayout], bookmarks: Sequence[Bookmark], body_size: float) -> list[PageLayout]:
    parts = [list(page.parts) for page in pages]
    usable = [
        mark._replace(level=min(mark.level, DEEPEST_LEVEL))
        for mark in bookmarks
        if 1 <= mark.page <= len(pages) and parts[mark.page - 1] and not PAGE_LABEL.fullmatch(mark.title)
    ]
    missing = [mark for mark in usable if not mark_title(parts[mark.page - 1], mark)]
    marked = [replace(page, parts=own) for page, own in zip(pages, parts, strict=True)]
    # A lone bookmark is the file's title, and ones that the pages do not bear out are someone's notes.
    if len(usable) - len(missing) < max(2, len(missing)):
        by_type = _by_type(marked, body_size)
        if len(usable) < 2 or sum(bool(paragraph.heading) for paragraph in _paragraphs(by_type)) >= 2:
            return by_type
    for mark in reversed(missing):
        insert_title(parts[mark.page - 1], mark, usable)
    return marked


def _paragraphs(pages: Sequence[PageLayout]) -> Iterator[Paragraph]:
    return (part for page in pages for part in page.parts if isinstance(part, Paragraph))


def _by_type(pages: Sequence[PageLayout], body_size: float) -> list[PageLayout]:
    pages = [with_whole_titles(page, body_size) for page in pages]
    headings = list(headings_by_type(pages, body_size))[::-1]
    levels = dict(zip(map(id, headings), _levels(_ranks(headings, body_size)), strict=True))

    def marked(part: Part) -> Part:
        return part._replace(heading=levels[id(part)]) if isinstance(part, Paragraph) and id(part) in levels else part

    return [replace(page, parts=list(map(marked, page.parts))) for page in pages]


def _ranks(headings: Sequence[Paragraph], body_size: float) -> list[Rank]:
    """Rank the headings by size, to half a point, and within one size by the kind of their number.

    Small type ranks as body type, so that a statement in small type is no part of the section before it.
    """
    found = [(-round(2 * max(heading.lines[0].size, body_size)), _numbering(heading.text)) for heading in headings]
    highest: dict[int, int] = {}
    for size, numbering in found:
        if numbering is not None and -size > round(2 * body_size):
            highest[size] = min(numbering, highest.get(size, numbering))
    # `References` stands beside the numbered sections of its size, but a bold line of body type under them all.
    unnumbered = len(NUMBERINGS) * DEEPEST_LEVEL
    return [(size, highest.get(size, unnumbered) if numbering is None else numbering) for size, numbering in found]


def _levels(ranks: Sequence[Rank]) -> Iterator[int]:
    """Yield each heading's level: one more than the number of higher headings that are still open."""
    above: list[Rank] = []
    for rank in ranks:
        above = [other for other in above if other < rank] + [rank]
        yield min(len(above), DEEPEST_LEVEL)


def _numbering(text: str) -> int | None:
    for rank, pattern in enumerate(NUMBERINGS):
        if found := pattern.match(text):
            return rank * DEEPEST_LEVEL + min(len(re.findall(r"\.\d", found[0])), DEEPEST_LEVEL - 1)
    return None
