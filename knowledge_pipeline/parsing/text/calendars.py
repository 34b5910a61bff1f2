"""Parses iCalendar files, with icalendar. Each event or task is a section, which begins with its time and place."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

from knowledge_pipeline.document import PARTIAL, Block, BlockKind, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import normalize_text, one_line
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.embedded import Embedded, without_headings
from knowledge_pipeline.parsing.errors import corrupt
from knowledge_pipeline.parsing.html import read_html
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.plain import text_blocks

FOLD = re.compile(rb"\r?\n[ \t]")
TRAILING_SPACE = re.compile(r"(?<![ \t])[ \t]++(?=\r?\n[^ \t])")
UNITS = {"DAILY": "day", "WEEKLY": "week", "MONTHLY": "month", "YEARLY": "year", "HOURLY": "hour"}
DAYS = {day[:2].upper(): day for day in ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")}
PLACES = {"1": "the first ", "2": "the second ", "3": "the third ", "4": "the fourth ", "-1": "the last "}
BROKEN = Note(PARTIAL, "a line of the calendar is not valid, and was left out")


@dataclass(frozen=True, slots=True)
class Event:
    """An event or a task. `facts` maps labels such as `When` and `Where` to their text."""

    title: str = ""
    facts: Mapping[str, str] = field(default_factory=dict)
    description: str = ""

    def summary(self) -> Block:
        lines = (f"{label}: {one_line(text)}" for label, text in self.facts.items() if one_line(text))
        return Block(BlockKind.PARAGRAPH, "\n".join(lines))

    def blocks(self) -> list[Block]:
        heading = Block(BlockKind.HEADING, one_line(self.title) or "Event", 1)
        return [heading, self.summary(), *without_headings(text_blocks(self.description))]


def parse_calendar(request: ParseRequest) -> ParsedDocument:
    # Some programs fold a line in the middle of a character.
    data = request.path.read_bytes()
    events = events_of(decode(data if b"\0" in data else FOLD.sub(b"", data), request.encoding), request.embedded)
    blocks = tuple(block for event in events for block in event.blocks())
    return ParsedDocument((Page(1, blocks),))


def events_of(text: str, embedded: Embedded) -> list[Event]:
    from icalendar import Calendar, use_zoneinfo

    use_zoneinfo()  # this clears the cached zones, since Outlook reuses their names
    try:
        # The library would take a one-line string for a file's path, so it is given bytes.
        calendars = Calendar.from_ical(
            TRAILING_SPACE.sub("", normalize_text(text)).strip().encode(errors="replace"), multiple=True
        )
    except ValueError as error:
        raise corrupt("is corrupt, or not an iCalendar file") from error
    if not calendars:
        raise corrupt("is cut short, or not an iCalendar file")
    events = []
    for calendar in calendars:
        for entry in calendar.walk(select=lambda each: each.name in ("VEVENT", "VTODO", "VJOURNAL")):
            if any(name is None or name in ("DTSTART", "DTEND", "RRULE") for name, _ in entry.errors):
                embedded.note(BROKEN)
            events.append(_event(entry, str(calendar.get("method", "")).upper(), embedded))
    return events


def time_span(start: date | None, end: date | None = None) -> str:
    """Format a span of time. For whole days, `end` is the day after the last."""
    if start is None:
        return ""
    if not isinstance(start, datetime):
        last = end - timedelta(days=1) if end and not isinstance(end, datetime) else start
        return f"{start} to {last}" if last > start else str(start)
    if not isinstance(end, datetime) or end == start:
        return f"{start:%Y-%m-%d %H:%M} {_zone(start)}".strip()
    own_zone = f" {_zone(start)}" * (_zone(start) != _zone(end))
    until = f"{end:%H:%M}" if end.date() == start.date() else f"{end:%Y-%m-%d %H:%M}"
    return f"{start:%Y-%m-%d %H:%M}{own_zone} to {until} {_zone(end)}".strip()


def _zone(moment: datetime) -> str:
    offset = f"{moment:%z}"
    return offset and ("UTC" if offset == "+0000" else f"UTC{offset[:3]}:{offset[3:5]}")


def _event(entry: Any, method: str, embedded: Embedded) -> Event:
    start, end, length = (next(_values(entry, name), None) for name in ("dtstart", "dtend", "duration"))
    status = "CANCELLED" if method == "CANCEL" else _text(entry, "status").upper()
    facts = {
        "Status": "" if status == "CONFIRMED" else status.lower().replace("-", " "),
        "When": time_span(start, end or (start + length if start and isinstance(length, timedelta) else None)),
        "In place of": ", ".join(map(time_span, _values(entry, "recurrence-id"))),
        "Due": ", ".join(map(time_span, _values(entry, "due"))),
        "Repeats": "; ".join(_repeats(rule) for rule in _all(entry, "rrule") if isinstance(rule, Mapping)),
        "Also on": ", ".join(map(time_span, _values(entry, "rdate"))),
        "Not on": ", ".join(map(time_span, _values(entry, "exdate"))),
        "Where": _text(entry, "location"),
        "Organizer": ", ".join(map(_person, _all(entry, "organizer"))),
        "Attendees": ", ".join(map(_person, _all(entry, "attendee"))),
        "Link": _text(entry, "url"),
    }
    description = "\n\n".join(filter(None, (_text(entry, "description"), _text(entry, "comment"))))
    if re.search(r"(?i)<(?:br|/p|/a|/b|/li)\b[^<>]*>", description):  # Google Calendar keeps HTML there
        page = read_html(description.replace("\n", "<br>"), embedded)
        description = "\n\n".join(block.content for block in page.blocks)
    return Event(_text(entry, "summary"), facts, description)


def _all(entry: Any, name: str) -> list[Any]:
    found = entry.get(name, [])
    return found if isinstance(found, list) else [found]


def _text(entry: Any, name: str) -> str:
    return "\n".join(map(str, _all(entry, name)))


def _values(entry: Any, name: str) -> Iterator[Any]:
    """Yield a property's dates or lengths of time. The library raises an error for one that it could not read."""
    for found in _all(entry, name):
        with suppress(ValueError, AttributeError):
            for each in getattr(found, "dts", [found]):
                value = each.dt[0] if isinstance(each.dt, tuple) else each.dt  # a period
                if isinstance(value, timedelta if name == "duration" else date):
                    yield value


def _person(address: Any) -> str:
    parameters, mail = getattr(address, "params", {}), re.sub("(?i)^mailto:", "", str(address))
    name, answer = parameters.get("cn", mail), str(parameters.get("partstat", "")).lower()
    shown = mail if name == mail else f"{name} <{mail}>" if "@" in mail else str(name)
    return f"{shown} ({answer})" if answer in ("accepted", "declined", "tentative") else shown


def _repeats(rule: Mapping[str, Any]) -> str:
    def listed(name: str) -> str:
        return ", ".join(map(str, rule.get(name, [])))

    unit, interval = UNITS.get(listed("FREQ"), listed("FREQ").lower()), listed("INTERVAL") or "1"
    places = [(str(day)[:-2].lstrip("+") or listed("BYSETPOS"), str(day)[-2:]) for day in rule.get("BYDAY", [])]
    parts = {
        "every {}": unit if interval == "1" else f"{interval} {unit}s",
        "on {}": ", ".join(PLACES.get(place, place) + DAYS.get(day, day) for place, day in places),
        "on day {}": listed("BYMONTHDAY"),
        "in month {}": listed("BYMONTH"),
        "until {}": ", ".join(time_span(each) for each in rule.get("UNTIL", []) if isinstance(each, date)),
        "({} times)": listed("COUNT"),
    }
    return " ".join(form.format(text) for form, text in parts.items() if text)
