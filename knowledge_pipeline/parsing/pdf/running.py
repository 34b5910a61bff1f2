"""Running headers, footers, page numbers and watermarks. They are dropped for repeating, never for being short."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile

from knowledge_pipeline.parsing.characters import TABLE_CAPTION
from knowledge_pipeline.parsing.pdf.layout import Grid, Line, PageLayout, Paragraph, Part

RUNNING_HEADER_MIN_REPEATS = 3  # twice can be chance
RUNNING_HEADER_MAX_CHARACTERS = 40  # a line this long is content
# Shares of the page's height.
MARGIN = 0.14
NUMBER_MARGIN = 0.25  # a book's page number may stand well inside a large sheet
DRIFT = 0.01  # between pages, of what is in the same place
MARGIN_LINES = 3
CAPTION_LINES = 6  # above a table that opens its page, running text included

NUMBER = re.compile(r"\d{1,5}|\b(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3})(?<=[ivx])\b", re.IGNORECASE)
ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50}
Key = tuple[str, int | None, int]  # text, a page number's distance from the physical one, place


@dataclass
class Titles:
    """A title may head several pages in a row, as a long exhibit's or a topic's slides do. It is kept once."""

    page_count: int
    body_size: float
    seen: set[str] = field(default_factory=set)

    def is_new(self, line: Line, repeats: int) -> bool:
        if line.pieces or line.depth > MARGIN or line.text in self.seen or line.text.isdigit():
            return False
        self.seen.add(line.text)
        on_few_pages = 2 * repeats < self.page_count
        return line.size > 1.5 * self.body_size or (on_few_pages and (line.bold or stands_out(line, self.body_size)))


def without_running_text(pages: Sequence[PageLayout], body_size: float) -> list[PageLayout]:
    repeats: Counter[Key] = Counter()
    for number, page in enumerate(pages):
        keys = {key for line, anywhere in _candidates(page) for key in _line_keys(line, number, body_size, anywhere)}
        repeats.update({(text, offset, place + drift) for text, offset, place in keys for drift in (-1, 0, 1)})
    titles = Titles(len(pages), body_size)
    return [_cleaned(page, number, repeats, body_size, titles) for number, page in enumerate(pages)]


def _candidates(page: PageLayout) -> Iterator[tuple[Line, bool]]:
    """Each line that could be running text, and whether it could be so wherever it stands."""
    for part in page.parts:
        if isinstance(part, Paragraph) and len(part.lines) <= MARGIN_LINES:
            anywhere = part.aside or (page.scan and not page.ocr)
            yield from ((line, anywhere) for line in part.lines if anywhere or _inset(line) < NUMBER_MARGIN)


def _inset(line: Line) -> float:
    return min(line.depth, 1 - line.depth)


def _line_keys(line: Line, page: int, body_size: float, anywhere: bool) -> Iterator[Key]:
    for piece in line.pieces or [line.text]:
        yield from _keys(piece, line, page, body_size, anywhere)


def _keys(text: str, line: Line, page: int, body_size: float, anywhere: bool) -> Iterator[Key]:
    """The text itself, and the text with any one number that could count the pages."""
    place = round(line.depth / DRIFT)
    in_margin = anywhere or _inset(line) < MARGIN
    if len(text) >= RUNNING_HEADER_MAX_CHARACTERS:
        return
    if in_margin:
        yield "".join(text.split()), None, place
    for number in () if TABLE_CAPTION.match(text) else NUMBER.finditer(text):
        rest = text[: number.start()] + text[number.end() :]
        # `Chapter 2` on the second page is told from `Page 2` by its type.
        if not any(map(str.isalnum, rest)) or (in_margin and (line.pieces or not stands_out(line, body_size))):
            yield "".join(rest.split()), value_of(number[0]) - page, place


def stands_out(line: Line, body_size: float) -> bool:
    return line.size > 1.15 * body_size


def value_of(number: str) -> int:
    if number.isdecimal():
        return int(number)
    digits = [ROMAN.get(letter, 1) for letter in number.lower()]
    return sum(-digit if digit < after else digit for digit, after in zip(digits, [*digits[1:], 0], strict=True))


def _cleaned(page: PageLayout, number: int, repeats: Counter[Key], body_size: float, titles: Titles) -> PageLayout:
    running = {}
    for line, anywhere in _candidates(page):
        pieces = line.pieces or [line.text]
        counts = [
            max((repeats[key] for key in _keys(piece, line, number, body_size, anywhere)), default=0)
            for piece in pieces
        ]
        if max(counts) >= RUNNING_HEADER_MIN_REPEATS and (anywhere or not titles.is_new(line, max(counts))):
            kept = (piece for piece, count in zip(pieces, counts, strict=True) if count < RUNNING_HEADER_MIN_REPEATS)
            running[id(line)] = " ".join(kept)
    # A repeated line between a title and its table, such as `Years ended December 31`, is the table's caption.
    first_table = next((n for n, part in enumerate(page.parts) if isinstance(part, Grid)), 0)
    above_table = [line for part in page.parts[:first_table] for line in _lines(part)]
    if len(above_table) <= CAPTION_LINES:
        for line in dropwhile(lambda line: id(line) in running or not _is_title(line, body_size), above_table):
            running.pop(id(line), None)
    # Running text lies outside the body, though a line that changes from page to page may lie outside it too.
    depths = sorted(line.depth for part in page.parts for line in _lines(part) if id(line) not in running)[1:-1]
    top, bottom = (depths[0] + DRIFT, depths[-1] - DRIFT) if depths else (0.5, 0.5)
    parts: list[Part] = []
    for part in page.parts:
        if isinstance(part, Grid) or not (part.aside or page.scan or not top < part.lines[0].depth < bottom):
            parts.append(part)
        elif lines := [line._replace(text=text) for line in part.lines if (text := running.get(id(line), line.text))]:
            parts.append(part._replace(lines=lines))
    return replace(page, parts=parts)


def _is_title(line: Line, body_size: float) -> bool:
    return line.bold or stands_out(line, body_size) or bool(TABLE_CAPTION.match(line.text))


def _lines(part: Part) -> Sequence[Line]:
    return part.lines if isinstance(part, Paragraph) and not part.aside else ()
