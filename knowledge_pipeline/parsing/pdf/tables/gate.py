"""The cheap test that spares most pages the layout model: does any text outside ruled tables line up in columns?"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import centre_x, union, width
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.tables.entries import entry_lines
from knowledge_pipeline.parsing.pdf.tables.rules import Rule
from knowledge_pipeline.parsing.pdf.words import Word

ALIGNED_ROWS = 3  # two can be chance
# In ems.
PROSE_WIDTH = 13
ALIGNMENT = 0.35
ROW_STEP = 3.6  # leaves room for a wrapped line or generous padding

MARKER = re.compile(
    r"[(（\[]?(\d{1,3}|[a-zA-Z]|[ivxIVX]+|[一二三四五六七八九十]+)[.)）\]、．:]|\W{1,2}|[oO]|(//|#|/\*).*"
)
NO_CELL = re.compile(r"(\. ?){4}|^\(\d+(\.\d+)*\)$|^(//|/\*|= )")  # leaders, equation numbers, comments in code


class Pair(NamedTuple):
    """Neighbours on a line that could be cells."""

    left: Rect
    right: Rect
    em: float
    short: int  # how many of the two are


def may_hold_table(words: Sequence[Word], across: Sequence[Rule]) -> bool:
    pairs = [pair for line in entry_lines(words) for pair in _pairs(line)]
    return _line_up(pairs) or _lie_between_rules(pairs, across)


def _pairs(line: Sequence[Phrase]) -> Iterator[Pair]:
    for left, right in pairwise(line):
        em = left.words[0].size
        if MARKER.fullmatch(left.text) or NO_CELL.search(left.text) or NO_CELL.search(right.text):
            continue
        if not (_is_formula(left) or _is_formula(right)):
            yield Pair(left.rect, right.rect, em, sum(width(side.rect) < PROSE_WIDTH * em for side in (left, right)))


def _is_formula(phrase: Phrase) -> bool:
    return 4 * sum(len(word.text) for word in phrase.words if word.face.math) >= sum(len(w.text) for w in phrase.words)


def _line_up(pairs: Sequence[Pair]) -> bool:
    recent: list[tuple[Pair, int]] = []  # with the number of rows that line up down to it
    for pair in (pair for pair in pairs if pair.short):
        recent = [(above, rows) for above, rows in recent if pair.left[3] - above.left[3] < ROW_STEP * pair.em * 1.5]
        rows = 1 + max((rows for above, rows in recent if _is_under(above, pair)), default=0)
        if rows >= ALIGNED_ROWS:
            return True
        recent.append((pair, rows))
    return False


def _is_under(above: Pair, pair: Pair) -> bool:
    airy = 1.5 if above.short == pair.short == 2 else 1
    below = 0.8 < (pair.left[3] - above.left[3]) / pair.em < airy * ROW_STEP
    clear = max(above.left[2], pair.left[2]) < min(above.right[0], pair.right[0])
    return (
        below and clear and _aligned(above.right, pair.right, pair.em) and _aligned(above.left, pair.left, 6 * pair.em)
    )


def _aligned(a: Rect, b: Rect, em: float) -> bool:
    return min(abs(a[0] - b[0]), abs(a[2] - b[2]), abs(centre_x(a) - centre_x(b))) < ALIGNMENT * em


def _lie_between_rules(pairs: Sequence[Pair], across: Sequence[Rule]) -> bool:
    """Three rules of one length, with a short header between the first two, frame a table whatever its cells hold."""
    for n, top in enumerate(across):
        alike = [rule for rule in across[n + 1 :] if abs(rule.start - top.start) + abs(rule.stop - top.stop) < 4]
        if len(alike) < 2:
            continue
        inside = [pair for pair in pairs if top.covers(pair.left[0]) and top.covers(pair.right[2])]
        header = any(pair.short == 2 and top.at < pair.left[3] < top.at + 4 * pair.em for pair in inside)
        if header and any(alike[0].at < pair.left[3] < alike[1].at for pair in inside):
            return True
    return False


def plain_tables(words: Sequence[Word]) -> Iterator[Rect]:
    """Runs of lines with the same three or more short entries, flush in columns. The model overlooks some."""
    run: list[Sequence[Phrase]] = []
    for line in [*entry_lines(words), []]:
        pairs = list(_pairs(line))
        fits = len(pairs) == len(line) - 1 >= 2 and all(pair.short == 2 for pair in pairs)
        if run and not (fits and _is_flush(run[-1], line)):
            if len(run) >= ALIGNED_ROWS:
                yield union(entry.rect for member in run for entry in member)
            run = []
        if fits:
            run.append(line)


def _is_flush(above: Sequence[Phrase], line: Sequence[Phrase]) -> bool:
    em = line[0].words[0].size
    if len(above) != len(line) or line[0].rect[3] - above[0].rect[3] > 1.5 * ROW_STEP * em:
        return False
    offsets = (min(abs(a.rect[0] - b.rect[0]), abs(a.rect[2] - b.rect[2])) for a, b in zip(above, line, strict=True))
    return max(offsets) < 0.1 * em
