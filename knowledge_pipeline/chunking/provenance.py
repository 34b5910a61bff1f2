"""Derives a chunk's pages, boxes and section from the parts of the blocks that it was cut from."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from knowledge_pipeline.chunking.sections import PlacedBlock
from knowledge_pipeline.chunking.tokens import HEADING_SHARE, TokenLimit
from knowledge_pipeline.document import Block, BlockPart, Box, Chunk, Placement
from knowledge_pipeline.parsing.characters import letters_of
from knowledge_pipeline.parsing.line_boxes import boxes_between

PREAMBLE_CHARACTERS = 150  # more would drown a short chunk in its headings
TITLE_CHARACTERS = 300  # a whole paragraph styled as a heading is no title
PATH_SEPARATOR = " > "


def boxes_of_each(
    chunks: Iterable[Sequence[BlockPart]], blocks: Mapping[int, Block | Placement]
) -> Iterator[tuple[Box, ...]]:
    """Return the boxes of each chunk's parts. A cell's `row` and `col` are renumbered to the chunk's own table."""
    tables: dict[int, _TableBoxes] = {}

    def boxes(part: BlockPart) -> Iterator[Box]:
        if part.rows is None:
            return _text_boxes(part, blocks[part.block])
        if part.block not in tables:
            tables[part.block] = _TableBoxes(blocks[part.block])
        return _cell_boxes(part, part.rows, tables[part.block].near(part.rows, part.letters))

    return (tuple(box for part in parts if part.block in blocks for box in boxes(part)) for parts in chunks)


class _TableBoxes:
    """Indexes a table's boxes by row, so that each piece of a long table reads only its own."""

    def __init__(self, table: Block | Placement) -> None:
        self._boxes, self._by_row = table.boxes, sorted(table.boxes, key=_row)
        self._lines = {row: list(own) for row, own in groupby(table.lines, lambda line: table.boxes[line.box].row)}

    def near(self, rows: tuple[int, int], letters: tuple[int, int] | None) -> list[Box]:
        header, first, last = (bisect_right(self._by_row, row, key=_row) for row in (0, *rows))
        if letters and (lines := self._lines.get(rows[1])):
            return [*self._by_row[:header], *(box for _, box in boxes_between(self._boxes, lines, *letters))]
        return self._by_row[:header] + self._by_row[first:last]


def _row(box: Box) -> int:
    return box.row or 0


def _boxes(part: BlockPart, placement: Block | Placement) -> Iterator[Box]:
    return _text_boxes(part, placement) if part.rows is None else _cell_boxes(part, part.rows, placement.boxes)


def _text_boxes(part: BlockPart, placement: Block | Placement) -> Iterator[Box]:
    boxes, lines = placement.boxes, placement.lines
    start, stop = part.letters or (0, lines[-1].end if lines else 0)
    is_divided = bool(boxes and lines) and (part.letters is not None or boxes[0].page != boxes[-1].page)
    for at, box in boxes_between(boxes, lines, start, stop) if is_divided else ((start, box) for box in boxes):
        left, right = part.span or (0, 0)
        yield replace(box, offset=left + (right - left) * (at - start) // max(stop - start, 1)) if part.span else box


def _cell_boxes(part: BlockPart, rows: tuple[int, int], boxes: Sequence[Box]) -> Iterator[Box]:
    (above, last), (left, right) = rows, part.columns or (0, math.inf)
    for box in boxes:
        if box.row is None or box.col is None:
            yield box
        elif (box.row == 0 or above < box.row <= last) and left <= box.col < right:
            yield replace(box, row=box.row and box.row - above, col=box.col - left)


def parts_shown(line: PlacedBlock) -> Iterator[tuple[PlacedBlock, BlockPart]]:
    """Yield the blocks that a line of a caption comes from. It may be only one sentence of a paragraph."""
    shown, texts = letters_of(line.text), [letters_of(placed.block.text) for _, placed in line.members]
    start = max("".join(texts).find(shown), 0)
    for (_, placed), text in zip(line.members, texts, strict=True):
        low, high = max(start, 0), min(start + len(shown), len(text))
        if high - low == len(text):
            yield placed, BlockPart(placed.number)
        elif low < high or not (shown or line.joined):
            yield placed, BlockPart(placed.number, letters=placed.parsed_letters(low, high))
        start -= len(text)


def make_chunk(content: str, sources: Sequence[PlacedBlock], parts: Sequence[BlockPart], preamble: str) -> Chunk:
    """Make a chunk from parts of the `sources`. It belongs to the section of the last one."""
    blocks = {placed.number: placed.block for placed in sources}
    boxes = tuple(box for part in parts for box in _boxes(part, blocks[part.block]))
    # A block may run on to the next page. A repeated header does not take a chunk back to the page before.
    pages = {box.page for box in boxes if box.row != 0}
    pages |= {placed.page for placed in sources if not (placed.block.table and any(box.row for box in boxes))}
    path, clauses = sources[-1].path, (placed.clause for placed in sources)
    return Chunk(
        content=content,
        page_from=min(pages),
        page_to=max(pages),
        section_title=path[-1].title[:TITLE_CHARACTERS] if path else next(filter(None, clauses), None),
        boxes=boxes,
        parts=tuple(parts),
        preamble=preamble,
        ocr=any(placed.block.ocr for placed in sources),
    )


def preamble_of(titles: Sequence[str], limit: TokenLimit) -> str:
    """Join as many of the titles as fit. The outermost are dropped first, and then the last one is shortened."""
    while any(titles):
        path = PATH_SEPARATOR.join(title[:PREAMBLE_CHARACTERS] for title in titles)
        if len(path) <= PREAMBLE_CHARACTERS and limit.fits(path, HEADING_SHARE):
            return path
        titles = titles[1:] or [path[: len(path) // 2].rstrip()]
    return ""
