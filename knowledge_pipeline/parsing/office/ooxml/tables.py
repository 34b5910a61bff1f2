"""Converts the cells of a Word or PowerPoint table, or of a chart, to blocks."""

from collections.abc import Sequence

from knowledge_pipeline.document import Block, BlockKind
from knowledge_pipeline.parsing.grids import GridCell, table_block
from knowledge_pipeline.parsing.office.ooxml.package import Package


def paragraph(text: str) -> list[Block]:
    """Return the block for a text, unless it is blank."""
    return [Block(BlockKind.PARAGRAPH, text.rstrip())] if text.strip() else []


def table_blocks(package: Package, rows: Sequence[Sequence[GridCell]]) -> list[Block]:
    """Convert a table whose cells may be merged. A first row that is one cell across the table is its title."""
    filled = [cells for row in rows if (cells := [cell for cell in row if cell.text])]
    starts = {cell.columns.start for row in filled for cell in row}
    if len(filled) > 2 and len(starts) > 1 and len(filled[0]) == 1 and all(at in filled[0][0].columns for at in starts):
        return paragraph(filled[0][0].text) + table_blocks(package, filled[1:])
    package.cells.add(len(filled) * len(starts))
    return [table_block(filled)] if filled else []
