"""Words with their place and type, made from the runs of characters that an engine reads from a page."""

import re
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, groupby, islice, pairwise
from statistics import median
from string import ascii_letters, ascii_lowercase
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import turned
from knowledge_pipeline.parsing.pdf.glyphs import symbols_of
from knowledge_pipeline.parsing.pdf.spelling import SOFT_HYPHEN, folded

# Distances are in ems, so that none depends on the size of the type.
WORD_GAP = 0.15  # more than kerning, less than a squeezed space
OVERPRINT = 0.2  # false bold and shadows repeat text within this distance
ASCENT, DESCENT = 0.85, 0.2  # fonts declare wild heights, so boxes are drawn from the baseline
SLANTED = 4  # the `turn` of text that runs along neither edge, such as a watermark

TIGHTEST, LOOSEST = -0.1, 0.45  # letter spacing; letters farther apart are the cells of a table
KERNING = 0.05  # the gaps between evenly spaced letters may differ by this
TRACKING_SAMPLE = 14  # characters
TRACKED_PAIRS = 4  # fewer pairs of letters say nothing about letter spacing

FAMILY_LETTERS = 4  # the rest of a font's name varies with its weight and its encoding
# Of 255.
DARKEST_COLOUR = 80
FAINTEST_INK = 90

LATIN = frozenset(ascii_letters)
SPACED_LETTERS = re.compile(r"(?=.*[AEIOU])(?:[A-Z&\d] +){4,}[A-Z\d] *")
ACCENTS = dict(zip("¨´`ˆ˜ˇ˚¯˘˙", "\u0308\u0301\u0300\u0302\u0303\u030c\u030a\u0304\u0306\u0307", strict=True))
BOLD_FONT = re.compile(r"bold|black|heavy|demi|-medi|cmbx|sfbx|simhei|黑体|[-.]bd?$", re.IGNORECASE)
ITALIC_FONT = re.compile(r"ital|obli|cmti|sfti|[a-z-](?-i:It)$", re.IGNORECASE)
MONO_FONT = re.compile(r"courier|mono(?!type)|consol|menlo|monaco|cmtt|sftt|code|typewriter|nimbusmon", re.IGNORECASE)
MATH_FONT = re.compile(r"cmmi|cmsy|cmex|math|msbm|mtmi|mtsy|mt-?extra", re.IGNORECASE)


Character = tuple[str, float, float]


class Face(NamedTuple):
    bold: bool = False
    mono: bool = False
    math: bool = False
    symbols: str = ""  # the font's name, if its codes stand for other signs than letters
    italic: bool = False
    look: int = 0  # a hash of the font's family, the colour and any underline
    faint: bool = False


@lru_cache(maxsize=1024)
def face_of(font: str, bold: bool = False, italic: bool = False, colour: int = 0, alpha: int = 255) -> Face:
    family = font.rpartition("+")[2][:FAMILY_LETTERS].lower()
    # Programs write black in many shades.
    hue = colour if max(colour.to_bytes(3)) > DARKEST_COLOUR else 0
    return Face(
        bold=bold or bool(BOLD_FONT.search(font)),
        mono=bool(MONO_FONT.search(font)) and "unicode" not in font.lower(),
        math=bool(MATH_FONT.search(font)),
        symbols=font if symbols_of(font) else "",
        italic=italic or bool(ITALIC_FONT.search(font)),
        look=zlib.crc32(f"{family}{hue}".encode(errors="replace")) & 0xFFFF,
        faint=colour != 0xFFFFFF and (255 - sum(colour.to_bytes(3)) / 3) * alpha / 255 < FAINTEST_INK,
    )


class Word(NamedTuple):
    """`rect` is on the page after `turn` clockwise quarter turns, which bring the word upright."""

    rect: Rect
    text: str
    size: float
    face: Face = Face()
    turn: int = 0
    after_space: bool = True
    mirrored: bool = False  # with its whole page, which reads from right to left


class Run(NamedTuple):
    """Characters of one font on one baseline, each with its left and right edge in the upright frame."""

    characters: Sequence[Character]
    baseline: float
    size: float
    face: Face
    turn: int


class Fill(NamedTuple):
    rect: Rect
    colour: object


class Shape(NamedTuple):
    rect: Rect
    segments: int
    filled: bool


@dataclass(frozen=True, slots=True)
class Drawing:
    """A page's paths: rules, shaded boxes, and the boxes of shapes with curves or slanted sides."""

    strokes: list[Rect] = field(default_factory=list)
    fills: list[Fill] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Ink:
    """What is drawn on a page. `rotation` clockwise quarter turns bring `page` to how it is shown."""

    page: Rect
    words: Sequence[Word]
    strokes: Sequence[Rect] = ()
    fills: Sequence[Fill] = ()
    rotation: int = 0
    fields: Sequence[Rect] = ()  # of a form
    shapes: Sequence[Shape] = ()


def turn_of(dx: float, dy: float) -> int:
    """Return the quarter turns that bring text in this direction upright. `dy` counts downwards."""
    if min(abs(dx), abs(dy)) > 0.12 * max(abs(dx), abs(dy)):  # a scan's text layer leans less
        return SLANTED
    if abs(dx) >= abs(dy):
        return 0 if dx >= 0 else 2
    return 1 if dy < 0 else 3


def words_of(runs: Sequence[Run], page: Rect) -> list[Word]:
    """Return the page's words in the order of drawing, each once however often it is overprinted."""
    pages = [turned(page, turn) for turn in range(SLANTED + 1)]
    words = []
    seen: dict[int, dict[str, list[int]]] = defaultdict(dict)  # the columns in which each row has a word
    after_space = False
    for run, tracking in _with_tracking(map(_narrowed, runs) if any(map(_overlaps_itself, runs)) else runs):
        _, baseline, size, face, turn = run
        top, bottom, step = baseline - ASCENT * size, baseline + DESCENT * size, OVERPRINT * size
        left, upper, right, lower = pages[turn]
        row = int(top // step)
        own, nearby = seen[row], [seen[y] for y in (row - 1, row, row + 1) if y in seen]
        for text, x0, x1 in _split(run, tracking):
            if not text:
                after_space = True
            elif x1 > left and x0 < right and bottom > upper and top < lower:
                column = int(x0 // step)
                for others in nearby:
                    # A thin letter's true neighbour is as near as its copy would be.
                    if text in others and min(abs(column - other) for other in others[text]) <= (x1 - x0 > 2 * step):
                        break
                else:
                    own.setdefault(text, []).append(column)
                    if text := folded(text):
                        words.append(
                            Word((x0, top, x1, bottom), text, size, face, turn, after_space or turn == SLANTED)
                        )
                    after_space = False
    return words


def _overlaps_itself(run: Run) -> bool:
    """Tell whether a run's Latin letters claim a whole em each, as those of Founder's Chinese typesetter do."""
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
    """Give Latin letters their usual widths, so that the gaps between words show."""
    characters = []
    for character, x0, x1 in run.characters:
        if character.isascii() and x1 - x0 > 0.99 * run.size:
            ems = 0.8 if character in "mwMW" else 0.72 if character.isupper() or not character.isalnum() else 0.56
            x0, x1 = x0 - 0.25 * run.size * (character in ".,:;"), x0 + ems * run.size
        characters.append((character, x0, x1))
    return run._replace(characters=characters)


def _with_tracking(runs: Iterable[Run]) -> Iterator[tuple[Run, float]]:
    """Yield each run with the letter spacing of its line. An engine may cut a widely spaced line at every word."""
    for _, group in groupby(runs, key=lambda run: (run.baseline, run.size, run.face.bold, run.face.math, run.turn)):
        line = list(group)
        tracking = _tracking(list(islice(chain(*(run.characters for run in line)), TRACKING_SAMPLE)), line[0])
        yield from ((run, tracking) for run in line)


def _tracking(sample: Sequence[Character], run: Run) -> float:
    """Return the space that a run of Latin letters adds between them all, which is negative in tightly set text."""
    gaps = sorted(b[1] - a[2] for a, b in pairwise(sample) if a[0] in LATIN and b[0] in LATIN)
    if len(gaps) < max(TRACKED_PAIRS, len(sample) / 2) or run.face.math:
        return 0
    usual = gaps[len(gaps) // 2]
    if sum(abs(gap - usual) < KERNING * run.size for gap in gaps) < 0.7 * len(gaps):
        return 0
    return usual if TIGHTEST * run.size < usual < LOOSEST * run.size and abs(usual) > 0.01 * run.size else 0


def _without_letter_spaces(characters: Sequence[Character]) -> Sequence[Character]:
    """Drop the spaces typed between the letters of a title such as `A N N U A L  R E P O R T`."""
    if len(characters) < 2 * TRACKED_PAIRS or " " not in (characters[1][0], characters[2][0]):
        return characters
    text = "".join(character[0] for character in characters)
    if not SPACED_LETTERS.fullmatch(text) or text.replace(" ", "").lower() in ascii_lowercase:
        return characters
    # A letter takes the width of the single space after it. Two or more spaces part words.
    return [
        (letter, x0, characters[n + 2][1] if text[n + 1 : n + 2] == " " and text[n + 2 : n + 3].strip() else x1)
        for n, (letter, x0, x1) in enumerate(characters)
        if letter != " " or text[n - 1 : n] == " "
    ]


def _split(run: Run, tracking: float) -> Iterator[tuple[str, float, float]]:
    """Yield a run's words with their edges, and an empty word for each space."""
    gap = WORD_GAP * run.size
    text, left, right, last_left = "", 0.0, 0.0, 0.0
    for character, x0, x1 in _without_letter_spaces(run.characters):
        if character.isspace():
            if text:
                yield text, left, right
            yield "", x0, x1
            text = ""
        elif not text or x0 > right + gap + tracking or x1 < left - gap:
            if text:
                yield text, left, right
                if tracking < 0 and x0 > right:
                    yield "", right, x0
            text, left, right = character, x0, x1
        elif text[-1] == SOFT_HYPHEN and x0 < last_left + gap:  # it takes no room, so it does not show
            text, right = text[:-1] + character, x1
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


def em_of(words: Iterable[Word]) -> float:
    return median(word.size for word in words)
