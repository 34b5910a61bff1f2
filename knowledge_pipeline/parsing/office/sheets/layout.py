"""Converts the rows of a sheet to blocks: each table whole, and the titles and notes around it as paragraphs."""

import math
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import dropwhile, islice, takewhile

from knowledge_pipeline.document import Block, BlockKind, Table
from knowledge_pipeline.parsing.characters import one_line
from knowledge_pipeline.parsing.errors import CellCount
from knowledge_pipeline.parsing.office.sheets.headers import column_names, header_height, header_start
from knowledge_pipeline.parsing.office.sheets.regions import find_regions
from knowledge_pipeline.parsing.office.sheets.rows import Row, columns_of, is_figure

LONGEST_LABEL = 100  # a longer text in a merged cell is a remark, and is not repeated in each row
LONGEST_LIST_ITEM = 300  # one column of longer texts is prose
NAMING_CELLS = 2  # such as a group and a person in it
MAX_DIGITS = 6  # a longer number could be a phone number
DAY = re.compile(r"(?:19|20)\d\d[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?[-/.]\d\d?[-/.](?:19|20)\d\d")

CellNames = dict[int, dict[int, str]]


def sheet_blocks(rows: Sequence[Row], count: CellCount, names: CellNames | None = None) -> Iterator[Block]:
    """Yield a sheet's blocks. Each cell in `names`, by row and column, is given its row's label and column's name."""
    names = names or {}
    for row in (row for row in rows if row.number in names):
        names[row.number] = dict.fromkeys(names[row.number], _row_name(row.texts[:1]))
    for region in find_regions(rows):
        if all(row.is_lone for row in region):
            is_list = len(region) > 1 and all(len(row.texts[0]) <= LONGEST_LIST_ITEM for row in region)
            start, stop = (0, len(region)) if is_list and len(columns_of(region)) == 1 else (0, 0)
        else:
            start, stop = header_start(region), _notes_start(region)
        if stop - start == 1 and len(rows) > 1:
            start = stop
        yield from map(_paragraph, region[:start])
        if start < stop:
            yield (block := _table(region[start:stop], count))
            if names and block.table:
                _name_cells(names, region[start:stop], block.table)
        yield from map(_paragraph, region[stop:])


def _name_cells(names: CellNames, rows: Sequence[Row], table: Table) -> None:
    columns, height = sorted(columns_of(rows)), len(rows) - len(table.rows)
    for index, row in enumerate(rows):
        for column in names.get(row.number, ()):
            if columns[0] <= column <= columns[-1]:
                label = _row_name(table.rows[index - height]) if index >= height else ""
                name = table.header[bisect_right(columns, column) - 1]
                names[row.number][column] = ", ".join(filter(None, (label, name)))


def _row_name(texts: Sequence[str]) -> str:
    """Return a row's first words, or else its first figure.

    Long numbers are skipped, since masking may need a column's header to recognize them.
    """
    safe = [
        text
        for text in texts
        if 0 < len(text) <= LONGEST_LABEL and (DAY.fullmatch(text) or sum(map(str.isdigit, text)) <= MAX_DIGITS)
    ]
    words = takewhile(lambda text: not is_figure(text), dropwhile(is_figure, safe))
    first = [text for text in safe[:1] if DAY.fullmatch(text)]
    named = [*first, *islice(words, NAMING_CELLS)] or safe[:1]
    return " ".join(one_line(text) for text in named)


def _paragraph(row: Row) -> Block:
    return Block(BlockKind.PARAGRAPH, " ".join(row.texts))


def _notes_start(rows: Sequence[Row]) -> int:
    """Return where the notes begin: at a lone cell after an empty row, or one that is merged across the table."""
    last = next(index for index in reversed(range(len(rows))) if not rows[index].is_lone)
    for index in range(last + 1, len(rows)):
        row = rows[index]
        across = row.columns[0] <= rows[last].columns[0] and row.reach(row.columns[0])[1] >= rows[last].columns[-1]
        if across or row.number > rows[index - 1].number + 1:
            return index
    return len(rows)


def _table(rows: Sequence[Row], count: CellCount) -> Block:
    """Build a table. A cell that is merged down is repeated in each row, since a chunk may begin at any of them."""
    height = header_height(rows)
    columns = tuple(sorted(columns_of(rows)))
    count.add(len(rows) * len(columns))
    body, merged = list[tuple[str, ...]](), list[tuple[int, int]]()
    exact: defaultdict[int, list[float | None]] = defaultdict(lambda: [None] * (len(rows) - height))
    labels: dict[int, tuple[str, int]] = {}  # the text and last row of each cell that is merged down
    for index, row in enumerate(rows[height:]):
        if row.columns == columns and not row.merges:
            texts, numbers = row.texts, row.numbers
        else:
            cells = row.cells()
            labels = {column: label for column, label in labels.items() if label[1] >= row.number}
            merged += ((index, bisect_left(columns, column)) for column in labels if column not in cells)
            for column, text in cells.items() if row.merges else ():
                if len(text) <= LONGEST_LABEL:
                    labels[column] = text, row.reach(column)[0]
            whole = row.with_cells(dict.fromkeys(columns, "") | {at: text for at, (text, _) in labels.items()} | cells)
            texts, numbers = whole.texts, whole.numbers
        body.append(texts)
        for place, number in enumerate(numbers):
            if not math.isnan(number):
                exact[place][index] = number
    table = Table(column_names(rows[:height], columns), tuple(body))
    rounded = tuple(tuple(exact.pop(place, ())) for place in range(len(columns))) if exact else ()
    return Block(BlockKind.TABLE, table=table, merged=tuple(merged), exact=rounded)
