"""Reads a whole HTML page into its title and blocks. Hidden text is included if nothing else shows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from knowledge_pipeline.document import Block, BlockKind, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.embedded import Embedded
from knowledge_pipeline.parsing.html.appearance import apply_appearance
from knowledge_pipeline.parsing.html.class_styles import apply_classes
from knowledge_pipeline.parsing.html.flow import ALL_BOLD
from knowledge_pipeline.parsing.html.reader import HtmlReader, Pictures, Quote
from knowledge_pipeline.parsing.html.tree import html_tree
from knowledge_pipeline.parsing.html.widgets import open_widgets
from knowledge_pipeline.parsing.line_breaks import columns
from knowledge_pipeline.parsing.links import safe_url
from knowledge_pipeline.parsing.property_dates import meta_date

MAX_BOLD_HEADING_COLUMNS = 100
SHELL_MAX_LENGTH = 100  # a page that a script reveals shows no more than "Loading…"
REVEALED_MIN_LENGTH = 500
# Matching selectors is slow, so style sheets are applied only if they have one of these declarations.
TELLING_STYLE = re.compile(
    r"(?:display|visibility|content|list-style(?:-type)?)\s*:|line-through|:\s*(?:super|fixed)|"
    r":[\s'\"]*(?:symbol|w..?gdings|webdings)",
    re.IGNORECASE,
)
SPACING = re.compile(r"margin|padding|float|vertical-align", re.IGNORECASE)
HIDDEN_TEXT = "hidden text is left out (characters: {:,}); include_hidden=true reads it"
ENDS_AS_PROSE = re.compile(r"[.,;:!。，；：！]$")


@dataclass(frozen=True, slots=True)
class HtmlPage:
    title: str
    blocks: tuple[Block, ...]
    date: str = ""
    url: str = ""


def read_html(
    markup: str | Element,
    embedded: Embedded,
    *,
    keep_hidden: bool = False,
    sheets: Sequence[str] = (),
    location: str = "",
    pictures: Pictures | None = None,
    quote: Quote | None = None,
) -> HtmlPage:
    """Read a page, and give its links, notes and count of cells to `embedded`.

    `sheets` are style sheets that come with the page, as in an e-book. `location` is where it was saved from.
    """
    limits, root = embedded.limits, html_tree(markup) if isinstance(markup, str) else markup
    _apply_styles(root, sheets)
    reader = HtmlReader(limits, pictures, quote, keep_hidden=keep_hidden, keep_menus=False)
    reader.read(root)
    shown = sum(len(block.content) for block in reader.flow.blocks)
    is_shell = shown < SHELL_MAX_LENGTH and reader.hidden > REVEALED_MIN_LENGTH
    if is_shell or (not shown and reader.hidden + reader.in_menus):
        reader = HtmlReader(limits, pictures, quote, keep_hidden=True, keep_menus=not is_shell)
        reader.read(root)
    if reader.hidden:
        embedded.note(Note("hidden_text", HIDDEN_TEXT.format(reader.hidden)))
    embedded.count_cells(reader.cells.total)
    base = safe_url(reader.meta.get("<base>", ""), location) or safe_url(location)
    stated = (safe_url(reader.meta.get(name, ""), base) for name in ("<link>", "og:url"))
    url = next(filter(None, stated), safe_url(location))
    embedded.link(each._replace(url=safe_url(each.url, base or url)) for each in reader.flow.anchors.found)
    return HtmlPage(reader.title, _with_bold_headings(reader.flow.blocks), meta_date(reader.meta), url)


def html_document(*pages: HtmlPage) -> ParsedDocument:
    """Join a page and its frames into one document, under the page's title."""
    blocks, title = tuple(block for page in pages for block in page.blocks), pages[0].title
    if blocks and title and not _repeats_a_heading(pages[0]):
        blocks = (Block(BlockKind.HEADING, title, 1), *blocks)
    return ParsedDocument((Page(1, blocks),), title=title, date=pages[0].date, url=pages[0].url)


def _repeats_a_heading(page: HtmlPage) -> bool:
    """Tell whether a heading repeats the page's title, which often has the site's name added."""
    title = page.title.casefold()
    return any(
        title in block.text.casefold() or title.startswith(block.text.casefold())
        for block in page.blocks
        if block.kind is BlockKind.HEADING
    )


def _apply_styles(root: Element, sheets: Sequence[str]) -> None:
    """Rewrite the tree to what a reader sees."""
    texts = [*sheets, *(style.text or "" for style in root.iter("style"))]
    spans_touch = (not span.tail for span in root.iter("span"))
    if any(map(TELLING_STYLE.search, texts)) or (any(map(SPACING.search, texts)) and any(spans_touch)):
        from knowledge_pipeline.parsing.html.style_sheets import apply_sheets

        apply_sheets(root, sheets)
    apply_classes(root)
    open_widgets(root)
    apply_appearance(root)


def _with_bold_headings(blocks: Sequence[Block]) -> tuple[Block, ...]:
    """Turn short bold lines into headings if the page has no heading tags, as when a word processor saved it."""
    has_headings = any(block.kind is BlockKind.HEADING for block in blocks)

    def settled(block: Block) -> Block:
        is_title = columns(block.text) <= MAX_BOLD_HEADING_COLUMNS and any(map(str.isalpha, block.text))
        if has_headings or not is_title or block is blocks[-1] or ENDS_AS_PROSE.search(block.text):
            return replace(block, level=0)
        return Block(BlockKind.HEADING, " ".join(block.text.split()), 2)

    return tuple(settled(block) if block.level == ALL_BOLD else block for block in blocks)
