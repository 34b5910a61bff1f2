"""Finds a page's figures: its pictures, and the drawing that each figure caption stands under or over."""

from collections.abc import Sequence

import pymupdf

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.characters import FIGURE_CAPTION, TABLE_CAPTION
from knowledge_pipeline.parsing.pdf.file import frame_of
from knowledge_pipeline.parsing.pdf.geometry import (
    area,
    centre_y,
    height,
    holds,
    overlap_x,
    overlap_y,
    shared_area,
    union,
    width,
)
from knowledge_pipeline.parsing.pdf.layout import Paragraph, Part, box_of, texts_of

PICTURES = ("fill-image", "fill-imgmask")
# Shares of the page.
SMALLEST_AREA = 0.02  # less is a logo or an icon
NARROWEST = 0.03  # less is a rule or a border
LINE_WIDTH, LINE_HEIGHT = 0.25, 0.012  # a smaller picture of this shape may be a line of type
FORMULA_WIDTH = 0.06  # a narrower one is an icon
MARGIN = 0.11  # a picture that lies wholly in the top or bottom margin is a letterhead
TOUCH = 0.004
FARTHEST_CAPTION = 0.08
BACKDROP_CHARACTERS = 400  # a picture under more typed text is a background, or a scan with a text layer
MOST_TILES = 300  # more pictures on a page are taken as one
PROSE_CHARACTERS = 45  # a line; a figure's labels are shorter


def picture_frames(page: pymupdf.Page) -> list[Rect]:
    """Return where pictures are drawn on the page as shown, from 0 to 1."""
    return _drawn(page, PICTURES)


def _drawn(page: pymupdf.Page, kinds: Sequence[str]) -> list[Rect]:
    frame = frame_of(page)
    return [frame.shown(box) for kind, box in page.get_bboxlog() if kind in kinds]


def readable_pictures(page: pymupdf.Page, parts: Sequence[Part]) -> list[Rect]:
    """Return the pictures that may hold words of their own. Tiles and strips that touch make one picture."""
    tiles = [frame for frame in picture_frames(page) if area(frame)] if page.get_images() else []
    tiles = [tile for tile in tiles if _characters_in(tile, parts) <= BACKDROP_CHARACTERS]
    frames: list[Rect] = []
    for tile in tiles if len(tiles) <= MOST_TILES else [union(tiles)]:
        while touching := [f for f in frames if min(overlap_x(f, tile), overlap_y(f, tile)) > -TOUCH]:
            frames, tile = [f for f in frames if f not in touching], union([tile, *touching])
        frames.append(tile)
    inside = [frame for frame in frames if frame[3] > MARGIN and frame[1] < 1 - MARGIN]
    return [frame for frame in inside if _is_large(frame) or _is_line_of_type(frame, parts)]


def _is_line_of_type(frame: Rect, parts: Sequence[Part]) -> bool:
    """Tell whether a small picture may be a formula or a heading with a shadow. A band behind typed text is neither."""
    boxes = list(map(box_of, parts))
    if height(frame) < LINE_HEIGHT or any(shared_area(frame, box) for box in boxes):
        return False
    near = [box for box in boxes if overlap_x(box, frame) > 0 and overlap_y(box, frame) > -NARROWEST]
    is_between_lines = len({centre_y(box) < centre_y(frame) for box in near}) == 2
    return width(frame) >= (max(FORMULA_WIDTH, 2 * height(frame)) if is_between_lines else LINE_WIDTH)


def _is_large(frame: Rect) -> bool:
    return area(frame) >= SMALLEST_AREA and min(width(frame), height(frame)) >= NARROWEST


def _characters_in(frame: Rect, parts: Sequence[Part]) -> int:
    if area(frame) < SMALLEST_AREA:
        return 0
    return sum(len(text) for part in parts if holds(frame, box_of(part)) for text in texts_of(part))


def with_captioned_figures(parts: list[Part], page: pymupdf.Page) -> list[Part]:
    """Gather each figure's caption and the words inside it, and mark them with the figure's box."""
    captions = [part for part in parts if isinstance(part, Paragraph) and FIGURE_CAPTION.match(part.text)]
    marks = _drawn(page, (*PICTURES, "fill-path", "stroke-path")) if captions else []
    for caption in captions:
        found = (_figure_beside(caption, parts, marks, side) for side in (-1, 1))
        frame = min(filter(None, found), key=lambda frame: -overlap_y(frame, box_of(caption)), default=None)
        if frame is None:
            continue
        reach = union([frame, (frame[0], centre_y(box_of(caption)), frame[2], centre_y(box_of(caption)))])
        inside = [p for p in parts if isinstance(p, Paragraph) and p not in captions and holds(reach, box_of(p))]
        in_order = (*inside, caption) if centre_y(box_of(caption)) > centre_y(frame) else (caption, *inside)
        members = [part._replace(figure=frame) for part in in_order]
        parts = [new for p in parts for new in (members if p is caption else () if p in inside else (p,))]
        marks = [mark for mark in marks if not holds(frame, mark)]
    return parts


def _figure_beside(caption: Paragraph, parts: Sequence[Part], marks: Sequence[Rect], side: int) -> Rect | None:
    """Return the box of what is drawn between the caption and the nearest prose above it (-1) or below it (1)."""
    box = box_of(caption)

    def beyond(rect: Rect) -> tuple[float, float]:
        return (rect[1] - box[3], rect[3] - box[3]) if side > 0 else (box[1] - rect[3], box[1] - rect[1])

    walls = [box_of(p) for p in parts if p is not caption and _ends_figure(p) and overlap_x(box_of(p), box) > 0]
    # Prose inside a frame that adjoins the caption belongs to the figure.
    frames = [m for m in marks if -2 * TOUCH < beyond(m)[0] < NARROWEST and _is_large(m)]
    walls = [wall for wall in walls if beyond(wall)[0] > -TOUCH and not any(holds(frame, wall) for frame in frames)]
    wall = min(walls, key=beyond, default=None)
    limit = beyond(wall)[0] + TOUCH if wall else 1
    column = union([box, wall]) if wall else box
    own = [
        m
        for m in marks
        if beyond(m)[0] > -2 * TOUCH and beyond(m)[1] < limit and MARGIN / 2 < centre_y(m) < 1 - MARGIN / 2
    ]
    own = [mark for mark in own if overlap_x(mark, column) > 0]
    return frame if own and _is_large(frame := union(own)) and beyond(frame)[0] < FARTHEST_CAPTION else None


def _ends_figure(part: Part) -> bool:
    if not isinstance(part, Paragraph) or FIGURE_CAPTION.match(part.text) or TABLE_CAPTION.match(part.text):
        return True
    is_prose = len(part.lines) > 1 and len(part.lines[0].text) > PROSE_CHARACTERS / (1 if part.text.isascii() else 2)
    return is_prose and not part.lines[0].ocr and not part.lines[0].pieces
