"""The boxes of a chunk, from the parts of blocks that it was cut from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from knowledge_pipeline.document import BlockPart, Box


def boxes_of(parts: Sequence[BlockPart], boxes_by_block: Mapping[int, Sequence[Box]]) -> tuple[Box, ...]:
    """A cell's `row` and `col` are renumbered to the chunk's own table."""
    return tuple(box for part in parts for box in _boxes(part, boxes_by_block.get(part.block, ())))


def _boxes(part: BlockPart, boxes: Sequence[Box]) -> Iterator[Box]:
    for box in boxes:
        if part.rows is None or not box.row:
            yield box
        elif part.rows[0] < box.row <= part.rows[1]:
            yield replace(box, row=box.row - part.rows[0])
