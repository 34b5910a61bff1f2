"""Sorts the shapes of a slide into the order in which a person reads them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress, takewhile
from operator import not_
from typing import NamedTuple

from knowledge_pipeline.document import Block, BlockKind, Rect, Table
from knowledge_pipeline.parsing.clauses import is_list_item
from knowledge_pipeline.parsing.pdf.geometry import area, height, shared_area, union, width

# A text box is larger than its text, so neighbours overlap a little. This share of each side does not count.
MARGIN = 0.1
LARGER = 1 + 2 * MARGIN  # sizes that differ by less are the same
DEEPEST_CUT = 8  # real slides need three or four, and each costs a sort
ACROSS, DOWN = 0, 1
MAX_SHAPES = 500  # a slide with more is a drawing, and has no cards
ON_PANEL = 0.7  # of a text box, which may stick out a little
CARD = (-1, False)  # the `font` of a shape that was joined from several
LONGEST_FIGURE = 12  # characters, as in `$1.2 billion`


@dataclass(frozen=True, slots=True)
class Shape:
    """A shape and its blocks. `font` is its largest type size, and whether that is bold."""

    frame: Rect
    blocks: Sequence[Block]
    font: tuple[int, bool] = (0, False)


def group_by_panel(shapes: Sequence[Shape]) -> list[Shape]:
    """Join the texts that lie on one panel, which is a shape with no text, and drop the panels."""
    texts = [shape for shape in shapes if shape.blocks]
    panels = sorted((shape.frame for shape in shapes if not shape.blocks), key=area)
    for panel in panels if len(shapes) <= MAX_SHAPES else ():
        is_on = [shared_area(panel, shape.frame) > ON_PANEL * area(shape.frame) for shape in texts]
        if 1 < sum(is_on) < len(texts):
            blocks = [block for shape in in_reading_order([*compress(texts, is_on)]) for block in shape.blocks]
            texts = [*compress(texts, map(not_, is_on)), Shape(panel, blocks, CARD)]
    return texts


def in_reading_order(shapes: Sequence[Shape], cuts: int = 0) -> list[Shape]:
    """Cut into rows, else into columns, and order each piece in the same way."""
    if len(shapes) > 1 and cuts < DEEPEST_CUT:
        rows = _with_tables(_joined_columns(_cut(shapes, DOWN)))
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
    for index, row in enumerate(rows):
        if joined and _continues_cards(joined[-1], row, rows[index + 1 : index + 3]):
            joined[-1].append(row)
        else:
            joined.append([row])
    return [[shape for row in card for shape in row] for card in joined]


def _continues_cards(card: list[list[Shape]], row: list[Shape], later: list[list[Shape]]) -> bool:
    if not _are_aligned(card[0], row) or any(shape.font == CARD for shape in (*card[-1], *row)):
        return False
    first, last, own = map(_RowStyle.of, (card[0], card[-1], row))
    are_captions = len(card) == 1 and len(row) >= len(card[0]) and len({shape.font for shape in card[0]}) == 1
    if are_captions and own.height > LARGER * first.height:
        return True
    is_next_set = own.is_like(first) or own.font == first.font != last.font  # the row begins another set of cards
    if is_next_set or not (first.are_figures or (first.is_even and own.is_even)):
        return False
    below = [_RowStyle.of(each) for each in takewhile(partial(_are_aligned, row), later)]
    is_table = (len(below) > 0 and below[0].is_like(own)) or [each.kind for each in below] == [own.kind] * 2
    return not is_table or all(is_list_item(shape.blocks[0].text) for shape in row)


def _with_tables(rows: list[list[Shape]]) -> list[list[Shape]]:
    """Make a table of text boxes that stand in a grid under headings, which keeps both its rows and its columns."""
    result, at = [], 0
    while at < len(rows):
        header, body = rows[at], list(takewhile(partial(_fits_under, rows[at]), rows[at + 1 :]))
        if len(body) < 2:
            result.append(header)
            at += 1
            continue
        names, *values = (tuple(cell.blocks[0].text for (cell,) in _cut(row, ACROSS)) for row in (header, *body))
        frame = union(shape.frame for row in (header, *body) for shape in row)
        result.append([Shape(frame, [Block(BlockKind.TABLE, table=Table(names, tuple(values)))], CARD)])
        at += 1 + len(body)
    return result


def _fits_under(header: list[Shape], row: list[Shape]) -> bool:
    """Tell whether a row has one plain text under each heading, in smaller or lighter type."""
    is_grid = 1 < len(header) == len(row) and all(
        len(_cut(each, ACROSS)) == len(row) for each in (header, row, header + row)
    )
    is_text = all([block.kind for block in shape.blocks] == [BlockKind.PARAGRAPH] for shape in (*header, *row))
    return is_grid and is_text and min(shape.font for shape in header) > _RowStyle.of(row).font


def _are_aligned(above: list[Shape], below: list[Shape]) -> bool:
    """Tell whether two rows have the same columns. The lower one may lack one shape."""
    columns = len(_cut(above, ACROSS))
    return max(columns - 1, 2) <= len(_cut(below, ACROSS)) <= columns == len(_cut(above + below, ACROSS))


class _RowStyle(NamedTuple):
    """How a row looks. `is_even` means that its shapes share a width or a font, unlike a label and its value."""

    font: tuple[int, bool]
    are_figures: bool
    height: float
    is_even: bool

    @classmethod
    def of(cls, row: list[Shape]) -> "_RowStyle":
        texts = ("".join(block.text for block in shape.blocks) for shape in row)
        figures = sum(len(text) <= LONGEST_FIGURE and any(map(str.isdigit, text)) for text in texts)
        widths, fonts = [width(shape.frame) for shape in row], [shape.font for shape in row]
        is_even = max(widths) <= LARGER * min(widths) or (len(set(fonts)) == 1 and fonts[0][0] > 0)
        tallest = max(height(shape.frame) for shape in row)
        return cls(sorted(fonts)[len(fonts) // 2], 3 * figures > 2 * len(row), tallest, is_even)

    @property
    def kind(self) -> tuple[tuple[int, bool], bool]:
        return self.font, self.are_figures

    def is_like(self, other: "_RowStyle") -> bool:
        return self.kind == other.kind and max(self.height, other.height) <= LARGER * min(self.height, other.height)
