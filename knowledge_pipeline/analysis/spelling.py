"""Folds the different spellings of a word, number, quantity or date into one, for chunks and queries alike.

`fold` rewrites text where one spelling can safely replace another. `values` finds the dates, numbers and quantities
in folded text, and names each by terms that do not depend on how it was written.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from anyascii import anyascii

from knowledge_pipeline.analysis.dates import PARTS_OF_YEAR, indexed_dates
from knowledge_pipeline.analysis.numerals import DIGITS, FIGURES, NUMBER_WORD, SCALES, any_of, number_of

_HAN = re.compile("[\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003347f]+")
_ACCENTED_LATIN = re.compile("[\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u1e00-\u1eff]+")
_UNSEARCHED = re.compile(r"[\u00ad\u200b-\u200d\u2060\ufeff]|(?<=\w)['’](?:s|d|m|t|ll|re|ve)(?![a-z])", re.IGNORECASE)
_DOTTED_ABBREVIATION = re.compile(r"(?<![A-Za-z\d.])[A-Za-z](?:\.[A-Za-z])+(?![A-Za-z\d_])")
# 1,234,567 and 12,34,567, and the same with the apostrophe or the thin spaces that some countries use.
_GROUPED_NUMBER = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d\d){0,4}(?:[,'’\u2009\u202f]\d{3})+(?!,?\d)")

# Each unit's symbol, and then its other names. An English name may end in "s".
_UNIT_NAMES = """
    % percent per-cent pct; mm millimetre millimeter 毫米; cm centimetre centimeter 厘米; m metre meter 米;
    km kilometre kilometer 公里 千米; ft foot feet 英尺; mi mile 英里; mg milligram 毫克; g gram 克;
    kg kilogram kilo 公斤 千克; t tonne ton 吨; lb pound 磅; oz ounce 盎司; ml millilitre milliliter 毫升;
    l litre liter 升; ms millisecond 毫秒; sec second 秒; min minute 分钟; h hr hour 小时; w watt 瓦;
    kw kilowatt 千瓦; v volt 伏; hz hertz 赫兹; kb kilobyte; mb megabyte; gb gigabyte; tb terabyte
"""
UNITS = {name.replace("-", " "): names.split()[0] for names in _UNIT_NAMES.split(";") for name in names.split()}


_PERIODS = {term: re.compile(pattern, re.IGNORECASE) for term, pattern in PARTS_OF_YEAR.items()}
# A number in figures or words, and the unit after it. 千 in 千克 and 千米 belongs to the unit.
_NUMBER = re.compile(
    rf"""
    (?P<percent>百分之)?
    (?:
        (?<![\d.])(?P<grouped>[1-9]\d{{0,2}}(?:(?:\ \d{{3}}){{1,5}}|(?:\.\d{{3}}){{2,5}}))(?![.,]?\d)
      | (?<![\d.])(?P<figures>{FIGURES})(?!\.?\d)
        (?P<scale>\ ?(?:(?:{any_of(SCALES, True)})s?(?![a-z])|[百千]?[万亿]+))?
      | (?<![a-z])(?P<words>(?:{any_of(DIGITS, True)})(?:(?:[ -]|(?<=d)\ and\ ){NUMBER_WORD}){{0,12}})(?![a-z])
      | (?P<han>[〇零一二两三四五六七八九十](?:[〇零一二两三四五六七八九十百万亿]|千(?![克米瓦])){{0,20}})
    )
    (?:[ -]?(?P<unit>%|(?:{any_of(UNITS, True)})(?=s?(?![a-z\d]))|{any_of(UNITS, False)})s?)?
    """,
    re.IGNORECASE | re.VERBOSE,
)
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


def _dates(text: str) -> Iterator[Value]:
    for term, pattern in _PERIODS.items():
        yield from (Value(match.start(), match.end(), {term: 0.75}) for match in pattern.finditer(text))
    for match, readings in indexed_dates(text):
        if terms := {term: weight for reading in readings for term, weight in _date_terms(*reading)}:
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
