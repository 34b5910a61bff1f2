"""Groups a table's lines into rows where no rule divides them."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import height, union
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.spelling import BULLETS
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure

TIGHTER = 0.25  # ems; a wrapped line sits at least this much closer than rows do
BLANK_LINE = 0.7  # ems
UNFINISHED = re.compile(r"(?:[,/&，、]|\w-|\b(?:and|or|of|the|for|in|to|with|by))$")


class Entry(NamedTuple):
    """A phrase and the columns that it covers, `first` to `last`."""

    phrase: Phrase
    text: str
    first: int
    last: int


class TableLine(NamedTuple):
    entries: Sequence[Entry]
    rect: Rect
    figures: frozenset[int]  # the columns after the first that hold one

    @property
    def label(self) -> Entry | None:
        return self.entries[0] if self.entries[0].first == 0 else None

    @property
    def is_record(self) -> bool:
        """Whether the line is a label with figures beside it."""
        return bool(self.figures and self.entries[0].first <= 1 and self.entries[0].first not in self.figures)

    @property
    def label_only(self) -> bool:
        return len(self.entries) == 1 and self.label is not None


Row = list[TableLine]


def table_line(entries: Sequence[Entry]) -> TableLine:
    figures = frozenset(entry.first for entry in entries if entry.first and is_figure(entry.text))
    return TableLine(entries, union(entry.phrase.rect for entry in entries), figures)


def rows_in_ruled_band(lines: Sequence[TableLine]) -> list[Row]:
    """Split the lines between two rules into rows. They are one row unless they plainly list several."""
    records = [line for line in lines if line.is_record and not _continues(line.entries[0].text)]
    if len(records) > 1 and 2 * len(records) >= sum(not line.label_only for line in lines):
        return rows_by_text(lines)
    rows = [[lines[0]]]
    for above, line in pairwise(lines):
        if line.label and _gap(above, line) > BLANK_LINE and len(line.entries) > 1 and any(a.label for a in rows[-1]):
            rows.append([])
        rows[-1].append(line)
    return rows


def rows_by_text(lines: Sequence[TableLine]) -> list[Row]:
    gaps = sorted(_gap(above, line) for above, line in pairwise(lines) if line.label and not line.label_only)
    row_gap = gaps[len(gaps) // 2] if gaps else 0
    rows = [[lines[0]]]
    for n, line in enumerate(lines[1:], 1):
        gap = _gap(lines[n - 1], line)
        nearer_below = n + 1 < len(lines) and _gap(line, lines[n + 1]) < gap - TIGHTER
        if _starts_row(rows[-1], line, gap, tight=gap < row_gap - TIGHTER, nearer_below=nearer_below):
            rows.append([])
        rows[-1].append(line)
    return rows


def _starts_row(row: Row, line: TableLine, gap: float, tight: bool, nearer_below: bool) -> bool:
    if any(_collide(above, line) for above in row):
        return True
    if gap < -0.25:  # cells of different heights, each centred
        return False
    labels = [above.label for above in row if above.label]
    only_label = all(above.label_only for above in row)
    if line.label is None:
        return not only_label and (gap > BLANK_LINE or _is_fresh(line)) and not tight
    if not labels:
        return not tight and len(row[-1].entries) > 1
    wraps = (_continues(line.label.text) and not _continues(labels[0].text)) or UNFINISHED.search(labels[-1].text)
    if only_label:
        return not (wraps or (tight and not labels[-1].text.endswith(":") and _same_face(labels[-1], line.label)))
    if line.figures or gap > BLANK_LINE:
        return True
    if line.label_only:
        return nearer_below or not (wraps or tight)
    return not (tight or (wraps and sum(_continues(entry.text) for entry in line.entries) > 1))


def _collide(above: TableLine, line: TableLine) -> bool:
    """Tell whether two lines cannot be one row. A figure does not wrap, so nothing else shares its cell."""
    if above.figures & line.figures:
        return True
    for figures, other in ((above.figures, line), (line.figures, above)):
        lone = other.entries[0]
        if len(figures) > 1 and len(other.entries) == 1 and figures.intersection(range(lone.first, lone.last + 1)):
            return not lone.text.startswith(("(", "（"))
    return False


def _is_fresh(line: TableLine) -> bool:
    """Whether a line with no label starts every one of several cells anew, under a label that spans rows."""
    return len(line.entries) > 1 and all(entry.text[0].isupper() or is_figure(entry.text) for entry in line.entries)


def _continues(text: str) -> bool:
    return text[0].islower() or text[0] in "(（" + BULLETS


def _same_face(a: Entry, b: Entry) -> bool:
    return a.phrase.words[0].face.bold == b.phrase.words[0].face.bold


def _gap(above: TableLine, below: TableLine) -> float:
    return (below.rect[1] - above.rect[3]) / height(below.entries[0].phrase.words[0].rect)
