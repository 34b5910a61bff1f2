"""Converts a table's cells to the form that a layout keeps: lines of text, and a box for each cell."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from itertools import pairwise

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import (
    Frame,
    centre_x,
    centre_y,
    height,
    rows_of,
    turned,
    union,
    width,
)
from knowledge_pipeline.parsing.pdf.layout import Cell, Grid
from knowledge_pipeline.parsing.pdf.phrases import spelled
from knowledge_pipeline.parsing.pdf.tables.cells import Cells
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling
from knowledge_pipeline.parsing.pdf.words import Word

# In ems. A smaller empty space only parts its neighbours.
BLANK_ROW = 0.9
BLANK_COLUMN = 3


def grid_of(cells: Cells, turn: int, frame: Frame) -> Grid:
    placed, edges, bold = [], dict[int, float](), dict[int, bool]()
    for (row, column), phrases in cells.items():
        words = [word for phrase in phrases for word in phrase.words]
        rect = union(word.rect for word in words)
        placed.append(Cell(row, column, _cell_lines(words, turn), frame.shown(rect)))
        edges[column] = min(edges.get(column, 1), round((rect[0] - frame.page[0]) / width(frame.page), 3))
        bold[row] = bold.get(row, True) and words[0].face.bold
    return Grid(placed, [edges[column] for column in sorted(edges)], _is_headed(placed, bold), rows=len(bold))


def with_blanks(grid: Grid, cells: Cells, lattice: Ruling, rect: Rect, frame: Frame, em: float) -> Grid:
    """Put back the ruled rows and columns that have room for text and hold none, as in a form to fill in."""
    boxes = {place: union(phrase.rect for phrase in phrases) for place, phrases in cells.items()}
    levels = [rule.at for rule in lattice.across if rule.length > 0.9 * width(rect) and rule.at <= rect[3]]
    walls = [rule.at for rule in lattice.down if rule.length > 0.9 * height(rect)]
    depths = [(centre_y(box), row) for (row, _), box in boxes.items()]
    rows = [row for row, _ in _blanks(levels, depths, BLANK_ROW * em) if row]
    columns = _blanks(walls, [(centre_x(box), column) for (_, column), box in boxes.items()], BLANK_COLUMN * em)
    edges = list(grid.edges)
    for column, x in reversed(columns):
        edges.insert(column, round((x - frame.page[0]) / width(frame.page), 3))
    after = [column for column, _ in columns]
    moved = [
        cell._replace(row=cell.row + bisect(rows, cell.row), col=cell.col + bisect(after, cell.col))
        for cell in grid.cells
    ]
    return grid._replace(cells=moved, edges=edges, rows=grid.rows + len(rows))


def _blanks(rules: Sequence[float], texts: Sequence[tuple[float, int]], room: float) -> list[tuple[int, float]]:
    """Return each empty space between two rules: the number of the row or column that follows it, and its place."""
    filled = {bisect(rules, place) for place, _ in texts}
    empty = (a for n, (a, b) in enumerate(pairwise(rules), 1) if b - a > room and n not in filled)
    return [(max((number + 1 for place, number in texts if place < at), default=0), at) for at in empty]


def _is_headed(cells: Sequence[Cell], bold: Mapping[int, bool]) -> bool:
    """Whether the first row stands out: in bold, or with words over columns of figures."""
    first, second = ({cell.col: is_figure(cell.lines[0]) for cell in cells if cell.row == row} for row in (0, 1))
    over_figures = not any(first.values()) and any(figure and col in first for col, figure in second.items())
    return len(first) > 1 and (over_figures or (bold[0] and not bold.get(1, True)))


def _cell_lines(words: Sequence[Word], turn: int) -> list[str]:
    """Return a cell's lines, each read in its own direction, since a narrow column's heading may run upwards."""
    lines: list[str] = []
    for own in sorted({word.turn for word in words}):
        upright = (word._replace(rect=turned(word.rect, own - turn)) for word in words if word.turn == own)
        lines += map(spelled, rows_of(upright))
    return lines
