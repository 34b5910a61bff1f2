"""Orders the editions of one document, and says which of them a question means."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from knowledge_pipeline.analysis.dates import Period
from knowledge_pipeline.editions.dating import Dating
from knowledge_pipeline.editions.intent import Intent


@dataclass(frozen=True, slots=True)
class Edition:
    """A searchable document. `replaces` and `amends` are names, from its tags.

    A message `is_brief` if it adds next to nothing to its thread, as "Thanks!" does.
    """

    name_id: int
    name: str
    dating: Dating
    replaces: tuple[str, ...] = ()
    amends: tuple[str, ...] = ()
    is_brief: bool = False


def is_later(first: Edition, second: Edition) -> bool:
    """Say whether `first` follows `second`, by the surest evidence that both have. Copies have no order."""
    if second.name in first.replaces or first.name in second.replaces:
        return second.name in first.replaces
    one, other = first.dating, second.dating
    if one.time and other.time:
        return one.time > other.time
    are_apart = bool(one.date and other.date and not _overlap(one.date, other.date))
    are_stated = are_apart and "properties" not in (one.date_from, other.date_from)
    if one.version and other.version and one.version != other.version and not are_stated:
        return one.version > other.version
    return bool(are_apart and one.date and other.date and one.date > other.date)


def latest(editions: Sequence[Edition]) -> list[Edition]:
    """Return the latest edition, with its copies and any editions that cannot be ordered against it."""
    replaced = {name for each in editions for name in each.replaces}
    left = [each for each in editions if each.name not in replaced] or list(editions)
    ordered = sorted(left, key=chronological, reverse=True)
    last = next(iter(ordered), None)
    for each in ordered:
        last = each if last and is_later(each, last) else last
    return [each for each in ordered if last and (each is last or not is_later(last, each))]


def chronological(edition: Edition) -> tuple[object, ...]:
    """Return a sort key for lists of editions. `is_later` is the exact comparison."""
    dating = edition.dating
    day = dating.date.start if dating.date else date.min
    return day, dating.time.timestamp() if dating.time else 0, dating.version


@dataclass(frozen=True)
class Series:
    """The editions of one document that a caller may see, on the day `today`."""

    editions: Sequence[Edition]
    today: date

    @cached_property
    def in_force(self) -> list[Edition]:
        """The latest edition that is not a draft, upcoming or withdrawn. If there is none, the nearest to that."""
        telling = [each for each in self._effective if not (each.is_brief or each.dating.is_withdrawn)]
        return latest(telling or self._effective or self._final or self.editions)

    @property
    def by_standing(self) -> list[Edition]:
        """All editions, the latest first. Drafts and upcoming editions come last."""
        return sorted(self.editions, key=lambda each: (each in self._effective, chronological(each)), reverse=True)

    @property
    def is_ordered(self) -> bool:
        """Whether some edition is preferred to another. Copies of one text are no series worth listing."""
        return len(self.in_force) < len(self.editions)

    @property
    def is_of_reports(self) -> bool:
        return any(each.dating.is_report for each in self.editions)

    def status(self, edition: Edition) -> str:
        if edition.dating.is_draft:
            return "draft"
        return "upcoming" if edition not in self._effective else "superseded" if self.successor(edition) else "current"

    def successor(self, edition: Edition) -> Edition | None:
        """Return the edition in force, if it has taken this one's place."""
        if edition in self.in_force:
            return None
        is_replaced = edition.dating.is_withdrawn or any(edition.name in each.replaces for each in self._effective)
        same_date = [each for each in self.editions if each.dating.date == edition.dating.date]
        if edition.dating.is_minutes and not is_replaced and len(same_date) < len(self.editions):
            return Series(same_date, self.today).successor(edition)  # a later meeting does not undo an earlier one
        is_final = not self.in_force[0].dating.is_draft or edition.dating.is_draft
        return next((each for each in self.in_force if is_final and (is_replaced or is_later(each, edition))), None)

    def years_among(self, numbers: set[int]) -> tuple[Period, ...]:
        """Return the numbers that are the year of some edition. Only then is `2021` in `Acme 2021 staff` a time."""
        own = (period for each in self.editions for period in (each.dating.date, *each.dating.labels) if period)
        return tuple(Period.of_months(year, 1, 12) for year in sorted(numbers & {each.start.year for each in own}))

    def meant(self, intent: Intent) -> list[Edition]:
        """Return the editions that a question asks for outright, the latest first. It may ask for none."""
        drafts = [each for each in self.editions if each.dating.is_draft]
        pool = drafts if intent.wants_draft and drafts else self._final or list(self.editions)
        named = [each for each in self.editions if intent.version and each.dating.version == intent.version]
        named += [each for period in intent.periods for each in _of_period(pool, period)]
        if intent.is_across:
            meant = self._across(named, len(intent.periods)) + (latest(drafts) if intent.wants_draft else [])
        elif named or intent.periods:
            meant = named
        elif intent.wants_draft and drafts:
            meant = latest(drafts)
        elif intent.is_previous:
            meant = self._before(self.in_force)
        elif intent.is_next:
            meant = [each for each in self._final if each not in self._effective] or latest(drafts)
        else:
            meant = self.in_force if intent.is_latest else []
        return sorted({each.name_id: each for each in meant}.values(), key=chronological, reverse=True)

    def _across(self, named: list[Edition], periods: int) -> list[Edition]:
        """Return all editions between two named ones, or one named edition with its predecessor and the current one."""
        if not named:
            return [] if periods else self._effective or list(self.editions)
        if len({chronological(each) for each in named}) == 1 and periods <= 1:
            return named + (self._before(named) if named[0] in self.in_force else self._before(named) + self.in_force)
        first, last = min(named, key=chronological), max(named, key=chronological)
        return named + [each for each in self._final if is_later(each, first) and is_later(last, each)]

    def _before(self, editions: Sequence[Edition]) -> list[Edition]:
        return latest([each for each in self._effective if is_later(editions[0], each)])

    @cached_property
    def _final(self) -> list[Edition]:
        return [each for each in self.editions if not each.dating.is_draft]

    @cached_property
    def _effective(self) -> list[Edition]:
        return [each for each in self._final if not (each.dating.date and each.dating.date.start > self.today)]


def _of_period(editions: Sequence[Edition], period: Period) -> list[Edition]:
    """Return the editions for a period. A report goes by its label or date, and a rule applies until the next one."""

    def within(periods: Iterable[Period | None]) -> bool:
        return any(each and period.start <= each.start and each.end <= period.end for each in periods)

    called = [each for each in editions if period in each.dating.labels]
    called = called or [each for each in editions if within(each.dating.labels)]
    if dated := called or [each for each in editions if within([each.dating.date])]:
        return dated
    if any(each.dating.is_report for each in editions):
        return [each for each in editions if any(_overlap(label, period) for label in each.dating.labels)]
    return latest([each for each in editions if each.dating.date and each.dating.date.start < period.end])


def _overlap(first: Period, second: Period) -> bool:
    return first.start < second.end and second.start < first.end
