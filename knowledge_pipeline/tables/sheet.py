"""A whole table as typed columns, with the rows that are no data told apart. A column is read when it is first used."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import Literal

import numpy as np
import pandas as pd

from knowledge_pipeline.chunking.headers import SAMPLE_ROWS, column_names, group_labels, is_label_row, subheaders
from knowledge_pipeline.chunking.whole_tables import WholeTable
from knowledge_pipeline.document import Table
from knowledge_pipeline.errors import UsageError, spelling_hint
from knowledge_pipeline.parsing.characters import letters_of, one_line
from knowledge_pipeline.tables import cells

ColumnType = Literal["number", "date", "text"]
Flags = np.typing.NDArray[np.bool_]

TYPE_SAMPLE = 200  # cells, spread over the column
LABEL_COLUMNS = 8  # a total's label stands in one of the first
EARLIER_TOTALS = 50  # a total may sum the rows since any of these
_TOTAL = r"(?:(?:grand|sub|overall)[ -]?)?totals?|sum|(?:zwischen|gesamt)?summe|gesamt"
_TOTAL += r"|[合小总總共累]\s*[计計]|[总總][额額和]"
ONLY_TOTAL = re.compile(rf"(?i)\W*(?:{_TOTAL})\s*(?:[(（][^()]*[)）])?\W*")
WITH_TOTAL = re.compile(rf"(?i)^\W*(?:{_TOTAL})(?![a-z])|(?<![a-z])(?:{_TOTAL})\s*(?:[(（][^()]*[)）])?\W*$")
_HINT_OF_TOTAL = re.compile("(?i)total|sum|gesamt|[计計总總]")


class Column:
    """Each distinct cell is read once. Arrays have an entry for each row of the table."""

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
        """What at least half of its cells are."""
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
    def mark(self) -> str:
        others = (cell for each in self._sheet.columns if each.type == "number" for cell in each.sample)
        with_marks = (cell for cell in self._distinct[1] if "," in cell or "." in cell)
        return cells.decimal_mark(self.sample) or cells.decimal_mark(with_marks) or cells.decimal_mark(others) or "."

    @cached_property
    def day_first(self) -> bool | None:
        return cells.is_day_first(self._distinct[1])

    @cached_property
    def numbers(self) -> "pd.Series[float]":
        return pd.Series(self._amounts[0][self._distinct[0]])

    @cached_property
    def units(self) -> "pd.Series[str]":
        return pd.Series(self._amounts[1][self._distinct[0]], dtype=object)

    @cached_property
    def dates(self) -> "pd.Series[pd.Timestamp]":
        """The first day of each cell's period."""
        periods = (cells.date_of(cell, self.day_first) for cell in self._distinct[1])
        days = np.array([period and period.start for period in periods], dtype="datetime64[s]")
        return pd.Series(days[self._distinct[0]])

    @cached_property
    def texts(self) -> "pd.Series[str]":
        """Cells that differ only in case or spaces are given the spelling of the first."""
        first: dict[str, str] = {}
        spelt = [first.setdefault(folded(cell), one_line(cell)) for cell in self._distinct[1]]
        return pd.Series(np.array(spelt, dtype=object)[self._distinct[0]], dtype=object)

    @property
    def values(self) -> "pd.Series":
        return self.numbers if self.type == "number" else self.dates if self.type == "date" else self.texts

    def where(self, test: Callable[[str], bool]) -> Flags:
        codes, distinct = self._distinct
        return np.asarray(np.fromiter(map(test, distinct), bool, len(distinct))[codes])

    def unread(self, values: "pd.Series") -> Flags:
        """Flag the cells that hold something, but gave none of these values."""
        return np.asarray(values.isna().to_numpy() & ~self.where(cells.is_blank))

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self._sheet.rows
        return pd.factorize(np.fromiter(map(itemgetter(self.index), rows), object, len(rows)))

    @cached_property
    def _amounts(self) -> tuple[np.ndarray, np.ndarray]:
        distinct = self._distinct[1]
        values, units = np.full(len(distinct), np.nan), np.full(len(distinct), "", dtype=object)
        for place, cell in enumerate(distinct):
            if amount := cells.amount_of(cell, self.mark):
                values[place], units[place] = amount
        return values, units


class Sheet:
    """Row 1 is the first under the header, and has the index 0. A spreadsheet's parser has joined its header rows."""

    def __init__(self, table: WholeTable, has_whole_header: bool = False) -> None:
        self.table, self.header, self.rows = table, table.header, tuple(table.rows())
        self._subheaders = () if has_whole_header else subheaders(Table(self.header, self.rows[: SAMPLE_ROWS + 1]))
        names = _distinct_names(column_names(self.header, self._subheaders))
        self.columns = [Column(name, index, self) for index, name in enumerate(names)]

    def find(self, name: str) -> Column | None:
        """Find a column by its name, in any case, and with or without the unit in brackets after it."""
        for key in (str.strip, folded, letters_of, lambda text: letters_of(re.split("[(（\\[]", text)[0])):
            wanted = letters_of(name) if key not in (str.strip, folded) else key(name)
            if len(found := [each for each in self.columns if wanted and key(each.name) == wanted]) == 1:
                return found[0]
        return None

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        hint = spelling_hint(name[:100], [each.name for each in self.columns])
        raise UsageError(f"table {self.table.number} has no column {name[:100]!r}; {hint}")

    @cached_property
    def is_heading(self) -> Flags:
        """Flag the further header rows, their repeats on later pages, and the rows that only name a group."""
        repeated = {self.header, *self._subheaders}
        flags = np.fromiter((row in repeated or not any(row) for row in self.rows), bool, len(self.rows))
        if any(map(is_label_row, self.rows[: len(self._subheaders) + 1])):
            labels = group_labels(Table(self.header, self.rows))
            flags |= [
                is_label_row(row) and row[0].strip() in after
                for row, after in zip(self.rows, [*labels[1:], ""], strict=True)
            ]
        return flags

    @cached_property
    def is_total(self) -> Flags:
        """Flag the rows that sum others. A supplier or a product may be called Total, so a label is not enough."""
        flags, starts = np.zeros(len(self.rows), bool), [0]
        for place, label in self._labelled():
            row = self.rows[place]
            others = [each for each in self._described if row[each.index] != label]
            is_bare = bool(others) and 2 * sum(cells.is_blank(row[each.index]) for each in others) >= len(others)
            is_plain = bool(ONLY_TOTAL.fullmatch(label)) and (not others or label.casefold() != "total")
            if (label and (is_bare or is_plain)) or self._adds_up(place, starts[:1] + starts[-EARLIER_TOTALS:], flags):
                flags[place] = True
                starts.append(place + 1)
        return flags

    @property
    def is_data(self) -> Flags:
        return ~(self.is_heading | self.is_total)

    def frame(self) -> pd.DataFrame:
        """Return the rows of data, indexed by their numbers. A cell that cannot be read as its column's type is NaN."""
        frame = pd.DataFrame({each.name: each.values for each in self.columns})[self.is_data]
        frame.index = pd.Index(frame.index + 1, name="row")
        return frame

    @cached_property
    def _described(self) -> list[Column]:
        """The columns of words or dates that nearly every row fills."""
        sampled = len(self.rows[:: len(self.rows) // TYPE_SAMPLE + 1])
        return [each for each in self.columns if each.type != "number" and 2 * len(each.sample) > sampled]

    def _labelled(self) -> list[tuple[int, str]]:
        """Return the rows that may be totals, with their labels. The last row may be one that has only figures."""
        found = []
        for place, row in enumerate(self.rows):
            if _HINT_OF_TOTAL.search("".join(row[:LABEL_COLUMNS])):
                labels = (cell for cell in row[:LABEL_COLUMNS] if len(cell) < 100 and WITH_TOTAL.search(cell))
                found += [(place, label) for label in labels][:1]
        last = len(self.rows) - 1
        if last > 1 and self._described and not any(self.rows[last][each.index] for each in self._described):
            found.append((last, ""))
        return found

    def _adds_up(self, place: int, starts: Sequence[int], totals: Flags) -> bool:
        """Say whether most of a row's figures are the sums of the rows above since some start, or of all below."""
        ranges = [(start, place) for start in starts if place - start > 1] + [(place + 1, len(self.rows))] * (not place)
        figures = [sums for sums in self._running_sums if sums[place + 1] != sums[place]]
        earlier = np.flatnonzero(totals[:place])
        for start, stop in ranges:
            inner = earlier[(start <= earlier) & (earlier < stop)]
            gaps = (s[stop] - s[start] - (s[inner + 1] - s[inner]).sum() - (s[place + 1] - s[place]) for s in figures)
            if figures and 2 * sum(abs(gap) < 0.011 for gap in gaps) >= len(figures):  # a cent may be rounded away
                return True
        return False

    @cached_property
    def _running_sums(self) -> list[np.ndarray]:
        numbers = (each.numbers.to_numpy() for each in self.columns if each.type == "number")
        return [np.nancumsum(np.concatenate([[0], np.where(self.is_heading, 0, each)])) for each in numbers]


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _distinct_names(header: Sequence[str]) -> list[str]:
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = one_line(cell) or f"Column {place}"
        while name in names:
            name = f"{name} {place}"
        names[name] = None
    return list(names)
