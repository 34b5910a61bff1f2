"""Reads a page's ink with pdfplumber."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.engines.drawing import (
    SMALLEST_TYPE,
    Drawn,
    InkReader,
    add_path,
    add_rectangle,
    between,
    is_straight,
    slanted_run,
)
from knowledge_pipeline.parsing.pdf.geometry import height, turned, union
from knowledge_pipeline.parsing.pdf.ink import ink_of
from knowledge_pipeline.parsing.pdf.words import SLANTED, Drawing, Ink, Run, face_of, turn_of

UNMAPPED = re.compile(r"\(cid:\d+\)")


@contextmanager
def open_with_pdfplumber(path: Path) -> Iterator[InkReader]:
    import pdfplumber

    with pdfplumber.open(path) as pdf:
        yield lambda page: _ink(pdf.pages[page.number])


def _ink(page: Any) -> Ink:
    shown = _crop(page)
    characters = (character for character in page.chars if character["text"])
    runs = [_character_run(list(group), page) for _, group in groupby(characters, _run_key)]
    drawing = Drawing([rect for line in page.lines if is_straight(rect := _rect(line))])
    for shape in page.rects:
        add_rectangle(_rect(shape), shape["stroke"], shape["non_stroking_color"], drawing)
    for curve in page.curves:
        kind = "c" if any(step[0] in "cvy" for step in curve["path"]) and not curve["stroke"] else "l"
        lines = [(kind, a, b) for a, b in pairwise(curve["pts"])]
        add_path({"type": "s" if curve["stroke"] else "f", "items": lines, "rect": _rect(curve)}, drawing)
    page.close()  # pdfplumber would keep every page's objects
    return ink_of(runs, shown, drawing)


def _crop(page: Any) -> Rect:
    """Return the crop box in pdfplumber's coordinates. Its own `cropbox` is wrong on a rotated page."""
    media, crop = (
        between((box[0], -box[1]), (box[2], -box[3])) for box in (page.page_obj.mediabox, page.page_obj.cropbox)
    )
    crop = (max(crop[0], media[0]), max(crop[1], media[1]), min(crop[2], media[2]), min(crop[3], media[3]))
    media, crop = turned(media, page.rotation // 90), turned(crop, page.rotation // 90)
    dx, dy = page.mediabox[0] - media[0], page.mediabox[1] - media[1]
    return crop[0] + dx, crop[1] + dy, crop[2] + dx, crop[3] + dy


def _rect(shape: Drawn) -> Rect:
    return shape["x0"], shape["top"], shape["x1"], shape["bottom"]


def _run_key(character: Drawn) -> tuple[object, ...]:
    a, b, _, _, x, y = character["matrix"]
    across = (a * y - b * x) / (math.hypot(a, b) or 1)
    return character["fontname"], a, b, round(across, 1), round(character["size"], 1) if not b else 0


def _character_run(characters: list[Drawn], page: Any) -> Run:
    a, b, _, _, x, y = characters[0]["matrix"]
    turn = turn_of(a, -b)
    texts = [UNMAPPED.sub("\ufffd", character["text"]) for character in characters]
    boxes = [turned(_rect(character), turn) for character in characters]
    if turn == SLANTED:
        return slanted_run("".join(texts), union(boxes))
    origin = (x + page.mediabox[0], page.height - y + page.mediabox[1])
    edges = [(text, box[0], box[2]) for text, box in zip(texts, boxes, strict=True)]
    face = face_of(str(characters[0]["fontname"]))
    return Run(edges, turned(origin * 2, turn)[1], max(height(boxes[0]), SMALLEST_TYPE), face, turn)
