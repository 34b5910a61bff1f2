"""Finds a table's title rows and header rows, and names each column under a header of several rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from knowledge_pipeline.parsing.office.sheets.rows import (
    SAMPLE_ROWS,
    YEAR,
    Row,
    columns_of,
    figure_columns,
    names_figures,
)

LEVEL_SEPARATOR = " / "
MAX_HEADER_ROWS = 4
MAX_PREAMBLE_ROWS = 10  # lines such as "Date: ..." between a title and the header


def header_start(rows: Sequence[Row]) -> int:
    """Return the index of the first header row. At least one of the rows must have several cells."""
    start = next(index for index, row in enumerate(rows) if not row.is_lone)
    for index in range(start, min(start + MAX_PREAMBLE_ROWS, len(rows) - 2)):
        if not _is_preamble(rows[index], rows[index + 1 : index + SAMPLE_ROWS]):
            if rows[index].is_labels:
                start = index
            break
    else:
        last = min(start + MAX_PREAMBLE_ROWS, len(rows) - 2)
        start = last if last > start and rows[last].is_labels else start
    if start and _is_lone_header(rows[start - 1], rows[start]):
        return start - 1
    return start


def _is_preamble(row: Row, below: Sequence[Row]) -> bool:
    width = max(len(other.texts) for other in below)
    if row.is_lone or (len(row.texts) < width and any(sign in row.texts[0] for sign in ":：")):
        return True
    groups_columns = _spans_labels(row, below[0]) or (row.is_labels and _has_unmerged_groups(row, below[0]))
    return 2 * len(row.texts) <= width and not groups_columns and any(other.is_labels for other in below)


def _is_lone_header(row: Row, below: Row) -> bool:
    """Tell whether a single cell is a header: it stands over the values, and not over the labels of the rows."""
    if not row.is_lone or row.number + 1 != below.number or row.columns[0] <= below.columns[0]:
        return False
    return _spans_labels(row, below) or (len(below.texts) == 2 and not below.is_labels)


def header_height(rows: Sequence[Row]) -> int:
    height = 1
    while height < min(MAX_HEADER_ROWS, len(rows) - 1) and _continues_header(rows, height):
        height += 1
    return height


def _continues_header(rows: Sequence[Row], index: int) -> bool:
    above, row = rows[index - 1], rows[index]
    if row.number > above.number + 1:
        return False
    reaches_down = any(above.reach(column)[0] >= row.number for column in above.columns)
    if _spans_labels(above, row) and (row.is_labels or reaches_down):
        return True
    if not row.is_labels or row.is_lone:
        return False
    if _has_unmerged_groups(above, row) and (_names_only_groups(above, row) or all(map(YEAR.fullmatch, row.texts[1:]))):
        return True
    body = rows[index + 1 : index + SAMPLE_ROWS]
    named = names_figures(row, figure_columns(body))
    # One word over figures can be a value such as "pending".
    return named >= 2 and (len(body) > 1 or _has_unmerged_groups(above, row))


def _spans_labels(row: Row, below: Row) -> bool:
    """Tell whether a merged cell has several cells under it."""
    return any(len(_between(below.columns, column, row.reach(column)[1])) > 1 for column in row.columns)


def _has_unmerged_groups(row: Row, below: Row) -> bool:
    """Tell whether a row names groups of columns as CSV does, with each name over its group's first column."""
    return below.is_labels and (len(_groups(row, below)) > 1 or _names_only_groups(row, below))


def _groups(row: Row, below: Row) -> set[int]:
    gaps = set(below.columns) - set(row.columns)
    return {column for column in row.columns if column + 1 in gaps and column in below.columns}


def _names_only_groups(row: Row, below: Row) -> bool:
    """Tell whether the lower row names only the grouped columns. Otherwise a single group name could be a title."""
    groups = _groups(row, below)
    return bool(groups) and row.columns[0] < below.columns[0] and set(row.columns).intersection(below.columns) == groups


def _ends_groups(row: Row, lower: Sequence[int]) -> bool:
    """Whether each group's name stands over the last of its columns, as right-aligned periods do."""
    names = [column for column in row.columns if column in lower]
    gaps = set(lower) - set(row.columns)
    return len(names) > 1 and names[-1] == lower[-1] and all(column - 1 in gaps for column in names)


def _between(columns: Sequence[int], first: int, last: int) -> Sequence[int]:
    return columns[bisect_left(columns, first) : bisect_right(columns, last)]


def column_names(header: Sequence[Row], columns: Sequence[int]) -> tuple[str, ...]:
    """Return each column's name, preceded by the names of the groups that it is in."""
    levels: dict[int, list[str]] = {column: [] for column in columns}
    for index, row in enumerate(header):
        lower = sorted(columns_of(header[index + 1 :]))
        unmerged_groups = bool(lower) and not row.merges and bool(_groups(row, header[index + 1]))
        ends = (*(column - 1 for column in row.columns[1:]), columns[-1])
        starts = row.columns
        if not (row.merges or unmerged_groups) and _ends_groups(row, lower):
            starts = (columns[0], *(column + 1 for column in row.columns[:-1]))
        for column, text, start, end in zip(row.columns, row.texts, starts, ends, strict=True):
            last = end if unmerged_groups else min(end, row.reach(column)[1])
            for covered in _between(lower, start, last) or [column]:
                levels[covered].append(text)
    return tuple(LEVEL_SEPARATOR.join(dict.fromkeys(levels[column])) for column in columns)
