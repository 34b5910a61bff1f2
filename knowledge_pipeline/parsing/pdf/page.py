"""Lays out a page's ink: first its tables, then its columns and paragraphs, for each direction of text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.columns import columns_of
from knowledge_pipeline.parsing.pdf.direction import is_right_to_left, mirrored_words
from knowledge_pipeline.parsing.pdf.forms import drawn_fields, labelled_values
from knowledge_pipeline.parsing.pdf.geometry import Frame, centre_y, height, holds, mirrored, turned, union
from knowledge_pipeline.parsing.pdf.layout import Line, Paragraph, Part
from knowledge_pipeline.parsing.pdf.order import with_footnotes_last, with_labels
from knowledge_pipeline.parsing.pdf.ornaments import without_line_numbers
from knowledge_pipeline.parsing.pdf.paragraphs import SIZE_STEP, continues_below, continues_column, paragraphs_of
from knowledge_pipeline.parsing.pdf.phrases import Phrase, phrases_as_drawn
from knowledge_pipeline.parsing.pdf.tables import FoundTable, RegionFinder, find_tables
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling
from knowledge_pipeline.parsing.pdf.words import SLANTED, Ink, Word, em_of

SIDEBAR_PARTS = 40  # so many may lie between the two halves of a paragraph
ASIDE_SHARE = 0.15  # of a page's characters; text in a rarer direction is a label or a stamp


class PlacedPart(NamedTuple):
    """A part that is finished before the page is cut into columns: a table, or a form's label with its value."""

    rect: Rect
    part: Part


def lay_out(ink: Ink, find_regions: RegionFinder | None = None) -> list[Part]:
    """Return the page's parts in reading order. Without `find_regions`, tables with no rules may be missed."""
    level = [word for word in ink.words if word.turn == 0]
    if not is_right_to_left("".join(word.text for word in level)):
        return _parts(ink, find_regions, is_mirrored=False)
    flipped = Ink(
        mirrored(ink.page),
        mirrored_words(level),
        list(map(mirrored, ink.strokes)),
        [fill._replace(rect=mirrored(fill.rect)) for fill in ink.fills],
        ink.rotation,
        list(map(mirrored, ink.fields)),
    )
    others = replace(ink, words=[word for word in ink.words if word.turn != 0])
    asides = (
        part._replace(aside=True) if isinstance(part, Paragraph) else part for part in _parts(others, None, False)
    )
    return [*_parts(flipped, find_regions, is_mirrored=True), *asides]


def _parts(ink: Ink, find_regions: RegionFinder | None, is_mirrored: bool) -> list[Part]:
    lengths: Counter[int] = Counter()
    for word in ink.words:
        lengths[word.turn] += len(word.text)
    parts: list[Part] = []
    words = list(ink.words)
    for turn, length in lengths.most_common():
        frame = Frame(turned(ink.page, turn), ink.rotation - turn, is_mirrored)
        aside = turn == SLANTED or length < ASIDE_SHARE * lengths.total()
        tables: list[FoundTable] = []
        fields = [turned(field, turn) for field in ink.fields]
        if not aside:
            upright, ruling = [_seen_from(word, turn) for word in words if word.turn != SLANTED], Ruling.of(ink, turn)
            # Labels beside their fields line up like a table's columns, so a form is not shown to the layout model.
            tables = find_tables(upright, turn, ruling, frame, None if fields else find_regions)
            fields = fields or (drawn_fields(ruling, upright) if upright else [])
        if tables:
            words = [word for word in words if not _is_in(tables, word, turn)]
        own = without_line_numbers([word for word in words if word.turn == turn])
        found = _in_reading_order(own, [PlacedPart(*table) for table in tables], fields, frame)
        if aside:
            found = [part._replace(aside=True) if isinstance(part, Paragraph) else part for part in found]
        parts = with_labels(parts, found) if turn != SLANTED and not tables else [*parts, *found]
        words = [word for word in words if word.turn != turn]
    return parts


def _seen_from(word: Word, turn: int) -> Word:
    return word if word.turn == turn else word._replace(rect=turned(word.rect, turn - word.turn))


def _is_in(tables: Sequence[FoundTable], word: Word, turn: int) -> bool:
    return word.turn != SLANTED and any(holds(table.rect, _seen_from(word, turn).rect) for table in tables)


def _in_reading_order(
    words: Sequence[Word], placed: list[PlacedPart], fields: Sequence[Rect], frame: Frame
) -> list[Part]:
    if not words:
        return [each.part for column in columns_of(placed, 1) for each in sorted(column, key=_depth)]
    phrases = phrases_as_drawn(words)
    pairs = list(labelled_values(phrases, fields))
    paired = {id(phrase) for pair in pairs for line in pair for phrase in line}
    placed += (_field(pair, frame) for pair in pairs)
    items: list[Phrase | PlacedPart] = [*(phrase for phrase in phrases if id(phrase) not in paired), *placed]
    parts: list[Part] = []
    for number, column in enumerate(columns_of(items, em_of(words))):
        for part in _column_parts(column, frame, number):
            _add(parts, part)
    return with_footnotes_last(parts) if frame.to_shown % 4 == 0 else parts


def _add(parts: list[Part], part: Part) -> None:
    """Append a part, or join it to the paragraph that it continues, past any footnotes or sidebar."""
    is_adjacent = True
    for back, earlier in enumerate(reversed(parts[-SIDEBAR_PARTS:]), 1):
        if not (isinstance(earlier, Paragraph) and isinstance(part, Paragraph)):
            is_adjacent = False
        elif (is_adjacent and continues_column(earlier, part)) or continues_below(earlier, part):
            parts[-back] = Paragraph([*earlier.lines, *part.lines])
            return
        else:
            is_adjacent &= SIZE_STEP * earlier.lines[0].size < part.lines[0].size
    parts.append(part)


def _field(lines: Sequence[Sequence[Phrase]], frame: Frame) -> PlacedPart:
    rects, size = [union(phrase.rect for phrase in line) for line in lines], round(lines[0][0].words[0].size, 1)
    depth = round((centre_y(union(rects)) - frame.page[1]) / height(frame.page), 3)
    texts = (" ".join(phrase.text for phrase in line) for line in lines)
    set_lines = [Line(text, frame.shown(rect), size, depth=depth) for text, rect in zip(texts, rects, strict=True)]
    return PlacedPart(union(rects), Paragraph(set_lines))


def _column_parts(column: Sequence[Phrase | PlacedPart], frame: Frame, number: int) -> Iterator[Part]:
    for _, group in groupby(sorted(column, key=_depth), type):
        items = list(group)
        yield from (item.part for item in items if isinstance(item, PlacedPart))
        if phrases := [item for item in items if isinstance(item, Phrase)]:
            yield from paragraphs_of(phrases, frame, number)


def _depth(item: Phrase | PlacedPart) -> float:
    return centre_y(item.rect)
