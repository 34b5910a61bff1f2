"""Joins the text of converted pages into one run of letters and digits, each with its place on a page."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.characters import letters_of
from knowledge_pipeline.parsing.pdf.geometry import union

Span = tuple[int, int]

DIGITS = re.compile(r"\d+")
MARGIN_SHARE = 0.15  # of a page's height, where its header and its footer lie
RUNNING_MIN_REPEATS = 3  # twice can be chance
RUNNING_PAGE_STEP = 2  # odd and even pages may differ
RUNNING_PLACE_STEPS = 200
LEADING_SHARE = 0.05  # the widest gap between two lines of one cell, as a share of a line's height


@dataclass(frozen=True, slots=True)
class Word:
    page: int
    line: int
    bbox: Rect
    letters: str


def read_words(pdf: bytes) -> list[list[Word]]:
    """Return each page's words in the order they were drawn, which for LibreOffice is the document's order."""
    import pymupdf

    pages = []
    with pymupdf.open(stream=pdf, filetype="pdf") as document:
        for number, page in enumerate(document.pages(), 1):
            width, height = page.rect.width, page.rect.height
            lines: dict[tuple[int, int], int] = {}
            words = []
            for x0, y0, x1, y1, text, block, line, _ in page.get_text("words"):
                bbox = (x0 / width, y0 / height, x1 / width, y1 / height)
                words.append(Word(number, lines.setdefault((block, line), len(lines)), bbox, letters_of(text)))
            pages.append(words)
    return pages


def without_running_lines(pages: Sequence[Sequence[Word]]) -> list[Word]:
    """Drop repeated headers and footers, which would interrupt each paragraph that runs over a page."""
    marks = [_margin_marks(words) for words in pages]
    streaks: dict[tuple[str, int], list[list[int]]] = {}
    for number, page in enumerate(marks):
        for mark in set(page.values()):
            runs = streaks.setdefault(mark, [])
            if not runs or number - runs[-1][-1] > RUNNING_PAGE_STEP:
                runs.append([])
            runs[-1].append(number)
    running = {
        (number, mark)
        for mark, runs in streaks.items()
        for run in runs
        if len(run) >= RUNNING_MIN_REPEATS
        for number in run[1:]
    }
    return [
        word
        for number, words in enumerate(pages)
        for word in words
        if (number, marks[number].get(word.line)) not in running
    ]


def _margin_marks(words: Sequence[Word]) -> dict[int, tuple[str, int]]:
    """Return, for each line in a margin, the part of it that is the same on every page."""
    lines: dict[int, list[Word]] = {}
    for word in words:
        if word.bbox[3] < MARGIN_SHARE or word.bbox[1] > 1 - MARGIN_SHARE:
            lines.setdefault(word.line, []).append(word)
    return {
        number: (DIGITS.sub("0", "".join(word.letters for word in line)), round(line[0].bbox[1] * RUNNING_PLACE_STEPS))
        for number, line in lines.items()
    }


def in_row_order(words: Sequence[Word]) -> list[Word]:
    """Sort words by row. Calc draws its plain cells first, and then those that wrap or mix scripts."""
    cells: list[list[Word]] = []
    above: list[Word] = []
    for line in (list(group) for _, group in groupby(words, key=lambda word: word.line)):
        if above and _goes_on(above, line):
            cells[-1] += line
        else:
            cells.append(line)
        above = line
    rows: list[list[list[Word]]] = []
    for cell in sorted(cells, key=lambda cell: cell[-1].bbox[3]):
        _, top, _, bottom = cell[-1].bbox
        if not rows or (top + bottom) / 2 > rows[-1][0][-1].bbox[3]:
            rows.append([])
        rows[-1].append(cell)
    return [word for row in rows for cell in sorted(row, key=lambda cell: cell[0].bbox[0]) for word in cell]


def _goes_on(above: Sequence[Word], line: Sequence[Word]) -> bool:
    """Tell whether a line is the next of the same cell, with none of a row's padding between them."""
    (left, top, _, bottom), right = above[0].bbox, above[-1].bbox[2]
    is_under = line[0].bbox[0] < right and line[-1].bbox[2] > left
    return is_under and top < line[0].bbox[1] < bottom + LEADING_SHARE * (bottom - top)


class PageText:
    def __init__(self, words: Iterable[Word]) -> None:
        self._words = [word for word in words if word.letters]
        self.letters = "".join(word.letters for word in self._words)
        # Where each word starts, and where the last one ends.
        self.starts = list(accumulate((len(word.letters) for word in self._words), initial=0))

    def ends_word(self, position: int) -> bool:
        return self.starts[bisect_right(self.starts, position) - 1] == position

    def word_at(self, position: int) -> Word:
        return self._words[min(bisect_right(self.starts, position), len(self._words)) - 1]

    def starts_line(self, position: int) -> bool:
        word, before = self.word_at(position), self.word_at(max(position - 1, 0))
        return not position or (word.page, word.line) != (before.page, before.line)

    def corner(self, position: int) -> tuple[float, float]:
        """Return the top, roughly, and the left of a word."""
        left, top, _, _ = self.word_at(position).bbox
        return round(top, 2), left

    def lines(self, span: Span) -> Iterator[tuple[int, Rect, int]]:
        """Yield the page and the box of each line's words within a span, and the position at which they end."""
        start, end = span
        indexes = range(bisect_right(self.starts, start) - 1, bisect_right(self.starts, end - 1))
        for (page, _), group in groupby(indexes, lambda index: (self._words[index].page, self._words[index].line)):
            own = list(group)
            x0, y0, x1, y1 = (min(max(side, 0.0), 1.0) for side in union(self._words[index].bbox for index in own))
            yield page, (x0, y0, x1, y1), min(self.starts[own[-1] + 1], end)
