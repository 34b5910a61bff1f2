"""Pairs each value of a form with its label, so that columns and paragraphs do not part them."""

from collections.abc import Iterator, Sequence

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import centre_y, height, holds, level, overlap_x, rows_of, width
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling

# In ems.
TALLEST_BOX = 3
FARTHEST_ABOVE = 1.5
FARTHEST_OPTION = 2.5  # between a check box and the words that it ticks
FEWEST_BOXES = 2  # one framed phrase is a call-out, not a form
TICK_BOXES = ("☑", "☐")


def drawn_fields(ruling: Ruling, em: float) -> list[Rect]:
    """Return the lone boxes of one line, which is what fields become when a form is flattened or printed."""
    boxes = (lattice.rect for lattice in ruling.lattices() if len(lattice.across) == len(lattice.down) == 2)
    fields = [box for box in boxes if height(box) < TALLEST_BOX * em and width(box) > 2 * height(box)]
    return fields if len(fields) >= FEWEST_BOXES else []


def labelled_values(phrases: Sequence[Phrase], fields: Sequence[Rect]) -> Iterator[list[Phrase]]:
    """Yield the phrases of each filled field together with its label, in the order in which they are read."""
    free = [phrase for phrase in phrases if not any(holds(field, phrase.rect) for field in fields)]
    used: set[int] = set()
    for field in fields:
        inside = (p for p in phrases if holds(field, p.rect) and id(p) not in used)
        value = [phrase for row in rows_of(inside) for phrase in row]
        if not value:
            continue
        first, em = value[0], value[0].words[0].size
        beside = [p for p in free if level(p.rect, first.rect)]
        after = [p for p in beside if 0 <= p.rect[0] - field[0] < width(field) + FARTHEST_OPTION * em]
        before = [p for p in beside if p.rect[2] <= field[0] + em and not _is_parted(p.rect, field, fields)]
        above = [
            p for p in free if 0 < field[1] - centre_y(p.rect) < FARTHEST_ABOVE * em and overlap_x(p.rect, field) > 0
        ]
        if first.text in TICK_BOXES and after:
            pair = [*value, min(after, key=lambda p: p.rect[0])]
        elif before or above:
            pair = [max(before, key=lambda p: p.rect[2]) if before else min(above, key=lambda p: p.rect[0]), *value]
        else:
            continue
        used.update(map(id, pair))
        free = [phrase for phrase in free if id(phrase) not in used]
        yield pair


def _is_parted(label: Rect, field: Rect, fields: Sequence[Rect]) -> bool:
    """Tell whether another field stands between the two."""
    return any(level(other, label) and label[2] <= other[0] and other[2] <= field[0] for other in fields)
