"""Finds the tables that are plainly labels beside columns of figures, as in accounts. They need no layout model."""

import re
from collections.abc import Sequence
from statistics import median

from knowledge_pipeline.document import Rect
from knowledge_pipeline.parsing.pdf.geometry import centre_x, union, width
from knowledge_pipeline.parsing.pdf.phrases import Phrase
from knowledge_pipeline.parsing.pdf.spelling import SENTENCE_END
from knowledge_pipeline.parsing.pdf.tables.entries import is_figure
from knowledge_pipeline.parsing.pdf.tables.gate import ALIGNED_ROWS, has_cells

# In ems of white space between two lines.
ROW_GAP = 2.6  # leaves room for a blank row
HEADER_GAP = 1.6
WRAP_GAP = 0.5
# In ems.
COLUMN_WIDTH = 4  # that of a usual column of figures
WIDEST_ENTRY = 22  # a wider entry beside the labels is a column of prose

TITLE_SIZE = 1.15  # times the type of the rows
LONGEST_PAUSE = 4  # lines without figures between two rows
LONG_TABLE = 8  # rows; so many need no header or amounts to be beyond doubt

AMOUNT = re.compile(r"\d[,.]\d|[$€£¥%]|\(\d")
DATE = re.compile(r"(?:\d\d?/){0,2}(?:19|20)\d\d(?: ?\(\w\))?")  # a year or a day names its column

Entries = Sequence[Phrase]


def tables_of_figures(lines: Sequence[Entries]) -> list[Rect]:
    """Return each run of rows that end in figures, with its header. Return none if the page may hold another table."""
    tables, reached, outside = [], 0, list[Entries]()
    for first, line in enumerate(lines):
        if first < reached or not _is_row(line):
            continue
        last = _last_row(lines, first)
        rows = list(filter(_is_row, lines[first : last + 1]))
        top = _top_of_header(lines, first, reached, rows)
        table, outside, reached = lines[top : last + 1], [*outside, *lines[reached:top]], last + 1
        if _is_plain(table, rows) and not (top and _may_belong(lines[top - 1], table, rows)):
            tables.append(union(entry.rect for member in table for entry in member))
        elif _has_amounts(rows):
            return []
        else:
            outside += table
    outside += lines[reached:]
    return [] if any(has_cells(line) and not _is_margin(line, lines) for line in outside) else tables


def _is_margin(line: Entries, lines: Sequence[Entries]) -> bool:
    """Tell whether this is the page's head or foot, which often has several parts."""
    ends = (lines[:2], lines[0]), (lines[-2:], lines[-1])
    return any(line is end and _gap(pair[0], pair[-1]) > HEADER_GAP for pair, end in ends)


def _figures(line: Entries) -> list[Phrase]:
    return [entry for entry in line[1:] if is_figure(entry.text.lstrip("$€£¥ "))]


def _is_row(line: Entries) -> bool:
    figures = _figures(line)
    if all(DATE.fullmatch(figure.text) for figure in figures):
        return False
    has_unit = figures[-1] is line[-2] and len(line[-1].words) == 1
    return figures[-1] is line[-1] or has_unit or len(figures) > 1


def _has_amounts(rows: Sequence[Entries]) -> bool:
    return any(AMOUNT.search(figure.text) for row in rows for figure in _figures(row))


def _gap(above: Entries, below: Entries) -> float:
    return (below[0].rect[1] - above[0].rect[3]) / below[0].words[0].size


def _figures_begin(rows: Sequence[Entries]) -> float:
    """Return the right edge of the first column of figures, which no label reaches."""
    return median(_figures(row)[0].rect[2] for row in rows)


def _last_row(lines: Sequence[Entries], first: int) -> int:
    """Follow the rows down, past labels that stand alone, to the next prose or header."""
    last, edge = first, _figures_begin([lines[first]])
    for n in range(first + 1, len(lines)):
        line = lines[n]
        if _gap(lines[n - 1], line) > ROW_GAP or n - last > LONGEST_PAUSE + 1:
            break
        is_wrapped = len(line) > 1 and last == n - 1 and _gap(lines[n - 1], line) < WRAP_GAP
        if _is_row(line):
            last, edge = n, _figures_begin([line])
        elif not is_wrapped and (line[-1].rect[2] > edge or line[-1].rect[0] > (lines[last][0].rect[0] + edge) / 2):
            break
    return last


def _top_of_header(lines: Sequence[Entries], first: int, limit: int, rows: Sequence[Entries]) -> int:
    """Follow the lines up from the first row, for as long as they name columns or lie between those and the rows."""
    top, edge = first, min(_figures_begin(rows), _figures_begin(rows[:1]))
    left, _, right, _ = union(entry.rect for row in rows for entry in row)
    for n in range(first - 1, limit - 1, -1):
        line, is_named = lines[n], top < first
        is_large = line[0].words[0].size > TITLE_SIZE * rows[0][0].words[0].size
        if is_large or _gap(line, lines[n + 1]) > (HEADER_GAP if is_named else ROW_GAP):
            break
        if _names_columns(line, left, edge, right):
            top = n
        elif is_named or line[0].rect[2] > edge or first - n > LONGEST_PAUSE:
            break
    return top


def _names_columns(line: Entries, left: float, edge: float, right: float) -> bool:
    """Tell whether a line stands over the figures, and is neither prose nor a title over the whole table."""
    em, rect = line[0].words[0].size, line[-1].rect
    is_title = len(line) == 1 and abs(centre_x(rect) - (left + right) / 2) < 2 * em
    return not is_title and rect[0] > left + COLUMN_WIDTH * em and rect[2] > edge - 2 * COLUMN_WIDTH * em


def _may_belong(above: Entries, table: Sequence[Entries], rows: Sequence[Entries]) -> bool:
    """Tell whether the line above a table stands so close that it may be a part of its header."""
    if _gap(above, table[0]) > WRAP_GAP or SENTENCE_END.search(above[-1].text):
        return False
    return table[0] is rows[0] or above[0].rect[0] > rows[0][0].rect[0] + COLUMN_WIDTH * above[0].words[0].size


def _is_plain(table: Sequence[Entries], rows: Sequence[Entries]) -> bool:
    """Tell whether the rows are a table beyond doubt, with no text beside them."""
    em = rows[0][0].words[0].size
    if any(width(entry.rect) > WIDEST_ENTRY * em for row in rows for entry in row[1:]) and _has_amounts(rows):
        return False
    header_lines = next(n for n, line in enumerate(table) if line is rows[0])
    if _has_amounts(rows):
        return header_lines > 0 or len(rows) >= ALIGNED_ROWS
    return header_lines <= 1 and len(rows) >= LONG_TABLE
