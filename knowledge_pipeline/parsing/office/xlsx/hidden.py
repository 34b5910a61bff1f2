"""Leaves out the rows and columns that a sheet's author hid. Those behind a filter or a collapsed group are data."""

from bisect import bisect_left
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

from knowledge_pipeline.parsing.office.ooxml.elements import Element, child, children, integer, is_set
from knowledge_pipeline.parsing.office.ooxml.package import Package
from knowledge_pipeline.parsing.office.sheets.rows import Row, row_of
from knowledge_pipeline.parsing.office.xlsx.cells import corners

LAST_ROW, LAST_COLUMN = 1_048_576, 16_384


@dataclass(frozen=True)
class Hidden:
    rows: frozenset[int] = frozenset()
    columns: frozenset[int] = frozenset()

    def shown_place(self, row: int, column: int) -> tuple[int, int]:
        """Return a cell's row and column as `visible_rows` numbers them."""
        gone_rows, gone_columns = self._in_order
        return row - bisect_left(gone_rows, row), column - bisect_left(gone_columns, column)

    @cached_property
    def _in_order(self) -> tuple[list[int], list[int]]:
        return sorted(self.rows), sorted(self.columns)

    def covers(self, item: Element) -> bool:
        """Tell whether the cell that a comment refers to is hidden."""
        return any(row in self.rows or column in self.columns for row, column in corners(item)[:1])


def is_hidden_by_hand(line: Element) -> bool:
    """Tell whether a `row` or `col` element is hidden or has no size, and is in no outline group."""
    is_hidden = is_set(line, "hidden") or line.get("width", line.get("ht")) in ("0", "0.0")
    return is_hidden and not integer(line.get("outlineLevel"))


def hidden_cells(package: Package, part: str, sheet: Element, hidden_rows: Collection[int]) -> Hidden:
    columns = frozenset(
        column
        for item in children(child(sheet, "cols"), "col")
        if is_hidden_by_hand(item)
        for column in range(max(integer(item.get("min")), 1), min(integer(item.get("max")), LAST_COLUMN) + 1)
    )
    filtered = list(_filtered_rows(package, part, sheet)) if hidden_rows else []
    return Hidden(frozenset(row for row in hidden_rows if not any(row in span for span in filtered)), columns)


def _filtered_rows(package: Package, part: str, sheet: Element) -> Iterator[range]:
    """Yield each filter's rows. A file does not say why a row is hidden, so all of them count as filtered."""
    owners = (sheet, *map(package.xml, package.related(part, "table")))
    filters = [item for owner in owners for item in children(owner, "autoFilter")]
    if not filters and is_set(child(sheet, "sheetPr"), "filterMode"):  # an advanced filter
        yield range(LAST_ROW + 1)
    for item in filters:
        top, *rest = [row for row, _ in corners(item)] or [0]
        # Exporters often give only the header row, or whole columns, as the range.
        yield range(top + 1, (rest[0] if rest and rest[0] > top else LAST_ROW) + 1)


def visible_rows(package: Package, rows: list[Row], hidden: Hidden) -> list[Row]:
    """Return the rows as the sheet shows them, renumbered so that a hidden line leaves no gap in a table."""
    if hidden == Hidden():
        return rows
    cells: dict[int, dict[int, str]] = {}
    merges: dict[int, dict[int, tuple[int, int]]] = {}
    for row in rows:
        for column, text in row.cells().items():
            top, left = hidden.shown_place(row.number, column)
            bottom, right = (after - 1 for after in hidden.shown_place(*(last + 1 for last in row.reach(column))))
            # A merged cell shows its text as long as any part of it is visible.
            if top > bottom or left > right:
                package.omissions["hidden cell"] += 1
                continue
            cells.setdefault(top, {})[left] = text
            if (top, left) != (bottom, right):
                merges.setdefault(top, {})[left] = bottom, right
    bold = {hidden.shown_place(row.number, 0)[0]: row.bold for row in rows}
    return [row_of(number, cells[number], bold[number], merges.get(number)) for number in sorted(cells)]
