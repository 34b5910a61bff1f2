"""Parses CSV and TSV. The separator is found in the text, since a file's suffix says little about it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from knowledge_pipeline.document import Note, Page, ParsedDocument
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.parsing.characters import normalize_text
from knowledge_pipeline.parsing.errors import CellCount
from knowledge_pipeline.parsing.office.sheets.layout import sheet_blocks
from knowledge_pipeline.parsing.office.sheets.rows import row_of
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.settings import Limits

# Where two fit equally well the earlier wins, because it is less likely to be part of a value.
SEPARATORS = "\t;,|"
FULL_WIDTH_SEPARATORS = "，；"  # these are also in any Chinese sentence, so they must fit every line
NO_SEPARATOR = "\x1f"
DECLARED_SEPARATOR = re.compile(r'\n?"?sep=([^"\n])"?[,;\t]*\n', re.IGNORECASE)
CODE_FENCE = re.compile(r"```\w*(\n.*\n)```\n*", re.DOTALL)  # left around a table that was copied from a chat
DECIMAL_COMMA = re.compile(r"-?[\d.]+,\d+")
KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # how exports stop Excel from dropping leading zeros
SAMPLE_CHARACTERS = 200_000
SAMPLE_RECORDS = 200
LONGEST_FIELD = 2**31 - 1  # the most that `csv` allows everywhere; a file's size is limited already
MAX_REREADS = 10  # how often the whole text may be read again after quotes that never close
STRAY_QUOTES = "lines with a stray quotation mark are each read as one row (lines: {}, first at line {})"


def parse_delimited(request: ParseRequest) -> ParsedDocument:
    broken: list[int] = []
    records = read_records(request.text(), request.limits, broken)
    rows = [
        row_of(number, cells)
        for number, record in enumerate(records, 1)
        if (cells := {column: cell for column, cell in enumerate(record) if cell})
    ]
    blocks = tuple(sheet_blocks(rows, CellCount(request.limits)))
    notes = (Note("stray_quotes", STRAY_QUOTES.format(len(broken), broken[0])),) if broken else ()
    return ParsedDocument((Page(1, blocks),), notes=notes)


def read_records(text: str, limits: Limits, broken: list[int] | None = None) -> Iterator[list[str]]:
    """Yield the trimmed fields of each record. Lines with a stray quotation mark are added to `broken`."""
    csv.field_size_limit(LONGEST_FIELD)
    text = normalize_text(text)
    text = fenced[1] if (fenced := CODE_FENCE.fullmatch(text)) else text
    declared = DECLARED_SEPARATOR.match(text)
    text = text[declared.end() - 1 :] if declared else text  # its line end stays, so that lines keep their numbers
    separator = declared[1] if declared else _find_separator(text[:SAMPLE_CHARACTERS])
    _check_size(text, separator, limits)
    cell = _cell if '="' in text else str.strip
    for record in _records(text, separator, [] if broken is None else broken):
        yield list(map(cell, record))


def _cell(field: str) -> str:
    kept = KEPT_AS_TEXT.fullmatch(field)
    return (kept[1] if kept else field).strip()


def _reader(text: str, separator: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _check_size(text: str, separator: str, limits: Limits) -> None:
    """Count the cells before any is kept."""
    if text.count(separator) + text.count("\n") < limits.max_cells:
        return
    cells = CellCount(limits)
    for record in _records(text, separator, []):
        cells.add(len(record) - record.count("") or 1)  # an empty line takes as long to read


def _records(text: str, separator: str, broken: list[int]) -> Iterator[list[str]]:
    """Yield the records. A line with an unclosed quote is read alone, or it would swallow the rows after it."""
    lines = io.StringIO(text)
    start = line = reread = 0
    while start < len(text):
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        first_line = line
        try:
            for record in reader:
                start, line = lines.tell(), first_line + reader.line_num
                yield record
        except csv.Error:
            reread += lines.tell() - start
            lines.seek(start)
            yield next(_reader(lines.readline(), separator))
            start, line = lines.tell(), line + 1
            broken.append(line)
            if reread > MAX_REREADS * len(text):
                reason = f"is corrupt: from line {broken[0]} on, quotation marks are not closed; export it again"
                raise IngestError(ErrorCode.CORRUPT, reason) from None


def _find_separator(sample: str) -> str:
    """Return the separator that gives the most lines the same number of fields."""
    fits = {}
    for separator in SEPARATORS + FULL_WIDTH_SEPARATORS:
        records = list(islice(filter(None, _reader(sample, separator)), SAMPLE_RECORDS))
        fits[separator] = _fit(records, separator)
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] else NO_SEPARATOR


def _fit(records: Sequence[list[str]], separator: str) -> float:
    widths = Counter(len(record) for record in records if len(record) > 1)
    if not widths:
        return 0
    alike = max(widths.values())
    if separator in FULL_WIDTH_SEPARATORS and alike < len(records):
        return 0
    if len(records[0]) == 1:
        # The first line is a title above a table, or the header of one column whose values contain the separator.
        amounts = all(DECIMAL_COMMA.fullmatch(separator.join(record)) for record in records if len(record) > 1)
        start = next(index for index, record in enumerate(records) if len(record) > 1)
        if amounts or widths.total() < 2 or 3 * widths.total() <= 2 * (len(records) - start):
            return 0
    # A quotation mark left inside a field shows that the line was cut in the wrong places.
    miscut = sum(any(field.count('"') % 2 for field in record) for record in records)
    return (alike + widths.total() - miscut / 2) / len(records)
