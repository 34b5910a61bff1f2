"""Parses a web page that was saved as one file."""

from email.message import EmailMessage
from functools import partial

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.errors import corrupt
from knowledge_pipeline.parsing.html.page import document_of, read_html
from knowledge_pipeline.parsing.mime import read_mime, text_of
from knowledge_pipeline.parsing.request import ParseRequest


def parse_mhtml(request: ParseRequest) -> ParsedDocument:
    """The first HTML part is the page. Any others are its frames or, if Excel saved it, its sheets."""
    parts = [part for part in read_mime(request.path.read_bytes()).walk() if isinstance(part, EmailMessage)]
    pages = [part for part in parts if part.get_content_type() == "text/html"]
    sheets = [text_of(part) for part in parts if part.get_content_type() == "text/css"]
    if not pages:
        raise corrupt("is corrupt, or holds no web page")
    read = partial(read_html, limits=request.limits, keep_hidden=request.include_hidden, sheets=sheets)
    return document_of(
        [read(text_of(page), location=page.get("Content-Location", "")) for page in pages], request.embedded
    )
