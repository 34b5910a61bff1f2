"""Converts an HTML table to a grid of text or, if it only lays out the page, to the blocks in its cells."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.parsing.grids import MAX_SPAN, GridCell, flat_text, table_block

PROSE_CELL_LENGTH = 1_000  # a cell whose paragraphs are this long is a column of the page
PAGE_CELL_LENGTH = 4_000  # the same holds at this length in a table with a header


@dataclass(frozen=True, slots=True)
class Cell:
    blocks: Sequence[Block]
    is_header: bool
    colspan: int
    rowspan: int


@dataclass(slots=True)
class OpenTable:
    is_presentation: bool
    rows: list[list[Cell]] = field(default_factory=list)
    in_head: bool = False
    in_row: bool = False

    def add(self, cell: Cell) -> None:
        if not self.in_row:
            self.begin_row()
        self.rows[-1].append(cell)

    def begin_row(self) -> None:
        self.rows.append([])
        self.in_row = True

    def blocks(self, count_cells: Callable[[int], None]) -> list[Block]:
        """Return the table's blocks. `count_cells` is called as the grid grows, and may refuse it."""
        filled = [cells for row in self.rows if (cells := [cell for cell in row if cell.blocks])]
        if self.is_presentation or _is_layout(filled):
            return [block for row in filled for block in _layout_blocks(row)]
        return [table_block(list(_grid_rows(self.rows, count_cells)))]


def _is_layout(rows: Sequence[Sequence[Cell]]) -> bool:
    cells = list(chain.from_iterable(rows))
    if len(cells) < 2:
        return True
    longest = max((sum(len(block.content) for block in cell.blocks) for cell in cells if cell.blocks[1:]), default=0)
    if any(cell.is_header for cell in cells):
        return longest > PAGE_CELL_LENGTH
    if len(rows) == 1 or len(rows) == len(cells) or longest > PROSE_CELL_LENGTH:
        return True
    # A heading that fills its cell is only a label in large type.
    return any(
        block.kind is BlockKind.TABLE or (block.kind is BlockKind.HEADING and len(cell.blocks) > 1)
        for cell in cells
        for block in cell.blocks
    )


def _layout_blocks(row: Sequence[Cell]) -> list[Block]:
    """Return a layout table's blocks. A row of single paragraphs, such as a bullet and its text, is one line."""
    blocks = [block for cell in row for block in cell.blocks]
    if len(blocks) == len(row) and all(block.kind is BlockKind.PARAGRAPH for block in blocks):
        level = max(block.level for block in blocks)
        return [Block(BlockKind.PARAGRAPH, " ".join(block.text for block in blocks), level)]
    return blocks


def _grid_rows(rows: Sequence[Sequence[Cell]], count_cells: Callable[[int], None]) -> Iterator[list[GridCell]]:
    longest_row = max(map(len, rows))
    taken_until: list[int] = []  # by column, the first row that no cell from above reaches into
    for number, row in enumerate(rows):
        placed, column, width = [], 0, len(taken_until)
        count_cells(width)
        for cell in row:
            while column < len(taken_until) and taken_until[column] > number:
                column += 1
            # A last cell that spans 100 columns means "to the end of the row".
            span = min(cell.colspan, max(longest_row, width) if cell is row[-1] else MAX_SPAN) or 1
            count_cells(max(0, column + span - len(taken_until)) * (number + 1))
            taken_until[column : column + span] = [number + cell.rowspan] * span
            if cell.blocks:
                text = "\n".join(flat_text(block, ";\n") for block in cell.blocks)
                placed.append(
                    GridCell(text, range(number, number + cell.rowspan), range(column, column + span), cell.is_header)
                )
            column += span
        if placed:
            yield placed
