"""Tells the lines that OCR has read from those that it has not, such as lines in a script that its model lacks."""

import re
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.parsing.line_breaks import columns
from knowledge_pipeline.parsing.pdf.ocr.upright import Corners

LEAST_CONFIDENCE = 0.5
SURE = 0.9
INK_CONTRAST = 50  # of 255
LONG_LINE = 5  # ems; a shorter mark may be a shape in a picture
THIN = 0.7  # times the usual line; a thinner one is a row of dots
FILLED = 0.5  # of a line's length; the model passes over the letters that it does not know
LOST_SHARE = 0.2  # of the length of all long lines; a signature or a smudge is less

LOW_OR_BLANK = re.compile(r"[\s.,_，。、]")  # `lettered_length` does not measure these


class Reading(NamedTuple):
    """A line as OCR has read it."""

    outline: Corners
    size: float
    text: str
    confidence: float
    ems: float  # the length of its letters


def lettered_length(strip: NDArray[np.uint8]) -> float:
    """Measure a line's picture in ems, without its gaps, its leaders and its blanks to fill in, which lie low."""
    high = strip.shape[0]
    band = strip[high // 4 : high // 2 + 1, :, 1].astype(np.int16)
    inked = np.abs(band - np.median(strip[:, :, 1])).max(axis=0) > INK_CONTRAST
    return len(np.unique(np.flatnonzero(inked) // max(0.4 * high, 1))) / 2


def legible_lines(lines: Sequence[Reading]) -> tuple[list[Reading], bool]:
    """Return the lines to keep, and whether they are nearly all the text. If they are not, only sure ones are kept."""
    usual = median([line.size for line in lines] or [0])
    long = [line for line in lines if line.ems > LONG_LINE and line.size > THIN * usual]
    lost = sum(line.ems for line in long if not _is_whole(line))
    if lost <= max(LOST_SHARE * sum(line.ems for line in long), LONG_LINE):
        return [line for line in lines if line.text and line.confidence >= LEAST_CONFIDENCE], True
    return [line for line in lines if line.confidence >= SURE and line.text and _is_whole(line)], False


def _is_whole(line: Reading) -> bool:
    """Tell whether the text is about as long as the line."""
    if "…" in line.text:  # a Chinese leader stands as high as letters
        return True
    letters = columns(LOW_OR_BLANK.sub("", line.text))
    return line.confidence >= LEAST_CONFIDENCE and letters / 2 > FILLED * line.ems
