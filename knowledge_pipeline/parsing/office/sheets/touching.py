"""Separates tables that have no empty row or column between them.

A row of words among figures may be a record, such as `Body | iron | steel`. So a new header needs two signs: bold
type, a title above it, figures below it, a usual column name, or different columns or values from the rows above.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from knowledge_pipeline.parsing.office.sheets.headers import column_names, header_height, header_start
from knowledge_pipeline.parsing.office.sheets.rows import (
    NO_VALUE,
    SAMPLE_ROWS,
    YEAR,
    Row,
    columns_of,
    figure_columns,
    is_figure,
)

SIGNS_NEEDED = 2
ROWS_JUDGED = 3  # under a header
LONGEST_NAME = 24  # characters
MAX_SPREAD = 20  # the ratio between the figures of one column
MIN_SIZE_STEP = 3  # between the figures of two tables; a sorted column grows by less from row to row
WHOLE_NUMBER = re.compile(r"-?\d+(?:[,.' ]\d{3}(?!\d))*")
# What a column of figures is often called, and a value seldom is.
COLUMN_NAME = re.compile(
    r"(?i)^(?:q[1-4]|\d\d?月)|^\D*(?:\b(?:price|cost|amount|qty|quantity|count|number|stock|sale|revenue|profit|budget|actual|target|value|rate"
    r"|fee|hour|day|date|year|age|score|unit|salary|weight|total|share|order|visit|view|headcount|balance|spend"
    r"|cases|size|length|area|volume|capacity|staff|tax|income|margin|min|max|average|mean|points|percent"
    r"|jan|january|feb|february|preis|betrag|menge|anzahl|umsatz|prix|montant)s?\b|%|[(（]\D{1,6}[)）]$"
    r"|(?<![免议限])[价额量数率费款]$|库存|收入|支出|成本|利润|预算|日期|工资|年龄|合计|季度|[一二三]月)"
)
# What a record says in place of a figure.
STATUS = re.compile(
    r"(?i)\d|^(?:no|not|yes|on|un\w{4,}|absent|present|excused|exempt|sick|pass(?:ed)?|fail(?:ed)?|open|closed|pending|free|"
    r"included|custom|contact|varies|missing|sold|cancell?ed|withdrawn|see|ja|nein|offen|geschlossen|entfällt)\b|"
    r"^[未无不待缺免停是否]|[议假考]$"
)


def header_starts(rows: Sequence[Row]) -> Iterator[int]:
    """Yield the index at which each later table begins, including its titles."""
    if all(row.is_lone for row in rows):
        return
    top = header_start(rows)
    if _is_small_table(above := [row for row in rows[:top] if not row.is_lone]):
        yield rows.index(above[-1]) + 1
    first = top + header_height(rows[top : top + SAMPLE_ROWS])  # the first row below the header
    body, figures, values = list[Row](), set[int](), set[tuple[int, str]]()
    for index in range(first, len(rows) - 1):
        row = rows[index]
        if index < first or (row.is_lone and not row.table_starts):
            continue
        may_be_header = row.is_labels and values.isdisjoint(zip(row.columns, row.texts, strict=True))
        if body and (row.table_starts or (may_be_header and _is_header(rows, index, rows[top], body, figures))):
            start = index
            while rows[start - 1].is_lone and start - 1 > first:
                start -= 1
            yield start
            top, first, body = index, index + header_height(rows[index : index + SAMPLE_ROWS]), []
        elif len(body) < SAMPLE_ROWS:
            body.append(row)
            figures, values = figure_columns(body), {cell for each in body for cell in each.cells().items()}


def _is_small_table(rows: Sequence[Row]) -> bool:
    """Tell whether the rows above a wide table are a narrow table, and not details such as `Date: …`."""
    if len(rows) < 3 or not rows[0].is_labels or rows[0].texts[0].endswith((":", "：")):
        return False
    names = [text for column, text in rows[0].cells().items() if column in figure_columns(rows[1:])]
    return bool(names) and (rows[0].bold or any(map(COLUMN_NAME.search, names)))


def _is_header(rows: Sequence[Row], index: int, header: Row, body: Sequence[Row], figures: set[int]) -> bool:
    row, is_titled = rows[index], rows[index - 1].is_lone
    if row.texts == header.texts:  # a printed report repeats its header on each page
        return is_titled
    stands_out = row.bold or is_titled or not figures.isdisjoint(row.columns)
    if not (stands_out or (rows[index + 1].columns == row.columns and not rows[index + 1].is_labels)):
        return False
    height = header_height(rows[index : index + ROWS_JUDGED + 2]) if figures else 1
    own = rows[index : index + height]
    columns = sorted(columns_of(own))
    names = dict(zip(columns, column_names(own, columns), strict=True))
    after = rows[index + height : index + height + ROWS_JUDGED]
    below = [after[0], *takewhile(lambda each: not (each.is_lone or each.bold), after[1:])]
    if below[0].is_lone or any(map(NO_VALUE.fullmatch, names.values())):
        return False
    is_bold = row.bold and not below[0].bold and not all(each.bold for each in body)
    values = {cell for each in below for cell in each.cells().items()}
    if not values.isdisjoint(names.items()) or (len(set(names.values())) < len(names) and not is_bold):
        return False

    over = figure_columns(below[:2]) & names.keys()
    words = [names[column] for column in over if not is_figure(names[column])]
    years = [int(text[:4]) for text in names.values() if YEAR.fullmatch(text) and text[:4].isdigit()]
    is_periods = len(years) > 1 and all(abs(later - year) == 1 for year, later in pairwise(years))
    is_named = is_periods or any(len(word) <= LONGEST_NAME and COLUMN_NAME.search(word) for word in words)
    shapes = {each.columns for each in body}
    is_reshaped = len(body) > 1 and len(shapes) == 1 and {each.columns for each in below} == {tuple(columns)} != shapes
    heads_figures = is_periods or (bool(words) and (len(below) > 1 or is_bold or is_named))
    looks = is_bold + (is_bold and header.bold and len(columns) >= len(below[0].texts)) - (header.bold and not row.bold)
    is_unlike = is_reshaped or (
        _reads_as_names(row, header) and _begins_other_values(body, below, figures & names.keys())
    )
    return looks + heads_figures + is_named + is_unlike + is_titled >= SIGNS_NEEDED


def _reads_as_names(row: Row, header: Row) -> bool:
    """Tell whether a row's words are capitalized as the first header's are, and none says why a figure is missing."""
    has_capitals = not any(text[0].islower() for text in header.texts)
    return not any(STATUS.search(text) or (has_capitals and text[0].islower()) for text in row.texts[1:])


def _begins_other_values(above: Sequence[Row], below: Sequence[Row], figures: set[int]) -> bool:
    """Tell whether a row of words interrupts several uniform columns of figures, or one that then changes its kind."""
    kinds = [
        (old, new) for at in figures if (old := _kind_of_values(above, at)) and (new := _kind_of_values(below, at))
    ]
    return len(kinds) > 1 or any(
        old.form != new.form or max(old.least / new.most, new.least / old.most) >= MIN_SIZE_STEP for old, new in kinds
    )


class _Kind(NamedTuple):
    """`form` is a value with zeros for its digits, such as `0.00%`, and empty for words."""

    form: str
    least: float
    most: float


def _kind_of_values(rows: Sequence[Row], column: int) -> _Kind | None:
    """Return None if a column's values are too few or too mixed, as where each row is another property of a product."""
    texts = [text for row in rows if not NO_VALUE.fullmatch(text := row.cells().get(column, ""))]
    figures = [text if is_figure(text) else "" for text in texts]
    forms = {re.sub(r"\d", "0", WHOLE_NUMBER.sub("0", text, count=1)) for text in figures}
    sizes = [max(float(re.sub(r"\D", "", text) or 1), 1) for text in figures]
    is_uniform = len(texts) > 1 and len(forms) == 1 and max(sizes) <= MAX_SPREAD * min(sizes)
    return _Kind(forms.pop(), min(sizes), max(sizes)) if is_uniform else None


def touching_edges(rows: Sequence[Row]) -> list[int]:
    """Return the columns at which a table begins beside another: as the file declares, or as the header repeats."""
    wide = [row for row in rows if not row.is_lone]
    if not wide:
        return []
    declared = {column for row in wide for column in row.table_starts if column > row.columns[0]}
    header = rows[header_start(rows)]
    width = next((at for at, text in enumerate(header.texts) if at and text == header.texts[0]), 0)
    is_repeated = width > 1 and header.is_labels and header.texts == header.texts[:width] * (len(header.texts) // width)
    has_labels = all(row.columns[0] >= header.columns[0] for row in wide[:SAMPLE_ROWS])
    return sorted(declared.union(header.columns[width::width] if is_repeated and has_labels else ()))
