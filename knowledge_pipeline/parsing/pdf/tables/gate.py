"""Tells cheaply whether a page's text lines up in columns, which spares most pages the layout model."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice, pairwise, takewhile
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import centre_x, overlap_x, union, width
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.tables.rules import Rule

ALIGNED_ROWS = 3  # two can be chance
SPARSE_COLUMNS = 4  # with fewer, the layout model sees enough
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
    short: int  # how many of the two are too short for prose


def may_hold_table(lines: Sequence[Sequence[Phrase]], across: Sequence[Rule]) -> bool:
    pairs = [pair for line in lines for pair in _pairs(line)]
    return _line_up(pairs) or _lie_between_rules(pairs, across)


def has_cells(line: Sequence[Phrase]) -> bool:
    return any(pair.short for pair in _pairs(line))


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
    """Tell whether three rules of one length frame a short header and a row, as they do in a typeset table."""
    for n, top in enumerate(across):
        alike = [rule for rule in across[n + 1 :] if abs(rule.start - top.start) + abs(rule.stop - top.stop) < 4]
        if len(alike) < 2:
            continue
        inside = [pair for pair in pairs if top.covers(pair.left[0]) and top.covers(pair.right[2])]
        header = any(pair.short == 2 and top.at < pair.left[3] < top.at + 4 * pair.em for pair in inside)
        if header and any(alike[0].at < pair.left[3] < alike[1].at for pair in inside):
            return True
    return False


def plain_tables(lines: Sequence[Sequence[Phrase]]) -> Iterator[Rect]:
    """Yield each run of lines with three or more short entries, flush in columns. The model overlooks some."""
    run: list[Sequence[Phrase]] = []
    for line in [*lines, []]:
        pairs = list(_pairs(line))
        fits = len(pairs) == len(line) - 1 >= 2 and all(pair.short == 2 for pair in pairs)
        if run and not (fits and _is_flush(run[-1], line)):
            if len(run) >= ALIGNED_ROWS:
                yield union(entry.rect for member in run for entry in member)
            run = []
        if fits:
            run.append(line)


def sparse_tables(lines: Sequence[Sequence[Phrase]]) -> Iterator[Rect]:
    """Yield the tables whose rows leave most columns empty, so that only the header shows the columns."""
    for n, header in enumerate(lines):
        if len(header) < SPARSE_COLUMNS or not all(pair.short == 2 for pair in _pairs(header)):
            continue
        following = pairwise(islice(lines, n, None))
        rows = [line for _, line in takewhile(partial(_is_row_of, header), following)]
        filled = sum(len(row) - 1 for row in rows)
        if len(rows) >= ALIGNED_ROWS and len(rows) / 2 <= filled < 0.7 * len(rows) * (len(header) - 1):
            yield union(entry.rect for line in (header, *rows) for entry in line)


def _is_row_of(header: Sequence[Phrase], neighbours: tuple[Sequence[Phrase], Sequence[Phrase]]) -> bool:
    """Tell whether the lower line has a label under the header's first entry, and each other entry under one name."""
    above, line = neighbours
    em = line[0].words[0].size
    if line[0].rect[3] - above[0].rect[3] > ROW_STEP * em or not _aligned(header[0].rect, line[0].rect, em):
        return False
    columns = [[n for n, name in enumerate(header) if overlap_x(name.rect, entry.rect) > -em / 2] for entry in line]
    return all(len(column) == 1 for column in columns) and len(line) == len({column[0] for column in columns})


def _is_flush(above: Sequence[Phrase], line: Sequence[Phrase]) -> bool:
    em = line[0].words[0].size
    if len(above) != len(line) or line[0].rect[3] - above[0].rect[3] > 1.5 * ROW_STEP * em:
        return False
    offsets = (min(abs(a.rect[0] - b.rect[0]), abs(a.rect[2] - b.rect[2])) for a, b in zip(above, line, strict=True))
    return max(offsets) < 0.1 * em
