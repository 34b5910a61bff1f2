"""Finds a page's tables: ruled ones from their lines alone, the others where the layout model points."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import (
    Frame,
    area,
    centre_x,
    centre_y,
    height,
    holds,
    overlap_x,
    rows_of,
    shared_area,
    turned,
    union,
    width,
)
from knowledge_pipeline.parsing.pdf.layout import Cell, Grid
from knowledge_pipeline.parsing.pdf.tables.cells import Cells, cells_of
from knowledge_pipeline.parsing.pdf.tables.entries import entry_lines, is_figure, without_leaders
from knowledge_pipeline.parsing.pdf.tables.gate import may_hold_table, plain_tables
from knowledge_pipeline.parsing.pdf.tables.lookalikes import is_open_table, is_ruled_table
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling
from knowledge_pipeline.parsing.pdf.words import Phrase, Word, em_of, spelled

# Given the quarter turns from the upright page to the shown one: tables, as shares of the upright page.
RegionFinder = Callable[[int], Sequence[Rect]]

MODEL_WORDS = 8_000  # the model's memory grows with the square of a page's text, and a poster may hold any amount
FOOTER_MARGIN = 0.08  # of the page's height
CAPTION = re.compile(
    r"(table|tab\.|exhibit|figure|续?表|图)\s*[A-Z]?[-.]?\s*[\dIVX一二三四五六七八九十]", re.IGNORECASE
)
FOOTNOTE = re.compile(r"(sources?|notes?|(资料|数据)?来源|注|说明)\s*[:：]", re.IGNORECASE)


class FoundTable(NamedTuple):
    rect: Rect
    grid: Grid


def find_tables(
    words: Sequence[Word], turn: int, ruling: Ruling, frame: Frame, find_regions: RegionFinder | None
) -> list[FoundTable]:
    """Tables that do not overlap. All `words` are placed in `frame`, in which those of this `turn` are upright."""
    tables: list[FoundTable] = []
    for lattice in sorted(ruling.lattices(), key=lambda lattice: -area(lattice.rect)):
        if not any(shared_area(table.rect, lattice.rect) for table in tables):
            tables += _table_in(lattice.rect, words, turn, lattice, frame, lattice=True)
    loose = [word for word in words if word.turn == turn and not any(holds(t.rect, word.rect) for t in tables)]
    if find_regions is None or not may_hold_table(loose, ruling.across):
        return tables
    found = map(frame.in_points, find_regions(frame.to_shown) if len(words) <= MODEL_WORDS else ())
    regions = [rect for region in found for rect in _stacked(region, loose, ruling, frame)]
    regions += [rect for rect in plain_tables(loose) if not any(shared_area(rect, region) for region in regions)]
    for region in regions:
        lines = entry_lines(word for word in loose if holds(region, word.rect))
        if sum(len(line) > 1 for line in lines) < 2:
            continue
        # The model's table takes in those whose rules enclosed only a part of it.
        rect = union([region, *(entry.rect for line in lines for entry in line)])
        while parts := [t.rect for t in tables if shared_area(t.rect, rect) and union([rect, t.rect]) != rect]:
            rect = union([rect, *parts])
        for table in _table_in(rect, words, turn, ruling.within(rect), frame, lattice=False):
            tables = [other for other in tables if not shared_area(other.rect, table.rect)] + [table]
    return tables


def _stacked(region: Rect, words: Sequence[Word], ruling: Ruling, frame: Frame) -> Iterator[Rect]:
    """The model takes tables printed under one another for one, and may take in the page's footer."""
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


def _table_in(
    rect: Rect, words: Sequence[Word], turn: int, ruling: Ruling, frame: Frame, lattice: bool
) -> Iterator[FoundTable]:
    inside = [word for word in words if holds(rect, word.rect)]
    rect = _without_caption_and_notes(rect, inside, ruling)
    inside = [word for word in inside if holds(rect, word.rect)]
    if not lattice or len(ruling.across) < len(inside) / 10:
        inside = without_leaders(inside)
    if len(inside) < 2:
        return
    cells = cells_of(inside, ruling, rect, lattice)
    grid = _grid(cells, turn, frame)
    if is_ruled_table(grid, ruling) if lattice else is_open_table(grid):
        yield FoundTable(rect, grid)


def _without_caption_and_notes(rect: Rect, words: Sequence[Word], ruling: Ruling) -> Rect:
    """A caption or a note often shares the table's frame, but is text."""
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

    body = [n for n, line in enumerate(lines) if not is_text(line)]
    if not body:
        return rect
    if lines[: body[0]] and (CAPTION.match(lines[0][0].text) or is_long(lines[0]) or is_title(lines[0])):
        last = next((n for n in range(body[0] - 1) if _is_ruled_between(lines[n], lines[n + 1], ruling)), body[0] - 1)
        top = _between(lines[last], lines[last + 1])
    for n in range(body[-1] + 1, len(lines)):
        if FOOTNOTE.match(lines[n][0].text) or (
            is_long(lines[n]) and _is_ruled_between(lines[n - 1], lines[n], ruling)
        ):
            bottom = _between(lines[n - 1], lines[n])
            break
    return x0, top, x1, bottom


def _between(above: Sequence[Phrase], below: Sequence[Phrase]) -> float:
    return (above[0].rect[3] + below[0].rect[1]) / 2


def _is_ruled_between(above: Sequence[Phrase], below: Sequence[Phrase], ruling: Ruling) -> bool:
    return any(centre_y(above[0].rect) < rule.at < centre_y(below[0].rect) for rule in ruling.across)


def _grid(cells: Cells, turn: int, frame: Frame) -> Grid:
    placed, edges, bold = [], dict[int, float](), dict[int, bool]()
    for (row, column), phrases in cells.items():
        words = [word for phrase in phrases for word in phrase.words]
        rect = union(word.rect for word in words)
        placed.append(Cell(row, column, _cell_lines(words, turn), frame.shown(rect)))
        edges[column] = min(edges.get(column, 1), round((rect[0] - frame.page[0]) / width(frame.page), 3))
        bold[row] = bold.get(row, True) and words[0].face.bold
    return Grid(placed, [edges[column] for column in sorted(edges)], _is_headed(placed, bold))


def _is_headed(cells: Sequence[Cell], bold: Mapping[int, bool]) -> bool:
    """Whether the first row stands out: in bold, or with words over columns of figures."""
    first, second = ({cell.col: is_figure(cell.lines[0]) for cell in cells if cell.row == row} for row in (0, 1))
    over_figures = not any(first.values()) and any(figure and col in first for col, figure in second.items())
    return len(first) > 1 and (over_figures or (bold[0] and not bold.get(1, True)))


def _cell_lines(words: Sequence[Word], turn: int) -> list[str]:
    """A narrow column's heading may run upwards, and is read in its own direction."""
    lines: list[str] = []
    for own in sorted({word.turn for word in words}):
        upright = (word._replace(rect=turned(word.rect, own - turn)) for word in words if word.turn == own)
        lines += map(spelled, rows_of(upright))
    return lines
