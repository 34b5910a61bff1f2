"""Where a chunk comes from: its pages, boxes and section, from the parts of blocks that it was cut from."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from knowledge_pipeline.chunking.sections import Placed
from knowledge_pipeline.chunking.tokens import HEADING_SHARE, TokenLimit
from knowledge_pipeline.document import BlockPart, Box, Chunk

PREAMBLE_CHARACTERS = 150  # more would drown a short chunk in its headings
TITLE_CHARACTERS = 300  # a whole paragraph styled as a heading is no title
PATH_SEPARATOR = " > "


def boxes_of(parts: Sequence[BlockPart], boxes_by_block: Mapping[int, Sequence[Box]]) -> tuple[Box, ...]:
    """The boxes of those parts. A cell's `row` and `col` are renumbered to the chunk's own table."""
    return tuple(box for part in parts for box in _boxes(part, boxes_by_block.get(part.block, ())))


def boxes_of_each(
    chunks: Iterable[Sequence[BlockPart]], boxes_by_block: Mapping[int, Sequence[Box]]
) -> Iterator[tuple[Box, ...]]:
    """`boxes_of` for a document's chunks, without reading all of a long table's boxes for each group of its rows."""
    by_row = {block: sorted(boxes, key=_row) for block, boxes in boxes_by_block.items()}

    def near(part: BlockPart) -> Sequence[Box]:
        boxes = by_row.get(part.block, [])
        if part.rows is None:
            return boxes
        header, first, last = (bisect_right(boxes, row, key=_row) for row in (0, *part.rows))
        return boxes[:header] + boxes[first:last]

    return (tuple(box for part in parts for box in _boxes(part, near(part))) for parts in chunks)


def _row(box: Box) -> int:
    return box.row or 0


def _boxes(part: BlockPart, boxes: Sequence[Box]) -> Iterator[Box]:
    if part.rows is None:
        yield from boxes
        return
    (above, last), (left, right) = part.rows, part.columns or (0, math.inf)
    for box in boxes:
        if box.row is None or box.col is None:
            yield box
        elif (box.row == 0 or above < box.row <= last) and left <= box.col < right:
            yield replace(box, row=box.row and box.row - above, col=box.col - left)


def cited(content: str, held: Sequence[Placed], parts: Sequence[BlockPart], preamble: str) -> Chunk:
    """A chunk of the blocks `held`, which lies in the section of the last."""
    boxes = boxes_of(parts, {placed.number: placed.block.boxes for placed in held})
    # A block may run on to the next page. A repeated header does not take a chunk back to the page before.
    pages = {box.page for box in boxes if box.row != 0}
    pages |= {placed.page for placed in held if not (placed.block.table and any(box.row for box in boxes))}
    path, clauses = held[-1].path, (placed.clause for placed in held)
    return Chunk(
        content=content,
        page_from=min(pages),
        page_to=max(pages),
        section_title=path[-1].title[:TITLE_CHARACTERS] if path else next(filter(None, clauses), None),
        boxes=boxes,
        parts=tuple(parts),
        preamble=preamble,
        ocr=any(placed.block.ocr for placed in held),
    )


def preamble_of(titles: Sequence[str], limit: TokenLimit) -> str:
    """As many of the titles as there is room for. The outermost go first, then the end of the nearest."""
    while any(titles):
        path = PATH_SEPARATOR.join(title[:PREAMBLE_CHARACTERS] for title in titles)
        if len(path) <= PREAMBLE_CHARACTERS and limit.fits(path, HEADING_SHARE):
            return path
        titles = titles[1:] or [path[: len(path) // 2].rstrip()]
    return ""
