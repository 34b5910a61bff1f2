"""The two readers of a page's ink: PyMuPDF and pdfplumber. All that follows is the same for both."""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

import pymupdf

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import height, turned, union, width
from knowledge_pipeline.parsing.pdf.words import ASCENT, SLANTED, Fill, Ink, Run, face_of, turn_of, words_of
from knowledge_pipeline.settings import PdfEngine

InkReader = Callable[[pymupdf.Page], Ink]
Drawn = Mapping[str, Any]

THICKEST_RULE = 3.2  # points; a filled rectangle thicker than this is shading
SMALLEST_TYPE = 0.1  # points
TEXT_FLAGS = pymupdf.TEXT_PRESERVE_LIGATURES | pymupdf.TEXT_INHIBIT_SPACES | pymupdf.TEXT_CLIP
UNMAPPED = re.compile(r"\(cid:\d+\)")


@contextmanager
def _pymupdf(path: Path) -> Iterator[InkReader]:
    yield _pymupdf_ink


def _pymupdf_ink(page: pymupdf.Page) -> Ink:
    unrotated: Rect = tuple(page.rect * page.derotation_matrix)
    blocks = page.get_text("rawdict", flags=TEXT_FLAGS)["blocks"]
    runs = [
        _span_run(line, span) for block in blocks for line in block["lines"] for span in line["spans"] if span["chars"]
    ]
    words = words_of(runs, unrotated)
    strokes: list[Rect] = []
    fills: list[Fill] = []
    for path in page.get_cdrawings() if words else ():
        _add_path(path, strokes, fills)
    return Ink(unrotated, words, strokes, fills, page.rotation // 90)


def _span_run(line: Drawn, span: Drawn) -> Run:
    turn, characters = turn_of(*line["dir"]), span["chars"]
    outlined = (
        span["char_flags"] & pymupdf.mupdf.FZ_STEXT_FILLED and span["char_flags"] & pymupdf.mupdf.FZ_STEXT_STROKED
    )
    face = face_of(span["font"], bool(span["flags"] & pymupdf.TEXT_FONT_BOLD or outlined))
    box, size = turned(span["bbox"], turn), span["size"]
    if turn == SLANTED:
        return _slanted("".join(character["c"] for character in characters), box)
    if turn:
        edges = [(character["c"], *turned(character["bbox"], turn)[::2]) for character in characters]
    else:
        edges = [(character["c"], character["bbox"][0], character["bbox"][2]) for character in characters]
    if size < height(box) / 5:  # a bitmap font, which scales its glyphs and not its size
        size = height(box)
    baseline = box[1] + ASCENT * size if line["wmode"] else turned(span["origin"] * 2, turn)[1]
    return Run(edges, baseline, max(size, SMALLEST_TYPE), face, turn)


def _slanted(text: str, box: Rect) -> Run:
    """The whole text as one piece that fills its box."""
    size = max(height(box), SMALLEST_TYPE)
    return Run([(" ".join(text.split()), box[0], box[2])], box[1] + ASCENT * size, size, face_of(""), SLANTED)


def _add_path(path: Drawn, strokes: list[Rect], fills: list[Fill]) -> None:
    stroked, items = "s" in path["type"], path["items"]
    if not stroked and len(items) <= 6 and all(item[0] == "l" for item in items):
        # Rules are often filled polygons with mitred ends.
        if min(width(path["rect"]), height(path["rect"])) <= THICKEST_RULE:
            strokes.append(path["rect"])
        elif all(_is_straight(_between(*item[1:])) for item in items):
            fills.append(Fill(path["rect"], path.get("fill")))
        return
    for kind, *shape in items:
        if kind == "re":
            _add_rectangle(_between(shape[0][:2], shape[0][2:]), stroked, path.get("fill"), strokes, fills)
        elif kind == "qu" and _is_straight(_between(*shape[0][:2])):
            _add_rectangle(_between(*shape[0]), stroked, path.get("fill"), strokes, fills)
        elif kind == "l" and stroked and _is_straight(line := _between(*shape)):
            strokes.append(line)


def _between(*points: tuple[float, float]) -> Rect:
    return union((x, y, x, y) for x, y in points)


def _is_straight(line: Rect) -> bool:
    return min(width(line), height(line)) < 1


def _add_rectangle(rect: Rect, stroked: bool, colour: object, strokes: list[Rect], fills: list[Fill]) -> None:
    x0, y0, x1, y1 = rect
    if min(x1 - x0, y1 - y0) <= THICKEST_RULE:
        strokes.append(rect)
    elif stroked:
        strokes += [(x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)]
    else:
        fills.append(Fill(rect, colour))


@contextmanager
def _pdfplumber(path: Path) -> Iterator[InkReader]:
    import pdfplumber

    with pdfplumber.open(path) as pdf:
        yield lambda page: _pdfplumber_ink(pdf.pages[page.number])


def _pdfplumber_ink(page: Any) -> Ink:
    shown = _pdfplumber_crop(page)
    characters = (character for character in page.chars if character["text"])
    runs = [_character_run(list(group), page) for _, group in groupby(characters, _run_key)]
    words = words_of(runs, shown)
    strokes = [rect for line in page.lines if _is_straight(rect := _rect(line))]
    fills: list[Fill] = []
    for shape in page.rects:
        _add_rectangle(_rect(shape), shape["stroke"], shape["non_stroking_color"], strokes, fills)
    for curve in page.curves:
        lines = [("l", a, b) for a, b in pairwise(curve["pts"])]
        _add_path({"type": "s" if curve["stroke"] else "f", "items": lines, "rect": _rect(curve)}, strokes, fills)
    page.close()  # pdfplumber would keep every page's objects
    return Ink(shown, words, strokes, fills)


def _pdfplumber_crop(page: Any) -> Rect:
    """The crop box among pdfplumber's coordinates. Its own `cropbox` is wrong on a rotated page."""
    media, crop = (
        _between((box[0], -box[1]), (box[2], -box[3])) for box in (page.page_obj.mediabox, page.page_obj.cropbox)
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
        return _slanted("".join(texts), union(boxes))
    origin = (x + page.mediabox[0], page.height - y + page.mediabox[1])
    edges = [(text, box[0], box[2]) for text, box in zip(texts, boxes, strict=True)]
    face = face_of(str(characters[0]["fontname"]))
    return Run(edges, turned(origin * 2, turn)[1], max(height(boxes[0]), SMALLEST_TYPE), face, turn)


ENGINES: Mapping[PdfEngine, Callable[[Path], AbstractContextManager[InkReader]]] = {
    "pymupdf": _pymupdf,
    "pdfplumber": _pdfplumber,
}
