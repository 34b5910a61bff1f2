"""Finds a sequence of texts in the text of the pages, each at the occurrence that best keeps the sequence in order.

A few readings are carried along side by side, so that a text which is not on the pages, or is somewhere else
(a footnote, a text box), cannot lead the rest astray. Each text costs a bounded number of comparisons.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import nlargest

from knowledge_pipeline.parsing.preview.page_text import PageText, Span

KEY_LETTERS = 12  # a text is looked up by this much of its beginning
READINGS = 4
AHEAD, BEHIND = 3, 2  # the occurrences tried on each side of a reading's position
LONGEST_INTERRUPTION = 4_000  # letters of footnotes, or of other cells, that may cut into a text at a page's end
RESUME_SKIPS = (0, 3, KEY_LETTERS, 4 * KEY_LETTERS)  # letters of the text itself that the page may show otherwise
MOST_INTERRUPTIONS = 50
LEAST_FOUND_SHARE = 0.6
# Scores, in units of the natural logarithm of a distance in letters.
LETTER_WORTH = 3
BACKWARD_COST = 2
ASIDE_COST = 3


@dataclass(frozen=True, slots=True)
class Match:
    spans: tuple[Span, ...]
    worth: float


@dataclass(frozen=True, slots=True)
class Step:
    """A text that a reading has placed. An `aside` is out of the flow, and leaves the position as it was."""

    previous: "Step | None"
    index: int
    match: Match
    aside: bool


@dataclass(frozen=True, slots=True)
class Reading:
    score: float
    position: int
    last: Step | None


def align(texts: Sequence[Sequence[str]], pages: PageText) -> dict[int, tuple[Span, ...]]:
    """The spans of each text that is found, by its index. A text is given as the ways it may be shown."""
    starts = _index({form[:KEY_LETTERS] for forms in texts for form in forms}, pages)
    readings = [Reading(0, 0, None)]
    for index, forms in enumerate(texts):
        best = {reading.position: reading for reading in readings}
        for form in forms:
            for reading in _placed(index, form, starts.get(form[:KEY_LETTERS], []), readings, pages):
                if reading.position not in best or reading.score > best[reading.position].score:
                    best[reading.position] = reading
        readings = nlargest(READINGS, best.values(), key=lambda reading: reading.score)
    return _claims(readings[0].last, len(pages.letters))


def _index(keys: set[str], pages: PageText) -> dict[str, list[int]]:
    """Where each key starts a word. A short key is a whole text, so it must also end one."""
    found: dict[str, list[int]] = {}
    for number, start in enumerate(pages.starts):
        ends = [end for end in pages.starts[number + 1 : number + KEY_LETTERS] if end < start + KEY_LETTERS]
        for key in {pages.letters[start:end] for end in (*ends, start + KEY_LETTERS)} & keys:
            found.setdefault(key, []).append(start)
    return found


def _placed(index: int, text: str, starts: list[int], readings: list[Reading], pages: PageText) -> Iterator[Reading]:
    matches: dict[int, Match | None] = {}
    for reading in readings:
        nearest = bisect_left(starts, reading.position)
        for start in starts[max(0, nearest - BEHIND) : nearest + AHEAD]:
            if start not in matches:
                matches[start] = _match(text, start, pages)
            if (match := matches[start]) is None:
                continue
            distance = start - reading.position
            score = reading.score + match.worth - math.log1p(abs(distance)) - BACKWARD_COST * (distance < 0)
            yield Reading(score, match.spans[-1][1], Step(reading.last, index, match, aside=False))
            if distance:
                yield Reading(score - ASIDE_COST, reading.position, Step(reading.last, index, match, aside=True))


def _match(text: str, start: int, pages: PageText) -> Match | None:
    spans: list[Span] = []
    done = 0
    while len(spans) < MOST_INTERRUPTIONS:
        size = _common_length(text, done, pages.letters, start)
        spans.append((start, start + size))
        resumed = _resumption(text, done + size, pages, start + size)
        if resumed is None:
            break
        done, start = resumed
    found = sum(end - begin for begin, end in spans)
    if found < LEAST_FOUND_SHARE * len(text):
        return None
    return Match(tuple(spans), LETTER_WORTH * (1 + math.sqrt(found)) * (found / len(text)) ** 2 - len(spans))


def _common_length(text: str, done: int, letters: str, start: int) -> int:
    if letters.startswith(text[done:], start):
        return len(text) - done
    pairs = zip(text[done:], letters[start : start + len(text) - done], strict=False)
    return next((size for size, (ours, theirs) in enumerate(pairs) if ours != theirs), len(letters) - start)


def _resumption(text: str, done: int, pages: PageText, position: int) -> tuple[int, int] | None:
    """Where an interrupted text goes on, in itself and on the pages: the nearest place that fits."""
    found = []
    for skip in RESUME_SKIPS if done < len(text) else ():
        key = text[done + skip : done + skip + KEY_LETTERS]
        is_tail = len(key) < KEY_LETTERS
        at = pages.letters.find(key, position, position + (4 * KEY_LETTERS if is_tail else LONGEST_INTERRUPTION))
        if key and at >= 0 and (not is_tail or pages.ends_word(at + len(key))):
            found.append((at, done + skip))
    return (min(found)[1], min(found)[0]) if found else None


def _claims(last: Step | None, letters: int) -> dict[int, tuple[Span, ...]]:
    """No two texts get the same place. Those in the flow choose before the asides, and earlier before later."""
    steps = []
    while last is not None:
        steps.append(last)
        last = last.previous
    taken = bytearray(letters)
    claims = {}
    for step in sorted(steps, key=lambda step: (step.aside, step.index)):
        if not taken[step.match.spans[0][0]]:
            claims[step.index] = step.match.spans
            for start, end in step.match.spans:
                taken[start:end] = b"\1" * (end - start)
    return claims
