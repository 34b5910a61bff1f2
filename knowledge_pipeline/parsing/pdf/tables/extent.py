"""Finds where a table begins and ends, apart from its caption, its notes, the next table and the page's footer."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import (
    Frame,
    centre_x,
    centre_y,
    height,
    holds,
    overlap_x,
    width,
)
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.spelling import SENTENCE_END
from knowledge_pipeline.parsing.pdf.tables.entries import entry_lines
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling
from knowledge_pipeline.parsing.pdf.words import Word, em_of

FOOTER_MARGIN = 0.08  # of the page's height
HEADER_GAP = 2  # ems
CAPTION = re.compile(
    r"(table|tab\.|exhibit|figure|续?表|图)\s*[A-Z]?[-.]?\s*[\dIVX一二三四五六七八九十]", re.IGNORECASE
)
SENTENCE = re.compile(r"(?:\S+ ){3}\S*\w{3}\.$|。$")
FOOTNOTE = re.compile(r"(sources?|notes?|(资料|数据)?来源|注|说明)\s*[:：]", re.IGNORECASE)


def stacked_tables(region: Rect, words: Sequence[Word], ruling: Ruling, frame: Frame) -> Iterator[Rect]:
    """Split a region that holds several tables, one under another, and leave the page's footer out of it."""
    x0, top, x1, bottom = region
    lines = entry_lines(word for word in words if holds(region, word.rect))
    footer = frame.page[3] - FOOTER_MARGIN * height(frame.page)
    for above, line in pairwise(lines):
        apart = line[0].rect[1] - above[0].rect[3] > 0.8 * height(line[0].rect)
        if line[0].rect[1] > footer and _is_footer(above, line, ruling):
            bottom = _between(above, line)
            break
        is_heading = len(line) == 1 and line[0].words[0].size > 1.2 * above[0].words[0].size
        if apart and (
            is_heading or CAPTION.match(line[0].text) or [e.text for e in line] == [e.text for e in lines[0]]
        ):
            yield x0, top, x1, _between(above, line)
            top = _between(above, line)
    yield x0, top, x1, bottom


def _is_footer(above: Sequence[Phrase], line: Sequence[Phrase], ruling: Ruling) -> bool:
    aligned = all(any(overlap_x(entry.rect, other.rect) > 0 for other in above) for entry in line)
    return len(line) <= 3 and (len(line) != len(above) or not aligned) and _is_ruled_between(above, line, ruling)


def without_caption_and_notes(rect: Rect, words: Sequence[Word], ruling: Ruling) -> Rect:
    """Shrink a table's rectangle to leave out a caption or a note that shares its frame."""
    x0, top, x1, bottom = rect
    lines = entry_lines(words, ruling.down)
    walls = [rule for rule in ruling.down if x0 + 5 < rule.at < x1 - 5]

    def is_text(line: Sequence[Phrase]) -> bool:
        undivided = not any(wall.start < centre_y(line[0].rect) < wall.stop for wall in walls)
        return undivided and (len(line) == 1 or bool(CAPTION.match(line[0].text) or FOOTNOTE.match(line[0].text)))

    def is_long(line: Sequence[Phrase]) -> bool:
        return width(line[0].rect) > max(0.6 * (x1 - x0), 15 * line[0].words[0].size)

    def is_title(line: Sequence[Phrase]) -> bool:
        centred = abs(centre_x(line[0].rect) - centre_x(rect)) < line[0].words[0].size
        return line[0].words[0].size > 1.25 * em_of(words) or (centred and len(walls) > 1)

    def stands_apart() -> bool:
        """Tell whether the first line is a title over the header's first entry, and not that entry's beginning."""
        title, header = lines[0], lines[1]
        if overlap_x(title[0].rect, header[0].rect) <= 0 or len(header) < max(map(len, lines)):
            return False
        steps = [b[0].rect[3] - a[0].rect[3] for a, b in pairwise(lines)]
        is_enclosed = any(rule.at < centre_y(title[0].rect) for rule in ruling.across)
        return not is_enclosed and (_is_ruled_between(title, header, ruling) or steps[0] > 1.3 * median(steps))

    body = [n for n, line in enumerate(lines) if not is_text(line)]
    if not body:
        return rect
    is_caption = CAPTION.match(lines[0][0].text) or is_long(lines[0]) or is_title(lines[0])
    if body[0] and (is_caption or (body[0] == 1 and stands_apart())):
        last = next((n for n in range(body[0] - 1) if _is_ruled_between(lines[n], lines[n + 1], ruling)), body[0] - 1)
        top = _between(lines[last], lines[last + 1])
    if sentences := [n for n in range(body[0]) if SENTENCE.search(lines[n][0].text)]:
        top = max(top, _between(lines[sentences[-1]], lines[sentences[-1] + 1]))
    for n in range(body[-1] + 1, len(lines)):
        if FOOTNOTE.match(lines[n][0].text) or (
            is_long(lines[n]) and _is_ruled_between(lines[n - 1], lines[n], ruling)
        ):
            bottom = _between(lines[n - 1], lines[n])
            break
    return x0, top, x1, bottom


def line_above(rect: Rect, words: Sequence[Word]) -> list[Word]:
    """Return the line that stands close above a table, if it could be a header that the rules or the model left out."""
    near = [word for word in words if 0 < rect[1] - centre_y(word.rect) < HEADER_GAP * word.size]
    near = [word for word in near if overlap_x(word.rect, rect) > -2 * word.size]
    lines = entry_lines(near)
    if not lines or CAPTION.match(lines[-1][0].text) or any(SENTENCE_END.search(entry.text) for entry in lines[-1]):
        return []
    line = [word for entry in lines[-1] for word in entry.words]
    return line if len(lines[-1]) > 1 or all(word.face.bold for word in line) else []


def _between(above: Sequence[Phrase], below: Sequence[Phrase]) -> float:
    return (above[0].rect[3] + below[0].rect[1]) / 2


def _is_ruled_between(above: Sequence[Phrase], below: Sequence[Phrase], ruling: Ruling) -> bool:
    return any(centre_y(above[0].rect) < rule.at < centre_y(below[0].rect) for rule in ruling.across)
