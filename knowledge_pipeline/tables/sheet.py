"""Presents a whole table as named columns, and tells its rows of data from headings and totals."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, starmap

import numpy as np
import pandas as pd

from knowledge_pipeline.chunking.headers import SAMPLE_ROWS, column_names, group_labels, is_label_row, subheaders
from knowledge_pipeline.chunking.whole_tables import WholeTable
from knowledge_pipeline.document import Table
from knowledge_pipeline.errors import UsageError, spelling_hint
from knowledge_pipeline.parsing.characters import letters_of, one_line
from knowledge_pipeline.parsing.office.sheets.rows import YEAR
from knowledge_pipeline.tables import labels
from knowledge_pipeline.tables.cells import amount_of, date_of
from knowledge_pipeline.tables.columns import Column, Flags, folded
from knowledge_pipeline.tables.totals import Totals

LONGEST_UNIT = 8  # characters


class Sheet:
    """A table. Row 1 is the first below the header, and has index 0. Spreadsheets come with `has_whole_header`."""

    def __init__(self, table: WholeTable, has_whole_header: bool = False) -> None:
        self.table, self.header, self.rows = table, table.header, tuple(table.rows())
        self._subheaders = () if has_whole_header else subheaders(Table(self.header, self.rows[: SAMPLE_ROWS + 1]))
        names = _distinct_names(column_names(self.header, self._subheaders))
        self.columns = [Column(name, index, self) for index, name in enumerate(names)]

    def find(self, name: str) -> Column | None:
        """Find a column by its name, in any case, or by a shorter name that no other has."""
        for key in (str.strip, folded, letters_of):
            if len(found := [each for each in self.columns if key(name) and key(each.name) == key(name)]) == 1:
                return found[0]
        found = [each for each in self.columns if letters_of(name) in filter(None, _short_names(each.name))]
        return found[0] if len(found) == 1 else None

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        hint = spelling_hint(name[:100], [each.name for each in self.columns])
        raise UsageError(f"table {self.table.number} has no column {name[:100]!r}; {hint}")

    @cached_property
    def is_heading(self) -> Flags:
        """Flag further header rows and their repeats, rows that only name a group, and closing remarks."""
        repeated = {self.header, *self._subheaders}
        flags = np.fromiter((row in repeated or not any(row) for row in self.rows), bool, len(self.rows))
        if any(map(is_label_row, self.rows[: len(self._subheaders) + 1])):
            groups = group_labels(Table(self.header, self.rows))
            flags |= [
                is_label_row(row) and row[0].strip() in after
                for row, after in zip(self.rows, [*groups[1:], ""], strict=True)
            ]
        if len(self.rows) > 1 and not self.rows[0][0]:  # a row of units
            flags[0] |= all(len(cell) <= LONGEST_UNIT and not re.search(r"\d", cell) for cell in self.rows[0]) and any(
                self.rows[0][each.index] for each in self.columns if each.type == "number"
            )
        if len(self.header) > 3:
            flags[:-1] |= np.fromiter(starmap(_is_section, pairwise(self.rows)), bool)
        for start in accumulate(self.table.lengths()[:-1]):  # a page may begin with the last words of a row
            if row := next(iter(self.rows[start : start + 1]), None):
                flags[start] |= not row[0] and 2 * sum(map(bool, row)) < len(row) and not re.search(r"\d", "".join(row))
        for place in range(len(self.rows) - 1, 0, -1):
            if not self._is_remark(self.rows[place]):
                break
            flags[place] = True
        return flags

    def _is_remark(self, row: Sequence[str]) -> bool:
        """Tell whether a closing row is a remark: it has only notes, or words where a date or a number belongs."""
        if all(map(labels.REMARK.match, filter(None, row))):
            return any(each.type == "number" for each in self.columns)
        if 2 * sum(map(bool, row)) > len(row) or self.columns[0].type == "text" or not row[0]:
            return False
        figures = (row[each.index] for each in self.columns if each.type == "number")
        return not (date_of(row[0], day_first=True) or any(map(amount_of, figures)))

    @cached_property
    def totals(self) -> Totals:
        return Totals(self.rows, self.columns, self.is_heading)

    @property
    def is_total(self) -> Flags:
        return self.totals.flags

    @property
    def parents(self) -> np.ndarray:
        return self.totals.parents

    @cached_property
    def is_data(self) -> Flags:
        return ~(self.is_heading | self.is_total)

    def frame(self) -> pd.DataFrame:
        """Return the rows of data, indexed by their numbers. A cell that cannot be read as its column's type is NaN.

        So are the repeats of a merged figure, unless that figure labels its rows, in the first column or as a year.
        """
        columns = {each.name: each.values for each in self.columns}
        for each in self.columns[1:]:
            if each.type == "number" and not all(map(YEAR.fullmatch, each.sample)):
                columns[each.name] = each.addends
        frame = pd.DataFrame(columns)[self.is_data & (self.parents < 0)]
        frame.index = pd.Index(frame.index + 1, name="row")
        return frame


def _is_section(row: Sequence[str], below: Sequence[str]) -> bool:
    """Say whether a row has only the number and title of a part: `二 | 软件`, or `2 | Roof` over `2.1`."""
    if row[2] or not row[0] or any(row[3:]):
        return False
    return bool(labels.ORDINAL.fullmatch(row[0])) or below[0].startswith(f"{row[0].rstrip('.')}.")


def _short_names(name: str) -> Iterator[str]:
    """Yield a name without its unit in brackets, and without the upper rows of its header."""
    levels = name.split(" / ")
    bare = [re.split(r"[(（\[]", level)[0] for level in levels]
    for start in range(len(levels)):
        yield from (letters_of("".join(each[start:])) for each in (levels, bare))


def _distinct_names(header: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = one_line(cell) or f"Column {place}"
        while name in names:
            name = f"{name} {place}"
        names[name] = None
    return list(names)
