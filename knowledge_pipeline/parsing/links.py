"""Stores the targets of links beside a block's text, which does not change.

A parser records each link with the words around it. Once the blocks are final, those words locate the link in them.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, groupby, takewhile
from operator import eq
from typing import NamedTuple, Self
from urllib.parse import quote, urljoin

from knowledge_pipeline.document import Block, Link, Page

LONGEST_URL = 2_000
CONTEXT = 60  # characters on each side, which tell one "here" from another
CANDIDATES = 50  # the occurrences of a link's words that are compared, if its context does not match exactly
SEARCH_BUDGET = 10**9  # the characters that may be scanned for one page's links, which bounds the time
LIVE = re.compile(r"(?i)https?://[^/\s?#\\]|mailto:\S")
_NOT_LETTERS = re.compile(r"[\W_]+")
_UNSAFE = re.compile(r"""[\x00-\x20\x7f-\x9f"<>\\`|\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]""")


class Linked(str):
    """A piece of a paragraph that is part of a link."""

    __slots__ = ("url",)
    url: str

    def __new__(cls, text: str, url: str) -> Self:
        piece = super().__new__(cls, text)
        piece.url = url
        return piece


class Anchor(NamedTuple):
    """A link's words and target as the file has them, with the text before and after."""

    text: str
    url: str
    before: str = ""
    after: str = ""


@dataclass(slots=True)
class Anchors:
    """The links of the paragraphs that were read so far."""

    found: list[Anchor] = field(default_factory=list)
    tail: str = ""

    def read(self, pieces: Sequence[str]) -> None:
        """Record the links among a paragraph's pieces. Call it for every paragraph, as each is context for the next."""
        text, at = self.tail + "".join(pieces), len(self.tail)
        if Linked in map(type, pieces):
            for url, run in groupby(filter(None, pieces), lambda piece: getattr(piece, "url", "")):
                start, at = at, at + sum(map(len, run))
                if url:
                    before, after = text[max(start - CONTEXT, 0) : start], text[at : at + CONTEXT]
                    self.found.append(Anchor(text[start:at], url, before, after))
        if not text[len(self.tail) :].isspace():
            self.tail = text[-CONTEXT:]


def as_link(text: str, url: str | None) -> str:
    return Linked(text, url) if url else text


def safe_url(target: str, base: str = "") -> str:
    """Return a target as an http, https or mailto address that is safe to print, or "" if it is none."""
    target = re.sub("[\t\r\n]", "", target).strip()
    try:
        url = urljoin(base, target) if base and target[:1] not in ("", "#") else target
    except ValueError:
        return ""
    is_live = LIVE.match(url) and len(url) <= LONGEST_URL
    return _UNSAFE.sub(lambda sign: quote(sign[0], errors="replace"), url) if is_live else ""


def with_links(page: Page, anchors: Iterable[Anchor]) -> Page:
    """Give the page's blocks their links. One whose words are not on the page is dropped."""
    live = [each._replace(url=url) for each in anchors if (url := safe_url(each.url)) and _letters(each.text)]
    if not live:
        return page
    texts = [text for block in page.blocks for text in block.texts()]
    firsts = list(accumulate(map(_count_texts, page.blocks), initial=0))
    finder, links = _Finder(texts), defaultdict(list)
    for anchor in live:
        for index, start, end in finder.spans(anchor):
            number = bisect_right(firsts, index) - 1
            table = page.blocks[number].table
            row, col = divmod(index - firsts[number], len(table.header)) if table else (None, None)
            links[number].append(Link(texts[index][start:end], anchor.url, start, row, col))
    blocks = list(page.blocks)
    for number, own in links.items():
        own.sort(key=lambda link: (link.row or 0, link.col or 0, link.start))
        blocks[number] = replace(blocks[number], links=tuple(own))
    return replace(page, blocks=tuple(blocks))


def _count_texts(block: Block) -> int:
    return len(block.table.header) * (len(block.table.rows) + 1) if block.table else 1


def _letters(text: str) -> str:
    return _NOT_LETTERS.sub("", text)


def _common_prefix(first: str, second: str) -> int:
    """Return the length of the common prefix."""
    return sum(takewhile(bool, map(eq, first, second)))


class _Finder:
    """Locates links in a page's texts. It compares only letters and digits, since parsers change spaces and marks."""

    def __init__(self, texts: Sequence[str]) -> None:
        own = list(map(_letters, texts))
        self._texts, self._all, self._starts = texts, "".join(own), list(accumulate(map(len, own), initial=0))
        self._reached, self._budget, self._taken = 0, SEARCH_BUDGET, set[int]()
        self._places: tuple[int, list[int]] = -1, []

    def spans(self, anchor: Anchor) -> Iterator[tuple[int, int, int]]:
        """Yield the index of each text that the link covers, with the start and end of the link in it."""
        words = _letters(anchor.text)
        start = self._find(_letters(anchor.before), words, _letters(anchor.after))
        if start is None:
            return
        self._reached = end = start + len(words)
        self._taken.update(range(start, end))
        while start < end:
            index = bisect_right(self._starts, start) - 1
            if self._places[0] != index:
                self._places = index, [at for at, sign in enumerate(self._texts[index]) if sign.isalnum()]
            stop, places, offset = min(end, self._starts[index + 1]), self._places[1], self._starts[index]
            first, last = places[start - offset], places[stop - offset - 1] + 1
            # The link may begin or end with a sign, as `C++` and an address with a final slash do.
            shown = " ".join(anchor.text.split())
            whole = self._texts[index].find(shown, max(last - len(shown), 0), first + len(shown))
            yield (index, whole, whole + len(shown)) if whole >= 0 else (index, first, last)
            start = stop

    def _find(self, before: str, words: str, after: str) -> int | None:
        for at in self._occurrences(before + words + after, max(self._reached - len(before), 0)):
            if self._is_free(at + len(before), words):
                return at + len(before)

        def likeness(at: int) -> int:
            end = at + len(words)
            left = _common_prefix(before[::-1], self._all[max(at - len(before), 0) : at][::-1])
            return left + _common_prefix(after, self._all[end : end + len(after)])

        free = [at for at in self._occurrences(words, self._reached) if self._is_free(at, words)]
        return max(free, key=likeness, default=None)

    def _is_free(self, at: int, words: str) -> bool:
        return self._taken.isdisjoint(range(at, at + len(words)))

    def _occurrences(self, wanted: str, start: int) -> Iterator[int]:
        """Yield the first few occurrences, searching from `start` and then wrapping around."""
        count = 0
        for at, stop in ((start, len(self._all)), (0, start + len(wanted) - 1)):
            while count < CANDIDATES and self._budget > 0:
                found = self._all.find(wanted, at, stop)
                self._budget -= (stop if found < 0 else found) - at
                if found < 0:
                    break
                yield found
                at, count = found + 1, count + 1
