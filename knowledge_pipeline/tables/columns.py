"""Reads a table's column as numbers, dates or text, lazily."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate, takewhile
from operator import itemgetter
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from knowledge_pipeline.parsing.characters import one_line
from knowledge_pipeline.tables import cells, labels

if TYPE_CHECKING:
    from knowledge_pipeline.tables.sheet import Sheet

ColumnType = Literal["number", "date", "text"]
Flags = np.typing.NDArray[np.bool_]

TYPE_SAMPLE = 200  # cells, spread over the column
_SPACE_BY_HAN = re.compile(" (?=[一-鿿])|(?<=[一-鿿]) ")


class Column:
    """A column, in which each distinct cell is parsed once. Its arrays have an entry for each row of the table."""

    def __init__(self, name: str, index: int, sheet: "Sheet") -> None:
        self.name, self.index, self._sheet = name, index, sheet

    @cached_property
    def sample(self) -> list[str]:
        """Some cells that have a value."""
        rows = self._sheet.rows
        spread = (row[self.index] for row in rows[:: len(rows) // TYPE_SAMPLE + 1])
        found = [cell for cell in spread if not cells.is_blank(cell)]
        if found or len(rows) < TYPE_SAMPLE:
            return found
        return [cell for cell in self._distinct[1] if not cells.is_blank(cell)][:TYPE_SAMPLE]

    @cached_property
    def type(self) -> ColumnType:
        """The type that at least half of its cells have."""
        values = [cell for cell in self.sample if cell != self._sheet.header[self.index]]
        if values and 2 * sum(cells.amount_of(cell) is not None for cell in values) >= len(values):
            return "number"
        dates = (cells.date_of(cell, day_first=True) for cell in values if re.search(r"\d|年", cell))
        return "date" if values and 2 * sum(each is not None for each in dates) >= len(values) else "text"

    @cached_property
    def unit(self) -> str | None:
        """The most common currency or unit of a column of numbers."""
        amounts = filter(None, map(cells.amount_of, self.sample if self.type == "number" else ()))
        return next((unit or None for unit, _ in Counter(each.unit for each in amounts).most_common(1)), None)

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark, if the table shows it."""
        others = (cell for each in self._sheet.columns if each.type == "number" for cell in each.sample)
        with_marks = (cell for cell in self._distinct[1] if "," in cell or "." in cell)
        sure = cells.decimal_mark(self.sample) or cells.decimal_mark(with_marks) or cells.decimal_mark(others)
        samples = (each.sample for each in self._sheet.columns if each.type == "number")
        return sure or ("," if any(map(cells.has_dots_for_thousands, samples)) else None)

    @cached_property
    def day_first(self) -> bool | None:
        return cells.is_day_first(self._distinct[1])

    @cached_property
    def numbers(self) -> "pd.Series[float]":
        """The cells as numbers. A spreadsheet's unrounded value is used, at the scale that the cell's format shows."""
        shown = self._amounts[0][self._distinct[0]]
        if self.type == "date" or not (saved := self._sheet.table.exact(self.index)):
            return pd.Series(shown)
        exact = np.array(saved, float)
        with np.errstate(all="ignore"):
            powers = np.round(np.log10(np.abs(exact / shown))).clip(0)
        is_known = np.isfinite(powers)  # a cell that shows 0 has the scale of the others
        powers = np.where(is_known, powers, np.median(powers[is_known]).round() if is_known.any() else 0)
        return pd.Series(np.where(np.isnan(exact), shown, exact / 10**powers))

    @cached_property
    def origins(self) -> np.ndarray:
        """The row in which each cell begins. It is an earlier one if the cell is merged down."""
        places = np.arange(len(self._sheet.rows))
        places[list(self._sheet.table.merged(self.index))] = 0
        return np.maximum.accumulate(places)

    @cached_property
    def addends(self) -> "pd.Series[float]":
        """The numbers to add up. A cell that is merged down counts only in its first row."""
        return self.numbers.where(self.origins == np.arange(len(self.origins)))

    @cached_property
    def units(self) -> "pd.Series[str]":
        """Each cell's unit.

        An amount without one takes the currency from the table's currency column, if there is one.
        """
        own = pd.Series(self._amounts[1][self._distinct[0]], dtype=object)
        beside = [each for each in self._sheet.columns if labels.CURRENCY_COLUMN.fullmatch(each.name)]
        if len(beside) != 1 or labels.QUANTITY_COLUMN.search(self.name) or cells.names_currency(self.name):
            return own
        return own.where(own != "", beside[0].texts.map(lambda text: cells.SAME_UNITS.get(text, text)))

    @cached_property
    def dates(self) -> "pd.Series[pd.Timestamp]":
        """The first day of each cell's period."""
        periods = (cells.date_of(cell, self.day_first) for cell in self._distinct[1])
        days = np.array([period and period.start for period in periods], dtype="datetime64[s]")
        return pd.Series(days[self._codes])

    @cached_property
    def texts(self) -> "pd.Series[str]":
        """The cells as text. Those that differ only in case or spaces get the spelling of the first."""
        first: dict[str, str] = {}
        spelt = [first.setdefault(folded(cell), one_line(cell)) for cell in self._distinct[1]]
        return pd.Series(np.array(spelt, dtype=object)[self._codes], dtype=object)

    @property
    def values(self) -> "pd.Series":
        return self.numbers if self.type == "number" else self.dates if self.type == "date" else self.texts

    def where(self, test: Callable[[str], bool]) -> Flags:
        distinct = self._distinct[1]
        return np.asarray(np.fromiter(map(test, distinct), bool, len(distinct))[self._codes])

    def cell(self, place: int) -> str:
        return self._sheet.rows[place][self.index] or str(self._distinct[1][self._codes[place]])

    @cached_property
    def is_filled_down(self) -> bool:
        """Whether an empty cell means "as above", as in a pivot table or a CSV file of merged cells."""
        sheet = self._sheet
        if self.type == "number" or not all(each.is_filled_down for each in sheet.columns[: self.index]):
            return False
        codes, distinct = self._distinct
        places = np.flatnonzero(sheet.is_data & (sheet.parents < 0))
        is_empty = (distinct == "")[codes[places]]
        if not len(places) or is_empty[0] or 3 * is_empty.sum() <= len(places):
            return False
        if sheet.is_total[places[is_empty][0] - 1]:  # the tax under an invoice's subtotal belongs to no item
            return False
        named = codes[places[~is_empty]]
        members = [each.index for each in sheet.columns[self.index + 1 :] if each.type != "number"]
        are_members = (any(sheet.rows[place][index] for index in members) for place in places[is_empty])
        return (self.index > 0 or bool((named[1:] != named[:-1]).all())) and all(are_members)

    def unread(self, values: "pd.Series") -> Flags:
        """Flag the cells that are not blank, but could not be read as one of these values."""
        return np.asarray(values.isna().to_numpy() & ~self.where(cells.is_blank))

    @cached_property
    def _codes(self) -> np.ndarray:
        codes, distinct = self._distinct
        if not self.is_filled_down:
            return self._merged_over_pages(codes, distinct)
        is_data = self._sheet.is_data
        named = np.maximum.accumulate(np.where((distinct != "")[codes] & is_data, np.arange(len(codes)), 0))
        return np.where(is_data, codes[named], codes)

    def _merged_over_pages(self, codes: np.ndarray, distinct: np.ndarray) -> np.ndarray:
        """Extend a merged label over a page break, after which it is not printed again."""
        table, sheet = self._sheet.table, self._sheet
        if len(table.pieces) == 1 or not any(table.merged(self.index)) or (self.index and self.type == "number"):
            return codes
        codes = codes.copy()
        for start in accumulate(table.lengths()[:-1]):
            below = (place for place in range(start, len(codes)) if not sheet.is_heading[place])
            cut = list(takewhile(lambda place: sheet.is_data[place] and not distinct[codes[place]], below))
            codes[cut] = codes[start - 1]
        return codes

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self._sheet.rows
        return pd.factorize(np.fromiter(map(itemgetter(self.index), rows), object, len(rows)))

    @cached_property
    def _amounts(self) -> tuple[np.ndarray, np.ndarray]:
        distinct = self._distinct[1]
        values, units = np.full(len(distinct), np.nan), np.full(len(distinct), "", dtype=object)
        for place, cell in enumerate(distinct):
            if amount := cells.amount_of(cell, self.mark or ".") or cells.duration_of(cell):
                values[place], units[place] = amount
        return values, units


def folded(text: str) -> str:
    """Normalize a text for comparison, ignoring case and the spaces that printing adds."""
    text = " ".join(text.casefold().split())
    return text if text.isascii() else _SPACE_BY_HAN.sub("", text)
