"""Finds what a piece of a table needs from the rows above it: further header rows, and the label of its group."""

import re
from collections.abc import Sequence

from knowledge_pipeline.document import Table, markdown_row

Row = tuple[str, ...]
Rows = tuple[Row, ...]

MAX_SUBHEADERS = 3
SAMPLE_ROWS = 30  # enough to tell which columns hold figures
MAX_SUBHEADER_CHARACTERS = 700  # more would leave a piece too little room for its own rows
MAX_LABEL_CHARACTERS = 120  # a longer text alone in its row is a remark

_FIGURE = re.compile(r"[-–−+±<>≤≥~(\[$€£¥\s]*\.?\d[-–−+±/:.,%‰\d\s()\[\]*†]*[a-zA-Z]?")
_NO_VALUE = re.compile(r"(?i)[-–—\s]*|n[/.]?a\.?")
_PERIOD = re.compile(r"(?:\d\d?[-/.]){0,2}(?:19|20)\d\d(?:[-–/.]\d{1,4}){0,2}[A-Z]?(?: ?\(\w\))?")


def subheaders(table: Table) -> Rows:
    """Return the first rows if they continue the header, as a row of years or of units does."""
    sample = table.rows[1:SAMPLE_ROWS]
    figures = [column for column in range(1, len(table.header)) if _holds_figures([row[column] for row in sample])]
    count = 0
    for above, row in zip(table.all_rows[:MAX_SUBHEADERS], table.rows[:-1], strict=False):
        if not (_labels_figure_columns(row, figures) or _fills_gaps(above, row)):
            break
        count += 1
    rows = table.rows[:count]
    return rows if sum(len(markdown_row(row)) for row in rows) <= MAX_SUBHEADER_CHARACTERS else ()


def _is_figure(cell: str) -> bool:
    return bool(_FIGURE.fullmatch(cell)) and not _PERIOD.fullmatch(cell)


def _holds_figures(cells: Sequence[str]) -> bool:
    values = [cell for cell in cells if not _NO_VALUE.fullmatch(cell)]
    return 2 * sum(map(_is_figure, values)) > len(values)


def _labels_figure_columns(row: Row, figures: Sequence[int]) -> bool:
    """Tell whether the row has words where the body has figures. One word beside a label may be a value."""
    names = [row[column] for column in figures if not _NO_VALUE.fullmatch(row[column])]
    return not any(map(_is_figure, names)) and len(names) >= (1 if _NO_VALUE.fullmatch(row[0]) else 2)


def _fills_gaps(above: Row, row: Row) -> bool:
    """Tell whether the row names columns that a merged cell in the row above spans."""
    return not row[0].strip() and any(cell.strip() and not over.strip() for over, cell in zip(above, row, strict=True))


def column_names(header: Row, below: Rows) -> Row:
    """Join each column's header cells into one name. A cell that spans columns counts for each of them."""
    rows = (header, *below)
    levels = [*map(_spread_merged_cells, rows, below), rows[-1]]
    return tuple(" / ".join(filter(None, cells)) for cells in zip(*levels, strict=True))


def _spread_merged_cells(row: Row, below: Row) -> Row:
    names = list(row)
    for column in range(1, len(row)):
        if not row[column] and below[column] and below[column - 1]:
            names[column] = names[column - 1]
    return tuple(names)


def is_label_row(row: Row) -> bool:
    """Tell whether the row only names the group of rows under it, as `Current assets` or `2023` does."""
    return len(row) > 1 and 0 < len(row[0].strip()) <= MAX_LABEL_CHARACTERS and not "".join(row[1:]).strip()


def _has_groups(rows: Rows) -> bool:
    """Tell whether a table's label rows are real: they begin near the top, recur, and are not most of its rows."""
    found = [number for number, row in enumerate(rows) if is_label_row(row)]
    if not found or found[0] > MAX_SUBHEADERS + 1 or 2 * len(found) > len(rows):
        return False
    return len(found) > 1 or bool(_PERIOD.search(rows[found[0]][0]))


def group_labels(table: Table) -> list[str]:
    """Return, for each row, the label to show above a piece that starts there.

    That is the last label row, or the first cell that was merged down over this row.
    """
    has_groups = _has_groups(table.rows)
    has_merged_cells = 3 * sum(not row[0].strip() for row in table.rows) > len(table.rows)
    labels, group, merged = [], "", ""
    for row in table.rows:
        first = " ".join(row[0].split())
        if has_groups and is_label_row(row):
            labels.append("")
            group, merged = first, ""
        elif first:
            labels.append(group)
            merged = first if has_merged_cells and len(first) <= MAX_LABEL_CHARACTERS else ""
        else:
            labels.append(" / ".join(filter(None, (group, merged))))
    return labels
