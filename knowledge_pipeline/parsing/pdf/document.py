"""Assembles a document from the layouts of its pages. This step decides what takes more than one page to decide."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby

from knowledge_pipeline.document import Block, BlockKind, Box, LineBox, Page, ParsedDocument, Rect, Table
from knowledge_pipeline.parsing.line_boxes import count_letters
from knowledge_pipeline.parsing.pdf.bookmarks import Bookmark
from knowledge_pipeline.parsing.pdf.captions import with_captions_beside
from knowledge_pipeline.parsing.pdf.continued import (
    OpenTable,
    body_of,
    carried_header,
    goes_on,
    left_open,
    with_adjoining_halves,
    with_whole_row,
    with_whole_words,
)
from knowledge_pipeline.parsing.pdf.false_spaces import without_false_spaces
from knowledge_pipeline.parsing.pdf.geometry import area, holds, union
from knowledge_pipeline.parsing.pdf.headings import body_size_of, cover_title, with_headings
from knowledge_pipeline.parsing.pdf.layout import OCR_BODY_SIZE, Grid, Line, PageLayout, Paragraph, Part, texts_of
from knowledge_pipeline.parsing.pdf.margins import with_margins_aside
from knowledge_pipeline.parsing.pdf.page_labels import chosen_labels, printed_labels, without_page_number
from knowledge_pipeline.parsing.pdf.running import without_running_text
from knowledge_pipeline.parsing.pdf.spelling import unwrapped, vocabulary, with_close_leaders


def assemble(
    layouts: Sequence[PageLayout], bookmarks: Sequence[Bookmark] = (), declared_labels: Sequence[str] = ()
) -> ParsedDocument:
    body_size = body_size_of([layout for layout in layouts if not layout.ocr])
    layouts = without_false_spaces([_rescaled(layout, body_size / OCR_BODY_SIZE) for layout in layouts], body_size)
    title, printed = cover_title(layouts, body_size), printed_labels(layouts, body_size)
    layouts = list(map(without_page_number, without_running_text(layouts, body_size), printed))
    layouts = with_headings(with_margins_aside(layouts, body_size), bookmarks, body_size)
    layouts = with_adjoining_halves(with_whole_words(list(map(with_captions_beside, layouts))))
    labels = chosen_labels(printed, declared_labels)
    pages = tuple(Page(n, tuple(blocks), labels[n - 1]) for n, blocks in enumerate(_blocks_by_page(layouts), 1))
    scans = tuple(number for number, layout in enumerate(layouts, 1) if layout.scan)
    is_scanned = bool(scans) and all(layout.scan or not layout.parts for layout in layouts)
    figures = tuple(number for number, layout in enumerate(layouts, 1) if layout.pictures or layout.unmapped)
    unread = tuple(number for number, layout in enumerate(layouts, 1) if layout.illegible)
    return ParsedDocument(
        pages, scan_pages=scans, is_scanned=is_scanned, title=title, figure_pages=figures, unread_pages=unread
    )


def _rescaled(layout: PageLayout, scale: float) -> PageLayout:
    """Give the lines that OCR read the type sizes of the typed pages."""
    parts = [
        part._replace(lines=[line._replace(size=line.size * scale) for line in part.lines])
        if isinstance(part, Paragraph) and part.lines[0].ocr
        else part
        for part in layout.parts
    ]
    return replace(layout, parts=parts)


def _blocks_by_page(layouts: Sequence[PageLayout]) -> list[list[Block]]:
    known = vocabulary(text for layout in layouts for part in layout.parts for text in texts_of(part))
    lines = [line for layout in layouts for part in layout.parts if isinstance(part, Paragraph) for line in part.lines]
    # In a typewritten document the fixed pitch marks nothing.
    has_code = sum(len(line.text) for line in lines if line.mono) < 0.8 * sum(len(line.text) for line in lines)
    pages: list[list[Block]] = []
    open_table = None
    for number, layout in enumerate(layouts, 1):
        blocks = list(_blocks(layout, number, known, has_code, open_table))
        body, tables = body_of(layout), [block.table for block in blocks if block.table]
        open_table = left_open(body[-1], tables[-1], open_table) if body and isinstance(body[-1], Grid) else None
        after = next((n for n, block in enumerate(blocks) if block.continues), None)
        before = max((n for n, block in enumerate(pages[-1] if pages else ()) if block.table), default=None)
        if before is not None and after is not None:
            pages[-1][before], rest = with_whole_row(pages[-1][before], blocks[after], known)
            blocks[after : after + 1] = [rest] if rest else []
        if number > 1 and goes_on(layouts[number - 2], layout) and blocks[0].kind is BlockKind.PARAGRAPH:
            blocks[0] = replace(blocks[0], continues=True)
        pages.append(blocks)
    return pages


def _blocks(
    layout: PageLayout, page: int, known: Container[str], has_code: bool, open_table: OpenTable | None
) -> Iterator[Block]:
    first = next(iter(body_of(layout)), None)
    for (frame, is_code), group in groupby(layout.parts, lambda part: _kind(part, has_code)):
        parts = list(group)
        paragraphs = [part for part in parts if isinstance(part, Paragraph)]
        if frame:
            yield _figure(paragraphs, frame, page, known)
        elif is_code:
            yield _code([line for part in paragraphs for line in part.lines], page)
        else:
            for part in parts:
                if isinstance(part, Grid):
                    yield _table(part, page, known, open_table if part is first else None)
                else:
                    yield _paragraph(part, page, known)


def _kind(part: Part, has_code: bool) -> tuple[Rect | None, bool]:
    """Return the box of the figure that the part belongs to, and whether it is code."""
    if isinstance(part, Grid) or part.heading:
        return None, False
    if part.figure:
        return union([part.figure]), False
    return None, has_code and all(line.mono for line in part.lines)


def _paragraph(part: Paragraph, page: int, known: Container[str]) -> Block:
    kind = BlockKind.HEADING if part.heading else BlockKind.PARAGRAPH
    text = with_close_leaders(unwrapped((line.text for line in part.lines), known))
    return _on_lines(Block(kind, text, part.heading, ocr=part.lines[0].ocr), part.lines, page)


def _figure(parts: Sequence[Paragraph], frame: Rect, page: int, known: Container[str]) -> Block:
    """Make one block of a caption and the words in its figure. The caption keeps a box of its own."""
    blocks = [_paragraph(part, page, known) for part in parts]
    boxes, lines, before = [Box(page, frame)], [], 0
    for block in blocks:
        indexes = []
        for box in block.boxes:
            indexes.append(0 if holds(frame, box.bbox) else len(boxes))
            boxes += [box] if indexes[-1] else []
        letters = count_letters(block.text)
        own = block.lines or [LineBox(letters, 0, box.bbox) for box in block.boxes]
        lines += [LineBox(before + line.end, indexes[line.box], line.bbox) for line in own]
        before += letters
    text = "\n".join(block.text for block in blocks)
    return Block(BlockKind.FIGURE, text, boxes=tuple(boxes), ocr=any(block.ocr for block in blocks), lines=tuple(lines))


def _code(lines: Sequence[Line], page: int) -> Block:
    margin = min(line.indent for line in lines)
    text = "\n".join(" " * (line.indent - margin) + line.text for line in lines)
    return _on_lines(Block(BlockKind.CODE, text), lines, page)


def _on_lines(block: Block, lines: Sequence[Line], page: int) -> Block:
    """Give the block one box for each column that the lines stand in, and the place of each line if it has several."""
    boxes: list[Box] = []
    places: list[LineBox] = []
    ends = accumulate(count_letters(line.text) for line in lines)
    for _, group in groupby(zip(lines, ends, strict=True), lambda each: each[0].column):
        column = list(group)
        if area(rect := union(line.box for line, _ in column)):
            places += [LineBox(end, len(boxes), union([line.box])) for line, end in column]
            boxes.append(Box(page, rect))
    return replace(block, boxes=tuple(boxes), lines=tuple(places) if len(places) > 1 else ())


def _table(grid: Grid, page: int, known: Container[str], above: OpenTable | None) -> Block:
    rows = [[""] * len(grid.edges) for _ in range(grid.rows)]
    for cell in grid.cells:
        rows[cell.row][cell.col] = unwrapped(cell.lines, known)
    columns: Sequence[int] = range(len(grid.edges))
    carried = carried_header(grid, rows[0], above) if above and not grid.headed else None
    if carried:
        names, columns = carried
        spread = [dict(zip(columns, row, strict=True)) for row in rows]
        rows = [list(names), *([row.get(n, "") for n in range(len(names))] for row in spread)]
    boxes = tuple(Box(page, union([cell.box]), cell.row + bool(carried), columns[cell.col]) for cell in grid.cells)
    header, *body = map(tuple, rows)
    continues = above is not None and (not grid.headed or header == above.header)
    # A cell that is merged down has the same box in each of its rows.
    places = {(box.row, box.col, box.bbox) for box in boxes}
    merged = sorted((row - 1, col or 0) for row, col, bbox in places if row and (row - 1, col, bbox) in places)
    table = Table(header, tuple(body))
    return Block(BlockKind.TABLE, table=table, boxes=boxes, ocr=grid.ocr, continues=continues, merged=tuple(merged))
