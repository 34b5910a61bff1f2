"""Parses an EPUB book. Each file of its spine is a page."""

import posixpath
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import unquote
from xml.etree import ElementTree

from knowledge_pipeline.document import PARTIAL, Block, BlockKind, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import letters_of, one_line
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.errors import check_limit, corrupt, locked
from knowledge_pipeline.parsing.html import read_html
from knowledge_pipeline.parsing.html.tree import from_xhtml, html_tree, words_of
from knowledge_pipeline.parsing.property_dates import property_date
from knowledge_pipeline.parsing.request import ParseRequest

if TYPE_CHECKING:
    from knowledge_pipeline.parsing.office.ooxml.elements import Element

NCX = "application/x-dtbncx+xml"
DRM = "META-INF/encryption.xml"
TITLE_BLOCKS = 2  # a chapter may show its number and its title apart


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

    def picture(chapter: str, source: str) -> list[Block]:
        path = _resolve_path(chapter, source)
        return request.embedded.picture_file(path, partial(read, path)) if path in names else []

    listing = next(_xml(read("META-INF/container.xml")).iter("{*}rootfile")).get("full-path", "")
    book, names = _xml(read(listing)), set(archive.namelist())
    items = {item.get("id"): item for item in book.iter("{*}item")}
    paths = {key: _resolve_path(listing, item.get("href", "")) for key, item in items.items()}
    spine = [paths.get(reference.get("idref"), "") for reference in book.iter("{*}itemref")]
    check_limit(request.limits, "max_topics", len(spine), "chapters")
    # A book without DRM may still encrypt its fonts, but never its chapters.
    if DRM in names and any(
        unquote(each.get("URI", "")) in spine for each in _xml(read(DRM)).iter("{*}CipherReference")
    ):
        raise locked()
    styles = (paths[key] for key, item in items.items() if item.get("media-type") == "text/css")
    sheets = {posixpath.basename(path): read(path).decode(errors="replace") for path in styles if path in names}

    listings = (
        paths[key]
        for key, item in items.items()
        if "nav" in item.get("properties", "").split() or item.get("media-type") == NCX
    )
    titles: dict[str, list[str]] = {}
    if contents := next(filter(names.__contains__, listings), None):
        for title, target in _entries(html_tree(from_xhtml(decode(read(contents), "utf-8")))):
            titles.setdefault(_resolve_path(contents, target), []).append(title)

    pages = []
    for number, path in enumerate(spine, 1):
        request.embedded.page, blocks = number, tuple[Block, ...]()
        if path in names:
            markup = from_xhtml(decode(read(path), "utf-8"))
            linked = [sheet for name, sheet in sheets.items() if name in markup]
            hidden, pictures = request.include_hidden, partial(picture, path)
            page = read_html(markup, request.embedded, keep_hidden=hidden, sheets=linked, pictures=pictures)
            blocks = _with_titles(page.blocks, titles.get(path, ()))
        else:
            request.embedded.note(Note(PARTIAL, "a chapter is missing from the file"))
        pages.append(Page(number, blocks))
    title, date = book.findtext(".//{*}title") or "", property_date(book.findtext(".//{*}date"))
    return ParsedDocument(tuple(pages), title=title, date=date)


def _resolve_path(file: str, target: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(file), unquote(target.partition("#")[0])))


def _entries(contents: ElementTree.Element) -> Iterator[tuple[str, str]]:
    """Yield each title and target in the contents of EPUB 2 or of EPUB 3."""
    for point in contents.iter("navpoint"):
        label, content = point.find("navlabel"), point.find("content")
        if label is not None and content is not None:
            yield words_of(label), content.get("src", "")
    for listing in contents.iter("nav"):
        if "toc" in listing.get("epub:type", "toc").split():
            yield from ((words_of(link), link.get("href", "")) for link in listing.iter("a"))


def _with_titles(blocks: Sequence[Block], titles: Sequence[str]) -> tuple[Block, ...]:
    """Make headings of the paragraphs that the contents name. A file that shows no heading gets its first title."""
    wanted, titled, at = set(map(letters_of, titles)), list[Block](), 0
    while wanted and at < len(blocks):
        for count in range(TITLE_BLOCKS, 0, -1):
            own = blocks[at : at + count]
            words = one_line(" ".join(block.text for block in own))
            if letters_of(words) in wanted and all(letters_of(block.text) for block in own):
                wanted.remove(letters_of(words))
                own = own if any(block.level for block in own) else [Block(BlockKind.HEADING, words, 1)]
                break
        titled += own
        at += count
    titled += blocks[at:]
    if blocks and titles and not any(block.level for block in titled):
        titled.insert(0, Block(BlockKind.HEADING, titles[0], 1))
    return tuple(titled)


def _xml(data: bytes) -> "Element":
    from lxml import etree

    return etree.fromstring(data, etree.XMLParser(resolve_entities=False, no_network=True))
