"""From the layouts of all pages to the document: what needs more than one page to decide, and the blocks."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from knowledge_pipeline.document import Block, BlockKind, Box, Page, ParsedDocument, Table
from knowledge_pipeline.parsing.pdf.bookmarks import Bookmark
from knowledge_pipeline.parsing.pdf.captions import with_captions_first
from knowledge_pipeline.parsing.pdf.false_spaces import without_false_spaces
from knowledge_pipeline.parsing.pdf.geometry import area, union
from knowledge_pipeline.parsing.pdf.headings import body_size_of, cover_title, with_headings
from knowledge_pipeline.parsing.pdf.layout import OCR_BODY_SIZE, Grid, Line, PageLayout, Paragraph, Part
from knowledge_pipeline.parsing.pdf.page_labels import chosen_labels, printed_labels, without_page_number
from knowledge_pipeline.parsing.pdf.running import MARGIN, without_running_text
from knowledge_pipeline.parsing.pdf.spelling import unwrapped, vocabulary
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure

COLUMN_DRIFT = 0.09  # of the page's width; columns start where their longest entry does, which varies by page


class OpenTable(NamedTuple):
    """A table at the foot of a page, which the next page may continue."""

    header: tuple[str, ...]
    edges: Sequence[float]


def assemble(
    layouts: Sequence[PageLayout], bookmarks: Sequence[Bookmark] = (), declared_labels: Sequence[str] = ()
) -> ParsedDocument:
    body_size = body_size_of([layout for layout in layouts if not layout.ocr])
    layouts = without_false_spaces([_rescaled(layout, body_size / OCR_BODY_SIZE) for layout in layouts], body_size)
    title, printed = cover_title(layouts, body_size), printed_labels(layouts, body_size)
    layouts = list(map(without_page_number, without_running_text(layouts, body_size), printed))
    layouts = list(map(with_captions_first, with_headings(layouts, bookmarks, body_size)))
    labels = chosen_labels(printed, declared_labels)
    lines = [line for layout in layouts for part in layout.parts if isinstance(part, Paragraph) for line in part.lines]
    known = vocabulary(line.text for line in lines)
    # In a typewritten document the fixed pitch marks nothing.
    has_code = sum(len(line.text) for line in lines if line.mono) < 0.8 * sum(len(line.text) for line in lines)

    pages, open_table = [], None
    for number, layout in enumerate(layouts, 1):
        blocks = tuple(_blocks(layout, number, known, has_code, open_table))
        pages.append(Page(number, blocks, labels[number - 1]))
        body = _body(layout)
        tables = [block.table for block in blocks if block.table]
        open_table = _left_open(body[-1], tables[-1], open_table) if body and isinstance(body[-1], Grid) else None
    scans = tuple(number for number, layout in enumerate(layouts, 1) if layout.scan)
    is_scanned = bool(scans) and all(layout.scan or not layout.parts for layout in layouts)
    figures = tuple(number for number, layout in enumerate(layouts, 1) if layout.figures)
    return ParsedDocument(tuple(pages), scan_pages=scans, is_scanned=is_scanned, title=title, figure_pages=figures)


def _rescaled(layout: PageLayout, scale: float) -> PageLayout:
    """Give the lines that OCR read the type sizes of the typed pages."""
    parts = [
        part._replace(lines=[line._replace(size=line.size * scale) for line in part.lines])
        if isinstance(part, Paragraph) and part.lines[0].ocr
        else part
        for part in layout.parts
    ]
    return replace(layout, parts=parts)


def _body(layout: PageLayout) -> list[Part]:
    """Without the header and footer lines that were too long or too rare to be dropped."""
    return [part for part in layout.parts if isinstance(part, Grid) or not _is_marginal(part)]


def _is_marginal(paragraph: Paragraph) -> bool:
    depth = paragraph.lines[0].depth
    lone = len(paragraph.lines) == 1 and not paragraph.heading
    return paragraph.aside or (lone and (depth < MARGIN / 2 or depth > 1 - MARGIN * 0.7))


def _blocks(
    layout: PageLayout, page: int, known: Container[str], has_code: bool, open_table: OpenTable | None
) -> Iterator[Block]:
    first = next(iter(_body(layout)), None)
    for is_code, parts in groupby(layout.parts, lambda part: has_code and _is_code(part)):
        if is_code:
            yield _code([line for part in parts if isinstance(part, Paragraph) for line in part.lines], page)
            continue
        for part in parts:
            if isinstance(part, Grid):
                yield _table(part, page, known, open_table if part is first else None)
            else:
                kind = BlockKind.HEADING if part.heading else BlockKind.PARAGRAPH
                text = unwrapped((line.text for line in part.lines), known)
                yield Block(kind, text, part.heading, boxes=_boxes(part.lines, page), ocr=part.lines[0].ocr)


def _is_code(part: Part) -> bool:
    return isinstance(part, Paragraph) and not part.heading and all(line.mono for line in part.lines)


def _code(lines: Sequence[Line], page: int) -> Block:
    margin = min(line.indent for line in lines)
    text = "\n".join(" " * (line.indent - margin) + line.text for line in lines)
    return Block(BlockKind.CODE, text, boxes=_boxes(lines, page))


def _boxes(lines: Sequence[Line], page: int) -> tuple[Box, ...]:
    """One for each column that the lines stand in."""
    rects = (union(line.box for line in column) for _, column in groupby(lines, lambda line: line.column))
    return tuple(Box(page, rect) for rect in rects if area(rect))


def _table(grid: Grid, page: int, known: Container[str], above: OpenTable | None) -> Block:
    rows = [[""] * len(grid.edges) for _ in range(grid.cells[-1].row + 1)]
    for cell in grid.cells:
        rows[cell.row][cell.col] = unwrapped(cell.lines, known)
    columns: Sequence[int] = range(len(grid.edges))
    carried = 0
    if above and not grid.headed and (places := _continued_columns(grid, rows[0], above)):
        columns, carried = places, 1
        spread = [dict(zip(columns, row, strict=True)) for row in rows]
        rows = [list(above.header), *([row.get(n, "") for n in range(len(above.header))] for row in spread)]
    boxes = (Box(page, union([cell.box]), cell.row + carried, columns[cell.col]) for cell in grid.cells)
    header, *body = map(tuple, rows)
    continues = above is not None and (not grid.headed or header == above.header)
    return Block(BlockKind.TABLE, table=Table(header, tuple(body)), boxes=tuple(boxes), continues=continues)


def _continued_columns(grid: Grid, first_row: Sequence[str], above: OpenTable) -> Sequence[int]:
    """Where each column stands in the table that it continues. Nothing, if it starts anew or repeats the header."""
    repeated = sum(bool(text) and text in above.header for text in first_row)
    if 2 * repeated > sum(map(bool, first_row)) or (repeated and repeated == sum(map(bool, above.header))):
        return ()
    count = len(above.edges)
    # A column that is empty on this page is not found on it.
    nearest = [min(range(count), key=lambda n: abs(above.edges[n] - edge)) for edge in grid.edges]
    columns = range(count) if len(grid.edges) == count else nearest
    for n, edge, text in zip(columns, grid.edges, first_row, strict=True):
        # Figures are set right, so they may start anywhere under their heading.
        reach = [*above.edges, 1][n + 1] if is_figure(text) or not text else above.edges[n]
        if not above.edges[n] - COLUMN_DRIFT < edge < reach + COLUMN_DRIFT:
            return ()
    return columns if len(set(columns)) == len(columns) else ()


def _left_open(grid: Grid, table: Table, above: OpenTable | None) -> OpenTable:
    return above if above and len(grid.edges) < len(table.header) else OpenTable(table.header, grid.edges)
