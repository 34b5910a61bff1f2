"""Gives parsed blocks their boxes on the pages of a preview."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count, groupby

from knowledge_pipeline.document import Block, BlockKind, Box, LineBox, PageKind, ParsedDocument, Placement, Rect
from knowledge_pipeline.parsing.characters import letters_of
from knowledge_pipeline.parsing.office.preview.alignment import KEY_LETTERS, Spans, align, arrange
from knowledge_pipeline.parsing.office.preview.page_text import (
    PageText,
    in_row_order,
    read_words,
    without_running_lines,
)
from knowledge_pipeline.parsing.office.sheets.headers import LEVEL_SEPARATOR
from knowledge_pipeline.parsing.pdf.geometry import union

BOX_DIGITS = 4
LONG_ROW_CHARACTERS = 300  # a shorter row is whole in its chunk under any model's token limit


@dataclass(frozen=True, slots=True)
class Target:
    """A block or a cell to locate. `forms` has the spellings that the page may show.

    `before` counts the letters in the cells to its left. It is None if the row is too short for a chunk to split.
    """

    block: int
    forms: tuple[str, ...]
    row: int | None = None
    col: int | None = None
    before: int | None = 0


def locate_blocks(parsed: ParsedDocument, pdf: bytes) -> dict[int, Placement]:
    """Return where each block stands, by its position in `parsed.blocks()`. One that is not found is left out."""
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
    placements = {}
    for wanted, text in searches:
        found = align([target.forms for target in wanted], text)
        if by_slide:
            shapes = {at: target.forms[0] for at, target in enumerate(wanted) if target.forms and target.row is None}
            found = arrange(shapes, found, text)
        in_order = ((wanted[index], spans) for index, spans in sorted(found.items()))
        for number, own in groupby(in_order, lambda each: each[0].block):
            placements[number] = _placement(list(own), text)
    recognized = {n: Placement(block.boxes, block.lines) for n, block in enumerate(parsed.blocks()) if block.ocr}
    return {number: placement for number, placement in placements.items() if placement.boxes} | recognized


def _targets(number: int, block: Block, page_kind: PageKind) -> Iterator[Target]:
    if block.ocr:  # it is not among the page's text, and has its boxes already
        return
    if block.table is not None:
        for row, cells in enumerate(block.table.all_rows):
            is_long = bool(row) and sum(map(len, cells)) > LONG_ROW_CHARACTERS
            before = 0
            for col, cell in enumerate(cells):
                shown = cell if row else cell.rpartition(LEVEL_SEPARATOR)[2]
                if forms := _forms(cell, shown):
                    yield Target(number, forms, row, col, before if is_long else None)
                    before += len(forms[0])
    elif not (page_kind is PageKind.SHEET and block.kind is BlockKind.HEADING):  # a sheet's name is not printed
        yield Target(number, _forms(block.text))


def _forms(*texts: str) -> tuple[str, ...]:
    """Return the texts with and without their first word, which may be a number that LibreOffice writes differently."""
    rests = (letters_of("".join(text.split(maxsplit=1)[1:])) for text in texts)
    forms = (*map(letters_of, texts), *(rest for rest in rests if len(rest) >= KEY_LETTERS))
    return tuple(dict.fromkeys(filter(None, forms)))


def _placement(found: Sequence[tuple[Target, Spans]], text: PageText) -> Placement:
    """Put a box around the lines of a block, or of each of its cells, for each page and column that they touch."""
    boxes: list[Box] = []
    lines: list[LineBox] = []
    for target, spans in found:
        first = len(boxes)
        for page, bbox, end in _lines(target, spans, text):
            last = boxes[-1] if len(boxes) > first else None
            if last and last.page == page and not (bbox[0] > last.bbox[2] and bbox[3] < last.bbox[1]):
                boxes[-1] = replace(last, bbox=union((last.bbox, bbox)))
            else:
                boxes.append(Box(page, bbox, target.row, target.col))
            if target.before is not None:
                lines.append(LineBox(target.before + end, len(boxes) - 1, bbox))
    return Placement(tuple(boxes), tuple(lines) if len(lines) > 1 else ())


def _lines(target: Target, spans: Spans, text: PageText) -> Iterator[tuple[int, Rect, int]]:
    """Yield each line's page and box, and how many of the target's letters have been printed by its end."""
    done = 0
    for start, stop in spans:
        done = max(target.forms[0].find(text.letters[start:stop], done), done)
        for page, bbox, end in text.lines((start, stop)):
            x0, y0, x1, y1 = (round(side, BOX_DIGITS) for side in bbox)
            if x0 < x1 and y0 < y1:
                yield page, (x0, y0, x1, y1), done + end - start
        done += stop - start
