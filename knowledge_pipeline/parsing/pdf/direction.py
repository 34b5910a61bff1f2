"""Text that is not drawn in the order in which it is read: right-to-left scripts, vertical text and Indic vowels.

Words hold right-to-left text in the order in which it is shown. `logical` turns a whole line into reading order.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby

from knowledge_pipeline.parsing.characters import IS_UNSPACED
from knowledge_pipeline.parsing.pdf.geometry import mirrored, turned
from knowledge_pipeline.parsing.pdf.words import ASCENT, Character, Run, Word

RIGHT_TO_LEFT = re.compile("[\u0590-\u05ff\u0600-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
INDIC = re.compile("[\u0900-\u0dff]")
DOWNWARDS = 3  # the turn that brings a vertical line level, with the rightmost line on top
SHORTEST_COLUMN = 6  # characters; a page with no longer column has only narrow cells that wrap
VERTICAL_SHARE = 0.7  # of a page's characters; above it, lone characters are columns too
# In ems.
LOOSEST_STEP = 1.15  # between the characters of a column; lines of text lie farther apart
NO_WIDTH = 0.05
CLUSTER_WIDTH = 2

_PRESENTATION_FORMS = re.compile("[\ufb1d-\ufdff\ufe70-\ufefc]+")
_MIRRORED = str.maketrans("()[]", ")(][")
_WRONG_BRACKET = re.compile(r"[^(\[]*[)\]].*[(\[]")
# In each Indic block, consonants have the codes 15 to 39, the nukta 3C and the virama 4D.
_BLOCKS = range(0x0900, 0x0D80, 0x80)
_CONSONANT = "[" + "".join(f"{chr(b + 0x15)}-{chr(b + 0x39)}{chr(b + 0x58)}-{chr(b + 0x5F)}" for b in _BLOCKS) + "]"
_NUKTA, _VIRAMA = ("[" + "".join(chr(block + code) for block in _BLOCKS) + "]" for code in (0x3C, 0x4D))
_LEFT_VOWEL = "[\u093f\u09bf\u09c7\u09c8\u0a3f\u0abf\u0b47\u0bc6-\u0bc8\u0d46-\u0d48]"
_STRAY_VOWEL = re.compile(f"(?<!{_CONSONANT})(?<!{_NUKTA})(?<!\ufffd){_LEFT_VOWEL}{_CONSONANT}")
_VOWEL_FIRST = re.compile(f"({_LEFT_VOWEL})({_CONSONANT}{_NUKTA}?(?:{_VIRAMA}{_CONSONANT}{_NUKTA}?)*)")


def is_right_to_left(text: str) -> bool:
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def as_shown(run: Run) -> Run:
    """Order a right-to-left run from left to right. An engine may give it in either order, or in a mix of both."""
    wide = sorted((c for c in run.characters if c[2] - c[1] > NO_WIDTH * run.size), key=lambda c: c[1])
    if not wide or not any(RIGHT_TO_LEFT.match(character[0]) for character in run.characters):
        return run
    texts = [character[0] for character in wide]
    # A mark, or the second letter of a ligature, has no width. It is read after the letter that it stands on.
    for text, x0, x1 in run.characters:
        if x1 - x0 <= NO_WIDTH * run.size and not text.isspace():
            x = x0 - NO_WIDTH * run.size * text.isalpha()
            texts[max((n for n, character in enumerate(wide) if character[1] <= x), default=0)] += text
    shown = (text[::-1] if RIGHT_TO_LEFT.match(text) else text for text in texts)
    return run._replace(characters=[(text, x0, x1) for text, (_, x0, x1) in zip(shown, wide, strict=True)])


def logical(shown: str) -> str:
    """Turn a line from the order in which it is shown into the order in which it is read."""
    if not RIGHT_TO_LEFT.search(shown):
        return shown
    from bidi import get_display

    # Reordering is its own inverse for lines with one level of embedding, which nearly all lines are.
    text = str(get_display(shown, base_dir="R" if is_right_to_left(shown) else "L"))
    text = text.translate(_MIRRORED) if _WRONG_BRACKET.match(text) else text
    return _PRESENTATION_FORMS.sub(lambda forms: unicodedata.normalize("NFKC", forms[0]), text)


def mirrored_words(words: Sequence[Word]) -> list[Word]:
    """Mirror a right-to-left page's words, so that the rules for columns, indents and tables apply as they are."""
    flipped = (word._replace(rect=mirrored(word.rect), mirrored=True) for word in words)
    lines = groupby(flipped, key=lambda word: round(word.rect[1] + ASCENT * word.size))
    return [word for _, line in lines for word in sorted(line, key=lambda word: word.rect[0])]


def with_whole_clusters(runs: Sequence[Run]) -> list[Run]:
    """Close the gaps inside Indic words. A syllable's glyphs are wider than its characters, and in another order."""
    has_spaces = any(character[0] == " " for run in runs for character in run.characters)
    lines = (list(line) for _, line in groupby(runs, key=lambda run: run[1:]))
    return [
        line[0]._replace(characters=_closed([c for run in line for c in run.characters], line[0].size, has_spaces))
        for line in lines
    ]


def _closed(characters: Sequence[Character], size: float, has_spaces: bool) -> list[Character]:
    closed = [characters[0]]
    for text, x0, x1 in characters[1:]:
        before, left, right = closed[-1]
        is_near = INDIC.match(before) and max(x0 - right, left - x0) < CLUSTER_WIDTH * size
        has_width = right - left > NO_WIDTH * size
        if is_near and before == text and not has_width:  # the left half of a vowel, given as its consonant
            closed[-1] = text, left, x1
        elif is_near and _is_mark(text) and x0 < left:  # in its place in the text, and drawn before its consonant
            closed[-1:] = (before, x0, right), (text, right, right)
        elif is_near and x0 > right and (not has_width or (has_spaces and (_is_mark(before) or _is_mark(text)))):
            closed[-1:] = (before, left, x0), (text, x0, x1)
        else:
            closed.append((text, x0, x1))
    return closed


def _is_mark(text: str) -> bool:
    return unicodedata.category(text[0]).startswith("M")


def with_vowels_after(words: list[Word]) -> list[Word]:
    """Move each vowel sign after its consonants, if the page gives any in front of them, where it is drawn."""
    if not any(_STRAY_VOWEL.search(word.text) for word in words):
        return words
    return [word._replace(text=unicodedata.normalize("NFC", _VOWEL_FIRST.sub(r"\2\1", word.text))) for word in words]


def with_columns(runs: Sequence[Run]) -> Sequence[Run]:
    """Join Chinese or Japanese characters that are drawn one under another into vertical runs."""
    columns = list(_columns(runs))
    if max(map(len, columns), default=0) < SHORTEST_COLUMN:
        return runs
    stacked = sum(len(column) for column in columns if len(column) > 1)
    shortest = 1 if stacked > VERTICAL_SHARE * sum(len(run.characters) for run in runs) else SHORTEST_COLUMN // 2
    return [
        run
        for column in columns
        for run in ([_vertical(column)] if len(column) >= shortest and _can_head(column[0]) else column)
    ]


def _columns(runs: Sequence[Run]) -> Iterator[list[Run]]:
    column: list[Run] = []
    for run in runs:
        if column and not (_can_head(column[0]) and _is_under(column[-1], run)):
            yield column
            column = []
        column.append(run)
    if column:
        yield column


def _can_head(run: Run) -> bool:
    return run.turn == 0 and len(run.characters) == 1 and bool(IS_UNSPACED.match(run.characters[0][0]))


def _is_under(above: Run, run: Run) -> bool:
    """Tell whether the run is the next character of a column. A number of two digits counts as one."""
    drift = abs(run.characters[0][1] - above.characters[0][1]) / above.size
    is_narrow = run.characters[-1][2] - run.characters[0][1] < 1.3 * above.size
    is_punctuation = not (run.characters[0][0].isalnum() and above.characters[0][0].isalnum())  # set off centre
    step = (run.baseline - above.baseline) / above.size
    return run.turn == 0 and is_narrow and drift < 0.7 and 0.3 < step < LOOSEST_STEP + 0.6 * is_punctuation


def _vertical(column: Sequence[Run]) -> Run:
    size, left, top = column[0].size, column[0].characters[0][1], column[0].baseline - ASCENT * column[0].size
    x0, y0, x1, _ = turned((left, top, left + size, column[-1].baseline + (1 - ASCENT) * size), DOWNWARDS)
    step = (x1 - x0) / len(column)
    characters: list[Character] = [
        ("".join(character[0] for character in run.characters), x0 + n * step, x0 + (n + 1) * step)
        for n, run in enumerate(column)
    ]
    return Run(characters, y0 + ASCENT * size, size, column[0].face, DOWNWARDS)
