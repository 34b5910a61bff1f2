"""Finds the rows of a table that sum up others, by their labels and by their figures.

A label alone is not enough, since a supplier may be called Total. Figures alone are enough if chance cannot explain
them, or if the table's own total is right only without their row. A *bare* row is one that lacks the descriptive words
of a record.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from knowledge_pipeline.tables import cells, labels
from knowledge_pipeline.tables.columns import TYPE_SAMPLE, Column, Flags

LABEL_COLUMNS = 8  # a total's label is in one of the first columns
NEAR_STARTS = 50  # a total's run may start at any of this many preceding rows, or after any of this many totals
CLOSING_ROWS = 8  # an average of the whole table is among the last rows
STATEMENT_ROWS = 500  # a longer table is a list of records, whose totals look unlike them
CENT = 0.011  # sums may be off by a rounded cent
SURE, DOUBTFUL = 0.02, 0.5  # these bound how many of a table's rows are expected to add up as well by chance
BARE_WEIGHT, END_WEIGHT = 0.1, 0.2  # a bare row, or a first or last row that sums all others, is more often a total
LOOSE_WEIGHT = 4  # chance explains a row more easily if one of its figures is not the exact sum
ROUNDED_FROM = 300  # a sum may be off by one last digit only if it is this many times larger than that digit
MIN_EXCESS = 1.1  # rows that exceed their total by a smaller factor include no subtotals
MAX_READINGS = 16  # this many guesses at which rows are subtotals are tried against the table's total
_HAS_LETTER = re.compile(r"[^\W\d]")


class SumMatch(NamedTuple):
    """A row equals the sum of all rows before it (`is_whole`), of those since the last total (`is_group`), or others.

    `chance` is how likely a row of data is to equal that sum by accident.
    """

    chance: float
    is_whole: bool
    is_group: bool


class Sums:
    """Keeps running sums of the rows of data during a walk from one end of a table, skipping the totals it meets."""

    def __init__(self, figures: np.ndarray) -> None:
        self._figures, self._done, self._starts = figures, 0, [0]
        # Published figures are each rounded, so a large sum may be off by one in the last digit.
        self._last_digits = np.gcd(np.gcd.reduce(_cents(figures), axis=0), 100) / 100
        self._sums = np.zeros((len(figures) + 1, figures.shape[1] + 1))  # the last column counts rows with figures

    def skip(self, place: int) -> None:
        """Leave a total out of later sums."""
        self._advance(place)
        self._sums[place + 1], self._done = self._sums[place], place + 1
        self._starts.append(place + 1)

    def match(self, place: int, may_sum_one: bool) -> SumMatch | None:
        """Find a run of rows, just before this one, whose sums equal at least half of this row's figures.

        The run needs several rows, unless it is a whole group and `may_sum_one` is set.
        """
        self._advance(place)
        own = self._figures[place]
        starts = np.array([0, *self._starts[-NEAR_STARTS:], *range(max(place - NEAR_STARTS, 0), place)])
        runs = self._sums[place] - self._sums[starts]
        gaps = np.abs(runs[:, :-1] - own)
        fits = (gaps < CENT + self._last_digits * (np.abs(own) > ROUNDED_FROM * self._last_digits)) & (own != 0)
        is_group = (starts == self._starts[-1]) & (place > 1)
        counts = fits.sum(axis=1) * (runs[:, -1] + (is_group & may_sum_one) > 1)
        best = int(counts.argmax())
        if not 2 * counts[best] >= np.count_nonzero(own) > 0:
            return None
        addends = np.diff(self._sums[starts[best] : place + 1, :-1][:, fits[best]], axis=0)
        first, *others = sorted(map(_chance, addends.T))
        # Columns often depend on each other, as a tax does on a price.
        weight = LOOSE_WEIGHT if (gaps[best, own != 0] > CENT).any() else 1
        return SumMatch(weight * first * math.sqrt(math.prod(others)), best == 0, bool(is_group[best]))

    def _advance(self, place: int) -> None:
        rows = self._figures[self._done : place]
        steps = np.column_stack([rows, rows.any(axis=1)])
        self._sums[self._done + 1 : place + 1] = self._sums[self._done] + steps.cumsum(axis=0)
        self._done = place


def _chance(addends: np.ndarray) -> float:
    """Return how likely a sum is to equal a given figure. That is high for small, round or repeated numbers."""
    cents = _cents(addends[np.abs(addends) > CENT])
    return float(np.gcd.reduce(cents) / cents.mean()) if len(cents) else 1


def _cents(figures: np.ndarray) -> np.ndarray:
    return np.asarray(np.abs(np.round(100 * figures)).clip(max=2**53), np.int64)


class Totals:
    """Finds a table's totals. `flags` marks them, and `stated` lists those that are labelled as a sum.

    `doubts` lists the rows that may be totals, but are treated as data.
    """

    def __init__(self, rows: Sequence[tuple[str, ...]], columns: Sequence[Column], is_heading: Flags) -> None:
        self._rows, self._columns, self._is_heading = rows, columns, is_heading
        self._last = int(np.flatnonzero(~is_heading)[-1]) if not is_heading.all() else -1
        self._labels = self._matching(labels.SUMMARY.fullmatch) | self._matching(labels.names_total)
        self.parents = self._parents()
        self.flags = np.zeros(len(rows), bool)
        self.stated: list[int] = []
        self.doubts: list[int] = []
        self._named: list[int] = []  # the totals that have a label of any kind
        if self._labels or self._candidates:
            self._walk(is_upwards=False)
            self._walk(is_upwards=True)
            self._reconcile()
        self.parents[self.flags[self.parents] | self.flags] = -1
        self.stated.sort()

    def _walk(self, is_upwards: bool) -> None:
        """Find the totals that are below their rows or, with `is_upwards`, those that are above them."""
        sums = Sums(self._figures[::-1] if is_upwards else self._figures)
        is_last_bare = False
        for place in sorted({*self._labels, *self._candidates}, reverse=is_upwards):
            step = len(self._rows) - 1 - place if is_upwards else place
            if not self.flags[place]:
                label = self._labels.get(place, "")
                is_alike = is_last_bare and place in self._bare  # it looks like the total before it
                match = sums.match(step, (is_alike or labels.names_total(label)) and not is_upwards)
                if label and self._label_is_confirmed(place, label, match):
                    self.flags[place] = True
                    self._named.append(place)
                    self.stated += [place] * bool(labels.names_total(label) or labels.WHOLE.fullmatch(label))
                elif match and place in self._candidates:
                    self.flags[place] = (is_alike and match.is_group) or self._is_beyond_chance(
                        place, match, is_upwards
                    )
            if self.flags[place]:
                sums.skip(step)
                is_last_bare = place in self._bare

    def _label_is_confirmed(self, place: int, label: str, match: SumMatch | None) -> bool:
        """Tell whether a row with a label such as Total, Average or All really is such a summary."""
        row = self._rows[place]
        others = (each for each in self._described if row[each.index] != label)
        blanks = [cells.is_blank(row[each.index]) or each.origins[place] != place for each in others]
        if labels.names_total(label):
            is_bare = bool(blanks) and 2 * sum(blanks) >= len(blanks)
            is_plain = labels.ONLY_TOTAL.fullmatch(label) and (not blanks or label.casefold() != "total")
            return bool(match or is_bare or is_plain or (all(blanks) and labels.HAN_TOTAL.search(label)))
        if labels.CARRIED.fullmatch(label):
            return place > 0  # in the first row it is an opening balance
        if not all(blanks):
            return False  # Average is a grade too, and All a scope
        follows_total = place > 0 and bool(self.flags[place - 1])
        if statistic := labels.STATISTIC.fullmatch(label):
            may_be_name = label.casefold() in ("max", "min") and not (blanks or follows_total)
            starts = [*(np.flatnonzero(self.flags[:place])[-CLOSING_ROWS:] + 1)]
            starts += [0] * (len(starts) < CLOSING_ROWS or place > self._last - CLOSING_ROWS)
            return not may_be_name and any(self._is_statistic(at, place, str(statistic.lastgroup)) for at in starts)
        if labels.WHOLE.fullmatch(label):
            return place in (self._first, self._last) and self._sums_all_others(place)
        return bool(match) or (follows_total and bool(labels.RESULT.fullmatch(label)))

    def _is_beyond_chance(self, place: int, match: SumMatch, is_upwards: bool) -> bool:
        """Judge a row that adds up but has no total's label. The more rows look like it, the likelier a coincidence."""
        is_end = match.is_whole and place == (self._first if is_upwards else self._last)
        if place in self._bare:
            chance = 0 if is_end else match.chance * len(self._bare) * BARE_WEIGHT
        else:
            chance = match.chance * (END_WEIGHT if is_end else len(self._candidates))
        # A payment that settles the invoices above it is a record like them.
        is_record = place not in self._bare and len(self._described) > 1
        if chance < SURE and not is_record:
            return True
        self.doubts += [place] * (is_end or chance < (SURE if is_record else DOUBTFUL))
        return False

    def _reconcile(self) -> None:
        """Let the table's largest total decide which of the rows without a label are subtotals."""
        if not (self.stated and self._figures.size and len(self._rows) <= STATEMENT_ROWS):
            return
        cents = np.round(100 * max(self._figures.T, key=lambda each: np.abs(each[self.stated]).max()))
        total = max(cents[self.stated], key=abs)
        if not total or cents[~self.flags].sum() == total:
            return
        places = [place for place in np.flatnonzero(cents).tolist() if place not in self._named]
        found: tuple[int, ...] | None = () if cents[places].sum() == total else None
        if abs(cents[places].sum()) > MIN_EXCESS * abs(total):
            found = _subtotals(cents, places, total) or _subtotals(cents, places[::-1], total)
        if found is not None:
            self.flags[:] = False
            self.flags[[*self._named, *found]] = True

    def _sums_all_others(self, place: int) -> bool:
        """Say whether most of a row's figures are the sums of all other rows, which may each be rounded."""
        own, others = self._figures[place], self._figures[~self.flags].sum(axis=0) - self._figures[place]
        return bool(2 * np.isclose(others, own, rtol=0.002)[own != 0].sum() >= np.count_nonzero(own) > 0)

    def _is_statistic(self, start: int, place: int, function: str) -> bool:
        """Tell whether most of a row's figures are this function of the data since `start`, allowing for rounding."""
        above, fits = start + np.flatnonzero(~(self._is_heading[start:place] | self.flags[start:place])), []
        if len(above) < 2:
            return False
        for column in self._columns:
            if column.type == "number" and not np.isnan(shown := column.numbers[place]):
                decimals = min(len(np.format_float_positional(shown).partition(".")[2]), 6)
                fits.append(abs(column.addends.iloc[above].agg(function) - shown) <= 0.51 * 10**-decimals)
        return 2 * sum(fits) >= len(fits) > 0

    def _parents(self) -> np.ndarray:
        """Return the parent row of each row that begins with `of which` or `其中`, and -1 for other rows."""
        parents = np.full(len(self._rows), -1)
        for place in sorted(self._matching(labels.PART.match).keys() - {0}):
            above = self._labels.get(place - 1, "")
            if parents[place - 1] >= 0:
                parents[place] = parents[place - 1]
            elif not (self._is_heading[place - 1] or labels.names_total(above) or labels.WHOLE.fullmatch(above)):
                parents[place] = place - 1
        return parents

    @cached_property
    def _first(self) -> int:
        return int(self._is_heading.argmin())

    @cached_property
    def _figures(self) -> np.ndarray:
        """The numbers that a total may sum, by row and column."""
        numeric = [each for each in self._columns if each.type == "number"]
        summed = [each for each in numeric if each.unit != "%"] or numeric
        figures = np.zeros((len(self._rows), len(summed)))
        for at, column in enumerate(summed):
            figures[:, at] = column.addends.fillna(0)
        figures[self._is_heading | (self.parents >= 0)] = 0
        return figures

    @cached_property
    def _candidates(self) -> set[int]:
        """The rows whose figures are worth testing."""
        if len(self._rows) <= STATEMENT_ROWS:
            return set(np.flatnonzero(~self._is_heading).tolist())
        ends = {self._first, self._last} if len(self._described) <= 1 and self._last >= 0 else set()
        return ends | (self._bare if 3 * len(self._bare) < len(self._rows) else self._bare & {self._last})

    @cached_property
    def _bare(self) -> set[int]:
        """The rows that lack half of the words that describe a record."""
        blanks = np.zeros(len(self._rows), int)
        for column in self._described:
            blanks += np.fromiter((not row[column.index] for row in self._rows), bool, len(self._rows))
        return set(np.flatnonzero((2 * blanks >= max(len(self._described), 1)) & ~self._is_heading).tolist())

    @cached_property
    def _described(self) -> list[Column]:
        """The columns of words or dates that most rows fill."""
        sampled = len(self._rows[:: len(self._rows) // TYPE_SAMPLE + 1])
        return [each for each in self._columns if each.type != "number" and 2 * len(each.sample) > sampled]

    def _matching(self, test: Callable[[str], object]) -> dict[int, str]:
        """Return each row whose first cells have a label that passes, with the label."""
        found: dict[int, str] = {}
        for index, texts in enumerate(self._words):
            if passing := set(filter(test, texts)):
                found = {place: row[index] for place, row in enumerate(self._rows) if row[index] in passing} | found
        return {place: label for place, label in found.items() if not self._is_heading[place]}

    @cached_property
    def _words(self) -> list[list[str]]:
        """The distinct short cells that have a letter, in each of the first columns."""
        columns = (set(map(itemgetter(each.index), self._rows)) for each in self._columns[:LABEL_COLUMNS])
        return [[cell for cell in filter(_HAS_LETTER.search, texts) if len(cell) < 100] for texts in columns]


def _subtotals(cents: np.ndarray, places: Sequence[int], total: float) -> tuple[int, ...] | None:
    """Return the subtotals whose removal makes the other rows add up to `total`. At least one must sum several rows."""
    readings: list[tuple[tuple[float, ...], tuple[int, ...], int]] = [((0,), (), 0)]  # running sums, subtotals, groups
    for place in places:
        longer = []
        for sums, found, groups in readings:
            if (start := sums[-1] - cents[place]) in sums:
                longer.append((sums, (*found, place), groups + (start != sums[-2])))
            longer.append(((*sums, sums[-1] + cents[place]), found, groups))
        readings = sorted(longer, key=lambda each: (-each[2], -len(each[1])))[:MAX_READINGS]
    return next((found for sums, found, groups in readings if groups and sums[-1] == total), None)
