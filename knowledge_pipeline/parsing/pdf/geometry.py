"""Rectangles with the origin top left, and the quarter turns between a page as stored, as read and as shown."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from knowledge_pipeline.document import Rect

BOX_DIGITS = 4  # a tenth of a point on A4


class Placed(Protocol):
    @property
    def rect(self) -> Rect: ...


Item = TypeVar("Item", bound=Placed)


def turned(rect: Rect, quarters: int) -> Rect:
    """Turn clockwise about the origin."""
    x0, y0, x1, y1 = rect
    for _ in range(quarters % 4):
        x0, y0, x1, y1 = -y1, x0, -y0, x1
    return x0, y0, x1, y1


def mirrored(rect: Rect) -> Rect:
    return -rect[2], rect[1], -rect[0], rect[3]


def union(rects: Iterable[Rect]) -> Rect:
    x0, y0, x1, y1 = zip(*rects, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def centre_x(rect: Rect) -> float:
    return (rect[0] + rect[2]) / 2


def centre_y(rect: Rect) -> float:
    return (rect[1] + rect[3]) / 2


def width(rect: Rect) -> float:
    return rect[2] - rect[0]


def height(rect: Rect) -> float:
    return rect[3] - rect[1]


def area(rect: Rect) -> float:
    return width(rect) * height(rect)


def holds(outer: Rect, inner: Rect) -> bool:
    """Whether the centre of `inner` lies in `outer`."""
    return 2 * outer[0] <= inner[0] + inner[2] <= 2 * outer[2] and 2 * outer[1] <= inner[1] + inner[3] <= 2 * outer[3]


def overlap_x(a: Rect, b: Rect) -> float:
    """Return the width that both share, which is negative if there is a gap."""
    return min(a[2], b[2]) - max(a[0], b[0])


def overlap_y(a: Rect, b: Rect) -> float:
    return min(a[3], b[3]) - max(a[1], b[1])


def shared_area(a: Rect, b: Rect) -> float:
    return max(overlap_x(a, b), 0) * max(overlap_y(a, b), 0)


def level(a: Rect, b: Rect) -> bool:
    """Whether two pieces of text stand on one line, allowing for superscripts."""
    return overlap_y(a, b) > 0.55 * min(a[3] - a[1], b[3] - b[1])


def rows_of(items: Iterable[Item]) -> list[list[Item]]:
    """Group into lines, top to bottom and each left to right."""
    rows: list[list[Item]] = []
    anchor = (0.0, 0.0, 0.0, 0.0)
    for item in sorted(items, key=lambda item: item.rect[1] + item.rect[3]):
        rect = item.rect
        if rows and level(anchor, rect):
            rows[-1].append(item)
            # A superscript comes first, and must not stand for its line. Nor must a drop capital.
            if height(anchor) < height(rect) < 2 * height(anchor) or height(anchor) > 2 * height(rect):
                anchor = rect
        else:
            rows.append([item])
            anchor = rect
    return [sorted(row, key=lambda item: item.rect[0]) for row in rows]


@dataclass(frozen=True, slots=True)
class Frame:
    """A page turned so that its text is upright. `to_shown` more quarter turns give the page as it is shown.

    On a page that reads from right to left, everything is `mirrored` too.
    """

    page: Rect
    to_shown: int = 0
    mirrored: bool = False

    def shown(self, rect: Rect) -> Rect:
        """Convert a rectangle from points to shares of the page as it is shown, from 0 to 1."""
        if self.mirrored:
            return Frame(mirrored(self.page), self.to_shown).shown(mirrored(rect))
        page = turned(self.page, self.to_shown)
        x0, y0, x1, y1 = turned(rect, self.to_shown)
        across, down = width(page), height(page)
        return (
            _share(x0 - page[0], across),
            _share(y0 - page[1], down),
            _share(x1 - page[0], across),
            _share(y1 - page[1], down),
        )

    def in_points(self, shares: Rect) -> Rect:
        """Convert a rectangle from shares of the upright page to points."""
        if self.mirrored:
            return mirrored(Frame(mirrored(self.page)).in_points(shares))
        left, top, across, down = self.page[0], self.page[1], width(self.page), height(self.page)
        return left + shares[0] * across, top + shares[1] * down, left + shares[2] * across, top + shares[3] * down


def _share(part: float, whole: float) -> float:
    return round(min(max(part / whole, 0.0), 1.0), BOX_DIGITS)
