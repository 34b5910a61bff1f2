"""Reads a scan, a photograph or a figure, whichever way up it is, into the layout that a PDF page has."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import Frame, area, centre_y, height, shared_area, turned, union
from knowledge_pipeline.parsing.pdf.layout import (
    OCR_BODY_SIZE,
    OCR_LONG_SIDE,
    Grid,
    Line,
    PageLayout,
    Paragraph,
    Part,
    is_aside,
)
from knowledge_pipeline.parsing.pdf.ocr.legibility import (
    LEAST_CONFIDENCE,
    SURE,
    Reading,
    legible_lines,
    lettered_length,
)
from knowledge_pipeline.parsing.pdf.ocr.models import TALL, Pixels, cut_out, find_lines, read_lines
from knowledge_pipeline.parsing.pdf.ocr.rules import Grey, cells_in, rules_in, shaded_rows
from knowledge_pipeline.parsing.pdf.ocr.stamps import Stamp, without_stamps
from knowledge_pipeline.parsing.pdf.ocr.upright import Corners, Upright
from knowledge_pipeline.parsing.pdf.page import lay_out
from knowledge_pipeline.parsing.pdf.spelling import folded
from knowledge_pipeline.parsing.pdf.tables.model import recognized_table_regions
from knowledge_pipeline.parsing.pdf.words import Ink, Word

__all__ = ["OCR_LONG_SIDE", "read_figures", "read_picture", "read_words"]

FINDING_SIDE = 1280  # lines are found on a smaller picture, and read from the large one
SHORTEST_SIDE = 320  # the line finder needs some room, and text of some size
TRIAL_LINES = 3  # these show which way up the text is
TRIAL_CHARACTERS = 12  # upside-down text never gives so many with confidence
PADDING = 1.3  # a found line's height over its type size
SIZE_NOISE = 1.35  # lines of one type size are found this much taller or lower than each other
FIGURE_ZOOM = 1.3  # the text in a figure is often smaller than that of its page
SLANTED_BOX = 1.4  # a slanted line's box is taller than this many times the line
CACHED_FIGURES = 256  # a figure that recurs is read once
TYPED_SHARE = 0.4  # a found line is typed text if that covers so much of it; the finder pads its boxes
WHOLE: Rect = (0, 0, 1, 1)

_figure_cache: dict[bytes, Sequence[Part]] = {}


def read_picture(picture: Image.Image, typed: Sequence[Part] = ()) -> PageLayout:
    """Return the layout of a scan page, with boxes on the picture as given. Its `typed` text is kept, not read."""
    picture, stamps = without_stamps(picture)
    recognized, is_legible = _recognize(picture, _untyped_lines(picture, _typed_boxes(typed)), is_page=True)
    recognized = [*recognized, *(part for stamp in stamps for part in _read_stamp(stamp))]
    if not recognized:
        return PageLayout(typed, scan=True, illegible=not is_legible)
    top = min(box[1] for part in recognized for box in _boxes(part))
    above = [part for part in typed if _boxes(part)[0][1] < top]
    parts = [*above, *recognized, *(part for part in typed if part not in above)]
    return PageLayout(parts, scan=True, ocr=True, illegible=not is_legible)


def _read_stamp(stamp: Stamp) -> list[Part]:
    """Return a stamp's straight lines as one aside. The words around a seal's rim are found in scraps, and left."""
    outlines = sorted(_find_lines(stamp.picture, SHORTEST_SIDE), key=lambda outline: outline[:, 1].mean())
    lines = _read(_strips(stamp.picture, outlines))
    words = " ".join(text for text, confidence in lines if confidence >= SURE and sum(map(str.isalnum, text)) > 1)
    return [Paragraph([Line(words, stamp.box, OCR_BODY_SIZE, ocr=True)], aside=True)] if words else []


def read_figures(picture: Image.Image, typed: Sequence[Part] = (), frame: Rect = WHOLE) -> list[Part]:
    """Return the text of the figure at `frame` on a page that is no scan. Its tables come last."""
    crop = picture.crop(tuple(map(round, Frame((0, 0, *picture.size)).in_points(frame))))  # type: ignore[arg-type]
    inside = [Frame(frame).shown(box) for box in _typed_boxes(typed) if shared_area(box, frame)]
    key = hashlib.sha256(crop.tobytes() + repr((crop.size, inside)).encode()).digest()
    if key not in _figure_cache:
        if len(_figure_cache) >= CACHED_FIGURES:
            _figure_cache.clear()
        side = min(FINDING_SIDE, FIGURE_ZOOM * FINDING_SIDE * max(crop.size) / max(picture.size))
        _figure_cache[key] = _recognize(crop, _untyped_lines(crop, inside, side), is_page=False)[0]
    parts = [_moved(part, lambda box: Frame(WHOLE).shown(Frame(frame).in_points(box))) for part in _figure_cache[key]]
    # A lone sign is a shape in a photograph.
    words = [part for part in parts if isinstance(part, Paragraph) and sum(map(str.isalnum, part.text)) > 1]
    return [*(part._replace(figure=frame) for part in words), *(part for part in parts if isinstance(part, Grid))]


def read_words(picture: Image.Image, ink: Ink, is_unread: Callable[[Word], bool]) -> Ink:
    """Give the words that `is_unread` picks the text that the page's picture shows in their place."""
    words = list(ink.words)
    for n, word in enumerate(ink.words):
        if is_unread(word):
            turn, pad = ink.rotation - word.turn, word.size * (PADDING - 1) / 2
            x0, y0, x1, y1 = word.rect
            box = Frame(turned(ink.page, word.turn), turn).shown((x0 - pad, y0 - pad, x1 + pad, y1 + pad))
            crop = picture.crop(tuple(map(round, Frame((0, 0, *picture.size)).in_points(box))))  # type: ignore[arg-type]
            [(text, confidence)] = _read([np.rot90(_pixels(crop), turn)]) if min(crop.size) > 1 else [("", 0)]
            words[n] = word._replace(text=text) if text and confidence >= LEAST_CONFIDENCE else word
    return replace(ink, words=words)


def _typed_boxes(typed: Sequence[Part]) -> list[Rect]:
    """Return the boxes of typed text. A watermark's is left out, since the words under it must still be read."""
    return [box for part in typed if not is_aside(part) for box in _boxes(part)]


def _untyped_lines(picture: Image.Image, taken: Sequence[Rect], side: float = FINDING_SIDE) -> list[Corners]:
    return [outline for outline in _find_lines(picture, side) if not _is_within(outline / picture.size, taken)]


def _boxes(part: Part) -> list[Rect]:
    return [line.box for line in part.lines] if isinstance(part, Paragraph) else [cell.box for cell in part.cells]


def _is_within(outline: NDArray[np.floating[Any]], boxes: Sequence[Rect]) -> bool:
    found = union((float(x), float(y), float(x), float(y)) for x, y in outline)
    return sum(shared_area(found, box) for box in boxes) > TYPED_SHARE * area(found)


def _recognize(picture: Image.Image, outlines: Sequence[Corners], is_page: bool) -> tuple[Sequence[Part], bool]:
    """Lay out the lines on an upright copy of the picture, and give the parts their boxes on the picture itself.

    Also tell whether the text is legible. That in a script which the model does not know is left out.
    """
    if not outlines:
        return (), True
    upright = Upright.of(picture, _turn(picture, outlines), outlines, is_page)
    outlines = list(map(upright.corners, outlines))
    grey = np.asarray(upright.picture.convert("L"))
    line_height = median(min(_sides(outline)) for outline in outlines)
    rules, bands = rules_in(grey, line_height), shaded_rows(grey, line_height)
    cells = [cell for outline in outlines for cell in _cells(outline, grey, rules)]
    lines, is_legible = legible_lines(_read_lines(upright.picture, cells))
    usual = median([line.size for line in lines for _ in line.text] or [1])
    scale = OCR_BODY_SIZE / usual
    words = [
        _word(outline * scale, size * scale if size > SIZE_NOISE * usual else OCR_BODY_SIZE, text)
        for outline, size, text, *_ in lines
    ]

    def scaled(rect: Rect) -> Rect:
        return rect[0] * scale, rect[1] * scale, rect[2] * scale, rect[3] * scale

    fills = [band._replace(rect=scaled(band.rect)) for band in bands]
    ink = Ink(scaled((0, 0, *upright.picture.size)), words, list(map(scaled, rules)), fills)
    return [_moved(part, upright.original) for part in lay_out(ink, partial(recognized_table_regions, ink))], is_legible


def _cells(outline: Corners, grey: Grey, rules: Sequence[Rect]) -> list[Corners]:
    """Cut a level line where it runs across the cells of a table."""
    (across, down), box = _sides(outline), union((x, y, x, y) for x, y in outline.tolist())
    edges = cells_in(box, grey, rules) if across > down and height(box) < SLANTED_BOX * down else [(box[0], box[2])]
    if edges == [(box[0], box[2])]:
        return [outline]
    return [np.array([(a, box[1]), (b, box[1]), (b, box[3]), (a, box[3])], dtype=np.float32) for a, b in edges]


def _read_lines(picture: Image.Image, outlines: Sequence[Corners]) -> list[Reading]:
    strips = _strips(picture, outlines)
    upright = [np.rot90(strip, _cropping_turn(outline)) for outline, strip in zip(outlines, strips, strict=True)]
    # A line that runs across the others, such as the name of a chart's axis, may read upwards or downwards.
    upright = [
        new if new.shape[0] < 2 * new.shape[1] else np.rot90(old, 2 * _is_upside_down([old]))
        for new, old in zip(upright, strips, strict=True)
    ]
    return [
        Reading(outline, strip.shape[0] / PADDING, text, confidence, lettered_length(strip))
        for outline, strip, (text, confidence) in zip(outlines, upright, _read(upright), strict=True)
    ]


def _moved(part: Part, move: Callable[[Rect], Rect]) -> Part:
    """Return the part with its boxes moved, and marked as read by OCR."""
    if isinstance(part, Grid):
        return part._replace(cells=[cell._replace(box=move(cell.box)) for cell in part.cells], ocr=True)
    return part._replace(lines=[line._replace(box=move(line.box), ocr=True) for line in part.lines])


def _pixels(picture: Image.Image) -> Pixels:
    return np.frombuffer(picture.tobytes("raw", "BGR"), np.uint8).reshape(picture.height, picture.width, 3)


def _strips(picture: Image.Image, outlines: Sequence[Corners]) -> list[Pixels]:
    pixels = _pixels(picture)
    return [cut_out(pixels, outline) for outline in outlines]


def _find_lines(picture: Image.Image, side: float) -> list[Corners]:
    scale = min(side / max(picture.size), 2)
    small = picture.resize((max(round(picture.width * scale), 1), max(round(picture.height * scale), 1)))
    sheet = Image.new("RGB", (max(small.width, SHORTEST_SIDE), max(small.height, SHORTEST_SIDE)), "white")
    sheet.paste(small)
    outlines = (np.minimum(box / scale, picture.size).astype(np.float32) for box in find_lines(_pixels(sheet)))
    return [outline for outline in outlines if min(_sides(outline)) >= 2]


def _sides(outline: Corners) -> tuple[float, float]:
    return float(np.linalg.norm(outline[1] - outline[0])), float(np.linalg.norm(outline[3] - outline[0]))


def _cropping_turn(outline: Corners) -> int:
    """Return the clockwise quarter turns by which `cut_out` lays a line on its side."""
    across, down = _sides(outline)
    return 3 if int(down) >= TALL * int(across) else 0


def _turn(picture: Image.Image, outlines: Sequence[Corners]) -> int:
    """Return the clockwise quarter turns that bring the text upright."""
    lengths = [max(_sides(outline)) for outline in outlines]
    tall = sum(length for outline, length in zip(outlines, lengths, strict=True) if _cropping_turn(outline))
    cut = 3 if 2 * tall > sum(lengths) else 0
    along = [n for n, outline in enumerate(outlines) if _cropping_turn(outline) == cut]
    longest = [outlines[n] for n in sorted(along, key=lambda n: -lengths[n])[:TRIAL_LINES]]
    return (cut + 2 * _is_upside_down(_strips(picture, longest))) % 4


def _is_upside_down(strips: Sequence[Pixels]) -> bool:
    trials = [strip[:, : 12 * strip.shape[0]] for strip in strips]
    as_cut = _read(trials)
    if all(confidence >= SURE for _, confidence in as_cut) and sum(len(text) for text, _ in as_cut) >= TRIAL_CHARACTERS:
        return False
    flipped = _read([np.rot90(strip, 2) for strip in trials])
    return sum(c**4 * len(text) for text, c in flipped) > sum(c**4 * len(text) for text, c in as_cut)


def _read(strips: Sequence[Pixels]) -> list[tuple[str, float]]:
    return [(folded(text.strip()), confidence) for text, confidence in read_lines(strips)]


def _word(outline: Corners, size: float, text: str) -> Word:
    """Return a line as one word. On a skewed page its box is taller than its type, so only the middle is taken."""
    box = union((x, y, x, y) for x, y in outline.tolist())
    return Word((box[0], centre_y(box) - size / 2, box[2], centre_y(box) + size / 2), text, size)
