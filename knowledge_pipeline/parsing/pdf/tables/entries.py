"""A table's entries: the phrases of each line that no rule or wide gap divides."""

import re
from collections.abc import Iterable, Sequence

from knowledge_pipeline.parsing.pdf.geometry import centre_x, centre_y, rows_of
from knowledge_pipeline.parsing.pdf.phrases import Phrase, phrase_of
from knowledge_pipeline.parsing.pdf.spelling import BULLETS
from knowledge_pipeline.parsing.pdf.tables.rules import Rule
from knowledge_pipeline.parsing.pdf.words import Word

# In ems.
ENTRY_GAP = 0.7  # just over a typewriter's space
FIGURE_GAP = 0.45  # just over the thin space between thousands
BULLET_GAP = 3  # a sign that is farther from the next words is a cell of its own

FIGURE = re.compile(r"[-–−+±<>≤≥~(\[$€£¥*†‡#\s]*\.?\d[-–−+±/:.,%‰\d\s()\[\]*†‡§¶]*[a-zA-Z]?|[-–—]+|[nN][/.]?[aA]\.?")
LEADER = re.compile(r"[.·…_]{4,}$|^[.·…]+$|^[-=_]{5,}$")
CURRENCIES = frozenset("$€£¥")
LEADING_CURRENCIES = CURRENCIES - {"€"}  # which may follow its own figure
PREFIXES = CURRENCIES | frozenset(BULLETS)


def is_figure(text: str) -> bool:
    """Tell whether the text is a number, or the dash that stands for a missing one."""
    return bool(FIGURE.fullmatch(text))


def without_leaders(words: Iterable[Word]) -> list[Word]:
    """Drop the dots that lead the eye along a row, and the rules typed as dashes."""
    kept: list[Word] = []
    in_leader = False
    words = list(words)
    for word, following in zip(words, [*words[1:], None], strict=False):
        dots = LEADER.search(word.text)
        in_leader = bool(dots and (len(dots[0]) > 3 or in_leader or (following and following.text == word.text == ".")))
        if not (dots and in_leader):
            kept.append(word)
        elif dots.start():
            x0, y0, x1, y1 = word.rect
            right = x0 + (x1 - x0) * dots.start() / len(word.text)
            kept.append(word._replace(text=word.text[: dots.start()], rect=(x0, y0, right, y1)))
    return kept


def entry_lines(words: Iterable[Word], down: Sequence[Rule] = ()) -> list[list[Phrase]]:
    lines = []
    for row in rows_of(words):
        walls = [rule.at for rule in down if rule.start < centre_y(row[0].rect) < rule.stop]
        groups = [[row[0]]]
        for word in row[1:]:
            before = groups[-1][-1]
            if any(centre_x(before.rect) < wall < centre_x(word.rect) for wall in walls) or _apart(before, word):
                groups.append([word])
            else:
                groups[-1].append(word)
        lines.append(_with_prefixes(_with_signs_apart(groups), walls))
    return lines


def _apart(before: Word, word: Word) -> bool:
    gap = (word.rect[0] - before.rect[2]) / max(word.size, before.size)
    return gap > ENTRY_GAP or (gap > FIGURE_GAP and before.text[-1].isdigit() and _is_number(before, word))


def _is_number(*words: Word) -> bool:
    return all(is_figure(word.text) and word.text[-1].isdigit() for word in words)


def _with_signs_apart(groups: list[list[Word]]) -> list[list[Word]]:
    """Part a currency sign from the figure before it. Accounts set the sign at the left edge of the next column."""
    if groups[-1][-1].text in CURRENCIES:
        return groups
    parted = []
    for group in groups:
        is_next = len(group) > 1 and group[-1].text in LEADING_CURRENCIES and is_figure(group[-2].text)
        parted += [group[:-1], group[-1:]] if is_next else [group]
    return parted


def _with_prefixes(groups: Sequence[list[Word]], walls: Sequence[float]) -> list[Phrase]:
    """Join a bullet to the words after it, and a currency sign to its figure however far off that is."""
    joined: list[list[Word]] = []
    for group in groups:
        last = joined[-1] if joined else []
        lone_sign = len(last) == 1 and last[0].text in PREFIXES and group[0].text not in PREFIXES
        if lone_sign and last[0].text not in CURRENCIES:
            lone_sign = group[0].rect[0] - last[0].rect[2] < BULLET_GAP * last[0].size
        if lone_sign and not any(last[0].rect[0] < wall < centre_x(group[0].rect) for wall in walls):
            last += group
        else:
            joined.append(group)
    return [phrase_of(group) for group in joined]
