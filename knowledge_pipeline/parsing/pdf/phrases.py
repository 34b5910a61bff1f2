"""Joins the words of a line into phrases, and decides where a space stands between them."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.characters import IS_UNSPACED
from knowledge_pipeline.parsing.pdf.direction import logical
from knowledge_pipeline.parsing.pdf.geometry import level, mirrored, union
from knowledge_pipeline.parsing.pdf.words import WORD_GAP, Word

# In ems.
UNSPACED_GAP = 0.7  # justified Chinese spreads its characters this far
SPREAD_GAP = 2.2  # and a title of two characters this far
LINE_GAP = 0.8  # more than a space, less than a gutter
SUPERSCRIPTS = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
WIDE_PUNCTUATION = "，。、；：（）《》—"
DINGBAT = re.compile("[\ufffd\ue000-\uf8ff]")  # alone at the start of a line, it is a bullet
ENDS_IN_A_NUMBER = re.compile(r"\d[.,]?$")


class Phrase(NamedTuple):
    """Neighbouring words of one line, left to right."""

    rect: Rect
    words: Sequence[Word]

    @property
    def text(self) -> str:
        return spelled(self.words)


def phrase_of(words: Sequence[Word]) -> Phrase:
    return Phrase(words[0].rect if len(words) == 1 else union([word.rect for word in words]), words)


def phrases_as_drawn(words: Iterable[Word]) -> list[Phrase]:
    """Join words that follow each other both in the file and on the page. No such phrase crosses a gutter."""
    groups: list[list[Word]] = []
    last = None
    for word in words:
        if last and -word.size < word.rect[0] - last.rect[2] < LINE_GAP * word.size and _on_one_line(last, word):
            groups[-1].append(word)
        else:
            groups.append([word])
        last = word
    return [phrase_of(group) for group in groups]


def _on_one_line(a: Word, b: Word) -> bool:
    return a.rect[3] == b.rect[3] or (level(a.rect, b.rect) and a.size < 2.2 * b.size)


def spelled(words: Sequence[Word]) -> str:
    """Return the text of a line whose words are given from left to right."""
    if words[0].mirrored:
        words = [word._replace(rect=mirrored(word.rect), mirrored=False) for word in reversed(words)]
    parts = ["•" if len(words) > 1 and not words[0].face.math and DINGBAT.fullmatch(words[0].text) else words[0].text]
    spread = not all(word.text.isascii() for word in words) and _is_spread(words)
    for before, word in pairwise(words):
        if _space_between(before, word, spread):
            parts.append(" " + word.text)
        elif word.size < 0.85 * before.size and word.rect[3] < before.rect[3] - 0.25 * before.size:
            # An exponent or a footnote mark must not become another digit of the number.
            parts.append(word.text.translate(SUPERSCRIPTS) if ENDS_IN_A_NUMBER.search(before.text) else word.text)
        else:
            parts.append(word.text)
    text = "".join(parts)
    return text if text.isascii() else logical(text)


def _is_spread(words: Sequence[Word]) -> bool:
    """Whether most characters of a line stand apart, as in a letter-spaced title or justified Chinese."""
    lone = [(a, b) for a, b in pairwise(words) if len(a.text) == len(b.text) == 1 and IS_UNSPACED.match(a.text)]
    apart = sum(b.rect[0] - a.rect[2] > WORD_GAP * b.size for a, b in lone)
    return apart > 0 and 3 * apart >= sum(len(IS_UNSPACED.findall(word.text)) for word in words)


def _space_between(before: Word, word: Word, spread: bool) -> bool:
    gap = (word.rect[0] - before.rect[2]) / max(word.size, before.size)
    if word.text[0] in WIDE_PUNCTUATION or before.text[-1] in WIDE_PUNCTUATION:
        return gap > (WORD_GAP if word.after_space and not spread else UNSPACED_GAP)
    if word.text[0] > "\u2e7f" and IS_UNSPACED.match(word.text) and IS_UNSPACED.match(before.text[-1]):
        return gap > (SPREAD_GAP if spread else WORD_GAP if word.after_space else UNSPACED_GAP / 3)
    # Kerning may take up most of the space between a bold `Label:` and its text.
    return gap > (WORD_GAP / 3 if before.text[-1] in ":;," and word.text[0].isalpha() else WORD_GAP) or word.after_space
