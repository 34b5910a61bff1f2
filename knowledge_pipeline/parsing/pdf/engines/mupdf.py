"""Reads a page's ink with PyMuPDF."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pymupdf

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.engines.drawing import SMALLEST_TYPE, Drawn, InkReader, add_path, slanted_run
from knowledge_pipeline.parsing.pdf.geometry import height, turned
from knowledge_pipeline.parsing.pdf.ink import ink_of
from knowledge_pipeline.parsing.pdf.visibility import hidden_characters, origin_of
from knowledge_pipeline.parsing.pdf.words import ASCENT, SLANTED, Drawing, Ink, Run, face_of, turn_of

TEXT_FLAGS = pymupdf.TEXT_PRESERVE_LIGATURES | pymupdf.TEXT_INHIBIT_SPACES | pymupdf.TEXT_CLIP
WIDEST_GLYPH = 2.5  # ems


@contextmanager
def open_with_pymupdf(path: Path) -> Iterator[InkReader]:
    yield _ink


def _ink(page: pymupdf.Page) -> Ink:
    unrotated: Rect = tuple(page.rect * page.derotation_matrix)
    blocks = page.get_text("rawdict", flags=TEXT_FLAGS)["blocks"]
    spans = [(line, span) for block in blocks for line in block["lines"] for span in line["spans"] if span["chars"]]
    paths = page.get_cdrawings() if spans else []
    if hidden := hidden_characters(page, paths, [span for _, span in spans]):
        for character in (character for _, span in spans for character in span["chars"]):
            if (origin := origin_of(character["c"], character["origin"])) in hidden:
                hidden.remove(origin)  # a correction may put the same character in the same place
                character["c"] = " "
    drawing = Drawing()
    for path in paths:
        add_path(path, drawing)
    return ink_of([_span_run(*each) for each in spans], unrotated, drawing, page.rotation // 90)


def _span_run(line: Drawn, span: Drawn) -> Run:
    turn, characters = turn_of(*line["dir"]), span["chars"]
    outlined = (
        span["char_flags"] & pymupdf.mupdf.FZ_STEXT_FILLED and span["char_flags"] & pymupdf.mupdf.FZ_STEXT_STROKED
    )
    bold, italic = span["flags"] & pymupdf.TEXT_FONT_BOLD or outlined, span["flags"] & pymupdf.TEXT_FONT_ITALIC
    face = face_of(span["font"], bool(bold), bool(italic), span["color"] & 0xFFFFFF, span["alpha"] or 255)
    box, size = turned(span["bbox"], turn), span["size"]
    if turn == SLANTED:
        return slanted_run("".join(character["c"] for character in characters), box)
    if turn:
        edges = [(character["c"], *turned(character["bbox"], turn)[::2]) for character in characters]
    else:
        edges = [(character["c"], character["bbox"][0], character["bbox"][2]) for character in characters]
    # A bitmap font scales its glyphs and not its size. A font with large signs for formulas is only very high.
    if size < height(box) / 5 and max(x1 - x0 for _, x0, x1 in edges) > WIDEST_GLYPH * size:
        size = height(box)
    baseline = box[1] + ASCENT * size if line["wmode"] else turned(span["origin"] * 2, turn)[1]
    return Run(edges, baseline, max(size, SMALLEST_TYPE), face, turn)
