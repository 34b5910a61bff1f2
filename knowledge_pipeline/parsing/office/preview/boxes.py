"""Gives parsed blocks their boxes on the pages of a preview."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count

from knowledge_pipeline.document import Block, BlockKind, Box, PageKind, ParsedDocument
from knowledge_pipeline.parsing.characters import letters_of
from knowledge_pipeline.parsing.office.preview.alignment import KEY_LETTERS, Spans, align, arrange
from knowledge_pipeline.parsing.office.preview.page_text import (
    PageText,
    in_row_order,
    read_words,
    without_running_lines,
)
from knowledge_pipeline.parsing.office.sheets.headers import LEVEL_SEPARATOR

BOX_DIGITS = 4


@dataclass(frozen=True, slots=True)
class Target:
    """A block or a cell to find, as the ways that a page may show it."""

    block: int
    forms: tuple[str, ...]
    row: int | None = None
    col: int | None = None


def locate_blocks(parsed: ParsedDocument, pdf: bytes) -> dict[int, tuple[Box, ...]]:
    """Return boxes by a block's position in `parsed.blocks()`. A block that is not found is left out."""
    pages = read_words(pdf)
    numbers = count()
    targets = [
        [target for block in page.blocks for target in _targets(next(numbers), block, parsed.page_kind)]
        for page in parsed.pages
    ]
    by_slide = parsed.page_kind is PageKind.SLIDE and len(pages) == len(targets)
    if by_slide:
        searches = list(zip(targets, map(PageText, pages), strict=True))
    else:
        words = (
            without_running_lines(pages) if parsed.page_kind is PageKind.DOCUMENT else chain(*map(in_row_order, pages))
        )
        searches = [(list(chain(*targets)), PageText(words))]
    boxes: dict[int, list[Box]] = {}
    for wanted, text in searches:
        found = align([target.forms for target in wanted], text)
        if by_slide:
            shapes = {at: target.forms[0] for at, target in enumerate(wanted) if target.forms and target.row is None}
            found = arrange(shapes, found, text)
        for block, box in _boxes(wanted, found, text):
            boxes.setdefault(block, []).append(box)
    recognized = {number: block.boxes for number, block in enumerate(parsed.blocks()) if block.ocr}
    return {block: tuple(own) for block, own in boxes.items()} | recognized


def _targets(number: int, block: Block, page_kind: PageKind) -> Iterator[Target]:
    if block.ocr:  # it is not among the page's text, and has its boxes already
        return
    if block.table is not None:
        for row, cells in enumerate(block.table.all_rows):
            for col, cell in enumerate(cells):
                shown = cell if row else cell.rpartition(LEVEL_SEPARATOR)[2]
                if forms := _forms(cell, shown):
                    yield Target(number, forms, row, col)
    elif not (page_kind is PageKind.SHEET and block.kind is BlockKind.HEADING):  # a sheet's name is not printed
        yield Target(number, _forms(block.text))


def _forms(*texts: str) -> tuple[str, ...]:
    """Return the texts with and without their first word, which may be a number that LibreOffice writes differently."""
    rests = (letters_of("".join(text.split(maxsplit=1)[1:])) for text in texts)
    forms = (*map(letters_of, texts), *(rest for rest in rests if len(rest) >= KEY_LETTERS))
    return tuple(dict.fromkeys(filter(None, forms)))


def _boxes(targets: Sequence[Target], found: Mapping[int, Spans], text: PageText) -> Iterator[tuple[int, Box]]:
    for index, spans in sorted(found.items()):
        target = targets[index]
        for page, bbox in text.places(spans):
            x0, y0, x1, y1 = (round(side, BOX_DIGITS) for side in bbox)
            if x0 < x1 and y0 < y1:
                yield target.block, Box(page, (x0, y0, x1, y1), target.row, target.col)
