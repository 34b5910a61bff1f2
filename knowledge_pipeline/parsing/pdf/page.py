"""From a page's ink to its layout: tables first, then columns and paragraphs, for each direction of text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from knowledge_pipeline.parsing.pdf.columns import columns_of
from knowledge_pipeline.parsing.pdf.geometry import Frame, centre_y, holds, turned
from knowledge_pipeline.parsing.pdf.layout import Paragraph, Part
from knowledge_pipeline.parsing.pdf.paragraphs import continues_column, paragraphs_of
from knowledge_pipeline.parsing.pdf.phrases import Phrase, phrases_as_drawn
from knowledge_pipeline.parsing.pdf.tables import FoundTable, RegionFinder, find_tables
from knowledge_pipeline.parsing.pdf.tables.rules import Ruling
from knowledge_pipeline.parsing.pdf.words import SLANTED, Ink, Word, em_of

ASIDE_SHARE = 0.15  # of a page's characters; text in a rarer direction is a label or a stamp


def lay_out(ink: Ink, find_regions: RegionFinder | None = None) -> list[Part]:
    """Without `find_regions` only ruled tables are found."""
    lengths: Counter[int] = Counter()
    for word in ink.words:
        lengths[word.turn] += len(word.text)
    parts: list[Part] = []
    words = list(ink.words)
    for turn, length in lengths.most_common():
        frame = Frame(turned(ink.page, turn), ink.rotation - turn)
        aside = turn == SLANTED or length < ASIDE_SHARE * lengths.total()
        tables: list[FoundTable] = []
        if not aside:
            upright = [_seen_from(word, turn) for word in words if word.turn != SLANTED]
            tables = find_tables(upright, turn, Ruling.of(ink, turn), frame, find_regions)
        if tables:
            words = [word for word in words if not _is_in(tables, word, turn)]
        for part in _in_reading_order([word for word in words if word.turn == turn], tables, frame):
            parts.append(part._replace(aside=aside) if isinstance(part, Paragraph) else part)
        words = [word for word in words if word.turn != turn]
    return parts


def _seen_from(word: Word, turn: int) -> Word:
    return word if word.turn == turn else word._replace(rect=turned(word.rect, turn - word.turn))


def _is_in(tables: Sequence[FoundTable], word: Word, turn: int) -> bool:
    return word.turn != SLANTED and any(holds(table.rect, _seen_from(word, turn).rect) for table in tables)


def _in_reading_order(words: Sequence[Word], tables: Sequence[FoundTable], frame: Frame) -> list[Part]:
    if not words:
        return [table.grid for column in columns_of(tables, 1) for table in sorted(column, key=_depth)]
    items: list[Phrase | FoundTable] = [*phrases_as_drawn(words), *tables]
    parts: list[Part] = []
    for number, column in enumerate(columns_of(items, em_of(words))):
        for part in _column_parts(column, frame, number):
            last = parts[-1] if parts else None
            if isinstance(last, Paragraph) and isinstance(part, Paragraph) and continues_column(last, part):
                parts[-1] = Paragraph([*last.lines, *part.lines])
            else:
                parts.append(part)
    return parts


def _column_parts(column: Sequence[Phrase | FoundTable], frame: Frame, number: int) -> Iterator[Part]:
    for _, group in groupby(sorted(column, key=_depth), type):
        items = list(group)
        yield from (item.grid for item in items if isinstance(item, FoundTable))
        if phrases := [item for item in items if isinstance(item, Phrase)]:
            yield from paragraphs_of(phrases, frame, number)


def _depth(item: Phrase | FoundTable) -> float:
    return centre_y(item.rect)
