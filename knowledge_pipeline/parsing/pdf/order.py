"""Mends the order that a page's columns give: it places what is read apart, and puts footnotes after the body."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import holds, overlap_x, union
from knowledge_pipeline.parsing.pdf.layout import Cell, Line, Paragraph, Part, box_of, texts_of

TOUCH = 0.004  # of the page
FOOTNOTE_SIZE = 0.93  # times the page's usual type, at most
MOST_LABELS = 100  # more are a map's

FOOTNOTE = re.compile(r"\d{1,3} ?(?:[A-Z“]|http)")


def inserted(parts: Sequence[Part], new: Sequence[Part], box: Rect) -> list[Part]:
    """Insert parts that stand at `box` after the last part that begins above them in the same column."""
    above = [n for n, part in enumerate(parts) if box_of(part)[1] < box[1] + TOUCH]
    place = max([n for n in above if overlap_x(box_of(parts[n]), box) > 0] or above, default=-1) + 1
    return [*parts[:place], *new, *parts[place:]]


def with_labels(parts: list[Part], labels: Sequence[Part]) -> list[Part]:
    """Add text that runs in another direction. A chart's labels stay with it, and a stamp in the margin comes last."""
    if not parts or not labels or len(labels) > MOST_LABELS:
        return [*parts, *labels]
    area = union(map(box_of, parts))
    inside = [label for label in labels if holds(area, box_of(label))]
    if inside:
        tops = [box_of(part)[1] for part in parts]
        places = [max((n + 0.5 for n, top in enumerate(tops) if top < box_of(each)[1]), default=-1) for each in inside]
        placed = sorted(zip([*range(len(parts)), *places], [*parts, *inside], strict=True), key=lambda each: each[0])
        parts = [part for _, part in placed]
    return [*parts, *(label for label in labels if label not in inside)]


def with_footnotes_last(parts: list[Part]) -> list[Part]:
    """Move the small type at the foot of a column behind the body of the columns beside it."""
    sizes: Counter[float] = Counter()
    for part in parts:
        if isinstance(part, Paragraph) and len(part.lines) > 2:
            sizes[part.lines[0].size] += len(part.lines)
    usual = max((size for size, count in sizes.items() if 3 * count >= max(sizes.values())), default=0)
    is_small = [isinstance(part, Paragraph) and part.lines[0].size < FOOTNOTE_SIZE * usual for part in parts]
    if is_small == sorted(is_small):
        return parts
    body = [line.box for part, small in zip(parts, is_small, strict=True) if not small for line in _boxed(part)]
    kept, notes = list[Part](), list[Part]()
    for (small, _), group in groupby(zip(is_small, parts, strict=True), lambda each: (each[0], _column(each[1]))):
        run = [part for _, part in group]
        box = union(map(box_of, run))
        is_lowest = small and all(other[3] < box[1] for other in body if overlap_x(other, box) > 0)
        is_numbered = any(FOOTNOTE.match(texts_of(part)[0]) for part in run)
        (notes if is_lowest and is_numbered and box[1] > 0.5 else kept).extend(run)
    return [*kept, *notes]


def _column(part: Part) -> int | None:
    return part.lines[0].column if isinstance(part, Paragraph) else None


def _boxed(part: Part) -> Sequence[Line] | Sequence[Cell]:
    return part.lines if isinstance(part, Paragraph) else part.cells
