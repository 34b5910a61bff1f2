"""Turns a message into a document: its subject, its headers, its body, then each attachment as a section."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from knowledge_pipeline.document import Block, BlockKind, Note, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import one_line
from knowledge_pipeline.parsing.html import read_html
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.plain import text_blocks

# These say how the message was sent, and are no part of what it says.
SIGNATURE_SUFFIXES = (".p7s", ".asc", ".sig")
THREAD_HEADERS = ("message-id", "in-reply-to", "references")


@dataclass(frozen=True, slots=True)
class Attachment:
    """`is_shown` marks a picture that the body shows."""

    name: str
    data: bytes
    is_shown: bool = False


def document_of(
    request: ParseRequest,
    headers: dict[str, str],
    bodies: Sequence[tuple[str, bool]],
    attachments: Sequence[Attachment],
    thread: Sequence[str],
) -> ParsedDocument:
    """`headers` has the keys subject, from, to, cc and date. Each body comes with whether it is HTML.

    `thread` has the values of `THREAD_HEADERS`.
    """
    metadata = {key: one_line(value) for key, value in headers.items() if one_line(value)}
    subject = metadata.get("subject", "")
    lines = "\n".join(f"{key.capitalize()}: {value}" for key, value in metadata.items() if key != "subject")
    blocks, notes = [Block(BlockKind.HEADING, subject, 1), Block(BlockKind.PARAGRAPH, lines)], list[Note]()
    for text, is_html in bodies:
        page = read_html(text, request.limits, keep_hidden=request.include_hidden) if is_html else None
        body = page.blocks if page else text_blocks(text.replace("\r\n", "\n"))
        blocks += (replace(block, level=block.level and block.level + 1) for block in body)
        request.embedded.link(page.anchors if page else ())
        notes += page.notes if page else ()
    for each in sorted(attachments, key=lambda each: not each.is_shown):
        if each.is_shown:
            blocks += request.embedded.picture(each.data)
        elif PurePosixPath(each.name).suffix.lower() not in SIGNATURE_SUFFIXES:
            blocks += request.embedded.attachment(each.name, each.data)
    pages = (Page(1, tuple(blocks)),)
    return ParsedDocument(pages, notes=tuple(notes), title=subject, metadata=metadata, thread=_message_ids(*thread))


def _message_ids(own: str, *others: str) -> tuple[str, ...]:
    """Return the ids without their brackets. The first is empty if a reply has no id of its own."""
    first = re.search(r"[^<>\s]+", own)
    ids = [first[0] if first else "", *re.findall(r"<([^<>\s]+)>", " ".join(others))]
    return tuple(dict.fromkeys(map(one_line, ids))) if any(ids) else ()
