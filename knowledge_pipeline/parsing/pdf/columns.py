"""Finds the reading order, by cutting a page into columns along vertical strips that no line crosses."""

import math
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from knowledge_pipeline.parsing.pdf.geometry import Item, centre_y, height, overlap_y, rows_of, union, width

# In ems of the page's body type.
GUTTER = 0.6
COLUMN_WIDTH = 7  # what is narrower is a list's markers, a form's labels or a contents page's numbers
NOTE_WIDTH = 2.5  # a margin note may be narrow, since its own line spacing gives it away
SET_APART = 1.1  # a line this far above or below the columns is no part of them
LARGE_LINE = 1.15  # the height of a heading's line
NOTE_LINES = 8
GUTTERS_TRIED = 12
DEEPEST_CUT = 40  # this bounds the work on maps and charts


class Cut(NamedTuple):
    x: float
    top: float
    bottom: float
    weight: float


def columns_of(items: Sequence[Item], em: float, depth: int = 0) -> list[Sequence[Item]]:
    """Split the items into columns, in reading order. Each column is read from top to bottom."""
    cut = max(_cuts(items, em), key=lambda cut: cut.weight, default=None) if depth < DEEPEST_CUT else None
    if cut is None:
        return [items] if items else []
    above, left, right, below = groups = list[list[Item]]([[], [], [], []])
    for item in items:
        y = centre_y(item.rect)
        (above if y < cut.top else below if y > cut.bottom else left if item.rect[0] < cut.x else right).append(item)
    return [column for group in groups for column in columns_of(group, em, depth + 1)]


def _cuts(items: Sequence[Item], em: float) -> Iterator[Cut]:
    margin = min((item.rect[0] for item in items), default=0) + NOTE_WIDTH * em
    starts = Counter(int(item.rect[0]) for item in items if item.rect[0] > margin)
    for start, _ in starts.most_common(GUTTERS_TRIED):
        x = start - 0.5
        for stretch in _stretches(items, x, em):
            if len(stretch) > 2 and len({item.rect[0] < x for item in stretch}) == 2:
                yield from list(_beside_margin_notes(stretch, x, em)) or filter(None, [_cut(stretch, x, em)])


def _stretches(items: Sequence[Item], x: float, em: float) -> Iterable[list[Item]]:
    """Group the items that lie between two lines which cross the gutter left of `x`."""
    crossing = [item for item in items if item.rect[0] < x < item.rect[2] + GUTTER * em]
    clear = [item for item in items if not item.rect[0] < x < item.rect[2] + GUTTER * em]
    left, right = _sides(clear, x)
    crossing += [item for item in left if _heads_both(item, left, right, em)]
    depths, taken = sorted(centre_y(item.rect) for item in crossing), set(map(id, crossing))
    stretches = defaultdict(list)
    for item in clear:
        if id(item) not in taken:
            stretches[bisect(depths, centre_y(item.rect))].append(item)
    return stretches.values()


def _heads_both(item: Item, left: Sequence[Item], right: Sequence[Item], em: float) -> bool:
    """Whether this is a short heading with nothing beside it, under which both columns start afresh."""
    _, top, _, bottom = item.rect
    if not LARGE_LINE * em < bottom - top < 3 * em:
        return False
    ends = [other.rect[3] for other in right if other.rect[1] < bottom]
    starts = [min((o.rect[1] for o in side if o.rect[1] >= bottom), default=math.inf) for side in (left, right)]
    slack = 1.2 * em if bottom - top > 1.45 * em else 0.2 * em  # a column's own headings are seldom so large
    return bool(ends) and 0 < top - max(ends) < 8 * em and abs(starts[0] - starts[1]) < slack


def _beside_margin_notes(stretch: Sequence[Item], x: float, em: float) -> Iterator[Cut]:
    """Yield a cut for each note left of the prose, so that the note is read just before its paragraph.

    A note's lines are drawn one after another, whereas a form's labels alternate with their values.
    """
    left, right = _sides(stretch, x)
    measure = max(width(item.rect) for item in right)
    if measure < 2 * COLUMN_WIDTH * em or max(width(item.rect) for item in left) > 0.45 * measure:
        return
    for is_note, group in groupby(stretch, lambda item: item.rect[0] < x):
        note = list(group)
        box = union(item.rect for item in note)
        beside = [item for item in right if overlap_y(item.rect, box) > 0]
        solid = 1.8 * em < height(box) < 1.4 * sum(height(row[0].rect) for row in rows_of(note))
        if is_note and solid and beside and width(box) > NOTE_WIDTH * em and len(rows_of(note)) <= NOTE_LINES:
            yield Cut(x, box[1] - em / 2, box[3], height(box) + (x - box[2]) / 10)


def _sides(stretch: Sequence[Item], x: float) -> tuple[list[Item], list[Item]]:
    return [item for item in stretch if item.rect[0] < x], [item for item in stretch if item.rect[0] >= x]


def _cut(stretch: Sequence[Item], x: float, em: float) -> Cut | None:
    stretch = _trimmed(stretch, em)
    left, right = _sides(stretch, x)
    if not left or not right or not _are_columns(left, right, em):
        return None
    depths = [centre_y(item.rect) for item in stretch]
    weight = min(sum(height(item.rect) for item in side) for side in (left, right))
    # The longest gutter is cut first, so that a table inside a column never divides the page.
    return Cut(x, min(depths), max(depths), max(depths) - min(depths) + weight / 100)


def _trimmed(stretch: Sequence[Item], em: float) -> Sequence[Item]:
    """Drop a first or last line that stands apart, such as a running head or the next section's heading."""
    for end, sign in ((1, 1), (3, -1)):  # from the top, then from the bottom
        ordered = sorted(stretch, key=lambda item: sign * item.rect[end])
        reach = sign * ordered[0].rect[4 - end]
        line = [item for item in ordered if sign * item.rect[end] < reach]
        rest = ordered[len(line) :]
        if line and len(rest) > 3:
            box = union(item.rect for item in line)
            if height(box) < 2.5 * em and -overlap_y(box, rest[0].rect) > SET_APART * em and not _heads(line, em):
                stretch = [item for item in stretch if sign * item.rect[end] >= reach]
    return stretch


def _heads(line: Sequence[Item], em: float) -> bool:
    """Whether large type stands over more than one column, as their own headings do."""
    return len(line) > 1 and all(height(item.rect) > LARGE_LINE * em for item in line)


def _are_columns(left: Sequence[Item], right: Sequence[Item], em: float) -> bool:
    boxes = [union(item.rect for item in side) for side in (left, right)]
    heights = sorted(map(height, boxes))
    if overlap_y(*boxes) <= 0 or not (_has_block(left, em) or _has_block(right, em)):
        return False
    narrowest = min(max(width(item.rect) for item in side) for side in (left, right)) / em
    if heights[0] < 1.8 * em:  # one line beside many is a column only if it is the last of the text
        return narrowest > 2 * COLUMN_WIDTH and abs(boxes[0][1] - boxes[1][1]) < em and height(boxes[0]) > 3 * em
    fewer, more = sorted((left, right), key=len)
    baselines = {round(item.rect[3]) + slack for item in more for slack in (-1, 0, 1)}
    in_step = sum(round(item.rect[3]) in baselines for item in fewer) / len(fewer)
    if in_step < 0.5:
        return narrowest > COLUMN_WIDTH or (narrowest > NOTE_WIDTH and _is_solid(fewer, em))
    return narrowest > COLUMN_WIDTH and (narrowest > 2 * COLUMN_WIDTH or not _are_labels(left, right, em))


def _has_block(side: Sequence[Item], em: float) -> bool:
    """Whether there are lines that follow each other, or a table, and not only scraps far apart."""
    boxes = [union(item.rect for item in row) for row in rows_of(side)]
    return any(b[1] - a[3] < 1.7 * height(b) for a, b in pairwise(boxes)) or height(boxes[0]) > 3 * em


def _is_solid(side: Sequence[Item], em: float) -> bool:
    """Whether these are mostly lines in a block, and not labels or equation numbers strewn along the page."""
    depths = [row[0].rect[3] for row in rows_of(side)]
    close = sum(b - a < 1.6 * em for a, b in pairwise(depths))
    return close >= max(3, len(depths) / 2)


def _are_labels(left: Sequence[Item], right: Sequence[Item], em: float) -> bool:
    """Whether the left side names what stands beside it, as in a form or a list of terms."""
    widths = [sorted(width(item.rect) / em for item in side)[len(side) // 2] for side in (left, right)]
    return min(widths) < COLUMN_WIDTH or (widths[0] < widths[1] / 2 and not _is_solid(left, em))
