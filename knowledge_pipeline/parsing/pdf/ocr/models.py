"""Runs the two PP-OCR models that RapidOCR ships: one finds the lines of text in a picture, and one reads a line."""

import math
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from numpy.typing import NDArray

from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.inference import compile_graph, infer, runtime
from knowledge_pipeline.parsing.pdf.ocr.upright import Corners
from knowledge_pipeline.parsing.pdf.parallel import own_cores

if TYPE_CHECKING:
    from openvino import InferRequest, Model

MOST_THREADS = 8  # a page has too few lines to keep more busy
# The finder's settings, as its makers give them.
SIDE_STEP = 32  # pixels; both sides of its picture are multiples of this
TEXT_LIKELIHOOD, LINE_LIKELIHOOD = 0.3, 0.5  # of one pixel, and on average in a line
CORE_GROWTH = 1.6  # it marks only the core of a line, which is grown by this times its area over its perimeter
THINNEST_CORE = 3  # pixels
MOST_LINES = 1_000
# The reader's picture, in pixels.
LINE_HEIGHT = 48
NARROWEST_LINE = 160
WIDTHS_AN_OCTAVE = 6  # a new width costs as much as two lines do, so lines are padded to a few widths
TALL = 1.5  # times its width; so tall a line runs up or down

Pixels = NDArray[np.uint8]  # blue, green and red

cv2.setNumThreads(1)  # its threads would spin on the cores that the models need


def find_lines(picture: Pixels) -> list[Corners]:
    """Return the outline of each line of text, from the top down."""
    size = np.array(picture.shape[1::-1])
    fitted = (size / SIDE_STEP).round().astype(int) * SIDE_STEP
    likelihood = infer(_finder(), _as_input(cv2.resize(picture, fitted.tolist())))[0, 0]
    marked = cv2.dilate((likelihood > TEXT_LIKELIHOOD).astype(np.uint8), np.ones((2, 2), np.uint8))
    outlines = []
    for contour in cv2.findContours(marked, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0][:MOST_LINES]:
        core = cv2.minAreaRect(contour)
        if min(core[1]) >= THINNEST_CORE and _mean_inside(likelihood, cv2.boxPoints(core)) >= LINE_LIKELIHOOD:
            growth = 2 * round(CORE_GROWTH * math.prod(core[1]) / (2 * sum(core[1])))
            corners = cv2.boxPoints((core[0], (core[1][0] + growth, core[1][1] + growth), core[2]))
            outlines.append(_clockwise((corners * size / fitted).round().clip(0, size - 1).astype(np.float32)))
    return sorted(outlines, key=lambda outline: (outline[0, 1], outline[0, 0]))


def _mean_inside(values: NDArray[np.float32], corners: NDArray[np.generic]) -> float:
    points = corners.astype(np.int32).clip(0)
    x, y, wide, high = cv2.boundingRect(points)
    part = values[y : y + high, x : x + wide]
    return cv2.mean(part, cv2.fillPoly(np.zeros(part.shape, np.uint8), [points - (x, y)], 1))[0]


def _clockwise(corners: Corners) -> Corners:
    left, right = (pair[pair[:, 1].argsort()] for pair in np.split(corners[corners[:, 0].argsort()], 2))
    return np.array([left[0], right[0], right[1], left[1]])


def cut_out(picture: Pixels, outline: Corners) -> Pixels:
    """Return a line as a level strip. A tall one is turned a quarter anticlockwise."""
    top, right, bottom, left = np.linalg.norm(outline - np.roll(outline, -1, axis=0), axis=1)
    wide, high = max(int(max(top, bottom)), 1), max(int(max(left, right)), 1)
    corners = np.array([(0, 0), (wide, 0), (wide, high), (0, high)], np.float32)
    matrix = cv2.getPerspectiveTransform(outline, corners)
    strip = cv2.warpPerspective(picture, matrix, (wide, high), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return np.rot90(np.asarray(strip, np.uint8), int(high >= TALL * wide))


def read_lines(strips: Sequence[Pixels]) -> list[tuple[str, float]]:
    """Return the text of each strip, with the model's confidence from 0 to 1. The strips are read on all cores."""
    return _reader().read(strips)


class _Reader:
    def __init__(self) -> None:
        graph, threads = _graph("rec"), min(own_cores(), MOST_THREADS)
        self._characters = ["", *graph.get_rt_info(["framework", "character"]).astype(str).split("\n"), " "]
        self._model = compile_graph(graph, threads, streams=threads)
        self._pool, self._own = ThreadPoolExecutor(threads), threading.local()

    def read(self, strips: Sequence[Pixels]) -> list[tuple[str, float]]:
        longest_first = sorted(range(len(strips)), key=lambda n: strips[n].shape[0] / strips[n].shape[1])
        futures = {n: self._pool.submit(self._read_one, strips[n]) for n in longest_first}
        return [futures[n].result() for n in range(len(strips))]

    def _read_one(self, strip: Pixels) -> tuple[str, float]:
        if not hasattr(self._own, "request"):
            self._own.request = self._model.create_infer_request()
        wide = math.ceil(LINE_HEIGHT * strip.shape[1] / strip.shape[0])
        line = _as_input(cv2.resize(np.ascontiguousarray(strip), (wide, LINE_HEIGHT)))
        padded = np.pad(line, ((0, 0), (0, 0), (0, 0), (0, _padded_width(wide) - wide)))
        [odds] = infer(self._own.request, padded)
        codes = odds.argmax(axis=1)
        # A character lasts for several steps, and a 0 parts two that are alike.
        steps = np.flatnonzero((codes != 0) & (np.diff(codes, prepend=0) != 0))
        text = "".join(self._characters[code] for code in codes[steps])
        return text, float(odds[steps, codes[steps]].mean()) if text else 0


def _padded_width(wide: int) -> int:
    steps = math.ceil(WIDTHS_AN_OCTAVE * math.log2(max(wide / NARROWEST_LINE, 1)))
    return 32 * math.ceil(NARROWEST_LINE * 2 ** (steps / WIDTHS_AN_OCTAVE) / 32)


def _as_input(picture: NDArray[np.generic]) -> NDArray[np.float32]:
    return picture.transpose(2, 0, 1)[None].astype(np.float32, order="C") / np.float32(127.5) - np.float32(1)


@cache
def _finder() -> "InferRequest":
    return compile_graph(_graph("det"), min(own_cores(), MOST_THREADS)).create_infer_request()


@cache
def _reader() -> _Reader:
    return _Reader()


def _graph(task: str) -> "Model":
    """Open a model's file in RapidOCR's package, which takes too long to import."""
    package = find_spec("rapidocr")
    found = sorted(Path(package.origin).parent.glob(f"models/*_{task}_*.onnx")) if package and package.origin else []
    if not found:
        reason = "needs RapidOCR's missing models; run `pip install --force-reinstall --no-deps rapidocr`"
        raise IngestError(ErrorCode.MISSING_DEPENDENCY, reason)
    return runtime().read_model(found[-1])
