"""Parses an `.eml` file, with the standard `email` package."""

import mimetypes
import re
from collections.abc import Iterator, Sequence
from email.message import EmailMessage

from knowledge_pipeline.document import PARTIAL, Note, ParsedDocument
from knowledge_pipeline.errors import IngestError
from knowledge_pipeline.parsing.embedded import Embedded
from knowledge_pipeline.parsing.errors import check_limit, corrupt
from knowledge_pipeline.parsing.mail.message import THREAD_HEADERS, message_document
from knowledge_pipeline.parsing.mail.parts import ENCRYPTED, Attachment, Body, Part
from knowledge_pipeline.parsing.mail.tnef import is_tnef, tnef_parts
from knowledge_pipeline.parsing.mime import bytes_of, read_mime, text_of
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.calendars import events_of

HEADERS = ("subject", "from", "to", "cc", "date")
MESSAGES = ("message/rfc822", "message/global")


def parse_eml(request: ParseRequest) -> ParsedDocument:
    message = read_mime(request.path.read_bytes())
    if not any(name in message for name in (*HEADERS, "content-type")):
        raise corrupt("is corrupt, or not an e-mail message")
    parts = unpack_containers(list(mime_parts(message, request.embedded)), request.embedded)
    written = {name.lower(): str(value) for name, value in message.raw_items()}  # `email` fails on some ids
    thread = [written.get(name, "") for name in THREAD_HEADERS]
    return message_document(request, {name: _header(message, name) for name in HEADERS}, parts, thread)


def mime_parts(part: EmailMessage, embedded: Embedded) -> Iterator[Part]:
    """Yield the leaves in order. Of alternative bodies only the richest is taken, since all say the same."""
    if part.get_content_type() == "multipart/encrypted":
        embedded.note(ENCRYPTED)
    elif part.get_content_maintype() != "multipart":
        yield from _leaf(part, embedded)
    elif not part.is_multipart():  # the declared boundary is missing
        yield Body(text_of(part))
    else:
        members = [list(mime_parts(each, embedded)) for each in part.iter_parts() if isinstance(each, EmailMessage)]
        if part.get_content_subtype() == "alternative":
            filled = [parts for parts in members if any(isinstance(x, Body) and not x.is_empty for x in parts)]
            best = max(reversed(filled), key=_has_html, default=None)
            members = [parts if parts is best else [x for x in parts if not isinstance(x, Body)] for parts in members]
        yield from (each for parts in members for each in parts)


def unpack_containers(parts: Sequence[Part], embedded: Embedded, depth: int = 0) -> list[Part]:
    """Replace `winmail.dat` and `smime.p7m` with the body and the files that they hold."""
    check_limit(embedded.limits, "max_depth", depth, "levels of files inside files")
    found: list[Part] = []
    for part in parts:
        if isinstance(part, Attachment) and is_tnef(part.data):
            bodies = [each for each in parts if isinstance(each, Body) and not each.is_empty]
            inner = tnef_parts(part.data, embedded, has_body=bool(bodies))
            if _has_html(inner):  # the HTML repeats the plain text
                found = [each for each in found if not isinstance(each, Body)]
            found += inner
        elif isinstance(part, Attachment) and re.fullmatch(r"(?i)smime\.p7m|.*\.rpmsg", part.name):
            found += unpack_containers(list(_smime_parts(part.data, embedded)), embedded, depth + 1)
        else:
            found.append(part)
    return found


def _has_html(parts: Sequence[Part]) -> bool:
    return any(isinstance(each, Body) and each.is_html for each in parts)


def _smime_parts(data: bytes, embedded: Embedded) -> Iterator[Part]:
    """Yield the parts of an S/MIME message that is signed but not encrypted. The signature is not checked."""
    from asn1crypto.cms import ContentInfo

    try:
        sealed = ContentInfo.load(data)
        is_signed = sealed["content_type"].native == "signed_data"
        content = sealed["content"]["encap_content_info"]["content"].native if is_signed else None
    except (ValueError, TypeError):
        content = data if re.match(rb"(?i)\s*(?:content|mime)-", data) else None  # Outlook saves it as plain MIME
    if isinstance(content, bytes):
        yield from mime_parts(read_mime(content), embedded)
    else:
        embedded.note(ENCRYPTED)


def _leaf(part: EmailMessage, embedded: Embedded) -> Iterator[Part]:
    kind, is_attached = part.get_content_type(), part.is_attachment()
    if kind in ("text/html", "text/plain") and not (is_attached or part.get_filename()):
        text = text_of(part)
        if str(part.get_param("format")).lower() == "flowed":
            text = _unflowed(text, "" if str(part.get_param("delsp")).lower() == "yes" else " ")
        yield Body(text, kind == "text/html")
    elif (kind == "text/calendar" and not is_attached) or part.get_filename() == "invite.ics":
        try:
            yield from events_of(text_of(part), embedded)
        except IngestError as error:
            embedded.note(Note(PARTIAL, f"the invitation was left out: it {error.message}"))
    elif kind == "message/delivery-status":
        yield Body("\n".join(map(str, part.get_payload())))
    else:
        is_text = kind in ("text/plain", "text/csv", "text/html") and part.get_content_charset()
        data = text_of(part).encode() if is_text else bytes_of(part)
        content_id = next((value for name, value in part.raw_items() if name.lower() == "content-id"), "")
        yield Attachment(_name_of(part), data, kind.startswith("image/") and not is_attached, content_id.strip("<> "))


def _unflowed(text: str, gap: str) -> str:
    """Join the lines of `format=flowed` text (RFC 3676), where a line that ends in a space continues."""
    pieces, open_marks = [], None
    for line in text.replace("\r\n", "\n").split("\n"):
        words = line.lstrip(">")
        marks, words = line[: len(line) - len(words)], words.removeprefix(" ")
        pieces.append(gap if marks == open_marks and words else f"\n{marks}{' ' * bool(marks)}")
        open_marks = marks if words.endswith(" ") and words != "-- " else None
        pieces.append(words if open_marks is None else words[:-1])
    return "".join(pieces)


def _header(message: EmailMessage, name: str) -> str:
    values = message.get_all(name, [])
    moment = getattr(values[0], "datetime", None) if values else None
    return str(moment.isoformat()) if moment else ", ".join(map(str, values))


def _name_of(part: EmailMessage) -> str:
    name = part.get_filename() or "attachment"
    if part.get_content_type() in MESSAGES:
        return name.removesuffix(".eml") + ".eml"
    if part.get_content_subtype().endswith("pkcs7-mime") and not part.get_filename():
        return "smime.p7m"
    return name if "." in name else name + (mimetypes.guess_extension(part.get_content_type()) or "")
