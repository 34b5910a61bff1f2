"""The copy of an Office file that LibreOffice is given: with nothing to fetch, and with sheets one page wide."""

import re
import shutil
import zipfile
from pathlib import Path

WORKSHEET = re.compile(r"worksheets/[^/]+\.xml$", re.IGNORECASE)
WORKSHEET_END = re.compile(rb"</(\w+:|)worksheet>\s*$")
# LibreOffice takes the last of each setting, so these need only be appended. A row then stays on one page.
ONE_PAGE_WIDE = (
    rb'<\1sheetPr><\1pageSetUpPr fitToPage="1"/></\1sheetPr>'
    rb'<\1pageSetup fitToWidth="1" fitToHeight="0" orientation="landscape" paperSize="9"/>\g<0>'
)
TAIL_BYTES = 4_096
PIECE_BYTES = 1024 * 1024


def write_print_copy(path: Path, copy: Path) -> None:
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as target:
        for name, member in {member.filename: member for member in source.infolist()}.items():
            with source.open(member) as reading, target.open(name, "w") as writing:
                if name.lower().endswith(".rels"):
                    writing.write(_without_external_targets(reading.read()))
                elif WORKSHEET.search(name):
                    for start in range(0, member.file_size - TAIL_BYTES, PIECE_BYTES):
                        writing.write(reading.read(min(PIECE_BYTES, member.file_size - TAIL_BYTES - start)))
                    writing.write(WORKSHEET_END.sub(ONE_PAGE_WIDE, reading.read()))
                else:
                    shutil.copyfileobj(reading, writing)


def _without_external_targets(listing: bytes) -> bytes:
    from lxml import etree

    from knowledge_pipeline.parsing.ooxml.package import XML_OPTIONS

    try:
        root = etree.fromstring(listing, etree.XMLParser(**XML_OPTIONS))
    except etree.XMLSyntaxError as error:
        raise zipfile.BadZipFile from error
    for item in root.iterchildren("*"):
        if item.get("TargetMode") == "External" or ":" in item.get("Target", ""):
            item.set("Target", "")
    return etree.tostring(root)
