"""Finds where a query's terms occur in some texts, since the index stores only counts.

It looks for stems in the text as it is written. That is many times quicker than analysing the text, and misses only the
terms whose spelling was folded.
"""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

Indexes = NDArray[np.intp]
Mask = NDArray[np.bool_]

GAP, UNSPACED_GAP = 8, 2  # in letters and in Chinese characters: room for an ending and a stop word
_REST_OF_WORD = "[a-z]++,?[ -](?:(?:of|and|on|per) )?"


class Positions:
    """Searches a list of texts. Each method returns one boolean for each text."""

    def __init__(self, texts: Sequence[str]) -> None:
        lowered = [f"{text.lower()}\n" for text in texts]
        self._text, self._ends = "".join(lowered), np.cumsum([len(text) for text in lowered])
        self._starts: dict[str, Indexes] = {}

    def with_term(self, term: str) -> Mask:
        return self._texts_at(self._starts_of(term))

    def with_initials(self, letters: str) -> Mask:
        """Find the texts in which words with these initials follow each other. Two would often do so by chance."""
        first, others = letters[0].lower(), letters[1:].lower()
        pattern = f"{first}(?<![a-z]{first})" + "".join(f"{_REST_OF_WORD}{letter}" for letter in others) + "[a-z]{2}"
        starts = [found.start() for found in re.finditer(pattern, self._text)] if others[1:] else []
        return self._texts_at(np.array(starts, np.intp))

    def with_pair(self, first: str, second: str) -> Mask:
        """Find the texts in which `second` closely follows `first`, in one paragraph or table row."""
        starts, followers = self._starts_of(first), np.append(self._starts_of(second), np.inf)
        following = followers[np.searchsorted(followers, starts, "right")]
        limit = starts + len(first) + (GAP if first.isascii() else UNSPACED_GAP)
        line_ends = self._breaks[np.searchsorted(self._breaks, starts)]
        return self._texts_at(starts[following <= np.minimum(limit, line_ends)])

    @cached_property
    def _breaks(self) -> Indexes:
        """The ends of paragraphs, table rows and texts. A single line break may only wrap a sentence."""
        return np.union1d([found.start() for found in re.finditer("\n[\n|]", self._text)], self._ends - 1)

    def _starts_of(self, term: str) -> Indexes:
        if term not in self._starts:
            self._starts[term] = np.array([found.start() for found in _pattern(term).finditer(self._text)], np.intp)
        return self._starts[term]

    def _texts_at(self, places: Indexes) -> Mask:
        return np.bincount(self._ends.searchsorted(places, "right"), minlength=len(self._ends)) > 0


@lru_cache(maxsize=4_096)
def _pattern(term: str) -> re.Pattern[str]:
    """Match a stem at the start of a word, a number as a whole, and Chinese anywhere. A literal start is quickest."""
    stem = re.sub("i$", "[iy]", re.escape(term))  # the stemmer writes `company` as `compani`
    if term[0].isdigit():
        return re.compile(rf"{stem}(?<![\d.]{stem})(?!\.?\d)")
    return re.compile(rf"{stem}(?<![a-z]{stem})" + "(?![a-z])" * (len(term) < 4) if term.isascii() else stem)
