"""Joins what a page break parts: a table and its header, a table's row, a paragraph and a hyphenated word."""

import re
from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from knowledge_pipeline.document import Block, Table
from knowledge_pipeline.parsing.characters import IS_UNSPACED
from knowledge_pipeline.parsing.line_breaks import begins_item
from knowledge_pipeline.parsing.pdf.geometry import width
from knowledge_pipeline.parsing.pdf.layout import Grid, Line, PageLayout, Paragraph, Part, is_aside
from knowledge_pipeline.parsing.pdf.running import MARGIN
from knowledge_pipeline.parsing.pdf.spelling import SENTENCE_END, unwrapped
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure

COLUMN_DRIFT = 0.09  # of the page's width; columns start where their longest entry does, which varies by page
HEADER_ROWS = 4  # a table may open with a few rows of details before the row that names its columns
SPARE_CHARACTERS = 2  # a space, and a word of wide letters
WRAPPED_CHARACTERS = 15  # a shorter cell did not run out of room

_BROKEN_WORD = re.compile(r"[^\W\d_][-\xad]$")


class OpenTable(NamedTuple):
    """A table at the foot of a page, which the next page may continue."""

    header: tuple[str, ...]
    edges: Sequence[float]


def body_of(layout: PageLayout) -> list[Part]:
    """Return the parts without the header and footer lines that were too rare to be dropped."""
    return [part for part in layout.parts if isinstance(part, Grid) or not _is_marginal(part)]


def _is_marginal(paragraph: Paragraph) -> bool:
    depth = paragraph.lines[0].depth
    lone = len(paragraph.lines) == 1 and not paragraph.heading
    return paragraph.aside or (lone and (depth < MARGIN / 2 or depth > 1 - MARGIN * 0.7))


def left_open(grid: Grid, table: Table, above: OpenTable | None) -> OpenTable:
    if above and len(grid.edges) < len(table.header):
        return above
    named = (row for row in table.all_rows[:HEADER_ROWS] if not any(cell[:1].isdigit() for cell in row))
    opens_with_details = any(map(is_figure, table.header)) and not all(table.header[1:])
    header = (
        max(named, key=lambda row: sum(map(bool, row)), default=table.header) if opens_with_details else table.header
    )
    return OpenTable(header, grid.edges)


def carried_header(
    grid: Grid, first_row: Sequence[str], above: OpenTable
) -> tuple[Sequence[str], Sequence[int]] | None:
    """Return the header that the table takes over, and where each of its columns stands under it.

    Return None if the table starts anew or repeats the header itself.
    """
    repeated = sum(bool(text) and text in above.header for text in first_row)
    if 2 * repeated > sum(map(bool, first_row)) or (repeated and repeated == sum(map(bool, above.header))):
        return None
    count = len(above.edges)
    # A column that is empty on this page is not found on it.
    nearest = [min(range(count), key=lambda n: abs(above.edges[n] - edge)) for edge in grid.edges]
    columns = range(count) if len(grid.edges) == count else nearest
    fits = all(_fits(above, *each) for each in zip(columns, grid.edges, first_row, strict=True))
    if fits and len(set(columns)) == len(columns):
        return above.header, columns
    # This page has further columns. Its filled cells can still take the names that stand over them.
    filled = [n for n, text in enumerate(first_row) if text]
    named = [n for n, name in enumerate(above.header) if name]
    is_record = 3 * sum(is_figure(first_row[n]) for n in filled) >= len(filled) > 2
    places = [max((k for k in named if above.edges[k] < grid.edges[n] + COLUMN_DRIFT / 3), default=-1) for n in filled]
    if not is_record or len(grid.edges) <= count or places[0] < 0 or len(set(places)) < 0.8 * len(named):
        return None
    names = {n: above.header[place] for n, place in zip(filled, places, strict=True)}
    return [names.get(n, "") for n in range(len(first_row))], range(len(first_row))


def _fits(above: OpenTable, column: int, edge: float, text: str) -> bool:
    # Figures are set right, so they may start anywhere under their heading.
    reach = [*above.edges, 1][column + 1] if is_figure(text) or not text else above.edges[column]
    return above.edges[column] - COLUMN_DRIFT < edge < reach + COLUMN_DRIFT


def with_whole_row(before: Block, after: Block, known: Container[str]) -> tuple[Block, Block | None]:
    """Move the rest of a row that a page break cut to the table that holds its start."""
    if not (before.table and after.table and before.table.rows and after.table.rows):
        return before, after
    (*earlier, start), (rest, *later) = before.table.rows, after.table.rows
    if before.table.header != after.table.header or not _is_rest_of(start, rest):
        return before, after
    whole = tuple(unwrapped(pair, known) for pair in zip(start, rest, strict=True))
    moved = (replace(box, row=len(earlier) + 1) for box in after.boxes if box.row == 1)
    header = before.table.header
    before = replace(before, table=Table(header, (*earlier, whole)), boxes=(*before.boxes, *moved))
    boxes = tuple(replace(box, row=box.row and box.row - 1) for box in after.boxes if box.row != 1)
    after = replace(after, boxes=boxes, merged=tuple((row - 1, column) for row, column in after.merged if row))
    return before, replace(after, table=Table(header, tuple(later))) if later else None


def _is_rest_of(start: Sequence[str], rest: Sequence[str]) -> bool:
    """Tell whether each filled cell goes on from a long cell above it, and at least one in mid-sentence."""
    pairs = [(above, cell) for above, cell in zip(start, rest, strict=True) if cell]
    if any(is_figure(cell) or len(above.encode()) < WRAPPED_CHARACTERS for above, cell in pairs) or all(rest):
        return False
    runs_on = [not SENTENCE_END.search(above) and not cell[0].isupper() for above, cell in pairs]
    return runs_on[0] if rest[0] else any(runs_on) or len(pairs) == 1


def goes_on(before: PageLayout, after: PageLayout) -> bool:
    """Tell whether the first paragraph of a page is the rest of the last one on the page before."""
    above, below = before.parts[-1] if before.parts else None, after.parts[0] if after.parts else None
    if not (isinstance(above, Paragraph) and isinstance(below, Paragraph)):
        return False
    if any(part.heading or part.aside or part.figure for part in (above, below)):
        return False
    last, first = above.lines[-1], below.lines[0]
    if abs(last.size - first.size) > 0.1 * last.size or last.pieces[1:] or begins_item(last.text, first.text):
        return False
    column = [line for part in before.parts if isinstance(part, Paragraph) for line in part.lines]
    right = max(line.box[2] for line in column if line.column == last.column)
    word = 1 if IS_UNSPACED.match(first.text) else len(first.text.split()[0])
    needed = width(first.box) * (word + SPARE_CHARACTERS) / len(first.text)
    is_full = len(last.text) > WRAPPED_CHARACTERS and right - last.box[2] < needed
    if not SENTENCE_END.search(last.text):
        return is_full or (first.text[0].islower() and len(last.text) > WRAPPED_CHARACTERS)
    # A sentence may end just where the page does. Then only a first line's indent would show a new paragraph.
    return is_full and len(above.lines) > 1 and abs(first.indent - last.indent) < 2


def with_adjoining_halves(pages: Sequence[PageLayout]) -> list[PageLayout]:
    """Move a page's foot and the next page's head out from between the two halves of a paragraph."""
    pages = list(pages)
    for n in range(1, len(pages)):
        before, after = pages[n - 1].parts, pages[n].parts
        feet, heads = list(takewhile(is_aside, reversed(before)))[::-1], list(takewhile(is_aside, after))
        above, below = before[: len(before) - len(feet)], after[len(heads) :]
        if (feet or heads) and goes_on(PageLayout(above), PageLayout(below)):
            pages[n - 1] = replace(pages[n - 1], parts=[*above[:-1], *feet, above[-1]])
            pages[n] = replace(pages[n], parts=[below[0], *heads, *below[1:]])
    return pages


def with_whole_words(pages: Sequence[PageLayout]) -> list[PageLayout]:
    """Move the end of a word that is hyphenated across a page break to the page on which it begins."""
    pages = list(pages)
    for n in range(1, len(pages)):
        first = next(iter(body_of(pages[n])), None)
        if not isinstance(first, Paragraph) or first.heading or not first.text[0].islower():
            continue
        # Footnotes may follow the paragraph that breaks off.
        paragraphs = (part for part in reversed(pages[n - 1].parts) if isinstance(part, Paragraph))
        last = next(
            (
                part
                for part in paragraphs
                if abs(part.lines[-1].size - first.lines[0].size) < 0.3
                and len(part.text) > WRAPPED_CHARACTERS
                and not part.aside
            ),
            None,
        )
        if last and _BROKEN_WORD.search(last.text):
            ending, _, rest = first.lines[0].text.partition(" ")
            remaining = [first.lines[0]._replace(text=rest)] if rest else []
            pages[n - 1] = _replaced(pages[n - 1], last, [*last.lines, last.lines[-1]._replace(text=ending)])
            pages[n] = _replaced(pages[n], first, [*remaining, *first.lines[1:]])
    return pages


def _replaced(page: PageLayout, old: Paragraph, lines: Sequence[Line]) -> PageLayout:
    parts = [old._replace(lines=lines) if part is old else part for part in page.parts if lines or part is not old]
    return replace(page, parts=parts)
