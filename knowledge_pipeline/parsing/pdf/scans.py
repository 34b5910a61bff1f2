"""Tells a scan page, which shows something but has no usable text, from a page of text and from a blank one."""

import re
from collections.abc import Sequence

import pymupdf
from PIL import Image

from knowledge_pipeline.parsing.pdf.figures import picture_frames
from knowledge_pipeline.parsing.pdf.geometry import area, centre_y, height, shared_area, turned
from knowledge_pipeline.parsing.pdf.words import SLANTED, Ink, Word

MARGIN = 0.12  # of the page's height; stamps, page numbers and download notices stand here
STAMP_CHARACTERS = 80  # outside the margins; about a line
PICTURE_SHARE = 0.7  # of the page, under a stamp; less is a figure with a caption
BARE_PICTURE_SHARE = 0.25  # with text in the margins only; less is a logo
OUTLINED_SEGMENTS = 200  # text drawn as curves, or a drawing; fewer are a frame or a rule
GIBBERISH_SHARE = 0.4
GIBBERISH_SIGNS = 8  # different rare signs; a table of prices has many of one or two
LANGUAGE_SHARE = 0.15  # source code is full of signs too, but has more words than this
THUMBNAIL_SIDE = 400
LEAST_CONTRAST = 24  # of 255; a blank sheet's grain has less

# No character, a private one, or a control code.
UNMAPPED = re.compile("[\ufffd\ue000-\uf8ff\x00-\x1f\x7f-\x9f\U000f0000-\U0010ffff]")
RARE_SIGN = re.compile("[\xa1-\xb6\xb8-\u02ff!\"#$&'*+;<=>?@\\\\^`{}~]")
LANGUAGE = re.compile(r"[a-z]{3,}|[\u0370-\u1fff\u2e80-\ud7ff]{2,}")


def is_gibberish(words: Sequence[Word]) -> bool:
    """Whether most of the text is glyph numbers taken for characters, as from a font with no Unicode map."""
    text = "".join(word.text for word in words)
    unmapped = len(UNMAPPED.findall(text))
    if unmapped > GIBBERISH_SHARE * len(text):
        return True
    if len(text) < STAMP_CHARACTERS / 2:
        return False
    signs = RARE_SIGN.findall(text)
    if len(set(signs)) < GIBBERISH_SIGNS or unmapped + len(signs) < GIBBERISH_SHARE / 2 * len(text):
        return False
    return sum(len(found) for word in words for found in LANGUAGE.findall(word.text)) < LANGUAGE_SHARE * len(text)


def is_unmapped(word: Word) -> bool:
    """Tell whether a word is in a font with no Unicode map. One or two such signs are a symbol or a bullet."""
    count = len(UNMAPPED.findall(word.text)) if not (word.text.isascii() and word.text.isprintable()) else 0
    return count > max(2, len(word.text) / 2) and not word.face.math and word.turn != SLANTED


def body_words(ink: Ink) -> list[Word]:
    """Return the words that are neither in the margins nor in a slanted watermark."""
    pages = [turned(ink.page, turn) for turn in range(SLANTED)]
    return [
        word
        for word in ink.words
        if word.turn != SLANTED
        and MARGIN < (centre_y(word.rect) - pages[word.turn][1]) / height(pages[word.turn]) < 1 - MARGIN
    ]


def is_scan(page: pymupdf.Page, ink: Ink, body: Sequence[Word]) -> bool:
    if sum(len(word.text) for word in body) > STAMP_CHARACTERS:
        return False
    sheet = tuple(page.rect * page.derotation_matrix)
    covered = sum(map(area, picture_frames(page)))
    if body:
        return covered > PICTURE_SHARE
    if covered > (BARE_PICTURE_SHARE if ink.words else 0):
        return _shows_something(page)
    x0, y0, x1, y1 = sheet
    inner = (x0 + MARGIN * x1, y0 + MARGIN * y1, x1 - MARGIN * x1, y1 - MARGIN * y1)  # clear of a printer's marks
    paths = (path for path in page.get_cdrawings() if shared_area(path["rect"], inner))
    return sum(len(path["items"]) for path in paths) > OUTLINED_SEGMENTS


def _shows_something(page: pymupdf.Page) -> bool:
    zoom = THUMBNAIL_SIDE / max(page.rect.width, page.rect.height)
    pixels = page.get_pixmap(matrix=pymupdf.Matrix(zoom, zoom), colorspace=pymupdf.csGRAY)
    counts = Image.frombytes("L", (pixels.width, pixels.height), pixels.samples).histogram()
    shades = [shade for shade, count in enumerate(counts) if count]
    return shades[-1] - shades[0] > LEAST_CONTRAST or shades[-1] < 255 - LEAST_CONTRAST
