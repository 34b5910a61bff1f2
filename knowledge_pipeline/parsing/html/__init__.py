"""Parses HTML. Markdown, mail, books and other markup are read through this package too."""

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.html.page import HtmlPage, html_document, read_html
from knowledge_pipeline.parsing.html.tree import from_xhtml
from knowledge_pipeline.parsing.request import ParseRequest

__all__ = ["HtmlPage", "html_document", "parse_html", "parse_xhtml", "read_html"]


def parse_html(request: ParseRequest) -> ParsedDocument:
    return html_document(read_html(request.text(), request.embedded, keep_hidden=request.include_hidden))


def parse_xhtml(request: ParseRequest) -> ParsedDocument:
    return html_document(read_html(from_xhtml(request.text()), request.embedded, keep_hidden=request.include_hidden))
