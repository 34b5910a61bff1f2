"""A step of the ranking: moves the passages of the edition that a question means before those of the others.

It only reorders a series within itself. No passage rises above the best of its series, and none is taken out.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.analysis.subject import YEAR
from knowledge_pipeline.editions.catalog import edition_of, series_of
from knowledge_pipeline.editions.intent import Intent, intent_of
from knowledge_pipeline.editions.likeness import overlap
from knowledge_pipeline.editions.series import Series
from knowledge_pipeline.store.catalog.editions import SeriesMember

Numbers = NDArray[np.float64]

# The units are those of the ranking model, in which 1 makes a passage e times as likely to answer.
NOT_MEANT = 4.0  # the penalty if the question asks for another edition, or if that one has the same passage
NOT_IN_FORCE = 1.0  # the penalty if no other edition has the passage, so that it may well be the answer
STEP = 0.01  # keeps the order of passages that are given the same score
SAME_PASSAGE = 0.6  # two passages are the same if they share this much of the shorter one's words
LEAST_RELEVANCE = 0.2  # a passage in force needs this share of an older one's relevance to replace it
COMPARED = 10  # this many of the older editions' best passages are matched with their counterparts
ENOUGH = 8  # an edition with fewer candidates is searched by itself
SERIES_SEARCHED, EDITIONS_SEARCHED = 2, 10  # each costs one or two more queries


class Passage(NamedTuple):
    """A candidate. Copies of a text have one `digest`. `lacks` are the query's names and periods that it lacks."""

    name_id: int
    content: str
    digest: Hashable
    held: float  # the share of the query
    relevance: float
    answers: bool
    lacks: frozenset[str]


Passages = Mapping[int, Passage]  # by their rows among the candidates


@dataclass(frozen=True, slots=True)
class Choice:
    """The editions of one series that a question means. Both lists have the latest first and drafts last.

    `names` is set if the question names the `wanted` editions; otherwise they are those in force. `each` is set if it
    asks for a passage from each of them.
    """

    members: tuple[int, ...]
    wanted: tuple[int, ...]
    names: bool
    each: bool
    is_of_reports: bool


class Editions:
    """The editions around one search's candidates, as far as its caller may read them.

    A search meets many series and shows few, so each is ordered only when it is asked for.
    """

    def __init__(self, query: str, today: date) -> None:
        self._query, self._today = query, today
        self._members, self._groups = dict[int, SeriesMember](), defaultdict[int, list[SeriesMember]](list)
        self._choices: dict[int, Choice | None] = {}
        self._amended_by: dict[int, list[str]] = defaultdict(list)
        self.amendments: list[tuple[int, int]] = []  # each amendment, and the document that it amends

    def add(self, members: Sequence[SeriesMember]) -> None:
        """Add the editions that were found in one library."""
        by_name = {member.name: member for member in members}
        for member in members:
            self._members[member.name_id] = member
            self._groups[member.series].append(member)
            for old in filter(None, map(by_name.get, member.links["amends"])):
                self._amended_by[old.name_id].append(member.name)
                self.amendments += [(member.name_id, old.name_id)] * (member.passes and old.passes)

    def choices(self, names: Iterable[int]) -> list[Choice]:
        """Return the choices in the series of these documents."""
        numbers = dict.fromkeys(self._members[name].series for name in names if name in self._members)
        self._choices |= {number: self._choose(number) for number in numbers if number not in self._choices}
        return [choice for number in numbers if (choice := self._choices[number])]

    def first(self, names: Iterable[int], count: int) -> list[int]:
        """Return one document from each of the first `count` series. A document without editions counts as a series."""
        by_series = {member.series if (member := self._members.get(name)) else -name: name for name in names}
        return list(by_series.values())[:count]

    def is_named(self, name_id: int) -> bool:
        """Say whether the question names this edition, by its time or otherwise."""
        return any(choice.names and name_id in choice.wanted for choice in self.choices([name_id]))

    def to_search(self, found: Sequence[int], leading: Collection[int]) -> list[Sequence[int]]:
        """Return groups of documents to search further. `found` are all candidates' documents, `leading` the best.

        Many editions can crowd the wanted one out of the candidates, and an amendment may share few words with a query.
        """
        counts, groups, likely = Counter(found), list[Sequence[int]](), self.choices(sorted(leading))
        for choice in sorted(likely, key=lambda each: -sum(counts[name] for name in each.members))[:SERIES_SEARCHED]:
            enough = min(ENOUGH, max(counts[name] for name in choice.members))
            short = [name for name in choice.wanted[:EDITIONS_SEARCHED] if counts[name] < enough]
            groups += [[name] for name in short] if choice.each else [short]
        absent = [name for pair in self.amendments if any(map(counts.get, pair)) for name in pair if not counts[name]]
        return [group for group in (*groups, *([name] for name in absent[:EDITIONS_SEARCHED])) if group]

    def superseded_by(self, name_id: int) -> str | None:
        member = self._members.get(name_id)
        successor = member and (series := self._series(member.series)) and series.successor(edition_of(member))
        return successor.name if successor else None

    def amended_by(self, name_id: int) -> tuple[str, ...]:
        return tuple(sorted(self._amended_by.get(name_id, ())))

    @cached_property
    def _intent(self) -> Intent:
        return intent_of(self._query, self._today)

    def _series(self, number: int) -> Series | None:
        return series_of(self._groups[number], self._today).get(number)

    def _choose(self, number: int) -> Choice | None:
        """Choose among the editions of a series that pass the filter."""
        if (whole := self._series(number)) is None:
            return None
        series = Series([each for each in whole.editions if self._members[each.name_id].passes], self._today)
        if len(series.editions) < 2 or not series.is_ordered:
            return None
        years = whole.years_among(set(map(int, YEAR.findall(self._query))))
        intent = self._intent if self._intent.periods else replace(self._intent, periods=years)
        meant = series.meant(intent)
        # If no report is of the period that the question names, the latest one is not preferred either.
        if not (wanted := meant or ([] if intent.periods and series.is_of_reports else series.in_force)):
            return None
        members, chosen = (tuple(each.name_id for each in editions) for editions in (series.by_standing, wanted))
        is_named = bool(meant) and not series.editions[0].dating.time
        return Choice(members, chosen, is_named, intent.is_across, series.is_of_reports)


def edition_boosts(passages: Passages, scores: Numbers, choices: Iterable[Choice], unit: float) -> Numbers:
    """Return what to add to each passage's score."""
    boosts, rows_of = np.zeros(len(scores)), defaultdict(list)
    for row in sorted(passages, key=lambda row: -scores[row]):
        rows_of[passages[row].name_id].append(row)
    for choice in choices:
        wanted = sorted((row for name in choice.wanted for row in rows_of[name]), key=lambda row: -scores[row])
        unwanted = [name for name in choice.members if name not in choice.wanted]
        others = sorted((row for name in unwanted for row in rows_of[name]), key=lambda row: -scores[row])
        boosts[others] = -(NOT_MEANT if choice.names and wanted else NOT_IN_FORCE) * unit
        if not wanted:
            continue
        best = scores[[*wanted, *others]].max()
        if choice.each:
            for place, row in enumerate(_first_of_each(passages, [rows_of[name] for name in choice.wanted])):
                boosts[row] = best + STEP * unit * (len(choice.wanted) - place) - scores[row]
        elif choice.names:
            boosts[wanted] = best - scores[wanted[0]]
        else:
            left = others[:COMPARED]
            for name, rows in ((None, wanted), *((name, rows_of[name]) for name in unwanted[:COMPARED])):
                left = [row for row in left if passages[row].name_id != name]
                for row, counterpart in _counterparts(passages, left, rows, is_in_force=name is None).items():
                    lifted = scores[row] - scores[counterpart] - (0 if name is None else NOT_IN_FORCE * unit)
                    boosts[counterpart], boosts[row] = max(boosts[counterpart], lifted), -NOT_MEANT * unit
                    left.remove(row)
    return boosts


def amendment_boosts(passages: Passages, scores: Numbers, pairs: Iterable[tuple[int, int]], unit: float) -> Numbers:
    """Put the best passages of an amendment and of the text that it amends side by side.

    The amendment is first if its passage `answers`.
    """
    boosts, best = np.zeros(len(scores)), dict[int, int]()
    for row in sorted(passages, key=lambda row: -scores[row]):
        best.setdefault(passages[row].name_id, row)
    for new, old in ((best[new], best[old]) for new, old in pairs if new in best and old in best):
        top = max(scores[new], scores[old])
        first, second = (new, old) if passages[new].answers or scores[new] > scores[old] else (old, new)
        boosts[first] = max(boosts[first], top + STEP * unit - scores[first])
        boosts[second] = max(boosts[second], top - scores[second])
    return boosts


def _first_of_each(passages: Passages, rows_by_edition: Iterable[Sequence[int]]) -> Iterable[int]:
    """Yield each edition's best passage that is no copy of one before, since copies are shown once."""
    shown: set[Hashable] = set()
    for rows in rows_by_edition:
        for row in (row for row in rows if passages[row].digest not in shown):
            shown.add(passages[row].digest)
            yield row
            break


def _counterparts(passages: Passages, rows: Sequence[int], later: Sequence[int], is_in_force: bool) -> dict[int, int]:
    """Pair each of these passages with the most similar one of a later edition, if any is similar enough.

    The edition in force may have been rewritten. If it has an answer in new words, that is paired with all the rest.
    """
    pairs = {}
    for row in rows if later else ():
        share, found = max((overlap(passages[row].content, passages[each].content), -each) for each in later)
        if share >= SAME_PASSAGE:
            pairs[row] = -found
    kept = {same for row, same in pairs.items() if 2 * len(passages[row].content) >= len(passages[same].content)}
    if rewritten := [each for each in later if is_in_force and passages[each].answers and each not in kept]:
        pairs = dict.fromkeys(rows, rewritten[0]) | pairs
    return {row: other for row, other in pairs.items() if not _has_more(passages[row], passages[other])}


def _has_more(passage: Passage, other: Passage) -> bool:
    """Say whether an older passage has a name or sentence of the question that its counterpart lacks."""
    says_less = other.held <= passage.held / 2 and other.relevance < LEAST_RELEVANCE * passage.relevance
    return says_less or passage.lacks < other.lacks
