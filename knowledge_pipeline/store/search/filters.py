"""Compiles a search's filter to SQL. Every query that a search makes takes its conditions from here."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Literal, LiteralString

from psycopg import sql

from knowledge_pipeline.store.catalog.readers import Groups, as_parameter
from knowledge_pipeline.store.rows import jsonb

SCAN_CHUNK_TYPE = "scan"
UPDATED_AT = "updated_at"  # in a range, this key is not a tag but the time at which a version became searchable
DATE = "date"  # this key reads the `date` tag if that is a time, and else the document's own date
NAMING_TAGS = ("amends", "replaces")  # they may name a hidden document, so only the operator sees or tests them
MAILBOX_KEYS = ("from", "to", "cc")  # the tags in which a message lists people, as `"Lee, Ann" <ann@example.com>, …`

TextTest = Literal["equals", "contains", "starts", "ends", "filled"]
Comparison = Literal["<", "<=", "=", ">=", ">"]
TEXT_TESTS: dict[TextTest, LiteralString] = {
    "contains": "strpos(metadata ->> {key}::text, wanted) > 0",
    "starts": "starts_with(metadata ->> {key}::text, wanted)",
    "ends": "right(metadata ->> {key}::text, length(wanted)) = wanted",
    "filled": "metadata ->> {key}::text <> ''",
}
# This splits a list of mailboxes into addresses and display names. A quoted name with an @ is not an address. Under the
# C locale `lower` knows only ASCII, so `translate` lowers the other letters of the wanted values.
IN_MAILBOXES: LiteralString = r"""
    EXISTS (
        SELECT FROM regexp_matches({tag}, '"((?:\\.|[^"\\@])*)"|"(?:\\.|[^"\\])*"|([^"<>,;:]+)', 'g') AS part
        WHERE translate(lower(trim(coalesce(part[1], part[2]))), {upper}::text, {lower}::text) = ANY({wanted}::text[])
    )
"""
# A time is compared with a period, which has a start and an end.
TIME_TESTS: dict[Comparison, LiteralString] = {
    "<": "{time} < {start}",
    "<=": "{time} < {end}",
    "=": "({time} >= {start} AND {time} < {end})",
    ">=": "{time} >= {start}",
    ">": "{time} >= {end}",
}


@dataclass(frozen=True, slots=True)
class TagMatch:
    """Tests whether a tag equals, contains, starts with or ends with one of the values, or is `filled` with any text.

    A list of mailboxes equals each of its addresses and names. A time equals each of the `periods` that it lies in.
    """

    key: str
    values: tuple[str, ...]
    test: TextTest = "equals"
    is_negated: bool = False
    periods: tuple[tuple[datetime, datetime], ...] = ()


@dataclass(frozen=True, slots=True)
class Range:
    """Compares a tag with `number` if both are numbers, and otherwise with `period`. A value like `2023` sets both."""

    key: str
    comparison: Comparison
    number: Decimal | None
    period: tuple[datetime, datetime] | None
    is_negated: bool = False


Condition = TagMatch | Range


@dataclass(frozen=True)
class Filter:
    """A chunk passes if it has one of `chunk_types` as its type or kind, and its document passes.

    A document passes if it is one of `documents`, lies in one of `folders`, may be read by `groups`, and meets one
    condition from each entry of `conditions`. With `groups` or `by_shown_name`, only masked names are tested.
    """

    chunk_types: Sequence[str] = ()
    documents: Sequence[str] = ()
    conditions: Sequence[Sequence[Condition]] = ()
    folders: Sequence[str] = ()
    groups: Groups = None
    by_shown_name: bool = field(default=False, compare=False)
    only_name: str | None = None  # a real name, for internal use only
    other_than: Sequence[int] = ()  # the ids of versions to leave out

    @property
    def allows_scans(self) -> bool:
        return not self.chunk_types or SCAN_CHUNK_TYPE in self.chunk_types

    @property
    def is_restricted(self) -> bool:
        """Whether the caller is anyone but the operator."""
        return self.by_shown_name or self.groups is not None

    def on_versions(self) -> sql.Composable:
        """Return the condition for a row of `kp.documents`."""
        return sql.SQL(" AND ").join(self._compiled[0] or [sql.SQL("true")])

    def on_documents(self) -> sql.Composable:
        """Return the condition for any row of one library that has the column `name_id`."""
        if not self._compiled[0]:
            return sql.SQL("true")
        query = "name_id IN (SELECT name_id FROM kp.documents WHERE library_id = %(library_id)s AND is_current AND {})"
        return sql.SQL(query).format(self.on_versions())

    def on_chunks(self) -> sql.Composable:
        """Return the condition for a search row or a row of `kp.chunks`."""
        if not self.chunk_types:
            return self.on_documents()
        of_type = sql.SQL("{} AND (chunk_type = ANY(%(chunk_types)s) OR kind = ANY(%(chunk_types)s))")
        return of_type.format(self.on_documents())

    def parameters(self, library_id: int) -> dict[str, object]:
        """Return the values that the conditions refer to."""
        return {"library_id": library_id, "chunk_types": list(self.chunk_types), **self._compiled[1]}

    @cached_property
    def _compiled(self) -> tuple[list[sql.Composable], "_Values"]:
        values = _Values()
        return list(self._clauses(values)), values

    def _clauses(self, values: "_Values") -> Iterator[sql.Composable]:
        if self.groups is not None:
            yield sql.SQL("kp.may_read(readers, {}::text[])").format(values.add(as_parameter(self.groups)))
        columns = ["shown_name"] if self.is_restricted else ["name", "shown_name"]
        for operator, wanted in ((sql.SQL("="), self.documents), (sql.SQL("^@"), self.folders)):
            if wanted:
                test = sql.SQL("{} ANY({}::text[])").format(operator, values.add(list(wanted)))
                tests = (sql.SQL("{} {}").format(sql.Identifier(each), test) for each in columns)
                yield sql.SQL("({})").format(sql.SQL(" OR ").join(tests))
        if self.only_name is not None:
            yield sql.SQL("name = {}").format(values.add(self.only_name))
        if self.other_than:
            yield sql.SQL("id <> ALL({}::bigint[])").format(values.add(list(self.other_than)))
        for alternatives in self.conditions:
            hidden = NAMING_TAGS if self.is_restricted else ()  # to this caller, no document has these tags
            clauses = (
                sql.Literal(each.is_negated) if each.key in hidden else _clause(each, values) for each in alternatives
            )
            yield sql.SQL("({})").format(sql.SQL(" OR ").join(clauses))


class _Values(dict[str, object]):
    def add(self, value: object) -> sql.Placeholder:
        name = f"filter_{len(self)}"
        self[name] = value
        return sql.Placeholder(name)


def _clause(condition: Condition, values: _Values) -> sql.Composable:
    """Compile one condition. A document that lacks the tag fails it, and so passes its negation."""
    test = _matches(condition, values) if isinstance(condition, TagMatch) else _in_range(condition, values)
    return sql.SQL("({}) IS NOT TRUE").format(test) if condition.is_negated else test


def _matches(match: TagMatch, values: _Values) -> sql.Composable:
    if match.test == "equals":
        return sql.SQL(" OR ").join(_ways_to_equal(match, values))
    test = sql.SQL(TEXT_TESTS[match.test]).format(key=values.add(match.key))
    query = sql.SQL("EXISTS (SELECT FROM unnest({}::text[]) AS wanted WHERE {})")
    return query.format(values.add(list(match.values)), test)


def _ways_to_equal(match: TagMatch, values: _Values) -> Iterator[sql.Composable]:
    tags = [jsonb({match.key: value}) for value in match.values]
    yield sql.SQL("metadata @> ANY({}::jsonb[])").format(values.add(tags))  # the form that the GIN index serves
    tag = sql.SQL("metadata ->> {}::text").format(values.add(match.key))
    if match.key in MAILBOX_KEYS:
        wanted = [_mailbox(value) for value in match.values]
        lower = "".join({letter for letter in "".join(wanted) if len(letter.upper()) == 1 and not letter.isascii()})
        letters = {"upper": values.add(lower.upper()), "lower": values.add(lower)}
        yield sql.SQL(IN_MAILBOXES).format(tag=tag, wanted=values.add(wanted), **letters)
    if match.periods:
        starts, ends = (values.add(list(each)) for each in zip(*match.periods, strict=True))
        query = """
            EXISTS (
                SELECT FROM unnest({}::timestamp[], {}::timestamp[]) AS period(start, stop)
                WHERE {} >= start AND {} <= stop
            )
        """
        yield sql.SQL(query).format(starts, ends, *_time_span(match.key, values))


def _time_span(key: str, values: _Values) -> list[sql.Composable]:
    """Return the start and the end of the time that a key stands for. Each is null if there is none."""
    name = values.add(key)
    tagged = [sql.SQL("(tag_times -> {}::text ->> {})::timestamp").format(name, edge) for edge in (0, 1)]
    own = [sql.SQL("date_start"), sql.SQL("(dating #>> '{date,end}')::date")]
    either = [sql.SQL("coalesce({}, {})").format(*edges) for edges in zip(tagged, own, strict=True)]
    return [*(either if key == DATE else tagged)]


def _mailbox(value: str) -> str:
    """Lower-case a mailbox for comparison, reducing `Ann <ann@example.com>` to its address."""
    address = value.rpartition("<")[2].rstrip("> ")
    return (address if "@" in address else value).strip("\"' ").lower()


def _in_range(condition: Range, values: _Values) -> sql.Composable:
    is_update = condition.key == UPDATED_AT
    tag = sql.SQL("metadata ->> {}::text").format(values.add(condition.key))
    tests = []
    if condition.number is not None and not is_update:
        comparison = sql.SQL(condition.comparison)
        tests.append(sql.SQL("kp.tag_number({}) {} {}").format(tag, comparison, values.add(condition.number)))
    if condition.period:
        zones = [(each.tzinfo or UTC) if is_update else None for each in condition.period]
        start, end = (values.add(each.replace(tzinfo=zone)) for each, zone in zip(condition.period, zones, strict=True))
        time = sql.SQL("published_at") if is_update else _time_span(condition.key, values)[0]
        tests.append(sql.SQL(TIME_TESTS[condition.comparison]).format(time=time, start=start, end=end))
    if condition.key == DATE:  # as numbers, 20240301 would come after 2025
        tests.reverse()
    return sql.SQL("coalesce({})").format(sql.SQL(", ").join(tests))
