"""Finds each page's number as a reader sees it: from the numbers printed on the pages, or the file's page labels."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from knowledge_pipeline.analysis.roman import to_roman
from knowledge_pipeline.parsing.characters import FIGURE_CAPTION, TABLE_CAPTION
from knowledge_pipeline.parsing.pdf.layout import Line, PageLayout, Paragraph
from knowledge_pipeline.parsing.pdf.running import (
    DRIFT,
    FRONT_MATTER,
    MARGIN,
    fewest_repeats,
    stands_out,
    value_of,
)

LONGEST_GAP = 4  # pages; a chapter's first page or a full-page figure often has no number
LONGEST_LABEL = 20

_NUMBER = r"(?P<prefix>[A-Z]{1,2}[-–]|\d{1,2}-(?=\d))?(?P<number>\d{1,5}|[ivxl]{1,7}|[IVX]{1,6})"
_ALONE = re.compile(
    rf"[-–—·•|(\[\s]*(?:(?i:page|p\.)\s*|第\s*)?{_NUMBER}"
    r"(?:\s*页)?(?:\s*(?:(?i:of)|/|[,，]?\s*共)\s*\d+\s*页?)?[-–—·•|)\]\s]*"
)
_IN_A_LINE = tuple(
    map(re.compile, (rf"(?:\b(?i:page)\s|第\s*){_NUMBER}(?:\b|页)(?![章节条])", rf"^{_NUMBER}\s", rf"[\s|]{_NUMBER}$"))
)
_WORD = re.compile(r"[^\W\d_]{2,}")


class Numbering(NamedTuple):
    """A way to count pages. `offset` is the printed number less the page's index."""

    prefix: str
    style: str  # the numeral one: "1", "i" or "I"
    offset: int

    def label(self, index: int) -> str:
        value = index + self.offset
        if self.style == "1":
            return f"{self.prefix}{value}"
        numeral = to_roman(value)
        return self.prefix + (numeral if self.style == "i" else numeral.upper())


def printed_labels(pages: Sequence[PageLayout], body_size: float) -> list[str | None]:
    """Return the number printed on each page. A number counts only if its neighbours' numbers go with it."""
    seen: dict[Numbering, list[int]] = defaultdict(list)
    for index, page in enumerate(pages):
        for numbering in dict.fromkeys(_numberings(page, index, body_size)):
            seen[numbering].append(index)
    fewest = fewest_repeats(len(pages))
    runs = [(run, numbering) for numbering, indexes in seen.items() for run in _runs(indexes) if len(run) >= fewest]
    runs.sort(key=lambda each: -len(each[0]))
    labels: dict[int, str] = {}
    for run, numbering in runs:
        labels |= {index: numbering.label(index) for index in run if index not in labels}
    # The pages inside a run count too, and so does a first page that prints no number.
    for run, numbering in runs:
        first = run[0] - 1 if run[0] + numbering.offset == 2 or (run[0] == 1 and numbering.offset > 0) else run[0]
        labels |= {index: numbering.label(index) for index in range(max(first, 0), run[-1]) if index not in labels}
    return list(map(labels.get, range(len(pages))))


def chosen_labels(printed: Sequence[str | None], declared: Sequence[str]) -> list[str | None]:
    """Prefer the labels that the file declares, unless they only count from 1, as many programs write by default."""
    if all(label == str(number) for number, label in enumerate(declared, 1)):
        return list(printed)
    return [label if 0 < len(label) <= LONGEST_LABEL else found for label, found in zip(declared, printed, strict=True)]


def without_page_number(page: PageLayout, label: str | None) -> PageLayout:
    """Drop the page's own number. It may follow the text wherever that ends, as when a web page is printed."""
    numbers = [
        line
        for line in _outermost(page)
        if (found := _ALONE.fullmatch(line.text)) and (found["prefix"] or "") + found["number"] == label
    ]
    kept = [part for part in page.parts if not (isinstance(part, Paragraph) and list(part.lines) == numbers[-1:])]
    return replace(page, parts=kept)


def _runs(indexes: Sequence[int]) -> Iterator[list[int]]:
    run = [indexes[0]]
    for index in indexes[1:]:
        if index - run[-1] > LONGEST_GAP:
            yield run
            run = []
        run.append(index)
    yield run


def _lines(page: PageLayout) -> list[Line]:
    return [line for part in page.parts if isinstance(part, Paragraph) for line in part.lines]


def _outermost(page: PageLayout) -> list[Line]:
    """Return the lines in the top and bottom margins, and the lowest line wherever it stands."""
    lines = _lines(page)
    lowest = max((line.depth for line in lines), default=0)
    return [line for line in lines if not MARGIN < line.depth < min(1 - MARGIN, lowest - DRIFT)]


def _numberings(page: PageLayout, index: int, body_size: float) -> Iterator[Numbering]:
    for line in _outermost(page):
        found = [_ALONE.fullmatch(piece) for piece in line.pieces or [line.text]]
        if not any(found) and _is_running_line(line, body_size):
            found = [pattern.search(line.text) for pattern in _IN_A_LINE]
        for match in filter(None, found):
            number = match["number"]
            style = "1" if number.isdecimal() else "i" if number.islower() else "I"
            is_serial = match.re in _IN_A_LINE[1:] and abs(value_of(number) - index) > FRONT_MATTER
            if (value := value_of(number)) and not is_serial:
                yield Numbering(match["prefix"] or "", style, value - index)


def _is_running_line(line: Line, body_size: float) -> bool:
    """Tell a header or footer from a title such as `Step 2`, or a caption, which may count up with the pages too."""
    is_caption = TABLE_CAPTION.match(line.text) or FIGURE_CAPTION.match(line.text)
    in_margin = not MARGIN < line.depth < 1 - MARGIN
    return in_margin and len(_WORD.findall(line.text)) > 1 and not (is_caption or stands_out(line, body_size))
