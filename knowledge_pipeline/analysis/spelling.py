"""Folds the different spellings of a word, number, quantity or date into one, for chunks and queries alike.

`fold` rewrites text where one spelling can safely replace another. `values` finds the dates, numbers and quantities
in folded text, and names each by terms that do not depend on how it was written.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from anyascii import anyascii

_HAN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003347f]+")
_ACCENTED_LATIN = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff]+")
_UNSEARCHED = re.compile(r"[\u00ad\u200b-\u200d\u2060\ufeff]|(?<=\w)['’](?:s|d|m|t|ll|re|ve)(?![a-z])", re.IGNORECASE)
_DOTTED_ABBREVIATION = re.compile(r"(?<![A-Za-z\d.])[A-Za-z](?:\.[A-Za-z])+(?![A-Za-z\d_])")
# 1,234,567 and 12,34,567, and the same with the apostrophe or the thin spaces that some countries use.
_GROUPED_NUMBER = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d\d){0,4}(?:[,'’\u2009\u202f]\d{3})+(?!,?\d)")

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ONES = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
DIGITS = {
    **{word: number for number, word in enumerate([*_ONES.split(), "seventeen", "eighteen", "nineteen"])},
    **{word: 10 * number for number, word in enumerate(_TENS.split(), 2)},
    **{character: number for number, character in enumerate("零一二三四五六七八九")},
    "〇": 0,
    "两": 2,
}
SCALES = {
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
    "bn": 10**9,
    "十": 10,
    "百": 100,
    "千": 10**3,
    "万": 10**4,
    "亿": 10**8,
}
# Each unit's symbol, and then its other names. An English name may end in "s".
_UNIT_NAMES = """
    % percent per-cent pct; mm millimetre millimeter 毫米; cm centimetre centimeter 厘米; m metre meter 米;
    km kilometre kilometer 公里 千米; ft foot feet 英尺; mi mile 英里; mg milligram 毫克; g gram 克;
    kg kilogram kilo 公斤 千克; t tonne ton 吨; lb pound 磅; oz ounce 盎司; ml millilitre milliliter 毫升;
    l litre liter 升; ms millisecond 毫秒; sec second 秒; min minute 分钟; h hr hour 小时; w watt 瓦;
    kw kilowatt 千瓦; v volt 伏; hz hertz 赫兹; kb kilobyte; mb megabyte; gb gigabyte; tb terabyte
"""
UNITS = {name.replace("-", " "): names.split()[0] for names in _UNIT_NAMES.split(";") for name in names.split()}


def _any_of(words: Mapping[str, object], latin: bool) -> str:
    return "|".join(sorted((re.escape(word) for word in words if word.isascii() == latin), key=len, reverse=True))


_MONTH = r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
_MONTH = rf"(?P<month>{_MONTH}|nov(?:ember)?|dec(?:ember)?)(?![a-z])\.?"
_YEAR, _DAY = r"(?P<year>[12]\d{3})(?!\d)", r"(?P<day>[0-3]?\d)(?!\d)(?:st|nd|rd|th)?"
_HAN_SMALL = "[一二三四五六七八九十]{1,3}"
_HAN_YEAR = r"(?P<year>[12]\d{3}|[一二][〇零一二三四五六七八九]{3})\s?年\s?"
_DATES = [
    re.compile(rf"(?<![a-z\d]){pattern}" if spaced else rf"(?<!\d){pattern}", re.IGNORECASE)
    for spaced, pattern in (
        (False, rf"{_YEAR}(?P<mark>[-/.])(?P<month>[01]?\d)(?P=mark){_DAY}"),
        (False, r"(?P<year>(?:19|20)\d\d)(?P<month>[01]\d)(?P<day>[0-3]\d)(?!\d)"),
        (False, rf"(?P<day>[0-3]?\d)(?P<mark>[-/.])(?P<either>[0-3]?\d)(?P=mark){_YEAR}"),
        (False, rf"{_YEAR}[-/](?P<month>[01]\d)(?![-/]?\d)"),
        (False, rf"(?:{_HAN_YEAR})?(?P<month>[01]?\d|{_HAN_SMALL})\s?月(?:\s?(?P<day>\d\d?|{_HAN_SMALL})\s?[日号])?"),
        (True, rf"{_DAY}(?: of |[ -]){_MONTH}(?:(?:, ?|[ -]){_YEAR})?"),
        (True, rf"{_MONTH}(?: {_DAY})?(?:(?:, ?| ){_YEAR})?"),
    )
]
_PERIODS = {
    term: re.compile(pattern, re.IGNORECASE)
    for term, pattern in {
        "q1": r"\b(?:(?:first|1st)[ -]quarter|1q)(?![a-z])|第?[一1]季度",
        "q2": r"\b(?:(?:second|2nd)[ -]quarter|2q)(?![a-z])|第?[二2]季度",
        "q3": r"\b(?:(?:third|3rd)[ -]quarter|3q)(?![a-z])|第?[三3]季度",
        "q4": r"\b(?:(?:fourth|4th)[ -]quarter|4q)(?![a-z])|第?[四4]季度",
        "h1": r"\b(?:first|1st)[ -]half\b|上半年",
        "h2": r"\b(?:second|2nd)[ -]half\b|下半年",
    }.items()
}
_FIGURES = r"\d{1,18}(?:\.\d{1,18})?"
_WORD = f"(?:{_any_of(DIGITS | SCALES, True)})"
# A number in figures or words, and the unit after it. 千 in 千克 and 千米 belongs to the unit.
_NUMBER = re.compile(
    rf"""
    (?P<percent>百分之)?
    (?:
        (?<![\d.])(?P<grouped>[1-9]\d{{0,2}}(?:(?:\ \d{{3}}){{1,5}}|(?:\.\d{{3}}){{2,5}}))(?![.,]?\d)
      | (?<![\d.])(?P<figures>{_FIGURES})(?!\.?\d)
        (?P<scale>\ ?(?:(?:{_any_of(SCALES, True)})s?(?![a-z])|[百千]?[万亿]+))?
      | (?<![a-z])(?P<words>(?:{_any_of(DIGITS, True)})(?:(?:[ -]|(?<=d)\ and\ ){_WORD}){{0,12}})(?![a-z])
      | (?P<han>[〇零一二两三四五六七八九十](?:[〇零一二两三四五六七八九十百万亿]|千(?![克米瓦])){{0,20}})
    )
    (?:[ -]?(?P<unit>%|(?:{_any_of(UNITS, True)})(?=s?(?![a-z\d]))|{_any_of(UNITS, False)})s?)?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NUMBER_PART = re.compile(f"{_FIGURES}|{_WORD}|{_any_of(DIGITS | SCALES, False)}")
_COUNTED = re.compile("[年天周岁条章节款项次人名倍级期页号季]")  # after these, a lone Chinese numeral is a number


@dataclass(frozen=True, slots=True)
class Value:
    """A date, number or quantity at `text[start:end]`. `terms` name it, each with its weight in a query."""

    start: int
    end: int
    terms: Mapping[str, float]


def fold(text: str) -> str:
    """Rewrite `發票` as `发票`, `œ` as `oe`, `H.V.A.C.` as `HVAC.` and `18,600` as `18600`."""
    # Numbers go first: normalizing turns a thin space into a plain one, and a Chinese list's comma into ",".
    text = _GROUPED_NUMBER.sub(lambda found: "".join(filter(str.isdigit, found[0])), text)
    text = _UNSEARCHED.sub("", unicodedata.normalize("NFKC", text))
    if not text.isascii():
        text = _HAN.sub(lambda found: _simplifier()(found[0]), text)
        text = _ACCENTED_LATIN.sub(lambda found: anyascii(found[0]), text)
    return _DOTTED_ABBREVIATION.sub(lambda found: found[0].replace(".", "").upper(), text)


def values(text: str) -> list[Value]:
    """Return the dates in folded text, and the numbers and quantities that have more than one usual spelling."""
    found: list[Value] = []
    taken: set[int] = set()
    for value in (*_dates(text), *_numbers(text)):
        if taken.isdisjoint(span := range(value.start, value.end)):
            taken.update(span)
            found.append(value)
    return sorted(found, key=lambda value: value.start)


def number_of(text: str) -> Decimal:
    """Read `2.5 million`, `twenty-five`, `一百零五` or `二〇二四`."""
    parts = _NUMBER_PART.findall(text.lower())
    if len(parts) > 2 and all(len(part) == 1 and part in DIGITS for part in parts):
        return Decimal("".join(str(DIGITS[part]) for part in parts))
    groups: list[Decimal] = []
    for part in parts:
        if part not in SCALES:
            groups.append(Decimal(DIGITS.get(part, part)))
            continue
        scaled = Decimal(0)  # a scale multiplies everything before it that is smaller than itself
        while groups and (groups[-1] < SCALES[part] or not scaled):
            scaled += groups.pop()
        groups.append((scaled or Decimal(1)) * SCALES[part])
    return sum(groups, Decimal(0))


def _dates(text: str) -> Iterator[Value]:
    for term, pattern in _PERIODS.items():
        yield from (Value(match.start(), match.end(), {term: 0.75}) for match in pattern.finditer(text))
    for pattern in _DATES:
        for match in pattern.finditer(text):
            found = match.groupdict()
            year, day, either = (int(number_of(found.get(part) or "0")) for part in ("year", "day", "either"))
            name = (found.get("month") or "").lower()[:3]
            month = MONTHS.index(name) + 1 if name in MONTHS else int(number_of(name))
            readings = [(either, day), (day, either)] if either else [(month, day)]  # 4/7/2031 is read both ways
            terms = {term: weight for reading in readings for term, weight in _date_terms(year, *reading)}
            if terms:
                yield Value(match.start(), match.end(), terms)


def _date_terms(year: int, month: int, day: int) -> Iterator[tuple[str, float]]:
    if not (1 <= month <= 12 and day <= 31 and (year or day)):
        return
    if year:
        yield str(year), 0.5
        yield f"date {year}-{month}", 0.25 if day else 1.0
    if day:
        yield f"date -{month}-{day}", 0.25 if year else 1.0
    if year and day:
        yield f"date {year}-{month}-{day}", 1.0


def _numbers(text: str) -> Iterator[Value]:
    for match in _NUMBER.finditer(text):
        unit = "%" if match["percent"] else UNITS.get((match["unit"] or "").lower())
        written = match["figures"] or match["words"] or match["han"] or re.sub(r"\D", "", match["grouped"])
        if match["figures"] and not (unit or match["scale"] or ("." in written and written.endswith("0"))):
            continue
        if match["han"] and len(written) == 1 and not (unit or _COUNTED.match(text, match.end())):
            continue
        number = f"{number_of(written + (match['scale'] or '')).normalize():f}"
        yield Value(match.start(), match.end(), {number: 0.75, number + unit: 0.75} if unit else {number: 0.75})


@cache
def _simplifier() -> Callable[[str], str]:
    import opencc

    convert: Callable[[str], str] = opencc.OpenCC("t2s").convert
    return convert
