"""Reads the lines of a printed table of contents as entries: a title, a level and a page."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from knowledge_pipeline.contents.titles import NUMBERING
from knowledge_pipeline.parsing.characters import NUMBER, letters_of
from knowledge_pipeline.parsing.pdf.spelling import unwrapped

INDENT_STEP = 7.5  # points; numerals set flush right shift a line by less
FULL_SHARE = 0.55  # a line shorter than this share of the contents' width did not wrap
MAX_LEADING = 1.8  # the lines of one title are at most this many line heights apart
MAX_TITLE_LINES = 4
MAX_TITLE_LENGTH = 300

LEADERS = ".·…⋯‥．。•∙_-–—─/ \t"
PAGE_AT_END = re.compile(r"(?:[(（]\s*(\d{1,4})\s*[)）]|(\d{1,4})(?:\s*[-页])?|(?<![^\W\d])([ivxl]{1,7}|[IVXL]{1,7}))$")
FIGURE = re.compile(r"(?:fig(?:ure|\.)?|table|图表?|表)\s*[\d-]", re.IGNORECASE)
# From the outermost to the innermost. Decimal numbers come after these, by their count of dots.
RANKS = tuple(
    map(
        re.compile,
        (
            rf"第\s*{NUMBER}\s*[篇部卷编]|part\s+(?:\d+|[ivx]+|one|two|three|four|five|six)\b",
            rf"第\s*{NUMBER}\s*[章讲课]|(?:chapter|appendix)\s+\w|附录",
            rf"第\s*{NUMBER}\s*节",
            r"[一二三四五六七八九十]+\s*、",
            r"\([一二三四五六七八九十]+\)",
        ),
    )
)
CHAPTER_RANK = 1
DECIMAL = re.compile(r"(?:\d+|[a-z](?=\.\d))((?:\.\d+)*)")


@dataclass(frozen=True, slots=True)
class Line:
    """A line of text with its box, in points."""

    text: str
    left: float = 0
    right: float = 0
    top: float = 0
    bottom: float = 0


@dataclass(frozen=True, slots=True)
class Entry:
    """An entry of printed contents. `page` is None if the contents give no page, or a roman numeral."""

    title: str
    page: int | None
    has_leader: bool
    left: float = 0
    level: int = 1


def entry_of(text: str) -> Entry | None:
    """Return the entry of a line that ends in a page number, after a leader or a space."""
    text = text.strip()
    number = PAGE_AT_END.search(text, max(0, len(text) - 12))
    if not number or len(text) - text.count(".") > 2 * MAX_TITLE_LENGTH:
        return None
    title = text[: number.start()].rstrip(LEADERS)
    gap = text[len(title) : number.start()]
    has_leader = len(gap.replace(" ", "")) > 1 or "…" in gap
    is_separated = has_leader or (" " in gap and not number[1] and not (number[3] or "").isupper())
    if not is_separated or not any(map(str.isalpha, title)) or title.casefold() in ("page", "chapter", "part"):
        return None
    return Entry(title, None if number[3] else int(number[1] or number[2]), has_leader)


def entries_of(columns: Sequence[Sequence[Line]]) -> list[Entry]:
    """Return the entries of the contents pages or columns, without strays and repeats."""
    entries = [entry for column in columns for entry in _column_entries(column) if not FIGURE.match(entry.title)]
    unpaged = [entry for column in columns for entry in numbered_titles(column)]
    if len(entries) < len(unpaged) / 2:
        times = Counter(entry.title for entry in unpaged)  # what repeats is a running header
        return list(_with_levels([entry for entry in unpaged if times[entry.title] == 1]))
    kept = longest_rising_run([entry.page for entry in entries])
    first = min(kept, default=0)
    once = {
        (letters_of(entry.title), entry.page): entry
        for position, entry in enumerate(entries)
        if position in kept or (entry.page is None and position < first)
    }
    return list(_with_levels(list(once.values())))


def numbered_titles(lines: Sequence[Line]) -> Iterator[Entry]:
    """Return the entries of contents that give no pages. A line counts only if it is numbered."""
    right = max((line.right for line in lines), default=0)
    for line, following in zip_longest(lines, lines[1:]):
        if _rank(line.text) is not None and any(map(str.isalpha, line.text)):
            rest = following.text if following and _wraps(line, following, right) else ""
            yield Entry(unwrapped([line.text, rest])[:MAX_TITLE_LENGTH], None, False, line.left)


def longest_rising_run(pages: Sequence[int | None]) -> set[int]:
    """Return the positions of the longest non-decreasing subsequence. This drops years and the pages' own numbers."""
    ends: list[int] = []
    last_at: list[int] = []
    before: dict[int, int | None] = {}
    for position, page in enumerate(pages):
        if page is not None:
            length = bisect_right(ends, page)
            ends[length : length + 1], last_at[length : length + 1] = [page], [position]
            before[position] = last_at[length - 1] if length else None
    kept, step = set(), last_at[-1] if last_at else None
    while step is not None:
        kept.add(step)
        step = before[step]
    return kept


def _column_entries(lines: Sequence[Line]) -> Iterator[Entry]:
    found = [entry_of(line.text) for line in lines]
    rights = sorted(line.right for line, entry in zip(lines, found, strict=True) if entry)
    if not rights:
        return
    # Facing pages have different margins, so an indent is measured from the page numbers, if they are flush.
    right = rights[len(rights) // 2]
    origin = right if right - rights[len(rights) // 4] < INDENT_STEP and rights[1:] else 0
    start = 0
    for position, entry in enumerate(found):
        if entry is None:
            continue
        first = position
        while first > max(start, position - MAX_TITLE_LINES) and _wraps(lines[first - 1], lines[first], right):
            first -= 1
        for line in lines[start:first]:
            if (rank := _rank(line.text)) is not None and rank <= CHAPTER_RANK:  # a part that gives no page
                yield Entry(line.text, entry.page, False, line.left - origin)
        title = unwrapped([*(line.text for line in lines[first:position]), entry.title])
        yield replace(entry, title=title[:MAX_TITLE_LENGTH], left=lines[first].left - origin)
        start = position + 1


def _wraps(line: Line, following: Line, right: float) -> bool:
    if _rank(line.text) is not None and NUMBERING.fullmatch(line.text.casefold()):  # "Chapter 2", above its title
        return _rank(following.text) is None
    return (
        not NUMBERING.match(following.text.casefold())
        and following.left > line.left - INDENT_STEP
        and following.top - line.top < MAX_LEADING * (line.bottom - line.top)
        and line.right - line.left > FULL_SHARE * (right - line.left)
    )


def _with_levels(entries: Sequence[Entry]) -> Iterator[Entry]:
    ancestors: list[Entry] = []
    for entry in entries:
        while ancestors and not _stands_under(ancestors[-1], entry):
            ancestors.pop()
        ancestors.append(entry)
        yield replace(entry, level=len(ancestors))


def _stands_under(parent: Entry, entry: Entry) -> bool:
    outer, inner = _rank(parent.title), _rank(entry.title)
    is_indented = entry.left - parent.left > INDENT_STEP
    if outer is None or inner is None:
        return is_indented and (inner is None or inner > CHAPTER_RANK)
    if inner <= CHAPTER_RANK or inner > len(RANKS) or outer <= CHAPTER_RANK:
        return outer < inner
    return is_indented or (outer < inner and parent.left - entry.left < INDENT_STEP)


def _rank(title: str) -> int | None:
    folded = unicodedata.normalize("NFKC", title).casefold()
    if number := DECIMAL.match(folded):
        return len(RANKS) + number[1].count(".")
    return next((rank for rank, style in enumerate(RANKS) if style.match(folded)), None)
