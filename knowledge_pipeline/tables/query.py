"""Filters, groups and aggregates a table. A caller gives names and values, and never code."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd

from knowledge_pipeline.errors import UsageError
from knowledge_pipeline.tables import cells, labels
from knowledge_pipeline.tables.columns import Column, Flags, folded
from knowledge_pipeline.tables.records import Cell, Extreme, TableQuery, Unread, row_ranges
from knowledge_pipeline.tables.sheet import Sheet

MAX_EXAMPLES = 10  # a result names this many unread cells, values of a column, or rows that hold an extreme
OPERATOR = re.compile(r"[<>!]=|==|[<>=≥≤≠~]|\s(?:not\s+)?in(?=\s)", re.IGNORECASE)
SIGNS = {"≥": ">=", "≤": "<=", "≠": "!=", "==": "="}
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
SORT_KEY = re.compile(r"(?P<minus>-)?(?P<name>.*?)(?:[ :](?P<order>asc|desc))?", re.IGNORECASE | re.DOTALL)
FORMS = "write COLUMN=VALUE, COLUMN!=VALUE, 'COLUMN in A,B', COLUMN~PART, or a comparison such as 'COLUMN>=100'"


@dataclass(slots=True)
class QueryResult:
    """A query's result.

    `sources` has the table rows behind each of `rows`. `used` indexes all that passed the filter.
    """

    columns: list[str] = field(default_factory=list)
    rows: list[dict[str, Cell]] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    total: int = 0
    used: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    totals_left_out: str = ""
    extremes: list[Extreme] = field(default_factory=list)
    unread: dict[str, Unread] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def run(sheet: Sheet, query: TableQuery) -> QueryResult:
    return _Run(sheet, query).outcome()


class _Run:
    def __init__(self, sheet: Sheet, query: TableQuery) -> None:
        self.sheet, self.query, self.found = sheet, query, QueryResult()

    def outcome(self) -> QueryResult:
        sheet, query, found = self.sheet, self.query, self.found
        passes = ~sheet.is_heading
        for condition in query.where:
            passes = passes & self._passing(condition)
        # Totals are kept in a plain listing, and when the filter matches nothing else.
        if (query.aggregates or query.sort) and (passes & sheet.is_data).any():
            found.totals_left_out = row_ranges(np.flatnonzero(passes & sheet.is_total))
            passes = passes & sheet.is_data
        if query.aggregates and (inner := passes & (sheet.parents >= 0) & passes[sheet.parents]).any():
            found.notes.append(f"rows that are part of a row above were left out: {row_ranges(np.flatnonzero(inner))}")
            passes = passes & ~inner
        found.used = np.flatnonzero(passes)
        self._aggregate(passes) if query.aggregates else self._list(passes)
        if any(query.functions()) and labels.SCALE.search(caption := sheet.table.caption):
            found.notes.append(f"figures are as printed, so apply the scale in the table's caption: {caption}")
        for column in takewhile(lambda each: each.is_filled_down, sheet.columns):
            found.notes.append(f"an empty cell of {column.name} was read as the one above it")
        return found

    def _passing(self, condition: str) -> Flags:
        splits = list(OPERATOR.finditer(condition))
        if not splits:
            raise UsageError(f"the filter {condition[:100]!r} cannot be understood; {FORMS}")
        # A column's name may hold a sign, or the word `in`.
        split = next((each for each in splits[::-1] if self._is_named(condition[: each.start()])), None)
        split = split or next((each for each in splits if self.sheet.find(condition[: each.start()])), splits[0])
        column, wanted = self.sheet.column(condition[: split.start()]), condition[split.end() :].strip()
        sign = SIGNS.get(split[0], folded(split[0]))
        if sign in COMPARISONS:
            return self._compared(column, sign, _unquoted(wanted))
        if sign == "~":
            return column.where(lambda cell: folded(_unquoted(wanted)) in folded(cell))
        listed = re.findall(r"""\s*("[^"]*"|'[^']*'|[^,，]+)""", wanted.strip("()[]")) if "in" in sign else [wanted]
        equal = np.zeros(len(self.sheet.rows), bool)
        for value in listed:
            equal |= self._equal(column, _unquoted(value))
        return ~equal if sign in ("!=", "not in") else equal

    def _is_named(self, name: str) -> bool:
        return any(folded(name) == folded(each.name) for each in self.sheet.columns)

    def _equal(self, column: Column, wanted: str) -> Flags:
        key = folded(wanted)
        equal = column.where(lambda cell: folded(cell) == key)
        is_value = column.type == "number" and cells.amount_of(wanted) is not None
        if is_value or (column.type == "date" and cells.date_of(wanted, column.day_first)):
            return equal | (self._compared(column, ">=", wanted) & self._compared(column, "<=", wanted))
        if not equal.any():
            common = column.texts[self.sheet.is_data].value_counts()
            more = f" and {len(common) - MAX_EXAMPLES} more; try {column.name}~PART" * (len(common) > MAX_EXAMPLES)
            named = ", ".join(str(value)[:60] for value in common.index[:MAX_EXAMPLES])
            self.found.notes.append(f"no row has {column.name}={wanted[:100]}; its values are {named}{more}")
        return equal

    def _compared(self, column: Column, sign: str, bound: str) -> Flags:
        amount, period = cells.amount_of(bound) or cells.duration_of(bound), cells.date_of(bound, column.day_first)
        values: pd.Series
        if period and (column.type == "date" or (amount is None and column.type == "text")):
            values, edge = column.dates, pd.Timestamp(period.start if sign in ("<", ">=") else period.end)
            passes = values < edge if "<" in sign else values >= edge
        elif amount and column.type != "date":
            # A bound is read with a decimal point, unless it is written like the column's cells.
            is_as_cells = column.mark == "," and re.search(r",|\d\.\d{3}(?!\d)", bound)
            amount = (cells.amount_of(bound, ",") if is_as_cells else None) or amount
            if column.unit == "%" and not amount.unit and abs(amount.value) > 1:
                raise UsageError(f"{column.name} holds percentages; write {bound}%")
            values = self._numbers(column)
            passes = COMPARISONS[sign](values, amount.value)
            if amount.unit:
                passes &= column.units.isin([amount.unit, ""])
        else:
            kind = "a date such as 2024-03-01" if column.type == "date" else "a number"
            raise UsageError(f"{column.name} cannot be compared with {bound[:100]!r}; give {kind}")
        self._name_unread(column, values, ~self.sheet.is_heading & ~self.sheet.is_total)
        return np.asarray(passes)

    def _numbers(self, column: Column) -> "pd.Series[float]":
        if column.type == "date" or (column.type == "text" and column.numbers.isna().all() and column.sample):
            numeric = ", ".join(each.name for each in self.sheet.columns if each.type == "number") or "none"
            raise UsageError(f"{column.name} holds no numbers; the columns that do are: {numeric}")
        return column.numbers

    def _name_unread(self, column: Column, values: "pd.Series", among: Flags) -> None:
        places = np.flatnonzero(column.unread(values) & among)
        if len(places) and column.name not in self.found.unread:
            named = {int(place) + 1: self.sheet.rows[place][column.index][:100] for place in places[:MAX_EXAMPLES]}
            self.found.unread[column.name] = Unread(column.name, len(places), named)

    def _list(self, passes: Flags) -> None:
        sheet, found = self.sheet, self.found
        shown = [sheet.column(name) for name in self.query.columns] or sheet.columns
        keys = [(sheet.column(name), is_rising) for name, is_rising in self._sort_keys(sheet.find)]
        for column, _ in keys:
            self._name_unread(column, column.values, passes)
        frame = pd.DataFrame({each.name: each.values[passes] for each, _ in keys}, index=found.used)
        places = self._slice(frame, [(each.name, is_rising) for each, is_rising in keys]).index
        found.columns = [each.name for each in shown]
        found.rows = [{each.name: each.cell(place) for each in shown} for place in places]
        found.sources = [str(place + 1) for place in places]

    def _aggregate(self, passes: Flags) -> None:
        sheet, found = self.sheet, self.found
        if self.query.columns:
            raise UsageError("`columns` chooses among a table's own; an aggregate shows its groups and figures")
        keys = {}
        for column in map(sheet.column, self.query.group_by):
            keys[column.name] = column.texts[passes]
        figures: dict[str, tuple[str, Column, pd.Series]] = {}
        for function, name in self.query.functions():
            column = sheet.column(name)
            values = column.dates if column.type == "date" and function in ("min", "max") else self._numbers(column)
            self._name_unread(column, values, passes)
            figures[f"{function}({column.name})"] = function, column, values[passes]
            if column.type == "text" and (column.units == cells.DURATION).any():
                found.notes.append(f"a time such as 7:30 in {column.name} was read as 7.5")
            if function == "sum":
                self._check_sum(column)
            if column.type != "date" and (units := self._units(column, passes, list(keys.values()))) is not None:
                keys[f"unit({column.name})"] = units

        by = list(keys.values()) or [pd.Series(0, index=found.used)]
        groups = pd.Series(found.used, index=found.used).groupby(by, sort=False).ngroup()
        frame = pd.DataFrame({name: values.groupby(groups).first() for name, values in keys.items()})
        frame = frame.reindex(range(groups.nunique() if keys else 1))
        for name, (function, column, values) in figures.items():
            grouped = (self._merged_once(column, values, groups) if function in ("sum", "mean") else values).groupby(
                groups
            )
            frame[name] = grouped.sum(min_count=1) if function == "sum" else grouped.agg(function)
        count = "count" if "count" not in frame else "count()"
        frame[count] = groups.value_counts().reindex(frame.index, fill_value=0)
        found.columns = list(frame.columns)
        frame = self._slice(frame, list(self._result_keys(found.columns)))
        members = groups.groupby(groups).indices
        found.rows = [{name: _cell(frame.at[group, name]) for name in found.columns} for group in frame.index]
        found.sources = [row_ranges(found.used[members.get(group, [])]) for group in frame.index]
        for name, (function, _, values) in figures.items():
            if function in ("min", "max"):
                self._name_extremes(name, values, groups.map(frame[name]))

    def _merged_once(self, column: Column, values: "pd.Series", groups: "pd.Series[int]") -> "pd.Series":
        """Count a figure that is merged down only once in each group."""
        if not any(self.sheet.table.merged(column.index)):
            return values
        origins = pd.Series(column.origins[self.found.used], index=self.found.used)
        is_repeat = origins.duplicated() & values.notna()
        if not is_repeat.any():
            return values
        is_in_group = pd.DataFrame({"origin": origins, "group": groups}).duplicated()
        note = f"a figure of {column.name} that is merged down several rows counts once"
        if (shared := is_repeat & ~is_in_group).any():
            note += f" in each of their groups, which must not be added: rows {row_ranges(shared.index[shared])}"
        self.found.notes += [note] * (note not in self.found.notes)
        return values.where(~is_in_group)

    def _check_sum(self, column: Column) -> None:
        """Add a note if the table's own total is not the sum of its rows, since one of the two is then suspect."""
        sheet, numbers = self.sheet, column.addends
        stated, data = numbers.iloc[sheet.totals.stated].dropna(), numbers[sheet.is_data & (sheet.parents < 0)]
        if stated.empty:
            if doubts := row_ranges(np.intersect1d(sheet.totals.doubts, self.found.used)):
                note = f"check {column.name}: rows that equal the sum of their neighbours are data here: {doubts}"
                self.found.notes.append(note)
        # Several totals may be those of groups, with no grand total.
        elif (
            column.units[data.index].replace("", None).nunique() < 2
            and not np.isclose([*numbers[sheet.is_total], stated.sum()], data.sum(), rtol=0.001, atol=0.011).any()
        ):
            place = int(stated.index[int(stated.abs().argmax())])
            self.found.notes.append(
                f"check {column.name}: all rows of data sum to {_cell(data.sum())}, which is none of the table's own"
                f" totals, such as {column.cell(place)} in row {place + 1}"
            )

    def _units(self, column: Column, passes: Flags, keys: "list[pd.Series]") -> "pd.Series[str] | None":
        """Return each row's unit if a group has several, since dollars and euros must not be added."""
        units = column.units[passes]
        given = units.where(units != "")
        if given.nunique() < 2 or (keys and given.groupby(keys).nunique().max() < 2):
            return None
        self.found.notes.append(f"{column.name} has several units, so each has a row of its own")
        return units

    def _name_extremes(self, name: str, values: "pd.Series", extremes: "pd.Series") -> None:
        if extremes.notna().any():
            for place in values.index[values == extremes][:MAX_EXAMPLES]:
                own = {each.name: each.cell(place) for each in self.sheet.columns}
                self.found.extremes.append(Extreme(name, int(place) + 1, own))

    def _sort_keys(self, is_known: Callable[[str], object]) -> Iterator[tuple[str, bool]]:
        """Yield each key's name, and whether it rises."""
        for key in self.query.sort:
            found = SORT_KEY.fullmatch(key.strip())
            assert found
            is_falling = bool(found["minus"]) or (found["order"] or "").lower() == "desc"
            yield (found["name"], not is_falling) if is_known(found["name"]) or not is_known(key) else (key, True)

    def _result_keys(self, names: Sequence[str]) -> Iterator[tuple[str, bool]]:
        """Yield the result's columns to sort by. `Stock` and `sum` both mean `sum(Stock)`, if nothing else matches."""

        def find(key: str) -> list[str]:
            own = column.name if (column := self.sheet.find(key)) else key
            exact = [name for name in names if folded(name) in (folded(key), folded(own))]
            figures = (name for name in names if not name.startswith("unit("))
            return exact or [name for name in figures if name.endswith(f"({own})") or name.startswith(f"{key}(")]

        for key, is_rising in self._sort_keys(find):
            if len(found := find(key)) != 1:
                raise UsageError(f"the result cannot be sorted by {key[:100]!r}; choose from {', '.join(names)}")
            yield found[0], is_rising

    def _slice(self, frame: pd.DataFrame, keys: Sequence[tuple[str, bool]]) -> pd.DataFrame:
        self.found.total, order = len(frame), dict(keys)
        if order:
            frame = frame.sort_values(list(order), ascending=list(order.values()), kind="stable", key=self._sortable)
        return frame.iloc[self.query.offset : self.query.offset + self.query.limit]

    def _sortable(self, values: "pd.Series") -> "pd.Series":
        """Sort words in any case, and the names of groups as the numbers or dates that they are."""
        if not (values.dtype == object or isinstance(values.dtype, pd.StringDtype)):
            return values
        column = self.sheet.find(str(values.name))
        if column is None or column.type == "text":
            return values.map(lambda text: folded(text) or None)
        typed = column.values.groupby(column.texts).first()
        return values.map(typed)


def _unquoted(text: str) -> str:
    text = text.strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _cell(value: Any) -> Cell:
    """Convert a value for JSON. Floats are rounded, so that 0.1 and 0.2 make 0.3."""
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return None
    if isinstance(value, pd.Timestamp):
        return value.date().isoformat()
    number = round(float(f"{value:.15g}"), 12)
    return int(number) if number.is_integer() else number
