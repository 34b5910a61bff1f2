"""Turns paths into rules and shading, and slanted text into one run, for both engines."""

from collections.abc import Callable, Mapping
from typing import Any

import pymupdf

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import height, union, width
from knowledge_pipeline.parsing.pdf.words import ASCENT, SLANTED, Drawing, Fill, Ink, Run, Shape, face_of

InkReader = Callable[[pymupdf.Page], Ink]
Drawn = Mapping[str, Any]

THICKEST_RULE = 3.2  # points; a filled rectangle thicker than this is shading
SMALLEST_TYPE = 0.1  # points


def slanted_run(text: str, box: Rect) -> Run:
    """Make a run that has the whole text as one character, which fills the box."""
    size = max(height(box), SMALLEST_TYPE)
    return Run([(" ".join(text.split()), box[0], box[2])], box[1] + ASCENT * size, size, face_of(""), SLANTED)


def add_path(path: Drawn, drawing: Drawing) -> None:
    stroked, items = "s" in path["type"], path["items"]
    if not stroked and len(items) <= 6 and all(item[0] == "l" for item in items):
        # Rules are often filled polygons with mitred ends.
        if min(width(path["rect"]), height(path["rect"])) <= THICKEST_RULE:
            drawing.strokes.append(path["rect"])
        elif all(is_straight(between(*item[1:])) for item in items):
            drawing.fills.append(Fill(path["rect"], path.get("fill")))
        return
    others = 0
    for kind, *shape in items:
        if kind == "re":
            add_rectangle(between(shape[0][:2], shape[0][2:]), stroked, path.get("fill"), drawing)
        elif kind == "qu" and is_straight(between(*shape[0][:2])):
            add_rectangle(between(*shape[0]), stroked, path.get("fill"), drawing)
        elif kind == "l" and stroked and is_straight(line := between(*shape)):
            drawing.strokes.append(line)
        else:
            others += 1
    if others:
        drawing.shapes.append(Shape(path["rect"], others, "f" in path["type"]))


def between(*points: tuple[float, float]) -> Rect:
    return union((x, y, x, y) for x, y in points)


def is_straight(line: Rect) -> bool:
    return min(width(line), height(line)) < 1


def add_rectangle(rect: Rect, stroked: bool, colour: object, drawing: Drawing) -> None:
    x0, y0, x1, y1 = rect
    if min(x1 - x0, y1 - y0) <= THICKEST_RULE:
        drawing.strokes.append(rect)
    elif stroked:
        drawing.strokes.extend([(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)])
    else:
        drawing.fills.append(Fill(rect, colour))
