"""Finds the pages, figures, tables and clauses that a query names, and those that begin in a chunk."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from knowledge_pipeline.analysis.numerals import number_of
from knowledge_pipeline.analysis.roman import from_roman

KINDS = {
    **dict.fromkeys(("figure", "fig", "chart", "diagram", "图", "图表"), "figure"),
    **dict.fromkeys(("table", "表"), "table"),
    **dict.fromkeys(("chapter", "章"), "chapter"),
    **dict.fromkeys(("section", "§", "节"), "section"),
    **dict.fromkeys(("article", "clause", "条"), "article"),
    **dict.fromkeys(("appendix", "annex", "附录", "附件"), "appendix"),
    **{kind: kind for kind in ("exhibit", "item", "note", "schedule", "rule", "step", "listing", "algorithm")},
}
ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
LAST_PAGE = -1
MAX_PAGES = 20  # a range such as "pages 3-500" is cut to this length

_HAN = "[零一二两三四五六七八九十百千]{1,8}"
_LATIN_KIND = "|".join(sorted((kind for kind in KINDS if kind.isascii()), key=len, reverse=True))
_ORDINAL = rf"{'|'.join(ORDINALS)}|\d{{1,4}}(?:st|nd|rd|th)"
_NUMBER = r"(?:[A-Z][-.]?)?\d{1,4}(?:[-.]\d{1,3}){0,4}[A-Za-z]?(?![A-Za-z\d])"
_SPELLED = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_PART = re.compile(
    rf"""
        (?<![A-Za-z])(?P<kind>(?i:{_LATIN_KIND}))\.?
        (?:\ ?(?P<number>{_NUMBER})|\ (?P<word>[IVXL]{{1,6}}|[ivx]{{2,5}}|[A-Z]|(?i:{_SPELLED}))(?![A-Za-z\d]))
      | (?<![代发列报地试意企])(?P<han_kind>图表|图|表|附录|附件|§)\ ?(?P<han_number>{_NUMBER}|{_HAN}|[A-Z](?![A-Za-z]))
      | 第\ ?(?P<counted>\d{{1,4}}(?:\.\d{{1,3}}){{0,4}}|{_HAN})\ ?[张个幅]?(?P<counted_kind>[章节条图表])
      | (?<![A-Za-z\d])(?P<ordinal>(?i:{_ORDINAL}))\ (?P<ordinal_kind>(?i:figure|table|chart|chapter))(?![A-Za-z])
    """,
    re.VERBOSE,
)
_LINE = re.compile(r"^[\s#*|>]{0,8}(?=\S)", re.MULTILINE)
_NUMBERED_HEADING = re.compile(r"(\d{1,2}(?:\.\d{1,3}){0,4})\.? +(?=[A-Z\u4e00-\u9fff])")
_SENTENCE_GOES_ON = re.compile(r"[,)]| +[a-z(]|[中所的]|显示|规定")  # "Table 2 shows" is a mention, not a caption

_PAGE_NUMBER = rf"(?:[a-z]-)?\d{{1,6}}(?![a-z\d]|[.,]\d)|(?:[ivx]{{2,6}}|[vx]|i(?!\ [a-z])|{_SPELLED})(?![a-z\d])"
_PAGE = re.compile(
    rf"""
        (?<![a-z])(?:(?:page|slide)(?:\ (?:no\.?|number))?\ ?\#?|(?:p|pg)\.\ ?|pg\ )(?P<one>{_PAGE_NUMBER})
      | (?<![a-z])(?:pages|slides|pp\.?)\ ?(?P<many>\d{{1,6}}(?:(?:\ ?[-–,]\ ?|,?\ and\ |\ to\ )\d{{1,6}}){{0,9}})
      | (?<![a-z\d])(?P<ordinal>{_ORDINAL}|last|final)\ (?:page|slide)(?![a-z])
      | 第\ ?(?P<han>(?:\d{{1,6}}|{_HAN})(?:[-至到](?:\d{{1,6}}|{_HAN}))?)\ ?(?:页|张(?:幻灯片|PPT))
      | 幻灯片\ ?(?P<slide>\d{{1,6}})
      | (?P<last>最后一[页张]|封底|back\ cover)
      | (?P<cover>封面|(?<![a-z])(?:(?:cover|title|front)\ (?:page|slide)|front\ cover|(?:^|on\ )the\ cover)(?![a-z]))
    """,
    re.IGNORECASE | re.VERBOSE,
)


@dataclass(frozen=True, slots=True)
class Places:
    """The places that a query names, and the `rest` of the query.

    `pages` may be printed or physical numbers. `positions` are physical pages, where -1 is the last one. `parts` are
    figures, tables and clauses, such as `figure 3`.
    """

    pages: tuple[str, ...]
    positions: tuple[int, ...]
    parts: tuple[str, ...]
    rest: str


def places_asked(query: str) -> Places:
    """Return the places that a folded query names. Page numbers are removed from `rest`."""
    pages: list[str] = []
    positions: list[int] = []
    for match in _PAGE.finditer(query):
        ordinal = (match["ordinal"] or "").lower()
        if match["last"] or ordinal in ("last", "final"):
            positions.append(LAST_PAGE)
        elif match["cover"]:
            positions.append(1)
        elif one := match["one"]:
            pages.append(_arabic(one) if re.fullmatch(_SPELLED, one.lower()) else one.lower())
        else:
            pages += _listed(match["many"] or match["han"] or match["slide"] or ordinal)
    parts = tuple(dict.fromkeys(map(_part, _PART.finditer(query))))
    return Places(tuple(pages[:MAX_PAGES]), tuple(positions), parts, _PAGE.sub(" ", query))


def without_parts(query: str) -> str:
    return _PART.sub(" ", query)


def parts_in(text: str) -> Iterator[str]:
    """Name each caption, clause or numbered heading that begins a line of folded text, such as `figure 3`."""
    for line in _LINE.finditer(text):
        if match := _PART.match(text, line.end()):
            if not match["ordinal"] and not _SENTENCE_GOES_ON.match(text, match.end()):
                yield _part(match)
        elif match := _NUMBERED_HEADING.match(text, line.end()):
            yield f"section {match[1]}"


def _part(match: re.Match[str]) -> str:
    kind, number = (match["kind"], match["number"] or match["word"])
    kind = kind or match["han_kind"] or match["counted_kind"] or match["ordinal_kind"]
    number = number or match["han_number"] or match["counted"] or match["ordinal"]
    return f"{KINDS[kind.lower()]} {_arabic(number).replace('-', '.')}"


def _listed(numbers: str) -> Iterator[str]:
    """Give each page of a list such as `3, 5-7 and 9`."""
    for item in re.split(",? and |,", numbers):
        ends = [int(_arabic(end.strip())) for end in re.split("[-–至到]| to ", item)]
        yield from map(str, range(ends[0], max(ends) + 1)[:MAX_PAGES])


def _arabic(number: str) -> str:
    number = number.lower()
    if number in ORDINALS:
        return str(ORDINALS.index(number) + 1)
    if set(number) <= set("ivxl"):
        return str(from_roman(number))
    if re.fullmatch(rf"{_HAN}|{_SPELLED}|\d+(?:st|nd|rd|th)", number):
        return str(number_of(number))
    return number
