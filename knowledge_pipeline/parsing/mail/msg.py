"""Parses an Outlook message, with extract-msg."""

from contextlib import suppress
from typing import Any

from knowledge_pipeline.document import ParsedDocument
from knowledge_pipeline.parsing.charsets import CODE_PAGES, decode
from knowledge_pipeline.parsing.embedded import UNOPENED
from knowledge_pipeline.parsing.mail.message import Attachment, document_of
from knowledge_pipeline.parsing.request import ParseRequest

CODE_PAGE, LOCALE, HTML_BODY = "3FFD0003", "3FF10003", "__substg1.0_10130102"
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
        attachments = [found for each in message.attachments if (found := _attachment(each))]
        if len(attachments) < len(message.attachments):
            request.embedded.note(UNOPENED)
        thread = [message.getStringStream(stream) or "" for stream in THREAD_STREAMS]
        headers = {key: text or "" for key, text in headers.items()}
        return document_of(request, headers, [_body(message)], attachments, thread)


def _body(message: Any) -> tuple[str, bool]:
    """Prefer HTML, which keeps tables. Outlook often wraps it in RTF, which the library cannot always unwrap."""
    from extract_msg.enums import DeencapType

    with suppress(Exception):
        if html := message.getStream(HTML_BODY) or message.deencapsulateBody(message.rtfBody, DeencapType.HTML):
            return decode(html), True
    return message.body or "", False


def _attachment(item: Any) -> Attachment | None:
    name = item.name or "attachment"
    with suppress(NotImplementedError):  # a link to a file on the web
        if isinstance(item.data, bytes):
            is_shown = bool(item.cid) and (item.mimetype or "").startswith("image/") and item.hidden
            return Attachment(name, item.data, is_shown)
        if hasattr(item.data, "exportBytes"):  # another message
            return Attachment(name.removesuffix(".msg") + ".msg", item.data.exportBytes(allowBadEmbed=True))
    return None
