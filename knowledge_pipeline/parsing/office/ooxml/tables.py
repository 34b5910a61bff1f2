"""Converts the cells of a Word or PowerPoint table, or of a chart, to blocks."""

from collections.abc import Mapping, Sequence

from knowledge_pipeline.document import Block, BlockKind, Table
from knowledge_pipeline.parsing.office.ooxml.package import Package


def paragraph(text: str) -> list[Block]:
    """Return the block for a text, unless it is blank."""
    return [Block(BlockKind.PARAGRAPH, text.rstrip())] if text.strip() else []


def table_blocks(package: Package, rows: Sequence[Mapping[int, str]], titled: bool = False) -> list[Block]:
    """Convert rows of text by column to blocks, without the empty rows and columns.

    `titled` says that the first row is one cell across the whole table, and so no header.
    """
    filled = [row for row in rows if any(row.values())]
    columns = sorted({column for row in filled for column, text in row.items() if text})
    if titled and len(filled) > 2 and len(columns) > 1 and filled[0] is rows[0]:
        return paragraph("".join(filled[0].values())) + table_blocks(package, filled[1:])
    if not filled:
        return []
    package.cells.add(len(filled) * len(columns))
    header, *body = (tuple(row.get(column, "") for column in columns) for row in filled)
    return [Block(BlockKind.TABLE, table=Table(header, tuple(body)))]
