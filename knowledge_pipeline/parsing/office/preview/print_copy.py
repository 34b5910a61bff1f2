"""Writes the copy of an Office file for LibreOffice. It has no external links, and its sheets show every cell."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from lxml import etree

from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.office.ooxml.elements import child, children
from knowledge_pipeline.parsing.office.ooxml.loader import open_package
from knowledge_pipeline.parsing.office.ooxml.package import XML_OPTIONS
from knowledge_pipeline.parsing.office.sheets.rows import Row
from knowledge_pipeline.parsing.office.xlsx.cells import CellReader
from knowledge_pipeline.parsing.office.xlsx.workbook import read_rows
from knowledge_pipeline.parsing.request import ParseRequest

WORKSHEET = re.compile(r"worksheets/[^/]+\.xml$", re.IGNORECASE)
WORKSHEET_END = re.compile(rb"</(\w+:|)worksheet>\s*$")
SHEET_DATA = re.compile(rb"<(\w+:|)sheetData>")
# LibreOffice takes the last of each setting, so these need only be appended. A row then stays on one page.
ONE_PAGE_WIDE = (
    rb'<\1sheetPr><\1pageSetUpPr fitToPage="1"/></\1sheetPr>'
    rb'<\1pageSetup fitToWidth="1" fitToHeight="0" orientation="landscape" paperSize="9"/>\g<0>'
)
TAIL_BYTES = 4_096
# In digits, which is a sheet's unit of width.
NARROWEST_COLUMN, WIDEST_COLUMN = 9, 80
WIDTH_PER_LETTER = 1.25  # this leaves room for bold type, capitals and a substituted font


def write_print_copy(path: Path, copy: Path) -> None:
    widths = _column_widths(path) if copy.suffix == ".xlsx" else {}
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name in dict.fromkeys(source.namelist()):
            data = source.read(name)
            if WORKSHEET.search(name):
                data = SHEET_DATA.sub(widths.get(name.lower(), b"") + rb"\g<0>", data, count=1)
                data = data[:-TAIL_BYTES] + WORKSHEET_END.sub(ONE_PAGE_WIDE, data[-TAIL_BYTES:])
            elif name.lower().endswith(".rels"):
                data = _without_external_targets(data)
            target.writestr(name, data)


def _column_widths(path: Path) -> dict[str, bytes]:
    """Return fitting widths for each sheet that sets none, where the next cell would cut off longer texts."""
    widths = {}
    # A workbook that is past the default limits keeps its own widths.
    with suppress(IngestError), open_package(ParseRequest(path), ".xlsx") as package:
        reader = CellReader(package, from_1904=False)
        for part in package.related(package.main, "worksheet"):
            rows, rest, _ = read_rows(package, part, reader)
            if rows and child(rest, "cols", "col") is None:
                widths[part] = _fitting_columns(rows)
    return widths


def _fitting_columns(rows: Sequence[Row]) -> bytes:
    widths: dict[int, float] = {}
    for row in [row for row in rows if not row.is_lone] or rows:
        for column, text in row.cells().items():
            letters = len(text.encode("gb18030", errors="replace"))  # a Chinese character is as wide as two
            widths[column] = max(
                widths.get(column, NARROWEST_COLUMN), min(WIDTH_PER_LETTER * letters + 1, WIDEST_COLUMN)
            )
    items = (rf'<\1col min="{at}" max="{at}" width="{widths[at]}" customWidth="1"/>' for at in sorted(widths))
    return rb"<\1cols>" + "".join(items).encode() + rb"</\1cols>"


def _without_external_targets(listing: bytes) -> bytes:
    try:
        root = etree.fromstring(listing, etree.XMLParser(**XML_OPTIONS))
    except etree.XMLSyntaxError as error:
        raise zipfile.BadZipFile from error
    for item in children(root):
        if item.get("TargetMode") == "External" or ":" in item.get("Target", ""):
            item.set("Target", "")
    return etree.tostring(root)
