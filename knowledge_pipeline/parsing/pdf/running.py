"""Finds running headers, footers, page numbers and watermarks. They are dropped for repeating, not for being short."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile, pairwise

from knowledge_pipeline.analysis.roman import from_roman
from knowledge_pipeline.parsing.characters import FIGURE_CAPTION, TABLE_CAPTION, letters_of
from knowledge_pipeline.parsing.pdf.layout import Grid, Line, PageLayout, Paragraph, Part, texts_of

RUNNING_HEADER_MIN_REPEATS = 3  # twice can be chance
RUNNING_HEADER_MAX_CHARACTERS = 40  # a line this long is content, unless it has a page number at the page's edge
# Shares of the page's height.
EDGE = 0.09
MARGIN = 0.14
NUMBER_MARGIN = 0.25  # a book's page number may stand well inside a large sheet
DRIFT = 0.01  # a running line may move this much from page to page
MARGIN_LINES = 3
CAPTION_LINES = 6  # a table with no more lines above it opens its page
FRONT_MATTER = 30  # pages; a printed page number differs from the physical one by no more
HIGHEST_FOLIO = 1_500  # above this, a number at the end of a line is more likely a year

NUMBER = re.compile(r"(?<!\d)\d{1,5}(?!\d)|\b(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3})(?<=[ivx])\b", re.IGNORECASE)
Key = tuple[str, int | None, int]  # text, a page number's distance from the physical one, place

_PAGE_BEFORE = re.compile(r"(?i)(?:\b(?:pages?|pg|p|seite|slide|sheet|página|pagina)\b\.?:?|第|页码[:：]?)\s*$")
_PAGE_AFTER = re.compile(r"(?i)\A\s*(?:[页頁]|(?:of|/)\s*\d+)[\s,，/]*(?:共\s*\d+\s*[页頁])?")
_SET_APART = re.compile(r"(?:[|·•]|\s[-–—])\s*$|^(?:[A-Z]{1,2}|\d\d?)[-–]$")  # as in `Report | 7` and `A-7`
_SERIAL = re.compile(r"(?i)(?:\b(?:no|nr|number|ref|id)\b\.?|[#№:：号-])\s*$")
_AT_AN_END = re.compile(r"(?P<head>\d{1,4}) (?:\S+ ){2,}\S+|(?:\S+ ){3,}(?P<tail>\d{1,4})")
_TOKEN = re.compile(r"[\u3400-\u9fff]{1,2}|[^\W_\u3400-\u9fff]+")


@dataclass
class FirstOccurrences:
    """Keeps running text the first time that it shows, if the document would otherwise lose something."""

    page_count: int
    body_size: float
    body: str  # the letters of all other text
    seen: set[str] = field(default_factory=set)

    def is_new_title(self, line: Line, repeats: int) -> bool:
        """Tell whether this is a title that heads several pages in a row, as a long exhibit's does."""
        if line.pieces or line.depth > MARGIN or line.text in self.seen or line.text.isdigit():
            return False
        on_few_pages = 2 * repeats < self.page_count
        is_title = line.size > 1.5 * self.body_size or (
            on_few_pages and (line.bold or stands_out(line, self.body_size))
        )
        self.seen.update([line.text] * is_title)
        return is_title

    def is_unique(self, text: str) -> bool:
        """Tell whether the text has a word or a number that stands nowhere else, such as a contract's number."""
        if text in self.seen:
            return False
        self.seen.add(text)
        is_unique = any(letters_of(token) not in self.body for token in _TOKEN.findall(text))
        self.body += letters_of(text) * is_unique
        return is_unique


def without_running_text(pages: Sequence[PageLayout], body_size: float) -> list[PageLayout]:
    repeats: Counter[Key] = Counter()
    for number, page in enumerate(pages):
        keys = {
            key
            for line, anywhere in _candidates(page)
            for piece in line.pieces or [line.text]
            for key, _ in _keys(piece, line, number, body_size, anywhere)
        }
        repeats.update({(text, offset, place + drift) for text, offset, place in keys for drift in (-1, 0, 1)})
    heads = _numbered_heads(pages, body_size)
    found = [_running_lines(page, number, repeats, heads, body_size, len(pages)) for number, page in enumerate(pages)]
    body = (
        text
        for page, running in zip(pages, found, strict=True)
        for part in page.parts
        if not (isinstance(part, Paragraph) and any(id(line) in running for line in part.lines))
        for text in texts_of(part)
    )
    firsts = FirstOccurrences(len(pages), body_size, letters_of(" ".join(body)) if any(found) else "")
    return [_cleaned(page, running, firsts) for page, running in zip(pages, found, strict=True)]


def fewest_repeats(page_count: int) -> int:
    """Return on how many pages a line must stand to be running text. In a file of two pages, both are enough."""
    return 2 if page_count == 2 else RUNNING_HEADER_MIN_REPEATS


def _candidates(page: PageLayout) -> Iterator[tuple[Line, bool]]:
    """Yield each line that could be running text, and whether it could be so wherever it stands."""
    for part in page.parts:
        if isinstance(part, Paragraph) and len(part.lines) <= MARGIN_LINES:
            anywhere = part.aside or (page.scan and not page.ocr) or bool(part.figure and part.lines[0].ocr)
            yield from ((line, anywhere) for line in part.lines if anywhere or _inset(line) < NUMBER_MARGIN)


def _inset(line: Line) -> float:
    return min(line.depth, 1 - line.depth)


def _keys(text: str, line: Line, page: int, body_size: float, anywhere: bool) -> Iterator[tuple[Key, str]]:
    """Yield the text itself, and the text with any one number that could count the pages; each with what it says."""
    place = round(line.depth / DRIFT)
    in_margin = anywhere or _inset(line) < MARGIN
    is_long = len(text) >= RUNNING_HEADER_MAX_CHARACTERS
    if is_long and _inset(line) >= EDGE:
        return
    for number in () if TABLE_CAPTION.match(text) or FIGURE_CAPTION.match(text) else NUMBER.finditer(text):
        before, after = text[: number.start()], text[number.end() :]
        rest, offset = "".join((before + after).split()), value_of(number[0]) - page
        # `Chapter 2` on the second page is told from `Page 2` by its type.
        is_spelt_out = _PAGE_BEFORE.search(before) and _PAGE_AFTER.match(after)
        may_have_words = in_margin and (line.pieces or is_spelt_out or not stands_out(line, body_size))
        if not any(map(str.isalnum, rest)) or (may_have_words and _counts_pages(before, after, offset)):
            said = _PAGE_BEFORE.sub("", before) + " " + _PAGE_AFTER.sub("", after, count=1)
            yield (rest, offset, place), " ".join(said.strip(" |·•–—-,").split())
            if _PAGE_BEFORE.search(before):
                yield from _with_second_counter(said, page, place)
    if in_margin and (not is_long or any(map(str.isdecimal, line.pieces))):
        yield ("".join(text.split()), None, place), text


def _with_second_counter(said: str, page: int, place: int) -> Iterator[tuple[Key, str]]:
    """Yield keys for a stamp that counts the pages twice, as `PageID.45 Page 5 of 16` does."""
    for number in NUMBER.finditer(said):
        before, after = said[: number.start()], said[number.end() :]
        if re.search(r"(?i)page\w*\W{0,3}$", before):
            yield (
                ("".join((before + after).split()), value_of(number[0]) - page, place),
                " ".join((before + after).split()),
            )


def _counts_pages(before: str, after: str, offset: int) -> bool:
    """Tell a page number among other words from a serial number, such as that of `Invoice 4107`."""
    if _PAGE_BEFORE.search(before) or _PAGE_AFTER.match(after):
        return True
    if (not after and _SET_APART.search(before)) or (not before and _SET_APART.search(after[:3][::-1])):
        return True
    return abs(offset) <= FRONT_MATTER and len(_TOKEN.findall(before + after)) > 1 and not _SERIAL.search(before)


def _numbered_heads(pages: Sequence[PageLayout], body_size: float) -> dict[int, str]:
    """Return, by line, the words of heads that change with the chapter but keep their place and a rising number."""
    by_place = defaultdict(list)
    for page in pages:
        for part in page.parts:
            if isinstance(part, Paragraph) and len(part.lines) == 1 and _inset(line := part.lines[0]) < EDGE:
                found = _AT_AN_END.fullmatch(line.text)
                if found and not stands_out(line, body_size) and not _SERIAL.search(line.text.rstrip("0123456789")):
                    by_place[round(line.depth / DRIFT)].append((line, found))
    heads: dict[int, str] = {}
    for lines in by_place.values():
        numbers = [int(found["head"] or found["tail"]) for _, found in lines]
        rises = all(a < b for a, b in pairwise(numbers)) and numbers[-1] < HIGHEST_FOLIO
        # Footnotes begin with a rising number too, but do not end with one.
        if (
            rises
            and len(lines) >= RUNNING_HEADER_MIN_REPEATS
            and 3 * sum(bool(f["tail"]) for _, f in lines) >= len(lines)
        ):
            heads |= {id(line): line.text.strip("0123456789").strip() for line, _ in lines}
    return heads


def stands_out(line: Line, body_size: float) -> bool:
    return line.size > 1.15 * body_size


def value_of(number: str) -> int:
    return int(number) if number.isdecimal() else from_roman(number)


@dataclass(frozen=True, slots=True)
class RunningLine:
    """A line's pieces that stay, what its running pieces say besides a page number, and on how many pages they do."""

    kept: str
    said: Sequence[str]
    repeats: int


def _running_lines(
    page: PageLayout, number: int, repeats: Counter[Key], heads: dict[int, str], body_size: float, page_count: int
) -> dict[int, RunningLine]:
    running = {}
    for line, anywhere in _candidates(page):
        pieces = line.pieces or [line.text]
        is_outside = _inset(line) < EDGE or (anywhere and not line.ocr)
        fewest = fewest_repeats(page_count) if is_outside else RUNNING_HEADER_MIN_REPEATS
        counts = [
            max(
                ((repeats[key], said) for key, said in _keys(piece, line, number, body_size, anywhere)), default=(0, "")
            )
            for piece in pieces
        ]
        if (most := max(counts)[0]) >= fewest:
            kept = (piece for piece, (count, _) in zip(pieces, counts, strict=True) if count < fewest)
            said = [text for count, text in counts if count >= fewest]
            running[id(line)] = RunningLine(" ".join(kept), said, most)
        if id(line) in heads and (id(line) not in running or running[id(line)].kept):
            running[id(line)] = RunningLine("", [heads[id(line)]], len(heads))
    # A repeated line between a title and its table, such as `Years ended December 31`, is the table's caption.
    first_table = next((n for n, part in enumerate(page.parts) if isinstance(part, Grid)), 0)
    above_table = [line for part in page.parts[:first_table] for line in _lines(part)]
    if len(above_table) <= CAPTION_LINES:
        for line in dropwhile(lambda line: id(line) in running or not _is_title(line, body_size), above_table):
            running.pop(id(line), None)
    return running


def _cleaned(page: PageLayout, running: dict[int, RunningLine], firsts: FirstOccurrences) -> PageLayout:
    # Running text lies outside the body, though a line that changes from page to page may lie outside it too.
    depths = sorted(line.depth for part in page.parts for line in _lines(part) if id(line) not in running)[1:-1]
    top, bottom = (depths[0] + DRIFT, depths[-1] - DRIFT) if depths else (0.5, 0.5)
    parts: list[Part] = []
    kept_once: list[Part] = []
    for part in page.parts:
        if isinstance(part, Grid) or not (
            part.aside or part.figure or page.scan or not top < part.lines[0].depth < bottom
        ):
            parts.append(part)
            continue
        lines = []
        for line in part.lines:
            found = running.get(id(line))
            if found is None or (
                not (part.aside or part.figure)
                and (page.ocr or not page.scan)
                and firsts.is_new_title(line, found.repeats)
            ):
                lines.append(line)
                continue
            if unique := " ".join(filter(firsts.is_unique, found.said)):
                (parts if part.figure else kept_once).append(
                    part._replace(lines=[line._replace(text=unique)], aside=True)
                )
            lines += [line._replace(text=found.kept)] if found.kept else []
        parts += [part._replace(lines=lines)] if lines else []
    return replace(page, parts=[*parts, *kept_once])


def _is_title(line: Line, body_size: float) -> bool:
    return line.bold or stands_out(line, body_size) or bool(TABLE_CAPTION.match(line.text))


def _lines(part: Part) -> Sequence[Line]:
    return part.lines if isinstance(part, Paragraph) and not part.aside else ()
