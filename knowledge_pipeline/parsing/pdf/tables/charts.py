"""Tells a chart from a table, by the scale along an axis or by its bars and curves."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import area, centre_y, height, holds, rows_of, turned, width
from knowledge_pipeline.parsing.pdf.layout import Grid
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling
from knowledge_pipeline.parsing.pdf.words import Word, em_of

FEWEST_TICKS = 4
FEWEST_BARS = 4
FULL_SHARE = 0.8  # of the cells; a chart whose labels fill so many reads as the table of its data
CURVE_SIDE = 4  # ems; an icon or a rounded cell is smaller

TICK = re.compile(r"[$€£¥]?([-−]?\d[\d,]*(?:\.\d+)?)[%kKM]?")


def is_chart(grid: Grid, words: Sequence[Word], rect: Rect, ruling: Ruling) -> bool:
    if _has_upright_scale(words) or _has_level_scale(words):
        return True
    if len(grid.cells) >= FULL_SHARE * len(grid.edges) * (grid.cells[-1].row + 1):
        return False
    side = CURVE_SIDE * em_of(words)
    curves = (shape for shape in ruling.shapes if holds(rect, shape) and min(width(shape), height(shape)) > side)
    if any(0.05 < area(curve) / area(rect) < 0.7 for curve in curves):
        return True
    boxes = [fill.rect for fill in ruling.fills if holds(rect, fill.rect)]
    bars = [*_bars(boxes), *(turned(bar, -1) for bar in _bars(turned(box, 1) for box in boxes))]
    labels = [word.rect for word in words if any(map(str.isalpha, word.text))]
    return 4 * sum(any(holds(bar, label) for label in labels) for bar in bars) < len(bars)


def _value(word: Word) -> float | None:
    found = TICK.fullmatch(word.text)
    return float(found[1].replace(",", "").replace("−", "-")) if found else None


def _steps(ticks: Sequence[Word]) -> Iterator[float]:
    return (round((_value(b) or 0) - (_value(a) or 0), 6) for a, b in pairwise(ticks))


def _has_upright_scale(words: Sequence[Word]) -> bool:
    """Tell whether a column of numbers falls by equal steps, and most have no entries level with them."""
    columns = defaultdict(list)
    for word in words:
        if _value(word) is not None:
            columns[round(word.rect[2] / word.size)].append(word)
    scales = []
    for column in columns.values():
        column.sort(key=lambda word: word.rect[3])
        runs = ((column[n : n + FEWEST_TICKS]) for n in range(len(column) - FEWEST_TICKS + 1))
        ticks = {word for run in runs if len(steps := set(_steps(run))) == 1 and min(steps) < 0 for word in run}
        if 2 * len(ticks) > len(column):
            scales.append(ticks)
    others = [word for word in words if not any(word in ticks for ticks in scales)]
    return any(
        sum(any(abs(centre_y(tick.rect) - centre_y(word.rect)) < 0.15 * tick.size for word in others) for tick in ticks)
        < 0.6 * len(ticks)
        for ticks in scales
    )


def _has_level_scale(words: Sequence[Word]) -> bool:
    """Tell whether one of the last lines is nothing but numbers that rise from 0 by equal steps."""
    lines = (line for line in rows_of(words)[2:][-2:] if len(line) >= FEWEST_TICKS and _value(line[0]) == 0)
    return any(len(steps := set(_steps(line))) == 1 and min(steps) > 0 for line in lines)


def _bars(boxes: Iterable[Rect]) -> Iterator[Rect]:
    """Yield the boxes that are equally thick, stand in different rows and differ in length, as shaded cells do not."""
    by_thickness = defaultdict(list)
    for box in boxes:
        by_thickness[round(height(box))].append(box)
    for bars in by_thickness.values():
        rows, lengths = {round(bar[1]) for bar in bars}, {round(width(bar)) for bar in bars}
        if len(rows) >= FEWEST_BARS and len(lengths) >= max(FEWEST_BARS, 0.5 * len(bars)):
            yield from bars
