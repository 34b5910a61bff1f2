"""Parses a web page that was saved as one file."""

from contextlib import suppress
from email.message import EmailMessage
from urllib.parse import urljoin

from knowledge_pipeline.document import Block, ParsedDocument
from knowledge_pipeline.parsing.errors import corrupt
from knowledge_pipeline.parsing.html.page import HtmlPage, html_document, read_html
from knowledge_pipeline.parsing.mime import bytes_of, read_mime, text_of
from knowledge_pipeline.parsing.request import ParseRequest


def parse_mhtml(request: ParseRequest) -> ParsedDocument:
    """Read the first HTML part as the page. Any others are its frames or, if Excel saved it, its sheets."""
    parts = [part for part in read_mime(request.path.read_bytes()).walk() if isinstance(part, EmailMessage)]
    pages = [part for part in parts if part.get_content_type() == "text/html"]
    sheets = [text_of(part) for part in parts if part.get_content_type() == "text/css"]
    if not pages:
        raise corrupt("is corrupt, or holds no web page")
    images = {_location(part): part for part in parts if part.get_content_maintype() == "image"}

    def read(page: EmailMessage) -> HtmlPage:
        def picture(source: str) -> list[Block]:
            with suppress(ValueError):  # the address is not valid
                source = source if source in images else urljoin(_location(page), source)
            image = images.pop(source, None)
            return [] if image is None else request.embedded.picture(bytes_of(image))

        markup, hidden = text_of(page), request.include_hidden
        return read_html(
            markup, request.embedded, keep_hidden=hidden, sheets=sheets, location=_location(page), pictures=picture
        )

    return html_document(*map(read, pages))


def _location(part: EmailMessage) -> str:
    return str(part.get("Content-Location") or "")
