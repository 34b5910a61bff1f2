"""Reads a PDF page by page."""

import pymupdf

from knowledge_pipeline.document import Block, BlockKind, Box, Page, ParsedDocument, Table
from knowledge_pipeline.parsing.limits import check_limit
from knowledge_pipeline.parsing.pdf.file import open_pdf
from knowledge_pipeline.parsing.request import ParseRequest

HEADING_SIZE = 13


def read_pdf(request: ParseRequest) -> ParsedDocument:
    with open_pdf(request.path) as pdf:
        check_limit(request.limits, "max_pages", pdf.page_count, "pages")
        pages = tuple(Page(page.number + 1, _blocks(page)) for page in pdf)
        scans = tuple(page.number for page in pages if not page.blocks and pdf[page.number - 1].get_images())
    return ParsedDocument(pages, scan_pages=scans, is_scanned=bool(scans) and not any(p.blocks for p in pages))


def _box(page: pymupdf.Page, rect: pymupdf.Rect, row: int | None = None, col: int | None = None) -> Box:
    x0, y0, x1, y1 = rect & page.rect
    width, height = page.rect.width, page.rect.height
    return Box(page.number + 1, (x0 / width, y0 / height, x1 / width, y1 / height), row, col)


def _blocks(page: pymupdf.Page) -> tuple[Block, ...]:
    tables = page.find_tables().tables if page.get_cdrawings() else []
    blocks = []
    for block in page.get_text("dict", flags=pymupdf.TEXT_MEDIABOX_CLIP)["blocks"]:
        rect = pymupdf.Rect(block["bbox"]) * page.rotation_matrix
        text = " ".join("".join(span["text"] for span in line["spans"]) for line in block["lines"]).strip()
        if text and not any(rect.intersects(table.bbox) for table in tables):
            level = int(block["lines"][0]["spans"][0]["size"] > HEADING_SIZE)
            kind = BlockKind.HEADING if level else BlockKind.PARAGRAPH
            blocks.append(Block(kind, text, level, boxes=(_box(page, rect),)))
    for table in tables:
        grid = [tuple(cell or "" for cell in row) for row in table.extract()]
        boxes = tuple(
            _box(page, pymupdf.Rect(table.rows[r].cells[c]), r, c)
            for r, row in enumerate(grid)
            for c, text in enumerate(row)
            if text
        )
        blocks.append(Block(BlockKind.TABLE, table=Table(grid[0], tuple(grid[1:])), boxes=boxes))
    return tuple(blocks)
