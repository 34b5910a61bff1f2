"""Sorts the shapes of a slide into the order in which a person reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from operator import not_

from knowledge_pipeline.document import Block, Rect
from knowledge_pipeline.parsing.pdf.geometry import area, shared_area

# A text box is larger than its text, so neighbours overlap a little. This share of each side does not count.
MARGIN = 0.1
DEEPEST_CUT = 8  # real slides need three or four, and each costs a sort
ACROSS, DOWN = 0, 1
MOST_SHAPES = 500  # a slide with more is a drawing, and has no cards
ON_PANEL = 0.7  # of a text box, which may stick out a little
CARD = (-1, False)  # stands for the font of texts that are joined
LONGEST_FIGURE = 12  # characters, as in `$1.2 billion`


@dataclass(frozen=True, slots=True)
class Shape:
    """`font` is the size of its largest type, and whether that is bold. One with no blocks may be a card's panel."""

    frame: Rect
    blocks: Sequence[Block]
    font: tuple[int, bool] = (0, False)


def in_cards(shapes: Sequence[Shape]) -> list[Shape]:
    """Join the texts that lie on one panel, so that they are read together, and drop the shapes that have none."""
    texts = [shape for shape in shapes if shape.blocks]
    panels = sorted((shape.frame for shape in shapes if not shape.blocks), key=area)
    for panel in panels if len(shapes) <= MOST_SHAPES else ():
        is_on = [shared_area(panel, shape.frame) > ON_PANEL * area(shape.frame) for shape in texts]
        if 1 < sum(is_on) < len(texts):
            blocks = [block for shape in in_reading_order([*compress(texts, is_on)]) for block in shape.blocks]
            texts = [*compress(texts, map(not_, is_on)), Shape(panel, blocks, CARD)]
    return texts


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
    """Join the rows of a set of cards, such as figures over their names, so that each card is read downwards.

    The rows of cards look unlike each other, and those of a table that is made of text boxes look alike.
    """
    joined: list[list[list[Shape]]] = []
    for row, below in zip(rows, [*rows[1:], []], strict=True):
        card = joined[-1] if joined else []
        if card and _are_aligned(card[-1], row) and _goes_on(card, row, below):
            card.append(row)
        else:
            joined.append([row])
    return [[shape for row in card for shape in row] for card in joined]


def _are_aligned(above: list[Shape], below: list[Shape]) -> bool:
    columns = len(_cut(above, ACROSS))
    return 1 < columns == len(_cut(below, ACROSS)) == len(_cut(above + below, ACROSS))


def _goes_on(card: list[list[Shape]], row: list[Shape], below: list[Shape]) -> bool:
    if any(shape.font == CARD for shape in (*card[-1], *row)):
        return False
    if len(card) == 1 and _height(row) > (1 + 2 * MARGIN) * _height(card[0]):  # captions over their texts
        return True
    first, last, own = _look(card[0]), _look(card[-1]), _look(row)
    if not (first and last and own):
        return False
    is_next_set = own == first or own[0] == first[0] != last[0]  # it begins as this one did
    return not (is_next_set or (_are_aligned(row, below) and _look(below) == own))


def _look(row: list[Shape]) -> tuple[tuple[int, bool], bool] | None:
    """Return the font of a row's shapes and whether they are figures, if they agree in that."""
    texts = ("".join(block.text for block in shape.blocks) for shape in row)
    figures = sum(len(text) <= LONGEST_FIGURE and any(map(str.isdigit, text)) for text in texts)
    fonts = {shape.font for shape in row}
    return (fonts.pop(), 3 * figures > 2 * len(row)) if len(fonts) == 1 else None


def _height(row: list[Shape]) -> float:
    return max(shape.frame[3] - shape.frame[1] for shape in row)
