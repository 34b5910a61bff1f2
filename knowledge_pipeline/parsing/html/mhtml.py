"""Parses a web page that was saved as one file, and reads the MIME that it shares with e-mail."""

import codecs
import email
import email.policy
from email.message import EmailMessage
from functools import partial

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.errors import corrupt
from knowledge_pipeline.parsing.html.page import document_of, read_html
from knowledge_pipeline.parsing.request import ParseRequest

# Mail programs name the smaller character set and use the larger one.
SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "iso8859-1": "cp1252", "euc_kr": "cp949", "shift_jis": "cp932"}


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


def read_mime(data: bytes) -> EmailMessage:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # an editor saved it again
        data = data.decode("utf-16", errors="replace").encode()
    return email.message_from_bytes(data.removeprefix(codecs.BOM_UTF8).lstrip(), policy=email.policy.default)


def bytes_of(part: EmailMessage) -> bytes:
    data = part.get_payload(decode=True)
    return data if isinstance(data, bytes) else b""


def text_of(part: EmailMessage) -> str:
    """Decode a part in the charset that it declares or, if that is missing or wrong, as any text file."""
    try:
        name = codecs.lookup(part.get_content_charset() or "").name
        return bytes_of(part).decode(SUPERSETS.get(name, name))
    except (LookupError, ValueError):
        return decode(bytes_of(part), "cp1252" if part.get_content_subtype() == "css" else None)
