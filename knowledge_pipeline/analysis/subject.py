"""Reads a document's subject and year from its opening, so that search does not depend on the file's name."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from knowledge_pipeline.analysis.chinese_names import chinese_names
from knowledge_pipeline.analysis.spelling import fold
from knowledge_pipeline.analysis.stop_words import STOP_WORDS
from knowledge_pipeline.analysis.terms import UNSPACED_RUN, term_counts, term_id, word_id

OPENING_CHARACTERS = 1_500  # about a title page
SAMPLE_CHARACTERS = 200_000  # names and years are counted in this much of a long document
CAPITALS_PER_LOWER = 4  # a word is a name if it has a capital at least this many times as often as not
SHORTENED_NAMES = 5
YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")

_TABLE_ROW = re.compile(r"^\|.*\n", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z\d]+")
_CAPITALISED_RUN = re.compile(r"\b[A-Z][A-Za-z]+(?:[ -](?:(?:&|and|of) )?[A-Z][A-Za-z]+){1,3}")
_PART = re.compile(r"&|[A-Z]?[a-z]+|[A-Z](?=[A-Z]*[a-z])|[A-Z]+")


@dataclass(frozen=True, slots=True)
class Subject:
    """`names` are the terms of the opening's names and numbers, and of the short forms of its main names.

    `year` has the term of the document's own year, if it states one.
    """

    names: set[int]
    year: set[int]


def subject_of(texts: Iterable[str]) -> Subject:
    """Read the subject from the texts of a document's chunks. The rows of a table are records, and name no subject."""
    sample = ""
    for text in texts:
        sample += f"{text}\n"
        if len(sample) > SAMPLE_CHARACTERS:
            break
    opening = fold(_TABLE_ROW.sub("", sample)[:OPENING_CHARACTERS])
    mentions = Counter(YEAR.findall(sample))
    years = sorted(YEAR.findall(opening), key=lambda year: -mentions[year])
    return Subject(_name_terms(opening, sample), set(map(term_id, years[:1])))


def _name_terms(opening: str, text: str) -> set[int]:
    spellings = Counter(_WORD.findall(text))
    common = {
        word_id(word)
        for word in map(str.lower, _WORD.findall(opening))
        if word.isalpha() and CAPITALS_PER_LOWER * spellings[word] > spellings[word.title()] + spellings[word.upper()]
    }
    names = term_counts(" ".join([UNSPACED_RUN.sub("\n", opening), *chinese_names(opening)])).keys() - common
    return names | {word_id(form) for name in _main_names(opening, text.lower()) for form in _short_forms(name)}


def _main_names(opening: str, text: str) -> list[list[str]]:
    """Return the parts of the opening's most repeated names. `Acme Steel Ltd` is also known as `Acme Steel`."""
    runs = (run.split(" ") for run in _CAPITALISED_RUN.findall(opening))
    names = {" ".join(run[:stop]) for run in runs for stop in range(1, len(run) + 1)}
    parts = {name: _PART.findall(name.replace(" and ", " & ")) for name in sorted(names)}
    whole = [name for name, its in parts.items() if its[1:] and its[-1].lower() not in {"&", *STOP_WORDS}]
    return [parts[name] for name in sorted(whole, key=lambda name: -text.count(name.lower()))[:SHORTENED_NAMES]]


def _short_forms(parts: Sequence[str]) -> Iterator[str]:
    """Give `JJ` and `JnJ` for `Johnson & Johnson`, `BofA` for `Bank of America`, and `AmEx` for `American Express`."""
    words = [part for part in parts if part not in ("&", "of")]
    yield "".join(word[0] for word in words)
    yield "".join({"&": "n", "of": "of"}.get(part, part[0]) for part in parts)
    if len(words) == 2:
        yield from (words[0][:stop] + words[1][:2] for stop in (2, 3))
