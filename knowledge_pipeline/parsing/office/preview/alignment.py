"""Locates a sequence of texts in the pages, each at the occurrence that best keeps them in order.

This is a beam search. Keeping several hypotheses means that a text which is missing or out of order, such as a
footnote, cannot mislead the rest. Each text costs a bounded number of comparisons.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from heapq import nlargest
from operator import attrgetter

from knowledge_pipeline.parsing.office.preview.page_text import PageText, Span

KEY_LETTERS = 12  # a text is looked up by this much of its beginning
BEAM_WIDTH = 4
AHEAD, BEHIND = 3, 2  # the occurrences that are tried on each side of the current position
LONGEST_INTERRUPTION = 4_000  # letters of footnotes, or of other cells, that may cut into a text at a page's end
LONGEST_INSERTION = 60  # letters that the page may add elsewhere, such as the value of a field
RESUME_SKIPS = (0, 3, KEY_LETTERS, 4 * KEY_LETTERS)  # letters of the text itself that the page may show otherwise
STEPS_REMEMBERED = 8
DISTINCT_LETTERS = 8  # a shorter text may stand far away by chance
MAX_PLACES_TRIED = 50
MAX_INTERRUPTIONS = 50
MIN_FOUND_SHARE = 0.6
# Scores, in units of the natural logarithm of a distance in letters.
LETTER_WORTH = 3
BACKWARD_COST = 2
ASIDE_COST = 3
LATENESS_COST = 1e-7  # this only breaks ties, in favour of the earlier of two equal texts
REMOTENESS_COST = 0.25  # multiplied by the square root of a distance, since a book may repeat a chapter

Spans = tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Match:
    spans: Spans
    worth: float


@dataclass(frozen=True, slots=True)
class Step:
    """One placed text of a hypothesis. An `aside` is outside the flow, and does not move the position."""

    previous: "Step | None"
    index: int
    match: Match
    aside: bool


@dataclass(frozen=True, slots=True)
class Hypothesis:
    score: float
    position: int
    last: Step | None


SCORE = attrgetter("score")


class Claims:
    """The spans that texts have been given. No two texts start at the same position."""

    def __init__(self, pages: PageText) -> None:
        self.spans: dict[int, Spans] = {}
        self._taken = bytearray(len(pages.letters))

    def is_free(self, position: int) -> bool:
        return not self._taken[position]

    def offer(self, index: int, spans: Spans) -> bool:
        if not self.is_free(spans[0][0]):
            return False
        self.spans[index] = spans
        for start, end in spans:
            self._taken[start:end] = b"\1" * (end - start)
        return True


def align(texts: Sequence[Sequence[str]], pages: PageText) -> dict[int, Spans]:
    """Return the spans of each text that is found, by its index. Each text comes with all its spellings."""
    starts = _index({form[:KEY_LETTERS] for forms in texts for form in forms}, pages)
    readings = [Hypothesis(0, 0, None)]
    for index, forms in enumerate(texts):
        moves = [
            move for form in forms for move in _extend(index, form, starts.get(form[:KEY_LETTERS], []), readings, pages)
        ]
        best = {reading.position: reading for reading in sorted(moves + readings, key=SCORE)}
        # The best hypothesis that moved to this text is always kept. Otherwise none would cross a long gap.
        followers = nlargest(1, (best[move.position] for move in moves if move.last and not move.last.aside), key=SCORE)
        kept = (*nlargest(BEAM_WIDTH, best.values(), key=SCORE), *followers)
        readings = list({reading.position: reading for reading in kept}.values())
    steps = []
    step = readings[0].last
    while step is not None:
        steps.append(step)
        step = step.previous
    # Texts in the flow choose before the asides, and earlier ones before later.
    claims = Claims(pages)
    for step in sorted(steps, key=lambda step: (step.aside, step.index)):
        claims.offer(step.index, step.match.spans)
    for index, forms in enumerate(texts):
        if index not in claims.spans and forms and len(forms[0]) >= DISTINCT_LETTERS:
            _claim_only_place(index, forms[0], starts.get(forms[0][:KEY_LETTERS], []), claims, pages)
    return claims.spans


def _claim_only_place(index: int, text: str, starts: list[int], claims: Claims, pages: PageText) -> None:
    """Place a text that stands out of order, such as an endnote, if exactly one free place matches it."""
    if len(starts) <= MAX_PLACES_TRIED:
        matches = [match for start in starts if claims.is_free(start) and (match := _match(text, start, pages))]
        if len(matches) == 1:
            claims.offer(index, matches[0].spans)


def arrange(texts: Mapping[int, str], found: Mapping[int, Spans], slide: PageText) -> dict[int, Spans]:
    """Add the texts that `found` lacks, as a slide is drawn in any order. Equal texts are placed from the top left."""
    equal: dict[str, list[int]] = {}
    for index, text in texts.items():
        equal.setdefault(text, []).append(index)
    starts = _index({text[:KEY_LETTERS] for text in equal}, slide)
    claims = Claims(slide)
    for index, spans in found.items():
        if index not in texts or len(equal[texts[index]]) == 1:
            claims.offer(index, spans)
    for text in sorted(equal, key=len, reverse=True):
        waiting = [index for index in reversed(equal[text]) if index not in claims.spans]
        for start in sorted(starts.get(text[:KEY_LETTERS], []), key=slide.corner) if waiting else ():
            match = _match(text, start, slide) if waiting and slide.starts_line(start) else None
            if match and claims.offer(waiting[-1], match.spans):
                waiting.pop()
    return claims.spans


def _index(keys: set[str], pages: PageText) -> dict[str, list[int]]:
    """Return the places where each key starts a word. A short key is a whole text, so it must also end one."""
    found: dict[str, list[int]] = {}
    for number, start in enumerate(pages.starts):
        ends = [end for end in pages.starts[number + 1 : number + KEY_LETTERS] if end < start + KEY_LETTERS]
        for key in {pages.letters[start:end] for end in (*ends, start + KEY_LETTERS)} & keys:
            found.setdefault(key, []).append(start)
    return found


def _extend(
    index: int, text: str, starts: list[int], readings: list[Hypothesis], pages: PageText
) -> Iterator[Hypothesis]:
    matches: dict[int, Match | None] = {}
    for reading in readings:
        nearest = bisect_left(starts, reading.position)
        for start in starts[max(0, nearest - BEHIND) : nearest + AHEAD]:
            if start not in matches:
                matches[start] = _match(text, start, pages)
            if (match := matches[start]) is None or _was_placed(start, reading.last):
                continue
            distance = start - reading.position
            score = reading.score + match.worth - _cost(distance) - LATENESS_COST * index
            yield Hypothesis(score, match.spans[-1][1], Step(reading.last, index, match, aside=False))
            if distance:
                yield Hypothesis(score - ASIDE_COST, reading.position, Step(reading.last, index, match, aside=True))


def _was_placed(start: int, step: Step | None) -> bool:
    """Tell whether a text was just put here, so that an alignment gains nothing by reusing the place."""
    for _ in range(STEPS_REMEMBERED):
        if step is None or step.match.spans[0][0] == start:
            return step is not None
        step = step.previous
    return False


def _cost(distance: int) -> float:
    return math.log1p(abs(distance)) + REMOTENESS_COST * math.sqrt(abs(distance)) + BACKWARD_COST * (distance < 0)


def _match(text: str, start: int, pages: PageText) -> Match | None:
    spans: list[Span] = []
    done = 0
    while len(spans) < MAX_INTERRUPTIONS:
        size = _common_length(text, done, pages.letters, start)
        spans.append((start, start + size))
        resumed = _resumption(text, done + size, pages, start + size)
        if resumed is None:
            break
        done, start = resumed
    found = sum(end - begin for begin, end in spans)
    if found < MIN_FOUND_SHARE * len(text):
        return None
    return Match(tuple(spans), LETTER_WORTH * (1 + math.sqrt(found)) * (found / len(text)) ** 2 - len(spans))


def _common_length(text: str, done: int, letters: str, start: int) -> int:
    if letters.startswith(text[done:], start):
        return len(text) - done
    pairs = zip(text[done:], letters[start : start + len(text) - done], strict=False)
    return next((size for size, (ours, theirs) in enumerate(pairs) if ours != theirs), len(letters) - start)


def _resumption(text: str, done: int, pages: PageText, position: int) -> tuple[int, int] | None:
    """Return the nearest place where an interrupted text goes on, both in the text and on the pages."""
    found = []
    for skip in RESUME_SKIPS if done < len(text) else ():
        key = text[done + skip : done + skip + KEY_LETTERS]
        at = pages.letters.find(key, position, position + LONGEST_INTERRUPTION) if key else -1
        if at < 0 or (len(key) < KEY_LETTERS and not pages.ends_word(at + len(key))):
            continue
        turns_page = not skip and pages.starts_line(at) and pages.word_at(at).page > pages.word_at(position - 1).page
        if turns_page or at - position <= LONGEST_INSERTION:
            found.append((at, done + skip))
    return (min(found)[1], min(found)[0]) if found else None
