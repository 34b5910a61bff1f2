"""The one grammar of dates, in Chinese and English, for index terms, tags, filters, documents and questions.

Patterns find dates in running text, which `dateutil` cannot do. `dateutil` reads the timestamps that programs write.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from functools import cache
from typing import NamedTuple

from knowledge_pipeline.analysis.numerals import number_of

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
CENTURY_TURN = 70  # FY69 is 2069 and FY70 is 1970
LONGEST_DATE = 64

MONTH_NAME = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
)
MONTH_NAME += r"|nov(?:ember)?|dec(?:ember)?"
_MONTH = rf"(?P<month>{MONTH_NAME})(?![a-z])\.?"
_YEAR, _DAY = r"(?P<year>[12]\d{3})(?!\d)", r"(?P<day>[0-3]?\d)(?!\d)(?:st|nd|rd|th)?"
_HAN_SMALL = "[一二三四五六七八九十]{1,3}"
_HAN_YEAR = r"(?P<year>[12]\d{3}|[一二][〇零一二三四五六七八九]{3})\s?年\s?"
_NEW, _NEW_WORD = r"(?<!\d)", r"(?<![a-z\d])"
# Indexes store terms for these spellings, so a change to one needs a new version of the terms.
_INDEXED = (
    rf"{_NEW}{_YEAR}(?P<mark>[-/.])(?P<month>[01]?\d)(?P=mark){_DAY}",
    rf"{_NEW}(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)(?!\d)",
    rf"{_NEW}(?P<day>[0-3]?\d)(?P<mark>[-/.])(?P<either>[0-3]?\d)(?P=mark){_YEAR}",
    rf"{_NEW}{_YEAR}[-/](?P<month>[01]\d)(?![-/]?\d)",
    rf"{_NEW}(?:{_HAN_YEAR})?(?P<month>[01]?\d|{_HAN_SMALL})\s?月(?:\s?(?P<day>\d\d?|{_HAN_SMALL})\s?[日号])?",
    rf"{_NEW_WORD}{_DAY}(?: of |[ -]){_MONTH}(?:(?:, ?|[ -]){_YEAR})?",
    rf"{_NEW_WORD}{_MONTH}(?: {_DAY})?(?:(?:, ?| ){_YEAR})?",
)
PARTS_OF_YEAR = {
    "q1": r"\b(?:(?:first|1st)[ -]quarter|1q)(?![a-z])|第?[一1]季度",
    "q2": r"\b(?:(?:second|2nd)[ -]quarter|2q)(?![a-z])|第?[二2]季度",
    "q3": r"\b(?:(?:third|3rd)[ -]quarter|3q)(?![a-z])|第?[三3]季度",
    "q4": r"\b(?:(?:fourth|4th)[ -]quarter|4q)(?![a-z])|第?[四4]季度",
    "h1": r"\b(?:first|1st)[ -]half\b|上半年",
    "h2": r"\b(?:second|2nd)[ -]half\b|下半年",
}
_ORDINALS = {"first": 1, "second": 2, "third": 3, "fourth": 4, "half": 1, "上": 1, "下": 2, "半": 1, "中": 1}
_GAP = r"[ ,.'-]{0,3}"
_RECENT = r"(?P<year>(?:19|20)\d\d)(?!\d)"
_FISCAL = r"(?:fy|cy|(?:fiscal|financial|calendar)[ -]year|fiscal)[ '-]{0,2}"
_ANY_YEAR = r"(?P<year>(?:19|20)\d\d|\d\d)(?:[/-]\d\d(?![-/.]?\d))?(?!\d)"
_PART = (
    r"(?P<part>q[1-4]|h[12]|half[ -]year|"
    r"(?:first|second|third|fourth|[1-4](?:st|nd|rd|th))[ -](?:fiscal )?(?:quarter|half))"
)
_SPELLINGS = (
    *_INDEXED[:5],
    rf"{_NEW_WORD}{_DAY}(?: day)?(?: of)?\.?[ -]?{_MONTH}{_GAP}{_YEAR}",
    rf"(?<![a-z]){_MONTH}{_GAP}(?:{_DAY}{_GAP}|of )?{_YEAR}",
    rf"{_NEW}{_RECENT}[ -]{_MONTH}[ -]{_DAY}",
    rf"{_NEW_WORD}{_DAY}-{_MONTH}-(?P<year>\d\d)(?!\d)",
    r"(?<![\d/])(?P<day>[0-3]?\d)/(?P<either>[0-3]?\d)/(?P<year>\d\d)(?![\d/])",
    rf"(?<![\d/.-])(?P<month>[01]\d)[/.]{_RECENT}",
    r"(?<![\d.])(?P<year>20[0-3]\d)\.?(?P<month>[01]\d)(?!\.?\d)",
    rf"{_NEW_WORD}{_PART}(?: of| in)?(?: the)?{_GAP}"
    rf"(?:{_FISCAL}|(?<=')|(?<=[qh]\d-)(?=[1-4]\d(?![-/.]?\d))|(?=\d{{4}})){_ANY_YEAR}",
    r"(?<![a-z\d])(?P<part>[1-4]q|[12]h)[ '-]?(?:fy)?(?P<year>(?:19|20)?\d\d)(?!\d)",
    rf"(?:(?<![a-z]){_FISCAL}|{_NEW}(?=\d{{4}})){_ANY_YEAR}年?{_GAP}{_PART}(?![a-z\d])",
    rf"{_NEW}(?P<year>\d{{4}}|[一二][〇零一二三四五六七八九]{{3}}) ?财?年度?的? ?"
    r"(?:第? ?(?P<part>[一二三四1-4] ?财?季|[上下]?半年|中(?=期|报))度?)?",
    rf"(?<![a-z]){_FISCAL}{_ANY_YEAR}",
)
# A year that stands alone, or a pair such as 2023/24. It is neither an amount nor a part of a longer number or code.
_LONE_YEAR = r"""
    (?<![\d$€£¥#])(?<!\b[a-z]-)(?:(?<![a-z])|(?<=[a-z]{4}))(?<!\d[.,])(?:(?<!\d[-/])|(?<=(?:19|20)\d\d[-/]))
    (?P<year>19[5-9]\d|20[0-4]\d)(?:[-/](?P<next>\d\d)(?!\d))?(?![a-z\d%]|[.,]\d|[-/](?!(?:19|20)\d\d\b)\d)
"""
_NUMBERED = re.compile(
    r"(?:\b(?:room|suite|unit|no|nr|number|invoice|order|ticket|case|item|part|model|form|page|line|port|code|error|"
    r"flight|ext|extension|box|iso|iec|rfc|id|sku|po|inv|windows|office|excel|server|usd|eur|gbp|rmb|cny)[ .:#-]{0,3}"
    r"|[$€£¥] |[第号]|房间|代码|端口|发票|订单)$",
    re.IGNORECASE,
)
_COUNTING = re.compile(
    r"[ -]?(?:(?:euro|dollar|pound|yuan|usd|eur|gbp|rmb|cny|hour|day|word|unit|item|piece|mile|metre|meter|km|kg|mm|"
    r"ml|mg|"
    r"[kmg]b|rpm|psi|watt|volt|bit|byte|point|calorie|token|character|share|square|million|"
    r"billion)s?\b(?! [a-z]*report)|"
    r"(?:people|employees|users|customers|pages|rows|times|feet)\b|[元块个人名件台次米克吨字号室条页万亿]|[美欧]元|"
    r"公[里斤]|小时)",
    re.IGNORECASE,
)
_HAS_YEAR = re.compile(r"[12]\d{3}|[一二][〇零九]|(?:[qhylr'][ '-]{0,2}|[a-z]\d?-|\d/)\d\d", re.IGNORECASE)
_FORM = re.compile(r"(?<!\d)(?:10-?[kq]|[68]-?k|20-?f)\b", re.IGNORECASE)  # `2018-10K` is a filing, not October 2018
# The replacements keep every offset. File names have `_` for a space or a hyphen, and typists have ○ for 〇.
_PLAIN = str.maketrans("０１２３４５６７８９／．－_–‑’\xa0\u3000\n\t○號財", "0123456789/.----'    〇号财")
_YEAR_FIRST = re.compile(rf"{_YEAR}(?:[-/.年](?P<month>\d\d?)(?:[-/.月](?P<day>\d\d?))?)?[年月日]?", re.ASCII)
_CLOCK = re.compile(r"[T ](\d\d?:\d\d(?::\d\d)?)")


@dataclass(frozen=True, slots=True, order=True)
class Period:
    """A year, a half, a quarter, a month or a day. `end` is the first day after it."""

    start: date
    end: date

    @classmethod
    def of_day(cls, day: date) -> "Period":
        return cls(day, day + timedelta(days=1))

    @classmethod
    def of_months(cls, year: int, month: int = 1, count: int = 12) -> "Period":
        """Return `count` months from `month`, which may lie outside the year: month 0 is the December before."""
        start, end = (date(year + (each - 1) // 12, (each - 1) % 12 + 1, 1) for each in (month, month + count))
        return cls(start, end)

    @property
    def months(self) -> int:
        """Its length in months, which is 0 for a day."""
        return round((self.end - self.start).days / 30.5)

    def holds(self, other: "Period") -> bool:
        return self.start <= other.start and other.end <= self.end

    def __str__(self) -> str:
        year, month = self.start.year, self.start.month
        forms = {12: f"{year}", 6: f"{year}-H{month // 6 + 1}", 3: f"{year}-Q{month // 3 + 1}", 1: f"{year}-{month:02}"}
        return forms.get(self.months, self.start.isoformat())


class Mention(NamedTuple):
    """A period that is written at `text[start:end]`."""

    start: int
    end: int
    period: Period


def today() -> date:
    return datetime.now().astimezone().date()


def mentions_in(text: str) -> list[Mention]:
    """Return the periods that the text names with their year, in order. A fiscal year counts as the calendar's."""
    if not _HAS_YEAR.search(text := text.translate(_PLAIN)):
        return []
    text = _FORM.sub(lambda form: " " * len(form[0]), text)
    matches = [match for pattern in _compiled(_SPELLINGS) for match in pattern.finditer(text) if match["year"]]
    for match in re.finditer(_LONE_YEAR, text, re.IGNORECASE | re.VERBOSE):
        start, end = match.span()
        if not (_NUMBERED.search(text, max(0, start - 12), start) or _COUNTING.match(text, end)):
            matches.append(match)
    found: list[Mention] = []
    for match in sorted(matches, key=lambda match: (match.start(), -match.end())):
        if (not found or found[-1].end <= match.start()) and (period := _period(match)):
            found.append(Mention(match.start(), match.end(), period))
    return found


def periods_in(text: str) -> list[Period]:
    """Return each period that the text names, once, in order."""
    return list(dict.fromkeys(mention.period for mention in mentions_in(text)))


def without_dates(text: str, filler: str = " ") -> str:
    """Return the text with `filler` in the place of each period."""
    edges = [0, *(edge for mention in mentions_in(text) for edge in mention[:2]), len(text)]
    return filler.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def period_of(text: str) -> Period | None:
    """Read a text that is one period and nothing else. A timestamp gives its day, as it is written."""
    if len(text := text.strip()) > LONGEST_DATE:
        return None
    if moment := moment_of(text):
        return Period.of_day(moment.date())
    # With nothing around them, 1850 is a year and 2024.3 a month.
    if (found := _YEAR_FIRST.fullmatch(text)) and (period := _period(found)):
        return period
    whole = [each.period for each in mentions_in(text) if (each.start, each.end) == (0, len(text))]
    return whole[0] if whole else None


def moment_of(text: str) -> datetime | None:
    """Read a day with a time of day, such as `2025-03-01T09:30+01:00` or `Sat, 1 Mar 2025 9:30 pm`."""
    if len(text) > LONGEST_DATE or not text.strip():
        return None
    if re.match(r"[12]\d{3}-?\d\d-?\d\d[T ]\d", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    days = [each for each in mentions_in(text) if not each.period.months] if _CLOCK.search(text) else []
    if len(days) != 1:
        return None
    from dateutil import parser

    start, end, day = days[0]
    clock = _CLOCK.match(text, end)
    for rest in (text[end:], *(clock.groups() if clock else ())):  # words after the time may be passed over
        with suppress(ValueError, OverflowError):
            # A zone's name, such as CST, may stand for several zones, so only an offset counts.
            moment: datetime = parser.parse(f"{text[:start]} {day} {rest}", tzinfos=lambda _, offset: offset)
            return moment.replace(tzinfo=None if (offset := moment.utcoffset()) is None else timezone(offset))
    return None


def span_of(text: str) -> tuple[datetime, datetime] | None:
    """Return the start and end of the period or second that a text names, or None if it is ambiguous (`01/02/2024`)."""
    with suppress(OverflowError):
        if moment := moment_of(text.strip()):
            return moment.replace(microsecond=0), moment.replace(microsecond=0) + timedelta(seconds=1)
    period = period_of(text)
    if period is None or (period.months and re.search(r"\d[-/.]\d+[-/.]\d", text)):
        return None
    return datetime.combine(period.start, time()), datetime.combine(period.end, time())


def has_day_first(text: str) -> bool | None:
    """Say whether a text writes the day first, by its other dates or its currency. Return None if it does not show."""
    _, _, figures, _, _, day_and_month, month_and_day = _compiled(_INDEXED)
    pairs = [(int(found["day"]), int(found["either"])) for found in figures.finditer(text)]
    shown = {first > second for first, second in pairs if max(first, second) > len(MONTHS)}
    for is_day_first, pattern in () if shown else ((True, day_and_month), (False, month_and_day)):
        shown |= {is_day_first for found in pattern.finditer(text) if found["day"] and found["year"]}
    if not shown and re.search("[£€]", text):
        return True
    return shown.pop() if len(shown) == 1 else None


def with_year_first(text: str, is_day_first: bool | None) -> str:
    """Rewrite dates such as `01/04/2026` as `2026-04-01`. A date with dots has its day first by default."""

    def written(found: re.Match[str]) -> str:
        order = True if is_day_first is None and found["mark"] == "." else is_day_first
        day, month = (found["day"], found["either"])[:: 1 if order else -1]
        return found[0] if order is None or int(month) > len(MONTHS) else f"{found['year']}-{month:0>2}-{day:0>2}"

    return _compiled(_INDEXED)[2].sub(written, text)


def indexed_dates(text: str) -> Iterator[tuple[re.Match[str], list[tuple[int, int, int]]]]:
    """Yield the dates that index terms name, each with its readings as year, month and day. A missing part is 0."""
    return ((match, _readings(match)) for pattern in _compiled(_INDEXED) for match in pattern.finditer(text))


@cache
def _compiled(patterns: tuple[str, ...]) -> list[re.Pattern[str]]:
    return [re.compile(pattern, re.IGNORECASE) for pattern in patterns]


def _readings(match: re.Match[str]) -> list[tuple[int, int, int]]:
    found = match.groupdict()
    year, month, day, either = (_number(found.get(part) or "0") for part in ("year", "month", "day", "either"))
    return [(year, either, day), (year, day, either)] if either else [(year, month, day)]  # 4/7/2031 is read both ways


def _number(text: str) -> int:
    if text.isdecimal():
        return int(text)
    name = text.lower()[:3]
    return MONTHS.index(name) + 1 if name in MONTHS else int(number_of(text))


def _period(match: re.Match[str]) -> Period | None:
    """Return the matched period. An ambiguous date gives only its year, and an impossible one gives None."""
    found, periods = match.groupdict(), set()
    for written, month, day in _readings(match):
        year = written if written >= 100 else written + (2000 if written < CENTURY_TURN else 1900)
        with suppress(ValueError, OverflowError):
            if part := (found.get("part") or "").lower():
                length = 3 if re.search("q|季", part) else 6
                words = (number for word, number in _ORDINALS.items() if part.startswith(word))
                number = next(words, 0) or _number(part.lstrip("qh")[0])
                periods.add(Period.of_months(year, (number - 1) * length + 1, length))
            elif found.get("day"):
                periods.add(Period.of_day(date(year, month, day)))
            elif found.get("month"):
                periods.add(Period.of_months(year, date(year, month, 1).month, 1))
            elif int(found.get("next") or year + 1) % 100 == (year + 1) % 100:
                periods.add(Period.of_months(year))
    return Period.of_months(year) if len(periods) > 1 else next(iter(periods), None)
