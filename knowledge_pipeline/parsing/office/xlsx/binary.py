"""Recovers the text of an `.xlsb` file that LibreOffice cannot read, such as one from the beta of Excel 2007."""

import zipfile
from pathlib import Path

from pyxlsb import biff12
from pyxlsb.reader import BIFF12Reader

from knowledge_pipeline.document import PARTIAL, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.office.ooxml.tables import paragraph

STRINGS = "xl/sharedStrings.bin"
ONLY_TEXT = Note(PARTIAL, "only its text could be read, without numbers or rows; save it as .xlsx")


def strings_of_xlsb(path: Path) -> ParsedDocument | None:
    """Return the texts of its cells as paragraphs, or None if it is no such file or has none."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        records = BIFF12Reader(fp=archive.open(STRINGS)) if STRINGS in archive.namelist() else ()
        blocks = tuple(block for kind, record in records if kind == biff12.SI for block in paragraph(record.t))
    return ParsedDocument((Page(1, blocks),), notes=(ONLY_TEXT,)) if blocks else None
