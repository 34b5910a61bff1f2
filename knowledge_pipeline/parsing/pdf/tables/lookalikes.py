"""Tells a table from what only looks like one: a chart, a diagram, a framed page, a list, a contents page."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from statistics import median

from knowledge_pipeline.parsing.pdf.layout import Grid
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure
from knowledge_pipeline.parsing.pdf.tables.gate import MARKER
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling

FILLED_SHARE = 0.2  # a chart's grid lines enclose emptier cells than this
PROSE_CHARACTERS = 50  # a table has some column of entries shorter than this
PROSE_LINES = 12  # a frame whose only row is this tall holds a page's columns
PAGE_NUMBER = re.compile(r"[. ]*(\d{1,4})(?: \d+)*")


def is_ruled_table(grid: Grid, lattice: Ruling) -> bool:
    """Not a chart's grid, a diagram's boxes or a frame round a page's columns."""
    rows = Counter(cell.row for cell in grid.cells)
    full_rows = sum(count > 1 for count in rows.values())
    x0, y0, x1, y1 = lattice.rect
    levels = {rule.at for rule in lattice.across} | {y0, y1}
    walls = {rule.at for rule in lattice.down} | {x0, x1}
    slots = _spaces(levels) * _spaces(walls)
    longest = max(len(cell.lines) for cell in grid.cells)
    framed_prose = _spaces(levels) < 3 and (_is_prose(grid) or (full_rows < 2 and longest > PROSE_LINES))
    if not full_rows or _spaces(walls) < 2 or framed_prose:
        return False
    if full_rows == 1 and (
        y1 - y0 > x1 - x0 or not any(sign.isalpha() for cell in grid.cells for sign in cell.lines[0])
    ):
        return False  # the bars or the ticks of a chart
    spanning = sum(rule.length > 0.9 * (x1 - x0) for rule in lattice.across)
    headed = rows[0] >= _spaces(walls) - 1 > 1  # a blank form has little more than its header
    return spanning > 1 and (headed or (len(grid.cells) >= FILLED_SHARE * slots and 3 * full_rows >= len(rows)))


def _is_prose(grid: Grid) -> bool:
    """Whether every column is running text from its first line on, with no header over it."""
    lengths = defaultdict(list)
    for cell in grid.cells:
        lengths[cell.col].append(sum(map(len, cell.lines)))
    return all(min(median(column), 2 * column[0]) > PROSE_CHARACTERS for column in lengths.values())


def _spaces(places: set[float]) -> int:
    """Those wide enough for text, which the two strokes of a double rule are not."""
    return sum(b - a > 5 for a, b in pairwise(sorted(places)))


def is_open_table(grid: Grid) -> bool:
    """Not a list or a contents page, which the model may take for one."""
    rows: dict[int, list[str]] = {}
    for cell in grid.cells:
        rows.setdefault(cell.row, []).append(" ".join(cell.lines))
    full = [row for row in rows.values() if len(row) > 1]
    if len(full) < 2 or _is_prose(grid) or all(len(row) == 2 and MARKER.fullmatch(row[0]) for row in full):
        return False
    pages = [int(found[1]) for row in full if (found := PAGE_NUMBER.fullmatch(row[-1]))]
    headless = PAGE_NUMBER.fullmatch(full[0][-1]) and all(not is_figure(row[-2]) for row in full)
    return not (headless and len(pages) > max(4, 0.8 * len(full)) and pages == sorted(pages))
