"""Reads a whole HTML page into its title and blocks. Hidden text is included if nothing else shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any
from xml.etree.ElementTree import TreeBuilder

from knowledge_pipeline.document import Block, BlockKind, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import as_typed
from knowledge_pipeline.parsing.embedded import Embedded
from knowledge_pipeline.parsing.html.flow import ALL_BOLD
from knowledge_pipeline.parsing.html.reader import Reader
from knowledge_pipeline.parsing.line_breaks import columns
from knowledge_pipeline.parsing.links import Anchor, live_url
from knowledge_pipeline.parsing.property_dates import meta_date
from knowledge_pipeline.settings import Limits

MAX_BOLD_HEADING_COLUMNS = 100
SHELL_MAX_LENGTH = 100  # "Loading…": all that shows of a page that a script reveals
REVEALED_MIN_LENGTH = 500
STYLE_ELEMENT = re.compile(r"<style\b[^<>]*>((?:[^<]++|<!--)*+)", re.IGNORECASE)
# Style sheets are applied only if they say one of these, since that needs a second pass and a tree.
TELLING_STYLE = re.compile(
    r"display\s*:\s*none|visibility\s*:|line-through|:\s*super|:[\s'\"]*(?:symbol|w..?gdings|webdings)", re.I
)
ENDS_AS_PROSE = re.compile(r"[.,;:!。，；：！]$")


@dataclass(frozen=True, slots=True)
class HtmlPage:
    title: str
    blocks: tuple[Block, ...]
    cells: int
    notes: tuple[Note, ...]
    date: str = ""
    url: str = ""
    anchors: tuple[Anchor, ...] = ()


def read_html(
    markup: str, limits: Limits, *, keep_hidden: bool = False, sheets: Sequence[str] = (), location: str = ""
) -> HtmlPage:
    """`sheets` are style sheets that come with the page, as in an e-book. `location` is where it was saved from."""
    styles = _styles(markup, sheets)
    reader = Reader(limits, keep_hidden=keep_hidden, keep_menus=False, styles=styles)
    stream_html(markup, reader)
    shown = sum(len(block.content) for block in reader.flow.blocks)
    is_shell = shown < SHELL_MAX_LENGTH and reader.hidden > REVEALED_MIN_LENGTH
    if is_shell or (not shown and reader.hidden + reader.in_menus):
        reader = Reader(limits, keep_hidden=True, keep_menus=not is_shell, styles=styles)
        stream_html(markup, reader)
    note = Note("hidden_text", f"hidden text is left out (characters: {reader.hidden:,}); include_hidden=true reads it")
    blocks, notes = _with_bold_headings(reader.flow.blocks), (note,) * bool(reader.hidden)
    base = live_url(reader.meta.get("<base>", ""), location) or live_url(location)
    stated = (live_url(reader.meta.get(name, ""), base) for name in ("<link>", "og:url"))
    url = next(filter(None, stated), live_url(location))
    anchors = tuple(each._replace(url=live_url(each.url, base or url)) for each in reader.flow.anchors.found)
    return HtmlPage(reader.title, blocks, reader.cells.total, notes, meta_date(reader.meta), url, anchors)


def document_of(pages: Sequence[HtmlPage], embedded: Embedded) -> ParsedDocument:
    """Join a page and its frames into one document, under the page's title."""
    blocks, title = tuple(block for page in pages for block in page.blocks), pages[0].title
    if blocks and title and not _repeats_a_heading(pages[0]):
        blocks = (Block(BlockKind.HEADING, title, 1), *blocks)
    notes = tuple(note for page in pages for note in page.notes)
    embedded.link(anchor for page in pages for anchor in page.anchors)
    return ParsedDocument((Page(1, blocks),), notes=notes, title=title, date=pages[0].date, url=pages[0].url)


def _repeats_a_heading(page: HtmlPage) -> bool:
    """Say whether a heading repeats the page's title, which often has the site's name added."""
    title = page.title.casefold()
    return any(
        title in block.text.casefold() or title.startswith(block.text.casefold())
        for block in page.blocks
        if block.kind is BlockKind.HEADING
    )


def _styles(markup: str, sheets: Sequence[str]) -> dict[int, str]:
    if not any(map(TELLING_STYLE.search, (*sheets, *STYLE_ELEMENT.findall(markup)))):
        return {}
    from knowledge_pipeline.parsing.html.style_sheets import styles_of

    tree = TreeBuilder()
    tree.start("page", {})  # one root, even if the parser goes on after `</html>`
    target = SimpleNamespace(
        start=lambda tag, found: tree.start(tag, dict(found)), data=tree.data, end=tree.end, close=int
    )
    stream_html(markup, target)
    return {number - 1: style for number, style in styles_of(tree.close(), sheets).items()}


def stream_html(markup: str, target: Any) -> None:
    """Call the `start`, `data`, `end` and `close` methods of `target`. Nothing that the page refers to is loaded."""
    from lxml import etree

    parser = etree.HTMLParser(target=target, encoding="utf-8", no_network=True, huge_tree=True)
    etree.fromstring(as_typed(markup).encode(errors="replace") or b" ", parser)


def _with_bold_headings(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """Turn short bold lines into headings if the page has no heading tags, as when a word processor saved it."""
    has_headings = any(block.kind is BlockKind.HEADING for block in blocks)

    def settled(block: Block) -> Block:
        is_title = columns(block.text) <= MAX_BOLD_HEADING_COLUMNS and any(map(str.isalpha, block.text))
        if has_headings or not is_title or block is blocks[-1] or ENDS_AS_PROSE.search(block.text):
            return replace(block, level=0)
        return Block(BlockKind.HEADING, " ".join(block.text.split()), 2)

    return tuple(settled(block) if block.level == ALL_BOLD else block for block in blocks)
