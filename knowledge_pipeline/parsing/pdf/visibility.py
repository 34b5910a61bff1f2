"""Removes the characters that a reader does not take for text: those that are covered, unseen or struck out."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import pymupdf

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import centre_y, height, holds, overlap_y, shared_area, turned, width
from knowledge_pipeline.parsing.pdf.words import SLANTED, Run

# In ems.
STRIKE_HEIGHTS = (0.15, 0.5)  # above the baseline; an underline is lower, and the rule above a cell is higher
UNDERLINE = 0.25  # below the baseline, at most
STRIKE_OVERHANG = 0.6  # a longer line is a rule or a chart's grid
SMALLEST_COVER = 4  # points
MOST_COVERS = 500  # more filled boxes than this are a map or a picture
FAINT = 12  # of 255; a smaller contrast shows nothing
REDRAWN_SHARE = 0.9  # a correction may leave most characters where they were, but not all
INSET = (1, 1, -1, -1)  # keeps the blurred edge of a box out of the picture
PROOF_SIDE = 1200  # pixels of the picture that tells whether a character shows

Drawn = Mapping[str, Any]  # a path or a span, as PyMuPDF gives it
Origin = tuple[str, int, int]  # a character, and where it starts in tenths of a point


def origin_of(character: str, point: Sequence[float]) -> Origin:
    return character, round(10 * point[0]), round(10 * point[1])


def without_struck_out(runs: Sequence[Run], strokes: Sequence[Rect]) -> Sequence[Run]:
    """Replace the characters that a line runs through with spaces."""
    kept = list(runs)
    for turn in {run.turn for run in runs if strokes} - {SLANTED}:
        lines = sorted((s for s in (turned(s, turn) for s in strokes) if width(s) > 2 * height(s)), key=centre_y)
        depths = list(map(centre_y, lines))
        crossed: dict[int, list[int]] = {}
        for n, run in enumerate(runs):
            low, high = (run.baseline - ems * run.size for ems in STRIKE_HEIGHTS)
            for line in range(bisect_left(depths, high), bisect_right(depths, low)) if run.turn == turn else ():
                crossed.setdefault(line, []).append(n)
        for line, numbers in crossed.items():
            x0, _, x1, _ = lines[line]
            under = [c for n in numbers for c in runs[n].characters if x0 <= (c[1] + c[2]) / 2 <= x1]
            if _fills(under, x0, x1, runs[numbers[0]].size) and not any(runs[n].face.math for n in numbers):
                for n in numbers:
                    blanked = [(" ", *c[1:]) if x0 <= (c[1] + c[2]) / 2 <= x1 else c for c in kept[n].characters]
                    kept[n] = kept[n]._replace(characters=blanked)
    return kept


def with_underlines(runs: Sequence[Run], strokes: Sequence[Rect]) -> Sequence[Run]:
    """Give an underlined run another look, since many documents mark their headings in no other way."""
    lines = sorted((stroke for stroke in strokes if width(stroke) > 2 * height(stroke)), key=centre_y)
    depths = list(map(centre_y, lines))

    def is_underlined(run: Run) -> bool:
        under = lines[bisect_left(depths, run.baseline) : bisect_right(depths, run.baseline + UNDERLINE * run.size)]
        x0, x1, slack = run.characters[0][1], run.characters[-1][2], STRIKE_OVERHANG * run.size
        return run.turn == 0 and any(abs(line[0] - x0) < slack and abs(line[2] - x1) < slack for line in under)

    if not lines:
        return runs
    return [run._replace(face=run.face._replace(look=run.face.look + 1)) if is_underlined(run) else run for run in runs]


def _fills(characters: Sequence[tuple[str, float, float]], x0: float, x1: float, size: float) -> bool:
    """Tell whether a line ends where its characters do, and has no long stretch without one."""
    if sum(character[0].isalnum() for character in characters) < 2:
        return False
    overhang = max(min(c[1] for c in characters) - x0, x1 - max(c[2] for c in characters))
    return overhang < STRIKE_OVERHANG * size and sum(c[2] - c[1] for c in characters) > 0.7 * (x1 - x0)


def hidden_characters(page: pymupdf.Page, paths: Sequence[Drawn], spans: Sequence[Drawn]) -> set[Origin]:
    """Return the characters under an opaque box that is drawn after them, and the white ones on a white ground.

    A box may be clipped or blended, so the page's picture must confirm it, unless other text is typed over the place.
    """
    # `seqno` counts all that is drawn. While it equals a path's own number, no text has been drawn yet.
    covers = [path for number, path in enumerate(paths) if path["seqno"] > number and _is_opaque_box(path)]
    drawn = page.get_bboxlog() if 0 < len(covers) <= MOST_COVERS else []
    texts = [(number, box) for number, (kind, box) in enumerate(drawn) if kind == "fill-text"]
    covers = [cover for cover in covers if _cuts_into(cover, texts)]
    white = [span for span in spans if span["color"] == 0xFFFFFF and span["alpha"] and _is_on_paper(span, paths)]
    if not (covers or white):
        return set()

    @cache
    def picture() -> pymupdf.Pixmap:
        return page.get_pixmap(matrix=page.derotation_matrix * zoom, colorspace=pymupdf.csGRAY)

    zoom = pymupdf.Matrix(*[PROOF_SIDE / max(page.rect.width, page.rect.height)] * 2)
    hidden = {
        origin_of(c["c"], c["origin"]) for s in white if _is_plain(picture(), s["bbox"], zoom) for c in s["chars"]
    }
    trace = page.get_texttrace() if covers else []
    for cover in covers:
        earlier, later = (list(_inside(trace, cover, is_later)) for is_later in (False, True))
        inner = pymupdf.Rect(cover["rect"]) + INSET
        over = [character[3] for character in later[:MOST_COVERS]]
        unseen = [
            c for c in earlier if any(shared_area(c[3], o) for o in over) or _is_plain(picture(), inner & c[3], zoom)
        ]
        # A printer driver may draw a text again and again, in bands that each begin with a box.
        again = {(c[0], round(c[2][0])) for c in later}
        if sum((c[0], round(c[2][0])) in again for c in unseen) < REDRAWN_SHARE * len(unseen):
            hidden |= {origin_of(chr(c[0]), c[2]) for c in unseen}
    return hidden


def _is_opaque_box(path: Drawn) -> bool:
    is_box = len(path["items"]) == 1 or (len(path["items"]) <= 4 and all(item[0] == "l" for item in path["items"]))
    is_opaque = "f" in path["type"] and path.get("fill_opacity") == 1
    return is_opaque and is_box and min(width(path["rect"]), height(path["rect"])) > SMALLEST_COVER


def _cuts_into(cover: Drawn, texts: Sequence[tuple[int, Rect]]) -> bool:
    """Tell whether the box lies over a text that was drawn before it."""
    rect, earlier = cover["rect"], texts[: bisect_left(texts, (cover["seqno"],))]
    _, top, _, bottom = rect
    return any(shared_area(rect, box) > SMALLEST_COVER**2 for _, box in earlier if box[3] > top and box[1] < bottom)


def _is_on_paper(span: Drawn, paths: Sequence[Drawn]) -> bool:
    return not any(path.get("fill") not in (None, (1, 1, 1)) and holds(path["rect"], span["bbox"]) for path in paths)


def _inside(trace: Sequence[Drawn], cover: Drawn, is_later: bool) -> Iterator[tuple[int, int, Sequence[float], Rect]]:
    spans = (s for s in trace if (s["seqno"] > cover["seqno"]) == is_later and shared_area(s["bbox"], cover["rect"]))
    return (character for span in spans for character in span["chars"] if _lies_in(cover["rect"], character[3]))


def _lies_in(cover: Rect, box: Rect) -> bool:
    return holds(cover, box) and overlap_y(cover, box) > 0.7 * height(box)


def _is_plain(picture: pymupdf.Pixmap, box: Rect, zoom: pymupdf.Matrix) -> bool:
    """Tell whether the middle of the box has one shade only."""
    x0, y0, x1, y1 = pymupdf.Rect(box) * zoom
    middle = pymupdf.Rect(x0, y0 + (y1 - y0) / 3, x1, y1 - (y1 - y0) / 3).irect
    shades = [colour[0] for colour in picture.color_count(colors=True, clip=middle)]
    return bool(shades) and max(shades) - min(shades) < FAINT
