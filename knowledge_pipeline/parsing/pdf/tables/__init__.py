"""Finds a page's tables: ruled ones from their lines alone, the others where the layout model points."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import (
    Frame,
    area,
    holds,
    shared_area,
    union,
)
from knowledge_pipeline.parsing.pdf.layout import Grid
from knowledge_pipeline.parsing.pdf.tables.cells import cells_of
from knowledge_pipeline.parsing.pdf.tables.entries import entry_lines, without_leaders
from knowledge_pipeline.parsing.pdf.tables.extent import stacked_tables, without_caption_and_notes
from knowledge_pipeline.parsing.pdf.tables.gate import may_hold_table, plain_tables, sparse_tables
from knowledge_pipeline.parsing.pdf.tables.grid import grid_of
from knowledge_pipeline.parsing.pdf.tables.lookalikes import is_open_table, is_ruled_table
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling
from knowledge_pipeline.parsing.pdf.words import Word

# Given the quarter turns from the upright page to the shown one: tables, as shares of the upright page.
RegionFinder = Callable[[int], Sequence[Rect]]

MODEL_WORDS = 8_000  # the model's memory grows with the square of a page's text, and a poster may hold any amount


class FoundTable(NamedTuple):
    rect: Rect
    grid: Grid


def find_tables(
    words: Sequence[Word], turn: int, ruling: Ruling, frame: Frame, find_regions: RegionFinder | None
) -> list[FoundTable]:
    """Tables that do not overlap. All `words` are placed in `frame`, in which those of this `turn` are upright."""
    tables: list[FoundTable] = []
    for lattice in sorted(ruling.lattices(), key=lambda lattice: -area(lattice.rect)):
        if not any(shared_area(table.rect, lattice.rect) for table in tables):
            tables += _table_in(lattice.rect, words, turn, lattice, frame, lattice=True)
    loose = [word for word in words if word.turn == turn and not any(holds(t.rect, word.rect) for t in tables)]
    if find_regions is None:
        return tables
    loose_lines = entry_lines(loose)
    regions: list[Rect] = []
    if may_hold_table(loose_lines, ruling.across):
        found = map(frame.in_points, find_regions(frame.to_shown) if len(words) <= MODEL_WORDS else ())
        regions += [rect for region in found for rect in stacked_tables(region, loose, ruling, frame)]
        regions += [rect for rect in plain_tables(loose_lines) if not any(shared_area(rect, r) for r in regions)]
    for rect in sparse_tables(loose_lines):
        regions += [] if any(shared_area(rect, region) for region in regions) else [rect]
    for region in regions:
        lines = entry_lines(word for word in loose if holds(region, word.rect))
        if sum(len(line) > 1 for line in lines) < 2:
            continue
        # The model's table takes in those whose rules enclosed only a part of it.
        rect = union([region, *(entry.rect for line in lines for entry in line)])
        while parts := [t.rect for t in tables if shared_area(t.rect, rect) and union([rect, t.rect]) != rect]:
            rect = union([rect, *parts])
        for table in _table_in(rect, words, turn, ruling.within(rect), frame, lattice=False):
            tables = [other for other in tables if not shared_area(other.rect, table.rect)] + [table]
    return tables


def _table_in(
    rect: Rect, words: Sequence[Word], turn: int, ruling: Ruling, frame: Frame, lattice: bool
) -> Iterator[FoundTable]:
    inside = [word for word in words if holds(rect, word.rect)]
    rect = without_caption_and_notes(rect, inside, ruling)
    inside = [word for word in inside if holds(rect, word.rect)]
    if not lattice or len(ruling.across) < len(inside) / 10:
        inside = without_leaders(inside)
    if len(inside) < 2:
        return
    cells = cells_of(inside, ruling, rect, lattice)
    grid = grid_of(cells, turn, frame)
    if is_ruled_table(grid, ruling) if lattice else is_open_table(grid):
        yield FoundTable(rect, grid)
