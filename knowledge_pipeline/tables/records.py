"""Defines a query on a table, and the parts of its answer. The fields' names are the JSON keys."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import groupby, islice

from knowledge_pipeline.errors import UsageError

Cell = str | int | float | None

FUNCTIONS = ("sum", "mean", "min", "max")
DEFAULT_ROWS = 50
MAX_ROWS = 10_000
MAX_ITEMS = 50  # this bounds each list of a query
MAX_RANGES = 12


@dataclass(frozen=True, kw_only=True)
class TableQuery:
    """A query. Its lists name columns, except `where`, whose conditions must all hold. `-NAME` sorts descending."""

    where: Sequence[str] = ()
    group_by: Sequence[str] = ()
    count: bool = False
    sum: Sequence[str] = ()
    mean: Sequence[str] = ()
    min: Sequence[str] = ()
    max: Sequence[str] = ()
    columns: Sequence[str] = ()
    sort: Sequence[str] = ()
    offset: int = 0
    limit: int = DEFAULT_ROWS

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self) if each.default == ()):
            given = getattr(self, name) or ()
            items = (given,) if isinstance(given, str) else given
            if (
                not isinstance(items, Sequence)
                or len(items) > MAX_ITEMS
                or not all(type(each) is str for each in items)
            ):
                raise UsageError(f"{name} takes a text, or a list of at most {MAX_ITEMS}")
            object.__setattr__(self, name, tuple(items))
        if not (1 <= self.limit <= MAX_ROWS and self.offset >= 0):
            raise UsageError(f"limit must be from 1 to {MAX_ROWS:,}, and offset 0 or more")

    def functions(self) -> Iterator[tuple[str, str]]:
        """Yield each function with its column."""
        return ((function, column) for function in FUNCTIONS for column in getattr(self, function))

    @property
    def aggregates(self) -> bool:
        return bool(self.count or self.group_by or any(self.functions()))


@dataclass(frozen=True, slots=True)
class Unread:
    """The cells of a column that a query could not read as numbers or dates. `cells` has the first few, by row."""

    column: str
    count: int
    cells: dict[int, str]


@dataclass(frozen=True, slots=True)
class Extreme:
    """A row of the table that holds the value `of` a result's column, such as `max(Price)`."""

    of: str
    row: int
    cells: dict[str, str]


def row_ranges(indexes: Iterable[int]) -> str:
    """Return the row numbers of these ascending indexes, such as `1-20, 25`. A long list ends with `…`."""
    runs = groupby(enumerate(indexes), lambda pair: pair[1] - pair[0])
    named = []
    for _, run in islice(runs, MAX_RANGES + 1):
        first = last = next(run)[1] + 1
        for _, index in run:
            last = index + 1
        named.append(f"{first}" if first == last else f"{first}-{last}")
    return ", ".join(named[:MAX_RANGES] + ["…"] * (len(named) > MAX_RANGES))
