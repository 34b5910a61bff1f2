"""Puts a table's numbered caption directly before or after it, wherever the order of columns has placed the caption."""

from collections.abc import Sequence
from dataclasses import replace

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.characters import TABLE_CAPTION
from knowledge_pipeline.parsing.pdf.geometry import centre_y, overlap_x
from knowledge_pipeline.parsing.pdf.layout import Grid, PageLayout, Paragraph, Part, box_of

FARTHEST = 0.06  # of the page's height, between a caption and its table


def with_captions_beside(page: PageLayout) -> PageLayout:
    """Pair the captions with the tables, nearest first. Text between a caption and the table below it moves along."""
    rects = list(map(box_of, page.parts))
    tables = [n for n, part in enumerate(page.parts) if isinstance(part, Grid)]
    pairs = sorted(
        (gap, caption, table)
        for caption, part in enumerate(page.parts)
        if tables and isinstance(part, Paragraph) and not part.heading and TABLE_CAPTION.match(part.text)
        for table in tables
        if overlap_x(rects[caption], rects[table]) > 0 and (gap := _gap(rects[caption], rects[table])) < FARTHEST
    )
    groups: dict[int, list[int]] = {}
    moved: set[int] = set()
    for _, caption, table in pairs:
        if table not in groups and caption not in moved:
            own = [caption, *(n for n in _between(page.parts, rects, caption, table) if n not in moved)]
            groups[table] = [table, caption] if rects[caption][1] > centre_y(rects[table]) else [*own, table]
            moved.update(own)
    order = (n for place in range(len(page.parts)) if place not in moved for n in groups.get(place, [place]))
    return replace(page, parts=[page.parts[n] for n in order]) if moved else page


def _gap(a: Rect, b: Rect) -> float:
    return max(a[1] - b[3], b[1] - a[3])


def _between(parts: Sequence[Part], rects: Sequence[Rect], caption: int, table: int) -> list[int]:
    return [
        n
        for n, part in enumerate(parts)
        if isinstance(part, Paragraph)
        and rects[caption][1] < rects[n][1] < rects[table][1]
        and overlap_x(rects[n], rects[table]) > 0
        and not TABLE_CAPTION.match(part.text)
    ]
