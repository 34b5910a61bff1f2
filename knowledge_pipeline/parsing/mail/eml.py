"""Parses a message in the Internet's format, with the standard `email` package."""

import mimetypes
import re
from collections.abc import Iterator
from email.message import EmailMessage

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.errors import corrupt
from knowledge_pipeline.parsing.html.mhtml import bytes_of, read_mime, text_of
from knowledge_pipeline.parsing.mail.message import THREAD_HEADERS, Attachment, document_of
from knowledge_pipeline.parsing.request import ParseRequest

HEADERS = ("subject", "from", "to", "cc", "date")
FLOWED_BREAK = re.compile(r"(?<!^--) \r?\n(?!>)", re.MULTILINE)  # RFC 3676: a line that ends in a space goes on


def parse_eml(request: ParseRequest) -> ParsedDocument:
    message = read_mime(request.path.read_bytes())
    if not any(name in message for name in (*HEADERS, "content-type")):
        raise corrupt("is corrupt, or not an e-mail message")
    bodies, attachments = [], []
    for part in _parts(message):
        kind, is_attached = part.get_content_type(), part.is_attachment()
        if kind in ("text/html", "text/plain") and not (is_attached or part.get_filename()):
            text = text_of(part)
            if str(part.get_param("format")).lower() == "flowed":
                text = FLOWED_BREAK.sub("" if str(part.get_param("delsp")).lower() == "yes" else " ", text)
            bodies.append((text, kind == "text/html"))
        else:
            is_shown = kind.startswith("image/") and not is_attached
            attachments.append(Attachment(_name_of(part), _content_of(part), is_shown))
    written = {name.lower(): str(value) for name, value in message.raw_items()}  # `email` fails on some ids
    thread = [written.get(name, "") for name in THREAD_HEADERS]
    return document_of(request, {name: _header(message, name) for name in HEADERS}, bodies, attachments, thread)


def _parts(part: EmailMessage) -> Iterator[EmailMessage]:
    """Yield the leaves in order. Of alternative bodies only the richest is taken, since all say the same."""
    if part.get_content_maintype() != "multipart":
        yield part
        return
    members = [member for member in part.iter_parts() if isinstance(member, EmailMessage)]
    if part.get_content_subtype() == "alternative":
        bodies = [
            each for each in members if each.get_content_type() in ("text/plain", "text/html") or each.is_multipart()
        ]
        filled = [each for each in bodies if each.is_multipart() or bytes_of(each).strip()]
        members = filled[-1:] + [each for each in members if each not in bodies and each.get_filename()]
    for member in members:
        yield from _parts(member)


def _header(message: EmailMessage, name: str) -> str:
    values = message.get_all(name, [])
    moment = getattr(values[0], "datetime", None) if values else None
    return str(moment.isoformat()) if moment else ", ".join(map(str, values))


def _name_of(part: EmailMessage) -> str:
    name = part.get_filename() or "attachment"
    if part.get_content_type() == "message/rfc822":
        return name.removesuffix(".eml") + ".eml"
    return name if "." in name else name + (mimetypes.guess_extension(part.get_content_type()) or "")


def _content_of(part: EmailMessage) -> bytes:
    if part.is_multipart():  # an attached message
        return b"".join(map(bytes, part.get_payload()))  # type: ignore[arg-type]
    is_text = part.get_content_type() in ("text/plain", "text/csv", "text/html") and part.get_content_charset()
    return text_of(part).encode() if is_text else bytes_of(part)
