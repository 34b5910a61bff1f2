"""Finds titles and page numbers on the pages of a PDF, to tie printed pages to physical ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from knowledge_pipeline.contents.entries import Entry
from knowledge_pipeline.contents.titles import unnumbered_letters
from knowledge_pipeline.parsing.characters import letters_of
from knowledge_pipeline.parsing.pdf.spelling import folded

SAMPLED = 60  # this many titles or pages are enough for a clear vote
MARGIN = 0.1  # running headers and page numbers lie in this share of a page's height
MIN_FOLIO_SHARE = 0.4  # this share of pages must show a page number (folio); chapter openings and plates have none
MAX_FOLIO_NUMBERS = 2  # a line like `3 / 51` has two numbers; with more, it is a date or a table's row
MAX_HEADING_LINES = 4
MAX_LABEL_LENGTH = 30  # a title still opens its page below a label this long, such as "Chapter Two"
MAX_DRIFT = 4  # inserted plates or omitted blank pages may shift the pages by this many between two entries
NUMBER = re.compile(r"(?<![\d.])\d{1,4}(?![\d.])")


@dataclass(frozen=True, slots=True)
class _Text:
    """A page's text. `headings` maps each possible title to the length of the text above it."""

    key: str
    headings: dict[str, int]
    folios: set[int]


class Pages:
    """The text of a PyMuPDF document's pages, read as it is needed."""

    def __init__(self, pdf: Any) -> None:
        self._pdf = pdf
        self.count: int = pdf.page_count
        self._read: dict[int, _Text] = {}

    def text_above(self, title: str, page: int) -> int | None:
        """Return the length of the text above a title, or None if the title is not a heading of that page."""
        headings = self._text(page).headings
        return headings.get(letters_of(title), headings.get(unnumbered_letters(title)))

    def begins_mid_page(self, title: str, page: int, level: int) -> bool:
        above = self.text_above(title, page)
        return level > 1 if above is None else above > MAX_LABEL_LENGTH

    def offset_by_titles(self, entries: Sequence[Entry], contents_pages: Container[int]) -> int | None:
        """Return the offset under which most titles stand on the pages that the contents give."""
        votes: defaultdict[int, float] = defaultdict(float)
        body = [page for page in range(1, self.count + 1) if page not in contents_pages]
        paged = [(entry.title, entry.page) for entry in entries if entry.page is not None]
        for title, printed in paged[:: len(paged) // SAMPLED + 1]:
            key = unnumbered_letters(title)
            matching = [page for page in body if self._contains(key, page)]
            headed = [page for page in matching if self.text_above(title, page) is not None]
            pages = headed or matching
            for page in pages:
                # A running header repeats a title on the pages after its own.
                votes[page - printed] += (1 + (page == pages[0])) / len(pages) / (1 if headed else 2)
        return max(sorted(votes), key=votes.__getitem__, default=None)

    def offset_by_folios(self) -> int:
        """Return the offset that the pages' own numbers show, or else the file's page labels."""
        sample = range(1, self.count + 1, self.count // SAMPLED + 1)
        votes = Counter(page - folio for page in sample for folio in self._text(page).folios)
        for offset, count in votes.most_common(1):
            if count >= max(2, MIN_FOLIO_SHARE * len(sample)):
                return offset
        middle = (self.count + 1) // 2
        label = self._pdf[middle - 1].get_label()
        return middle - int(label) if NUMBER.fullmatch(label) else 0

    def placed(
        self, entries: Sequence[Entry], offset: int, contents_pages: Container[int]
    ) -> Iterator[tuple[Entry, int]]:
        """Yield each entry that lies within the file, with its physical page."""
        reached = 1
        body = min((entry.page + offset for entry in entries if entry.page is not None), default=self.count + 1)
        for entry in entries:
            if entry.page is None:
                # Without a page to go by, only its number tells a title from others with the same words.
                number = letters_of(entry.title).removesuffix(unnumbered_letters(entry.title))
                nearby: Iterable[int] = filter(
                    partial(self._contains, number), range(reached, min(body, self.count + 1))
                )
                expected = 0
            else:
                expected = entry.page + offset
                nearby = sorted(range(expected - MAX_DRIFT, expected + MAX_DRIFT + 1), key=lambda n: abs(n - expected))
            possible = (page for page in nearby if reached <= page <= self.count)
            found = (page for page in possible if page == expected or page not in contents_pages)
            page = next((page for page in found if self.text_above(entry.title, page) is not None), expected)
            if page != expected and entry.page is not None:
                if 1 <= expected <= self.count and self._contains(unnumbered_letters(entry.title), expected):
                    page = expected
                offset = page - entry.page
            if 1 <= page <= self.count:
                reached = max(reached, page)
                yield entry, reached

    def _contains(self, key: str, page: int) -> bool:
        return key in self._text(page).key

    def _text(self, page: int) -> _Text:
        if page not in self._read:
            self._read[page] = _text_of(self._pdf[page - 1])
        return self._read[page]


def _text_of(page: Any) -> _Text:
    lines: list[tuple[str, bool]] = []
    for *box, text, _, _ in page.get_text("blocks"):
        shown = type(page.rect)(box) * page.rotation_matrix
        in_margin = shown.y1 < MARGIN * page.rect.height or shown.y0 > (1 - MARGIN) * page.rect.height
        lines += [(line, in_margin) for line in folded(text).splitlines()]
    keys = [letters_of(line) for line, _ in lines]
    headings: dict[str, int] = {}
    above = 0
    for position, (line, in_margin) in enumerate(lines):
        for first in {keys[position], unnumbered_letters(line)} - {""}:
            for last in range(position + 1, position + MAX_HEADING_LINES + 1):
                # If a title occurs twice, the first is a running header and the second is the heading.
                key = first + "".join(keys[position + 1 : last])
                headings[key] = headings.get(key) or above
        above += 0 if in_margin else len(keys[position])
    outer = [line for line, in_margin in lines if in_margin] + [line for line, _ in lines[:1] + lines[-1:]]
    folios = {
        int(number) for found in map(NUMBER.findall, outer) if len(found) <= MAX_FOLIO_NUMBERS for number in found
    }
    return _Text("".join(keys), headings, folios)
