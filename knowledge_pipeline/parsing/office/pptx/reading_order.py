"""Sorts the shapes of a slide into the order in which a person reads them."""

from collections.abc import Sequence
from dataclasses import dataclass

from knowledge_pipeline.document import Block, Rect

# A text box is larger than its text, so neighbours overlap a little. This share of each side does not count.
MARGIN = 0.1
DEEPEST_CUT = 8  # real slides need three or four, and each costs a sort
ACROSS, DOWN = 0, 1


@dataclass(frozen=True, slots=True)
class Shape:
    frame: Rect
    blocks: Sequence[Block]


def in_reading_order(shapes: Sequence[Shape], cuts: int = 0) -> list[Shape]:
    """Cut into rows, else into columns, and order each piece in the same way."""
    if len(shapes) > 1 and cuts < DEEPEST_CUT:
        rows = _joined_columns(_cut(shapes, DOWN))
        pieces = rows if len(rows) > 1 else _cut(shapes, ACROSS)
        if len(pieces) > 1:
            return [shape for piece in pieces for shape in in_reading_order(piece, cuts + 1)]
    return sorted(shapes, key=lambda shape: (shape.frame[DOWN], shape.frame[ACROSS]))


def _span(shape: Shape, axis: int) -> tuple[float, float]:
    start, end = shape.frame[axis], shape.frame[axis + 2]
    return start + MARGIN * (end - start), end - MARGIN * (end - start)


def _cut(shapes: Sequence[Shape], axis: int) -> list[list[Shape]]:
    pieces: list[list[Shape]] = []
    reach = float("-inf")
    for shape in sorted(shapes, key=lambda shape: _span(shape, axis)):
        start, end = _span(shape, axis)
        if start >= reach:
            pieces.append([])
        pieces[-1].append(shape)
        reach = max(reach, end)
    return pieces


def _joined_columns(rows: list[list[Shape]]) -> list[list[Shape]]:
    """Join a row of captions with the row of taller texts under it, so that each column is read downwards."""
    joined: list[list[Shape]] = []
    captions: list[Shape] = []
    for row in rows:
        if _are_captions(captions, row):
            joined[-1] = captions + row
            captions = []
        else:
            joined.append(row)
            captions = row
    return joined


def _are_captions(above: list[Shape], below: list[Shape]) -> bool:
    columns = len(_cut(above, ACROSS))
    if columns < 2 or not columns == len(_cut(below, ACROSS)) == len(_cut(above + below, ACROSS)):
        return False
    return _height(below) > (1 + 2 * MARGIN) * _height(above)


def _height(row: list[Shape]) -> float:
    return max(shape.frame[3] - shape.frame[1] for shape in row)
