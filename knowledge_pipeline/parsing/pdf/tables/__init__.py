"""Finds a page's tables: from their rules, from their columns of figures, or where the layout model points."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import Frame, area, holds, shared_area, union
from knowledge_pipeline.parsing.pdf.layout import Grid
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.tables.accounts import tables_of_figures
from knowledge_pipeline.parsing.pdf.tables.cells import Cells, cells_of
from knowledge_pipeline.parsing.pdf.tables.charts import is_chart
from knowledge_pipeline.parsing.pdf.tables.entries import entry_lines, without_leaders
from knowledge_pipeline.parsing.pdf.tables.extent import line_above, stacked_tables, without_caption_and_notes
from knowledge_pipeline.parsing.pdf.tables.gate import may_hold_table, plain_tables, sparse_tables
from knowledge_pipeline.parsing.pdf.tables.grid import grid_of, with_blanks
from knowledge_pipeline.parsing.pdf.tables.lookalikes import is_list, is_open_table, is_ruled_table
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling
from knowledge_pipeline.parsing.pdf.tables.stripes import striped_tables
from knowledge_pipeline.parsing.pdf.words import Word, em_of

# Given the quarter turns from the upright page to the shown one: tables, as shares of the upright page.
RegionFinder = Callable[[int], Sequence[Rect]]

MODEL_WORDS = 8_000  # the model's memory grows with the square of a page's text, and a poster may hold any amount


class FoundTable(NamedTuple):
    rect: Rect
    grid: Grid


class TablePage(NamedTuple):
    """The page on which tables are sought."""

    words: Sequence[Word]
    turn: int
    ruling: Ruling
    frame: Frame


def find_tables(
    words: Sequence[Word], turn: int, ruling: Ruling, frame: Frame, find_regions: RegionFinder | None
) -> list[FoundTable]:
    """Return tables that do not overlap. All `words` are placed in `frame`, where those of this `turn` are upright."""
    tables: list[FoundTable] = []
    page = TablePage(words, turn, ruling, frame)
    for lattice in sorted(map(ruling.with_shaded_header, ruling.lattices()), key=lambda lattice: -area(lattice.rect)):
        if not any(shared_area(table.rect, lattice.rect) for table in tables):
            tables += _table_in(page, lattice.rect, lattice, tables)
    loose = [word for word in words if word.turn == turn and not any(holds(t.rect, word.rect) for t in tables)]
    if find_regions is None:
        return tables
    loose_lines = entry_lines(loose)
    for region in _open_regions(page, loose, loose_lines, find_regions, has_ruled=bool(tables)):
        lines = entry_lines(word for word in loose if holds(region, word.rect))
        if sum(len(line) > 1 for line in lines) < 2:
            continue
        # The model's table takes in those whose rules enclosed only a part of it.
        rect = union([region, *(entry.rect for line in lines for entry in line)])
        while parts := [t.rect for t in tables if shared_area(t.rect, rect) and union([rect, t.rect]) != rect]:
            rect = union([rect, *parts])
        for table in _table_in(page, rect, None, tables):
            tables = [other for other in tables if not shared_area(other.rect, table.rect)] + [table]
    loose_lines = [line for line in loose_lines if not any(holds(table.rect, line[0].rect) for table in tables)]
    for lattice in striped_tables(loose_lines, ruling, frame.page, [table.rect for table in tables]):
        if not any(shared_area(table.rect, lattice.rect) for table in tables):
            tables += [table for table in _table_in(page, lattice.rect, lattice, tables) if not is_list(table.grid)]
    return tables


def _open_regions(
    page: TablePage,
    words: Sequence[Word],
    lines: Sequence[Sequence[Phrase]],
    find_regions: RegionFinder,
    has_ruled: bool,
) -> list[Rect]:
    """Return where the words outside ruled tables may form a table. The layout model is asked only in doubt."""
    regions: list[Rect] = []
    if may_hold_table(lines, page.ruling.across):
        found = [] if has_ruled else tables_of_figures(lines)  # a ruled table may be a part of a larger one
        if not found and len(page.words) <= MODEL_WORDS:
            found = list(map(page.frame.in_points, find_regions(page.frame.to_shown)))
        regions += [rect for region in found for rect in stacked_tables(region, words, page.ruling, page.frame)]
        regions += [rect for rect in plain_tables(lines) if not any(shared_area(rect, r) for r in regions)]
    for rect in sparse_tables(lines):
        regions += [] if any(shared_area(rect, region) for region in regions) else [rect]
    return regions


def _table_in(
    page: TablePage, rect: Rect, lattice: Ruling | None, others: Sequence[FoundTable]
) -> Iterator[FoundTable]:
    ruling = lattice or page.ruling.within(rect)
    inside = [word for word in page.words if holds(rect, word.rect)]
    rect = without_caption_and_notes(rect, inside, ruling)
    inside = [word for word in inside if holds(rect, word.rect)]
    if not lattice or len(ruling.across) < len(inside) / 10:
        inside = without_leaders(inside)
    if len(inside) < 2:
        return
    cells = cells_of(inside, ruling, rect, bool(lattice))
    grid = grid_of(cells, page.turn, page.frame)
    if not (is_ruled_table(grid, ruling) if lattice else is_open_table(grid)):
        return
    if is_chart(grid, inside, rect, page.ruling):
        return
    header = [] if grid.headed else line_above(rect, page.words)
    if header and not any(holds(other.rect, header[0].rect) for other in others):
        taller = union([rect, *(word.rect for word in header)])
        more = cells_of([*header, *inside], lattice or page.ruling.within(taller), taller, bool(lattice))
        if _adds_header(cells, more):
            rect, cells, grid = taller, more, grid_of(more, page.turn, page.frame)
    yield FoundTable(rect, with_blanks(grid, cells, lattice, rect, page.frame, em_of(inside)) if lattice else grid)


def _adds_header(cells: Cells, more: Cells) -> bool:
    """Tell whether the second reading is the first under one more row, which names its columns."""
    named, columns = {column for row, column in more if row == 0}, {column for _, column in cells}
    is_same = {(row - 1, column) for row, column in more if row} == cells.keys()
    return is_same and len(named) > 1 and named | {0} == columns
