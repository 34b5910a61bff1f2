"""Words with their place and type: what an engine reads from a page, and how words join into lines."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import level, turned, union
from knowledge_pipeline.parsing.pdf.spelling import IS_UNSPACED, folded

# Distances are in ems, so that none depends on the size of the type.
WORD_GAP = 0.15  # more than kerning, less than a squeezed space
UNSPACED_GAP = 0.7  # justified Chinese spreads its characters this far
SPREAD_GAP = 2.2  # and a title of two characters this far
LINE_GAP = 0.8  # more than a space, less than a gutter
OVERPRINT = 0.2  # false bold and shadows repeat text within this distance
ASCENT, DESCENT = 0.85, 0.2  # fonts declare wild heights, so boxes are drawn from the baseline
SLANTED = 4  # the `turn` of text that runs along neither edge, such as a watermark

ACCENTS = dict(zip("¨´`ˆ˜ˇ˚¯˘˙", "\u0308\u0301\u0300\u0302\u0303\u030c\u030a\u0304\u0306\u0307", strict=True))
SUPERSCRIPTS = str.maketrans("0123456789-−", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻")
WIDE_PUNCTUATION = "，。、；：（）《》—"
DINGBAT = re.compile("[\ufffd\ue000-\uf8ff]")  # alone at the start of a line, it is a bullet
RIGHT_TO_LEFT = re.compile("[\u0590-\u06ff\ufb1d-\ufdff\ufe70-\ufefc]")
BOLD_FONT = re.compile(r"bold|black|heavy|demi|-medi|cmbx|sfbx|simhei|黑体|[-.]bd?$", re.IGNORECASE)
MONO_FONT = re.compile(r"courier|mono(?!type)|consol|menlo|monaco|cmtt|sftt|code|typewriter|nimbusmon", re.IGNORECASE)
MATH_FONT = re.compile(r"cmmi|cmsy|cmex|math|msbm|mtmi|mtsy|mt-?extra", re.IGNORECASE)


class Face(NamedTuple):
    bold: bool = False
    mono: bool = False
    math: bool = False


@lru_cache(maxsize=1024)
def face_of(font: str, bold: bool = False) -> Face:
    mono = bool(MONO_FONT.search(font)) and "unicode" not in font.lower()
    return Face(bold or bool(BOLD_FONT.search(font)), mono, bool(MATH_FONT.search(font)))


class Word(NamedTuple):
    """`rect` is on the page after `turn` clockwise quarter turns, which bring the word upright."""

    rect: Rect
    text: str
    size: float
    face: Face = Face()
    turn: int = 0
    after_space: bool = True


class Run(NamedTuple):
    """Characters of one font on one baseline, each with its left and right edge in the upright frame."""

    characters: Sequence[tuple[str, float, float]]
    baseline: float
    size: float
    face: Face
    turn: int


class Fill(NamedTuple):
    rect: Rect
    colour: object


@dataclass(frozen=True, slots=True)
class Ink:
    """What is drawn on a page. `rotation` clockwise quarter turns bring `page` to how it is shown."""

    page: Rect
    words: Sequence[Word]
    strokes: Sequence[Rect] = ()
    fills: Sequence[Fill] = ()
    rotation: int = 0


class Phrase(NamedTuple):
    """Neighbouring words of one line, left to right."""

    rect: Rect
    words: Sequence[Word]

    @property
    def text(self) -> str:
        return spelled(self.words)


def phrase_of(words: Sequence[Word]) -> Phrase:
    return Phrase(words[0].rect if len(words) == 1 else union([word.rect for word in words]), words)


def turn_of(dx: float, dy: float) -> int:
    """The turn of text that runs in this direction, with y downwards."""
    if min(abs(dx), abs(dy)) > 0.2 * max(abs(dx), abs(dy)):
        return SLANTED
    if abs(dx) >= abs(dy):
        return 0 if dx >= 0 else 2
    return 1 if dy < 0 else 3


def words_of(runs: Sequence[Run], page: Rect) -> list[Word]:
    """The words on the page in the order of drawing, each once however often it is overprinted."""
    pages = [turned(page, turn) for turn in range(SLANTED + 1)]
    words = []
    seen: set[tuple[str, int, int]] = set()
    after_space = False
    for run in map(_narrowed, runs) if any(map(_overlaps_itself, runs)) else runs:
        top, bottom, step = run.baseline - ASCENT * run.size, run.baseline + DESCENT * run.size, OVERPRINT * run.size
        left, upper, right, lower = pages[run.turn]
        row = int(top // step)
        for text, x0, x1 in _split(run):
            if not text:
                after_space = True
                continue
            column = int(x0 // step)
            if (text, column, row) not in seen and x1 > left and x0 < right and bottom > upper and top < lower:
                # A thin letter's true neighbour is as near as its copy would be.
                across = (column - 1, column, column + 1) if x1 - x0 > 2 * step else (column,)
                seen.update([(text, x, y) for x in across for y in (row - 1, row, row + 1)])
                if text := folded(text):
                    words.append(Word((x0, top, x1, bottom), text, run.size, run.face, run.turn, after_space))
                after_space = False
    return words


def _overlaps_itself(run: Run) -> bool:
    """Founder's typesetter, much used in China, declares Latin letters a whole em wide and draws no spaces."""
    first, x0, x1 = run.characters[0]
    if not (first.isascii() and x1 - x0 > 0.99 * run.size):
        return False
    return (
        sum(
            a[0].isalnum() and a[0].isascii() and 0 < b[1] - a[1] < 0.6 * (a[2] - a[1])
            for a, b in pairwise(run.characters)
        )
        > 2
    )


def _narrowed(run: Run) -> Run:
    """With the widths that Latin letters usually have, so that the gaps between words show."""
    characters = []
    for character, x0, x1 in run.characters:
        if character.isascii() and x1 - x0 > 0.99 * run.size:
            ems = 0.8 if character in "mwMW" else 0.72 if character.isupper() or not character.isalnum() else 0.56
            x0, x1 = x0 - 0.25 * run.size * (character in ".,:;"), x0 + ems * run.size
        characters.append((character, x0, x1))
    return run._replace(characters=characters)


def _split(run: Run) -> Iterator[tuple[str, float, float]]:
    """A run's words with their edges, and an empty word for each space."""
    gap = WORD_GAP * run.size
    text, left, right, last_left = "", 0.0, 0.0, 0.0
    for character, x0, x1 in run.characters:
        if character.isspace():
            if text:
                yield text, left, right
            yield "", x0, x1
            text = ""
        elif not text or x0 > right + gap or x1 < left - gap:
            if text:
                yield text, left, right
            text, left, right = character, x0, x1
        elif x0 > right - gap:
            text += character
            right = x1 if x1 > right else right
        else:
            if text[-1] in ACCENTS and unicodedata.category(character) in ("Ll", "Lu"):
                text = text[:-1] + character + ACCENTS[text[-1]]
            elif character != text[-1] or abs(x0 - last_left) > 0.3 * (x1 - x0):
                text += character
            left, right = min(left, x0), max(right, x1)
        last_left = x0
    if text:
        yield text, left, right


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
    """The text of one line's words, given left to right."""
    parts = ["•" if len(words) > 1 and not words[0].face.math and DINGBAT.fullmatch(words[0].text) else words[0].text]
    spread = not all(word.text.isascii() for word in words) and _is_spread(words)
    for before, word in pairwise(words):
        if _space_between(before, word, spread):
            parts.append(" " + word.text)
        elif word.size < 0.85 * before.size and word.rect[3] < before.rect[3] - 0.25 * before.size:
            # An exponent or a footnote mark must not become another digit of the number.
            parts.append(word.text.translate(SUPERSCRIPTS) if before.text[-1].isdigit() else word.text)
        else:
            parts.append(word.text)
    text = "".join(parts)
    if not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > len(text):
        return " ".join(reversed(text.split()))
    return text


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


def em_of(words: Iterable[Word]) -> float:
    return median(word.size for word in words)
