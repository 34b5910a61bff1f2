"""Builds a table from cells that may be merged, for HTML, Word and PowerPoint."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise, takewhile
from typing import NamedTuple

from knowledge_pipeline.document import Block, BlockKind, Table

MAX_SPAN = 1_000  # as in the HTML standard
MAX_HEADER_ROWS = 4  # a table that marks more rows as headers only wanted bold type
LONGEST_LABEL = 300  # a longer text in a merged cell is a remark, and is not repeated in each row
FIGURE = re.compile(r"(?!(?:19|20)\d\d$)[\W\d]*\d[\W\d]*")  # a year can name a column
CURRENCIES, CLOSING_SIGNS = frozenset("$€£¥"), frozenset((")", "%", ")%", "%)"))
SIGNS = CURRENCIES | CLOSING_SIGNS


class GridCell(NamedTuple):
    """A cell that has text, with the rows and columns that it covers."""

    text: str
    rows: range
    columns: range
    is_header: bool = False


Rows = Sequence[Sequence[GridCell]]


def table_block(rows: Rows) -> Block:
    """Join the header's rows into one, and repeat a cell that is merged down. `rows` has no empty row."""
    rows = _with_signs_joined(rows)
    places = _column_places(rows)
    width, depth = max(places.values()) + 1, _header_depth(rows)
    labels: list[list[str]] = [[] for _ in range(width)]
    for cell in chain.from_iterable(rows[:depth]):
        # Over a second header row, a label belongs to every column under it.
        covered = cell.columns if depth > 1 else cell.columns[:1]
        for place in {places[column] for column in covered if column in places}:
            labels[place].append(cell.text)
    # A table that has no header at all may begin with a label that is merged down.
    merged = [] if depth > 1 else [cell for cell in rows[0] if not cell.is_header]
    body, repeats = [], list[tuple[int, int]]()
    for index, row in enumerate(rows[depth:]):
        merged = [cell for cell in merged if row[0].rows.start in cell.rows and len(cell.text) <= LONGEST_LABEL]
        repeats += ((index, places[cell.columns.start]) for cell in merged if index)
        merged += row
        texts = [""] * width
        for cell in merged:
            texts[places[cell.columns.start]] = cell.text
        body.append(tuple(texts))
    table = Table(tuple(" / ".join(label) for label in labels), tuple(body))
    return Block(BlockKind.TABLE, table=table, merged=tuple(repeats))


def flat_text(block: Block, between_rows: str) -> str:
    """Return a block as the text of a cell or a note, which cannot hold a table."""
    if block.table is None:
        return block.text
    return between_rows.join(", ".join(filter(None, row)) for row in block.table.all_rows)


def _with_signs_joined(rows: Rows) -> Rows:
    """Join `$`, `)` and `%` to their figures. Financial statements put them in columns of their own for alignment."""
    if not any(cell.text in SIGNS for row in rows for cell in row):
        return rows
    starts = [[cell.columns.start for cell in row if cell.text not in SIGNS] for row in rows]
    neighbours = {pair for row in starts for pair in pairwise(row)}
    joined: list[list[GridCell]] = []
    for row in rows:
        joined.append(own := [row[0]])
        for before, cell in pairwise(row):
            text = before.text + cell.text
            is_split = before.text in CURRENCIES or cell.text in CLOSING_SIGNS
            is_figure = FIGURE.fullmatch(text) or cell.text in "—–-"
            if is_split and is_figure and (before.columns.start, cell.columns.start) not in neighbours:
                columns = range(own[-1].columns.start, cell.columns.stop)
                own[-1] = own[-1]._replace(text=own[-1].text + cell.text, columns=columns)
            else:
                own.append(cell)
    return joined


def _header_depth(rows: Rows) -> int:
    marked = list(takewhile(lambda row: all(cell.is_header for cell in row), rows))
    # A row with one cell names a group of rows, and is no part of the header.
    depth = 1 + len(list(takewhile(lambda row: len(row) > 1, marked[1:])))
    while depth < len(rows) - 1 and _names_columns_of_groups(rows[depth - 1], rows[depth]):
        depth += 1
    return depth if depth <= MAX_HEADER_ROWS and depth < len(rows) else 1


def _names_columns_of_groups(above: Sequence[GridCell], row: Sequence[GridCell]) -> bool:
    """Tell whether a row continues the header: a cell above spans several of its cells, and it holds no data."""
    starts = {cell.columns.start for cell in row}
    groups = [cell for cell in above if len(cell.rows) == 1 and len(starts.intersection(cell.columns)) > 1]
    if not groups or (len(above) == 1 and row[0].columns.start >= above[0].columns.start):  # the row above is a title
        return False
    if any(row[0].rows.start in cell.rows for cell in above):
        return True
    is_under_groups = all(any(cell.columns.start in group.columns for group in groups) for cell in row)
    return (is_under_groups or len(groups) > 1) and not any(FIGURE.fullmatch(cell.text) for cell in row)


def _column_places(rows: Rows) -> dict[int, int]:
    """Number the columns that have text. Two columns merge if a cell spans both and no row has text in both."""
    rows_of: defaultdict[int, set[int]] = defaultdict(set)
    reach_of: defaultdict[int, int] = defaultdict(int)
    for number, row in enumerate(rows):
        for cell in row:
            rows_of[cell.columns.start].add(number)
            reach_of[cell.columns.start] = max(reach_of[cell.columns.start], cell.columns.stop)
    places: dict[int, int] = {}
    place, reach = -1, 0
    used: set[int] = set()
    for column in sorted(rows_of):
        if column >= reach or not used.isdisjoint(rows_of[column]):
            place, reach, used = place + 1, reach_of[column], set()
        used |= rows_of[column]
        places[column] = place
    return places
