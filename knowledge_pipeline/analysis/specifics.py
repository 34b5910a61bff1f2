"""Finds a query's specifics: its names, numbers and periods. A passage about other ones does not answer it."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from enum import Enum, auto
from itertools import pairwise

from knowledge_pipeline.analysis.chinese_names import chinese_names
from knowledge_pipeline.analysis.dates import PARTS_OF_YEAR, mentions_in, periods_in
from knowledge_pipeline.analysis.spelling import values
from knowledge_pipeline.analysis.stop_words import REQUEST_WORDS, STOP_WORDS
from knowledge_pipeline.analysis.terms import has_unspaced, term_counts, term_id, word_id

_WORD = re.compile(r"(?<![A-Za-z\d_])[A-Za-z]{2,}(?![A-Za-z\d_])")
_SENTENCE = re.compile(r"(?:[^.!?:\n。]|\.(?!\s))+")
_NUMBER = re.compile(r"(?P<letters>(?<![A-Za-z])[A-Za-z]{1,4})?(?P<figures>\d+(?:\.\d+)*)")
_PERIOD = re.compile(r"(?i)(?:(?:(?:\b[fc]y ?)?(?<!\d)(?:19|20)\d\d|(?<![a-z])(?:q[1-4]|h[12]))(?!\d)[ _-]?)+")
_SHORT_YEAR = re.compile(r"(?i)(?<!\d)\d\d$|^[fc]y$")
_POSSESSIVE = re.compile(r"(?!Let|Here|Today|Last|Next)[A-Z][a-z]+['’]s\b")
_FULL_NAME = re.compile(r"\b(?=([A-Z][a-z]+) ([A-Z][a-z]+)\b)")
_NAMED_CELL = re.compile(r"\| ([A-Z][a-z]+)(?= \|.*\d)")  # only a row with figures, which skips the header
LIKE_BESIDE_A_NAME, LIKE_ALONE = 0.45, 0.75  # the share of letters that two similar names have in common
SAME_WORD = 0.88  # from this share on, two spellings are one word, such as `authorized` and `Authorised`
EARLIER_YEAR = 0.3
_HAN = "\u4e00-\u9fff"
_COMPANY = re.compile(rf"(?<![{_HAN}])[{_HAN}]{{4,16}}?(?=股份|有限|集团|公司)")
_SUFFIX = re.compile(r"(?<=..)(?:[省市县区镇]|公司|集团)$")


class Kind(Enum):
    NAME = auto()
    CHINESE_NAME = auto()  # guessed by a dictionary
    ABBREVIATION = auto()  # in capitals, so either a name or a short form of ordinary words
    NUMBER = auto()  # also a date or a period


@dataclass(frozen=True, slots=True)
class Specific:
    """A name, number or period of a query. A text contains it if it has any of the `terms`."""

    text: str
    kind: Kind
    terms: frozenset[int]

    @property
    def is_proper_name(self) -> bool:
        """Whether it is surely a name. Three or four capitals are just as often a technical term."""
        return self.kind is not Kind.NUMBER and not re.fullmatch("[A-Z]{3,4}s?", self.text)


def specifics_in(query: str, typed: str = "") -> list[Specific]:
    """Return the specifics of a folded query, in its order. `typed` shows whether its first word is a name's `'s`."""
    names = _latin_names(f"of {query}" if _POSSESSIVE.match(typed) else query)
    found = [_with_full_year(each, query) for each in (*names, *_chinese_names(query), *_numbers(query))]
    return sorted(dict.fromkeys(found), key=lambda each: query.find(each.text))


def rivalled_names(query: str, text: str) -> Iterator[Specific]:
    """Find the query's words that are names without a capital, because the text has a similar name in their place.

    Examples are `tim okafor` against `Tom Okafor`, `australia` against a table's cell `Austria`, and `远航汽车` against
    `远帆汽车有限公司`.
    """
    words = [word for word in _WORD.findall(query.lower()) if word not in STOP_WORDS]
    names, cells = _FULL_NAME.findall(text), set(_NAMED_CELL.findall(text))
    rivals = {
        typed[own]
        for typed in pairwise(words)
        for name in names
        for own in (0, 1)
        if name[1 - own].lower() == typed[1 - own] and _is_like(typed[own], name[own], LIKE_BESIDE_A_NAME)
    }
    rivals |= {word for word in words for cell in cells if len(word) > 4 and _is_like(word, cell, LIKE_ALONE)}
    yield from (Specific(word, Kind.NAME, frozenset([word_id(word)])) for word in words if word in rivals)
    for company in _COMPANY.findall(text) if not query.isascii() else ():
        for first, second, *rest in zip(company, company[1:], company[2:], company[3:], strict=False):
            for typed in re.findall(f"{first}(?![{second}的])[{_HAN}](?={''.join(rest)})", query):
                yield Specific(typed, Kind.NAME, frozenset([term_id(typed)]))


def _is_like(word: str, name: str, least: float) -> bool:
    is_other = word[0] == name[0].lower() and word_id(word) != word_id(name)
    is_alike = len(word) == len(name) or word[:3] == name[:3].lower()
    return is_other and is_alike and least <= SequenceMatcher(None, word, name.lower()).ratio() < SAME_WORD


def period_terms(query: str) -> dict[int, float]:
    """Return the terms of the years, quarters and dates in a folded query, each with its weight in choosing a document.

    The terms of a spelling, such as `FY` or `March`, weigh nothing. A report also gives the figures of earlier years,
    so the latest year weighs most.
    """
    dated = [value for value in values(query) if not all(term[0].isdigit() for term in value.terms)]
    mentions = mentions_in(query)
    spans = [(value.start, value.end) for value in dated] + [mention[:2] for mention in mentions]
    written = [query[start:end] for start, end in spans] + _PERIOD.findall(query)
    spelled = {term: 0.0 for text in written for term in term_counts(text)}
    parts = [part for part in PARTS_OF_YEAR if term_id(part) in spelled]
    years = sorted({*re.findall(r"(?:19|20)\d\d", " ".join(written)), *(str(m.period.start.year) for m in mentions)})
    weights = {term: weight for value in dated for term, weight in value.terms.items()}
    weights |= dict.fromkeys(years, EARLIER_YEAR) | dict.fromkeys([*years[-1:], *parts], 1.0)
    return spelled | {term_id(term): weight for term, weight in weights.items()}


def asks_for_a_year(query: str, periods: Mapping[int, float]) -> bool:
    """Say whether a folded query names a year, and no part of one. `periods` are its `period_terms`."""
    years = {term_id(str(period.start.year)) for period in periods_in(query)}
    return bool(years) and years >= {term for term, weight in periods.items() if weight}


def spelling_in(text: str, term: int) -> str:
    """Return a word of the text that has this term, preferring lower case, or "" if there is none."""
    return max((word for word in _WORD.findall(text) if word_id(word) == term), default="")


def is_name_in(text: str, word: str) -> bool:
    return any(name[0] == word for name in _capitalised(text))


def spells_out(text: str, abbreviation: str) -> bool:
    """Say whether the text has words with these initials, as `paid time off` has those of `PTO`."""
    between = r"[a-z]+[\s,-]+(?:(?:of|and|the|for|&)\s+){0,2}"
    return bool(re.search(r"\b" + between.join(abbreviation), text, re.IGNORECASE))


def _with_full_year(specific: Specific, query: str) -> Specific:
    """Let `2023` stand for the year of `FY23` or `Q2'23`."""
    mentions = mentions_in(query) if _SHORT_YEAR.search(specific.text) else []
    years = (each.period.start.year for each in mentions if specific.text in query[each.start : each.end])
    short = (term_id(str(year)) for year in years if str(year) not in query)
    return replace(specific, terms=specific.terms.union(short))


def _capitalised(text: str) -> Iterator[re.Match[str]]:
    """Find the words that have a capital for another reason than that they begin a sentence or stand in a title."""
    for sentence in _SENTENCE.finditer(text):
        words = list(_WORD.finditer(text, *sentence.span()))
        names = [word for word in words if word[0][0].isupper() and word[0].lower() not in STOP_WORDS]
        if names and all(word[0][0].isupper() for word in words) and len(names) < len(words) - 1:
            continue  # "What Is The Fee" marks no word
        if names and names[0][0].istitle() and not any(map(str.isalpha, text[sentence.start() : names[0].start()])):
            goes_on = names[1:] and text[names[0].end() : names[1].start()] == " "  # as in "Erik Hansen salary"
            goes_on = goes_on or has_unspaced(sentence[0])  # Chinese gives its first word no capital
            names = names if goes_on and names[0][0].lower() not in REQUEST_WORDS else names[1:]
        yield from names


def _latin_names(query: str) -> Iterator[Specific]:
    for word in _capitalised(query):
        if re.match(r"[-/]\d", query[word.end() :]):
            continue  # `INV-4471` is matched by its number
        kind = Kind.ABBREVIATION if word[0].removesuffix("s").isupper() else Kind.NAME
        before, after = query[: word.start()].split()[-1:], query[word.end() :].split()[:1]
        spellings = [word[0], *(each + word[0] for each in before), *(word[0] + each.strip("?.,") for each in after)]
        yield Specific(word[0], kind, frozenset(map(word_id, spellings)))


def _chinese_names(query: str) -> Iterator[Specific]:
    """Yield a specific for each pair of a name's characters, so that a match does not depend on segmentation."""
    for name in chinese_names(query):
        for pair in pairwise(_SUFFIX.sub("", name)):
            yield Specific(name, Kind.CHINESE_NAME, frozenset([term_id("".join(pair))]))


def _numbers(query: str) -> Iterator[Specific]:
    """Yield the query's numbers and dates. Numbers in words, such as `one`, are seldom what it is about."""
    end = 0
    for value in values(query):
        yield from _plain_numbers(query[end : value.start])
        written, end = query[value.start : value.end], value.end
        if dates := [term for term in value.terms if term.startswith("date ")]:
            # A text may give the year once, far from the day or the month.
            days = [term_id(term) for term in dates if term.startswith("date -")]
            month = map(word_id, _WORD.findall(written) or re.findall(r"(\d+)\s?月", written))
            years = ([term_id(term)] for term in value.terms if term.isdigit())
            for terms in (days or [*map(term_id, dates), *month], *years):
                yield Specific(written, Kind.NUMBER, frozenset(terms))
        elif re.search(r"\d", written) or not next(iter(value.terms))[0].isdigit():
            figures = (number["figures"] for number in _NUMBER.finditer(written))
            yield Specific(written, Kind.NUMBER, frozenset(map(term_id, [*value.terms, *figures])))
    yield from _plain_numbers(query[end:])


def _plain_numbers(text: str) -> Iterator[Specific]:
    """Yield numbers and codes. A short code needs its letters (`B12`), and a long one does not (`INV4471`)."""
    for number in _NUMBER.finditer(text):
        is_short_code = number["letters"] and len(number["figures"]) < len("2018")
        yield Specific(number[0], Kind.NUMBER, frozenset([word_id(number[0] if is_short_code else number["figures"])]))
