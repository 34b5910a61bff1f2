"""Turns a scanned picture so that its lines are level and the right way up, and maps boxes back."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import Frame

Corners = NDArray[np.float32]  # clockwise from the top left

MOST_SKEW = 5  # degrees; more is a design, not a sheet that was fed askew
EDGE_CONTRAST = 40  # of 255
SAMPLE_POINTS = 40_000
CLEAR_GAIN = 1.05  # a smaller gain is chance, as in a photograph


@dataclass(frozen=True, slots=True)
class Upright:
    """A point `p` of the original lies at `p @ rotation + shift` on `picture`."""

    picture: Image.Image
    rotation: NDArray[np.float64]
    shift: NDArray[np.float64]
    original_size: tuple[int, int]

    @classmethod
    def of(cls, picture: Image.Image, turn: int) -> Self:
        """Turn the picture clockwise by `turn` quarters, less the skew of its lines."""
        angle = turn * math.pi / 2 - _skew(picture, turn)
        rotation = np.array([(math.cos(angle), math.sin(angle)), (-math.sin(angle), math.cos(angle))])
        turned = picture.rotate(
            -math.degrees(angle), Image.Resampling.BICUBIC, expand=True, fillcolor=picture.getpixel((0, 0))
        )
        return cls(turned, rotation, (np.array(turned.size) - np.array(picture.size) @ rotation) / 2, picture.size)

    def corners(self, outline: Corners) -> Corners:
        points = outline @ self.rotation + self.shift
        return np.roll(points, -int(points.sum(axis=1).argmin()), axis=0).astype(np.float32)

    def original(self, box: Rect) -> Rect:
        """Map a box from shares of the upright picture to shares of the original."""
        corners = np.array([(x, y) for x in box[::2] for y in box[1::2]]) * self.picture.size
        points = (corners - self.shift) @ self.rotation.T
        (x0, y0), (x1, y1) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return Frame((0, 0, *self.original_size)).shown((x0, y0, x1, y1))


def _skew(picture: Image.Image, turn: int) -> float:
    """Return the angle by which the lines lean clockwise: that at which the ink falls into the fewest rows."""
    grey = np.rot90(np.asarray(picture.convert("L")), -turn).astype(np.int16)
    y, x = np.nonzero(np.abs(grey[1:] - grey[:-1]) > EDGE_CONTRAST)  # the tops and bottoms of letters and rules
    step = len(x) // SAMPLE_POINTS + 1
    y, x = y[::step], x[::step]

    def sharpness(degrees: float) -> float:
        rows = np.round(y - x * math.tan(math.radians(degrees))).astype(np.int64)
        return float(np.square(np.bincount(rows - rows.min(initial=0))).sum())

    rough = max(np.linspace(-MOST_SKEW, MOST_SKEW, 41), key=sharpness)
    best = max(np.linspace(rough - 0.25, rough + 0.25, 17), key=sharpness)
    return math.radians(best) if sharpness(best) > CLEAR_GAIN * sharpness(0) else 0
