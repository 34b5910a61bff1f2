"""Straightens a scanned or photographed page, so that its lines are level and the right way up, and maps boxes back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import Frame

Corners = NDArray[np.float32]  # clockwise from the top left
Points = NDArray[np.float64]
Matrix = NDArray[np.float64]  # a projection, for rows of x, y and 1

MOST_SKEW = 0.09  # the slope of a sheet that was fed askew; more in a figure is its design
MOST_SLANT = 0.3  # the slope of a photograph's middle line
MOST_FAN = 0.22  # the slope of a photograph's outermost line differs from the middle one's by no more
EDGE_CONTRAST = 40  # of 255
ROUGH_POINTS, FINE_POINTS = 2_500, 20_000
# Gains in sharpness that are more than chance.
LEVEL_GAIN = 1.03
FAN_GAIN = 1.15  # over the best slope alone
UPRIGHT_GAIN = 1.6  # few lines run down a page, so chance gives more

FEWEST_LINES = 3
MOST_GROWTH = 1.6  # of the picture's sides


@dataclass(frozen=True, slots=True)
class Upright:
    """`matrix` takes a point of the original to its place on `picture`."""

    picture: Image.Image
    matrix: Matrix
    original_size: tuple[int, int]

    @classmethod
    def of(cls, picture: Image.Image, turn: int, lines: Sequence[Corners], is_page: bool) -> Self:
        """Turn the picture clockwise by `turn` quarters, and level its lines. Only a page may be seen at a slant."""
        may_fan = is_page and len(lines) >= FEWEST_LINES
        line_height = float(np.median([min(math.dist(c[0], c[1]), math.dist(c[0], c[3])) for c in lines]))
        matrix = _shift(-np.array(picture.size) / 2) @ _rotation(turn * math.pi / 2).round()
        grey = np.asarray(picture.convert("L")).astype(np.int16)
        # The tops and bottoms of letters and rules.
        slope, fan = _vanishing(_projected(_edges(grey, turn % 2), matrix), line_height, may_fan, LEVEL_GAIN)
        matrix = matrix @ _rotation(-math.atan(slope)) @ np.array([(1, 0, fan), (0, 1, 0), (0, 0, 1)])
        if may_fan:
            sides = _sides(_edges(grey, 1 - turn % 2), lines, picture.size, matrix)
            slope, fan = _vanishing(sides[:, ::-1], line_height, may_fan, UPRIGHT_GAIN)
            matrix = matrix @ np.array([(1, 0, 0), (-slope, 1, fan), (0, 0, 1)])
        is_square = np.array_equal(matrix[:2], matrix[:2].round())
        corners = _projected(_corners((0, 0, *picture.size)), matrix)
        reach = MOST_GROWTH * max(picture.size) / 2
        low, high = np.maximum(corners.min(axis=0), -reach), np.minimum(corners.max(axis=0), reach)
        matrix = matrix @ _shift(-low)
        back = np.linalg.inv(matrix).T
        across, down = np.ceil(high - low - 1e-6).astype(int).tolist()
        if np.array_equal(matrix, np.eye(3)):
            return cls(picture, matrix, picture.size)
        level = picture.transform(
            (across, down),
            Image.Transform.PERSPECTIVE,
            (back / back[2, 2]).flatten()[:8].tolist(),
            Image.Resampling.NEAREST if is_square else Image.Resampling.BICUBIC,
            fillcolor=picture.getpixel((0, 0)),
        )
        return cls(level, matrix, picture.size)

    def corners(self, outline: Corners) -> Corners:
        points = _projected(outline, self.matrix)
        return np.roll(points, -int(points.sum(axis=1).argmin()), axis=0).astype(np.float32)

    def original(self, box: Rect) -> Rect:
        """Map a box from shares of the upright picture to shares of the original."""
        points = _projected(_corners(box) * self.picture.size, np.linalg.inv(self.matrix).astype(np.float64))
        (x0, y0), (x1, y1) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return Frame((0, 0, *self.original_size)).shown((x0, y0, x1, y1))


def _corners(box: Rect) -> Points:
    return np.array([(x, y) for x in box[::2] for y in box[1::2]], dtype=np.float64)


def _shift(by: Points) -> Matrix:
    return np.array([(1, 0, 0), (0, 1, 0), (*by, 1)], dtype=np.float64)


def _rotation(angle: float) -> Matrix:
    return np.array([(math.cos(angle), math.sin(angle), 0), (-math.sin(angle), math.cos(angle), 0), (0, 0, 1)])


def _projected(points: Points | Corners, matrix: Matrix) -> Points:
    moved: Points = points @ matrix[:2] + matrix[2]
    return moved[:, :2] / np.maximum(moved[:, 2:], 0.1)


def _edges(grey: NDArray[np.int16], axis: int) -> Points:
    """Return where the shade changes sharply on the way down (axis 0) or across (axis 1)."""
    change = grey[2:] - grey[:-2] if axis == 0 else grey[:, 2:] - grey[:, :-2]
    places = np.flatnonzero(np.abs(change) > EDGE_CONTRAST)
    chosen = np.random.default_rng(0).permutation(places)[: 4 * FINE_POINTS]
    return np.column_stack(np.divmod(chosen, change.shape[1])[::-1]).astype(np.float64)


def _sides(edges: Points, lines: Sequence[Corners], size: tuple[int, int], matrix: Matrix) -> Points:
    """Return points on what runs down a page: its rules and edges, and the beginnings of its lines."""
    text = Image.new("1", size)
    for line in lines:
        ImageDraw.Draw(text).polygon(line.flatten().tolist(), fill=1)
    x, y = edges.astype(int).T
    starts = []
    for line in lines:
        corners = _projected(line, matrix)
        top, bottom = corners[corners[:, 0].argsort()[:2]]
        starts.append(np.linspace(top, bottom, 20))
    points = np.concatenate([_projected(edges[~np.asarray(text)[y, x]], matrix), *starts])
    return np.random.default_rng(0).permutation(points)


def _vanishing(points: Points, line_height: float, may_fan: bool, least_gain: float) -> tuple[float, float]:
    """Return the slope and the fan at which the points fall into the fewest rows.

    Lines that were parallel on the paper meet in one point, so a line's slope is `slope + fan * y`.
    """
    if len(points) < 2:
        return 0, 0
    wide, high = np.maximum(np.abs(points).max(axis=0), 1)

    def sharpest(slopes: Points, fans: Points, row: float, count: int) -> tuple[float, float, float]:
        x, y = points[:count].T.astype(np.float32)
        best = (0.0, 0.0, 0.0)
        for fan in sorted(fans.tolist(), key=abs):
            rows = ((y - slopes.astype(np.float32)[:, None] * x) / (row * (1 + fan * x))).round().astype(np.int32)
            rows -= rows.min()
            length = int(rows.max()) + 2
            counts = np.bincount(
                (rows + length * np.arange(len(slopes))[:, None]).ravel(), minlength=length * len(slopes)
            )
            scores = np.square(counts.reshape(len(slopes), length)).sum(axis=1)
            if scores.max() > best[0]:
                best = float(scores.max()), float(slopes[scores.argmax()]), fan
        return best

    def steps(around: float, reach: float, step: float) -> Points:
        return around + step * np.arange(-round(reach / step), round(reach / step) + 1, dtype=np.float64)

    def refined(most_slope: float, most_fan: float) -> tuple[float, float, float]:
        row = max(line_height / 3, wide / 100)
        slopes, fans = steps(0, most_slope, row / wide), steps(0, most_fan, 2 * row / wide / high)
        found = sharpest(slopes, fans, row, ROUGH_POINTS)
        for finer in (row / 2.5, row / 6):
            slopes = steps(found[1], 2 * finer / wide, finer / wide / 2)
            fans = steps(found[2], 3 * finer / wide / high * bool(most_fan), finer / wide / high)
            found = sharpest(slopes, fans, finer, FINE_POINTS)
        plain = sharpest(np.zeros(1), np.zeros(1), finer, FINE_POINTS)
        return found[0] / plain[0], found[1], found[2]

    gain, slope, _ = refined(MOST_SLANT if may_fan else MOST_SKEW, 0)
    if may_fan:
        # A fan must not fold the picture over.
        fan_gain, fan_slope, fan = refined(MOST_SLANT, min(MOST_FAN / high, 0.5 / wide))
        if fan_gain > max(least_gain, FAN_GAIN * gain):
            return fan_slope, fan
    return (slope, 0) if gain > least_gain else (0, 0)
