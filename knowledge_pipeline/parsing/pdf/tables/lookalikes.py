"""Tells a table from what only looks like one: a chart, a diagram, a framed page, a list, a contents page."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from knowledge_pipeline.parsing.clauses import clause_of
from knowledge_pipeline.parsing.pdf.layout import Grid
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure
from knowledge_pipeline.parsing.pdf.tables.gate import MARKER
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling

FILLED_SHARE = 0.2  # a chart's grid lines enclose emptier cells than this
PROSE_CHARACTERS = 50  # a table has some column of entries shorter than this
PROSE_LINES = 12  # a frame whose only row is this tall holds a page's columns
FEWEST_ROWS = 3  # two boxes in one column are a call-out and its title
LABEL_LINES = 6
FEWEST_ENTRIES = 5  # fewer rising numbers alone do not show a contents page

PAGE_NUMBER = re.compile(r"[. ]*(?:(\d{1,3})(?: \d+)*|[ivxl]{1,6})")
CONTENTS_HEADER = re.compile(r"(?i)(?:pages?(?: no\.?)?|页码?)(?: [ivx]+)*")


def is_ruled_table(grid: Grid, lattice: Ruling) -> bool:
    """Tell a ruled table from a chart's grid, a diagram's boxes and a frame round a page's columns."""
    rows = Counter(cell.row for cell in grid.cells)
    full_rows = sum(count > 1 for count in rows.values())
    x0, y0, x1, y1 = lattice.rect
    levels = {rule.at for rule in lattice.across} | {y0, y1}
    walls = {rule.at for rule in lattice.down} | {x0, x1}
    slots = _spaces(levels) * _spaces(walls)
    longest = max(len(cell.lines) for cell in grid.cells)
    framed_prose = _spaces(levels) < 3 and (_is_prose(grid) or (full_rows < 2 and longest > PROSE_LINES))
    spanning = sum(rule.length > 0.9 * (x1 - x0) for rule in lattice.across)
    if not full_rows:  # one column, or labels beside cells to fill in
        is_column = len(grid.edges) == 1 and len(rows) >= max(FEWEST_ROWS, 0.7 * _spaces(levels))
        return is_column and spanning > FEWEST_ROWS and longest <= LABEL_LINES and _has_words(grid)
    if _spaces(walls) < 2 or framed_prose:
        return False
    # A blank form has little more than its header and its labels.
    headed = rows[0] >= _spaces(walls) - 1 > 1 or (rows[0] == _spaces(walls) and spanning > FEWEST_ROWS)
    labels = sum(cell.col == 0 and any(map(str.isalpha, cell.lines[0])) for cell in grid.cells)
    headed |= spanning > FEWEST_ROWS and labels >= 0.8 * _spaces(levels) and max(rows[0], rows[1]) > 1
    if full_rows == 1 and ((y1 - y0 > x1 - x0 and not (headed and spanning > FEWEST_ROWS + 1)) or not _has_words(grid)):
        return False  # the bars or the ticks of a chart
    return spanning > 1 and (headed or (len(grid.cells) >= FILLED_SHARE * slots and 3 * full_rows >= len(rows)))


def _has_words(grid: Grid) -> bool:
    return any(sign.isalpha() for cell in grid.cells for sign in cell.lines[0])


def _is_prose(grid: Grid) -> bool:
    """Whether every column is running text from its first line on, with no header over it."""
    lengths = defaultdict(list)
    for cell in grid.cells:
        lengths[cell.col].append(sum(map(len, cell.lines)))
    return all(min(median(column), 2 * column[0]) > PROSE_CHARACTERS for column in lengths.values())


def _spaces(places: set[float]) -> int:
    """Count the gaps between rules that are wide enough for text, which that of a double rule is not."""
    return sum(b - a > 5 for a, b in pairwise(sorted(places)))


def is_open_table(grid: Grid) -> bool:
    """Tell a table without rules from prose, a list and a contents page."""
    return len(_full_rows(grid)) > 1 and not _is_prose(grid) and not is_list(grid)


def is_list(grid: Grid) -> bool:
    """Tell whether the rows are items with their markers, or the entries of a contents page."""
    full = _full_rows(grid)
    return len(full) > 1 and (all(len(row) == 2 and MARKER.fullmatch(row[0]) for row in full) or _is_contents(full))


def _full_rows(grid: Grid) -> list[list[str]]:
    rows: dict[int, list[str]] = {}
    for cell in grid.cells:
        rows.setdefault(cell.row, []).append(" ".join(cell.lines))
    return [row for row in rows.values() if len(row) > 1]


def _is_contents(rows: Sequence[Sequence[str]]) -> bool:
    """Tell whether the rows are titles with page numbers that rise, after them or before them."""
    is_named = bool(CONTENTS_HEADER.fullmatch(rows[0][-1]))
    rows = rows[is_named:]
    for number, title in ((-1, -2), (0, 1)) if max(map(len, rows)) == 2 else ((-1, -2),):
        found = [PAGE_NUMBER.fullmatch(row[number]) for row in rows]
        pages = [int(each[1] or 0) for each in found if each]
        rises = sum(a <= b for a, b in pairwise(pages)) >= 0.9 * (len(pages) - 1) and len(set(pages)) > 1
        are_sections = all((clause := clause_of(row[0])) and not clause.may_be_item for row in rows)
        is_long = len(pages) >= FEWEST_ENTRIES or is_named or 0 in pages or (are_sections and number == -1)
        if (
            found[0]
            and rises
            and is_long
            and len(pages) > 0.8 * len(rows)
            and not any(is_figure(r[title]) for r in rows)
        ):
            return True
    return False
