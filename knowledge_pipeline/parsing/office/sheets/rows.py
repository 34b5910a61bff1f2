"""A sheet's rows. Only filled cells are kept, so gaps cost no memory."""

import math
import re
from array import array
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

SAMPLE_ROWS = 20  # enough to see what kind of value a column holds
# Digits with nothing but the signs and units of amounts, dates and times around them.
FIGURE = re.compile(r"[-+−(（$€£¥￥ ]*(?:[A-Z]{3} )?\.?\d[\d\s.,'’:/()）%‰$€£¥元万亿年月日+\-ETZ]*(?:[AP]M)?")
YEAR = re.compile(r"(19|20)\d\d年?|(\d{4}年)?\d\d?月")
NO_VALUE = re.compile(r"[-–—/?.\s]*|n/?a|nan|null|none|tb[cd]|unknown|无|暂无|未知|#[A-Z/0]+[!?]?", re.IGNORECASE)


class Rounded(str):
    """The text of a cell whose format shows less than its `number`."""

    __slots__ = ("number",)
    number: float

    @classmethod
    def of(cls, text: str, number: float) -> str:
        if math.isnan(number):
            return text
        rounded = cls(text)
        rounded.number = number
        return rounded


@dataclass(frozen=True, slots=True)
class Row:
    """The filled cells of one row.

    `merges` maps the first column of each merged range that starts here to its last row and column.
    `numbers` has the exact value of each `Rounded` cell, and NaN for the others. An array halves the memory.
    `table_starts` has the columns in which a range that is formatted as a table begins.
    """

    number: int
    columns: tuple[int, ...]
    texts: tuple[str, ...]
    bold: bool = False
    merges: Mapping[int, tuple[int, int]] | None = None
    numbers: Sequence[float] = ()
    table_starts: tuple[int, ...] = ()

    def cells(self) -> dict[int, str]:
        texts = map(Rounded.of, self.texts, self.numbers) if self.numbers else self.texts
        return dict(zip(self.columns, texts, strict=True))

    def reach(self, column: int) -> tuple[int, int]:
        """Return the last row and column that the cell in `column` covers."""
        return (self.merges or {}).get(column, (self.number, column))

    def with_cells(self, cells: Mapping[int, str]) -> "Row":
        row = row_of(self.number, cells, self.bold, self.merges)
        return (
            replace(row, table_starts=tuple(filter(cells.__contains__, self.table_starts)))
            if self.table_starts
            else row
        )

    @property
    def is_lone(self) -> bool:
        return len(self.texts) == 1

    @property
    def is_labels(self) -> bool:
        """Tell whether it could be a header: it has no figure, or only years and months."""
        return all(map(YEAR.fullmatch, filter(FIGURE.fullmatch, self.texts)))


def row_of(
    number: int, cells: Mapping[int, str], bold: bool = False, merges: Mapping[int, tuple[int, int]] | None = None
) -> Row:
    columns = _shared(tuple(sorted(cells)))
    texts = tuple(map(cells.__getitem__, columns))
    if Rounded not in map(type, texts):
        return Row(number, columns, texts, bold, merges)
    numbers = array("d", [getattr(text, "number", math.nan) for text in texts])
    return Row(number, columns, tuple(map(str, texts)), bold, merges, numbers)


@lru_cache(maxsize=256)
def _shared(columns: tuple[int, ...]) -> tuple[int, ...]:
    """Reuse one tuple for all the rows that fill the same columns."""
    return columns


def is_figure(text: str) -> bool:
    return FIGURE.fullmatch(text) is not None


def columns_of(rows: Iterable[Row]) -> set[int]:
    return set().union(*{row.columns for row in rows})


def figure_columns(rows: Sequence[Row]) -> set[int]:
    """Return the columns that hold figures, and no words, in the first of these rows."""
    figures, words = set(), set()
    for row in rows[:SAMPLE_ROWS]:
        for column, text in row.cells().items():
            if is_figure(text):
                figures.add(column)
            elif not (NO_VALUE.fullmatch(text) or row.is_lone):
                words.add(column)
    return figures - words


def names_figures(row: Row, columns: set[int]) -> int:
    """Count the columns of figures in which a row has a word, as only a header would."""
    texts = (text for column, text in row.cells().items() if column in columns)
    return sum(not (is_figure(text) or NO_VALUE.fullmatch(text)) for text in texts)
