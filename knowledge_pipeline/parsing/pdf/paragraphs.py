"""Groups a column's lines into paragraphs. Spacing is judged against that of the neighbouring lines."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.characters import IS_UNSPACED
from knowledge_pipeline.parsing.clauses import clause_of
from knowledge_pipeline.parsing.line_breaks import wraps_before_reference
from knowledge_pipeline.parsing.pdf.geometry import (
    Frame,
    centre_x,
    centre_y,
    height,
    overlap_x,
    overlap_y,
    rows_of,
    union,
    width,
)
from knowledge_pipeline.parsing.pdf.layout import Line, Paragraph
from knowledge_pipeline.parsing.pdf.phrases import LINE_GAP, Phrase, spelled
from knowledge_pipeline.parsing.pdf.spelling import BULLETS, LEADS_TO_PAGE, LIST_MARKER, SENTENCE_END
from knowledge_pipeline.parsing.pdf.words import DESCENT, Word

SIZE_STEP = 1.08  # a change of type that a reader notices
WIDER_SPACING = 1.2  # times the usual distance between baselines
NEIGHBOURS = 3  # lines on each side whose spacing counts as usual
# In ems.
LOOSEST_SPACING = 2.7  # a little over double spacing
TIGHT_SPACING = 1.6
INDENT = 0.7
PIECE_GAP = 2
MARK_WIDTH = 4
MONO_ADVANCE = 0.6
FULL_MEASURE = 12  # lines shorter than this are no wrapped prose

LONGEST_LABEL = 5  # lines
ALIGNED_ANSWERS = 3  # two can be chance
SMALL_CAPITALS = (0.6, 0.87)  # their size over that of the full capitals

LETTERED = re.compile(r"([A-Za-z])[.)]\s")
LABEL = re.compile(r"\D*|.*[.、:：].*|[(（\[]?\w+[)）\]]")  # starts an item, and so belongs to its line


class MeasuredLine(NamedTuple):
    """A line with what only its own page needs to know of it."""

    line: Line
    rect: Rect
    baseline: float
    first_word: float  # its width
    text_left: float  # where the text starts after a list marker


def paragraphs_of(phrases: Sequence[Phrase], frame: Frame, column: int) -> Iterator[Paragraph]:
    """Yield the paragraphs of one column."""
    rows = rows_of(phrases)
    marks = _take_margin_marks(rows)
    _move_answers_down(rows)
    left = min(row[0].rect[0] for row in rows)
    lines = [_measured_line(row, frame, column, left) for row in rows]
    for block in _evenly_spaced(lines):
        own = union(line.rect for line in block)
        # A line or two say little about the measure, so the column's is taken.
        measure = own if len(block) > 2 and width(own) > FULL_MEASURE * block[0].line.size else None
        right = (measure or union(line.rect for line in lines))[2]
        paragraph = [block[0]]
        for line in block[1:]:
            if _starts_paragraph(paragraph, line, right):
                yield Paragraph([member.line for member in paragraph])
                paragraph = []
            paragraph.append(line)
        yield Paragraph([member.line for member in paragraph])
    yield from (Paragraph([_measured_line([mark], frame, column, left).line]) for mark in marks)


def _take_margin_marks(rows: Sequence[list[Phrase]]) -> list[Phrase]:
    """Take out line numbers and the like that stand beside prose, where they would land in mid-sentence."""
    marks = []
    for above, row in pairwise(rows):
        em = above[0].words[0].size
        if len(row) != 2 or len(above) != 1 or width(above[0].rect) < 1.5 * FULL_MEASURE * em:
            continue
        mark, line = sorted(row, key=lambda phrase: width(phrase.rect))
        outside = width(mark.rect) < MARK_WIDTH * em and overlap_x(mark.rect, above[0].rect) < 0
        unfinished = above[0].rect[2] > line.rect[2] - em and not SENTENCE_END.search(above[0].text)
        close = line.rect[3] - above[0].rect[3] < LOOSEST_SPACING * em
        if (
            outside
            and unfinished
            and close
            and not LABEL.fullmatch(mark.text)
            and (mark is row[0] or _end_together(line, above[0]))
        ):
            row.remove(mark)
            marks.append(mark)
    return marks


def _move_answers_down(rows: list[list[Phrase]]) -> None:
    """Put a form's answer after the whole of its label, where it stands beside an earlier line of one that wraps."""
    starts = Counter(round(row[-1].rect[0]) for row in rows if len(row) > 1 or row[0].rect[0] > rows[0][0].rect[2])
    for start, row in enumerate(rows):
        *label, answer = row
        # An answer that is centred beside two lines has a row to itself.
        is_between = not label and start > 0 and bool(rows[start - 1]) and _stands_beside(rows[start - 1][-1], answer)
        if not (label or is_between):
            continue
        last, em = (label or rows[start - 1])[-1], answer.words[0].size
        least_gap = LINE_GAP if starts[round(answer.rect[0])] >= ALIGNED_ANSWERS else PIECE_GAP
        if width(last.rect) < FULL_MEASURE * em or answer.rect[0] - last.rect[2] < least_gap * em:
            continue
        end = row
        for below in rows[start + 1 : start + LONGEST_LABEL]:
            if not _label_goes_on(last, below[0]):
                break
            if len(below) > 1 or below[0].rect[2] > answer.rect[0]:  # the answer wraps too
                end = row
                break
            end, last = below, below[0]
        if end is not row:
            end.append(row.pop())
    rows[:] = filter(None, rows)


def _stands_beside(label: Phrase, answer: Phrase) -> bool:
    return overlap_y(label.rect, answer.rect) > 0 and label.rect[2] < answer.rect[0]


def _label_goes_on(above: Phrase, line: Phrase) -> bool:
    if SENTENCE_END.search(above.text) or LIST_MARKER.match(line.text) or overlap_x(above.rect, line.rect) <= 0:
        return False
    is_close = line.rect[3] - above.rect[3] < TIGHT_SPACING * above.words[0].size
    return is_close and (line.text[0].islower() or line.text[0] in "(（" or line.text[-1] in "?:？：")


def _end_together(a: Phrase, b: Phrase) -> bool:
    return abs(a.rect[2] - b.rect[2]) < a.words[0].size


def _measured_line(row: Sequence[Phrase], frame: Frame, column: int, left: float) -> MeasuredLine:
    words = [word for phrase in row for word in phrase.words]
    # Fonts may be drawn in turn along a line. A formula reads best as drawn, numerator first.
    if len(row) > 1 and not any(word.face.math for word in words):
        words.sort(key=lambda word: word.rect[0])
    rect, text = union(phrase.rect for phrase in row), spelled(words)
    sizes: Counter[float] = Counter()
    looks: Counter[int] = Counter()
    bold = mono = italic = 0
    for word in words:
        length, face = len(word.text), word.face
        sizes[word.size] += length
        looks[face.look] += length
        bold += length * face.bold
        mono += length * face.mono
        italic += length * (face.italic and not face.math)
    size, total = max(sizes, key=sizes.__getitem__), sizes.total()
    look = next((look for look, count in looks.items() if count > 0.8 * total), 0)
    if len(sizes) == 2 and _is_in_small_capitals(words):
        size, look = max(sizes), look + 1
    line = Line(
        text,
        frame.shown(rect),
        round(size, 1),
        bold=bold > 0.8 * total,
        mono=mono > 0.8 * total or (words[0].face.mono and "//" in text),
        depth=round((centre_y(rect) - frame.page[1]) / height(frame.page), 3),
        indent=round((rect[0] - left) / (MONO_ADVANCE * size)),
        column=column,
        pieces=_pieces(words) if len(row) > 1 else (),
        italic=italic > 0.8 * total,
        look=look,
    )
    baseline = next(word.rect[3] for word in words if word.size == size)
    first_word = size if IS_UNSPACED.match(text) else width(words[0].rect) * len(text.split()[0]) / len(words[0].text)
    marked = len(words) > 1 and LIST_MARKER.match(text)
    return MeasuredLine(line, rect, baseline, first_word, words[1].rect[0] if marked else rect[0])


def _is_in_small_capitals(words: Sequence[Word]) -> bool:
    """Tell whether a line has only small letters that follow a larger capital, or each other, on one baseline."""
    largest = max(word.size for word in words)
    large = "".join(word.text for word in words if word.size == largest)
    if any(map(str.islower, large)) or any(word.face.math for word in words):
        return False
    return any(
        a.text[-1].isupper()
        and b.text[:2].isalpha()
        and not b.after_space
        and SMALL_CAPITALS[0] < b.size / a.size < SMALL_CAPITALS[1]
        and abs(a.rect[3] - DESCENT * a.size - b.rect[3] + DESCENT * b.size) < 0.05 * a.size
        and (len(b.text) > 1 and len(a.text.strip("0123456789.")) == 1)
        for a, b in pairwise(words)
    )


def _pieces(words: Sequence[Word]) -> Sequence[str]:
    gaps = [n + 1 for n, (a, b) in enumerate(pairwise(words)) if b.rect[0] - a.rect[2] > PIECE_GAP * b.size]
    return [spelled(words[start:stop]) for start, stop in pairwise([0, *gaps, len(words)])] if gaps else ()


def _evenly_spaced(lines: Sequence[MeasuredLine]) -> Iterator[Sequence[MeasuredLine]]:
    """Cut where the type changes, or where the space between lines is wider than it is nearby."""
    steps = [b.baseline - a.baseline if _same_type(a, b) else None for a, b in pairwise(lines)]
    start = 0
    for n, step in enumerate(steps):
        size = lines[n].line.size
        nearby = [
            other
            for k in range(max(n - NEIGHBOURS, 0), min(n + NEIGHBOURS + 1, len(steps)))
            if (other := steps[k]) and other > 0.95 * size and abs(lines[k].line.size - size) < 0.5
        ]
        limit = min(LOOSEST_SPACING * size, WIDER_SPACING * min(nearby, default=size))
        if step is None or (step > limit and not (step < 1.4 * limit and _runs_on(lines[n], lines[n + 1]))):
            yield lines[start : n + 1]
            start = n + 1
    yield lines[start:]


def _same_type(above: MeasuredLine, below: MeasuredLine) -> bool:
    a, b = above.line, below.line
    if overlap_x(above.rect, below.rect) < -2 * a.size or max(a.size, b.size) > SIZE_STEP * min(a.size, b.size):
        return False
    return (a.bold, a.mono) == (b.bold, b.mono) or _runs_on(above, below)


def _runs_on(above: MeasuredLine, below: MeasuredLine) -> bool:
    """Whether a full line plainly breaks off in the middle of a sentence."""
    text, size = above.line.text, above.line.size
    full = width(above.rect) > FULL_MEASURE * size and above.rect[2] > below.rect[2] - 2 * size
    if not full or SENTENCE_END.search(text) or LIST_MARKER.match(below.line.text) or above.line.pieces:
        return False
    return below.line.text[0].islower() or (bool(IS_UNSPACED.match(text[-1])) and width(above.rect) > 25 * size)


def _starts_paragraph(paragraph: Sequence[MeasuredLine], below: MeasuredLine, right: float) -> bool:
    above = paragraph[-1]
    text, size = above.line.text, above.line.size
    ended = bool(SENTENCE_END.search(text))
    room = right - above.rect[2] - below.first_word
    if text[-1] == "{" or LEADS_TO_PAGE.search(text[-20:]) or (ended and clause_of(below.line.text)):
        return True
    if room < size and wraps_before_reference(text, below.line.text):
        return False
    if ended and below.line.text.startswith("a. "):
        return True
    if LIST_MARKER.match(below.line.text) and (ended or room > size or LIST_MARKER.match(paragraph[0].line.text)):
        return True
    if _are_lettered_in_turn(paragraph[0].line.text, below.line.text):
        return True
    if below.line.pieces and below.rect[0] < above.rect[0] - INDENT * size:
        return True  # the next label, after a value that wrapped
    if not ended and (below.line.text[0].islower() or (text[-1] in "-\xad，、" and text[-2:-1].strip())):
        return False
    shift = below.rect[0] - above.rect[0]
    if abs(shift) > size and abs(centre_x(above.rect) - centre_x(below.rect)) < 0.3 * size and not ended:
        return False  # a centred title
    if room > (1.5 * size if ended else max(3 * size, 0.25 * (right - above.rect[0]))):
        return True
    if above.line.pieces and (below.line.pieces or text[-1].isdigit()):
        return True  # labels with their values, or entries with their page numbers
    return _is_indented(paragraph, shift / size, below, ended)


def _are_lettered_in_turn(item: str, following: str) -> bool:
    first, second = LETTERED.match(item), LETTERED.match(following)
    return bool(first and second and ord(second[1]) == ord(first[1]) + 1)


def _is_indented(paragraph: Sequence[MeasuredLine], shift: float, below: MeasuredLine, ended: bool) -> bool:
    """Whether a shift of the left edge marks a first line, be it indented or hanging."""
    if len(paragraph) > 1:
        return abs(shift) > INDENT and (ended or shift < 0)
    hangs = abs(below.rect[0] - paragraph[0].text_left) < INDENT * below.line.size
    leaves_list = shift < -INDENT and paragraph[0].line.text[0] in BULLETS
    return ended and (leaves_list or (shift > INDENT and not hangs))


def continues_below(before: Paragraph, after: Paragraph) -> bool:
    """Whether a paragraph that runs beside a sidebar goes on, at full width, on the very next line."""
    last, first = before.lines[-1], after.lines[0]
    if last.column == first.column or SENTENCE_END.search(last.text) or not first.text[0].islower():
        return False
    is_next = -0.5 < (first.box[1] - last.box[3]) / (height(last.box) or 1) < 1
    return is_next and abs(first.box[0] - last.box[0]) < height(last.box) and abs(last.size - first.size) < 0.3


def continues_column(before: Paragraph, after: Paragraph) -> bool:
    """Whether one paragraph breaks off at the foot of a column and the other takes it up."""
    last, first = before.lines[-1], after.lines[0]
    if last.column == first.column or abs(last.size - first.size) > 0.3 or SENTENCE_END.search(last.text):
        return False
    spans = [max(width(line.box), height(line.box)) for line in before.lines]
    full = len(spans) > 1 and spans[-1] > 0.95 * max(spans)
    unspaced = full and IS_UNSPACED.match(last.text[-1]) and IS_UNSPACED.match(first.text) and not first.indent
    return bool(first.text[0].islower() or unspaced) and last.bold == first.bold and not LIST_MARKER.match(first.text)
