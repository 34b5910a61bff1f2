"""Renders the report's documents as CSV, in a form that keeps a spreadsheet from interpreting the cells."""

import re

from knowledge_pipeline.reports.tables import LibraryReport

FORMULA = r"\s*[=+\-@＝＋－＠]|[\t\r\n]"
# A suffix makes `2024-03-01.pdf` text. Only a refused file lacks one, and may be read as a number, date or boolean.
VALUE = r"(?!.*\.[a-z]+\Z).*\d|(true|false)\Z"
NEEDS_APOSTROPHE = re.compile(f"{FORMULA}|{VALUE}", re.IGNORECASE | re.DOTALL)
# Where the list separator is a semicolon, a spreadsheet starts a cell after each one, even between quotes.
HIDDEN_FORMULA = re.compile(r"([;\t\r\n])(?=[\s\"]*[=+\-@])")
NAMES, SENTENCES = ("name", "duplicate_of"), ("error", "findings")


def render_csv(report: LibraryReport) -> bytes:
    """Return the CSV with a byte order mark, without which Excel reads Chinese in the system's code page."""
    table = report.documents.copy()
    for columns, start in ((NAMES, NEEDS_APOSTROPHE), (SENTENCES, re.compile(FORMULA))):
        for column in columns:
            table[column] = [_as_text(cell, start) if isinstance(cell, str) else None for cell in table[column]]
    return table.to_csv(index=False, lineterminator="\r\n").encode("utf-8-sig")


def _as_text(cell: str, misread_start: re.Pattern[str]) -> str:
    return ("'" if misread_start.match(cell) else "") + HIDDEN_FORMULA.sub(r"\1'", cell)
