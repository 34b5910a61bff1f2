"""Finds the tables whose rows are ruled or shaded, but have too few entries to show their columns by lining up."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import centre_y, holds, overlap_x, width
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure
from knowledge_pipeline.parsing.pdf.tables.gate import MARKER, NO_CELL, PROSE_WIDTH
from knowledge_pipeline.parsing.pdf.tables.rules import Rule, Ruling

SAME_EXTENT = 6  # points
TITLE_SIZE = 1.25  # times the type under it; so large a line is no header
# In ems.
TALLEST_HEADER = 4
TALLEST_ROW = 12
THINNEST_ROW = 0.8

Entries = Sequence[Phrase]


def striped_tables(lines: Sequence[Entries], ruling: Ruling, page: Rect, taken: Sequence[Rect]) -> Iterator[Ruling]:
    """Yield a lattice for each stack of like rules under a header, with walls where no row's text crosses."""
    headers = [line for line in lines if _could_be_header(line)]
    if not headers:
        return
    fills = [fill for fill in ruling.fills if not any(holds(rect, fill.rect) for rect in taken)]
    stacks = defaultdict(list)
    for rule in replace(ruling, fills=fills).within(page).across:
        stacks[round(rule.start / SAME_EXTENT), round(rule.stop / SAME_EXTENT)].append(rule)
    for stack in (stack for stack in stacks.values() if len(stack) > 1):
        reached = page[1]
        for header in headers:
            if header[0].rect[1] > reached and (lattice := _under(header, stack, lines)):
                x0, top, x1, reached = lattice.rect
                # Words in the middle of a chart's grid are no header.
                inner = (rule for rule in ruling.down if x0 + SAME_EXTENT < rule.at < x1 - SAME_EXTENT)
                if not any(rule.start + SAME_EXTENT < top < rule.stop for rule in inner):
                    yield lattice


def _could_be_header(line: Entries) -> bool:
    em = line[0].words[0].size
    are_names = all(width(e.rect) < 1.5 * PROSE_WIDTH * em and not NO_CELL.search(e.text) for e in line)
    has_words = len(line) > 1 and any(map(str.isalpha, line[0].text)) and not any(map(_is_amount, line))
    return has_words and are_names and not MARKER.fullmatch(line[0].text) and line[0].text[-1] not in ":："


def _is_amount(entry: Phrase) -> bool:
    return is_figure(entry.text) and not entry.text.isdecimal()


def _under(header: Entries, stack: Sequence[Rule], lines: Sequence[Entries]) -> Ruling | None:
    em, y = header[0].words[0].size, centre_y(header[0].rect)
    first = bisect([rule.at for rule in stack], y)
    if first == len(stack) or stack[first].at - y > TALLEST_HEADER * em:
        return None
    is_open = not first or y - stack[first - 1].at > TALLEST_HEADER * em / 2  # no rule stands over the header
    if is_open and not all(entry.words[0].face.bold for entry in header):
        return None
    top = stack[first]._replace(at=header[0].rect[1]) if is_open else stack[first - 1]
    if not (top.covers(header[0].rect[0]) and top.covers(header[-1].rect[2])):
        return None
    rules, gaps = [top], [(a.rect[2], b.rect[0]) for a, b in pairwise(header)]
    rows: list[list[Entries]] = []
    for rule in stack[first:]:
        row = [line for line in lines if rules[-1].at < centre_y(line[0].rect) < rule.at]
        narrowed = _narrowed(gaps, [entry.rect for line in row for entry in line], top)
        if narrowed is None or rule.at - rules[-1].at > TALLEST_ROW * em:
            break
        if rule.at - rules[-1].at > THINNEST_ROW * em:
            rules, gaps, rows = [*rules, rule], narrowed, [*rows, row]
    is_filled = any(len(line) > 1 for row in rows[1:] for line in row)
    while is_filled and not rows[-1]:  # a blank form keeps its empty rows
        del rows[-1], rules[-1]
    labelled = [any(line[0].rect[2] <= gaps[0][0] for line in row) for row in rows[1:] if row]
    if any(line[0].words[0].size * TITLE_SIZE < em for row in rows[1:2] for line in row[:1]):
        return None
    if len(rows) < (2 if labelled else 3) or sum(labelled) < 0.7 * len(labelled):
        return None
    if len(rows) == 2 and all(len(line) == 1 for line in rows[1]):  # labels, with no rules between them
        between = ((a[0].rect[3] + b[0].rect[1]) / 2 for a, b in pairwise(rows[1]))
        rules = sorted([*rules, *(top._replace(at=at) for at in between)])
    return Ruling(rules, [Rule(max(left, right - em) / 2 + right / 2, top.at, rules[-1].at) for left, right in gaps])


def _narrowed(
    gaps: Sequence[tuple[float, float]], entries: Sequence[Rect], rule: Rule
) -> list[tuple[float, float]] | None:
    """Return what the entries leave of the gaps between the columns, or None if one closes a gap or juts out."""
    entries = [entry for entry in entries if overlap_x(entry, (rule.start, 0, rule.stop, 0)) > 0]
    if not all(rule.covers(entry[0]) and rule.covers(entry[2]) for entry in entries):
        return None
    narrowed = []
    for left, right in gaps:
        for x0, _, x1, _ in entries:
            if x0 < right and x1 > left:
                left, right = (x1, right) if right - x1 > x0 - left else (left, x0)
        if left >= right:
            return None
        narrowed.append((left, right))
    return narrowed
