"""Finds where a table's columns divide: at its vertical rules, and at white space that its lines agree on."""

from bisect import bisect
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from knowledge_pipeline.parsing.pdf.geometry import centre_x
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure
from knowledge_pipeline.parsing.pdf.tables.rules import Rule

SPANNING_SHARE = 0.6  # headings may cross a divide, in up to this share of the lines that it divides
RULED_AGREEMENT = 3  # lines that must agree before white space divides a ruled column
HEADER_LINES = 7  # a header has no more


class Extent(NamedTuple):
    left: float
    right: float
    line: int
    figure: bool


def column_divides(lines: Sequence[Sequence[Phrase]], down: Sequence[Rule]) -> list[float]:
    walls = sorted({rule.at for rule in down})
    strips: list[list[Extent]] = [[] for _ in range(len(walls) + 1)]
    for number, line in enumerate(lines):
        for entry in line:
            strip = bisect(walls, centre_x(entry.rect))
            if not any(entry.rect[0] + 2 < wall < entry.rect[2] - 2 for wall in walls[max(strip - 1, 0) : strip + 1]):
                strips[strip].append(Extent(entry.rect[0], entry.rect[2], number, is_figure(entry.text)))
    ruled = sum(map(bool, strips)) > 1
    divides = list(walls)
    for extents in strips:
        gaps = _shared_by_lines(_white_divides(extents), extents)
        divides += [gap for gap in gaps if not ruled or _divides_ruled_column(gap, extents)]
    return sorted(divides)


def _white_divides(extents: Sequence[Extent]) -> list[float]:
    """Divide at the clearest gap, then each side again."""
    divides, pending = [], [extents]
    while pending:
        part = pending.pop()
        if (x := _clearest_gap(part)) is not None:
            divides.append(x)
            pending += [[e for e in part if e.right < x], [e for e in part if e.left > x]]
    return sorted(divides)


def _clearest_gap(extents: Sequence[Extent]) -> float | None:
    """Return the middle of the gap that the fewest entries cross. Headings over several columns stand highest."""
    edges = sorted([(e.left, 1, e.line) for e in extents] + [(e.right, -1, e.line) for e in extents])
    gaps, crossing, depth = [], 0, 0
    for (x0, step, line), (x1, next_step, _) in pairwise(edges):
        crossing, depth = crossing + step, depth + step * line
        if (step < 0 or next_step > 0) and x1 - x0 > 1:
            gaps.append((crossing, depth, x0 - x1, (x0 + x1) / 2))
    most = SPANNING_SHARE * len({extent.line for extent in extents})
    for crossing, *_, x in sorted(gap for gap in gaps if gap[0] <= most):
        divided = len(_lines_divided(x, extents))
        if divided and crossing <= SPANNING_SHARE * divided:
            return x
    return None


def _lines_divided(x: float, extents: Sequence[Extent]) -> set[int]:
    left, right = {e.line for e in extents if e.right < x}, {e.line for e in extents if e.left > x}
    return left & right - {e.line for e in extents if e.left <= x <= e.right}


def _shared_by_lines(divides: Sequence[float], extents: Sequence[Extent]) -> list[float]:
    """Drop each divide whose two sides never share a line, such as a heading set left over figures set right."""
    columns: list[set[int]] = [set() for _ in range(len(divides) + 1)]
    for extent in extents:
        if (number := bisect(divides, extent.left)) == bisect(divides, extent.right):
            columns[number].add(extent.line)
    kept, lines = [], columns[0]
    for divide, column in zip(divides, columns[1:], strict=True):
        if lines & column:
            kept.append(divide)
            lines = column
        else:
            lines = lines | column
    return kept


def _divides_ruled_column(x: float, extents: Sequence[Extent]) -> bool:
    """Tell whether a gap parts figures inside a ruled column. Gaps between justified words line up by chance."""
    divided = _lines_divided(x, extents)
    figures = {e.line for e in extents if e.figure and e.left > x} & divided
    return len(figures) >= RULED_AGREEMENT and 3 * len(figures) >= len({e.line for e in extents}) - HEADER_LINES
