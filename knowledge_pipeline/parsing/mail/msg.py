"""Parses an Outlook message, with extract-msg."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.charsets import CODE_PAGES, decode
from knowledge_pipeline.parsing.embedded import UNREAD_OBJECT
from knowledge_pipeline.parsing.mail.eml import unpack_containers
from knowledge_pipeline.parsing.mail.message import message_document
from knowledge_pipeline.parsing.mail.parts import Attachment, Body, Part, appointment
from knowledge_pipeline.parsing.request import ParseRequest

CODE_PAGE, LOCALE, HTML_BODY = "3FFD0003", "3FF10003", "__substg1.0_10130102"
APPOINTMENT = "{00062002-0000-0000-C000-000000000046}"  # the set of properties that has its time and place
THREAD_STREAMS = ("__substg1.0_1035", "__substg1.0_1042", "__substg1.0_1039")  # Message-ID, In-Reply-To, References


def parse_msg(request: ParseRequest) -> ParsedDocument:
    import extract_msg
    from extract_msg.enums import ErrorBehavior

    options = {"delayAttachments": True, "errorBehavior": ErrorBehavior.SUPPRESS_ALL}
    with extract_msg.MSGFile(str(request.path), **options) as probe:
        # An old message that names no code page is in that of its locale.
        is_known = probe.areStringsUnicode or probe.getPropertyVal(CODE_PAGE)
        code_page = None if is_known else CODE_PAGES.get(probe.getPropertyVal(LOCALE) or 0)
    message: Any
    with extract_msg.openMsg(str(request.path), overrideEncoding=code_page, **options) as message:
        date = message.date.isoformat(timespec="seconds") if message.date else ""
        headers = {"subject": message.subject, "from": message.sender, "to": message.to, "cc": message.cc, "date": date}
        is_sealed = hasattr(message, "rawAttachments")  # its one attachment holds the body and the files
        items = message.rawAttachments if is_sealed else message.attachments
        attachments = [found for each in items if (found := _attachment(each, "smime.p7m" if is_sealed else each.name))]
        if len(attachments) < len(items):
            request.embedded.note(UNREAD_OBJECT)
        thread = [message.getStringStream(stream) or "" for stream in THREAD_STREAMS]
        headers = {key: text or "" for key, text in headers.items()}
        parts: list[Part] = [] if is_sealed and attachments else [_body(message), *_appointments(message)]
        return message_document(request, headers, unpack_containers([*parts, *attachments], request.embedded), thread)


def _appointments(message: Any) -> Iterator[Part]:
    def stated(number: str) -> Any:
        return message.getNamedProp(number, APPOINTMENT)

    if start := stated("820D"):
        is_cancelled = (message.classType or "").lower().endswith(".canceled")
        yield appointment(start, stated("820E"), stated("8208"), stated("8215"), stated("8232"), is_cancelled)


def _body(message: Any) -> Body:
    """Prefer HTML, which keeps tables. Outlook often wraps it in RTF, which the library cannot always unwrap."""
    from extract_msg.enums import DeencapType

    with suppress(Exception):
        html = message.getStream(HTML_BODY) or message.deencapsulateBody(message.rtfBody, DeencapType.HTML)
        if not (body := Body(decode(html or b""), is_html=True)).is_empty:
            return body
    return Body(message.body or "")


def _attachment(item: Any, name: str | None) -> Attachment | None:
    name = name or "attachment"
    with suppress(NotImplementedError):  # a link to a file on the web
        if isinstance(item.data, bytes):
            is_shown = bool(item.cid) and (item.mimetype or "").startswith("image/") and item.hidden
            return Attachment(name, item.data, is_shown, (item.cid or "").strip("<> \0"))
        if hasattr(item.data, "exportBytes"):  # another message
            return Attachment(name.removesuffix(".msg") + ".msg", item.data.exportBytes(allowBadEmbed=True))
    return None
