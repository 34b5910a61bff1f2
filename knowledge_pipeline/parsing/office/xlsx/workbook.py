"""Reads each sheet as a page: its name, its tables, then its charts, text boxes and comments."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from knowledge_pipeline.document import Block, BlockKind, Page
from knowledge_pipeline.parsing.errors import CellCount, check_limit
from knowledge_pipeline.parsing.links import Anchor
from knowledge_pipeline.parsing.office.ooxml.charts import has_own_labels
from knowledge_pipeline.parsing.office.ooxml.drawing_text import listed_lines
from knowledge_pipeline.parsing.office.ooxml.elements import (
    Element,
    attribute,
    child,
    children,
    contents,
    descendants,
    integer,
    is_set,
    name_of,
)
from knowledge_pipeline.parsing.office.ooxml.graphics import description_blocks, graphic_blocks, is_hidden
from knowledge_pipeline.parsing.office.ooxml.links import FORMULA, note_drawn_links, with_fragment
from knowledge_pipeline.parsing.office.ooxml.objects import object_blocks, picture_blocks
from knowledge_pipeline.parsing.office.ooxml.package import DAMAGE_ERRORS, Package
from knowledge_pipeline.parsing.office.ooxml.tables import paragraph
from knowledge_pipeline.parsing.office.sheets.layout import CellNames, sheet_blocks
from knowledge_pipeline.parsing.office.sheets.rows import Row, row_of
from knowledge_pipeline.parsing.office.xlsx.cells import CellReader, column_of, corners, rich_text
from knowledge_pipeline.parsing.office.xlsx.hidden import Hidden, hidden_cells, is_hidden_by_hand, visible_rows

VALUE_END = re.compile(rb"</(?:\w+:)?(?:v|is)>")
MARGIN_SECTION = re.compile("&[LCR]")
MARGIN_FIELD = re.compile("&[PNDTAFZ]")
MARGIN_STYLE = re.compile(r'&(?:"[^"&]*"|K[\w+-]{6}|\d+|[A-Z])')
# What Excel writes in place of a threaded comment, for versions that cannot show one.
THREAD_STAND_IN = "tc={"
CONTEXT_CELLS = 12
SLACK = 100_000  # EMU, or 3 mm, by which a picture may reach into the next row
Targets = dict[int, dict[int, str]]  # the addresses that cells link to, by row and column


def read_workbook(package: Package) -> tuple[Page, ...]:
    root = package.xml(package.main)
    sheets = list(children(child(root, "sheets"), "sheet"))
    check_limit(package.limits, "max_pages", len(sheets), "sheets")
    _check_size(package)
    reader = CellReader(package, is_set(child(root, "workbookPr"), "date1904"))
    pages = []
    margins: set[str] = set()  # each header and footer is read once
    for number, sheet in enumerate(sheets, 1):
        blocks: list[Block] = []
        if not package.leaves_out("hidden sheet", sheet.get("state", "visible") != "visible"):
            with package.optional(f"sheet {number}"):
                blocks += _sheet(package, package.target(package.main, attribute(sheet, "id")), reader, margins)
        if blocks:
            blocks.insert(0, Block(BlockKind.HEADING, sheet.get("name", ""), level=1))
        pages.append(package.page(number, blocks))
    return tuple(pages)


def _sheet(package: Package, part: str, reader: CellReader, margins: set[str]) -> Iterator[Block]:
    targets: Targets = {}
    rows, rest, hidden_rows = read_rows(package, part, reader, targets)
    hidden = Hidden() if package.include_hidden else hidden_cells(package, part, rest, hidden_rows)
    for link in children(child(rest, "hyperlinks")):
        url = with_fragment(package.address(part, attribute(link, "id")), link.get("location"))
        for number, column in corners(link)[:1]:
            targets.setdefault(number, {})[column] = url
    package.embedded.link(_anchors(rows, targets, hidden))
    rows = _with_table_starts(package, part, visible_rows(package, rows, hidden), hidden)
    comments = []
    with package.optional("a sheet's comments"):
        comments = [(item, text) for item, text in _comments(package, part) if text and not hidden.covers(item)]
    places = [hidden.shown_place(*next(iter(corners(item)), (0, 0))) for item, _ in comments]
    floating = list(_drawing_blocks(package, part, hidden))
    names: CellNames = {}
    for number, column in (*places, *(cell for cell, _ in floating if cell)):
        names.setdefault(number, {})[column] = ""
    yield from sheet_blocks(rows, package.cells, names)
    # A chart's values usually repeat the cells, and may reveal hidden ones.
    last_column = max((row.columns[-1] for row in rows), default=0)
    for cell, block in floating:
        if cell and cell[1] <= last_column and block.text and (name := names[cell[0]][cell[1]]):
            yield replace(block, text=f"Picture ({name}): {block.text}")
        elif block.ocr or not (block.table and rows) or (has_own_labels(block.table) and hidden == Hidden()):
            yield block
    for (item, text), (number, column) in zip(comments, places, strict=True):
        name = names[number][column]
        yield from paragraph(f"Comment on {item.get('ref')}{f' ({name})' if name else ''}: {text}")
    for item in contents(child(rest, "oleObjects")):
        yield from object_blocks(package, part, item)
    yield from (block for text in _headers_and_footers(rest) if text not in margins for block in paragraph(text))
    margins.update(_headers_and_footers(rest))


def _with_table_starts(package: Package, part: str, rows: list[Row], hidden: Hidden) -> list[Row]:
    """Mark where each range that is formatted as a table begins."""
    starts: dict[int, tuple[int, ...]] = {}
    with suppress(*DAMAGE_ERRORS):
        for table in map(package.xml, package.related(part, "table")):
            for corner in corners(table)[:1] if table.get("headerRowCount") != "0" else ():
                number, column = hidden.shown_place(*corner)
                starts[number] = (*starts.get(number, ()), column)
    return [replace(row, table_starts=starts[row.number]) if row.number in starts else row for row in rows]


def _anchors(rows: list[Row], targets: Targets, hidden: Hidden) -> Iterator[Anchor]:
    """Yield each cell's link, with the rest of its row as context."""
    for row in (row for row in rows if row.number in targets and row.number not in hidden.rows):
        cells = {column: text for column, text in row.cells().items() if column not in hidden.columns}
        texts = list(cells.values())
        for at, column in enumerate(cells):
            if url := targets[row.number].get(column):
                before, after = texts[max(at - CONTEXT_CELLS, 0) : at], texts[at + 1 : at + 1 + CONTEXT_CELLS]
                yield Anchor(texts[at], url, " ".join(before), " ".join(after))


def _check_size(package: Package) -> None:
    """Count the values in the raw bytes, which is many times quicker than reading them."""
    values = CellCount(package.limits)
    for part in set(package.related(package.main, "worksheet")):
        with suppress(*DAMAGE_ERRORS):  # the sheet is reported when it is read
            for piece in package.pieces(part):
                values.add(len(VALUE_END.findall(piece)))


def read_rows(
    package: Package, part: str, reader: CellReader, targets: Targets | None = None
) -> tuple[list[Row], Element, set[int]]:
    """Return a sheet's rows, the rest of its XML, and the numbers of the hidden rows that are in no outline group.

    The declared range is ignored, since exporters get it wrong. The links of formulas are added to `targets`.
    """
    hidden: set[int] = set()
    rows: dict[int, Row] = {}
    number = 0
    header_fills: set[int] | None = None  # a row in the first header's colour counts as bold

    def read_row(item: Element) -> None:
        nonlocal number, header_fills
        number = integer(item.get("r"), number + 1)
        if is_hidden_by_hand(item):
            hidden.add(number)
        cells = rows[number].cells() if number in rows else {}
        column, bold, fills = 0, True, set[int]()
        for cell in children(item, "c"):
            column = column_of(cell, column)
            if len(cell) and (text := reader.text(cell)):
                cells[column] = text
                if targets is not None and len(cell) > 1 and (link := FORMULA.match(cell[0].text or "")):
                    targets.setdefault(number, {})[column] = link[1]
                style = reader.style(cell)
                bold = bold and style.font.bold
                fills.add(style.fill)
        if header_fills is None and len(cells) > 1:
            header_fills = fills
        if cells:
            rows[number] = row_of(number, cells, bold or (fills == header_fills and 0 not in fills))
            package.count_text(sum(map(len, cells.values())))

    rest = package.stream(part, "sheetData", read_row)
    merges: dict[int, dict[int, tuple[int, int]]] = {}
    for merged in children(child(rest, "mergeCells")):
        match corners(merged):
            case [(top, left), (bottom, right)] if top in rows and top <= bottom and left <= right:
                merges.setdefault(top, {})[left] = bottom, right
    return [replace(rows[at], merges=merges[at]) if at in merges else rows[at] for at in sorted(rows)], rest, hidden


def _headers_and_footers(sheet: Element) -> list[str]:
    """Return the printed headers and footers, without those sections that give a page number, a date or a name."""
    sections = (section for item in children(child(sheet, "headerFooter")) for section in _sections(item.text or ""))
    texts = (MARGIN_STYLE.sub("", section) for section in sections if not MARGIN_FIELD.search(section))
    return list(dict.fromkeys(text.replace("\0", "&").strip() for text in texts))


def _sections(code: str) -> list[str]:
    return MARGIN_SECTION.split(code.replace("&&", "\0"))


def _drawing_blocks(package: Package, part: str, hidden: Hidden) -> Iterator[tuple[tuple[int, int] | None, Block]]:
    """Yield the blocks of charts, shapes and pictures. A picture that lies over one row comes with its cell."""
    for drawing in package.related(part, "drawing"):
        note_drawn_links(package, drawing, root := package.xml(drawing))
        for anchor in sorted(contents(root), key=_place):
            (row, column), end = _place(anchor), child(anchor, "to")
            # A picture that fills its cell ends at the very top of the next row. Some writers state no end.
            last_row = (
                row if end is None else integer(end.findtext("{*}row")) - (integer(end.findtext("{*}rowOff")) < SLACK)
            )
            is_in_row = child(anchor, "pic") is not None and last_row == row
            cell = hidden.shown_place(row + 1, column + 1) if is_in_row else None
            yield from ((cell, block) for block in _shape_blocks(package, drawing, anchor))


def _comments(package: Package, part: str) -> Iterator[tuple[Element, str]]:
    for comments in map(package.xml, package.related(part, "comments")):
        authors = [author.text or "" for author in descendants(comments, "author")]
        threads = {str(index) for index, author in enumerate(authors) if author.startswith(THREAD_STAND_IN)}
        for comment in descendants(comments, "comment"):
            if comment.get("authorId") not in threads:
                yield comment, " ".join(rich_text(child(comment, "text")).split("\n"))
    for thread in map(package.xml, package.related(part, "threadedComment")):
        for comment in children(thread, "threadedComment"):
            yield comment, " ".join((comment.findtext("{*}text") or "").split("\n"))


def _place(anchor: Element) -> tuple[int, int]:
    return integer(anchor.findtext("{*}from/{*}row")), integer(anchor.findtext("{*}from/{*}col"))


def _shape_blocks(package: Package, part: str, parent: Element) -> Iterator[Block]:
    for item in contents(parent):
        name = name_of(item)
        if package.leaves_out("hidden shape", is_hidden(item)):
            continue
        if name == "txBody":
            yield from paragraph("\n".join(listed_lines(item)))
        elif name in ("chart", "relIds"):
            yield from graphic_blocks(package, part, item)
        elif name == "cNvPr":
            yield from description_blocks(item)
        else:
            yield from _shape_blocks(package, part, item)
            yield from picture_blocks(package, part, item) if name == "pic" else ()
