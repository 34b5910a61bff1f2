"""Parses an EPUB book. Each file of its spine is a page."""

import posixpath
import re
import zipfile
from typing import TYPE_CHECKING
from urllib.parse import unquote

from knowledge_pipeline.document import PARTIAL, Block, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.errors import CellCount, check_limit, corrupt, locked
from knowledge_pipeline.parsing.html import read_html
from knowledge_pipeline.parsing.property_dates import property_date
from knowledge_pipeline.parsing.request import ParseRequest

if TYPE_CHECKING:
    from knowledge_pipeline.parsing.office.ooxml.elements import Element

DRM = "META-INF/encryption.xml"
# An HTML parser would take `<title/>` or `<script/>` for an opening tag, and hide the rest of the chapter.
SELF_CLOSED = re.compile(r"<(?!br\b)([A-Za-z][\w:]*)((?:\s[^<>]*)?)/>")


def parse_epub(request: ParseRequest) -> ParsedDocument:
    try:
        with zipfile.ZipFile(request.path) as archive:
            return _read_book(request, archive)
    except (zipfile.BadZipFile, KeyError, StopIteration) as error:
        raise corrupt("is corrupt, cut short, or not an EPUB book") from error


def _read_book(request: ParseRequest, archive: zipfile.ZipFile) -> ParsedDocument:
    def read(path: str) -> bytes:
        request.embedded.charge(archive.getinfo(path).file_size)
        return archive.read(path)

    listing = next(_xml(read("META-INF/container.xml")).iter("{*}rootfile")).get("full-path", "")
    book, names = _xml(read(listing)), set(archive.namelist())
    items = {item.get("id"): item for item in book.iter("{*}item")}
    paths = {
        key: posixpath.normpath(posixpath.join(posixpath.dirname(listing), unquote(item.get("href", ""))))
        for key, item in items.items()
    }
    spine = [paths.get(reference.get("idref"), "") for reference in book.iter("{*}itemref")]
    check_limit(request.limits, "max_topics", len(spine), "chapters")
    # Only fonts are encrypted in a book that anyone may read.
    if DRM in names and any(
        unquote(each.get("URI", "")) in spine for each in _xml(read(DRM)).iter("{*}CipherReference")
    ):
        raise locked()
    styles = (paths[key] for key, item in items.items() if item.get("media-type") == "text/css")
    sheets = {posixpath.basename(path): read(path).decode(errors="replace") for path in styles if path in names}

    pages, cells = [], CellCount(request.limits)
    for number, path in enumerate(spine, 1):
        request.embedded.page, blocks = number, tuple[Block, ...]()
        if path in names:
            markup = SELF_CLOSED.sub(r"<\1\2></\1>", decode(read(path)))
            linked = [sheet for name, sheet in sheets.items() if name in markup]
            page = read_html(markup, request.limits, keep_hidden=request.include_hidden, sheets=linked)
            blocks = page.blocks
            request.embedded.link(page.anchors)
            cells.add(page.cells)
            for note in page.notes:
                request.embedded.note(note)
        else:
            request.embedded.note(Note(PARTIAL, "a chapter is missing from the file"))
        pages.append(Page(number, blocks))
    title, date = book.findtext(".//{*}title") or "", property_date(book.findtext(".//{*}date"))
    return ParsedDocument(tuple(pages), title=title, date=date)


def _xml(data: bytes) -> "Element":
    from lxml import etree

    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True))
