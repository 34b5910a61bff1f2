"""Parses a CHM help file. Each topic is a page."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from knowledge_pipeline.document import PARTIAL, Block, BlockKind, Note, Page, PageKind, ParsedDocument
from knowledge_pipeline.parsing.chm.archive import ChmFile, ChmMember, open_chm
from knowledge_pipeline.parsing.chm.topics import TEXT_SUFFIX, topics_of
from knowledge_pipeline.parsing.embedded import Embedded
from knowledge_pipeline.parsing.errors import corrupt, some_of
from knowledge_pipeline.parsing.html import HtmlPage, read_html
from knowledge_pipeline.parsing.request import ParseRequest
from knowledge_pipeline.parsing.text.plain import text_blocks

MAX_BANNER_LENGTH = 200  # the most text, such as a product's name, that may precede a topic's title


def parse_chm(request: ParseRequest) -> ParsedDocument:
    blocks: dict[int, tuple[Block, ...]] = {}
    with open_chm(request.path, request.limits) as archive:
        topics = topics_of(archive, request.limits)
        # A topic's title is its first entry in the contents. Entries that point to an anchor come last.
        titles = {entry.topic: entry.title for entry in sorted(topics.entries, key=lambda row: row.is_anchor)[::-1]}
        # Reading the topics in their stored order unpacks each compressed block only once.
        for number, member in sorted(enumerate(topics.members, 1), key=lambda topic: topic[1].unit.start):
            if (text := archive.text(member)) is not None:
                request.embedded.page = number
                page = _read_topic(archive, member, text, request.embedded)
                blocks[number] = _with_title(page.blocks, titles.get(number) or _own_title(page))
    numbers = range(1, len(topics.members) + 1)
    if numbers and not blocks:
        raise corrupt("is corrupt: no topic can be unpacked")
    notes = _notes([number for number in numbers if number not in blocks], topics.has_unreadable_contents)
    pages = tuple(Page(number, blocks.get(number, ())) for number in numbers)
    return ParsedDocument(pages, PageKind.TOPIC, notes=notes)


def _read_topic(archive: ChmFile, topic: ChmMember, text: str, embedded: Embedded) -> HtmlPage:
    def picture(source: str) -> list[Block]:
        member = archive.find(source, posixpath.dirname(topic.path))
        return [] if member is None else embedded.picture_file(member.path, lambda: archive.read(member) or b"")

    if topic.path.lower().endswith(TEXT_SUFFIX):
        return HtmlPage("", text_blocks(text))
    # Help hides the steps and definitions that a click unfolds.
    return read_html(text, embedded, keep_hidden=True, pictures=picture)


def _own_title(page: HtmlPage) -> str:
    return page.title if page.blocks and all(block.kind is not BlockKind.HEADING for block in page.blocks) else ""


def _with_title(blocks: Sequence[Block], title: str) -> tuple[Block, ...]:
    """Put a topic under its title from the contents, without saying it twice."""
    if not title:
        return tuple(blocks)
    body = [replace(block, level=block.level + 1) if block.kind is BlockKind.HEADING else block for block in blocks]
    own = _title_position(body)
    if own is not None:
        text = body[own].text
        if text.casefold() in title.casefold():
            del body[own]
        elif title.casefold() in text.casefold():
            title = body.pop(own).text
        else:
            body[own] = Block(BlockKind.PARAGRAPH, text)
    elif body and body[0].text == title:
        del body[0]
    return (Block(BlockKind.HEADING, title, 1), *body)


def _title_position(blocks: Sequence[Block]) -> int | None:
    """Return the heading near the top that outranks all the others."""
    headings = [(block.level, position) for position, block in enumerate(blocks) if block.kind is BlockKind.HEADING]
    if not headings or any(level <= headings[0][0] for level, _ in headings[1:]):
        return None
    position = headings[0][1]
    return position if sum(len(block.content) for block in blocks[:position]) <= MAX_BANNER_LENGTH else None


def _notes(unreadable: Sequence[int], has_unreadable_contents: bool) -> tuple[Note, ...]:
    notes = []
    if unreadable:
        named = some_of(unreadable)
        notes.append(Note(PARTIAL, f"topic {named} is left out: it is damaged, or its encoding cannot be told"))
    if has_unreadable_contents:
        notes.append(Note(PARTIAL, "the contents cannot be read, so topics are in the order of their paths"))
    return tuple(notes)
