"""Turns a message into a document: its subject, its headers, its body, then each attachment as a section."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from knowledge_pipeline.document import Block, BlockKind, Page, ParsedDocument
from knowledge_pipeline.parsing.characters import letters_of, one_line
from knowledge_pipeline.parsing.embedded import without_headings
from knowledge_pipeline.parsing.mail.bodies import BodyReader
from knowledge_pipeline.parsing.mail.parts import Attachment, Body, Part
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.calendars import Event

# Digital signatures are attached under these suffixes, and have no text to read.
SIGNATURE_SUFFIXES = (".p7s", ".asc", ".sig")
THREAD_HEADERS = ("message-id", "in-reply-to", "references")


def message_document(
    request: ParseRequest, headers: dict[str, str], parts: Sequence[Part], thread: Sequence[str]
) -> ParsedDocument:
    """Build the document. `headers` has subject, from, to, cc and date, and `thread` the values of `THREAD_HEADERS`."""
    metadata = {key: one_line(value) for key, value in headers.items() if one_line(value)}
    subject = metadata.get("subject", "")
    lines = "\n".join(f"{key.capitalize()}: {value}" for key, value in metadata.items() if key != "subject")
    attachments = [each for each in parts if isinstance(each, Attachment)]
    reader = BodyReader(request, attachments, metadata.get("from", ""))
    bodies = {each: reader.blocks(each) for each in parts if isinstance(each, Body)}
    own = list(_events(parts, subject, [block for body in bodies.values() for block in body]))
    for each in parts:
        if isinstance(each, Body):
            own += bodies[each]
        elif isinstance(each, Attachment) and each.is_shown and each not in reader.shown:
            is_text = each.name.endswith(".rtf")
            own += request.embedded.file(each.name, each.data) if is_text else request.embedded.picture(each.data)
    blocks = [Block(BlockKind.HEADING, subject, 1), Block(BlockKind.PARAGRAPH, lines)]
    blocks += (replace(block, level=block.level and block.level + 1) for block in own)
    for each in attachments:
        if not (each.is_shown or each in reader.shown or PurePosixPath(each.name.lower()).suffix in SIGNATURE_SUFFIXES):
            blocks += request.embedded.attachment(each.name, each.data)
    return ParsedDocument((Page(1, tuple(blocks)),), title=subject, metadata=metadata, thread=_message_ids(*thread))


def _events(parts: Sequence[Part], subject: str, body: Sequence[Block]) -> Iterator[Block]:
    """Yield what an invitation adds to the subject and the body. Gmail sends each event twice."""
    events = {repr(each): each for each in parts if isinstance(each, Event)}
    said = letters_of("".join(block.content for block in body)) if events else ""
    for event in events.values():
        title, summary, *description = without_headings(event.blocks())
        yield from [title] * (bool(event.title) and letters_of(event.title) not in letters_of(subject))
        yield summary
        yield from (block for block in description if letters_of(block.text) not in said)


def _message_ids(own: str, *others: str) -> tuple[str, ...]:
    """Return the ids without their brackets. The first is empty if a reply has no id of its own."""
    first = re.search(r"[^<>\s]+", own)
    ids = [first[0] if first else "", *re.findall(r"<([^<>\s]+)>", " ".join(others))]
    return tuple(dict.fromkeys(map(one_line, ids))) if any(ids) else ()
