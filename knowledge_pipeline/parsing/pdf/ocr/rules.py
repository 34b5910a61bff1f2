"""Finds the rules and the shading in the picture of a page, and cuts the lines of text at the cells of a table."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.words import Fill

CONTRAST = 28  # of 255, between a rule and the paper on both sides of it
REACH = 4  # pixels; a rule is thinner than twice this
# In heights of a line of text.
SHORTEST_ACROSS, SHORTEST_DOWN = 2.5, 1.5  # longer than any stroke of a character
SHORTEST_BAND, TALLEST_BAND = 6, 5
CELL_GAP = 0.75  # more than the space between two words
MOST_PIECES = 20_000  # more are a photograph or a hatching
MOST_BANDS = 500

Grey = NDArray[np.uint8]


def rules_in(grey: Grey, line_height: float) -> list[Rect]:
    """Return the straight thin lines of an upright picture, in pixels."""
    across = [(x0, y, x1, y) for y, x0, x1 in _thin_runs(grey, SHORTEST_ACROSS * line_height)]
    down = [
        (x, y0, x, y1)
        for x, y0, y1 in _thin_runs(np.asarray(cv2.transpose(grey), np.uint8), SHORTEST_DOWN * line_height)
    ]
    return [*across, *down] if len(across) + len(down) <= MOST_PIECES else []


def shaded_rows(grey: Grey, line_height: float) -> list[Fill]:
    """Return the bands that are darker than what lies above and below them, as a table's header often is."""
    if len(grey) <= 2 * REACH:
        return []
    step = grey[2 * REACH :].astype(np.int16) - grey[: -2 * REACH]
    # Letters and upright rules interrupt a band's edge.
    edges = (
        cv2.blur(np.uint8(255) * edge, (round(2 * line_height), 1)) > 150
        for edge in (step < -CONTRAST, step > CONTRAST)
    )
    tops, bottoms = (list(_runs(edge, SHORTEST_BAND * line_height)) for edge in edges)
    bands: list[Rect] = []
    for y, x0, x1 in tops[:MOST_BANDS]:
        if any(top - REACH <= y < bottom and left < (x0 + x1) / 2 < right for left, top, right, bottom in bands):
            continue
        ends = (end for end, left, right in bottoms if end > y and abs(left - x0) + abs(right - x1) < 2 * line_height)
        if 0.7 * line_height < (end := next(ends, y)) - y < TALLEST_BAND * line_height:
            bands.append((x0, y + REACH, x1, end + REACH))
    return [Fill(band, "shade") for band in bands]


def _thin_runs(grey: Grey, shortest: float) -> Iterator[tuple[float, float, float]]:
    around = np.minimum(grey[: -2 * REACH], grey[2 * REACH :])
    thin = np.maximum(around, CONTRAST) - CONTRAST > grey[REACH:-REACH]
    thin = thin[:-1] | thin[1:]  # a line that is slightly askew steps from one row of pixels to the next
    return _runs(thin, shortest)


def _runs(marked: NDArray[np.bool_], shortest: float) -> Iterator[tuple[float, float, float]]:
    padded = np.pad(marked, ((0, 0), (1, 1))).ravel()
    rows, edges = np.divmod(np.flatnonzero(padded[1:] != padded[:-1]), marked.shape[1] + 2)
    rows, starts, stops = rows[::2], edges[::2], edges[1::2]
    long = stops - starts >= shortest
    return zip((rows[long] + REACH + 0.5).tolist(), starts[long].tolist(), stops[long].tolist(), strict=True)


def cells_in(line: Rect, grey: Grey, rules: Sequence[Rect]) -> list[tuple[float, float]]:
    """Return the left and right edges of the stretches of a line between wide gaps and vertical rules."""
    x0, y0, x1, y1 = map(round, line)
    inset = (y1 - y0) // 5
    strip = grey[max(y0 + inset, 0) : y1 - inset, max(x0, 0) : x1]
    if not strip.size:
        return [(line[0], line[2])]
    inked = np.abs(strip.astype(np.int16) - np.median(strip)).max(axis=0) > 2 * CONTRAST
    walls = sorted(
        {
            r[0] - max(x0, 0)
            for r in rules
            if r[0] == r[2] and x0 < r[0] < x1 and r[1] < y0 + inset and r[3] > y1 - inset
        }
    )
    for wall in walls:
        inked[max(int(wall) - 1, 0) : int(wall) + 2] = False
    columns = np.nonzero(inked)[0]
    if not columns.size:
        return [(line[0], line[2])]
    apart = (np.diff(columns) > CELL_GAP * (y1 - y0)) | (np.diff(np.searchsorted(walls, columns)) > 0)
    cuts = [0, *(np.nonzero(apart)[0] + 1).tolist(), len(columns)]
    if len(cuts) == 2 and not walls:
        return [(line[0], line[2])]
    return [(max(x0, 0) + columns[a] - inset, max(x0, 0) + columns[b - 1] + inset) for a, b in pairwise(cuts)]
