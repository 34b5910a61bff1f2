"""Turns the runs of characters that an engine reads into the words that a reader sees."""

from collections.abc import Sequence

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.characters import IS_UNSPACED
from knowledge_pipeline.parsing.pdf.direction import (
    INDIC,
    RIGHT_TO_LEFT,
    as_shown,
    with_columns,
    with_vowels_after,
    with_whole_clusters,
)
from knowledge_pipeline.parsing.pdf.drawn_text import with_drawn_bullets
from knowledge_pipeline.parsing.pdf.glyphs import symbols_of
from knowledge_pipeline.parsing.pdf.ornaments import without_ornaments
from knowledge_pipeline.parsing.pdf.tiles import with_one_tile
from knowledge_pipeline.parsing.pdf.visibility import with_underlines, without_struck_out
from knowledge_pipeline.parsing.pdf.words import Drawing, Ink, Run, words_of


def ink_of(runs: Sequence[Run], page: Rect, drawing: Drawing, rotation: int = 0) -> Ink:
    runs = without_struck_out([_with_symbols(run) if run.face.symbols else run for run in runs], drawing.strokes)
    runs = with_underlines(with_one_tile(runs, page), drawing.strokes)
    text = "".join({character[0] for run in runs for character in run.characters})
    if IS_UNSPACED.search(text):
        runs = with_columns(runs)
    if RIGHT_TO_LEFT.search(text):
        runs = list(map(as_shown, runs))
    words = with_vowels_after(words_of(with_whole_clusters(runs), page)) if INDIC.search(text) else words_of(runs, page)
    words = with_drawn_bullets(without_ornaments(words), drawing)
    return Ink(page, words, drawing.strokes, drawing.fills, rotation, shapes=drawing.shapes)


def _with_symbols(run: Run) -> Run:
    table = symbols_of(run.face.symbols) or {}
    return run._replace(characters=[(text.translate(table), x0, x1) for text, x0, x1 in run.characters])
