"""Parses HTML. Markdown and CHM topics are read through this package too."""

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.html.page import HtmlPage, read_html
from knowledge_pipeline.parsing.request import ParseRequest

__all__ = ["HtmlPage", "parse_html", "read_html"]


def parse_html(request: ParseRequest) -> ParsedDocument:
    page = read_html(decode(request.path.read_bytes()), request.limits, keep_hidden=request.include_hidden)
    blocks = page.blocks
    if blocks and page.title and not _repeats_a_heading(page):
        blocks = (Block(BlockKind.HEADING, page.title, 1), *blocks)
    return ParsedDocument((Page(1, blocks),), notes=page.notes, title=page.title)


def _repeats_a_heading(page: HtmlPage) -> bool:
    """Say whether a heading repeats the page's title, which often has the site's name added."""
    title = page.title.casefold()
    return any(
        title in block.text.casefold() or title.startswith(block.text.casefold())
        for block in page.blocks
        if block.kind is BlockKind.HEADING
    )
