"""Finds where one table on a sheet ends and the next begins.

An empty row or column may be only spacing. It separates two tables if a header follows it.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise

from knowledge_pipeline.parsing.office.sheets.rows import (
    NO_VALUE,
    SAMPLE_ROWS,
    YEAR,
    Row,
    columns_of,
    figure_columns,
    names_figures,
)
from knowledge_pipeline.parsing.office.sheets.touching import header_starts, touching_edges

SAME_ROWS_SHARE = 0.75  # the rest may be rows of the header

Region = list[Row]


def find_regions(rows: Sequence[Row]) -> Iterator[Region]:
    """Find each table with the titles above it and the notes below it, in reading order."""
    for region in _split_at_rows(rows):
        sides = [part for side in _split_at_columns(region) for part in _cut(side, touching_edges(side)) if part]
        for side in sides:
            for part in _split_at_rows(side) if len(sides) > 1 else [side]:
                yield from (part[start:stop] for start, stop in pairwise([0, *header_starts(part), len(part)]))


def _bands(rows: Sequence[Row]) -> Iterator[Region]:
    """Group the rows that have no empty row between them."""
    band: Region = []
    bottom = 0
    for row in rows:
        if band and row.number > bottom + 1:
            yield band
            band = []
        band.append(row)
        bottom = max(bottom, row.number, *(last_row for last_row, _ in (row.merges or {}).values()))
    if band:
        yield band


def _split_at_rows(rows: Sequence[Row]) -> Iterator[Region]:
    region: Region = []
    sample: Region = []  # the first rows of the region that have several cells
    waiting: Region = []  # lone cells, which belong to whichever table comes next
    for band in _bands(rows):
        wide = [row for row in band if not row.is_lone]
        if not wide:
            waiting += band
            continue
        if sample and _starts_table(wide, sample, titled=bool(waiting) or band[0].is_lone):
            yield region
            region, sample = [], []
        region += waiting + band
        sample += wide[: SAMPLE_ROWS - len(sample)]
        waiting = []
    if region or waiting:
        yield region + waiting


def _starts_table(rows: Region, above: Region, titled: bool) -> bool:
    """Tell whether the rows after a gap are a new table, and not more of the one above."""
    top, header, body = rows[0], above[0], above[1:]
    own, known = columns_of(rows[:SAMPLE_ROWS]), columns_of(above)
    if own.isdisjoint(known):
        return True
    if not top.is_labels:
        return False
    figures = _figures_below(above)
    if top.texts == header.texts or names_figures(top, figures):
        return True
    if len(rows) == 1:
        return False
    if names_figures(top, _figures_below(rows)) or (top.bold and not rows[1].bold):
        return True
    if not body:
        return len(own) > len(known) + 1 or header.texts[0].endswith((":", "："))
    if figures & own:
        return all(map(YEAR.fullmatch, top.texts[1:])) and not rows[1].is_labels
    return titled or (own != known and all(row.columns == header.columns for row in body))


def _figures_below(rows: Region) -> set[int]:
    """Return the columns of figures under a header of any height."""
    return figure_columns(list(dropwhile(lambda row: row.is_labels, rows[1:SAMPLE_ROWS])))


def _split_at_columns(region: Region) -> list[Region]:
    edges = _gap_columns(region)
    if not edges:
        return [region]
    strips = _cut(region, edges)
    parting = []
    left = strips[0]
    for edge, right in zip(edges, strips[1:], strict=True):
        if _are_separate_tables(left, right):
            parting.append(edge)
            left = right
        elif len(right) > len(left) or all(row.is_lone for row in left[:SAMPLE_ROWS]):
            left = right
    return _cut(region, parting)


def _gap_columns(region: Region) -> list[int]:
    """Return the columns that have an empty one to their left. Only a title may be merged across such a gap."""
    wide = [row for row in region if not row.is_lone]
    reach = {column: column for column in columns_of(wide)}
    for row in wide:
        for column, (_, last) in (row.merges or {}).items():
            if column in reach:
                reach[column] = max(reach[column], last)
    edges = []
    covered = 0
    for before, column in pairwise(sorted(reach)):
        covered = max(covered, reach[before])
        if column > covered + 1:
            edges.append(column)
    return edges


def _cut(region: Region, edges: list[int]) -> list[Region]:
    if not edges:
        return [region]
    strips: list[Region] = [[] for _ in range(len(edges) + 1)]
    for row in region:
        shares: dict[int, dict[int, str]] = {}
        for column, text in row.cells().items():
            shares.setdefault(bisect_right(edges, column), {})[column] = text
        for strip, cells in shares.items():
            strips[strip].append(row.with_cells(cells))
    return strips


def _are_separate_tables(left: Region, right: Region) -> bool:
    first, second = ([row for row in side[:SAMPLE_ROWS] if not row.is_lone] for side in (left, right))
    if not first:
        return False  # the left strip only labels the rows of the right one
    if not second:
        # One column is part of the table if it is named in the header; otherwise it is a remark in the margin.
        return right[0].number > first[0].number + 1 or right[-1].number > left[-1].number + 1
    if len(second) < 2 or not second[0].is_labels:
        return False
    figures = _figures_below(second)
    first_column = [row.cells().get(second[0].columns[0], "") for row in second[1:]]
    if second[0].columns[0] in figures or (figures and all(map(NO_VALUE.fullmatch, first_column))):
        # Figures with no labels of their own belong to the rows on their left, if those are the same rows.
        beside = {row.number for row in left}
        shared = sum(row.number in beside for row in right)
        return shared < SAME_ROWS_SHARE * len(right) or right[-1].number < left[len(left) // 2].number
    same_rows = first[0].number == second[0].number and left[-1].number == right[-1].number
    return not same_rows or second[0].bold or bool(figures and _figures_below(first))
