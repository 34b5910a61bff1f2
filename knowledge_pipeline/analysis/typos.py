"""Corrects the words of a query that no chunk has, by trying their near spellings against the index.

The index holds hashes of terms and no vocabulary, so the near spellings are made from the query's side.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from string import ascii_lowercase

from knowledge_pipeline.analysis.terms import stem, word_id

SHORTEST, LONGEST = 5, 24  # letters of a stem; one edit turns a shorter one into too many others: `drag`, `drug`
SHORTEST_PART = 3  # each word of a closed compound has at least this many letters
MAX_WORDS = 4  # a query with more unknown words is in another language, and not mistyped

Frequencies = Callable[[Collection[int]], Mapping[int, int]]


@dataclass(frozen=True, slots=True)
class Correction:
    """A word as it was `typed`, and the terms that stand in for it."""

    typed: str
    terms: tuple[int, ...]


Corrections = Mapping[int, Correction]  # by the term of the typed word


def corrections(unknown: Mapping[int, str], frequencies_of: Frequencies) -> Corrections:
    """Correct each unknown word to its commonest neighbour, or to the two words that it joins."""
    words = {term: word for term, word in unknown.items() if SHORTEST <= len(stem(word)) <= LONGEST}
    if not words or len(words) > MAX_WORDS:
        return {}
    neighbours = {term: [(word_id(near),) for near in sorted(set(_edits(word)))] for term, word in words.items()}
    splits = {term: [tuple(map(word_id, parts)) for parts in _splits(word)] for term, word in words.items()}
    known = frequencies_of({part for term in words for parts in neighbours[term] + splits[term] for part in parts})

    def frequency(parts: tuple[int, ...]) -> int:
        return min(known.get(part, 0) for part in parts)

    def present(choices: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
        return [parts for parts in choices if frequency(parts)]

    found = {term: present(neighbours[term]) or present(splits[term]) for term in words}
    return {term: Correction(words[term], max(choices, key=frequency)) for term, choices in found.items() if choices}


def _edits(word: str) -> Iterator[str]:
    """Give each word that is one dropped, swapped, changed or added letter away. People rarely miss the first one."""
    for position in range(1, len(word) + 1):
        head, tail = word[:position], word[position:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail[1:]
            yield head + letter + tail


def _splits(word: str) -> Iterator[tuple[str, str]]:
    return ((word[:cut], word[cut:]) for cut in range(SHORTEST_PART, len(word) - SHORTEST_PART + 1))
