"""Finds the text that a page draws as shapes and does not type: the bullets of lists, formulas and outlined words."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import centre_y, height, overlap_x, overlap_y, shared_area, union, width
from knowledge_pipeline.parsing.pdf.words import Drawing, Face, Ink, Shape, Word, em_of

MOST_SHAPES = 3_000  # more are a map or a plot
MOST_BULLETS = 100
DISC_SEGMENTS = 32  # Chromium draws a disc in 16 curves, and a ring in twice as many
FEWEST_GLYPHS = 5  # text has shapes of so many sizes, and the markers of a plot are all alike
GLYPH_SEGMENTS = 10  # the outline of a usual letter has at least so many
MARGIN = 0.11  # of the page's height; logos stand here
# In ems.
BULLET_SIDES = (0.2, 0.55)
BULLET_GAPS = (0.25, 2.5)
GLYPH_HEIGHTS = (0.3, 2.5)
GLYPH_GAP = 1.6  # leaves room for a sign such as `=`, which is drawn as rules


def with_drawn_bullets(words: list[Word], drawing: Drawing) -> list[Word]:
    """Add a typed bullet for each small disc or square that a browser drew in front of a list's item."""
    curved = (shape.rect for shape in drawing.shapes if shape.segments <= DISC_SEGMENTS)
    discs = list(filter(_is_dot, (*curved, *drawing.strokes, *(fill.rect for fill in drawing.fills))))
    if not discs or len(discs) > MOST_BULLETS:
        return words
    level = sorted((word for word in words if word.turn == 0), key=lambda word: word.rect[3])
    bottoms = [word.rect[3] for word in level]
    bullets = {}
    for disc in discs:
        line = level[bisect_left(bottoms, disc[3]) : bisect_right(bottoms, disc[3] + 2.5 * height(disc))]
        first = min(
            (word for word in line if word.rect[2] > disc[0] - word.size), key=lambda w: w.rect[0], default=None
        )
        if first and _marks(disc, first):
            bullets[first] = first._replace(rect=(disc[0], first.rect[1], disc[2], first.rect[3]), text="•")
    return [each for word in words for each in ((bullets[word], word) if word in bullets else (word,))]


def _is_dot(rect: Rect) -> bool:
    return 1.5 < width(rect) < 8 and abs(width(rect) - height(rect)) < 0.15 * width(rect)


def _marks(disc: Rect, word: Word) -> bool:
    side, gap = width(disc) / word.size, (word.rect[0] - disc[2]) / word.size
    return BULLET_SIDES[0] < side < BULLET_SIDES[1] and BULLET_GAPS[0] < gap < BULLET_GAPS[1] and word.text != "•"


def outlined_words(ink: Ink) -> list[Word]:
    """Return a word with no text for each row of shapes that look like letters. Only OCR can read it."""
    if not ink.words or not 0 < len(ink.shapes) <= MOST_SHAPES:
        return []
    em, inset, text = em_of(ink.words), MARGIN * height(ink.page), union(word.rect for word in ink.words)
    # A logo stands in a margin, and at most two lines inside the typed text.
    first, last = min(ink.page[1] + inset, text[1] + 2 * em), max(ink.page[3] - inset, text[3] - 2 * em)
    glyphs = [
        shape
        for shape in ink.shapes
        if shape.filled
        and GLYPH_HEIGHTS[0] * em < height(shape.rect) < GLYPH_HEIGHTS[1] * em
        and width(shape.rect) < shape.segments * em / 4
        and first < centre_y(shape.rect) < last
    ]
    found = []
    for row in filter(_reads_as_text, _rows(glyphs, em)):
        x0, top, x1, bottom = rect = union(shape.rect for shape in row)
        # Some programs draw outlines and type the same words unseen.
        if not any(shared_area(rect, word.rect) > 0.3 * word.size**2 for word in ink.words):
            grow = max(em - (bottom - top), 0) / 2
            found.append(Word((x0, top - grow, x1, bottom + grow), "", em, Face(math=True)))
    return found


def _rows(glyphs: Sequence[Shape], em: float) -> Iterator[list[Shape]]:
    """Group the shapes that follow each other both in the file and along a line."""
    row: list[Shape] = []
    for glyph in glyphs:
        if row and not any(
            overlap_y(other.rect, glyph.rect) > 0 and overlap_x(other.rect, glyph.rect) > -GLYPH_GAP * em
            for other in row[-3:]
        ):
            yield row
            row = []
        row.append(glyph)
    yield row


def _reads_as_text(row: Sequence[Shape]) -> bool:
    """Tell letters from icons and markers. One path may hold all the letters of a line."""
    if not row:
        return False
    rect, segments = union(shape.rect for shape in row), sum(shape.segments for shape in row)
    sizes = {(round(width(shape.rect), 1), round(height(shape.rect), 1)) for shape in row}
    is_varied = len(sizes) >= FEWEST_GLYPHS or segments > 2 * FEWEST_GLYPHS * GLYPH_SEGMENTS * len(row)
    return is_varied and segments >= GLYPH_SEGMENTS * len(row) and width(rect) > 2 * height(rect)
