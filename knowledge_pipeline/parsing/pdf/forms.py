"""Pairs each value of a form with its label, so that columns and paragraphs do not part them."""

from collections.abc import Iterator, Sequence

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import (
    centre_y,
    height,
    holds,
    level,
    overlap_x,
    overlap_y,
    rows_of,
    union,
    width,
)
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.spelling import LIST_MARKER, SENTENCE_END
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling
from knowledge_pipeline.parsing.pdf.words import Word, em_of

# In ems.
TALLEST_BOX = 3
FARTHEST_ABOVE = 1.5
FARTHEST_OPTION = 2.5  # between a check box and the words that it ticks
SHORTEST_LINE = 10
FULL_LINE = 12  # a shorter line of a label did not run out of room
HANGING_INDENT = 2
LINE_STEP = 1.55

LABEL_LINES = 6
FEWEST_LINES = 3
FEWEST_BOXES = 2  # one framed phrase is a call-out, not a form
TICK_BOXES = ("☑", "☐")


def drawn_fields(ruling: Ruling, words: Sequence[Word]) -> list[Rect]:
    """Return the lone boxes or the lines to write on, which is what fields become when a form is printed."""
    em = em_of(words)
    boxes = (lattice.rect for lattice in ruling.lattices() if len(lattice.across) == len(lattice.down) == 2)
    fields = [box for box in boxes if height(box) < TALLEST_BOX * em and width(box) > 2 * height(box)]
    if len(fields) >= FEWEST_BOXES:
        return fields
    margin = min(word.rect[0] for word in words)
    lines = [rule for rule in ruling.across if min(rule.length, rule.start - margin) > SHORTEST_LINE * em]
    if ruling.down or len(lines) < FEWEST_LINES:
        return []
    fields = [(line.start, line.at - FARTHEST_ABOVE * em, line.stop, line.at) for line in lines]
    # Rules in a column of text have more than the line over each of them.
    strip = union(fields)
    beside = [word for word in words if holds(strip, word.rect)]
    return fields if all(any(holds(field, word.rect) for field in fields) for word in beside) else []


def labelled_values(phrases: Sequence[Phrase], fields: Sequence[Rect]) -> Iterator[list[list[Phrase]]]:
    """Yield the lines of each filled field's label. The last ends with the value, or begins with the check box."""
    free = [phrase for phrase in phrases if not any(holds(field, phrase.rect) for field in fields)]
    used: set[int] = set()
    for field in fields:
        inside = (p for p in phrases if holds(field, p.rect) and id(p) not in used)
        value = [phrase for row in rows_of(inside) for phrase in row]
        if not value:
            continue
        first, em = value[0], value[0].words[0].size
        beside = [p for p in free if overlap_y(p.rect, first.rect) > 0.2 * em]
        after = [p for p in beside if 0 <= p.rect[0] - field[0] < width(field) + FARTHEST_OPTION * em]
        before = [p for p in beside if p.rect[2] <= field[0] + em and not _is_parted(p.rect, field, fields)]
        above = [
            p for p in free if 0 < field[1] - centre_y(p.rect) < FARTHEST_ABOVE * em and overlap_x(p.rect, field) > 0
        ]
        if first.text in TICK_BOXES and after:
            lines = [[*value, min(after, key=lambda p: p.rect[0])]]
        elif before or above:
            nearest = max(before, key=lambda p: p.rect[2]) if before else min(above, key=lambda p: p.rect[0])
            lines = [[line] for line in _whole_label(nearest, free, field, fields)]
            lines[-1] += value
        else:
            continue
        used.update(id(phrase) for line in lines for phrase in line)
        free = [phrase for phrase in free if id(phrase) not in used]
        yield lines


def _whole_label(line: Phrase, free: Sequence[Phrase], field: Rect, fields: Sequence[Rect]) -> list[Phrase]:
    """Return all the lines of a label that wraps. A line that stands beside another field is that field's."""
    others = [other for other in fields if other is not field and not level(other, field)]
    free = [p for p in free if p.text[0].islower() or not any(level(p.rect, other) for other in others)]
    label = [line]
    while len(label) < LABEL_LINES and (above := next((p for p in free if _wraps(p, label[0])), None)):
        label.insert(0, above)
    while len(label) < LABEL_LINES and (below := next((p for p in free if _wraps(label[-1], p)), None)):
        label.append(below)
    return label


def _wraps(above: Phrase, below: Phrase) -> bool:
    em = above.words[0].size
    is_flush = min(abs(above.rect[0] - below.rect[0]), abs(above.rect[2] - below.rect[2])) < HANGING_INDENT * em
    if not (is_flush and 0.5 * em < below.rect[3] - above.rect[3] < LINE_STEP * em and below.words[0].size == em):
        return False
    if SENTENCE_END.search(above.text) or LIST_MARKER.match(below.text):
        return False
    return below.text[0].islower() or below.text[0] in "(（" or width(above.rect) > FULL_LINE * em


def _is_parted(label: Rect, field: Rect, fields: Sequence[Rect]) -> bool:
    """Tell whether another field stands between the two."""
    return any(level(other, label) and label[2] <= other[0] and other[2] <= field[0] for other in fields)
