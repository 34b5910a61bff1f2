"""A table's cells as the page's layout keeps them: lines of text, each cell with its box."""

from collections.abc import Mapping, Sequence

from knowledge_pipeline.parsing.pdf.geometry import (
    Frame,
    rows_of,
    turned,
    union,
    width,
)
from knowledge_pipeline.parsing.pdf.layout import Cell, Grid
from knowledge_pipeline.parsing.pdf.phrases import spelled
from knowledge_pipeline.parsing.pdf.tables.cells import Cells
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure
from knowledge_pipeline.parsing.pdf.words import Word


def grid_of(cells: Cells, turn: int, frame: Frame) -> Grid:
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
