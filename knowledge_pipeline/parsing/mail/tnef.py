"""Unpacks `winmail.dat`, in which Outlook sends a message's files and its formatted body, with tnefparse."""

from collections.abc import Iterable, Iterator
from email.message import EmailMessage
from typing import Any

from knowledge_pipeline.document import PARTIAL, Note
from knowledge_pipeline.parsing.charsets import decode
from knowledge_pipeline.parsing.embedded import Embedded
from knowledge_pipeline.parsing.mail.parts import Attachment, Body, Part, appointment

SIGNATURE = b"\x78\x9f\x3e\x22"
HEAD_BYTES, FRAME_BYTES = 6, 11  # the file's header, and the bytes around each attribute
SUBJECT, LONG_NAME, CONTENT_ID = 0x0037, 0x3707, 0x3712
APPOINTMENT = (0x820D, 0x820E, 0x8208, 0x8215, 0x8232)
DAMAGED = Note(PARTIAL, "winmail.dat was not read in full: it is damaged or cut short")


def is_tnef(data: bytes) -> bool:
    return data.startswith(SIGNATURE)


def tnef_parts(data: bytes, embedded: Embedded, has_body: bool) -> list[Part]:
    """Return the packed body and files. If the message `has_body` already, a packed body counts only if it is HTML."""
    from tnefparse import TNEF

    try:
        packed = TNEF(data, do_checksum=False)
        last = sum(each.length for each in packed.objects[:-1]) + HEAD_BYTES
        if last + FRAME_BYTES + int.from_bytes(data[last + 5 : last + 9], "little") > len(data):  # its stated length
            embedded.note(DAMAGED)
        return [*_body(packed, has_body), *(_attachment(each, packed.codepage) for each in packed.attachments)]
    except Exception:  # noqa: BLE001 - the library raises errors of any type, and the rest of the message is sound
        embedded.note(DAMAGED)
        return []


def _body(packed: Any, has_body: bool) -> Iterator[Part]:
    stated = {each.guid_prop: each for each in packed.mapiprops}
    start, end, place, all_day, repeats = (stated[each].data if each in stated else None for each in APPOINTMENT)
    if start:
        yield appointment(start, end, place, bool(all_day), repeats, is_cancelled=False)
    html, plain = (_text(each, packed.codepage) for each in (packed.htmlbody, packed.body))
    if not (body := Body(html, is_html=True)).is_empty:
        yield body
    elif plain.strip() and not has_body:
        yield Body(plain)
    elif not has_body and (rich := packed.rtfbody):
        yield Attachment("body.rtf", rich, is_shown=True)


def _text(data: str | bytes | None, code_page: str | None) -> str:
    return decode(data.rstrip(b"\0"), code_page) if isinstance(data, bytes) else data or ""


def _property(properties: Iterable[Any], tag: int) -> Any:
    return next((each.data for each in properties if each.name == tag), "")


def _attachment(item: Any, code_page: str | None) -> Attachment:
    if inner := getattr(item, "embed", None):  # another message, which is packed in the same way
        message, subject = EmailMessage(), " ".join(str(_property(inner.mapiprops, SUBJECT)).split())
        message["Subject"] = subject
        message.add_attachment(item.data, "application", "ms-tnef", filename="winmail.dat")
        return Attachment(f"{subject or 'attachment'}.eml", message.as_bytes())
    name = _property(item.mapi_attrs, LONG_NAME) or item._name  # the public `name` always decodes as UTF-8
    name = name.decode(code_page or "cp1252", errors="replace") if isinstance(name, bytes) else name
    return Attachment(
        name.strip("\0") or "attachment", item.data, content_id=str(_property(item.mapi_attrs, CONTENT_ID))
    )
