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
from knowledge_pipeline.parsing.office.sheets.rows import YEAR
from knowledge_pipeline.tables import cells, labels

ColumnType = Literal["number", "date", "text"]
Flags = np.typing.NDArray[np.bool_]

TYPE_SAMPLE = 200  # cells, spread over the column
LABEL_COLUMNS = 8  # a total's label stands in one of the first
EARLIER_TOTALS = 50  # a total may sum the rows since any of these
CLOSING_ROWS = 8  # an average of the whole table stands among the last
STATEMENT_ROWS = 2_000  # a longer table is a list of records, with no subtotals that lack a label
_HAS_LETTER = re.compile(r"[^\W\d]")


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
    def mark(self) -> str | None:
        """The decimal mark, if the table shows it."""
        others = (cell for each in self._sheet.columns if each.type == "number" for cell in each.sample)
        with_marks = (cell for cell in self._distinct[1] if "," in cell or "." in cell)
        sure = cells.decimal_mark(self.sample) or cells.decimal_mark(with_marks) or cells.decimal_mark(others)
        return sure or ("," if cells.has_dots_for_thousands(self.sample) else None)

    @cached_property
    def day_first(self) -> bool | None:
        return cells.is_day_first(self._distinct[1])

    @cached_property
    def numbers(self) -> "pd.Series[float]":
        """A spreadsheet's own number counts, and not its rounding, at the scale that the cell's format shows."""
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
        """The numbers, with a merged one in its first row alone."""
        return self.numbers.where(self.origins == np.arange(len(self.origins)))

    @cached_property
    def units(self) -> "pd.Series[str]":
        return pd.Series(self._amounts[1][self._distinct[0]], dtype=object)

    @cached_property
    def dates(self) -> "pd.Series[pd.Timestamp]":
        """The first day of each cell's period."""
        periods = (cells.date_of(cell, self.day_first) for cell in self._distinct[1])
        days = np.array([period and period.start for period in periods], dtype="datetime64[s]")
        return pd.Series(days[self._codes])

    @cached_property
    def texts(self) -> "pd.Series[str]":
        """Cells that differ only in case or spaces are given the spelling of the first."""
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
        """Whether it names each group in its first row alone, as a pivot table and a CSV file of merged cells do."""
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
        """Flag the cells that hold something, but gave none of these values."""
        return np.asarray(values.isna().to_numpy() & ~self.where(cells.is_blank))

    @cached_property
    def _codes(self) -> np.ndarray:
        codes, distinct = self._distinct
        if not self.is_filled_down:
            return codes
        is_data = self._sheet.is_data
        named = np.maximum.accumulate(np.where((distinct != "")[codes] & is_data, np.arange(len(codes)), 0))
        return np.where(is_data, codes[named], codes)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self._sheet.rows
        return pd.factorize(np.fromiter(map(itemgetter(self.index), rows), object, len(rows)))

    @cached_property
    def _amounts(self) -> tuple[np.ndarray, np.ndarray]:
        distinct = self._distinct[1]
        values, units = np.full(len(distinct), np.nan), np.full(len(distinct), "", dtype=object)
        for place, cell in enumerate(distinct):
            if amount := cells.amount_of(cell, self.mark or "."):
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
        """Flag further header rows and their repeats, rows that only name a group, and closing remarks."""
        repeated = {self.header, *self._subheaders}
        flags = np.fromiter((row in repeated or not any(row) for row in self.rows), bool, len(self.rows))
        if any(map(is_label_row, self.rows[: len(self._subheaders) + 1])):
            groups = group_labels(Table(self.header, self.rows))
            flags |= [
                is_label_row(row) and row[0].strip() in after
                for row, after in zip(self.rows, [*groups[1:], ""], strict=True)
            ]
        for place in range(len(self.rows) - 1, 0, -1):
            is_remark = all(map(labels.REMARK.match, filter(None, self.rows[place])))
            if not (is_remark and any(each.type == "number" for each in self.columns)):
                break
            flags[place] = True
        return flags

    @cached_property
    def is_total(self) -> Flags:
        """Flag the rows that sum others. A supplier or a product may be called Total, so a label is not enough."""
        flags, starts = np.zeros(len(self.rows), bool), [0]
        for place, label in self._labelled():
            row = self.rows[place]
            others = [each for each in self._described if row[each.index] != label]
            is_bare = bool(others) and 2 * sum(cells.is_blank(row[each.index]) for each in others) >= len(others)
            is_plain = bool(labels.ONLY_TOTAL.fullmatch(label)) and (not others or label.casefold() != "total")
            is_alone = all(cells.is_blank(row[each.index]) for each in others)
            is_plain = is_plain or (is_alone and bool(labels.HAN_TOTAL.search(label)))
            since = starts[:1] + starts[-EARLIER_TOTALS:]
            if not label or labels.WITH_TOTAL.search(label):
                is_total = (label and (is_bare or is_plain)) or self._adds_up(place, since, flags)
            elif labels.CARRIED.fullmatch(label):
                is_total = place > 0  # in the first row it is an opening balance
            elif not is_alone:
                is_total = False  # Average is a grade too, and All a scope
            elif statistic := labels.STATISTIC.fullmatch(label):
                may_be_name = label.casefold() in ("max", "min") and not (others or flags[place - 1])
                groups = starts[-CLOSING_ROWS:] + [0] * (place >= len(self.rows) - CLOSING_ROWS)
                fits = (self._is_statistic(start, place, str(statistic.lastgroup), flags) for start in groups)
                is_total = not may_be_name and any(fits)
            elif labels.WHOLE.fullmatch(label):
                is_total = place in (0, len(self.rows) - 1) and self._adds_up(place, [0], flags)
            else:
                is_total = flags[place - 1] or self._adds_up(place, since, flags)
            if is_total:
                flags[place] = True
                starts.append(place + 1)
        if flags.any() and len(self.rows) <= STATEMENT_ROWS:
            flags[self._unlabelled_subtotals(flags)] = True
        return flags

    @cached_property
    def parents(self) -> np.ndarray:
        """For a row that begins with `of which` or `其中`, the row of data that includes it. For others, -1."""
        parents = np.full(len(self.rows), -1)
        for place in sorted(self._matching(labels.PART.match)):
            if place and (parents[place - 1] >= 0 or self.is_data[place - 1]):
                parents[place] = parents[place - 1] if parents[place - 1] >= 0 else place - 1
        return parents

    @cached_property
    def is_data(self) -> Flags:
        return ~(self.is_heading | self.is_total)

    def frame(self) -> pd.DataFrame:
        """Return the rows of data, indexed by their numbers. A cell that cannot be read as its column's type is NaN.

        So is the repeat of a merged figure, unless it names its rows: in the first column, or as a year.
        """
        columns = {each.name: each.values for each in self.columns}
        for each in self.columns[1:]:
            if each.type == "number" and not all(map(YEAR.fullmatch, each.sample)):
                columns[each.name] = each.addends
        frame = pd.DataFrame(columns)[self.is_data & (self.parents < 0)]
        frame.index = pd.Index(frame.index + 1, name="row")
        return frame

    @cached_property
    def _described(self) -> list[Column]:
        """The columns of words or dates that nearly every row fills."""
        sampled = len(self.rows[:: len(self.rows) // TYPE_SAMPLE + 1])
        return [each for each in self.columns if each.type != "number" and 2 * len(each.sample) > sampled]

    def _labelled(self) -> list[tuple[int, str]]:
        """Return the rows that may be totals, with their labels. The last row may be one that has only figures."""
        totals = self._matching(lambda cell: labels.HINT_OF_TOTAL.search(cell) and labels.WITH_TOTAL.search(cell))
        found = sorted((self._matching(labels.SUMMARY.fullmatch) | totals).items())
        last = len(self.rows) - 1
        if last > 1 and self._described and not any(self.rows[last][each.index] for each in self._described):
            found.append((last, ""))
        return found

    def _matching(self, test: Callable[[str], object]) -> dict[int, str]:
        """Return each row whose first cells have a label that passes, with the label."""
        found: dict[int, str] = {}
        for index, texts in enumerate(self._words):
            if passing := set(filter(test, texts)):
                found = {place: row[index] for place, row in enumerate(self.rows) if row[index] in passing} | found
        return found

    @cached_property
    def _words(self) -> list[list[str]]:
        """The distinct short cells that have a letter, in each of the first columns."""
        columns = (set(map(itemgetter(each.index), self.rows)) for each in self.columns[:LABEL_COLUMNS])
        return [[cell for cell in filter(_HAS_LETTER.search, texts) if len(cell) < 100] for texts in columns]

    def _unlabelled_subtotals(self, totals: Flags) -> list[int]:
        """Return the rows that sum their neighbours, if the table's largest total is right only without them."""
        figures = [each.addends.fillna(0).to_numpy() for each in self.columns if each.type == "number"]
        if not figures:
            return []
        cents = np.round(100 * max(figures, key=lambda each: np.abs(each[totals]).max()))
        stated = max(cents[totals], key=abs)
        places = np.flatnonzero(~(totals | self.is_heading) & (cents != 0)).tolist()
        if cents[places].sum() == stated:
            return []
        for order in (places, places[::-1]):
            found: list[int] = []
            reached, counts = 0.0, {0.0: 0}  # how many rows of data it took to reach each sum
            for count, place in enumerate(order):
                if count - len(found) - counts.get(reached - cents[place], count) >= 2:
                    found.append(place)
                else:
                    reached += cents[place]
                    counts[reached] = count + 1 - len(found)
            if reached == stated:
                return found
        return []

    def _is_statistic(self, start: int, place: int, function: str, totals: Flags) -> bool:
        """Say whether most of a row's figures are this function of the data since `start`, as they are rounded."""
        above, fits = start + np.flatnonzero(~(self.is_heading[start:place] | totals[start:place])), []
        if len(above) < 2:
            return False
        for column in self.columns:
            if column.type == "number" and not np.isnan(shown := column.numbers[place]):
                decimals = len(np.format_float_positional(shown).partition(".")[2])
                fits.append(abs(column.addends.iloc[above].agg(function) - shown) <= 0.51 * 10**-decimals)
        return 2 * sum(fits) >= len(fits) > 0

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
        numbers = (each.addends.to_numpy() for each in self.columns if each.type == "number")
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
