"""Adds to a chunk's parts what its text does not show: their links, and their position in a whole table."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

from knowledge_pipeline.chunking.whole_tables import whole_tables
from knowledge_pipeline.document import Block, BlockPart, Chunk, Link, ParsedDocument, TablePart
from knowledge_pipeline.parsing.line_boxes import count_letters, original_offset


def with_references(chunks: Sequence[Chunk], parsed: ParsedDocument) -> tuple[Chunk, ...]:
    links = {number: _Links(block) for number, block in enumerate(parsed.blocks()) if block.links}
    tables = {
        piece.number: (table.number, above, rows)
        for table in whole_tables(parsed)
        for rows in [sum(table.lengths())]
        for piece, above in zip(table.pieces, accumulate(table.lengths(), initial=0), strict=False)
    }

    def completed(part: BlockPart) -> BlockPart:
        if part.block in links:
            part = replace(part, links=links[part.block].within(part))
        if part.rows and part.block in tables:
            number, above, rows = tables[part.block]
            part = replace(part, table=TablePart(number, above + part.rows[0] + 1, above + part.rows[1], rows))
        return part

    if not (links or tables):
        return tuple(chunks)
    return tuple(replace(chunk, parts=tuple(map(completed, chunk.parts))) for chunk in chunks)


class _Links:
    """A block's links, by their rows or by the letters at which they begin and end."""

    def __init__(self, block: Block) -> None:
        self._links = block.links
        if block.table:
            self._starts = self._ends = [link.row or 0 for link in block.links]
            return
        edges = [0, *(edge for link in block.links for edge in (link.start, link.start + len(link.text)))]
        counts = accumulate(count_letters(block.text[start:end]) for start, end in pairwise(edges))
        places = [original_offset(block, count) for count in counts]
        self._starts, self._ends = places[::2], places[1::2]

    def within(self, part: BlockPart) -> tuple[Link, ...]:
        if part.rows:
            header, first, last = (bisect_right(self._starts, row) for row in (0, *part.rows))
            own = self._links[:header] + self._links[first:last]
            return tuple(link for link in own if not part.columns or link.col in range(*part.columns))
        if part.letters:
            return self._links[bisect_right(self._ends, part.letters[0]) : bisect_left(self._starts, part.letters[1])]
        return self._links
