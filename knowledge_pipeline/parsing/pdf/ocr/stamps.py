"""Lifts coloured stamps and seals off a scanned page, so that the black text under them can be read."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from knowledge_pipeline.document import Rect

SEARCH_SIDE = 700  # pixels
# Of 255.
COLOURED = 45  # between the brightest and the darkest channel
BLACK = 130  # in the brightest channel
# Shares of the picture's long side.
SMALLEST, LARGEST = 0.04, 0.6
STROKE_GAP = 0.015

MOST_INK = 0.45  # of a stamp's box; more is a shaded cell or a photograph
SAME_HUE = 0.93  # 1 if all of a stamp's ink has one hue
CROSSINGS = 12  # black pixels that touch the stamp's ink
MOST_STAMPS = 8

Shades = NDArray[np.float32]


class Stamp(NamedTuple):
    """`box` is in shares of the page, and `picture` shows the stamp's own ink in black."""

    box: Rect
    picture: Image.Image


def without_stamps(picture: Image.Image) -> tuple[Image.Image, list[Stamp]]:
    """Return the page without the stamps that cross its text, and those stamps. Other colours stay."""
    small = np.asarray(picture.reduce(max(max(picture.size) // SEARCH_SIDE, 1)), dtype=np.float32)
    if _chroma(small).max() <= COLOURED / 2:  # a grey scan
        return picture, []
    paper = np.median(small[::4, ::4], axis=(0, 1))
    if paper.min() < BLACK - COLOURED:
        return picture, []
    page, stamps = picture.copy(), []
    for box in list(_coloured_marks((small * (255 / paper)).astype(np.float32)))[:MOST_STAMPS]:
        x0, y0, x1, y1 = (round(share * side) for share, side in zip(box, 2 * picture.size, strict=True))
        pixels = np.asarray(page.crop((x0, y0, x1, y1)), dtype=np.float32)
        # The light on a photograph is uneven, so the paper is measured again.
        white = paper * np.percentile(pixels.min(axis=2), 85) / paper.min()
        if layers := _layers(np.minimum(pixels * (255 / np.maximum(white, 1)), 255).astype(np.float32)):
            black, own = layers
            page.paste(Image.fromarray((black[:, :, None] * white).clip(0, 255).astype(np.uint8)), (x0, y0))
            stamps.append(Stamp(box, Image.fromarray((own * 255).astype(np.uint8)).convert("RGB")))
    return page, stamps


def _chroma(pixels: Shades) -> Shades:
    red, green, blue = pixels.transpose(2, 0, 1)
    chroma: Shades = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return chroma


def _coloured_marks(pixels: Shades) -> Iterator[Rect]:
    """Yield the box of each group of coloured strokes that has the size of a stamp."""
    down, across = pixels.shape[:2]
    side, ink = max(across, down), (_chroma(pixels) > COLOURED).astype(np.uint8)
    grown = cv2.dilate(ink, np.ones((max(round(STROKE_GAP * side), 1),) * 2, np.uint8))
    for outline in cv2.findContours(grown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, wide, high = cv2.boundingRect(outline)
        is_sized = SMALLEST * side < min(wide, high) and max(wide, high) < LARGEST * side
        if is_sized and ink[y : y + high, x : x + wide].mean() < MOST_INK:
            yield x / across, y / down, (x + wide) / across, (y + high) / down


def _layers(pixels: Shades) -> tuple[Shades, Shades] | None:
    """Part the black ink from one coloured ink, each from 0 to 1 for paper. None if the two do not meet."""
    chroma = _chroma(pixels)
    is_coloured = chroma > COLOURED
    if not is_coloured.any():
        return None
    hues = pixels[is_coloured] - pixels[is_coloured].mean(axis=1, keepdims=True)
    if np.linalg.norm(hues.mean(axis=0)) < SAME_HUE * np.linalg.norm(hues, axis=1).mean():
        return None
    ink = np.median(pixels[chroma >= np.percentile(chroma[is_coloured], 60)], axis=0)
    clearest = pixels[:, :, int(ink.argmax())]  # the channel in which the stamp shows least
    is_black = (clearest < min(BLACK, 0.7 * ink.max())) & ~is_coloured
    if (is_black & (cv2.dilate(is_coloured.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0)).sum() < CROSSINGS:
        return None
    # Each ink lets a share of the light through, and only the stamp's share differs between the channels.
    ratio = (pixels[:, :, int(ink.argmin())] + 1) / (clearest + 1)
    cover = ((1 - ratio) * 255 / np.maximum(255 - ink.min() - ratio * (255 - ink.max()), 1)).clip(0, 1)
    black = (clearest / (255 - cover * (255 - ink.max())) / 0.85).clip(0, 1) ** (1 + 2 * cover)
    return black, 1 - (chroma / (ink.max() - ink.min())).clip(0, 1)
