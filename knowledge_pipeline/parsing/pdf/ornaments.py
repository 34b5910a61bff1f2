"""Keeps what stands beside or across the lines out of them: watermarks, drop capitals, readings and line numbers."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from knowledge_pipeline.parsing.pdf.geometry import centre_y, holds, level, overlap_x, rows_of, turned, union
from knowledge_pipeline.parsing.pdf.words import ASCENT, SLANTED, Word, em_of

LARGE = 1.9  # times the body type, for a watermark or a drop capital
MOST_LARGE_WORDS = 200  # more are a poster's own text
READING_SIZE = 0.65  # furigana are at most this share of the size of the characters under them
FEWEST_LINE_NUMBERS = 4
RUN_ON_SHARE = 0.25  # so many lines of prose begin in mid-sentence, and no item of a numbered list does

KANA = re.compile("[\u3040-\u30ff]+")
HAN = re.compile("[\u3400-\u9fff]")
INITIAL = re.compile('["“‘«]?[^\\W\\d_]')


def without_ornaments(words: list[Word]) -> list[Word]:
    if not words:
        return words
    em = em_of(words)
    large = [word for word in words if word.size > LARGE * em and word.turn != SLANTED and not word.face.math]
    for word in large if len(large) <= MOST_LARGE_WORDS else ():
        if INITIAL.fullmatch(word.text) and word.text.isupper():
            words = _with_initial(words, word)
        if word in words and _lies_across_text(word, words):
            words = _with_watermark_aside(words, word)
    return _without_readings(words)


def _lies_across_text(mark: Word, words: Sequence[Word]) -> bool:
    x0, top, x1, _ = mark.rect
    letters = (x0, top + 0.2 * mark.size, x1, top + ASCENT * mark.size)
    under = sum(w.turn == mark.turn and w.size < mark.size / LARGE and holds(letters, w.rect) for w in words)
    return under > 1 and any(map(str.isalpha, mark.text))


def _with_watermark_aside(words: Sequence[Word], mark: Word) -> list[Word]:
    """Treat the watermark's whole line as slanted text, which is read apart from the page's own."""
    line = [w for w in words if (w.turn, w.size) == (mark.turn, mark.size) and level(w.rect, mark.rect)]
    rect = turned(union(word.rect for word in line), -mark.turn)
    aside = mark._replace(text=" ".join(word.text for word in line), rect=rect, turn=SLANTED)
    return [*(word for word in words if word not in line), aside]


def _with_initial(words: list[Word], initial: Word) -> list[Word]:
    """Put a drop capital in front of the first line beside it, and let the indented lines start where it does."""
    left, top, right, _ = initial.rect
    reach = (right - 0.2 * initial.size, top, right + 0.4 * initial.size, top + ASCENT * initial.size)
    beside = (w for w in words if w.turn == initial.turn and w.size < initial.size / LARGE)
    starts = [
        row[0] for row in rows_of(w for w in beside if holds(reach, (w.rect[0], w.rect[1], w.rect[0], w.rect[3])))
    ]
    if len(starts) < 2 or not (starts[0].text[0].islower() or starts[0].text.isupper()):
        return words
    # `A` and `I` are words of their own if the rest is a word that the page uses again.
    is_word = initial.text in "AI" and sum(word.text.lower() == starts[0].text.lower() for word in words) > 1
    moved = {word: word._replace(rect=(left, *word.rect[1:])) for word in starts}
    moved[starts[0]] = moved[starts[0]]._replace(text=initial.text + " " * is_word + starts[0].text)
    return [moved.get(word, word) for word in words if word is not initial]


def _without_readings(words: list[Word]) -> list[Word]:
    """Drop furigana: the small kana printed over Japanese characters to show how they are read."""
    kana = [word for word in words if word.text[0] > "\u303f" and KANA.fullmatch(word.text)]
    bases = [word for word in words if HAN.search(word.text)] if kana else []
    largest = max((base.size for base in bases), default=0)
    readings = {word for word in kana if word.size < READING_SIZE * largest and any(_explains(word, b) for b in bases)}
    return [word for word in words if word not in readings] if readings else words


def _explains(reading: Word, base: Word) -> bool:
    is_above = -0.3 * base.size < base.rect[1] - reading.rect[3] < 0.5 * base.size
    is_small = reading.size < READING_SIZE * base.size
    return is_above and is_small and reading.turn == base.turn and overlap_x(reading.rect, base.rect) > 0


def without_line_numbers(words: Sequence[Word]) -> Sequence[Word]:
    """Drop the numbers that count the lines of prose in the left or the right margin."""
    numbers = [word for word in words if word.text.isdecimal() and len(word.text) < 5]
    others = [word for word in words if not word.text.isdecimal()]
    if len(numbers) < FEWEST_LINE_NUMBERS or len(others) < 3 * FEWEST_LINE_NUMBERS:
        return words
    spare = len(others) // 100  # a header or a footer may reach into the margin
    left, right = sorted(w.rect[0] for w in others)[spare], sorted(w.rect[2] for w in others)[-1 - spare]
    for margin in ([w for w in numbers if w.rect[2] < left], [w for w in numbers if w.rect[0] > right]):
        if len(margin) >= FEWEST_LINE_NUMBERS and _count_lines(sorted(margin, key=lambda w: w.rect[1]), others):
            words = [word for word in words if word not in margin]
    return words


def _count_lines(numbers: Sequence[Word], text: Sequence[Word]) -> bool:
    steps = [int(b.text) - int(a.text) for a, b in pairwise(numbers)]
    if median(steps) not in (1, 5) or steps.count(int(median(steps))) < 0.8 * len(steps):
        return False
    top, bottom = numbers[0].rect[1], numbers[-1].rect[3]
    rows = rows_of(word for word in text if top < centre_y(word.rect) < bottom)
    if median(steps) == 1 and len(rows) > 1.5 * len(numbers):
        return False  # the numbers of paragraphs, which have several lines each
    return sum(row[0].text[0].islower() for row in rows) >= max(RUN_ON_SHARE * len(rows), 2)
